import type { Exchange } from './exchange.ts';
import { LIMITS } from './limits.ts';
import { CODE } from './revisions.ts';

const FIRST_WAIT_MS = 200;
export const LIMITER_WORDS = /rate.?limit(?:ed| exceeded| reached)|too many requests|throttled/i;

/** HTTP 429, or the error of a limiter inside the server, for which MCP has no code. */
export function isRateLimited({ status, error }: Exchange): boolean {
  if (status === 429) return true;
  const hasOwnMeaning = Object.values<number>(CODE).includes(error?.code ?? 0);
  return !hasOwnMeaning && LIMITER_WORDS.test(error?.message.slice(0, 1024) ?? '');
}

/** How long to wait for one server's limiter. Once a request has waited in vain, no other waits. */
export class Patience {
  #isSpent = false;

  /** Milliseconds before the next try, or undefined to give up. */
  waitFor(retries: number, giveUpAt: number, retryAfter = ''): number | undefined {
    const asked = /^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
    const waitMs = Number.isNaN(asked) ? FIRST_WAIT_MS * 2 ** retries : Math.max(0, asked);
    this.#isSpent ||= retries >= LIMITS.retriesWhenLimited || Date.now() + waitMs >= giveUpAt;
    return this.#isSpent ? undefined : waitMs;
  }
}
