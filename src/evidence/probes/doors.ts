/** Every way into an HTTP server. A guard that sits in one handler leaves the others open, so each is tried. */

import pLimit from 'p-limit';
import { type Scan, source } from '../../define/source.ts';
import { halt, type Verdict } from '../../model/verdict.ts';
import type { Call } from '../../protocol/call.ts';
import type { Connector } from '../../protocol/connector.ts';
import type { EventStreamLink } from '../../protocol/event-stream-link.ts';
import { Exchange } from '../../protocol/exchange.ts';
import { leavesEraOpen } from '../../protocol/greeting.ts';
import type { HttpRequest, Identity } from '../../protocol/http.ts';
import { type Era, NEWEST_LEGACY } from '../../protocol/revisions.ts';
import type { Session } from '../../protocol/session.ts';
import { type Comparison, doubtAbout } from '../server/answers.ts';
import { type HttpServer, httpServer } from '../server/server.ts';
import { doubtAboutLegacySide, legacySession, legacySide } from './legacy-side.ts';
import { LISTEN } from './listening.ts';

/** Some servers send the headers of a stream only with its first event. This is added to a few round trips. */
const STREAM_HEADERS_WAIT_MS = 1500;

const DISCOVER = 'server/discover';

/** How a probe differs from the door's control. */
export interface Defect extends Pick<Call, 'marked'> {
  /** For the evidence, after the door's name: "with a foreign Origin". */
  note: string;
  /** Names in lower case. */
  headers?: Record<string, string>;
  /** Default: the first identity. The session, where there is one, is still that identity's. */
  as?: Identity;
  /** Reaches the server by another URL or with other headers. A post on HTTP+SSE cannot be sent that way. */
  via?: Connector;
}

export interface Door {
  /** A POST of the base request, `initialize`, the GET of an event stream, the POST that replaces it, or a DELETE. */
  kind: 'request' | 'handshake' | 'stream' | 'subscription' | 'ending';
  era: Era;
  /** It is used within a session that the first identity opened. */
  isInSession: boolean;
  /** What went through it with no defect. */
  control: Exchange;
  /** `method` takes the place of the base request's. */
  send(this: void, defect: Defect, method?: string): Promise<Exchange>;
}

export interface Doors {
  /** The first is the base request in the server's newest era. */
  served: Door[];
  /** For each that may or may not be served. Give these to the judge, so that they hold back a pass. */
  unread: Verdict[];
}

export interface DoorProbe extends Comparison {
  door: Door;
}

/** A door, a doubt about one, or plainly none. */
type Finding = Door | Verdict | undefined;

/** The server answered with a result, opened a stream for a GET or a subscription, or took a DELETE. */
export function gotThrough({ isServed, isStream, request, verb, error, status = 0 }: Exchange): boolean {
  const isStreamAskedFor = isStream && (!request || request.method === LISTEN.method);
  return isServed || (status >= 200 && status < 300 && !error && (verb === 'DELETE' || isStreamAskedFor));
}

/** Sends the defect through all doors at once. An unanswered probe is left to the judge, so that it hides no breach. */
export function throughEveryDoor({ served }: Pick<Doors, 'served'>, defect: Defect): Promise<DoorProbe[]> {
  return Promise.all(served.map(async (door) => ({ door, control: door.control, probe: await door.send(defect) })));
}

/** The same session of the server, reached through another connector. */
async function sessionVia(via: Connector | undefined, session: Session): Promise<Session> {
  if (!via || session.transport.name === 'http+sse') return session;
  const { era, revision, id } = session;
  return Object.assign(await via.open('streamable-http'), { era, revision, id });
}

function requestDoor(session: Session, baseMethod: string, control: Exchange, where = ''): Door {
  const isInSession = session.id !== undefined || session.transport.name === 'http+sse';
  return {
    kind: 'request',
    era: session.era,
    isInSession,
    control,
    async send({ via, ...defect }, method = baseMethod) {
      const note = where + defect.note + (isInSession && defect.as ? ', in a session that our token opened' : '');
      return (await sessionVia(via, session)).send({ method, ...defect, note });
    },
  };
}

function handshakeDoor({ connector, initialize }: HttpServer): Door {
  return {
    kind: 'handshake',
    era: 'legacy',
    isInSession: false,
    control: initialize,
    async send({ as, via = connector, ...defect }) {
      const session = await via.open('streamable-http', { as });
      return session.offer(NEWEST_LEGACY, defect).finally(() => void session.close());
    },
  };
}

