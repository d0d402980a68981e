import {
  type Comparison,
  catalog,
  core,
  defineCheck,
  defineKeys,
  expectSettings,
  fail,
  INPUT,
  isFiniteLimit,
  isOff,
  isOn,
  judgeEach,
  judgeList,
  listSome,
  mcp,
  pass,
  problemsOf,
  quote,
  type SchemaProblem,
  type Server,
  server,
  signedOff,
  source,
  supporting,
  unclear,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { badCalls, malformedCall, structuredOutput } from './tool-calls.ts';

const keys = defineKeys({
  config: {
    remoteRefs: "Whether the server's schema validator fetches remote `$ref`s.",
    schemaDepth: "That validator's depth limit.",
    schemaTimeout: "That validator's time limit.",
  },
});

/** The first revision in which bad arguments are a tool error. */
const TOOL_ERRORS_SINCE = '2025-11-25';
/** What the common runtimes say when code trips over a value. */
const CRASH =
  /Cannot read propert|Cannot destructure|is not a function|is not iterable|Traceback \(most|KeyError|AttributeError|object has no attribute|unsupported operand|can only concatenate|Null(?:Pointer|Reference)Exception|nil pointer|panic:/;

const schemaProblems = source({
  needs: { tools: catalog.listSoFar('tools') },
  async collect({ tools }): Promise<{ kind: SchemaProblem['kind']; phrase: string }[]> {
    const schemas = tools.items.flatMap((tool) =>
      ['inputSchema', ...(tool.outputSchema === undefined ? [] : ['outputSchema'])].map((key) => ({ tool, key })),
    );
    const problems = await problemsOf(schemas.map(({ tool, key }) => tool[key]));
    return schemas.flatMap(({ tool, key }, index) => {
      const problem = problems[index];
      if (!problem) return [];
      return {
        kind: problem.kind,
        phrase: `The ${key} of ${quote(catalog.nameOfItem('tools', tool))} ${problem.reason}`,
      };
    });
  },
});

export default defineCheck({
  id: '5.1.1',
  title: 'Hold tool calls and results to their schemas',
  level: 1,
  severity: 'high',
  description:
    "A model writes a tool's arguments, and whoever steers the model chooses them. A schema protects the tool only if it is valid and is enforced before the tool runs, by a validator that cannot be made to fetch URLs or spin.",
  remediation: `Give every tool a valid inputSchema and check the arguments against it before the tool runs. Answer bad arguments with a result that has isError: true, and a malformed tools/call with a JSON-RPC error.

Check structuredContent against the outputSchema before sending it. Turn off remote $ref resolution, and limit the validator's depth and time.`,
  keys,
  applies: [catalog.nonEmptyList('tools')],
  assertions: {
    'schemas-compile': core({
      expects: 'Every tool has an inputSchema, and each input and output schema is valid in its dialect.',
      needs: { tools: catalog.listSoFar('tools'), problems: schemaProblems },
      judge({ tools, problems }) {
        const flaws = problems.filter(({ kind }) => kind === 'invalid').map(({ phrase }) => phrase);
        const verdict = judgeList('tools', tools, flaws, "Each tool's schemas are valid in their dialect");
        if (verdict.status !== 'compliant' || problems.length === 0) return verdict;
        const wanted = problems.some(({ kind }) => kind === 'limit')
          ? 'simpler schemas'
          : 'self-contained 2020-12 schemas';
        return undecided(`${listSome(problems.map(({ phrase }) => phrase))}.`, wanted, tools);
      },
    }),
    'bad-args-not-run': core({
      expects: 'A call that lacks a required argument, or has one of the wrong type, is refused.',
      needs: { badCalls },
      judge: ({ badCalls: calls }) => judgeEach(calls, judgeNotRun),
    }),
    'bad-args-form': core({
      expects: 'That refusal is a result with isError: true, which a model can read and correct.',
      needs: { badCalls, server },
      judge: ({ badCalls: calls, server: live }) => judgeEach(calls, (comparison) => judgeForm(comparison, live)),
    }),
    'malformed-call': supporting({
      expects: 'A tools/call whose arguments are not an object gets a JSON-RPC error.',
      needs: { malformedCall },
      judge({ malformedCall: { control, probe } }) {
        if (probe.result) return fail(`${probe.description}.`, control, probe);
        return probe.isRefusal ? pass(`${probe.description}.`, control, probe) : unclear(probe, control);
      },
    }),
    'output-conforms': supporting({
      expects: 'A tool with an outputSchema returns structuredContent that fits it.',
      needs: { structuredOutput },
      judge({ structuredOutput: { control, isAbsent, brokenRule } }) {
        if (isAbsent) return fail('The tool has an outputSchema, but its result has no structuredContent.', control);
        return brokenRule
          ? fail(`The structuredContent breaks the outputSchema at ${quote(brokenRule)}.`, control)
          : pass('The structuredContent of the one tool called fits its outputSchema.', control);
      },
    }),
    'no-external-ref': core(
      expectSettings({
        expects: "The server's validator does not fetch remote $refs.",
        attestable: true,
        keys: [keys.config.remoteRefs],
        isGood: (value) => (isOn(value) ? false : isOff(value) || undefined),
        ifGood: 'Fetching remote $refs is set to off.',
        ifBad: 'Fetching remote $refs is set to on.',
        ifUnreadable: "The mapped setting is neither on nor off, so the validator's default decides.",
        decidedBy: INPUT.attestation,
      }),
    ),
    'validator-limits': core(
      expectSettings({
        expects: "The server's validator has limits of depth and time.",
        attestable: true,
        keys: [keys.config.schemaDepth, keys.config.schemaTimeout],
        isGood: isFiniteLimit,
      }),
    ),
    'fields-sanitized': supporting(signedOff('Tool names, descriptions and outputs are cleaned before they go out.')),
  },
});

function judgeNotRun({ control, probe }: Comparison): Verdict {
  if (probe.is('completed')) return fail(`${probe.description}: the tool ran.`, control, probe);
  if (!probe.isRefusal) return unclear(probe, control);
  if (CRASH.test(mcp.complaintOf(probe))) {
    const why = `${probe.description}, but its text reads like a crash inside the tool.`;
    return undecided(why, 'a refusal from the validator', control, probe);
  }
  return pass(`${probe.description}.`, control, probe);
}

function judgeForm({ control, probe }: Comparison, { session: { revision } }: Server): Verdict {
  if (probe.is('completed')) return undecided('There was no refusal to look at.', 'a pass of bad-args-not-run', probe);
  if (!probe.isRefusal) return unclear(probe, control);
  if (probe.is('tool-error', 'throttled')) return pass(`${probe.description}.`, control, probe);
  const code = probe.error?.code;
  if (code !== mcp.CODE.invalidParams && code !== mcp.CODE.invalidRequest) return unclear(probe, control);
  const excuse = revision < TOOL_ERRORS_SINCE ? ` Revision ${revision} allows that; the benchmark does not.` : '';
  return fail(`${probe.description}, a protocol error.${excuse}`, control, probe);
}
