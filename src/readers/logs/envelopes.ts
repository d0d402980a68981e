/** The JSON objects in which log shippers, and some loggers, carry a program's record. */
import { isObject, type JsonObject } from '../../model/json.ts';

/** What stands around a record. */
export interface Envelope {
  /** Stand in for a time or a writer that the record itself lacks. */
  time?: unknown;
  writer?: unknown;
  /** Join the record, unless it has the same key. */
  fields?: JsonObject;
  /** The objects around the record as they were written, the outermost first. */
  objects?: JsonObject[];
}

export interface Wrapping extends Envelope {
  inner: string | JsonObject;
  /** A long line is cut into pieces, which go on in the same stream. */
  stream?: unknown;
  isPartial?: boolean;
  /** What systemd says about the unit is not the program's log. */
  isSystemds?: boolean;
}

export interface Carrier extends Wrapping {
  /** A shipper's, which is no record whatever it holds. A logger's is one if its message is only words. */
  isShipped: boolean;
}

/** The lists in CloudWatch's exports and subscriptions, in Cloud Logging's API and in Azure's exports. */
export const BATCH_KEYS = ['events', 'logEvents', 'entries', 'records'];
const BESIDE_BATCH = new Set(
  `searchedLogStreams nextToken NextToken nextForwardToken nextBackwardToken nextPageToken
  messageType owner logGroup logStream subscriptionFilters`.split(/\s+/),
);

/** The records of an export. */
export function batchIn(data: JsonObject): unknown[] | undefined {
  const [key = '', ...others] = Object.keys(data).filter((name) => !BESIDE_BATCH.has(name));
  const list = data[key];
  if (others.length > 0 || !BATCH_KEYS.includes(key) || !Array.isArray(list)) return undefined;
  return key === 'logEvents' ? list.map(withEventId) : list;
}

/** A subscription calls it `id`, which would join the record and pass for the request's. */
function withEventId(event: unknown): unknown {
  if (!isObject(event) || event.id === undefined) return event;
  const { id, ...rest } = event;
  return { ...rest, eventId: id };
}

