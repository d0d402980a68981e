/** The JSON objects in which log shippers, and some loggers, carry a program's record. */
import { isObject, type JsonObject } from '../../model/json.ts';

/** What stands around a record. */
export interface Envelope {
  /** Stand in for a time or a writer that the record itself lacks. */
  time?: unknown;
  writer?: unknown;
  /** Join the record, unless it has the same key. */
  fields?: JsonObject;
}

export interface Wrapping extends Envelope {
  inner: string | JsonObject;
  /** A long line is cut into pieces, which go on in the same stream. */
  stream?: unknown;
  isPartial?: boolean;
}

export interface Carrier extends Wrapping {
  /** A shipper's, which is no record whatever it holds. A logger's is one if its message is only words. */
  isShipped: boolean;
}

/** The lists in the output of `aws logs filter-log-events`, of Cloud Logging's API and of Azure's exports. */
export const BATCH_KEYS = ['events', 'entries', 'records'];
const BESIDE_BATCH = /^(?:searchedLogStreams|next(?:Forward|Backward|Page)?Token)$/i;

/** The records of an export. */
export function batchIn(data: JsonObject): unknown[] | undefined {
  const [key = '', ...others] = Object.keys(data).filter((name) => !BESIDE_BATCH.test(name));
  const list = data[key];
  return others.length === 0 && BATCH_KEYS.includes(key) && Array.isArray(list) ? list : undefined;
}

/** Keys that hold the line as it was written, and who uses them. */
const LINE_KEYS = Object.keys({
  log: 'Docker, Fluent Bit, Fluentd',
  jsonPayload: 'Cloud Logging',
  textPayload: 'Cloud Logging',
  '@message': 'CloudWatch Logs Insights',
  line: 'Loki',
  _raw: 'Splunk',
  LogMessage: 'Azure Monitor',
  message: 'CloudWatch, Filebeat, Vector, and any logger that is handed JSON',
  msg: 'pino, slog',
  body: 'OpenTelemetry',
});
const SHIPPERS_KEY =
  /^(?:stream|kubernetes|container_(?:id|name)|logStreamName|ingestionTime|logName|insertId|textPayload|@message|_raw|LogMessage)$/;
const TIME_KEYS = ['timestamp', '@timestamp', 'time', '_time', 'ts', 'date', 'asctime', 'TimeGenerated'];
const ABOUT_STREAM = /^(?:stream|_p|logtag|partial_\w+)$/;
/** With one of these, the object says by itself what happened. */
const OWN_KEY = /^(?:event(?:_?(?:type|name))?|action|decision|tool(?:_?name)?)$|^(?:mcp|(?:json_?)?rpc)|method/i;
const DOCKER_PIECE_BYTES = 16_384;

function mayHoldRecord(text: unknown): boolean {
  return typeof text === 'string' && (text.includes('{') || text.includes('='));
}

/**
 * False for nearly every record that stands in no envelope. It runs on each line, and a key that is named in the code
 * is found several times faster than one from a table.
 */
export function mayBeEnvelope(data: JsonObject): boolean {
  const shipped = data.log ?? data.jsonPayload ?? data.textPayload ?? data['@message'] ?? data._raw ?? data.LogMessage;
  const listed = data.events ?? data.entries ?? data.records ?? data.resourceLogs ?? data.resourceSpans;
  if ((shipped ?? listed ?? data.__REALTIME_TIMESTAMP) !== undefined) return true;
  const { message } = data;
  if (message !== undefined && (mayHoldRecord(message) || (data.ingestionTime ?? data.logStreamName))) return true;
  return mayHoldRecord(data.msg) || mayHoldRecord(data.line) || mayHoldRecord(data.body);
}

export function isRecordItself(data: JsonObject): boolean {
  // Filebeat has a block named `event`.
  return Object.keys(data).some((key) => OWN_KEY.test(key) && !(key === 'event' && isObject(data[key])));
}

function isPiece({ log, stream, _p, logtag, partial_message, partial_last }: JsonObject): boolean {
  const tag = _p ?? logtag;
  if (tag !== undefined) return tag === 'P';
  if (partial_message !== undefined) return partial_last !== 'true';
  // Docker ends only the last piece with a line break.
  const isCut = typeof log === 'string' && !log.endsWith('\n') && Buffer.byteLength(log) >= DOCKER_PIECE_BYTES;
  return Boolean(stream) && isCut;
}

export function carrierOf(data: JsonObject): Carrier | undefined {
  const holdsLine = (key: string): boolean =>
    typeof data[key] === 'string' || (/^(?:jsonPayload|@message|LogMessage)$/.test(key) && isObject(data[key]));
  const lineKey = LINE_KEYS.find(holdsLine);
  if (lineKey === undefined) return undefined;
  const isKept = ([key, value]: [string, unknown]): boolean =>
    key !== lineKey && !TIME_KEYS.includes(key) && !ABOUT_STREAM.test(key) && value !== 'stdout' && value !== 'stderr';
  const kept = Object.entries(data).filter(isKept);
  return {
    inner: data[lineKey] as string | JsonObject,
    time: TIME_KEYS.map((key) => data[key]).find(Boolean),
    fields: kept.length > 0 ? Object.fromEntries(kept) : undefined,
    stream: data.stream ?? data.partial_id,
    isPartial: isPiece(data),
    isShipped: Object.keys(data).some((key) => SHIPPERS_KEY.test(key)) || (lineKey === 'log' && kept.length === 0),
  };
}

/** journald's own fields and the usual syslog ones. Any other was added by the program. */
const JOURNAL_FIELD =
  /^(?:_|SYSLOG_|CODE_|CONTAINER_|JOB_|IMAGE_NAME$|(?:USER_)?(?:UNIT|INVOCATION_ID)$|MESSAGE(?:_ID)?$|PRIORITY$|TID$)/;

/** An entry of `journalctl -o json`. */
export function journalCarrierOf(entry: JsonObject): Carrier & { isSystemds: boolean } {
  const { MESSAGE: message, __REALTIME_TIMESTAMP: time, _HOSTNAME: host, _PID: pid, CONTAINER_ID: container } = entry;
  // journald writes a message with unprintable bytes as a list of numbers, and one that is too long as null.
  const text = Array.isArray(message) ? Buffer.from(message.filter(Number.isInteger)).toString() : message;
  return {
    inner: typeof text === 'string' ? text : '{',
    time,
    writer: [host, container ?? pid].filter((part) => typeof part === 'string').join(' '),
    stream: entry.PRIORITY,
    isPartial: entry.CONTAINER_PARTIAL_MESSAGE === 'true' && entry.CONTAINER_PARTIAL_LAST !== 'true',
    isShipped: Object.keys(entry).every((key) => JOURNAL_FIELD.test(key)),
    isSystemds: pid === '1' || entry.SYSLOG_IDENTIFIER === 'systemd',
  };
}
