import { isObject, type JsonObject } from '../json.ts';
import type { Exchange, Failure } from './exchange.ts';
import { LIMITS, mebibytes } from './limits.ts';
import { errorOf } from './message.ts';
import type { Wire } from './wire.ts';

export interface FlightOptions {
  timeoutMs?: number;
  /** Keep the items of a list result. Otherwise its arrays are emptied, since dozens of probes fetch the same list. */
  keepItems?: boolean;
  /** For clean-up, which must go out although the scan was stopped. */
  outlivesScan?: boolean;
}

/** A request while it is open. It always ends: with an answer, at its deadline, or with the scan. */
export class Flight {
  readonly done: Promise<Exchange>;
  readonly #watchers = new Set<() => void>();
  readonly #onAbort = (): void => this.end({ kind: 'timeout', message: String(this.wire.signal.reason) });
  #timer: NodeJS.Timeout | undefined;
  #messageBytes = 0;

  constructor(
    readonly exchange: Exchange,
    private readonly wire: Wire,
    private readonly options: FlightOptions,
  ) {
    this.done = new Promise((resolve) => this.onEnd(() => resolve(exchange)));
  }

  /** Starts the clock. False if the flight is already over, so that nothing is to be sent. */
  start(): boolean {
    const { timeoutMs = this.wire.timeoutMs, outlivesScan } = this.options;
    if (this.wire.signal.aborted && !outlivesScan) this.#onAbort();
    if (!this.exchange.isOpen) return false;
    this.exchange.sentAt = Date.now();
    this.#timer = setTimeout(
      () => this.end({ kind: 'timeout', message: `timed out after ${timeoutMs / 1000} s` }),
      timeoutMs,
    );
    if (!outlivesScan) this.wire.signal.addEventListener('abort', this.#onAbort);
    return true;
  }

  answer(response: JsonObject): void {
    const { exchange } = this;
    if (!exchange.isOpen) return;
    exchange.response = response;
    // A response with both members counts as served: something ran.
    exchange.result = isObject(response.result) ? response.result : undefined;
    exchange.error = exchange.result ? undefined : errorOf(response);
    if (!this.options.keepItems && String(exchange.request?.method).endsWith('/list')) dropItems(exchange.result);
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
    this.changed();
  }

  /** Wakes whoever waits in `until`. */
  changed(): void {
    for (const watcher of this.#watchers) watcher();
  }

  /** With no failure and no answer, we stopped listening by choice. */
  end(failure?: Failure): void {
    if (!this.exchange.isOpen) return;
    this.exchange.isOpen = false;
    this.exchange.failure = failure;
    clearTimeout(this.#timer);
    this.wire.signal.removeEventListener('abort', this.#onAbort);
    this.wire.record(this.exchange);
    this.changed();
    this.#watchers.clear();
  }

  onEnd(callback: () => void): void {
    this.#watchers.add(() => {
      if (!this.exchange.isOpen) callback();
    });
  }

  /** Waits until the condition holds, the flight ends or the time is up, and says whether it holds. */
  until(condition: (exchange: Exchange) => boolean, milliseconds = this.wire.timeoutMs): Promise<boolean> {
    return new Promise((resolve) => {
      const settle = (): void => {
        clearTimeout(timer);
        this.#watchers.delete(watcher);
        resolve(condition(this.exchange));
      };
      const watcher = (): void => {
        if (condition(this.exchange) || !this.exchange.isOpen) settle();
      };
      const timer = setTimeout(settle, milliseconds);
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
