import { dig, type JsonObject } from '../model/json.ts';
import type { Failure } from './exchange.ts';
import { LIMITS } from './limits.ts';
import { answerTo, isResponse, isSameId, isServerMessage, isValidId, messagesIn } from './message.ts';
import { META } from './revisions.ts';
import type { PendingCall } from './transport.ts';

/** Matches messages to requests where all of them share one channel: stdio, and the 2024 event stream. */
export class Channel {
  failure: Failure | undefined;
  readonly #waiting = new Set<PendingCall>();
  /** A server must not be able to keep us writing answers to its requests. */
  #answersLeft = 0;

  constructor(private readonly reply: (message: JsonObject) => void) {}

  /** False if the request is already over, so that nothing is to be sent. Its clock starts after `graceMs`. */
  add(pending: PendingCall, graceMs = 0): boolean {
    if (this.failure) pending.end(this.failure);
    if (!pending.start(graceMs)) return false;
    if ('id' in pending.request.message) this.#waiting.add(pending);
    this.#answersLeft += LIMITS.answersPerRequest;
    pending.onEnd(() => this.#waiting.delete(pending));
    return true;
  }

  /** Text that is no message is passed over: a stray log line must not stop the scan. */
  take(text: string): void {
    const messages = /^\s*[[{]/.test(text) ? messagesIn(text) : [];
    const bytes = Math.ceil(Buffer.byteLength(text) / messages.length);
    for (const message of messages) {
      if (isResponse(message)) {
        const pending = this.#askerOf(message);
        if (pending) pending.exchange.bytes += bytes;
        pending?.answer(message);
      } else if (isServerMessage(message)) {
        const isLeftOpen = [...this.#waiting].some(({ request }) => request.leavesUnanswered === message.method);
        for (const pending of this.#listenersOf(message)) pending.receive(message, bytes);
        if (isValidId(message.id) && !isLeftOpen && this.#answersLeft > 0) {
          this.#answersLeft -= 1;
          this.reply(answerTo(message));
        }
      }
    }
  }

  restartClocks(): void {
    for (const pending of this.#waiting) pending.restartClock();
  }

  fail(failure: Failure): void {
    this.failure ??= failure;
    for (const pending of this.#waiting) pending.end(this.failure);
  }

  #askerOf(response: JsonObject): PendingCall | undefined {
    const waiting = [...this.#waiting];
    const sameId = waiting.filter(({ request }) => isSameId(request.message.id, response.id));
    if (isValidId(response.id) && sameId.length > 0) {
      return sameId.find(({ request }) => request.claims?.(response)) ?? sameId[0];
    }
    // A server that could not read an id answers with none, or with what it made of it.
    const unreadable = waiting.filter(({ request }) => !isValidId(request.message.id));
    if (isValidId(response.id)) return typeof response.id === 'number' ? unreadable[0] : undefined;
    const claimant = waiting.find(({ request }) => request.claims?.(response));
    return sameId[0] ?? unreadable[0] ?? claimant ?? (waiting.length === 1 ? waiting[0] : undefined);
  }

  /** A notification that names a subscription or a progress token goes to its request; any other to the held ones. */
  #listenersOf(message: JsonObject): PendingCall[] {
    const subscription = dig(message, 'params', '_meta', META.subscriptionId);
    const progressToken = dig(message, 'params', 'progressToken');
    return [...this.#waiting].filter(({ request }) => {
      if (subscription !== undefined) return isSameId(request.message.id, subscription);
      if (progressToken === undefined) return request.isHeld;
      return dig(request.message, 'params', '_meta', 'progressToken') === progressToken;
    });
  }
}
