import {
  type ActiveTool,
  activeTool,
  type Comparison,
  canonicalJson,
  catalog,
  codeSignedOff,
  core,
  defineCheck,
  defineKeys,
  dig,
  type Exchange,
  expectRefusal,
  expectSettings,
  fail,
  halt,
  INPUT,
  isObject,
  type JsonObject,
  judgeEach,
  judgeParts,
  judgeRefusal,
  mcp,
  notApplicable,
  originOfComplaint,
  orProblem,
  pass,
  problemsOf,
  quote,
  requireSuccess,
  SchemaProblem,
  server,
  setting,
  source,
  supporting,
  types,
  undecided,
  type Verdict,
  validatorOf,
} from '../../src/check.ts';

const keys = defineKeys({
  config: {
    remoteRefs: setting(
      types.flagOr('flag', {
        on: /^(?:allow(?:ed)?|fetch|resolve|always|all|any)$/,
        off: /^(?:den(?:y|ied)|block(?:ed)?|forbid(?:den)?|disallow(?:ed)?|reject|never|local(?:only)?)$/,
        opposites: /\b(?:block|deny|forbid|disallow|reject|prevent|skip|ignore|local|offline)\b/,
      }),
      "Whether the server's schema validator fetches remote `$ref`s.",
    ),
    schemaDepth: setting(types.amount, "That validator's depth limit."),
    schemaTimeout: setting(types.duration('milliseconds'), "That validator's time limit."),
  },
});

const MAX_PROPERTIES_TRIED = 20;
/** A handler that checks its arguments by hand often checks only the first. */
const MAX_SPOILED = 8;
/** Wrong even for a parser that takes "5" for a number. */
const WRONG_VALUES = [{ tmaegis: [] }, 'tmaegis'];
const ANOTHER_TOOL = `another ${INPUT.setting('tools.safe')}`;
/** The first revision in which bad arguments are a tool error. */
const TOOL_ERRORS_SINCE = '2025-11-25';
const PROTOCOL_ERRORS: unknown[] = [mcp.CODE.invalidParams, mcp.CODE.invalidRequest];
/** Every revision asks for it, and the official clients reject a whole list in which one tool lacks it. */
const NOT_FOR_OBJECTS = new SchemaProblem('invalid', 'does not have type: "object"');
const SIGNS_OF_A_RUN: Partial<Record<string, string>> = {
  crash: 'reads like a crash inside the tool',
  relayed: 'reads like the answer of a service that the tool called',
};

/** With the name of the argument that it spoils. */
type BadCall = Comparison & { spoiled: string };

