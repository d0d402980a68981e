import type { JsonObject } from '../model/json.ts';
import { parseHttpUrl } from '../readers/urls.ts';
import { Channel } from './channel.ts';
import { Exchange, type Failure } from './exchange.ts';
import { LIMITS } from './limits.ts';
import type { PendingRequest } from './pending-request.ts';
import type { PendingCall, Reopen, Route, Transport } from './transport.ts';

/** The stream lasts as long as the scan, whose own deadline ends it. */
const STREAM_TIMEOUT_MS = 86_400_000;

/** The HTTP+SSE transport of 2024-11-05: requests are posted, and all answers come on one GET stream. */
class EventStream implements Transport {
  readonly name = 'http+sse';
  /** The GET that brings the answers. */
  readonly listening: PendingRequest;
  readonly #channel = new Channel((message) => this.#reply(message));
  #postUrl: URL | undefined;

  constructor(private readonly route: Route) {
    const { http, url, as } = route;
    this.listening = http.open({
      verb: 'GET',
      url,
      as,
      headers: { accept: 'text/event-stream' },
      isHeld: true,
      timeoutMs: STREAM_TIMEOUT_MS,
      onEvent: ({ event, data }) => (event === 'endpoint' ? this.#takeEndpoint(data) : this.#channel.take(data)),
    });
    void this.listening.done.then(({ failure }) =>
      this.#channel.fail(failure ?? { kind: 'broken', message: 'the event stream ended' }),
    );
  }

  /** It was in use, and then the connection ended. */
  get hasBroken(): boolean {
    const { isOpen, failure } = this.listening.exchange;
    return this.#postUrl !== undefined && !isOpen && (failure?.kind ?? 'broken') === 'broken';
  }

  /** Waits until the server names a place to post to, and ends the stream if it does not. */
  async ready(): Promise<void> {
    if (await this.listening.until(() => this.#postUrl !== undefined)) return;
    this.listening.end({ kind: 'timeout', message: 'the event stream named no message endpoint' });
    await this.listening.done;
  }

  send(pending: PendingCall): void {
    if (this.#channel.add(pending)) void this.#post(pending);
  }

  async close(): Promise<void> {
    this.listening.end();
  }

  #takeEndpoint(data: string): void {
    const url = parseHttpUrl(data, this.route.url);
    if (url?.origin !== this.route.url.origin) {
      this.listening.end({ kind: 'broken', message: 'the server named a message endpoint on another origin' });
      return;
    }
    for (const value of url.searchParams.values()) this.route.http.context.secrets.shorten(value);
    this.#postUrl ??= url;
    this.listening.changed();
  }

  async #post(pending: PendingCall): Promise<void> {
    const { request } = pending;
    const url = this.#postUrl ?? this.route.url;
    const posting = this.route.http.open({ ...request, verb: 'POST', url, label: `POST for ${request.label}` });
    // The post has a clock of its own, which allows for retries.
    pending.restartClock(STREAM_TIMEOUT_MS);
    pending.onEnd(() => pending.exchange.failure && posting.end());
    const { status = 0, headers, text, response, failure } = await posting.done;
    if (!pending.exchange.isOpen) return;
    // An accepted post says nothing yet: its answer comes on the stream.
    if (status >= 200 && status < 300 && !response && 'id' in request.message) return pending.restartClock();
    Object.assign(pending.exchange, { status: status || undefined, headers, text });
    if (response) pending.answer(response);
    else pending.end(failure);
  }

  #reply(message: JsonObject): void {
    const { http, as } = this.route;
    const headers = { 'content-type': 'application/json' };
    if (this.#postUrl) void http.send({ verb: 'POST', url: this.#postUrl, as, headers, message });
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

  constructor(private readonly route: Route) {
    this.#stream = new EventStream(route);
    this.opening = this.#stream.listening.exchange;
  }

  async ready(): Promise<void> {
    await this.#stream.ready();
    const { label, sentAt, status, headers, isStream, isOpen } = this.opening;
    this.isOpened = isOpen;
    if (!isOpen) return;
    const asItStood = { sentAt, status, headers, isStream, isOpen: false };
    this.opening = Object.assign(new Exchange(label, this.route.http.context.secrets), asItStood);
  }

  onRestart(reopen: Reopen): void {
    this.#reopen = reopen;
  }

  send(pending: PendingCall): void {
    const mayReplace =
      !this.#isClosed && !pending.request.outlivesScan && this.#replacements < LIMITS.restartsAfterCrash;
    if (mayReplace && this.#stream.hasBroken) {
      this.#replacing ??= this.#replace().finally(() => (this.#replacing = undefined));
    }
    if (!this.#replacing) return this.#stream.send(pending);
    void this.#replacing.then((failure) => (failure ? pending.end(failure) : this.#stream.send(pending)));
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#stream.close();
  }

  async #replace(): Promise<Failure | undefined> {
    this.#replacements += 1;
    this.#stream = new EventStream(this.route);
    await this.#stream.ready();
    return this.#reopen?.(this.#stream);
  }
}
