/** Where a record seems to hold a field that no known name finds. A guess decides nothing, so it is only offered. */
import { isObject, type JsonObject } from '../../model/json.ts';
import { parseTime } from '../../readers/logs/time.ts';
import { type LogField, looseName, MCP_METHOD } from './fields.ts';
import type { Log } from './log.ts';
import type { LogRecord } from './record.ts';

const MAX_DEPTH = 3;
/** A key is shown, so it must be a plain name, and not a caller's value. */
const PLAIN_KEY = /^[A-Za-z_@][A-Za-z_.@-]{0,30}$/;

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

function findPath(
  object: JsonObject,
  fits: (path: string, value: unknown) => boolean,
  above: string[],
): string | undefined {
  for (const [key, value] of Object.entries(object)) {
    if (!PLAIN_KEY.test(key) || value === null) continue;
    const steps = [...above, /^\w+$/.test(key) ? `.${key}` : `."${key}"`];
    if (typeof value !== 'object' && fits(steps.join(''), value)) return steps.join('');
    const nested = isObject(value) && steps.length < MAX_DEPTH ? findPath(value, fits, steps) : undefined;
    if (nested) return nested;
  }
  return undefined;
}

/** As a jq path. */
export function likelyPathOf({ key }: LogField, { data }: LogRecord): string | undefined {
  const fits = SIGNS[key];
  return fits && findPath(data, fits, []);
}

/** A sentence with a space before it, or nothing. */
export function suggestMapping({ group }: Log, field: LogField, record: LogRecord | undefined): string {
  const path = record && likelyPathOf(field, record);
  return path ? ` If it is at ${path}, set map.${group}.${field.key} to that.` : '';
}
