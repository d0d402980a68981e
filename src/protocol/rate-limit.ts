import type { Exchange } from './exchange.ts';
import { hasKnownCode } from './revisions.ts';

export const LIMITER_WORDS = /rate.?limit(?:ed| exceeded| reached)|too many requests|throttled/i;

/** HTTP 429, or the error of a limiter inside the server, for which MCP has no code. */
export function isRateLimited(exchange: Exchange): boolean {
  const { status, error } = exchange;
  return (
    status === 429 ||
    (error !== undefined && !hasKnownCode(exchange) && LIMITER_WORDS.test(error.message.slice(0, 1024)))
  );
}
