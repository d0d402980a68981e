/** When a request that changes nothing is sent again, and after how long. docs/scanning.md states these rules. */
import type { IncomingHttpHeaders } from 'node:http';

/**
 * - `limiter`: HTTP 429, or another refusal that names a rate limit.
 * - `outage`: a gateway reached nothing or turned us away, or a port that had answered now refuses.
 * - `reset`: the connection ended before the answer.
 * - `fault`: any other 5xx, which may well be the server's lasting answer to a probe.
 */
export type Hiccup = 'limiter' | 'outage' | 'reset' | 'fault';

/** `down` is any hiccup but a limiter, when it meets a request that the server is known to serve. */
type Trouble = Hiccup | 'down';

/** With the waits below, a limiter that names no time gets a little over a minute, the longest usual window. */
const MAX_RETRIES: Record<Trouble, number> = { limiter: 18, outage: 6, reset: 4, fault: 3, down: 8 };
/** For a server that names a time, and then refuses again. */
const MAX_BROKEN_PROMISES = 5;
const FIRST_WAIT_MS = 100;
const LONGEST_OWN_WAIT_MS = 5000;
/** Requests that were turned away together must not all come back together. */
const JITTER = 0.25;
/** Retry-After counts whole seconds, so two requests in the same window may be given different ends. */
const SAME_WINDOW_MS = 2000;

/** 520 to 530 are what Cloudflare answers in place of 502 to 504. */
export function isGatewayError(status: number): boolean {
  return (status >= 502 && status <= 504) || (status >= 520 && status <= 530);
}

export function hiccupOf(status = 0, headers: IncomingHttpHeaders = {}): Hiccup | undefined {
  // Some limiters answer 403, and tell it from a denial by these headers alone.
  const isSpent =
    headers['retry-after'] || (headers['x-ratelimit-remaining'] ?? headers['ratelimit-remaining']) === '0';
  if (status === 429 || (status === 403 && isSpent)) return 'limiter';
  if (isGatewayError(status)) return 'outage';
  if (status === 408 || status === 425) return 'reset';
  return status >= 500 && status !== 501 && status !== 505 ? 'fault' : undefined;
}

export interface Wait {
  milliseconds: number;
  /** No further try follows this one. */
  isLast: boolean;
}

/** Undefined means to give up. */
export type NextWait = (hiccup: Hiccup, retryAfter?: string) => Wait | undefined;

export interface RetryOptions {
  /** The longest that it waits for retries on its own account. Default: up to the server's deadline. */
  maxWaitMs?: number;
  /** It asks whether the server is back, so its failure cannot be the server's answer to it. */
  isHealthCheck?: boolean;
}

function askedWaitMs(retryAfter = ''): number | undefined {
  const asked = /^\d+(?:\.\d+)?$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  return Number.isNaN(asked) ? undefined : asked;
}

/** A refusal that says nothing of rates, and comes with a long wait or before one. A scan does not sit that out. */
export const SHORTEST_BAN_MS = 20_000;

/** Shared by all requests to one server. */
export class Retries {
  /** When a limiter or a ban last turned us away. */
  interruptedAt = 0;
  /** Sends a request that the server has served before. */
  checkHealth: (() => Promise<unknown>) | undefined;
  #healthCheck: Promise<unknown> | undefined;
  #answers = 0;
  #waitingUntil = 0;
  #wasBanned = false;
  /** Once a request has outwaited a kind of trouble in vain, the others try only once more. */
  readonly #lasting = new Set<Trouble>();

  /** `endsAt` is the server's deadline, in milliseconds since the epoch. */
  constructor(readonly endsAt: number) {}

  /** Some request got through. */
  noteAnswer(): void {
    this.#answers += 1;
  }

  /** A 403 with a long wait is one, and so is every long wait after it. */
  isBan(status: number, retryAfter?: string): boolean {
    if ((askedWaitMs(retryAfter) ?? 0) <= SHORTEST_BAN_MS) return false;
    this.#wasBanned ||= status === 403;
    return this.#wasBanned;
  }

  /** Waits while the whole server is down, which one request cannot tell from a failure of its own. */
  async whenUp(): Promise<void> {
    this.#healthCheck ??= this.checkHealth?.().finally(() => (this.#healthCheck = undefined));
    await this.#healthCheck;
  }

  /** The waits of one request. It waits past `maxWaitMs` only while another request is waiting anyway. */
  forRequest({ maxWaitMs = Infinity, isHealthCheck = false }: RetryOptions = {}): NextWait {
    const tried: Record<Trouble, number> = { limiter: 0, outage: 0, reset: 0, fault: 0, down: 0 };
    let waitedMs = 0;
    let answersBefore = this.#answers;
    return (hiccup, retryAfter) => {
      const trouble = isHealthCheck && hiccup !== 'limiter' ? 'down' : hiccup;
      if (hiccup === 'limiter') this.interruptedAt = Date.now();
      // Others get through, so this request's turn will come. nginx limits a rate with 503.
      const isQueue = (hiccup === 'limiter' || hiccup === 'outage') && this.#answers > answersBefore;
      if (isQueue) tried[trouble] = Math.min(tried[trouble], 1);
      answersBefore = this.#answers;

      const asked = askedWaitMs(retryAfter);
      const usual = Math.min(MAX_RETRIES[trouble], asked === undefined ? Infinity : MAX_BROKEN_PROMISES);
      const allowed = this.#lasting.has(trouble) ? 1 : usual;
      if (tried[trouble] >= allowed) {
        this.#lasting.add(trouble);
        return undefined;
      }
      const ownMs = Math.min(FIRST_WAIT_MS * 2 ** tried[trouble], LONGEST_OWN_WAIT_MS);
      const milliseconds = Math.round(Math.max(asked ?? 0, ownMs) + ownMs * JITTER * Math.random());
      const until = Date.now() + milliseconds;
      const isTooLong = waitedMs + milliseconds > maxWaitMs && until > this.#waitingUntil + SAME_WINDOW_MS;
      if (until >= this.endsAt || isTooLong) return undefined;
      if (maxWaitMs === Infinity) this.#waitingUntil = Math.max(this.#waitingUntil, until);
      tried[trouble] += 1;
      waitedMs += milliseconds;
      return { milliseconds, isLast: tried[trouble] === allowed };
    };
  }
}
