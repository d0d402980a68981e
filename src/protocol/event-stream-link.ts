import type { ConnectionContext } from './context.ts';
import { EventStream } from './event-stream.ts';
import { Exchange, type Failure } from './exchange.ts';
import type { HttpClient, Identity } from './http.ts';
import { LIMITS } from './limits.ts';
import type { PendingRequest } from './pending-request.ts';
import { flightOf, type Outgoing, type Reopen, type Transport } from './transport.ts';

/** The transport of a session on HTTP+SSE. If its stream has broken, the next request opens a new one. */
export class EventStreamLink implements Transport {
  readonly name = 'http+sse';
  /** The GET of the first stream, as it stood when that was ready or had failed. */
  opening: Exchange;
  isOpened = false;
  #stream: EventStream;
  #reopen: Reopen | undefined;
  #replacing: Promise<Failure | undefined> | undefined;
  #replacements = 0;
  #isClosed = false;

  constructor(
    private readonly url: URL,
    private readonly identity: Identity,
    private readonly http: HttpClient,
    private readonly wire: ConnectionContext,
  ) {
    this.#stream = new EventStream(url, identity, http, wire);
    this.opening = this.#stream.exchange;
  }

  async ready(): Promise<void> {
    await this.#stream.ready();
    const { label, sentAt, status, headers, isStream, isOpen } = this.opening;
    this.isOpened = isOpen;
    if (!isOpen) return;
    this.opening = Object.assign(new Exchange(label, this.wire.secrets), {
      sentAt,
      status,
      headers,
      isStream,
      isOpen: false,
    });
  }

  onRestart(reopen: Reopen): void {
    this.#reopen = reopen;
  }

  open(outgoing: Outgoing): PendingRequest {
    const mayReplace = !this.#isClosed && !outgoing.outlivesScan && this.#replacements < LIMITS.restartsAfterCrash;
    if (mayReplace && this.#stream.hasBroken) {
      this.#replacing ??= this.#replace().finally(() => (this.#replacing = undefined));
    }
    if (!this.#replacing) return this.#stream.open(outgoing);
    const flight = flightOf(outgoing, this.wire);
    void this.#replacing.then((failure) => (failure ? flight.end(failure) : this.#stream.send(flight, outgoing)));
    return flight;
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#stream.close();
  }

  async #replace(): Promise<Failure | undefined> {
    this.#replacements += 1;
    this.#stream = new EventStream(this.url, this.identity, this.http, this.wire);
    await this.#stream.ready();
    return this.#reopen?.(this.#stream);
  }
}
