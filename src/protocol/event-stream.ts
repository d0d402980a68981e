import type { JsonObject } from '../model/json.ts';
import { parseHttpUrl } from '../readers/urls.ts';
import { Channel } from './channel.ts';
import type { ConnectionContext } from './context.ts';
import type { Exchange } from './exchange.ts';
import type { HttpClient, Identity } from './http.ts';
import type { PendingRequest } from './pending-request.ts';
import { flightOf, type Outgoing, type Transport } from './transport.ts';

/** The stream lasts as long as the scan, whose own deadline ends it. */
const STREAM_TIMEOUT_MS = 86_400_000;

/** The HTTP+SSE transport of 2024-11-05: requests are posted, and all answers come on one GET stream. */
export class EventStream implements Transport {
  readonly name = 'http+sse';
  readonly #stream: PendingRequest;
  readonly #channel = new Channel((message) => this.#reply(message));
  #postUrl: URL | undefined;

  constructor(
    private readonly url: URL,
    private readonly identity: Identity,
    private readonly http: HttpClient,
    private readonly wire: ConnectionContext,
  ) {
    this.#stream = http.open({
      verb: 'GET',
      url,
      as: identity,
      headers: { accept: 'text/event-stream' },
      isHeld: true,
      timeoutMs: STREAM_TIMEOUT_MS,
      onEvent: ({ event, data }) => (event === 'endpoint' ? this.#takeEndpoint(data) : this.#channel.take(data)),
    });
    void this.#stream.done.then(({ failure }) =>
      this.#channel.fail(failure ?? { kind: 'broken', message: 'the event stream ended' }),
    );
  }

  /** Its GET. */
  get exchange(): Exchange {
    return this.#stream.exchange;
  }

  /** It was in use, and then the connection ended. */
  get hasBroken(): boolean {
    const { isOpen, failure } = this.exchange;
    return this.#postUrl !== undefined && !isOpen && (failure?.kind ?? 'broken') === 'broken';
  }

  /** Waits until the server names a place to post to, and ends the stream if it does not. */
  async ready(): Promise<void> {
    if (await this.#stream.until(() => this.#postUrl !== undefined)) return;
    this.#stream.end({ kind: 'timeout', message: 'the event stream named no message endpoint' });
    await this.#stream.done;
  }

  open(outgoing: Outgoing): PendingRequest {
    const flight = flightOf(outgoing, this.wire);
    this.send(flight, outgoing);
    return flight;
  }

  send(flight: PendingRequest, outgoing: Outgoing): void {
    if (this.#channel.add(flight, outgoing)) void this.#post(outgoing, flight);
  }

  async close(): Promise<void> {
    this.#stream.end();
  }

  #takeEndpoint(data: string): void {
    const url = parseHttpUrl(data, this.url);
    if (url?.origin !== this.url.origin) {
      this.#stream.end({ kind: 'broken', message: 'the server named a message endpoint on another origin' });
      return;
    }
    for (const value of url.searchParams.values()) this.wire.secrets.shorten(value);
    this.#postUrl ??= url;
    this.#stream.changed();
  }

  async #post(outgoing: Outgoing, flight: PendingRequest): Promise<void> {
    const url = this.#postUrl ?? this.url;
    const posting = this.http.open({ ...outgoing, verb: 'POST', url, label: `POST for ${outgoing.label}` });
    // The post has a clock of its own, which allows for retries.
    flight.restartClock(STREAM_TIMEOUT_MS);
    flight.onEnd(() => flight.exchange.failure && posting.end());
    const { status = 0, headers, text, response, failure } = await posting.done;
    if (!flight.exchange.isOpen) return;
    // An accepted post says nothing yet: its answer comes on the stream.
    if (status >= 200 && status < 300 && !response && 'id' in outgoing.message) return flight.restartClock();
    Object.assign(flight.exchange, { status: status || undefined, headers, text });
    if (response) flight.answer(response);
    else flight.end(failure);
  }

  #reply(message: JsonObject): void {
    const headers = { 'content-type': 'application/json' };
    if (this.#postUrl) void this.http.send({ verb: 'POST', url: this.#postUrl, as: this.identity, headers, message });
  }
}
