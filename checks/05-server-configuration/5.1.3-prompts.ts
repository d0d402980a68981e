import {
  type Assertion,
  attempt,
  type Comparison,
  catalog,
  core,
  defineCheck,
  defineKeys,
  type Exchange,
  expectRefusal,
  halt,
  INPUT,
  isObject,
  isText,
  type JsonObject,
  judgeList,
  logs,
  mcp,
  notApplicable,
  quote,
  recordsOf,
  requireAnswer,
  requireServed,
  type Source,
  server,
  signedOff,
  source,
  supporting,
  undecided,
  verdictOf,
} from '../../src/check.ts';

const keys = defineKeys({
  probe: {
    prompt: ({ keys, text, textValues }) =>
      keys({
        name: text,
        arguments: textValues.optional().describe('Valid values.'),
        invalidArguments: textValues.optional().describe('Values that the prompt must refuse, laid over those.'),
      }).describe('A prompt that is harmless to get. Default: a listed one, with placeholder values.'),
  },
});

const MAX_PROMPTS_TRIED = 3;
/** It passes for text, a number and an id alike. */
const PLACEHOLDER = '1';
const A_PROMPT = INPUT.setting('probe.prompt');

/** The names of a prompt's arguments. */
type ArgumentNames = Record<'declared' | 'required', string[]>;

function argumentsOf(prompt: JsonObject | undefined): ArgumentNames {
  const entries = Array.isArray(prompt?.arguments) ? prompt.arguments.filter(isObject) : [];
  const namesOf = (some: JsonObject[]): string[] => some.map(({ name }) => name).filter(isText);
  return { declared: namesOf(entries), required: namesOf(entries.filter(({ required }) => required === true)) };
}

/** The prompts that can decide the most assertions come first. */
function candidatesIn({ items }: catalog.List): { name: string; arguments: JsonObject }[] {
  const rank = ({ required, declared }: ArgumentNames): number =>
    required.length > 0 ? 0 : declared.length > 0 ? 1 : 2;
  return items
    .flatMap((prompt) => (isText(prompt.name) ? { name: prompt.name, ...argumentsOf(prompt) } : []))
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MAX_PROMPTS_TRIED)
    .map(({ name, required }) => ({ name, arguments: Object.fromEntries(required.map((key) => [key, PLACEHOLDER])) }));
}

/** A prompt that the server served: the control of every assertion. Its messages are never looked at. */
const sample = source({
  needs: { server, prompts: catalog.listSoFar('prompts') },
  async collect({ server: { session, confirmRefusals }, prompts }, { target }) {
    const named = keys.givenIn(target.settings).probe.prompt;
    const refused: Exchange[] = [];
    for (const { name, arguments: values = {} } of named ? [named] : candidatesIn(prompts)) {
      const call = { method: 'prompts/get', params: { name, arguments: values } };
      const control = await session.send({ ...call, marked: true, note: `of ${quote(name)}` });
      if (named) requireServed(control);
      else if (control.failure?.kind !== 'limit') requireAnswer(control);
      if (control.is('completed')) {
        /** The same request with some of its params changed. */
        const compare = async (params: JsonObject, note: string): Promise<Comparison> => {
          const probe = await session.send({ ...call, params: { ...call.params, ...params }, note });
          await confirmRefusals([probe], call);
          return { control, probe };
        };
        return { name, values, control, compare, ...argumentsOf(prompts.items.find((item) => item.name === name)) };
      }
      refused.push(control);
    }
    const why = refused[0] ? `The control, ${refused[0].description}.` : 'No prompt has a name to ask for.';
    return halt(catalog.incompleteList(prompts) ?? undecided(why, A_PROMPT, ...refused));
  },
});

/** The first argument of that kind in the sample; not applicable if no prompt at all has one. */
function firstArgument(kind: 'required' | 'declared'): Source<string> {
  return source({
    needs: { prompts: catalog.listSoFar('prompts'), served: attempt(sample) },
    collect({ prompts, served }) {
      if (prompts.items.every((prompt) => argumentsOf(prompt)[kind].length === 0))
        halt(catalog.incompleteList(prompts) ?? notApplicable(`No prompt has a ${kind} argument.`, prompts));
      const { name, control, [kind]: names } = served.value ?? halt(served.halted);
      const why = `The prompt that was served, ${quote(name)}, has no ${kind} argument.`;
      return names[0] ?? halt(undecided(why, A_PROMPT, control));
    },
  });
}

const withoutArgument = source({
  needs: { dropped: firstArgument('required'), sample },
  collect({ dropped, sample: { name, values, compare } }) {
    const { [dropped]: _, ...rest } = values;
    return compare({ arguments: rest }, `of ${quote(name)} without ${quote(dropped)}`);
  },
});

const unknownPrompt = source({
  needs: { sample },
  collect: ({ sample: { compare } }) => compare({ name: mcp.madeUpName() }, 'of a made-up name'),
});

const invalidValue = source({
  needs: { changed: firstArgument('declared'), sample },
  collect({ changed, sample: { name, values, compare } }, { target }) {
    const named = keys.givenIn(target.settings).probe.prompt?.invalidArguments;
    const note = named ? 'with invalid values' : `with an object for ${quote(changed)}`;
    const invalid = named ?? { [changed]: { tmaegis: [] } };
    return compare({ arguments: { ...values, ...invalid } }, `of ${quote(name)} ${note}`);
  },
});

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
    'missing-argument': core(expectInvalidParams(withoutArgument, 'without a required argument')),
    'unknown-prompt': supporting(expectInvalidParams(unknownPrompt, 'of a prompt that does not exist')),
    'argument-values': supporting(
      expectRefusal({ expects: 'prompts/get with an invalid value gets an error.', probe: invalidValue }),
    ),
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

function expectInvalidParams(probe: Source<Comparison>, defect: string): Assertion {
  return expectRefusal({
    expects: `prompts/get ${defect} gets error -32602.`,
    probe,
    passesIf: ({ isRefusal, error }) => isRefusal && error?.code === mcp.CODE.invalidParams,
    failsIf: ({ isRefusal, kind }) => isRefusal || kind === 'completed',
    remark: ({ isRefusal }, status) => (isRefusal && status !== 'compliant' ? ', not -32602.' : '.'),
  });
}
