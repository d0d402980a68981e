import { isObject, isTooDeep, type JsonObject, MAX_JSON_DEPTH, parseJson } from '../model/json.ts';
import { LIMITS } from './limits.ts';
import { CODE } from './revisions.ts';

export interface RpcError {
  code: number;
  message: string;
  data?: unknown;
}

/** The server sent more than we are willing to read. */
export class LimitError extends Error {}

/** JSON from a server, or undefined if the text is none. */
export function parseBounded(text: string): unknown {
  if (text.length > LIMITS.valuesPerMessage && countValues(text) > LIMITS.valuesPerMessage) {
    throw new LimitError(`a message holds more than ${LIMITS.valuesPerMessage} values`);
  }
  const value = parseJson(text);
  if (isTooDeep(value)) throw new LimitError(`a message is nested more than ${MAX_JSON_DEPTH} deep`);
  return value;
}

function countValues(text: string): number {
  let values = 0;
  let isInString = false;
  for (let index = 0; index < text.length; index += 1) {
    const character = text[index];
    if (character === '"') isInString = !isInString;
    else if (character === '\\') index += 1;
    else if (!isInString && (character === ',' || character === '{' || character === '[')) values += 1;
  }
  return values;
}

/** The messages in a body, an event or a line. Revision 2025-03-26 lets a server send several as a batch. */
export function messagesIn(text: string): unknown[] {
  const value = parseBounded(text);
  return Array.isArray(value) ? value : [value];
}

/** The error of a response. An OAuth error, whose `error` is a string, is none. */
export function errorOf(message: JsonObject): RpcError | undefined {
  const { error } = message;
  if (!isObject(error) || typeof error.code !== 'number') return undefined;
  return { code: error.code, message: typeof error.message === 'string' ? error.message : '', data: error.data };
}

export function isResponse(value: unknown): value is JsonObject {
  if (!isObject(value) || value.jsonrpc !== '2.0' || 'method' in value) return false;
  return isObject(value.result) || errorOf(value) !== undefined;
}

/** A notification, or a request from the server. */
export function isServerMessage(value: unknown): value is JsonObject & { method: string } {
  return isObject(value) && value.jsonrpc === '2.0' && typeof value.method === 'string';
}

/** A legacy server may ask us things. It gets a pong or a refusal, so that it does not wait for ever. */
export function answerTo({ id, method }: JsonObject): JsonObject {
  const refusal = { error: { code: CODE.methodNotFound, message: 'Method not found' } };
  return { jsonrpc: '2.0', id, ...(method === 'ping' ? { result: {} } : refusal) };
}

export function isValidId(id: unknown): boolean {
  return typeof id === 'string' || Number.isInteger(id);
}

export function isSameId(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}
