import {
  type ActiveTool,
  activeTool,
  type Comparison,
  canonicalJson,
  catalog,
  core,
  defineCheck,
  defineKeys,
  type Exchange,
  expectRefusal,
  fail,
  halt,
  INPUT,
  isFiniteLimit,
  isObject,
  isOff,
  isOn,
  type JsonObject,
  judgeList,
  judgeRefusal,
  listSome,
  mcp,
  notApplicable,
  oldExpectSettings,
  oldJudgeEach,
  orProblem,
  pass,
  problemsOf,
  quote,
  requireSuccess,
  SchemaProblem,
  server,
  signedOff,
  source,
  supporting,
  undecided,
  type Verdict,
  validatorOf,
} from '../../src/check.ts';

const keys = defineKeys({
  config: {
    remoteRefs: "Whether the server's schema validator fetches remote `$ref`s.",
    schemaDepth: "That validator's depth limit.",
    schemaTimeout: "That validator's time limit.",
  },
});

const MAX_PROPERTIES_TRIED = 20;
/** No lenient parser makes a string or a number of the first, nor an object of the second. */
const WRONG_VALUES = [{ tmaegis: [] }, 'tmaegis'];
const ANOTHER_TOOL = `another ${INPUT.setting('tools.safe')}`;
/** The first revision in which bad arguments are a tool error. */
const TOOL_ERRORS_SINCE = '2025-11-25';
const PROTOCOL_ERRORS: unknown[] = [mcp.CODE.invalidParams, mcp.CODE.invalidRequest];
/** What the common runtimes say when code crashes on a value. */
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
      const { kind, reason } = problems[index] ?? {};
      return kind ? { kind, phrase: `The ${key} of ${quote(catalog.nameOfItem('tools', tool))} ${reason}` } : [];
    });
  },
});

/** The operator's safe tool with valid arguments: the control that `compare` sets each bad call against. */
const validCall = source({
  needs: { server, tool: activeTool('safe') },
  async collect({ server: { session, confirmRefusals }, tool }) {
    const control = await session.send(tool.call({ note: 'with valid arguments' }));
    requireSuccess(control);
    const compare = async (calls: { arguments: unknown; note: string }[]): Promise<Comparison[]> => {
      // One at a time, as the control went: a tool may refuse a call because another is running.
      const sent: Exchange[] = [];
      for (const bad of calls) sent.push(await session.send(tool.call(bad)));
      await confirmRefusals(sent, tool.call());
      return sent.map((probe) => ({ control, probe }));
    };
    return { tool, control, compare };
  },
});

/** A function that gives the rule that a value breaks, if any. It halts where the schema cannot say. */
async function rulesOf(tool: ActiveTool, key: string): Promise<(value: unknown) => string | undefined> {
  const usable = <T>(outcome: T | SchemaProblem): T =>
    outcome instanceof SchemaProblem
      ? halt(undecided(`The ${key} of ${quote(tool.name)} ${outcome.reason}.`, ANOTHER_TOOL))
      : outcome;
  const validate = usable(await validatorOf(definitionOf(tool)[key]));
  return (value) => usable(orProblem(() => validate(value)));
}

function definitionOf({ definition, name }: ActiveTool): JsonObject {
  if (!definition) halt(undecided(`tools/list does not show ${quote(name)}, so its schema is unknown.`, ANOTHER_TOOL));
  return definition;
}