function sendWithoutBody(
  live: HttpServer,
  session: Session | undefined,
  { as = 'token', headers, via: { http, endpoint } = live.connector }: Partial<Defect>,
  request: Pick<HttpRequest, 'verb' | 'label' | 'headersOnly' | 'timeoutMs' | 'origin'>,
): Promise<Exchange> {
  return http.send({
    ...request,
    url: endpoint.kind === 'http' ? endpoint.url : live.url,
    as,
    headers: { ...(request.verb === 'GET' && { accept: 'text/event-stream' }), ...session?.headers, ...headers },
    needsNoControl: !request.origin,
  });
}

type Origin = HttpRequest['origin'];

/**
 * A refused probe may have to go again, and by then its session may have ended or hold a stream. So it goes through
 * the door once more. Only the first time has an `origin`, which asks for a control.
 */
function repeatable(
  { session }: HttpServer,
  send: (defect: Defect, origin?: Origin) => Promise<Exchange | Verdict>,
): Door['send'] {
  return async (defect) => {
    const repeat = (): Promise<Exchange | undefined> =>
      send(defect).then((sent) => (sent instanceof Exchange ? sent : undefined));
    const probe = await send(defect, { session, repeat });
    return probe instanceof Exchange ? probe : halt(probe);
  };
}

/** Only the status and the headers are read, and then the stream is closed. */
function getStream(
  live: HttpServer,
  session: Session | undefined,
  defect: Partial<Defect>,
  options: Pick<HttpRequest, 'timeoutMs' | 'origin'>,
): Promise<Exchange> {
  const label = ['GET of the event stream', session && `on ${session.revision}`, defect.note].filter(Boolean).join(' ');
  return sendWithoutBody(live, session, defect, { verb: 'GET', label, headersOnly: true, ...options });
}

/** A session may have one stream at a time, and the server may not have seen the last one close. */
async function getOwnStream(live: HttpServer, session: Session, defect: Defect, origin: Origin): Promise<Exchange> {
  const first = await getStream(live, session, defect, { origin });
  if (first.status !== 409 || session.id === undefined) return first;
  const spare = await live.connector.open('streamable-http');
  const handshake = await spare.initialize(session.revision);
  const second = handshake.isServed ? await getStream(live, spare, defect, { origin }) : first;
  void spare.close();
  return second;
}

function waitForStream({ base, connector }: HttpServer): number {
  return Math.min(connector.context.timeoutMs, STREAM_HEADERS_WAIT_MS + 4 * (base.endedAt - base.sentAt));
}

function isHeldOpen({ failure, wasSentAgain, status = 0 }: Exchange): boolean {
  return failure?.kind === 'timeout' && !wasSentAgain && status < 300;
}

function doubtAboutStream(control: Exchange, what: string): Verdict | undefined {
  const isUnclear = control.status === 409 || (leavesEraOpen(control) && control.status !== 501);
  return isUnclear ? doubtAbout(control, what) : undefined;
}

/** A limiter or a firewall may answer so, in words that we do not know. One such refusal rules out no door. */
async function askForDoor(sendControl: () => Promise<Exchange>): Promise<Exchange> {
  const first = await sendControl();
  return (first.status === 400 || first.status === 403) && !first.is('unanswered') ? sendControl() : first;
}

/** A stream may open only to carry an error, so its first message is read, where one comes. */
async function findSubscription(live: HttpServer): Promise<Finding> {
  const call = { ...LISTEN, endsAtFirstMessage: true };
  const control = await askForDoor(() =>
    live.session.send({ ...call, timeoutMs: waitForStream(live), needsNoControl: true }),
  );
  const headersOnly = isHeldOpen(control);
  if (!gotThrough(control) && !headersOnly) return doubtAboutStream(control, 'subscriptions');
  const send: Door['send'] = async ({ via, ...defect }) =>
    (await sessionVia(via, live.session)).send({ ...call, headersOnly, ...defect });
  return { kind: 'subscription', era: 'modern', isInSession: false, control, send };
}

async function findStream(live: HttpServer, session: Session): Promise<Finding> {
  const control = await askForDoor(() => getStream(live, session, {}, { timeoutMs: waitForStream(live) }));
  if (gotThrough(control) || isHeldOpen(control)) {
    const send = repeatable(live, (defect, origin) => getOwnStream(live, session, defect, origin));
    return { kind: 'stream', era: session.era, isInSession: session.id !== undefined, control, send };
  }
  return doubtAboutStream(control, 'a stream');
}

