/** What a log record can mean, and the names under which loggers commonly write it. */
import type { JsonObject } from '../../model/json.ts';
import type { KeyOf } from '../../settings/key-groups.ts';
import { wordTest } from './remembering.ts';
import { isStandIn, isVariable } from './stand-ins.ts';

export type MappingKey = KeyOf<'log'> | KeyOf<'hostLog'>;

/** For a field that only tells one shape of record from another, which the operator does by other filters. */
const NO_KEY = '';

export interface LogField {
  /** Its key under `map.log` or `map.hostLog`. */
  readonly key: MappingKey | typeof NO_KEY;
  /** Loose names, the best first. */
  readonly names: readonly string[];
  /** Tells its values from those of an unrelated field of the same name. A mapped value is taken as it is. */
  readonly accepts: (value: unknown) => boolean;
  /** The value says no more than a missing one, mapped or not. */
  readonly isEmpty: (value: unknown) => boolean;
  /** Names that count only in an object that also has one of these keys, spelled exactly so. */
  readonly onlyBeside: Readonly<Record<string, readonly string[]>>;
  /** Its index in a record's values. Until some log has it, that is `NO_SLOT`. */
  slot: number;
}

/** Filled by `defineField`. */
export const ALL_FIELDS: LogField[] = [];

/** Nothing is ever stored there. */
export const NO_SLOT = 0;
const BLANK_VALUES: unknown[] = [undefined];

/** A log has few of all the fields. A slot for each in each record would cost a tenth of the time. */
export function slotFor(field: LogField): number {
  if (field.slot === NO_SLOT) field.slot = BLANK_VALUES.push(undefined) - 1;
  return field.slot;
}

export function blankValues(): unknown[] {
  return BLANK_VALUES.slice();
}

/** A kind of key, at any depth. Each key is tested once for the whole log, which spares a search of each record. */
export interface KeySign {
  readonly pattern: RegExp;
  readonly bit: number;
}

/** Filled by `defineKeySign`. */
export const KEY_SIGNS: KeySign[] = [];

/** At the top level of a module, and for at most 31 in all. */
export function defineKeySign(pattern: RegExp): KeySign {
  const sign = { pattern, bit: 1 << KEY_SIGNS.length };
  KEY_SIGNS.push(sign);
  return sign;
}

/** `client_name`, `clientName`, `CLIENT_NAME` and `client.name` are one name. */
export function looseName(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9]/g, '');
}

export function looseNames(commaList: string): string[] {
  return commaList.split(',').map(looseName).filter(Boolean);
}

export function isScalar(value: unknown): boolean {
  return typeof value !== 'object';
}

export function anyValue(): boolean {
  return true;
}

/** An identity may be a name, a number or an object that says something. */
export function isIdentity(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return typeof value !== 'boolean';
  for (const key in value) if (!isStandIn((value as JsonObject)[key])) return true;
  return false;
}

function add({ key, names, accepts, isEmpty, onlyBeside }: Omit<LogField, 'slot'>): LogField {
  const added = { key, names, accepts, isEmpty, onlyBeside, slot: NO_SLOT };
  ALL_FIELDS.push(added);
  return added;
}

/**
 * Define fields at the top level of a module. `names` is a comma list; a nested name is written like a flat one.
 * A record with a stand-in there, such as `undefined`, lacks the field.
 */
export function defineField(
  key: LogField['key'],
  names: string,
  accepts: LogField['accepts'] = isScalar,
  onlyBeside: LogField['onlyBeside'] = {},
): LogField {
  return add({ key, names: looseNames(names), accepts, onlyBeside, isEmpty: isStandIn });
}

/**
 * As `defineField`, for a field in which `none` or a mask says something.
 * Its reader must pass no word that it does not know.
 */
export function defineWords(
  key: MappingKey,
  names: string,
  accepts: LogField['accepts'] = isScalar,
  onlyBeside: LogField['onlyBeside'] = {},
): LogField {
  return add({ key, names: looseNames(names), accepts, onlyBeside, isEmpty: isVariable });
}

