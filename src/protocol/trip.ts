import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import { parseHttpUrl } from '../settings/addresses.ts';
import { failureOf } from './failure.ts';
import type { Flight } from './flight.ts';
import type { HttpRequest } from './http.ts';
import { type BodyReader, eventReader, wholeReader } from './http-body.ts';
import { LIMITS } from './limits.ts';
import { LimitError } from './message.ts';
import type { Wire } from './wire.ts';

const DRAIN_MS = 250;
const STOPPED = new Error('we stopped listening');

type Dispatch = (url: URL, handler: Dispatcher.DispatchHandler) => Promise<void>;

/** Carries one flight over HTTP. It follows 307 and 308 on the same origin, and waits out a short 429. */
export class Trip {
  /** The HTTP requests whose bodies have not ended. */
  readonly #open = new Set<Dispatcher.DispatchController>();
  #redirects = 0;
  #retries = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly request: HttpRequest,
    private readonly flight: Flight,
    private readonly wire: Wire,
    private readonly dispatch: Dispatch,
  ) {
    flight.onEnd(() => {
      clearTimeout(this.#timer);
      const { response, status, failure, isStream } = flight.exchange;
      // A body that ends soon after we have what we came for leaves the connection fit for reuse.
      const mayEndSoon = response !== undefined || (status !== undefined && !failure && !isStream);
      if (this.#open.size > 0 && mayEndSoon) setTimeout(() => this.#stop(), DRAIN_MS).unref();
      else this.#stop();
    });
  }

  send(url: URL): void {
    const { exchange } = this.flight;
    let reader: BodyReader | undefined;
    let isSuperseded = false;
    const fail = (error: unknown): void => {
      if (!isSuperseded) this.flight.end(failureOf(error, exchange.status !== undefined));
    };
    const guarded = (read: () => void): void => {
      try {
        if (exchange.isOpen) read();
      } catch (error) {
        fail(error);
      }
    };
    const handler: Dispatcher.DispatchHandler = {
      onRequestStart: (controller) => (exchange.isOpen ? this.#open.add(controller) : controller.abort(STOPPED)),
      onResponseStart: (_, status, headers) =>
        guarded(() => {
          if (status < 200) return;
          isSuperseded = !this.request.once && this.#sendsAgain(url, status, headers);
          if (!isSuperseded) reader = this.#accept(status, headers);
        }),
      onResponseData: (controller, chunk) =>
        isSuperseded ? controller.abort(STOPPED) : guarded(() => reader?.write(chunk)),
      onResponseEnd: (controller) => {
        this.#open.delete(controller);
        guarded(() => reader?.end());
      },
      onResponseError: (controller, error) => {
        this.#open.delete(controller);
        fail(error);
      },
    };
    this.dispatch(url, handler).catch(fail);
  }

  #stop(): void {
    for (const controller of this.#open) controller.abort(STOPPED);
  }

  #sendsAgain(url: URL, status: number, headers: IncomingHttpHeaders): boolean {
    const next = [307, 308].includes(status) && headers.location && parseHttpUrl(String(headers.location), url);
    if (next && next.origin === url.origin) {
      if (++this.#redirects > LIMITS.redirects) throw new LimitError(`more than ${LIMITS.redirects} redirects`);
      this.send(next);
      return true;
    }
    if (status !== 429) return false;
    const giveUpAt = this.flight.exchange.sentAt + (this.request.timeoutMs ?? this.wire.timeoutMs);
    const waitMs = this.wire.patience.waitFor(this.#retries++, giveUpAt, headers['retry-after']?.toString());
    if (waitMs === undefined) return false;
    this.#timer = setTimeout(() => this.send(url), waitMs);
    return true;
  }

  #accept(status: number, received: IncomingHttpHeaders): BodyReader {
    const { flight, request } = this;
    const { exchange } = flight;
    exchange.status = status;
    for (const name in received) exchange.headers[name] = String(received[name]);
    exchange.isStream = /^text\/event-stream/i.test(exchange.headers['content-type'] ?? '');
    this.wire.secrets.shorten(exchange.headers['mcp-session-id'] ?? '');
    flight.changed();
    if (request.headersOnly) flight.end();
    if (!/^(?:identity)?$/i.test(exchange.headers['content-encoding'] ?? '')) {
      throw new LimitError('the reply is compressed, which we did not ask for and do not unpack');
    }
    return exchange.isStream ? eventReader(flight, request.onEvent) : wholeReader(flight);
  }
}
