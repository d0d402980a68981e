/** Requests with an Origin header. */
import {
  type Comparison,
  halt,
  httpServer,
  isLoopback,
  mcp,
  notApplicable,
  observed,
  offers,
  optional,
  probes,
  source,
  type Verdict,
} from '../../../src/check.ts';
import { type AllowedOrigins, allowedOrigins, configuredOrigins, MAX_ORIGINS_TRIED } from './allowed-list.ts';
import * as origins from './origins.ts';

const FOREIGN = 'with a foreign Origin';

export interface OriginProbe extends Comparison {
  origin: string;
}

type Side = Pick<probes.Backend, 'session' | 'baseMethod' | 'base'>;

async function sendFrom(live: Side, origin: string, changes: Partial<mcp.Call> = {}): Promise<OriginProbe> {
  const headers = { origin, ...changes.headers };
  const call = { method: live.baseMethod, note: `with Origin ${origin}`, ...changes, headers };
  return { origin, control: live.base, probe: await live.session.send(call) };
}

/** A doubt about one door holds back a pass, and hides no breach at another. */
function unlessInDoubt(sent: OriginProbe[], doubt: Verdict | undefined): OriginProbe[] {
  return doubt && !sent.some(({ probe }) => probes.gotThrough(probe)) ? halt(doubt) : sent;
}

/** A server of both eras may compare origins in another way in each. */
const inEachEra = source({
  needs: { httpServer, side: probes.legacySide },
  collect:
    ({ httpServer: live, side }) =>
    async (send: (side: Side, where: string) => Promise<OriginProbe>[]): Promise<OriginProbe[]> => {
      const doubt = probes.doubtAboutLegacySide(live, side);
      const legacy =
        side && !doubt
          ? send({ session: side.session, baseMethod: side.method, base: side.control }, `on ${side.session.revision} `)
          : [];
      return unlessInDoubt(await Promise.all([...send(live, ''), ...legacy]), doubt);
    },
});

/** A stream often has a route of its own, which may compare origins in another way. */
const atStreams = source({
  needs: { doors: probes.doorsBesideBase },
  collect: ({ doors: { served, unread } }) => ({
    async open(this: void, origin: string, note: string, headers = {}): Promise<OriginProbe[]> {
      const streams = served.filter(({ kind }) => kind === 'stream' || kind === 'subscription');
      const sent = await probes.throughEveryDoor({ served: streams }, { headers: { origin, ...headers }, note });
      return sent.map((comparison) => ({ ...comparison, origin }));
    },
    unread,
  }),
});

function madeUpHost(): string {
  return `${mcp.madeUpName()}.invalid`;
}

export const fromForeignOrigin = source({
  needs: { httpServer },
  collect: ({ httpServer: live }) => sendFrom(live, `https://${madeUpHost()}`, { marked: true, note: FOREIGN }),
});

/** Tool calls often have a handler of their own. The name is made up, so that none runs. */
const atToolCall = source({
  needs: { httpServer },
  async collect({ httpServer: live }): Promise<OriginProbe[]> {
    const call = { method: 'tools/call', params: { name: mcp.madeUpName(), arguments: {} }, note: FOREIGN };
    return offers(live, 'tools') ? [await sendFrom(live, `https://${madeUpHost()}`, call)] : [];
  },
});

/** The base request does not wait for these to be found. */
export const atOtherDoors = source({
  needs: { doors: probes.doorsBesideBase, atToolCall },
  async collect({ doors: { served, unread }, atToolCall: calls }) {
    const defect = { headers: { origin: `https://${madeUpHost()}` }, note: FOREIGN };
    return { sent: [...(await probes.throughEveryDoor({ served }, defect)), ...calls], unread };
  },
});

export function sampleOf(entry: origins.OriginEntry): string | undefined {
  return entry.kind === 'origin' ? entry.text : origins.exampleOf(entry)?.origin;
}

