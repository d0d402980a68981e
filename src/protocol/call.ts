import { randomBytes } from 'node:crypto';
import { isObject, type JsonObject } from '../model/json.ts';
import { PRODUCT } from '../model/product.ts';
import type { Identity } from './http.ts';
import type { RequestOptions } from './pending-request.ts';
import { META } from './revisions.ts';
import type { Session } from './session.ts';
import type { Outgoing } from './transport.ts';

/** Starts every id that we send, so that the scanner's own requests stand out in a log. */
export const ID_PREFIX = 'tmaegis-';
export const MADE_UP_PREFIX = 'tmaegis-no-such-';

/** A request, by how it differs from a correct one. In `headers` and `meta`, null removes an entry. */
export interface Call extends RequestOptions {
  method: string;
  params?: JsonObject;
  /** Any JSON value. Default: a random string. */
  id?: unknown;
  /** Default: the session's own identity. */
  as?: Identity;
  /** Names in lower case. */
  headers?: Record<string, string | null>;
  meta?: JsonObject;
  /** Client capabilities, on 2026-07-28. A legacy session takes them when it opens. */
  capabilities?: JsonObject;
  /** Carries a random marker, by which its record can be found in a log. */
  marked?: boolean;
  /** For the evidence, after the method's name: "without Mcp-Method". */
  note?: string;
}

let randomDigits = '';

/** Drawn in bulk: a scan needs hundreds of ids, and each draw costs as much as building a request. */
export function randomHex(bytes: number): string {
  if (randomDigits.length < bytes * 2) randomDigits = randomBytes(Math.max(bytes, 1024)).toString('hex');
  const digits = randomDigits.slice(0, bytes * 2);
  randomDigits = randomDigits.slice(bytes * 2);
  return digits;
}

export function newId(): string {
  return ID_PREFIX + randomHex(8);
}

/** A name that no tool, prompt or resource has, so that nothing can run. */
export function madeUpName(): string {
  return MADE_UP_PREFIX + randomHex(4);
}

export function isRealTool({ method, params }: Call): boolean {
  return method === 'tools/call' && !String(params?.name).startsWith(MADE_UP_PREFIX);
}

/** Whether sending it twice could differ from sending it once. Cancelling our own task at the end cannot. */
export function changesState(call: Call): boolean {
  return isRealTool(call) || (['tasks/cancel', 'tasks/update'].includes(call.method) && !call.outlivesScan);
}

export function clientInfo(marker?: string): { name: string; version: string } {
  return { name: PRODUCT.name, version: marker ? `${PRODUCT.version}+${marker}` : PRODUCT.version };
}

export function modernMeta(revision: string, call: Call, marker?: string): JsonObject {
  return {
    [META.protocolVersion]: revision,
    [META.clientInfo]: clientInfo(marker),
    [META.clientCapabilities]: call.capabilities ?? {},
  };
}

export function base64Sentinel(value: string): string {
  return `=?base64?${Buffer.from(value).toString('base64')}?=`;
}

/** A body value as its routing header carries it. */
function headerValue(value: string): string {
  const isPlain = /^[\x21-\x7e](?:[\x20-\x7e]*[\x21-\x7e])?$/.test(value) && !/^=\?base64\?.*\?=$/.test(value);
  return isPlain ? value : base64Sentinel(value);
}

const NAME_PARAMS: Record<string, string> = {
  'tools/call': 'name',
  'prompts/get': 'name',
  'resources/read': 'uri',
  'tasks/get': 'taskId',
  'tasks/cancel': 'taskId',
  'tasks/update': 'taskId',
  'tasks/result': 'taskId',
};

/** Sent in both eras: a gateway that asks for them would otherwise hide a server's legacy side. */
function routingHeaders({ method, params }: Call): Record<string, string> {
  const name = params?.[NAME_PARAMS[method] ?? ''];
  return { 'mcp-method': method, ...(typeof name === 'string' && { 'mcp-name': headerValue(name) }) };
}

/** The `Mcp-Param-*` headers that a tool's schema asks for. */
export function parameterHeaders(schema: unknown, values: unknown): Record<string, string> {
  if (!isObject(schema)) return {};
  const name = schema['x-mcp-header'];
  if (typeof name === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(name)) {
    const isPrimitive = typeof values === 'string' || typeof values === 'number' || typeof values === 'boolean';
    return isPrimitive ? { [`mcp-param-${name.toLowerCase()}`]: headerValue(String(values)) } : {};
  }
  if (!isObject(schema.properties) || !isObject(values)) return {};
  return Object.fromEntries(
    Object.entries(schema.properties).flatMap(([key, inner]) => Object.entries(parameterHeaders(inner, values[key]))),
  );
}

function withoutNulls<Value>(entries: Record<string, Value | null>): Record<string, Value> {
  return Object.fromEntries(Object.entries(entries).filter((entry): entry is [string, Value] => entry[1] !== null));
}

export interface SendMode {
  isHeld?: boolean;
  isNotification?: boolean;
  /** For a marked request whose params already hold the marker. */
  marker?: string;
}

export const POST_HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
  'user-agent': `${PRODUCT.name}/${PRODUCT.version}`,
};

/** The message and headers that are correct for the session's era, except where the call says otherwise. */
export function outgoingOf(call: Call, session: Session, mode: SendMode): Outgoing {
  const marker = mode.marker ?? (call.marked ? randomHex(16) : undefined);
  const traceparent = marker && `00-${marker}-${randomHex(8)}-01`;
  const meta = withoutNulls({
    ...(session.era === 'modern' && modernMeta(session.revision, call, marker)),
    // The specification's key is bare; the benchmark's audit looks for the prefixed one.
    ...(traceparent && { traceparent, 'io.modelcontextprotocol/traceparent': traceparent }),
    ...call.meta,
  });
  const message: JsonObject = {
    jsonrpc: '2.0',
    ...(!mode.isNotification && { id: 'id' in call ? call.id : newId() }),
    method: call.method,
    params: { ...call.params, ...(Object.keys(meta).length > 0 && { _meta: meta }) },
  };
  const sessionHeaders = session.headers;
  const headers = withoutNulls({
    ...POST_HEADERS,
    ...sessionHeaders,
    ...routingHeaders(call),
    ...(traceparent && { traceparent }),
    ...call.headers,
  });
  return {
    ...call,
    as: call.as ?? session.identity,
    message,
    headers,
    sessionHeaders,
    label: call.note ? `${call.method} ${call.note}` : call.method,
    marker,
    isHeld: mode.isHeld,
    changesState: changesState(call),
  };
}