const looksLikeMethod = wordTest(/^(?:initialize|ping|[a-z]\w*(?:\/[\w-]+)+)$/);

/** Access logs have a `method` too, which holds POST. */
export function isRpcMethod(value: unknown): boolean {
  return typeof value === 'string' && looksLikeMethod(value);
}

/** Access logs have a `time` too, which holds how long the request took. */
function mayBeTime(value: unknown): boolean {
  return typeof value === 'number' ? value >= 1e8 : isScalar(value);
}

const FEATURES =
  'tools|resources(?:/templates)?|prompts|tasks|server|sampling|elicitation|subscriptions|completion|roots';
const VERBS = 'list|call|read|get|discover|create(?:Message)?|complete|listen|(?:un)?subscribe|cancel|result|update';
/** The name of an MCP method, anywhere in a text. */
export const MCP_METHOD = new RegExp(
  `(?<![\\w/])(?:(?:${FEATURES})/(?:${VERBS})|notifications/[a-z_/]{1,40})(?![\\w/]|\\.\\w)`,
  'i',
);

const HTTP_VERBS: ReadonlySet<unknown> = new Set('GET POST PUT PATCH DELETE HEAD OPTIONS'.split(' '));

/** As nginx writes it: `POST /mcp HTTP/1.1`. */
function isRequestLine(value: unknown): boolean {
  return typeof value === 'string' && value.includes(' HTTP/') && HTTP_VERBS.has(value.split(' ', 1)[0]);
}

function isPathOrUrl(value: unknown): boolean {
  return typeof value === 'string' && (value[0] === '/' || /^https?:\/\//.test(value));
}

/** To zap, zerolog and their like, the caller is a line of the source. */
const SOURCE_LINE = /\.(?:go|[cm]?[jt]s|py|rs|rb|java|kt|cs|php):\d+(?::\d+)?\)?$/;

function mayBeCaller(value: unknown): boolean {
  return typeof value === 'string' ? !(value.includes(':') && SOURCE_LINE.test(value)) : isScalar(value);
}

const RPC_ID_NAMES = 'jsonrpc id, jsonrpc request id, rpc jsonrpc request id, rpc id, req body id';
const IN_MESSAGE = ['jsonrpc'];
/** In any other record, a start or an end may be that of a meeting. */
const IN_ENVOY_LINE = ['response_code', 'upstream_host', 'duration', 'mcp.method.name'];
const IN_SPAN = ['attributes'];
const IN_SERILOG_EVENT = ['@t', 'SourceContext', 'MachineName'];

