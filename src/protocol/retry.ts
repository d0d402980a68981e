/** When a request that changes nothing is sent again, and after how long. docs/security.md states these rules. */

/**
 * - `limiter`: HTTP 429, or a JSON-RPC error that names a rate limit.
 * - `outage`: a gateway reached nothing, or a port that had answered now refuses.
 * - `reset`: the connection ended before the answer.
 * - `fault`: any other 5xx, which may well be the server's lasting answer to a probe.
 */
export type Hiccup = 'limiter' | 'outage' | 'reset' | 'fault';

/** With the waits below, a limiter that names no time gets a little over a minute, the longest usual window. */
const MAX_RETRIES: Record<Hiccup, number> = { limiter: 18, outage: 6, reset: 4, fault: 3 };
/** For a server that names a time, and then refuses again. */
const MAX_BROKEN_PROMISES = 5;
const FIRST_WAIT_MS = 100;
const LONGEST_OWN_WAIT_MS = 5000;
/** Retry-After counts whole seconds, so two requests in the same window may be told different ends. */
const SAME_WINDOW_MS = 2000;

/** 520 to 530 are what Cloudflare answers in place of 502 to 504. */
export function isGatewayError(status: number): boolean {
  return (status >= 502 && status <= 504) || (status >= 520 && status <= 530);
}

export function hiccupOfStatus(status: number): Hiccup | undefined {
  if (status === 429) return 'limiter';
  if (isGatewayError(status)) return 'outage';
  return status >= 500 && status !== 501 && status !== 505 ? 'fault' : undefined;
}

/** Milliseconds to wait before the next try, or undefined to give up. */
export type NextWait = (hiccup: Hiccup, retryAfter?: string) => number | undefined;

function askedWaitMs(retryAfter = ''): number | undefined {
  const asked = /^\d+(?:\.\d+)?$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  return Number.isNaN(asked) ? undefined : asked;
}

/** Shared by all requests to one server. */
export class Retries {
  /** How often a limiter or an ended session has turned us away. */
  interruptions = 0;
  #answers = 0;
  #waitingUntil = 0;
  /** Once a request has outwaited a kind of hiccup in vain, the others try only once more. */
  readonly #lasting = new Set<Hiccup>();

  /** `endsAt` is the server's deadline, in milliseconds since the epoch. */
  constructor(readonly endsAt: number) {}

  /** Some request got through. */
  noteAnswer(): void {
    this.#answers += 1;
  }

  /** The waits of one request. It waits past `maxWaitMs` only while another request is waiting anyway. */
  forRequest(maxWaitMs = Infinity): NextWait {
    const tried: Record<Hiccup, number> = { limiter: 0, outage: 0, reset: 0, fault: 0 };
    let waitedMs = 0;
    let answersBefore = this.#answers;
    return (hiccup, retryAfter) => {
      if (hiccup === 'limiter') {
        this.interruptions += 1;
        // The limiter lets others through, so this request's turn will come.
        if (this.#answers > answersBefore) tried.limiter = Math.min(tried.limiter, MAX_BROKEN_PROMISES - 1);
        answersBefore = this.#answers;
      }
      const asked = askedWaitMs(retryAfter);
      const usual = Math.min(MAX_RETRIES[hiccup], asked === undefined ? Infinity : MAX_BROKEN_PROMISES);
      if (tried[hiccup] >= (this.#lasting.has(hiccup) ? 1 : usual)) {
        this.#lasting.add(hiccup);
        return undefined;
      }
      const waitMs = Math.max(asked ?? 0, Math.min(FIRST_WAIT_MS * 2 ** tried[hiccup], LONGEST_OWN_WAIT_MS));
      const until = Date.now() + waitMs;
      const isTooLong = waitedMs + waitMs > maxWaitMs && until > this.#waitingUntil + SAME_WINDOW_MS;
      if (until >= this.endsAt || isTooLong) return undefined;
      if (maxWaitMs === Infinity) this.#waitingUntil = Math.max(this.#waitingUntil, until);
      tried[hiccup] += 1;
      waitedMs += waitMs;
      return waitMs;
    };
  }
}
