import { setTimeout as sleep } from 'node:timers/promises';
import { canonicalJson, isText, type JsonObject } from '../json.ts';
import { PRODUCT } from '../product.ts';
import {
  type Call,
  clientInfo,
  MADE_UP_PREFIX,
  modernMeta,
  newId,
  randomHex,
  routingHeaders,
  withoutNulls,
} from './call.ts';
import type { Exchange } from './exchange.ts';
import type { Flight } from './flight.ts';
import type { HttpClient, Identity } from './http.ts';
import { isRateLimited } from './rate-limit.ts';
import { type Era, LEGACY_REVISIONS, MODERN } from './revisions.ts';
import type { Outgoing, Transport } from './transport.ts';
import type { Wire } from './wire.ts';

const CLEAN_UP_MS = 2000;
/** A held request must outlast the few that are sent while it is open. */
const HOLD_TIMEOUTS = 4;
const MAX_SESSION_IDS = 16;

function isRealTool({ method, params }: Call): boolean {
  return method === 'tools/call' && !String(params?.name).startsWith(MADE_UP_PREFIX);
}

/** Sends requests that are correct for the server's era, except where a call says otherwise. */
export class Session {
  era: Era = 'modern';
  revision: string = MODERN;
  /** The `Mcp-Session-Id` that the server gave us. */
  id?: string;
  readonly #probes = new Map<string, Promise<Exchange>>();
  /** Some servers open a session for any request that looks like a legacy one. */
  readonly #givenIds = new Set<string>();
  #closing: Promise<void> | undefined;

  constructor(
    readonly transport: Transport,
    readonly identity: Identity,
    private readonly wire: Wire,
    private readonly endpoint?: { url: URL; http: HttpClient },
  ) {}

  /** Opens a legacy session. The session is usable if the exchange has a result. */
  async initialize(revision: string, call: Partial<Call> = {}): Promise<Exchange> {
    const handshake = await this.offer(revision, call);
    if (isText(handshake.result?.protocolVersion)) await this.confirm();
    return handshake;
  }

