import type { TransportName } from '../model/report.ts';
import type { Endpoint } from '../settings/target.ts';
import type { Call } from './call.ts';
import { EventStreamLink } from './event-stream-link.ts';
import { HttpClient, type Identity } from './http.ts';
import { type ProcessNeed, ProcessQueue, type Turn } from './process-queue.ts';
import { Session } from './session.ts';
import type { LineListener } from './stdio.ts';
import { StdioLink } from './stdio-link.ts';
import { StreamableTransport } from './streamable.ts';
import type { ConnectionContext, Transport } from './transport.ts';

export interface ProcessOptions {
  /** For the need `opened`: the session that opened it. */
  openedBy?: Session;
  onLine?: LineListener;
}

/** A session that has sent nothing yet, with the sole use of a process until it is closed. */
export interface Loan extends Omit<Turn, 'end'> {
  session: Session;
}

/** Opens sessions with one server, and closes all that are left. */
export class Connector {
  readonly http: HttpClient;
  readonly #sessions: Session[] = [];
  readonly #processes: ProcessQueue | undefined;

  constructor(
    readonly endpoint: Endpoint,
    readonly context: ConnectionContext,
  ) {
    this.http = new HttpClient(context);
    this.#processes = endpoint.kind === 'stdio' ? new ProcessQueue(endpoint, context) : undefined;
  }

  /** How long a stdio server took for its quickest start. */
  get startMs(): number | undefined {
    return this.#processes?.startMs;
  }

  /** A session that has sent nothing yet. It is modern until `initialize` is called. */
  async open(transportName: TransportName, { as = 'token' }: Pick<Call, 'as'> = {}): Promise<Session> {
    const { endpoint, http, context } = this;
    if (endpoint.kind === 'stdio') return this.#keep(new StdioLink(this.#queue, context), as);
    const route = { http, url: endpoint.url, as };
    if (transportName !== 'http+sse') return this.#keep(new StreamableTransport(route), as);
    const transport = new EventStreamLink(route);
    const session = this.#keep(transport, as);
    await transport.ready();
    return session;
  }

  /** No other session of a stdio server gets an answer while this one is open. Undefined once the scan is over. */
  async borrowProcess(need: ProcessNeed, { openedBy, onLine }: ProcessOptions = {}): Promise<Loan | undefined> {
    const turn = await this.#queue.take(need, openedBy?.transport);
    if (!turn) return undefined;
    const { process, isNew } = turn;
    process.onLine = onLine;
    const transport: Transport = {
      name: 'stdio',
      send: (pending) => process.send(pending),
      async close() {
        process.onLine = undefined;
        turn.end();
      },
    };
    return { session: this.#keep(transport, 'token'), process, isNew };
  }

  /** Ends the running stdio process, and reads its output to the end. */
  stopProcess(): Promise<void> {
    return this.#queue.stopRunning();
  }

  get #queue(): ProcessQueue {
    if (!this.#processes) throw new Error('an HTTP server has no process');
    return this.#processes;
  }

  #keep(transport: Transport, as: Identity): Session {
    const session = new Session(transport, as, this.context);
    this.#sessions.push(session);
    return session;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#sessions.map((session) => session.close()));
    await Promise.allSettled([this.#processes?.close(), this.http.close()]);
  }
}
