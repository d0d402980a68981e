/** Where a record seems to hold a field that no known name finds. A guess decides nothing, so it is only offered. */
import { isObject, type JsonObject } from '../../model/json.ts';
import { parseTime } from '../../readers/logs/time.ts';
import { type LogField, looseName, MCP_METHOD } from './fields.ts';
import type { Log } from './log.ts';
import type { LogRecord } from './record.ts';

const MAX_DEPTH = 3;
const PLAIN_KEY = /^[A-Za-z_@][A-Za-z_.@-]{0,30}$/;
/** A key may be a caller's own, as in a tool's arguments or a map by user. So only a path of these words is shown. */
const LOGGERS_WORDS: ReadonlySet<string> = new Set(
  `action app application at attributes attrs audit backend began begin body call category client clock code
  command component context corr correlation created creation ctx data date datetime details dt emitted end ended
  entry envelope epoch event extra fields finished generated header headers http id info inner iso jrpc json
  jsonrpc kind kubernetes labels line log logged mcp message meta metadata method ms msg name no occured occurred
  on op operation params payload procedure properties received record recorded recv ref req request resource
  result route rpc sent server service source span srv stamp stamped start started svc t target time timestamp
  tool trace transaction ts txn type upstream utc value verb when written x`.split(/\s+/),
);

function isLoggersOwn(steps: string[]): boolean {
  const words = steps.join('').split(/[^A-Za-z]+|(?<=[a-z])(?=[A-Z])/);
  return words.every((word) => word === '' || LOGGERS_WORDS.has(word.toLowerCase()));
}

function named(pattern: RegExp): (path: string) => boolean {
  return (path) => pattern.test(looseName(path));
}

/** A long number may be any id, and a shipper notes when it got the record. */
function mayBeOwnTime(path: string, value: unknown): boolean {
  const format = parseTime(value)?.format;
  if (format === undefined || /ingestion|receive|observed/i.test(path)) return false;
  return format !== 'epoch' || /time|stamp|date|at$/i.test(path);
}

const SIGNS: Partial<Record<LogField['key'], (path: string, value: unknown) => boolean>> = {
  time: mayBeOwnTime,
  method: (_, value) => typeof value === 'string' && MCP_METHOD.exec(value)?.[0] === value,
  id: named(/(?:rpc|call|msg|message|request)(?:id|no)$|^id$/),
  correlationId: named(/correl|(?:trace|txn|transaction|operation|request)(?:id)?$/),
  server: named(/(?:server|service|svc|app|application|component|backend|upstream)(?:name|id)?$/),
  event: named(/(?:event|kind|category|operation|op)$/),
  tool: named(/tool(?:name)?$/),
};

/** Each as the steps of a jq path. */
function* likelyPaths(field: LogField, object: JsonObject, above: string[] = []): Generator<string[]> {
  for (const [key, value] of Object.entries(object)) {
    if (!PLAIN_KEY.test(key)) continue;
    const steps = [...above, /^\w+$/.test(key) ? `.${key}` : `."${key}"`];
    if (typeof value !== 'object' && SIGNS[field.key]?.(steps.join(''), value)) yield steps;
    if (isObject(value) && steps.length < MAX_DEPTH) yield* likelyPaths(field, value, steps);
  }
}

export function seemsToHold({ data }: LogRecord, field: LogField): boolean {
  return !likelyPaths(field, data).next().done;
}

/** A sentence with a space before it, or nothing. */
export function suggestMapping({ group }: Log, field: LogField, record: LogRecord | undefined): string {
  const steps = record && [...likelyPaths(field, record.data)].find(isLoggersOwn);
  return steps ? ` If it is at ${steps.join('')}, set map.${group}.${field.key} to that.` : '';
}