export const FIELD = {
  time: defineWords(
    'time',
    // A span is written when it ends.
    'timestamp, time, ts, @t, datetime, event time, logged at, asctime, time unix nano, date, end time unix nano, end time, start time',
    mayBeTime,
    { t: ['@t'], endtime: IN_SPAN, starttime: IN_ENVOY_LINE },
  ),
  /** Envoy stamps a request with its start, and writes it when it ends. */
  startTime: defineField(NO_KEY, 'start time'),
  /** The time of its envelope, if the record has none of its own. */
  borrowedTime: defineField(NO_KEY, ''),
  event: defineField('event', 'event, event type, event name, event action, type, action, operation type'),
  message: defineField('event', 'msg, @mt, message template, message, body, @m, rendered message', isScalar, {
    mt: ['@mt'],
    m: ['@m'],
  }),
  /** Certainly the JSON-RPC id. If the log shows where a marked request's id went, that path is used instead. */
  rpcId: defineField('id', `${RPC_ID_NAMES}, mcp request id, id`, isScalar, {
    id: IN_MESSAGE,
    reqbodyid: IN_MESSAGE,
    mcprequestid: ['mcp_backend', 'mcp.provider.name'],
  }),
  /** As `rpcId`, or else an id that may be that of the HTTP request or of the record. */
  id: defineField('id', `${RPC_ID_NAMES}, request id, id`),
  method: defineField(
    'method',
    'rpc method, jsonrpc method, method name, method, target method, request method, req body method, event, msg, message',
    isRpcMethod,
  ),
  httpMethod: defineField(
    NO_KEY,
    'method, http method, http request method, http request request method, req method, request method, target method, request',
    (value) => HTTP_VERBS.has(value) || isRequestLine(value),
  ),
  path: defineField(
    NO_KEY,
    'path, url, req url, req path, req original url, request path, request url, request uri, uri, url path, url full, http path, http url, http target, http request request url, target endpoint, endpoint, route, http route',
    isPathOrUrl,
  ),
  correlationId: defineField(
    'correlationId',
    'correlation id, trace id, traceparent, @tr, req id, x request id, source extra request id, trace',
    isScalar,
    { tr: ['@tr'], trace: ['insertId'] },
  ),
  status: defineWords(
    'status',
    'http status, status code, http response status code, http status code, response status code, res status code, response code, http request status, status',
  ),
  outcome: defineWords('outcome', 'outcome, event outcome, result'),
  errorCode: add({
    key: 'errorCode',
    names: looseNames(
      'error code, err code, rpc jsonrpc error code, rpc response status code, jsonrpc error code, code',
    ),
    accepts: isScalar,
    // Typed loggers write 0 for a code that was never set.
    isEmpty: (code) => code === 0 || isStandIn(code),
    onlyBeside: {},
  }),
  decision: defineWords('decision', 'decision, authz decision, authorization decision'),
  server: defineField(
    'server',
    'server identity, server, server info, server name, server id, service name, service, resource service name, resource attributes service name, mcp target, mcp provider name, mcp backend, component, application, application name, name',
    isIdentity,
    {
      // So agentgateway, Envoy AI Gateway and ToolHive name the server behind them.
      mcptarget: ['mcp.target'],
      mcpprovidername: ['mcp.provider.name'],
      mcpbackend: IN_ENVOY_LINE,
      component: ['audit_id'],
      application: IN_SERILOG_EVENT,
      applicationname: IN_SERILOG_EVENT,
      // So pino and bunyan write the program's name. Any other `name` may be a tool's or a module's.
      name: ['pid'],
    },
  ),
  serverName: defineField('serverName', 'server info name, server name, server identity name'),
  serverVersion: defineField('serverVersion', 'server info version, server version, server identity version'),
  clientName: defineField('clientName', 'client info name, client name, params client info name', anyValue),
  clientVersion: defineField(
    'clientVersion',
    'client info version, client version, params client info version',
    anyValue,
  ),
  clientCapabilities: defineField(
    'clientCapabilities',
    'client capabilities, params capabilities, capabilities',
    anyValue,
  ),
  protocolVersion: defineField('protocolVersion', 'protocol version, params protocol version, protocol revision'),
  caller: defineWords(
    'caller',
    'principal, subject, sub, user id, enduser id, auth sub, jwt sub, subjects user id, caller id, caller, user, subjects user, user email, actor, identity',
    mayBeCaller,
  ),
  session: defineField('session', 'session id, session, connection id'),
  tool: defineField(
    'tool',
    'tool, tool name, gen ai tool name, params name, req body params name, target name',
    isScalar,
    {
      targetname: ['endpoint'],
    },
  ),
  prompt: defineField('prompt', 'prompt name, gen ai prompt name, prompt, params name'),
  /** Who wrote the record, where several writers share a file. */
  writer: defineField(
    'writer',
    'instance id, instance, replica, pod name, pod, kubernetes pod name, k8s pod name, service instance id, resource service instance id, resource attributes service instance id, resource k8s pod name, resource labels pod name, resource labels instance id, labels instance id, labels pod, log stream name, log stream, container id, hostname, resource host name, machine name',
  ),
  pid: defineField('writer', 'pid, process id, process'),
  isRequest: defineField('request', ''),
  isRefused: defineField('refused', ''),
  isAudit: defineField('audit', ''),
} as const;
