/** The calls of 5.1.1. They go to the operator's safe tool, and bad arguments are known to be bad before they go. */
import {
  type ActiveTool,
  activeTool,
  type Comparison,
  canonicalJson,
  type Exchange,
  halt,
  INPUT,
  isObject,
  type JsonObject,
  mcp,
  notApplicable,
  orProblem,
  quote,
  requireSuccess,
  SchemaProblem,
  server,
  source,
  undecided,
  validatorOf,
} from '../../../src/check.ts';

const MAX_PROPERTIES_TRIED = 20;
/** No lenient parser makes a string or a number of the first, nor an object of the second. */
const WRONG_VALUES = [{ tmaegis: [] }, 'tmaegis'];
const ANOTHER_TOOL = `another ${INPUT.setting('tools.safe')}`;

interface BadArguments {
  arguments: JsonObject;
  note: string;
}

const safeTool = activeTool('safe');

const validCall = source({
  needs: { server, tool: safeTool },
  async collect({ server: { session }, tool }) {
    const control = await session.send(tool.call({ note: 'with valid arguments' }));
    requireSuccess(control);
    return control;
  },
});

/** The rule that a value breaks, if any. It halts where the schema cannot say. */
async function rulesOf(
  tool: ActiveTool,
  key: 'inputSchema' | 'outputSchema',
): Promise<(value: unknown) => string | undefined> {
  const usable = <T>(outcome: T | SchemaProblem): T =>
    outcome instanceof SchemaProblem
      ? halt(undecided(`The ${key} of ${quote(tool.name)} ${outcome.reason}.`, ANOTHER_TOOL))
      : outcome;
  const validate = usable(await validatorOf(definitionOf(tool)[key]));
  return (value) => usable(orProblem(() => validate(value)));
}

function definitionOf({ definition, name }: ActiveTool): JsonObject {
  return (
    definition ?? halt(undecided(`tools/list does not show ${quote(name)}, so its schema is unknown.`, ANOTHER_TOOL))
  );
}

async function badArgumentsFor(tool: ActiveTool): Promise<BadArguments[]> {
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
  const isTelling = (bad: BadArguments): boolean =>
    headersFor(bad.arguments) === headersFor(valid) && brokenRule(bad.arguments) !== undefined;
  return [dropped.find(isTelling), mistyped.find(isTelling)].filter((bad) => bad !== undefined);
}

export const badCalls = source({
  needs: { server, tool: safeTool, control: validCall },
  announce: ({ settings }) => settings.tools?.safe && `call ${settings.tools.safe.name} with invalid arguments (5.1.1)`,
  async collect({ server: { session, confirmRefusals }, tool, control }): Promise<Comparison[]> {
    const calls = await badArgumentsFor(tool);
    if (calls.length === 0) {
      halt(undecided(`The schema of ${quote(tool.name)} forbids nothing that we can send.`, ANOTHER_TOOL, control));
    }
    // One at a time, as the control went: a tool may refuse a call because another is running.
    const probes: Exchange[] = [];
    for (const bad of calls) probes.push(await session.send(tool.call(bad)));
    await confirmRefusals(probes, tool.call());
    return probes.map((probe) => ({ control, probe }));
  },
});

export const malformedCall = source({
  needs: { server, tool: safeTool, control: validCall },
  async collect({ server: { session, confirmRefusals }, tool, control }): Promise<Comparison> {
    const probe = await session.send(tool.call({ arguments: 'tmaegis', note: 'with text in place of the arguments' }));
    await confirmRefusals([probe], tool.call());
    return { control, probe };
  },
});

export const structuredOutput = source({
  needs: { tool: safeTool, control: validCall },
  async collect({ tool, control }) {
    if (definitionOf(tool).outputSchema === undefined) halt(notApplicable(`${quote(tool.name)} has no outputSchema.`));
    const content = control.result?.structuredContent;
    if (content === undefined) return { control, isAbsent: true };
    return { control, isAbsent: false, brokenRule: (await rulesOf(tool, 'outputSchema'))(content) };
  },
});
