import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import { parseHttpUrl } from '../readers/urls.ts';
import type { Failure } from './exchange.ts';
import { failureOf } from './failure.ts';
import type { HttpClient, HttpRequest } from './http.ts';
import { type BodyListeners, type BodyReader, eventReader, type ReplyBody, wholeReader } from './http-body.ts';
import { LIMITS } from './limits.ts';
import { LimitError } from './message.ts';
import type { PendingRequest } from './pending-request.ts';
import { isLimitedInBody } from './replies.ts';
import { type Hiccup, hiccupOf, type NextWait } from './retry.ts';

const DRAIN_MS = 250;
/** Clean-up gets one quick retry, since it may hold up a Ctrl-C. */
const CLEAN_UP_WAIT_MS = 1000;
const RECONNECT_MS = { usual: 100, least: 10 };
const STOPPED = new Error('we stopped listening');
const CUT_SHORT: Failure = { kind: 'broken', message: 'the stream ended before the response' };

/**
 * Gets the answer to one pending request, in as many HTTP requests as that takes. It follows 307 and 308 on the same
 * origin, resumes a stream that ends early, and after a hiccup repeats a request that changes nothing.
 */
export class HttpDelivery {
  /** The HTTP requests whose bodies have not ended. */
  readonly #open = new Set<Dispatcher.DispatchController>();
  #nextWait: NextWait | undefined;
  #redirects = 0;
  #reconnectMs = RECONNECT_MS.usual;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly request: HttpRequest,
    private readonly pending: PendingRequest,
    private readonly client: HttpClient,
  ) {
    pending.onEnd(() => {
      clearTimeout(this.#timer);
      const { response, status, failure, isStream } = pending.exchange;
      // A body that ends soon after we have what we came for leaves the connection fit for reuse.
      const mayEndSoon = response !== undefined || (status !== undefined && !failure && !isStream);
      if (this.#open.size > 0 && mayEndSoon) setTimeout(() => this.#stop(), DRAIN_MS).unref();
      else this.#stop();
    });
  }

  /** `leg` is the request itself, the same at another URL, or the GET that resumes its stream. */
  send(leg = this.request): void {
    const { exchange } = this.pending;
    let reader: BodyReader | undefined;
    let isOver = false;
    const fail = (failure: Failure): void => {
      if (isOver || !exchange.isOpen) return;
      isOver = true;
      if (!this.#recovers(leg, failure)) this.pending.end(failure);
    };
    const failWith = (error: unknown): void => fail(failureOf(error, reader !== undefined));
    const guarded = (read: () => void): void => {
      try {
        if (exchange.isOpen && !isOver) read();
      } catch (error) {
        failWith(error);
      }
    };
    const handler: Dispatcher.DispatchHandler = {
      onRequestStart: (controller) => (exchange.isOpen ? this.#open.add(controller) : controller.abort(STOPPED)),
      onResponseStart: (_, status, headers) =>
        guarded(() => {
          if (status < 200) return;
          this.client.reached.add(leg.url.origin);
          this.client.context.secrets.shorten(String(headers['mcp-session-id'] ?? ''));
          leg.onHeaders?.(headers);
          isOver = this.#passesOver(leg, status, headers);
          const isPassedOver = (body: ReplyBody): boolean => (isOver = this.#outwaitsLimiter(leg, body));
          if (!isOver) reader = this.#accept(leg, status, headers, { isPassedOver });
        }),
      onResponseData: (controller, chunk) => (isOver ? controller.abort(STOPPED) : guarded(() => reader?.write(chunk))),
      onResponseEnd: (controller) => {
        this.#open.delete(controller);
        guarded(() => reader?.end());
        fail(CUT_SHORT);
      },
      onResponseError: (controller, error) => {
        this.#open.delete(controller);
        if (!isOver && exchange.isOpen) failWith(error);
      },
    };
    this.client.dispatch(leg, handler).catch(failWith);
  }

  #stop(): void {
    for (const controller of this.#open) controller.abort(STOPPED);
  }

  #isResumption(leg: HttpRequest): boolean {
    return leg.verb !== this.request.verb;
  }

  /** Whether this reply is passed over, because another HTTP request takes its place or we have given up. */
  #passesOver(leg: HttpRequest, status: number, headers: IncomingHttpHeaders): boolean {
    if (leg.once) return false;
    const next = [307, 308].includes(status) && headers.location && parseHttpUrl(String(headers.location), leg.url);
    if (next && next.origin === leg.url.origin) {
      if (++this.#redirects > LIMITS.redirects) throw new LimitError(`more than ${LIMITS.redirects} redirects`);
      this.send({ ...leg, url: next });
      return true;
    }
    const hiccup = hiccupOf(status, headers);
    const retryAfter = headers['retry-after']?.toString();
    const isBan = this.client.context.retries.isBan(status, retryAfter);
    if (hiccup && !isBan && this.#retries(leg, hiccup, retryAfter)) return true;
    if (!this.#isResumption(leg) || (status === 200 && isEventStream(headers))) return false;
    // The server will not resume, so only the request itself can still bring the response.
    if (!this.#retries(this.request, 'reset')) this.pending.end(CUT_SHORT);
    return true;
  }

  /** Some limiters name themselves only in the body of their refusal. */
  #outwaitsLimiter(leg: HttpRequest, body: ReplyBody): boolean {
    const { status = 0, headers } = this.pending.exchange;
    return !leg.once && status >= 400 && isLimitedInBody({ status, headers, ...body }) && this.#retries(leg, 'limiter');
  }

  #recovers(leg: HttpRequest, { kind, code, hiccup }: Failure): boolean {
    if (leg.once) return false;
    if (hiccup) return this.#retries(leg, hiccup);
    if (kind === 'broken') return this.#resumes(leg) || this.#retries(leg, 'reset');
    return code === 'ECONNREFUSED' && this.client.reached.has(leg.url.origin) && this.#retries(leg, 'outage');
  }

  /** Nothing runs a second time, so this also serves a tool call. The request's own timeout bounds the rounds. */
  #resumes({ url }: HttpRequest): boolean {
    const { as, resumeHeaders } = this.request;
    const { exchange } = this.pending;
    const { lastEventId = '' } = exchange;
    if (!resumeHeaders || !/^[\x20-\x7e]{1,1024}$/.test(lastEventId)) return false;
    const headers = { ...resumeHeaders(exchange), accept: 'text/event-stream', 'last-event-id': lastEventId };
    this.#timer = setTimeout(() => this.send({ verb: 'GET', url, as, headers, isHeld: true }), this.#reconnectMs);
    return true;
  }

  #retries(leg: HttpRequest, hiccup: Hiccup, retryAfter?: string): boolean {
    const { pending, request } = this;
    const { exchange } = pending;
    // Whoever watches a held stream has acted on what it brought so far.
    const isWatched = request.isHeld && exchange.isStream && exchange.bytes > 0;
    const isResumption = this.#isResumption(leg);
    if (!isResumption && (request.changesState || isWatched)) return false;
    const { retries } = this.client.context;
    const wait = (this.#nextWait ??= retries.forRequest(request))(hiccup, retryAfter);
    if (!wait || (request.outlivesScan && (exchange.wasSentAgain || wait.milliseconds > CLEAN_UP_WAIT_MS)))
      return false;
    const restart = (graceMs: number): void => (isResumption ? pending.restartClock(graceMs) : pending.reset(graceMs));
    const sendWhenUp = async (): Promise<void> => {
      restart(retries.endsAt - Date.now());
      await retries.whenUp();
      if (!exchange.isOpen) return;
      restart(0);
      this.send(leg);
    };
    const awaitsServer = wait.isLast && hiccup !== 'limiter' && !request.isHealthCheck && !request.outlivesScan;
    restart(wait.milliseconds);
    this.#redirects = 0;
    this.#timer = setTimeout(() => (awaitsServer ? void sendWhenUp() : this.send(leg)), wait.milliseconds);
    return true;
  }

  #accept(leg: HttpRequest, status: number, received: IncomingHttpHeaders, listeners: BodyListeners): BodyReader {
    const { pending, request } = this;
    const { exchange } = pending;
    if (!this.#isResumption(leg)) {
      exchange.status = status;
      for (const name in received) exchange.headers[name] = String(received[name]);
      exchange.isStream = isEventStream(received);
      pending.changed();
    }
    // Only its body tells a limiter's 403 from a guard's.
    if (request.headersOnly && (status !== 403 || exchange.isStream || leg.once)) pending.end();
    if (!/^(?:identity)?$/i.test(String(received['content-encoding'] ?? ''))) {
      throw new LimitError('the reply is compressed, which we did not ask for and do not unpack');
    }
    if (!exchange.isStream) return wholeReader(pending, listeners);
    const onRetry = (asked: number): void => {
      this.#reconnectMs = Math.min(Math.max(asked, RECONNECT_MS.least), 2 ** 30);
    };
    return eventReader(pending, { onEvent: request.onEvent, onRequest: request.onRequest, onRetry });
  }
}

function isEventStream(headers: IncomingHttpHeaders): boolean {
  return /^text\/event-stream/i.test(String(headers['content-type'] ?? ''));
}