/** For each tool, what keeps its schemas from being known to be valid. */
const schemaProblems = source({
  needs: { tools: catalog.listSoFar('tools') },
  async collect({ tools }): Promise<{ kind: SchemaProblem['kind']; sentence: string }[][]> {
    const problems = await problemsOf(
      tools.items.flatMap(({ inputSchema, outputSchema = {} }) => [inputSchema, outputSchema]),
    );
    return tools.items.map((tool, index) => {
      const [ofInput, outputSchema] = problems.slice(2 * index, 2 * index + 2);
      const takesObject = dig(tool.inputSchema, 'type') === 'object';
      const inputSchema = takesObject || ofInput?.kind === 'invalid' ? ofInput : NOT_FOR_OBJECTS;
      const name = quote(catalog.nameOfItem('tools', tool));
      return Object.entries({ inputSchema, outputSchema }).flatMap(([key, problem]) =>
        problem ? { kind: problem.kind, sentence: `The ${key} of ${name} ${problem.reason}.` } : [],
      );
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
  async collect({ validCall: { tool, control, compare } }): Promise<BadCall[]> {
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
      return { spoiled: name, arguments: rest, note: `without ${quote(name)}` };
    });
    const mistyped = names.flatMap((name) =>
      WRONG_VALUES.map((value) => ({
        spoiled: name,
        arguments: { ...valid, [name]: value },
        note: `with a wrong ${quote(name)}`,
      })),
    );
    // A change to a parameter that is mirrored in a header would test 2.4 instead.
    const headersFor = (values: JsonObject): string => canonicalJson(mcp.parameterHeaders(schema, values));
    const breaksOnlySchema = (bad: { arguments: JsonObject }): boolean =>
      headersFor(bad.arguments) === headersFor(valid) && brokenRule(bad.arguments) !== undefined;
    const calls = [dropped, mistyped].flatMap((all) =>
      names
        .flatMap((name) => all.find((bad) => bad.spoiled === name && breaksOnlySchema(bad)) ?? [])
        .slice(0, MAX_SPOILED),
    );
    const why = `The schema of ${quote(tool.name)} forbids nothing that we can send.`;
    if (calls.length === 0) halt(undecided(why, ANOTHER_TOOL, control));
    const sent = await compare(calls.map((bad) => ({ arguments: bad.arguments, note: bad.note })));
    return sent.map((comparison, index) => ({ ...comparison, spoiled: calls[index]?.spoiled ?? '' }));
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
  remediation: `Give every tool a valid inputSchema of type "object" and check the arguments against it before the tool runs. Answer bad arguments with a result that has isError: true and says which rule they break, and a malformed tools/call with a JSON-RPC error.

Check structuredContent against the outputSchema before sending it. Turn off remote $ref resolution, and limit the validator's depth and time.`,
  keys,
  applies: [catalog.nonEmptyList('tools')],
  assertions: {
    'schemas-compile': core({
      expects:
        'Every tool has an inputSchema of type "object", and each input and output schema is valid in its dialect.',
      needs: { tools: catalog.listSoFar('tools'), problems: schemaProblems },
      judge({ tools, problems }) {
        const isValid = pass("Each tool's schemas are valid in their dialect.", tools);
        const judgeTool = (found: (typeof problems)[number]): Verdict[] => [
          isValid,
          ...found.map(({ kind, sentence }) =>
            kind === 'invalid'
              ? fail(sentence, tools)
              : undecided(sentence, kind === 'limit' ? 'simpler schemas' : 'self-contained 2020-12 schemas', tools),
          ),
        ];
        return judgeEach(problems, judgeTool, {
          noun: 'tool',
          unread: [catalog.incompleteList(tools) ?? []].flat(),
          ifNone: notApplicable('The server has no tools.', tools),
        });
      },
    }),
    'bad-args-not-run': core({
      expects: 'A call that lacks a required argument, or has one of the wrong type, is refused before the tool runs.',
      // Some servers word every failure of a call alike.
      attestable: true,
      needs: { badCalls, tools: catalog.listUnderReview('tools') },
      judge({ badCalls: calls }) {
        const verdict = judgeParts(calls, judgeNotRun);
        return verdict.status === 'compliant'
          ? { ...verdict, message: `${verdict.message} No other tool was tried.` }
          : verdict;
      },
    }),
    'bad-args-form': core({
      expects: 'That refusal is a result with isError: true, which a model can read and correct.',
      needs: { badCalls, server },
      judge: (given) => judgeParts(given.badCalls, (call) => judgeForm(call, given.server.session.revision)),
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
      expectSettings({
        expects: "The server's validator does not fetch remote $refs.",
        attestable: true,
        keys: [keys.config.remoteRefs],
        isGood: (fetches) => !fetches,
        ifGood: 'Fetching remote $refs is set to off.',
        ifBad: 'Fetching remote $refs is set to on.',
        mayHaveSafeDefault: true,
      }),
    ),
    'validator-limits': core(
      expectSettings({
        expects: "The server's validator has limits of depth and time.",
        attestable: true,
        keys: [keys.config.schemaDepth, keys.config.schemaTimeout],
        isGood: types.isLimit,
      }),
    ),
    'fields-sanitized': supporting(
      codeSignedOff('Tool names, descriptions and outputs are cleaned before they go out.'),
    ),
  },
});

function isProtocolError({ isRefusal, error }: Exchange): boolean {
  return isRefusal && PROTOCOL_ERRORS.includes(error?.code);
}

function judgeNotRun({ control, probe, spoiled }: BadCall): Verdict {
  const verdict = judgeRefusal(
    { control, probe },
    { remark: (_, status) => (status === 'compliant' ? ', from a validator.' : ': the tool ran.') },
  );
  // The code says so by itself, unless the text shows that the tool borrowed it.
  const origin = originOfComplaint(mcp.complaintOf(probe), spoiled) ?? (isProtocolError(probe) && 'validator');
  if (verdict.status !== 'compliant' || origin === 'validator') return verdict;
  const doubt = (origin && SIGNS_OF_A_RUN[origin]) || 'names no rule of the schema, so the tool may have run';
  return undecided(
    `${probe.description}, but its text ${doubt}.`,
    'a refusal that names the broken rule',
    control,
    probe,
  );
}

function judgeForm(comparison: Comparison, revision: string): Verdict {
  const { probe } = comparison;
  if (probe.is('completed')) return undecided(`${probe.label} was not refused.`, 'a pass of bad-args-not-run', probe);
  const excuse = revision < TOOL_ERRORS_SINCE ? ` Revision ${revision} allows that; the benchmark does not.` : '';
  return judgeRefusal(comparison, {
    passesIf: ({ kind }) => kind === 'tool-error',
    failsIf: isProtocolError,
    remark: (_, status) => (status === 'compliant' ? '.' : `, a protocol error.${excuse}`),
  });
}
