/** Docker, journald and OTLP wrap what a program logs. Checks see the program's own record. */
import { dig, isObject, isTooDeep, type JsonObject, parseJson } from '../../model/json.ts';
import { MAX_LINE_MIB } from './lines.ts';

export interface Entry {
  data: JsonObject;
  /** `data` as JSON text. */
  text: string;
  line: number;
  /** Stands in for a time or a writer that the record itself lacks. */
  envelope?: { time: unknown; writer?: unknown };
}

/** journald's own fields and the usual syslog ones. Any other was added by the program. */
const JOURNAL_FIELD =
  /^(?:_|SYSLOG_|CODE_|CONTAINER_|JOB_|IMAGE_NAME$|(?:USER_)?(?:UNIT|INVOCATION_ID)$|MESSAGE(?:_ID)?$|PRIORITY$|TID$)/;

export class Unwrapper {
  /** Docker cuts a long line into pieces of 16 KiB, and only the last ends with a line break. */
  readonly #pieces = new Map<unknown, string>();

  /** Adds the records of one line to `entries`. Gives the text that could not be read, if any. */
  unwrap(text: string, line: number, entries: Entry[]): string {
    const data = parseObject(text);
    if (!data) return text;
    if (typeof data.log === 'string' && (data.stream === 'stdout' || data.stream === 'stderr')) {
      return this.#fromDocker(data, data.log, line, entries);
    }
    if (data.__REALTIME_TIMESTAMP !== undefined) return fromJournal(data, text, line, entries);
    if (Array.isArray(data.resourceLogs)) return isTooDeep(data) ? text : fromOtlp(data, line, entries);
    entries.push({ data, text, line, envelope: undefined });
    return '';
  }

  #fromDocker({ stream, time }: JsonObject, piece: string, line: number, entries: Entry[]): string {
    const text = (this.#pieces.get(stream) ?? '') + piece;
    this.#pieces.delete(stream);
    const data = parseObject(text);
    if (data) entries.push({ data, text, line, envelope: { time } });
    else if (!piece.endsWith('\n') && text.length < MAX_LINE_MIB * 2 ** 20) this.#pieces.set(stream, text);
    else return text;
    return '';
  }
}

function parseObject(text: string): JsonObject | undefined {
  // A failed parse costs as much as fifty good ones, and a log may be all plain text.
  const value = text[0] === '{' || text.trimStart()[0] === '{' ? parseJson(text.trim()) : undefined;
  return isObject(value) ? value : undefined;
}

function fromJournal(entry: JsonObject, whole: string, line: number, entries: Entry[]): string {
  const { MESSAGE: message, __REALTIME_TIMESTAMP: time, _HOSTNAME: host, _PID: pid } = entry;
  // journald writes a message with unprintable bytes as a list of numbers.
  const text = Array.isArray(message) ? Buffer.from(message.filter(Number.isInteger)).toString() : message;
  const data = typeof text === 'string' ? parseObject(text) : undefined;
  const envelope = { time, writer: [host, pid].filter((part) => typeof part === 'string').join(' ') };
  if (data) entries.push({ data, text: text as string, line, envelope });
  else if (Object.keys(entry).some((key) => !JOURNAL_FIELD.test(key)))
    entries.push({ data: entry, text: whole, line, envelope });
  // What systemd says about the unit is not the program's log.
  else if (pid !== '1' && entry.SYSLOG_IDENTIFIER !== 'systemd') return typeof text === 'string' ? text : whole;
  return '';
}

function objectsAt(parent: unknown, ...path: string[]): JsonObject[] {
  const list = dig(parent, ...path);
  return Array.isArray(list) ? list.filter(isObject) : [];
}

function fromOtlp(batch: JsonObject, line: number, entries: Entry[]): string {
  for (const group of objectsAt(batch, 'resourceLogs')) {
    const resource = fromPairs(objectsAt(group, 'resource', 'attributes'));
    for (const record of objectsAt(group, 'scopeLogs').flatMap((scope) => objectsAt(scope, 'logRecords'))) {
      const written = fromAnyValue(record.body);
      const body = (typeof written === 'string' && parseObject(written)) || written;
      const data = { ...record, body, attributes: fromPairs(objectsAt(record, 'attributes')), resource };
      entries.push({ data, text: JSON.stringify(data), line, envelope: { time: record.observedTimeUnixNano } });
    }
  }
  return '';
}

function fromPairs(pairs: JsonObject[]): JsonObject {
  return Object.fromEntries(
    pairs.flatMap(({ key, value }) => (typeof key === 'string' ? [[key, fromAnyValue(value)]] : [])),
  );
}

function fromAnyValue(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (value.kvlistValue) return fromPairs(objectsAt(value, 'kvlistValue', 'values'));
  if (value.arrayValue) return objectsAt(value, 'arrayValue', 'values').map(fromAnyValue);
  if (typeof value.intValue === 'string') return Number(value.intValue);
  return Object.values(value)[0] ?? null;
}