  /** The first half of `initialize`: enough to learn what the server agrees to. */
  async offer(revision: string, call: Partial<Call> = {}): Promise<Exchange> {
    this.era = 'legacy';
    this.revision = revision;
    const marker = call.marked ? randomHex(16) : undefined;
    const params = { protocolVersion: revision, capabilities: call.capabilities ?? {}, clientInfo: clientInfo(marker) };
    const handshake = await this.#send(
      {
        note: `offering ${revision}`,
        ...call,
        method: 'initialize',
        params: { ...params, ...call.params },
        headers: { 'mcp-protocol-version': null, ...call.headers },
      },
      marker,
    );
    const agreed = handshake.result?.protocolVersion;
    if (isText(agreed)) {
      if (/^[\x21-\x7e]+$/.test(agreed)) this.revision = agreed;
      this.id = handshake.headers['mcp-session-id'];
    }
    return handshake;
  }

  confirm(): Promise<Exchange> {
    return this.notify({ method: 'notifications/initialized' });
  }

  send(call: Call): Promise<Exchange> {
    return this.#send(call);
  }

  /** Waits out a limiter that answers in JSON-RPC. HTTP 429 has been waited out already. */
  async #send(call: Call, marker?: string): Promise<Exchange> {
    const { patience, timeoutMs, signal } = this.wire;
    const giveUpAt = Date.now() + (call.timeoutMs ?? timeoutMs);
    // A real tool may have run before it met a limit of its own.
    const mayRepeat = !call.once && !isRealTool(call);
    for (let retries = 0; ; retries += 1) {
      const exchange = await this.#open(call, { marker }).done;
      const given = exchange.headers['mcp-session-id'];
      if (given !== undefined && this.#givenIds.size < MAX_SESSION_IDS && given !== call.headers?.['mcp-session-id']) {
        this.#givenIds.add(given);
      }
      const isLimited = mayRepeat && exchange.status !== 429 && isRateLimited(exchange);
      const waitMs = isLimited ? patience.waitFor(retries, giveUpAt) : undefined;
      if (waitMs === undefined || !(await sleep(waitMs, true, { signal }).catch(() => false))) return exchange;
    }
  }

  /** As `send`, but checks that ask for the same request share one exchange. */
  probe(call: Call): Promise<Exchange> {
    const key = canonicalJson({ ...call, note: undefined });
    const exchange = this.#probes.get(key) ?? this.send(call);
    this.#probes.set(key, exchange);
    return exchange;
  }

  /** Sends a request to be watched while it is open. End it with `cancel`. */
  hold(call: Call): Flight {
    return this.#open({ timeoutMs: this.wire.timeoutMs * HOLD_TIMEOUTS, ...call }, { isHeld: true });
  }

  /** On 2026-07-28 HTTP, closing the stream cancels; everywhere else a notification does. */
  async cancel(flight: Flight): Promise<void> {
    const { isOpen, id } = flight.exchange;
    if (isOpen && (this.era === 'legacy' || this.transport.name === 'stdio')) {
      const cleanUp = { outlivesScan: true, timeoutMs: CLEAN_UP_MS };
      await this.notify({ method: 'notifications/cancelled', params: { requestId: id }, ...cleanUp });
    }
    flight.end();
  }

  notify(call: Call): Promise<Exchange> {
    return this.#open(call, { isNotification: true }).done;
  }

  /** The headers that tie a request without a body, such as a GET, to this session. */
  get headers(): Record<string, string> {
    return { 'mcp-protocol-version': this.revision, ...(this.id !== undefined && { 'mcp-session-id': this.id }) };
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const { endpoint } = this;
    if (endpoint) {
      const deleteSession = (id: string): Promise<Exchange> =>
        endpoint.http.send({
          verb: 'DELETE',
          url: endpoint.url,
          as: this.identity,
          headers: {
            'mcp-protocol-version': this.era === 'legacy' ? this.revision : LEGACY_REVISIONS[0],
            'mcp-session-id': id,
          },
          label: 'DELETE of our own session',
          outlivesScan: true,
          isHeld: true,
          timeoutMs: CLEAN_UP_MS,
        });
      await Promise.all([...this.#givenIds].map(deleteSession));
    }
    await this.transport.close();
  }

  #open(call: Call, how: { isHeld?: boolean; isNotification?: boolean; marker?: string } = {}): Flight {
    this.#refuseUnnamedTool(call);
    const marker = how.marker ?? (call.marked ? randomHex(16) : undefined);
    const traceparent = marker && `00-${marker}-${randomHex(8)}-01`;
    const meta = withoutNulls({
      ...(this.era === 'modern' && modernMeta(this.revision, call, marker)),
      // The specification's key is bare; the benchmark's audit looks for the prefixed one.
      ...(traceparent && { traceparent, 'io.modelcontextprotocol/traceparent': traceparent }),
      ...call.meta,
    });
    const message: JsonObject = {
      jsonrpc: '2.0',
      ...(!how.isNotification && { id: 'id' in call ? call.id : newId() }),
      method: call.method,
      params: { ...call.params, ...(Object.keys(meta).length > 0 && { _meta: meta }) },
    };
    const headers = withoutNulls({
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      'user-agent': `${PRODUCT.name}/${PRODUCT.version}`,
      ...this.headers,
      ...routingHeaders(call),
      ...(traceparent && { traceparent }),
      ...call.headers,
    });
    const label = call.note ? `${call.method} ${call.note}` : call.method;
    const outgoing: Outgoing = {
      ...call,
      as: call.as ?? this.identity,
      message,
      headers,
      label,
      marker,
      isHeld: how.isHeld,
    };
    return this.transport.open(outgoing);
  }

  /** The last line of the read-only promise: no mistake in a check can run a tool that the operator did not name. */
  #refuseUnnamedTool(call: Call): void {
    if (isRealTool(call) && !this.wire.callableTools.includes(String(call.params?.name))) {
      throw new Error('it tried to call a tool that the operator did not allow');
    }
  }
}
