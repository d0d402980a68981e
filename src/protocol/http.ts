import { setMaxListeners } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import pLimit from 'p-limit';
import type { Dispatcher } from 'undici';
import type { JsonObject } from '../model/json.ts';
import { hostOf, isLoopback, showUrl } from '../readers/urls.ts';
import type { TokenKey } from '../settings/credentials.ts';
import { openConnections } from './connections.ts';
import type { Exchange } from './exchange.ts';
import type { StreamListeners } from './http-body.ts';
import { HttpDelivery } from './http-delivery.ts';
import { LIMITS } from './limits.ts';
import { PendingRequest, type RequestOptions } from './pending-request.ts';
import type { ConnectionContext } from './transport.ts';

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
  /** It may have had its effect although no answer came, so it is never repeated. */
  changesState?: boolean;
  /** On the revisions that can resume a stream: the headers of the GET that does so. */
  resumeHeaders?: (exchange: Exchange) => Record<string, string>;
  /** A stream that stays open takes no place among the parallel requests. */
  isHeld?: boolean;
  /** For a request without a body that cannot simply be sent again as it is. */
  origin?: Exchange['origin'];
  /** Sees the headers of every reply, also of one that a retry replaces. */
  onHeaders?: (headers: IncomingHttpHeaders) => void;
}

/** Raw HTTP with deadlines and size caps. It alone attaches credentials. */
export class HttpClient {
  /** The origins that have answered in this scan. */
  readonly reached = new Set<string>();
  readonly #dispatchers = new Map<string, Promise<Dispatcher>>();
  readonly #closed = new AbortController();
  readonly #inTurn = pLimit(LIMITS.parallelRequests);

  constructor(readonly context: ConnectionContext) {
    setMaxListeners(0, this.#closed.signal);
  }

  send(request: HttpRequest): Promise<Exchange> {
    return this.open(request).done;
  }

  open(request: HttpRequest): PendingRequest {
    const { verb, url, label = `${verb} ${showUrl(url)}` } = request;
    const pending = new PendingRequest({ ...request, label }, this.context);
    if (!request.message) pending.exchange.verb = verb;
    // A session sets the origin of its own messages.
    if (!request.message && !request.needsNoControl)
      pending.exchange.origin = request.origin ?? { repeat: () => this.send({ ...request, needsNoControl: true }) };
    this.deliver(pending, request);
    return pending;
  }

  deliver(pending: PendingRequest, request: HttpRequest): void {
    const start = (): Promise<Exchange> => {
      if (pending.start()) new HttpDelivery(request, pending, this).send();
      return pending.done;
    };
    void (request.isHeld ? start() : this.#inTurn(start));
  }

  async close(): Promise<void> {
    await Promise.allSettled(
      [...this.#dispatchers.values()].map(async (dispatcher) => (await dispatcher).destroy(CLOSED)),
    );
    this.#closed.abort(CLOSED);
  }

  /** One HTTP request, for `HttpDelivery`, which alone bounds it. */
  async dispatch(request: HttpRequest, handler: Dispatcher.DispatchHandler): Promise<void> {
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
    const { credentials, trustedOrigins, allowPlaintextToken } = this.context;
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
    const { ca, clientCertificate } = this.context.credentials;
    const client =
      identity !== 'anonymous' && this.context.trustedOrigins.includes(url.origin) ? clientCertificate : undefined;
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
