/** The doors of a server as another caller would use them: where it can, that caller opens a session of its own. */

import { source } from '../../define/source.ts';
import { dig } from '../../model/json.ts';
import { errored, type Verdict } from '../../model/verdict.ts';
import { type Call, madeUpName } from '../../protocol/call.ts';
import type { Connector } from '../../protocol/connector.ts';
import type { EventStreamLink } from '../../protocol/event-stream-link.ts';
import type { Exchange } from '../../protocol/exchange.ts';
import type { Identity } from '../../protocol/http.ts';
import { LIST_METHODS } from '../../protocol/pagination.ts';
import { NEWEST_LEGACY } from '../../protocol/revisions.ts';
import type { Session } from '../../protocol/session.ts';
import { sampleReads } from '../catalog/reads.ts';
import { sendRead } from '../catalog/trials.ts';
import { type Door, doors } from '../probes/doors.ts';
import { legacyBaseMethod } from '../probes/legacy-side.ts';
import { TASKS_EXTENSION } from '../server/eras.ts';
import { type HttpServer, httpServer, offers } from '../server/server.ts';

export interface Entrance {
  control: Exchange;
  /** A stream, a DELETE, or a request in our own session. A refusal there may speak of the session, and not of the token. */
  isInner?: boolean;
  /** It goes the usual way, whatever connector is asked for. */
  hasFixedRoute?: boolean;
  /** It asks for an item that the server may refuse to anyone, so another refusal than the usual one is no breach. */
  mayBeRefused?: boolean;
  send(this: void, as: Identity, note: string, via?: Connector): Promise<Exchange>;
}

interface Opened {
  session: Session;
  /** The exchange with which the server refused to open it. */
  refusal?: Exchange;
}

async function shakeHands(session: Session, revision: string, note: string): Promise<Opened> {
  const handshake = await session.initialize(revision, { note, marked: true });
  return { session, refusal: handshake.isServed ? undefined : handshake };
}

/** A session for another caller, in the server's newest era. */
export async function sessionFor(live: HttpServer, as: Identity, note: string, via = live.connector): Promise<Opened> {
  const session = await via.open(live.transport, { as });
  const { era, revision, id } = live.session;
  if (live.transport === 'http+sse') {
    const { opening, isOpened } = session.transport as EventStreamLink;
    return isOpened ? shakeHands(session, revision, note) : { session, refusal: opening };
  }
  return id === undefined
    ? { session: Object.assign(session, { era, revision }) }
    : shakeHands(session, revision, note);
}

/** A session for another caller, on the legacy side of a modern server. */
export async function legacySessionFor(
  live: Pick<HttpServer, 'connector'>,
  as: Identity,
  note: string,
  via = live.connector,
): Promise<Opened> {
  return shakeHands(await via.open('streamable-http', { as }), NEWEST_LEGACY, note);
}

/** An open `server/discover` or `ping` does not show that anything else is open. */
async function pastOpenMethods(method: string, send: (method: string) => Promise<Exchange>): Promise<Exchange> {
  const probe = await send(method);
  if (!probe.isServed || method.endsWith('/list')) return probe;
  const listing = await send('tools/list');
  return listing.is('unanswered') || listing.status === 401 || listing.status === 403 ? listing : probe;
}

async function askIn({ session, refusal }: Opened, baseMethod: string, note: string): Promise<Exchange> {
  const probe =
    refusal ?? (await pastOpenMethods(baseMethod, (method) => session.send({ method, note, marked: true })));
  void session.close();
  return probe;
}

/** The base request, or another list, in the server's newest era. */
export function mainEntrance(live: HttpServer, method = live.baseMethod, control = live.base): Entrance {
  return { control, send: async (as, note, via) => askIn(await sessionFor(live, as, note, via), method, note) };
}

/** A guard that goes by the method may cover the tools alone. */
const otherLists = source({
  needs: { httpServer },
  collect({ httpServer: live }) {
    const offered = (['prompts', 'resources', 'resourceTemplates'] as const).filter((kind) =>
      offers(live, kind === 'prompts' ? kind : 'resources'),
    );
    const methods = offered.map((kind) => LIST_METHODS[kind]).filter((method) => method !== live.baseMethod);
    return Promise.all(methods.map(async (method) => ({ method, control: await live.session.send({ method }) })));
  },
});

function completionFor({ method, params = {} }: Call): Call[] {
  if (method !== 'prompts/get') return [];
  const [name = madeUpName()] = Object.keys(params.arguments ?? {});
  const ref = { type: 'ref/prompt', name: params.name };
  return [{ method: 'completion/complete', params: { ref, argument: { name, value: '' } } }];
}

/** Or it may cover the lists, and miss what they list. The tool and the task are made up, so that none runs. */
const itemEntrances = source({
  needs: { httpServer, sampleReads },
  collect({ httpServer: live, sampleReads: reads }): Entrance[] {
    const toolCall = { method: 'tools/call', params: { name: madeUpName(), arguments: {} } };
    const completions = offers(live, 'completions') ? reads.flatMap(completionFor) : [];
    const hasTasks = offers(live, 'tasks') || dig(live.capabilities, 'extensions', TASKS_EXTENSION);
    const taskReads = hasTasks ? [{ method: 'tasks/get', params: { taskId: madeUpName() } }] : [];
    return [...reads, ...completions, ...taskReads, ...(offers(live, 'tools') ? [toolCall] : [])].map((call) => ({
      control: live.base,
      mayBeRefused: true,
      async send(as, note, via) {
        const { session, refusal } = await sessionFor(live, as, note, via);
        const probe = refusal ?? (await sendRead({ session }, { ...call, note, marked: true }));
        void session.close();
        return probe;
      },
    }));
  },
});

/** The base request on the legacy side of a modern server, after a handshake of the caller's own. */
function legacyEntrance(live: HttpServer, control: Exchange): Entrance {
  return {
    control,
    async send(as, note, via) {
      const opened = await legacySessionFor(live, as, note, via);
      return askIn(opened, legacyBaseMethod(live), `on ${opened.session.revision} ${note}`);
    },
  };
}

function entrancesAt(door: Door, live: HttpServer): Entrance[] {
  const { kind, control, isInSession } = door;
  // What is served after a handshake tells more than the handshake.
  if (kind === 'handshake') return live.era === 'modern' ? [legacyEntrance(live, control)] : [];
  if (kind !== 'request') return [{ control, isInner: true, send: (as, note, via) => door.send({ as, note, via }) }];
  if (control === live.base && !isInSession) return [];
  // A server that checks the token only at the handshake serves whoever skips that, or knows a session's id.
  const ask: Entrance['send'] = (as, note, via) =>
    pastOpenMethods(String(control.request?.method), (method) => door.send({ as, note, via }, method));
  return [{ control, isInner: isInSession, hasFixedRoute: live.transport === 'http+sse', send: ask }];
}

/** All but the main one. */
export const otherEntrances = source({
  needs: { httpServer, doors, otherLists, itemEntrances },
  collect: ({
    httpServer: live,
    doors: { served, unread },
    otherLists: lists,
    itemEntrances: items,
  }): { entrances: Entrance[]; unread: Verdict[] } => ({
    entrances: [
      ...served.flatMap((door) => entrancesAt(door, live)),
      ...lists.flatMap(({ method, control }) => (control.isServed ? mainEntrance(live, method, control) : [])),
      ...items,
    ],
    unread: [
      ...unread,
      ...lists.flatMap(({ control }) => (control.is('unanswered') ? errored(`${control.description}.`, control) : [])),
    ],
  }),
});
