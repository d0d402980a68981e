import type { JsonObject } from '../model/json.ts';
import { parseHttpUrl } from '../readers/urls.ts';
import { Channel } from './channel.ts';
import { Exchange, type Failure } from './exchange.ts';
import type { HttpClient, Identity } from './http.ts';
import { LIMITS } from './limits.ts';
import type { PendingRequest } from './pending-request.ts';
import type { Outgoing, Reopen, Transport } from './transport.ts';

/** The stream lasts as long as the scan, whose own deadline ends it. */
const STREAM_TIMEOUT_MS = 86_400_000;

/** The HTTP+SSE transport of 2024-11-05: requests are posted, and all answers come on one GET stream. */
class EventStream implements Transport {
  readonly name = 'http+sse';
  readonly #stream: PendingRequest;
  readonly #channel = new Channel((message) => this.#reply(message));
  #postUrl: URL | undefined;

  constructor(
    private readonly url: URL,
    private readonly identity: Identity,
    private readonly http: HttpClient,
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

  send(pending: PendingRequest, outgoing: Outgoing): void {
    if (this.#channel.add(pending, outgoing)) void this.#post(outgoing, pending);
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
    for (const value of url.searchParams.values()) this.http.context.secrets.shorten(value);
    this.#postUrl ??= url;
    this.#stream.changed();
  }

  async #post(outgoing: Outgoing, pending: PendingRequest): Promise<void> {
    const url = this.#postUrl ?? this.url;
    const posting = this.http.open({ ...outgoing, verb: 'POST', url, label: `POST for ${outgoing.label}` });
    // The post has a clock of its own, which allows for retries.
    pending.restartClock(STREAM_TIMEOUT_MS);
    pending.onEnd(() => pending.exchange.failure && posting.end());
    const { status = 0, headers, text, response, failure } = await posting.done;
    if (!pending.exchange.isOpen) return;
    // An accepted post says nothing yet: its answer comes on the stream.
    if (status >= 200 && status < 300 && !response && 'id' in outgoing.message) return pending.restartClock();
    Object.assign(pending.exchange, { status: status || undefined, headers, text });
    if (response) pending.answer(response);
    else pending.end(failure);
  }

  #reply(message: JsonObject): void {
    const headers = { 'content-type': 'application/json' };
    if (this.#postUrl) void this.http.send({ verb: 'POST', url: this.#postUrl, as: this.identity, headers, message });
  }
}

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
  ) {
    this.#stream = new EventStream(url, identity, http);
    this.opening = this.#stream.exchange;
  }

  async ready(): Promise<void> {
    await this.#stream.ready();
    const { label, sentAt, status, headers, isStream, isOpen } = this.opening;
    this.isOpened = isOpen;
    if (!isOpen) return;
    const asItStood = { sentAt, status, headers, isStream, isOpen: false };
    this.opening = Object.assign(new Exchange(label, this.http.context.secrets), asItStood);
  }

  onRestart(reopen: Reopen): void {
    this.#reopen = reopen;
  }

  send(pending: PendingRequest, outgoing: Outgoing): void {
    const mayReplace = !this.#isClosed && !outgoing.outlivesScan && this.#replacements < LIMITS.restartsAfterCrash;
    if (mayReplace && this.#stream.hasBroken) {
      this.#replacing ??= this.#replace().finally(() => (this.#replacing = undefined));
    }
    if (!this.#replacing) return this.#stream.send(pending, outgoing);
    void this.#replacing.then((failure) => (failure ? pending.end(failure) : this.#stream.send(pending, outgoing)));
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#stream.close();
  }

  async #replace(): Promise<Failure | undefined> {
    this.#replacements += 1;
    this.#stream = new EventStream(this.url, this.identity, this.http);
    await this.#stream.ready();
    return this.#reopen?.(this.#stream);
  }
}
