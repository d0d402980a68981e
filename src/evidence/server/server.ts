import { source } from '../../define/source.ts';
import { dig, isObject, isText, type JsonObject } from '../../model/json.ts';
import type { TransportName } from '../../model/report.ts';
import type { Call } from '../../protocol/call.ts';
import type { Connector } from '../../protocol/connector.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import { type Greeting, greet, leavesEraOpen } from '../../protocol/greeting.ts';
import type { HttpClient } from '../../protocol/http.ts';
import { LIST_METHODS } from '../../protocol/pagination.ts';
import { agreedRevision, type Era, META } from '../../protocol/revisions.ts';
import type { Session } from '../../protocol/session.ts';
import { connection, explainNoContact, giveUp } from './connection.ts';
import { refusals } from './refusal-controls.ts';
import { overHttp } from './transport.ts';

export { processHook } from './connection.ts';

const MAX_REVISIONS = 12;

/** A server that has served a base request. Every verdict about its behaviour starts here. */
export interface Server extends Omit<Greeting, 'session'> {
  /** Shared by all checks. Probes that could upset a session use `openSession`. */
  session: Session;
  /** Its newest era; `initialize` tells whether a modern server also has a legacy side. */
  era: Era;
  /** Those that the two openings showed, newest first. */
  revisions: string[];
  transport: TransportName;
  /** The exchange that opened `session`: `discover` or `initialize`. */
  opening: Exchange;
  capabilities: JsonObject;
  /** Its `serverInfo`, unchecked. */
  identity: unknown;
  /** A list method that it offers, or else one that every server has. */
  baseMethod: string;
  /** The served base request: the control of any probe that changes one thing about it. */
  base: Exchange;
  connector: Connector;
  /** Every refusal is followed by the base request. This also follows some with a closer control. */
  confirmRefusals(this: void, probes: Exchange[], control: Call): Promise<void>;
  /** Another session in the same era; on stdio, a new process. A legacy one is usable if its handshake has a result. */
  openSession(this: void, options?: SessionOptions): Promise<{ session: Session; handshake?: Exchange }>;
}

type SessionOptions = Pick<Call, 'as' | 'capabilities' | 'marked'>;

export function offers({ capabilities }: Pick<Server, 'capabilities'>, capability: string): boolean {
  return isObject(capabilities[capability]);
}

export const server = source({
  needs: { connection, refusals },
  async collect({ connection: { connector }, refusals: watcher }, scan): Promise<Server> {
    const { session, discover, initialize } = await greet(connector);
    if (!session) {
      const doesDiscoverExplain =
        connector.endpoint.kind === 'http' && (leavesEraOpen(discover) || [401, 403].includes(discover.status ?? 0));
      giveUp(scan, explainNoContact(doesDiscoverExplain ? discover : initialize, scan.target), discover, initialize);
    }
    const { era } = session;
    const opening = era === 'modern' ? discover : initialize;
    const capabilities = isObject(opening.result?.capabilities) ? opening.result.capabilities : {};
    const listed = (['tools', 'prompts', 'resources'] as const).find((kind) => offers({ capabilities }, kind));
    const baseMethod = listed ? LIST_METHODS[listed] : era === 'modern' ? 'server/discover' : 'ping';
    const base = await session.probe({ method: baseMethod, marked: true });
    if (!base.result) giveUp(scan, explainNoContact(base, scan.target), opening, base);
    session.control = { method: baseMethod };
    watcher.watch(session);

    const identity = era === 'modern' ? dig(opening.result, '_meta', META.serverInfo) : opening.result?.serverInfo;
    const transport = session.transport.name;
    const software = [dig(identity, 'name'), dig(identity, 'version')].filter(isText).join(' ') || undefined;
    const shown = [discover.result?.supportedVersions, agreedRevision(initialize)].flat().filter(isText);
    const revisions = [...new Set(shown)].sort().reverse().slice(0, MAX_REVISIONS);
    Object.assign(scan.facts, { contact: 'answered', transport, software, revisions });

    const openSession: Server['openSession'] = async ({ capabilities: ours, marked, ...options } = {}) => {
      const opened = await connector.open(transport, options);
      const handshake =
        era === 'legacy' ? await opened.initialize(session.revision, { capabilities: ours, marked }) : undefined;
      // What the server keeps for one session, it can lose for that one alone.
      const hasState = opened.id !== undefined || transport !== 'streamable-http';
      if (hasState && opened.identity === 'token' && (!handshake || handshake.result)) opened.control = session.control;
      return { session: opened, handshake };
    };
    const confirmRefusals: Server['confirmRefusals'] = (probes, control) => watcher.confirm(probes, session, control);
    const learned = { era, revisions, transport, discover, initialize, opening, capabilities, identity };
    return { ...learned, session, baseMethod, base, connector, confirmRefusals, openSession };
  },
});

export interface HttpServer extends Server {
  url: URL;
  /** For requests that are not JSON-RPC. */
  http: HttpClient;
}

/** As `server`; not applicable on stdio. */
export const httpServer = source({
  needs: { overHttp },
  async collect(_, scan): Promise<HttpServer> {
    const live = await scan.get(server);
    const { endpoint, http } = live.connector;
    if (endpoint.kind !== 'http') throw new Error('an HTTP server has no URL');
    return { ...live, url: endpoint.url, http };
  },
});

export interface Software {
  name: string;
  version: string;
}

/** A `serverInfo` or `clientInfo` that is well formed. Inventories hold one `name|version` a line, hence the ban. */
export function softwareOf(info: unknown): Software | undefined {
  const [name, version] = [dig(info, 'name'), dig(info, 'version')];
  return isText(name) && isText(version) && !/[|\r\n]/.test(name + version) ? { name, version } : undefined;
}
