import { dig, type JsonObject } from '../json.ts';
import type { Failure } from './exchange.ts';
import type { Flight } from './flight.ts';
import { isResponse, isSameId, isServerMessage, isValidId, parseBounded } from './message.ts';
import { CODE, META } from './revisions.ts';
import type { Outgoing } from './transport.ts';

interface Waiting {
  flight: Flight;
  outgoing: Outgoing;
}

/** Matches messages to requests where all of them share one channel: stdio, and the 2024 event stream. */
export class Channel {
  readonly #waiting = new Set<Waiting>();
  #failure: Failure | undefined;

  constructor(private readonly reply: (message: JsonObject) => void) {}

  /** False if the request is already over, so that nothing is to be sent. */
  add(flight: Flight, outgoing: Outgoing): boolean {
    if (this.#failure) flight.end(this.#failure);
    if (!flight.start()) return false;
    const waiting = { flight, outgoing };
    if ('id' in outgoing.message) this.#waiting.add(waiting);
    flight.onEnd(() => this.#waiting.delete(waiting));
    return true;
  }

  /** Text that is no message is passed over: a stray log line must not stop the scan. */
  take(text: string): void {
    const value = /^\s*\{/.test(text) ? parseBounded(text) : undefined;
    if (isResponse(value)) {
      const flight = this.#askerOf(value)?.flight;
      if (flight) flight.exchange.bytes += Buffer.byteLength(text);
      flight?.answer(value);
    } else if (isServerMessage(value)) {
      for (const { flight } of this.#listenersOf(value)) flight.receive(value, text.length);
      if (isValidId(value.id)) this.reply(answerTo(value));
    }
  }

  fail(failure: Failure): void {
    this.#failure ??= failure;
    for (const { flight } of this.#waiting) flight.end(this.#failure);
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

/** A legacy server may ask us things. It gets a pong or a refusal, so that it does not wait for ever. */
function answerTo({ id, method }: JsonObject): JsonObject {
  const refusal = { error: { code: CODE.methodNotFound, message: 'Method not found' } };
  return { jsonrpc: '2.0', id, ...(method === 'ping' ? { result: {} } : refusal) };
}