export const fromAllowedOrigins = source({
  needs: { list: allowedOrigins, httpServer },
  collect({ list, httpServer: live }): Promise<OriginProbe[]> {
    if (list.entries.length === 0 && !list.unreadable)
      halt(notApplicable('The list of allowed origins is empty.', list));
    return Promise.all(list.tried.flatMap((entry) => sampleOf(entry) ?? []).map((origin) => sendFrom(live, origin)));
  },
});

function nearMissesOf(
  list: AllowedOrigins | undefined,
  configured: (origins.OriginEntry | undefined)[],
  endpoint: URL,
): string[] {
  // The server's own origin and localhost are the likeliest to be allowed without a word.
  const always = [...new Set([endpoint, new URL('http://localhost')].map(origins.withForeignEnding)), 'null'];
  if (!list) return always;
  const alike = list.tried.flatMap(origins.lookAlikesOf);
  const unapproved = configured
    .flatMap((entry) => (entry && sampleOf(entry)) ?? [])
    .filter((origin) => !origins.allowsOrigin(list.entries, origin))
    .slice(0, MAX_ORIGINS_TRIED);
  return [
    ...new Set([
      ...unapproved,
      ...alike,
      ...origins.localPagesBeyond(list.entries),
      origins.UNLISTED_EXTENSION,
      ...always,
    ]),
  ].filter((origin) => !origins.allowsOrigin(list.entries, origin) && !origins.isOwnOrigin(origin, endpoint));
}

export const fromNearMisses = source({
  needs: { httpServer, inEachEra, atStreams, list: optional(allowedOrigins), setTo: optional(configuredOrigins) },
  async collect({ httpServer: live, inEachEra: send, atStreams: { open }, list, setTo }) {
    const nearMisses = nearMissesOf(list, setTo?.value ?? [], live.url);
    const alike = list?.tried.slice(0, 1).flatMap(origins.lookAlikesOf) ?? [];
    const sent = await Promise.all([
      send((side, where) =>
        nearMisses.map((origin) => sendFrom(side, origin, { note: `${where}with Origin ${origin}` })),
      ),
      ...alike.filter((origin) => nearMisses.includes(origin)).map((origin) => open(origin, `with Origin ${origin}`)),
    ]);
    return sent.flat();
  },
});

/** Not applicable unless the server is declared local or is reached on loopback. */
export const mayBeLocal = source({
  collect(_, { target: { settings, endpoint } }) {
    if (settings.declare?.local || endpoint?.kind !== 'http' || isLoopback(endpoint.url)) return;
    halt(notApplicable('The server is not local.', observed('its URL is not on loopback')));
  },
});

export const asAfterRebinding = source({
  needs: { mayBeLocal, httpServer, inEachEra, atStreams },
  async collect({ httpServer: live, inEachEra: send, atStreams: { open, unread } }) {
    const { protocol, port } = live.url;
    const host = madeUpHost() + (port && `:${port}`);
    const [origin, note] = [`${protocol}//${host}`, 'with a foreign Host and the same Origin'];
    const sent = await Promise.all([
      send((side, where) => [sendFrom(side, origin, { headers: { host }, note: where + note })]),
      open(origin, note, { host }),
    ]);
    return unlessInDoubt(sent.flat(), unread[0]);
  },
});

export const foreignAtBackend = source({
  needs: { backend: probes.backend, httpServer, doors: probes.doorsBesideBase },
  async collect({ backend: direct, httpServer: { transport }, doors: { served, unread } }) {
    const [origin, note] = [`https://${madeUpHost()}`, `${FOREIGN} ${probes.AT_BACKEND}`];
    const others = served.filter(({ kind }) => transport !== 'http+sse' || kind === 'stream');
    const [main, sent] = await Promise.all([
      sendFrom(direct, origin, { note }),
      probes.throughEveryDoor({ served: others }, { headers: { origin }, note, via: direct.connector }),
    ]);
    return { main, sent, unread };
  },
});
