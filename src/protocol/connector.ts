import type { TransportName } from '../report/model.ts';
import type { Endpoint } from '../settings/target.ts';
import { EventStreamTransport } from './event-stream.ts';
import { HttpClient, type Identity } from './http.ts';
import { Session } from './session.ts';
import { type LineListener, StdioTransport } from './stdio.ts';
import type { Transport } from './transport.ts';
import type { Wire } from './wire.ts';

export interface ConnectOptions {
  as?: Identity;
  /** On stdio. */
  onLine?: LineListener;
}

/** Opens sessions with one server, and closes all that are left. */
export class Connector {
  readonly http: HttpClient;
  readonly #sessions: Session[] = [];

  constructor(
    readonly endpoint: Endpoint,
    private readonly wire: Wire,
  ) {
    this.http = new HttpClient(wire);
  }

  /** A session that has sent nothing yet; on stdio, a new process. It is modern until `initialize` is called. */
  async open(transportName: TransportName, { as = 'token', onLine }: ConnectOptions = {}): Promise<Session> {
    const { endpoint, http, wire } = this;
    if (endpoint.kind === 'stdio') return this.#keep(new Session(new StdioTransport(endpoint, wire, onLine), as, wire));
    const { url } = endpoint;
    if (transportName === 'http+sse') {
      const transport = new EventStreamTransport(url, as, http, wire);
      const session = this.#keep(new Session(transport, as, wire));
      if (!(await transport.isReady())) {
        transport.stream.end({ kind: 'timeout', message: 'the event stream named no message endpoint' });
        await transport.stream.done;
      }
      return session;
    }
    const transport: Transport = {
      name: 'streamable-http',
      open: (outgoing) => http.open({ ...outgoing, verb: 'POST', url: outgoing.url ?? url }),
      close: async () => {},
    };
    return this.#keep(new Session(transport, as, wire, { url, http }));
  }

  #keep(session: Session): Session {
    this.#sessions.push(session);
    return session;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#sessions.map((session) => session.close()));
    await this.http.close();
  }
}
