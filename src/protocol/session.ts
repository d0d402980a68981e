import { setTimeout as sleep } from 'node:timers/promises';
import { canonicalJson } from '../model/json.ts';
import { type Call, changesState, clientInfo, isRealTool, outgoingOf, randomHex, type SendMode } from './call.ts';
import type { Exchange, Failure } from './exchange.ts';
import type { Identity } from './http.ts';
import { CLEAN_UP, LIMITS } from './limits.ts';
import { PendingRequest } from './pending-request.ts';
import { isLimitedInBody } from './replies.ts';
import type { NextWait } from './retry.ts';
import { agreedRevision, CODE, type Era, MODERN } from './revisions.ts';
import type { ConnectionContext, Transport } from './transport.ts';

/** A held request must outlast the few that are sent while it is open. */
const HOLD_TIMEOUTS = 4;
/** For a request that keeps meeting the end of its session. */
const MAX_TRIES = 8;

/** Speaks to a server in one era. It reopens itself if the server ends it, or its process or stream is replaced. */
export class Session {
  era: Era = 'modern';
  revision: string = MODERN;
  /** The `Mcp-Session-Id` that the server gave us. */
  id?: string;
  /** What its handshake declared, once the server has accepted that. */
  accepted?: Pick<Call, 'capabilities'>;
  /** A request that must be served here for as long as a refusal here is to mean anything. */
  control?: Call;
  /** How often it was opened anew. Whatever the server held for it before, such as a task, may be gone. */
  reopenings = 0;
  reopenedAt = 0;
  readonly #probes = new Map<string, Promise<Exchange>>();
  #recovery: Promise<void> | undefined;
  readonly #keptOpenFor = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;

  constructor(
    readonly transport: Transport,
    readonly identity: Identity,
    private readonly context: ConnectionContext,
  ) {
    transport.onRestart?.((successor) => this.#reopen(successor));
  }

  /** Opens a legacy session. The session is usable if the exchange has a result. */
  async initialize(revision: string, call: Partial<Call> = {}): Promise<Exchange> {
    const handshake = await this.offer(revision, call);
    if (agreedRevision(handshake)) await this.confirm();
    return handshake;
  }

  /** The first half of `initialize`: enough to learn what the server agrees to. */
  async offer(revision: string, call: Partial<Call> = {}): Promise<Exchange> {
    this.era = 'legacy';
    this.revision = revision;
    const { capabilities = {} } = call;
    const marker = call.marked ? randomHex(16) : undefined;
    const params = { protocolVersion: revision, capabilities, clientInfo: clientInfo(marker), ...call.params };
    const headers = { 'mcp-protocol-version': null, ...call.headers };
    const request = { note: `offering ${revision}`, ...call, method: 'initialize', params, headers };
    const handshake = await this.send(request, marker);
    const agreed = agreedRevision(handshake);
    if (agreed) {
      if (/^[\x21-\x7e]+$/.test(agreed)) this.revision = agreed;
      this.id = handshake.headers['mcp-session-id'];
      this.accepted = { capabilities };
    }
    return handshake;
  }

  confirm(): Promise<Exchange> {
    return this.notify({ method: 'notifications/initialized' });
  }

  /** Repeats a request after the hiccups that show only in MCP's own terms. The transport deals with the others. */
  async send(call: Call, marker?: string): Promise<Exchange> {
    const { retries, signal } = this.context;
    const mayRepeat = !call.once && !changesState(call);
    let nextWait: NextWait | undefined;
    for (let tries = 1; ; ) {
      const sentIn = this.id;
      const exchange = await this.#open(call, { marker }).done;
      if (exchange.status === 404 && sentIn !== undefined && sentIn === this.id && !call.once) await this.#recover();
      const metEnd = sentIn !== undefined && sentIn !== this.id && exchange.status === 404;
      // Whatever its body says, it does not answer the request.
      if (metEnd) exchange.failure = { kind: 'broken', message: 'the server had ended the session' };
      if (!mayRepeat) return exchange;
      // A try that broke off may still hold the id on the server. A new request draws another.
      const metOwnId = exchange.wasSentAgain && exchange.error?.code === CODE.invalidRequest && !('id' in call);
      const metCrash = tries === 1 && exchange.failure?.kind === 'broken' && this.transport.onRestart !== undefined;
      if ((metOwnId || metEnd || metCrash) && tries++ < MAX_TRIES) continue;
      const wasWaitedOut = (exchange.status ?? 0) >= 400 && !exchange.isStream;
      const isLimited = !wasWaitedOut && isLimitedInBody(exchange);
      const wait = isLimited && (nextWait ??= retries.forRequest(call))('limiter');
      if (!wait || !(await sleep(wait.milliseconds, true, { signal }).catch(() => false))) return exchange;
    }
  }

  /** A 404 may answer the request, or say that the session has ended. A ping tells which. */
  #recover(): Promise<void> {
    const recover = async (): Promise<void> => {
      const ping = await this.#open({ method: 'ping', note: 'after HTTP 404', needsNoControl: true }).done;
      const hasEnded = ping.status === 404 && ping.error?.code !== CODE.methodNotFound;
      if (hasEnded && this.reopenings < LIMITS.sessionsReopened) await this.#reopen(this.transport);
    };
    this.#recovery ??= recover().finally(() => (this.#recovery = undefined));
    return this.#recovery;
  }