/** Other checks listen in the shared session, so the stream is tried in another. */
async function findStreamBeside(live: HttpServer): Promise<Finding> {
  if (live.session.id === undefined) return findStream(live, live.session);
  const { session, handshake } = await live.openSession();
  return handshake && !handshake.isServed ? doubtAbout(handshake, 'a stream') : findStream(live, session);
}

async function sessionToEnd({ connector }: HttpServer): Promise<Session | Verdict> {
  const session = await connector.open('streamable-http');
  const opening = await session.offer(NEWEST_LEGACY, { note: 'for a session to end' });
  return session.id === undefined ? doubtAbout(opening, 'DELETE') : session;
}

function endSession(live: HttpServer, session: Session, defect: Partial<Defect>, origin?: Origin): Promise<Exchange> {
  const label = ['DELETE of a session that our token opened', defect.note].filter(Boolean).join(' ');
  return sendWithoutBody(live, session, defect, { verb: 'DELETE', label, origin });
}

/** Probes take turns at one spare session, since a server may pay for each with a process. */
async function findEnding(live: HttpServer): Promise<Finding> {
  if (live.initialize.headers['mcp-session-id'] === undefined) return undefined;
  const first = await sessionToEnd(live);
  if ('status' in first) return first;
  const control = await askForDoor(() => endSession(live, first, {}));
  if (!gotThrough(control))
    return leavesEraOpen(control) && control.status !== 501 ? doubtAbout(control, 'DELETE') : undefined;
  let spare: Session | Verdict | undefined = await sessionToEnd(live);
  if ('status' in spare) return spare;

  let wasTried = false;
  const endSpare = async (defect: Defect, origin: Origin): Promise<Exchange | Verdict> => {
    spare ??= await sessionToEnd(live);
    if ('status' in spare) return spare;
    const probe = await endSession(live, spare, defect, origin);
    // The server may have dropped the session when it refused an earlier probe.
    const mayBeGone = wasTried && probe.status === 404;
    wasTried = !mayBeGone && !gotThrough(probe);
    if (mayBeGone) void spare.close();
    if (!wasTried) spare = undefined;
    return mayBeGone ? endSpare(defect, origin) : probe;
  };
  const inTurn = pLimit(1);
  const send = repeatable(live, (defect, origin) => inTurn(endSpare, defect, origin));
  return { kind: 'ending', era: 'legacy', isInSession: true, control, send };
}

async function findLegacyDoors(live: HttpServer, scan: Scan): Promise<Finding[]> {
  const session = await scan.get(legacySession);
  const [side, stream] = await Promise.all([scan.get(legacySide), session && findStream(live, session)]);
  const doubt = doubtAboutLegacySide(live, side);
  if (!side) return [doubt];
  const requests = doubt ?? requestDoor(side.session, side.method, side.control, `on ${side.session.revision} `);
  return [handshakeDoor(live), requests, stream];
}

function sharedStreamDoor(live: HttpServer): Door {
  const { opening } = live.session.transport as EventStreamLink;
  const send = repeatable(live, (defect, origin) => getStream(live, undefined, defect, { origin }));
  return { kind: 'stream', era: 'legacy', isInSession: false, control: opening, send };
}

async function findOtherDoors(live: HttpServer, scan: Scan): Promise<Finding[]> {
  // There, `initialize` is a post like any other.
  if (live.transport === 'http+sse') return [sharedStreamDoor(live)];
  if (live.era === 'legacy')
    return [handshakeDoor(live), ...(await Promise.all([findStreamBeside(live), findEnding(live)]))];
  const streams = [findStream(live, live.session), findSubscription(live)];
  return (await Promise.all([findLegacyDoors(live, scan), ...streams, findEnding(live)])).flat();
}

/** The doors of an HTTP server. Their sessions end with the scan. */
export const doors = source({
  needs: { httpServer },
  async collect({ httpServer: live }, scan): Promise<Doors> {
    const main = requestDoor(live.session, live.baseMethod, live.base);
    const found = [main, ...(await findOtherDoors(live, scan))].filter((finding) => finding !== undefined);
    return {
      served: found.filter((finding) => 'kind' in finding),
      unread: found.filter((finding) => 'status' in finding),
    };
  },
});

/** All but the base request, and with `server/discover`, which needs no token but is still no place for any origin. */
export const doorsBesideBase = source({
  needs: { httpServer, doors },
  collect({ httpServer: { era, baseMethod, opening, session }, doors: { served, unread } }): Doors {
    const hasDiscovery = era === 'modern' && baseMethod !== DISCOVER && opening.isServed;
    return { served: [...served.slice(1), ...(hasDiscovery ? [requestDoor(session, DISCOVER, opening)] : [])], unread };
  },
});
