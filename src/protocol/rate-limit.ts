import type { Exchange } from './exchange.ts';
import { hiccupOf } from './retry.ts';
import { hasKnownCode } from './revisions.ts';

export const LIMITER_WORDS = /rate.?limit(?:ed| exceeded| reached)|too many requests|throttled/i;

export function isRateLimited(exchange: Exchange): boolean {
  return hiccupOf(exchange.status, exchange.headers) === 'limiter' || isLimitedInWords(exchange);
}

/** Only its body tells: a 403, or the error of a limiter inside the server, for which MCP has no code. */
export function isLimitedInWords(exchange: Exchange): boolean {
  const { status, headers, error, text } = exchange;
  if (hiccupOf(status, headers) === 'limiter' || hasKnownCode(exchange)) return false;
  return LIMITER_WORDS.test((error?.message ?? (status === 403 ? text : undefined) ?? '').slice(0, 1024));
}
