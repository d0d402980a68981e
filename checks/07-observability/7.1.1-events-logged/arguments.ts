/** Whether the log holds the arguments of a sensitive tool as they were sent. */
import {
  doubtful,
  everyRecord,
  type Flaw,
  isObject,
  isText,
  isTooDeep,
  logs,
  membersOf,
  operator,
  parseJson,
  source,
} from '../../../src/check.ts';
import { keys } from './log-content.ts';

const ARGUMENTS = logs.defineWords(
  keys.log.arguments,
  'arguments, params arguments, tool arguments, gen ai tool call arguments, tool args, args, tool input, input',
  logs.anyValue,
);

/** No caller would send these: `[REDACTED]`, `****1111`, `sha256:…`, `<12 bytes>`. */
const MASK =
  /[<[(*_](?:redacted|masked|withheld|omitted|hidden|filtered|removed|scrubbed)\b[^<>[\]]{0,30}[>\])*_]|^(?:redacted|withheld)$|^[^\s*]{0,8}\*{3,}[^\s*]{0,30}$|^(?:hmac-?)?sha-?\d+[:-]\w+$|^[<[](?:str(?:ing)?|int|number|bool(?:ean)?|object|array|\d+ ?(?:bytes|chars))[^<>[\]]{0,20}[>\]]$/i;
/** A digest or a type name may stand for a value, or be one. */
const MAY_BE_MASK = /^(?:[\da-f]{32,128}|masked|omitted|hidden|filtered|string|number|boolean|object|array)$/i;
const SUMMARY_KEY = /^_?(?:keys|names|count|size|bytes|length|hash|sha\d*|digest|redacted|omitted)$/i;
const MAY_HOLD_ARGUMENTS = /(?:args|arguments|params|parameters|inputs?)$/i;
const FLATTENED_ARGUMENT = /(?:^|\.)(?:args|arguments)\./;
const ANY_ARGUMENT_KEY = logs.defineKeySign(/arg|param|input/i);
const BESIDE_ARGUMENTS = /^(?:name|tool|_meta|task|taskId|requestId|progress\w*|total|requestState)$/;
const UNCLEAR = doubtful('arguments that may or may not be masked', 'map.log.arguments');

function leavesOf(value: unknown): unknown[] {
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

/** With one value masked, the arguments are not in full. */
function flawIn(logged: unknown): Flaw | undefined {
  const written = typeof logged === 'string' ? (parseJson(logged) ?? logged) : logged;
  if (isTooDeep(written)) return UNCLEAR;
  const leaves = leavesOf(written);
  const fits = (pattern: RegExp) => (leaf: unknown) => typeof leaf === 'string' && pattern.test(leaf);
  if (leaves.some(fits(MASK)) || leaves.every(fits(MAY_BE_MASK))) return undefined;
  // Arguments have names, so a list of words is a list of those.
  if (Array.isArray(written) && written.every(fits(/^[a-z_][\w-]*$/i))) return undefined;
  if (!isObject(written) || leaves.some(fits(MAY_BE_MASK))) return UNCLEAR;
  return Object.keys(written).every((key) => SUMMARY_KEY.test(key)) ? UNCLEAR : 'the full arguments';
}

/** A body may be logged as JSON text. */
function nestedArgumentsIn(logged: unknown): unknown[] {
  const value = isText(logged) && logged.includes('"arguments') ? parseJson(logged) : logged;
  if (isText(logged) && isTooDeep(value)) return [];
  return membersOf(value).flatMap(([key, member]) =>
    key === 'arguments' ? [member ?? {}] : nestedArgumentsIn(member),
  );
}

/** A mask often covers one field, and misses the copy in a logged request body. */
function argumentsIn(record: logs.LogRecord): unknown[] {
  const nested = record.text.includes('"arguments') && !isTooDeep(record.data) ? nestedArgumentsIn(record.data) : [];
  if (record.has(ARGUMENTS)) return [record.get(ARGUMENTS), ...nested];
  // A logger may have a name of its own for them, or put them where the protocol has the tool's name.
  const loose = membersOf(record.data)
    .filter(([key, value]) => MAY_HOLD_ARGUMENTS.test(key) && isObject(value))
    .flatMap(([, value]) => membersOf(value))
    .filter(([key]) => !BESIDE_ARGUMENTS.test(key))
    .concat(membersOf(record.data).filter(([key]) => FLATTENED_ARGUMENT.test(key)));
  return nested.length > 0 || loose.length === 0 ? nested : [Object.fromEntries(loose)];
}

/** An access record may hold the request as JSON text, and name no tool of its own. */
function toolInBody({ text }: logs.LogRecord): string | undefined {
  return text.includes('tools/call')
    ? /\\"params\\": ?\{.*?\\"name\\": ?\\"([^"\\]+)/.exec(text.slice(0, 8192))?.[1]
    : undefined;
}

/** A quick look, which spares nearly every record the search. JSON as text has its quotes escaped. */
function mayHoldArguments(record: logs.LogRecord): boolean {
  return record.has(ARGUMENTS) || record.mayHave(ANY_ARGUMENT_KEY) || record.text.includes('\\');
}

const sensitiveTools = source({
  needs: { tools: operator.approved('tools') },
  collect: ({ tools }) => new Set<unknown>(tools.value.filter(({ sensitive }) => sensitive).map(({ name }) => name)),
});

export const sensitiveCalls = everyRecord(logs.auditLog, {
  needs: { sensitive: sensitiveTools },
  noun: 'sensitive call record',
  where: (record, { sensitive }) =>
    mayHoldArguments(record) &&
    sensitive.has(record.get(logs.FIELD.tool) ?? toolInBody(record)) &&
    argumentsIn(record).length > 0,
  judgesRefused: true,
  flaw(record) {
    const flaws = argumentsIn(record).map(flawIn);
    return flaws.find(isText) ?? flaws.find(Boolean);
  },
  passes: 'withholds the arguments',
});
