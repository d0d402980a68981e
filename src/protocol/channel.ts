import { dig, type JsonObject } from '../model/json.ts';
import type { Failure } from './exchange.ts';
import { LIMITS } from './limits.ts';
import { answerTo, isResponse, isSameId, isServerMessage, isValidId, messagesIn } from './message.ts';
import type { PendingRequest } from './pending-request.ts';
import { META } from './revisions.ts';
import type { Outgoing } from './transport.ts';

interface Waiting {
  pending: PendingRequest;
  outgoing: Outgoing;
}

/** Matches messages to requests where all of them share one channel: stdio, and the 2024 event stream. */
export class Channel {
  readonly #waiting = new Set<Waiting>();
  #failure: Failure | undefined;
  /** A server must not be able to keep us writing answers to its requests. */
  #answersLeft = 0;

  constructor(private readonly reply: (message: JsonObject) => void) {}

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  /** False if the request is already over, so that nothing is to be sent. Its clock starts after `graceMs`. */
  add(pending: PendingRequest, outgoing: Outgoing, graceMs = 0): boolean {
    if (this.#failure) pending.end(this.#failure);
    if (!pending.start(graceMs)) return false;
    const waiting = { pending, outgoing };
    if ('id' in outgoing.message) this.#waiting.add(waiting);
    this.#answersLeft += LIMITS.answersPerRequest;
    pending.onEnd(() => this.#waiting.delete(waiting));
    return true;
  }

  /** Text that is no message is passed over: a stray log line must not stop the scan. */
  take(text: string): void {
    const messages = /^\s*[[{]/.test(text) ? messagesIn(text) : [];
    const bytes = Math.ceil(Buffer.byteLength(text) / messages.length);
    for (const message of messages) {
      if (isResponse(message)) {
        const pending = this.#askerOf(message)?.pending;
        if (pending) pending.exchange.bytes += bytes;
        pending?.answer(message);
      } else if (isServerMessage(message)) {
        const isLeftOpen = [...this.#waiting].some(({ outgoing }) => outgoing.leavesUnanswered === message.method);
        for (const { pending } of this.#listenersOf(message)) pending.receive(message, bytes);
        if (isValidId(message.id) && !isLeftOpen && this.#answersLeft > 0) {
          this.#answersLeft -= 1;
          this.reply(answerTo(message));
        }
      }
    }
  }

  restartClocks(): void {
    for (const { pending } of this.#waiting) pending.restartClock();
  }

  fail(failure: Failure): void {
    this.#failure ??= failure;
    for (const { pending } of this.#waiting) pending.end(this.#failure);
  }

  #askerOf(response: JsonObject): Waiting | undefined {
    const waiting = [...this.#waiting];
    const sameId = waiting.filter(({ outgoing }) => isSameId(outgoing.message.id, response.id));
    if (isValidId(response.id) && sameId.length > 0) {
      return sameId.find(({ outgoing }) => outgoing.claims?.(response)) ?? sameId[0];
    }
    // A server that could not read an id answers with none, or with what it made of it.
    const unreadable = waiting.filter(({ outgoing }) => !isValidId(outgoing.message.id));
    if (isValidId(response.id)) return typeof response.id === 'number' ? unreadable[0] : undefined;
    const claimant = waiting.find(({ outgoing }) => outgoing.claims?.(response));
    return sameId[0] ?? unreadable[0] ?? claimant ?? (waiting.length === 1 ? waiting[0] : undefined);
  }

  /** A notification that names a subscription or a progress token goes to its request; any other to the held ones. */
  #listenersOf(message: JsonObject): Waiting[] {
    const subscription = dig(message, 'params', '_meta', META.subscriptionId);
    const progressToken = dig(message, 'params', 'progressToken');
    return [...this.#waiting].filter(({ outgoing }) => {
      if (subscription !== undefined) return isSameId(outgoing.message.id, subscription);
      if (progressToken === undefined) return outgoing.isHeld;
      return dig(outgoing.message, 'params', '_meta', 'progressToken') === progressToken;
    });
  }
}
