import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Dispatcher } from 'undici';
import type { JsonObject } from '../json.ts';
import { isLoopback, parseHttpUrl, showUrl } from '../settings/addresses.ts';
import type { TokenKey } from '../settings/credentials.ts';
import { messageOf } from '../words.ts';
import { createDispatcher, hostOf } from './dispatchers.ts';
import { Exchange, type Failure } from './exchange.ts';
import { Flight, type FlightOptions } from './flight.ts';
import { type EventListener, readEvents, readWhole } from './http-body.ts';
import { LIMITS } from './limits.ts';
import { LimitError } from './message.ts';
import type { Wire } from './wire.ts';

const DRAIN_MS = 250;
const DEFAULT_RETRY_AFTER_MS = 500;

/** Who asks: one of the operator's tokens, nobody, or a bearer value of our own making. */
export type Identity = TokenKey | 'anonymous' | { bearer: string };

export interface HttpRequest extends FlightOptions {
  verb: 'GET' | 'POST' | 'DELETE';
  url: URL;
  as: Identity;
  /** Names in lower case. */
  headers?: Record<string, string>;
  message?: JsonObject;
  marker?: string;
  label?: string;
  /** Stop as soon as the status and headers are in. */
  headersOnly?: boolean;
  /** Send exactly one request: no retry after a 429, no redirect. */
  once?: boolean;
  /** A stream that stays open takes no place among the parallel requests. */
  isHeld?: boolean;
  onEvent?: EventListener;
}

/** Raw HTTP with deadlines and size caps. It alone attaches credentials. */
export class HttpClient {
  readonly #dispatchers = new Map<string, Dispatcher>();
  readonly #inTurn = pLimit(LIMITS.parallelRequests);

  constructor(private readonly wire: Wire) {}

  send(request: HttpRequest): Promise<Exchange> {
    return this.open(request).done;
  }

