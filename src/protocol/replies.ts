/** The one classifier of replies. Checks read its result as `exchange.kind`. */

import { dig, isText, membersOf } from '../model/json.ts';
import type { Exchange } from './exchange.ts';
import { hiccupOf, isGatewayError } from './retry.ts';
import { hasKnownCode, hasModernCode } from './revisions.ts';

export type ReplyKind =
  /** Nothing usable came, retries included: a timeout, a reset, a rate limit, or a gateway that reached nothing. */
  | 'unanswered'
  /** A final result. */
  | 'completed'
  /** A result that says that the work goes on, as a task does. */
  | 'started'
  /** A result that asks for input, which may be a refusal in the server's own words. */
  | 'input-required'
  /** A result with `isError`. */
  | 'tool-error'
  /** A tool error that speaks of a rate limit or names a wait, which may let the very next call through. */
  | 'throttled'
  /** An HTTP status that is about the credential, the route or the server's health, whatever was asked. */
  | 'unrelated-error'
  /** A JSON-RPC error about the headers, the revision or the client's capabilities. */
  | 'envelope-error'
  /** Any other JSON-RPC error. */
  | 'rpc-error'
  /** An answer with no JSON-RPC result or error: a gateway's page, an accepted notification, an open stream. */
  | 'no-response';

/** Every result but a tool error. */
export const NOT_REFUSED: ReplyKind[] = ['completed', 'started', 'input-required'];

/** Words only ever hold a verdict back. What they miss is left to the control that follows each refusal. */
const LIMITER_WORDS = /rate.?limit(?:ed| exceeded| reached)|too many requests|throttled/i;

const WAIT_KEY = /^retry[-_]?after/i;

export function classifyReply(exchange: Exchange): ReplyKind {
  const { failure, status = 0, result, error } = exchange;
  if (failure || isRateLimited(exchange) || isGatewayError(status) || hiccupOf(status) === 'reset') return 'unanswered';
  if (result && result.isError !== true) {
    if (result.resultType === 'input_required') return 'input-required';
    return (result.resultType ?? 'complete') === 'complete' ? 'completed' : 'started';
  }
  if (result && isThrottled(exchange)) return 'throttled';
  if (hasUnrelatedStatus(exchange)) return 'unrelated-error';
  if (result) return 'tool-error';
  if (!error) return 'no-response';
  return hasModernCode(exchange) ? 'envelope-error' : 'rpc-error';
}

/** A time to come back at marks a limiter in any language. */
function namesWait(details: unknown): boolean {
  return membersOf(details).some(([key, value]) => WAIT_KEY.test(key) && Boolean(value));
}

function isThrottled(exchange: Exchange): boolean {
  const { result, headers } = exchange;
  const details = [headers, result?.structuredContent, result?._meta];
  return details.some(namesWait) || LIMITER_WORDS.test(complaintOf(exchange));
}

/** For a judge that doubts even a result under such a status. */
export function hasUnrelatedStatus({ status = 0 }: Exchange): boolean {
  return status === 401 || status === 403 || status >= 500 || (status >= 300 && status < 400);
}

/** The words of an error or a tool error, to be classified and never cited. */
export function complaintOf({ error, result }: Exchange): string {
  const blocks = [result?.content].flat().map((block) => dig(block, 'text'));
  return [error?.message, ...blocks].filter(isText).join('\n').slice(0, 4096);
}

export function isRateLimited(exchange: Exchange): boolean {
  return hiccupOf(exchange.status, exchange.headers) === 'limiter' || isLimitedInBody(exchange);
}

/** Only its body tells: a 403, or the error of a limiter inside the server, for which MCP has no code. */
export function isLimitedInBody(reply: Pick<Exchange, 'status' | 'headers' | 'error' | 'text'>): boolean {
  const { status, headers, error, text } = reply;
  if (hiccupOf(status, headers) === 'limiter' || hasKnownCode(reply)) return false;
  if (error && (Math.abs(error.code) === 429 || namesWait(error.data))) return true;
  return LIMITER_WORDS.test((error?.message ?? (status === 403 ? text : undefined) ?? '').slice(0, 1024));
}
