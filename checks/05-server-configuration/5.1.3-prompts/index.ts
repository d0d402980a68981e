import {
  type Comparison,
  catalog,
  core,
  defineCheck,
  fail,
  isObject,
  isText,
  type JsonObject,
  judgeList,
  judgeRefusal,
  logs,
  mcp,
  quote,
  recordsOf,
  signedOff,
  supporting,
  type Verdict,
  verdictOf,
} from '../../../src/check.ts';
import { invalidValue, keys, sample, unknownPrompt, withoutArgument } from './prompt-requests.ts';

const useInLog = recordsOf(sample, ({ control, name }) => ({
  exchange: control,
  what: 'a record that names the prompt',
  test: (record) => record.get(logs.FIELD.prompt) === name || record.holds(name),
}));

export default defineCheck({
  id: '5.1.3',
  title: 'Declare prompt arguments and enforce them',
  level: 1,
  severity: 'medium',
  description:
    'Prompt arguments end up in text that a model obeys. Clients can show and check only the arguments that are declared, and a prompt that renders with a missing or ill-typed value hands the model instructions that nobody reviewed.',
  remediation:
    "Declare each argument with a name and a boolean required flag, and validate its value. Answer error -32602 for an unknown prompt or a missing required argument, and log each use with the prompt's name.",
  keys,
  applies: [catalog.nonEmptyList('prompts')],
  assertions: {
    'arguments-declared': core({
      expects: 'Every prompt and each of its arguments has a name, and required is a boolean wherever it is given.',
      needs: { prompts: catalog.listSoFar('prompts') },
      judge: ({ prompts }) =>
        judgeList('prompts', prompts, prompts.items.flatMap(flawsOf), 'Each prompt declares its arguments properly'),
    }),
    'missing-argument': core({
      expects: 'prompts/get without a required argument gets error -32602.',
      needs: { withoutArgument },
      judge: (given) => judgeInvalidParams(given.withoutArgument),
    }),
    'unknown-prompt': supporting({
      expects: 'prompts/get of a prompt that does not exist gets error -32602.',
      needs: { unknownPrompt },
      judge: (given) => judgeInvalidParams(given.unknownPrompt),
    }),
    'argument-values': supporting({
      expects: 'prompts/get with an invalid value gets an error.',
      needs: { invalidValue },
      judge: (given) => judgeRefusal(given.invalidValue),
    }),
    'prompt-logged': supporting({
      expects: "Each use of a prompt is logged with the prompt's name.",
      ...verdictOf(useInLog),
    }),
    'prompt-internals': supporting(
      signedOff('Prompts take no undeclared parameter, and their logic runs only on prompts/get.'),
    ),
  },
});

function flawsOf({ name, arguments: declared = [] }: JsonObject, index: number): string[] {
  if (!isText(name)) return [`Prompt ${index + 1} has no name`];
  if (!Array.isArray(declared)) return [`The arguments of ${quote(name)} are not a list`];
  return declared.flatMap((entry: unknown) => {
    if (!isObject(entry) || !isText(entry.name)) return `An argument of ${quote(name)} has no name`;
    if (entry.required === undefined || typeof entry.required === 'boolean') return [];
    return `The argument ${quote(entry.name)} of ${quote(name)} has required: ${quote(entry.required)}`;
  });
}

function judgeInvalidParams(comparison: Comparison): Verdict {
  const { control, probe } = comparison;
  const hasWrongCode = probe.isRefusal && probe.error?.code !== mcp.CODE.invalidParams;
  return hasWrongCode ? fail(`${probe.description}, not -32602.`, control, probe) : judgeRefusal(comparison);
}