  open(request: HttpRequest): Flight {
    const { verb, url, label = `${verb} ${showUrl(url)}`, message, marker } = request;
    const flight = new Flight(new Exchange(label, this.wire.secrets, message, marker), this.wire, request);
    const fly = (): Promise<Exchange> => {
      if (flight.start()) this.#run(request, flight).catch((error: unknown) => flight.end(failureOf(error, flight)));
      return flight.done;
    };
    void (request.isHeld ? fly() : this.#inTurn(fly));
    return flight;
  }

  async close(): Promise<void> {
    await Promise.all([...this.#dispatchers.values()].map((dispatcher) => dispatcher.destroy()));
  }

  async #run(request: HttpRequest, flight: Flight): Promise<void> {
    const { exchange } = flight;
    const stop = new AbortController();
    let isRead = false;
    flight.onEnd(() => {
      if (isRead) return;
      // A stream that ends soon after its response leaves the connection fit for reuse.
      if (exchange.response) setTimeout(() => isRead || stop.abort(), DRAIN_MS).unref();
      else stop.abort();
    });

    const { statusCode, headers, body } = await this.#finalResponse(request, stop.signal);
    body.on('error', () => {}).once('end', () => (isRead = true));
    exchange.status = statusCode;
    exchange.headers = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
    exchange.isStream = /^text\/event-stream/i.test(exchange.headers['content-type'] ?? '');
    this.wire.secrets.shorten(exchange.headers['mcp-session-id'] ?? '');
    flight.changed();
    if (request.headersOnly) return flight.end();
    if (!/^(?:identity)?$/i.test(exchange.headers['content-encoding'] ?? '')) {
      throw new LimitError('the reply is compressed, which we did not ask for and do not unpack');
    }
    await (exchange.isStream ? readEvents(body, flight, request.onEvent) : readWhole(body, flight));
  }

  /** Follows 307 and 308 on the same origin, and waits out a short 429. */
  async #finalResponse(request: HttpRequest, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    const giveUpAt = Date.now() + (request.timeoutMs ?? this.wire.timeoutMs);
    let { url } = request;
    for (let redirects = 0, retries = 0; ; ) {
      const response = await this.#request(request, url, signal);
      if (request.once) return response;
      const { statusCode, headers, body } = response;
      const next = [307, 308].includes(statusCode) && headers.location && parseHttpUrl(String(headers.location), url);
      const waitMs = statusCode === 429 ? retryAfterMs(headers['retry-after']) : Infinity;
      if (next && next.origin === url.origin) {
        if (++redirects > LIMITS.redirects) throw new LimitError(`more than ${LIMITS.redirects} redirects`);
        url = next;
        void body.dump();
      } else if (Date.now() + waitMs < giveUpAt && ++retries <= LIMITS.retriesAfter429) {
        void body.dump();
        await sleep(waitMs, undefined, { signal });
      } else {
        return response;
      }
    }
  }

  #request(request: HttpRequest, url: URL, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    const host = hostOf(url);
    return this.#dispatcherFor(url, request.as).request({
      origin: url.origin,
      path: url.pathname + url.search,
      method: request.verb,
      headers: { ...this.#headersOf(request.as, url), ...request.headers },
      body: request.message && JSON.stringify(request.message),
      signal,
      ...(url.protocol === 'https:' && !isIP(host) && { servername: host }),
    });
  }

  #headersOf(identity: Identity, url: URL): Record<string, string> {
    const { credentials, trustedOrigins, allowPlaintextToken } = this.wire;
    const isTrusted = trustedOrigins.includes(url.origin);
    if (identity === 'anonymous') return isTrusted ? credentials.plainHeaders : {};
    const token = typeof identity === 'string' ? credentials.tokens[identity] : identity.bearer;
    if (token === undefined && identity !== 'token') throw new Error('a probe needs a token that was not given');
    const secret = { ...credentials.secretHeaders, ...(token && { authorization: `Bearer ${token}` }) };
    const isSafe = isTrusted && (url.protocol === 'https:' || isLoopback(url) || allowPlaintextToken);
    const isOperators = typeof identity === 'string' || Object.keys(secret).length > 1;
    if (!isSafe && isOperators && Object.keys(secret).length > 0)
      throw new Error(`no credential may go to ${url.origin}`);
    return { ...(isTrusted && credentials.plainHeaders), ...secret };
  }

  #dispatcherFor(url: URL, identity: Identity): Dispatcher {
    const { ca, clientCertificate } = this.wire.credentials;
    const client =
      identity !== 'anonymous' && this.wire.trustedOrigins.includes(url.origin) ? clientCertificate : undefined;
    const key = `${url.origin} ${Boolean(client)}`;
    const dispatcher = this.#dispatchers.get(key) ?? createDispatcher(url, ca, client);
    this.#dispatchers.set(key, dispatcher);
    return dispatcher;
  }
}

function retryAfterMs(header: string | string[] = ''): number {
  const text = String(header);
  const milliseconds = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(milliseconds) ? DEFAULT_RETRY_AFTER_MS : Math.max(0, milliseconds);
}

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EPIPE: 'connection reset',
  UND_ERR_SOCKET: 'connection reset',
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: 'connection reset',
  ENOTFOUND: 'host name not found',
  EAI_AGAIN: 'host name not found',
};

function failureOf(error: unknown, { exchange }: Flight): Failure {
  if (error instanceof LimitError) return { kind: 'limit', message: error.message };
  const { code: given, reason } = error as { code?: unknown; reason?: string };
  const code = typeof given === 'string' ? given : '';
  const message = CAUSES[code] ?? (code.startsWith('ERR_SSL') ? `TLS: ${reason}` : messageOf(error));
  const wasConnected = exchange.status !== undefined || message === 'connection reset' || code.startsWith('HPE_');
  return { kind: wasConnected ? 'broken' : 'connect', message, code };
}
