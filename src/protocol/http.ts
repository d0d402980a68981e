import { setMaxListeners } from 'node:events';
import { isIP } from 'node:net';
import pLimit from 'p-limit';
import type { Dispatcher } from 'undici';
import type { JsonObject } from '../model/json.ts';
import { hostOf, isLoopback, showUrl } from '../readers/urls.ts';
import type { TokenKey } from '../settings/credentials.ts';
import { openConnections } from './connections.ts';
import type { ConnectionContext } from './context.ts';
import { Exchange } from './exchange.ts';
import type { StreamListeners } from './http-body.ts';
import { type Carrier, HttpDelivery } from './http-delivery.ts';
import { LIMITS } from './limits.ts';
import { PendingRequest, type RequestOptions } from './pending-request.ts';

/** Given no reason, undici builds an error and its stack for each connection that it closes. */
const CLOSED = new Error('the scan has ended');

/** Who asks: one of the operator's tokens, nobody, or a bearer value of our own making. */
export type Identity = TokenKey | 'anonymous' | { bearer: string };

export interface HttpRequest extends RequestOptions, Omit<StreamListeners, 'onRetry'> {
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
  /** Send exactly one request: no retry, no redirect. */
  once?: boolean;
  /** It may have had its effect although no answer came, so it is never repeated. */
  changesState?: boolean;
  /** Its refusal is no evidence, or is the very thing that a control would run into. */
  needsNoControl?: boolean;
  /** On the revisions that can resume a stream: the headers of the GET that does so. */
  resumeHeaders?: (exchange: Exchange) => Record<string, string>;
  /** A stream that stays open takes no place among the parallel requests. */
  isHeld?: boolean;
}

/** Raw HTTP with deadlines and size caps. It alone attaches credentials. */
export class HttpClient {
  readonly #dispatchers = new Map<string, Promise<Dispatcher>>();
  readonly #closed = new AbortController();
  readonly #inTurn = pLimit(LIMITS.parallelRequests);
  readonly #carrier: Carrier = { dispatch: (request, handler) => this.#dispatch(request, handler), reached: new Set() };

  constructor(private readonly wire: ConnectionContext) {
    setMaxListeners(0, this.#closed.signal);
  }

  send(request: HttpRequest): Promise<Exchange> {
    return this.open(request).done;
  }

  open(request: HttpRequest): PendingRequest {
    const { verb, url, label = `${verb} ${showUrl(url)}`, message, marker } = request;
    const flight = new PendingRequest(new Exchange(label, this.wire.secrets, message, marker), this.wire, request);
    // A session sets the origin of its own messages.
    if (!message && !request.needsNoControl)
      flight.exchange.origin = { repeat: () => this.send({ ...request, needsNoControl: true }) };
    const fly = (): Promise<Exchange> => {
      if (flight.start()) new HttpDelivery(request, flight, this.wire, this.#carrier).send();
      return flight.done;
    };
    void (request.isHeld ? fly() : this.#inTurn(fly));
    return flight;
  }

  async close(): Promise<void> {
    await Promise.allSettled(
      [...this.#dispatchers.values()].map(async (dispatcher) => (await dispatcher).destroy(CLOSED)),
    );
    this.#closed.abort(CLOSED);
  }

  async #dispatch(request: HttpRequest, handler: Dispatcher.DispatchHandler): Promise<void> {
    const { url } = request;
    const host = hostOf(url);
    const options = {
      origin: url.origin,
      path: url.pathname + url.search,
      method: request.verb,
      // Without Accept-Encoding, a server may choose any coding.
      headers: { ...this.#headersOf(request.as, url), 'accept-encoding': 'identity', ...request.headers },
      body: request.message && JSON.stringify(request.message),
      // Left out, it would follow a probe's foreign Host header.
      servername: url.protocol === 'https:' && !isIP(host) ? host : '',
    };
    (await this.#dispatcherFor(url, request)).dispatch(options, handler);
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

  #dispatcherFor(url: URL, { as: identity, isHeld = false }: HttpRequest): Promise<Dispatcher> {
    const { ca, clientCertificate } = this.wire.credentials;
    const client =
      identity !== 'anonymous' && this.wire.trustedOrigins.includes(url.origin) ? clientCertificate : undefined;
    const key = `${url.origin} ${Boolean(client)} ${isHeld}`;
    // Unless it is capped, a pool opens a new connection rather than wait a tick for one that has just been freed.
    const connections = isHeld ? undefined : LIMITS.parallelRequests;
    const dispatcher =
      this.#dispatchers.get(key) ??
      openConnections(url, { ca, clientCertificate: client, connections, signal: this.#closed.signal });
    this.#dispatchers.set(key, dispatcher);
    return dispatcher;
  }
}