/** The key that holds the line as it was written, and the keys that each shipper puts beside it. */
const SHIPPERS: Record<string, [lineKey: string, others: string]> = {
  'Docker, Fluent Bit, Fluentd': [
    'log',
    'stream attrs kubernetes docker tag source container_id container_name ec2_instance_id ecs_cluster ecs_task_arn ecs_task_definition',
  ],
  'Cloud Logging': ['jsonPayload', 'insertId logName resource labels severity receiveTimestamp trace spanId'],
  'Cloud Logging, for text': ['textPayload', 'insertId logName resource labels severity receiveTimestamp trace spanId'],
  'CloudWatch Logs Insights': ['@message', '@logStream @log @ptr'],
  Loki: ['line', 'labels'],
  Splunk: ['_raw', 'host source sourcetype index'],
  "Splunk's exports": ['result', 'preview offset lastrow'],
  "Splunk's event collector": ['event', 'host source sourcetype index fields'],
  Elasticsearch: ['_source', '_index _id _type _score'],
  'Azure Monitor': ['LogMessage', 'Computer ContainerId ContainerName PodName PodNamespace LogSource'],
  CloudWatch: ['message', 'logStreamName ingestionTime eventId'],
};
const KEYS_BESIDE = new Map(Object.values(SHIPPERS).map(([key, others]) => [key, new Set(others.split(' '))]));
/** A logger that is handed a record as text puts it in its message. */
export const LINE_KEYS = [...KEYS_BESIDE.keys(), 'msg', 'body'];
/** A record may have a block of its own under these. */
const COMMON_KEYS = ['log', 'line', 'message', 'msg', 'body'];
/** Under these, only a block beside a shipper's keys is a record. */
const BLOCK_KEYS = ['result', 'event'];
const TIME_KEYS = ['timestamp', '@timestamp', 'time', '_time', 'ts', 'date', 'asctime', 'TimeGenerated'];
const ABOUT_STREAM = /^(?:stream|_p|logtag|partial_\w+)$/;
/** With one of these, the object says by itself what happened. */
const OWN_KEY = /^(?:event(?:_?(?:type|name))?|type|action|decision|tool(?:_?name)?)$|^(?:mcp|(?:json_?)?rpc)|method/i;
const KEY_OF_KIND = /(?:event|type|action|method|msg|message|@m)\w{0,20}\\{0,15}["']?\s?[:=]/i;
const DOCKER_PIECE_BYTES = 16_384;

function mayHoldRecord(text: unknown): boolean {
  return typeof text === 'string' && (text.includes('{') || text.includes('='));
}

/**
 * False for nearly every record that stands in no envelope. It runs on each line, and a key that is named in the code
 * is found several times faster than one from a table.
 */
export function mayBeEnvelope(data: JsonObject): boolean {
  const shipped = data.log ?? data.jsonPayload ?? data.textPayload ?? data['@message'] ?? data.LogMessage;
  const indexed = data._raw ?? data._source ?? data.__REALTIME_TIMESTAMP ?? data.sourcetype ?? data.preview;
  const listed = data.events ?? data.logEvents ?? data.entries ?? data.records;
  if ((shipped ?? indexed ?? listed ?? data.resourceLogs ?? data.resourceSpans) !== undefined) return true;
  const { message } = data;
  if (message !== undefined && (mayHoldRecord(message) || (data.ingestionTime ?? data.logStreamName))) return true;
  return mayHoldRecord(data.msg) || mayHoldRecord(data.line) || mayHoldRecord(data.body);
}

/** Logstash and Azure Monitor say there which input or table the line belongs to. */
function isShippersType(data: JsonObject, key: string): boolean {
  return key === 'type' ? data['@version'] !== undefined : key === 'Type' && data.TimeGenerated !== undefined;
}

export function isRecordItself(data: JsonObject): boolean {
  // Filebeat has a block named `event`.
  return Object.keys(data).some(
    (key) => OWN_KEY.test(key) && !(key === 'event' && isObject(data[key])) && !isShippersType(data, key),
  );
}

function isPiece({ log, stream, _p, logtag, partial_message, partial_last }: JsonObject): boolean {
  const tag = _p ?? logtag;
  if (tag !== undefined) return tag === 'P';
  if (partial_message !== undefined) return partial_last !== 'true';
  // Docker ends only the last piece with a line break.
  const isCut = typeof log === 'string' && !log.endsWith('\n') && Buffer.byteLength(log) >= DOCKER_PIECE_BYTES;
  return Boolean(stream) && isCut;
}

/** It has some of a shipper's keys, and no others. */
function isShippers(data: JsonObject, lineKey: string): boolean {
  const others = Object.keys(data).filter((key) => key !== lineKey && !TIME_KEYS.includes(key));
  return others.length > 0 && others.every((key) => ABOUT_STREAM.test(key) || KEYS_BESIDE.get(lineKey)?.has(key));
}

export function carrierOf(data: JsonObject): Carrier | undefined {
  const holdsRecord = (key: string): boolean =>
    isObject(data[key]) && (![...COMMON_KEYS, ...BLOCK_KEYS].includes(key) || isShippers(data, key));
  const holdsLine = (key: string): boolean => typeof data[key] === 'string' && !BLOCK_KEYS.includes(key);
  const lineKey = LINE_KEYS.find((key) => holdsLine(key) || holdsRecord(key));
  if (lineKey === undefined) return undefined;
  const inner = data[lineKey] as string | JsonObject;
  const isPartial = isPiece(data);
  const isShipped = isPartial || isShippers(data, lineKey);
  // A logger's message such as `port=80 tls=off` is all that says what happened, so it stays.
  const isMessage = !isShipped && /^(?:msg|message)$/.test(lineKey) && !KEY_OF_KIND.test(inner as string);
  const isKept = ([key, value]: [string, unknown]): boolean =>
    (key !== lineKey || isMessage) &&
    !TIME_KEYS.includes(key) &&
    !ABOUT_STREAM.test(key) &&
    !isShippersType(data, key) &&
    value !== 'stdout' &&
    value !== 'stderr';
  const kept = Object.entries(data).filter(isKept);
  return {
    inner,
    time: TIME_KEYS.map((key) => data[key]).find(Boolean),
    fields: kept.length > 0 ? Object.fromEntries(kept) : undefined,
    objects: [data],
    stream: data.stream ?? data.partial_id,
    isPartial,
    isShipped,
  };
}

/** journald's own fields and the usual syslog ones. Any other was added by the program. */
const JOURNAL_FIELD =
  /^(?:_|SYSLOG_|CODE_|CONTAINER_|JOB_|IMAGE_NAME$|(?:USER_)?(?:UNIT|INVOCATION_ID)$|MESSAGE(?:_ID)?$|PRIORITY$|TID$)/;

/** An entry of `journalctl -o json`. */
export function journalCarrierOf(entry: JsonObject): Carrier {
  const { MESSAGE: message, __REALTIME_TIMESTAMP: time, _HOSTNAME: host, _PID: pid, CONTAINER_ID: container } = entry;
  // journald writes a message with unprintable bytes as a list of numbers, and one that is too long as null.
  const text = Array.isArray(message) ? Buffer.from(message.filter(Number.isInteger)).toString() : message;
  return {
    inner: typeof text === 'string' ? text : '{',
    time,
    writer: [host, container ?? pid].filter((part) => typeof part === 'string').join(' '),
    objects: [entry],
    stream: entry.PRIORITY,
    isPartial: entry.CONTAINER_PARTIAL_MESSAGE === 'true' && entry.CONTAINER_PARTIAL_LAST !== 'true',
    isShipped: Object.keys(entry).every((key) => JOURNAL_FIELD.test(key)),
    isSystemds: pid === '1' || entry.SYSLOG_IDENTIFIER === 'systemd',
  };
}