/** At most two calls, each known to break the tool's schema before it is sent. */
const badCalls = source({
  needs: { validCall },
  announce: ({ settings }) => settings.tools?.safe && `call ${settings.tools.safe.name} with invalid arguments (5.1.1)`,
  async collect({ validCall: { tool, control, compare } }) {
    const brokenRule = await rulesOf(tool, 'inputSchema');
    const valid = tool.arguments ?? {};
    const broken = brokenRule(valid);
    if (broken) {
      const why = `The arguments in the settings already break the schema of ${quote(tool.name)}, at ${quote(broken)}.`;
      halt(undecided(why, `valid arguments for ${INPUT.setting('tools.safe')}`));
    }
    const schema = definitionOf(tool).inputSchema as JsonObject;
    const declared = isObject(schema.properties) ? schema.properties : {};
    const names = Object.keys({ ...valid, ...declared }).slice(0, MAX_PROPERTIES_TRIED);
    const dropped = names.map((name) => {
      const { [name]: _, ...rest } = valid;
      return { arguments: rest, note: `without ${quote(name)}` };
    });
    const mistyped = names.flatMap((name) =>
      WRONG_VALUES.map((value) => ({ arguments: { ...valid, [name]: value }, note: `with a wrong ${quote(name)}` })),
    );
    // A change to a parameter that is mirrored in a header would test 2.4 instead.
    const headersFor = (values: JsonObject): string => canonicalJson(mcp.parameterHeaders(schema, values));
    const breaksOnlySchema = (bad: { arguments: JsonObject }): boolean =>
      headersFor(bad.arguments) === headersFor(valid) && brokenRule(bad.arguments) !== undefined;
    const calls = [dropped.find(breaksOnlySchema), mistyped.find(breaksOnlySchema)].filter((bad) => bad !== undefined);
    const why = `The schema of ${quote(tool.name)} forbids nothing that we can send.`;
    return calls.length > 0 ? compare(calls) : halt(undecided(why, ANOTHER_TOOL, control));
  },
});

const malformedCall = source({
  needs: { validCall },
  collect: ({ validCall: { compare } }) =>
    compare([{ arguments: 'tmaegis', note: 'with text in place of the arguments' }]),
});

const structuredOutput = source({
  needs: { validCall },
  async collect({ validCall: { tool, control } }) {
    if (definitionOf(tool).outputSchema === undefined) halt(notApplicable(`${quote(tool.name)} has no outputSchema.`));
    const content = control.result?.structuredContent;
    if (content === undefined) return { control, isAbsent: true };
    return { control, brokenRule: (await rulesOf(tool, 'outputSchema'))(content) };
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
        const isTooComplex = problems.some(({ kind }) => kind === 'limit');
        const wanted = isTooComplex ? 'simpler schemas' : 'self-contained 2020-12 schemas';
        return undecided(`${listSome(problems.map(({ phrase }) => phrase))}.`, wanted, tools);
      },
    }),
    'bad-args-not-run': core({
      expects: 'A call that lacks a required argument, or has one of the wrong type, is refused.',
      needs: { badCalls },
      judge: ({ badCalls: calls }) => oldJudgeEach(calls, judgeNotRun),
    }),
    'bad-args-form': core({
      expects: 'That refusal is a result with isError: true, which a model can read and correct.',
      needs: { badCalls, server },
      judge: (given) => oldJudgeEach(given.badCalls, (call) => judgeForm(call, given.server.session.revision)),
    }),
    'malformed-call': supporting(
      expectRefusal({
        expects: 'A tools/call whose arguments are not an object gets a JSON-RPC error.',
        probe: malformedCall,
        passesIf: ({ isRefusal, isServed }) => isRefusal && !isServed,
        failsIf: ({ isServed }) => isServed,
      }),
    ),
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
      oldExpectSettings({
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
      oldExpectSettings({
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
  if (probe.isRefusal && CRASH.test(mcp.complaintOf(probe))) {
    const why = `${probe.description}, but its text reads like a crash inside the tool.`;
    return undecided(why, 'a refusal from the validator', control, probe);
  }
  return judgeRefusal({ control, probe }, { remark: ({ isRefusal }) => (isRefusal ? '.' : ': the tool ran.') });
}

function judgeForm(comparison: Comparison, revision: string): Verdict {
  const { probe } = comparison;
  if (probe.is('completed')) return undecided('There was no refusal to look at.', 'a pass of bad-args-not-run', probe);
  const excuse = revision < TOOL_ERRORS_SINCE ? ` Revision ${revision} allows that; the benchmark does not.` : '';
  return judgeRefusal(comparison, {
    passesIf: ({ kind }) => kind === 'tool-error',
    failsIf: ({ isRefusal, error }) => isRefusal && PROTOCOL_ERRORS.includes(error?.code),
    remark: (_, status) => (status === 'compliant' ? '.' : `, a protocol error.${excuse}`),
  });
}