  async #reopen(transport: Transport): Promise<Failure | undefined> {
    const successor = new Session(transport, this.identity, this.context);
    const again = { note: 'to open the session again', needsNoControl: true };
    const opening = this.accepted
      ? await successor.initialize(this.revision, { ...this.accepted, ...again })
      : this.control && (await successor.send({ ...this.control, ...again }));
    if (opening && !opening.result) return opening.failure ?? { kind: 'broken', message: opening.description };
    this.id = successor.id;
    this.reopenings += 1;
    this.reopenedAt = Date.now();
    return undefined;
  }

  /** As `send`, but checks that ask for the same request share one exchange. */
  probe(call: Call): Promise<Exchange> {
    const key = canonicalJson({ ...call, note: undefined });
    const exchange = this.#probes.get(key) ?? this.send(call);
    this.#probes.set(key, exchange);
    return exchange;
  }

  /** Sends a request to be watched while it is open. End it with `cancel`. */
  hold(call: Call): PendingRequest {
    return this.#open({ timeoutMs: this.context.timeoutMs * HOLD_TIMEOUTS, ...call }, { isHeld: true });
  }

  /** On 2026-07-28 HTTP, closing the stream cancels; everywhere else a notification does. */
  async cancel(pending: PendingRequest): Promise<void> {
    const { isOpen, id } = pending.exchange;
    if (isOpen && (this.era === 'legacy' || this.transport.name === 'stdio')) {
      await this.notify({ method: 'notifications/cancelled', params: { requestId: id }, ...CLEAN_UP });
    }
    pending.end();
  }

  notify(call: Call): Promise<Exchange> {
    return this.#open({ ...call, needsNoControl: true }, { isNotification: true }).done;
  }

  /** The headers that tie a request without a body, such as a GET, to this session. */
  get headers(): Record<string, string> {
    return { 'mcp-protocol-version': this.revision, ...(this.id !== undefined && { 'mcp-session-id': this.id }) };
  }

  /** `close` waits for this work, which still needs the session. */
  keepOpenFor(work: Promise<unknown>): void {
    this.#keptOpenFor.add(work);
  }

  close(): Promise<void> {
    this.#closing ??= Promise.allSettled(this.#keptOpenFor).then(() => this.transport.close());
    return this.#closing;
  }

  get isClosing(): boolean {
    return this.#closing !== undefined;
  }

  #open(call: Call, mode: SendMode = {}): PendingRequest {
    // The last line of the read-only promise: no mistake in a check can run a tool that the operator did not name.
    if (isRealTool(call) && !this.context.callableTools.includes(String(call.params?.name))) {
      throw new Error('it tried to call a tool that the operator did not allow');
    }
    const pending = new PendingRequest(outgoingOf(call, this, mode), this.context);
    this.transport.send(pending);
    if (!call.needsNoControl && !call.outlivesScan) {
      const repeat = (): Promise<Exchange> => this.send({ ...call, needsNoControl: true });
      pending.exchange.origin = { session: this, repeat: changesState(call) ? undefined : repeat };
    }
    return pending;
  }
}
