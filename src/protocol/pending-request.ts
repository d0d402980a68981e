import { isObject, type JsonObject } from '../model/json.ts';
import { mebibytes } from '../model/words.ts';
import { Exchange, type Failure } from './exchange.ts';
import { LIMITS } from './limits.ts';
import { errorOf } from './message.ts';
import type { RetryOptions } from './retry.ts';
import type { ConnectionContext } from './transport.ts';

/** How to send a request. stdio ignores what is particular to HTTP. */
export interface RequestOptions extends RetryOptions {
  url?: URL;
  timeoutMs?: number;
  /** Keep the items of a list result. Otherwise its arrays are emptied, since dozens of probes fetch the same list. */
  keepItems?: boolean;
  /** For clean-up, which must go out although the scan was stopped. */
  outlivesScan?: boolean;
  /** Stop as soon as the status and headers are in. The body of a 403 is still read. */
  headersOnly?: boolean;
  /** Stop at the first notification, which on a subscription is its acknowledgement. */
  endsAtFirstMessage?: boolean;
  /** Send exactly one request: no retry, no redirect. */
  once?: boolean;
  /** Its refusal is no evidence, or is the very thing that a control would run into. */
  needsNoControl?: boolean;
  /** Where requests share a channel and two of them share an id: whether a response is this request's. */
  claims?: (response: JsonObject) => boolean;
  /** A question of the server that we want to read. Even a refusal could let its tool go on. */
  leavesUnanswered?: string;
}

type Labelled = RequestOptions & { label: string; message?: JsonObject; marker?: string };

/** A request while it is open. It always ends: with an answer, at its deadline, or with the scan. */
export class PendingRequest<Request extends Labelled = Labelled> {
  readonly exchange: Exchange;
  readonly done: Promise<Exchange>;
  readonly #watchers = new Set<() => void>();
  readonly #onAbort = (): void => this.end({ kind: 'timeout', message: String(this.context.signal.reason) });
  #timer: NodeJS.Timeout | undefined;
  /** From when an answer is due. Undefined while the request waits for its turn. */
  #dueFrom: number | undefined;
  #messageBytes = 0;

  constructor(
    readonly request: Request,
    private readonly context: ConnectionContext,
  ) {
    this.exchange = new Exchange(request.label, context.secrets, request.message, request.marker);
    this.done = new Promise((resolve) => this.onEnd(() => resolve(this.exchange)));
  }

  /** Starts the clock, after `graceMs`. False if the request is already over, so that nothing is to be sent. */
  start(graceMs = 0): boolean {
    const { outlivesScan } = this.request;
    if (this.context.signal.aborted && !outlivesScan) this.#onAbort();
    if (!this.exchange.isOpen) return false;
    this.exchange.sentAt = Date.now();
    this.restartClock(graceMs);
    if (!outlivesScan) this.context.signal.addEventListener('abort', this.#onAbort);
    return true;
  }

  /** Gives the request its full time again, after `graceMs` in which no answer can come. */
  restartClock(graceMs = 0): void {
    if (!this.exchange.isOpen) return;
    const { timeoutMs = this.context.timeoutMs } = this.request;
    const message = `timed out after ${Math.round(graceMs + timeoutMs) / 1000} s`;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.end({ kind: 'timeout', message }), graceMs + timeoutMs);
    this.#dueFrom = Date.now() + graceMs;
    this.changed();
  }

  /** Forgets a failed try. The next one goes out after `waitMs`. */
  reset(waitMs: number): void {
    const { exchange } = this;
    Object.assign(exchange, { status: undefined, headers: {}, isStream: false, lastEventId: undefined, bytes: 0 });
    exchange.sentAt = Date.now() + waitMs;
    exchange.messages.length = 0;
    exchange.wasSentAgain = true;
    this.#messageBytes = 0;
    this.restartClock(waitMs);
  }

  answer(response: JsonObject): void {
    const { exchange } = this;
    if (!exchange.isOpen) return;
    exchange.response = response;
    // A response with both members counts as served: something ran.
    exchange.result = isObject(response.result) ? response.result : undefined;
    exchange.error = exchange.result ? undefined : errorOf(response);
    if (exchange.isStream) exchange.responseBytes = Buffer.byteLength(JSON.stringify(response));
    if (!this.request.keepItems && String(exchange.request?.method).endsWith('/list')) dropItems(exchange.result);
    this.end();
  }

  receive(message: JsonObject & { method: string }, bytes: number): void {
    if (!this.exchange.isOpen) return;
    this.#messageBytes += bytes;
    if (this.exchange.messages.length >= LIMITS.messagesPerReply || this.#messageBytes > LIMITS.messageBytesPerReply) {
      const limit = `${LIMITS.messagesPerReply} messages or ${mebibytes(LIMITS.messageBytesPerReply)}`;
      this.end({ kind: 'limit', message: `more than ${limit} came before the response` });
      return;
    }
    this.exchange.messages.push({ method: message.method, message, at: Date.now() });
    if (this.request.endsAtFirstMessage) this.end();
    else this.changed();
  }

  /** Wakes whoever waits in `until`. */
  changed(): void {
    for (const watcher of this.#watchers) watcher();
  }

  /** With no failure and no answer, we stopped listening by choice. */
  end(failure?: Failure): void {
    if (!this.exchange.isOpen) return;
    this.exchange.isOpen = false;
    this.exchange.endedAt = Date.now();
    this.exchange.failure = failure;
    clearTimeout(this.#timer);
    this.context.signal.removeEventListener('abort', this.#onAbort);
    // A request that always fails would otherwise take its own health checks for a queue that moves.
    if (!this.exchange.is('unanswered') && !this.request.isHealthCheck) this.context.retries.noteAnswer();
    this.context.record(this.exchange);
    this.changed();
    this.#watchers.clear();
  }

  onEnd(callback: () => void): void {
    this.#watchers.add(() => {
      if (!this.exchange.isOpen) callback();
    });
  }

  /**
   * Waits until the condition holds, the request ends or the time is up, and says whether it holds. The time runs only
   * while an answer is due.
   */
  until(condition: (exchange: Exchange) => boolean, milliseconds = this.context.timeoutMs): Promise<boolean> {
    const askedAt = Date.now();
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const settle = (): void => {
        clearTimeout(timer);
        this.#watchers.delete(watcher);
        resolve(condition(this.exchange));
      };
      const watcher = (): void => {
        if (condition(this.exchange) || !this.exchange.isOpen) return settle();
        if (this.#dueFrom === undefined) return;
        clearTimeout(timer);
        timer = setTimeout(settle, Math.max(0, Math.max(askedAt, this.#dueFrom) + milliseconds - Date.now()));
      };
      this.#watchers.add(watcher);
      watcher();
    });
  }

  /** Whether the request is still open after this long. */
  async staysOpenFor(milliseconds: number): Promise<boolean> {
    return !(await this.until(({ isOpen }) => !isOpen, milliseconds));
  }
}

function dropItems(result: JsonObject = {}): void {
  for (const [key, value] of Object.entries(result)) if (Array.isArray(value)) result[key] = [];
}
