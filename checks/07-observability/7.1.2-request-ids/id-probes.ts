/** The requests of 7.1.2. Each runs in a session that no other probe needs afterwards, since a bad id can wreck one. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  activeTool,
  type Comparison,
  type Exchange,
  halt,
  INPUT,
  isObject,
  mcp,
  modernEra,
  optional,
  probes,
  requireAnswer,
  requireServed,
  type Server,
  server,
  source,
  undecided,
} from '../../../src/check.ts';

/** On a shared channel: how long after a later request was answered an id counts as swallowed. */
const SILENCE_MS = 300;
/** For a call to reach its tool, and for a server to notice that a response has gone out. */
const SETTLE_MS = 100;

async function sendBadIds(live: Server, session: mcp.Session, ids: unknown[]): Promise<Comparison[]> {
  const method = live.baseMethod;
  const calls = ids.map((id) => ({ method, id, note: `with the id ${JSON.stringify(id)}` }));
  if (live.transport === 'streamable-http') {
    const [control, ...sent] = await Promise.all([
      session.send({ method }),
      ...calls.map((call) => session.send(call)),
    ]);
    requireServed(control);
    return sent.map((probe) => ({ control, probe }));
  }
  // Here silence is an answer, once a request sent later has been served.
  const held = calls.map((call) => session.hold(call));
  const control = await session.send({ method, note: 'sent after it' });
  await Promise.all(held.map((pending) => pending.staysOpenFor(SILENCE_MS).then(() => pending.end())));
  requireServed(control);
  return held.map(({ exchange }) => ({ control, probe: exchange }));
}

export const badIds = source({
  needs: { server },
  collect: ({ server: live }) =>
    probes.inOwnSession(live, async (session) => {
      // One after the other: an error without an id could not be traced to its request.
      const [nullId] = (await sendBadIds(live, session, [null])) as [Comparison];
      return { nullId, illTyped: await sendBadIds(live, session, [true, {}, 1.5]) };
    }),
});

export interface Collision extends Comparison {
  held: Exchange;
  /** It went over HTTP with no session, so only a credential can name its sender. */
  isStateless: boolean;
}

/** Undefined if the first request did not stay open throughout. */
async function collideWith(
  pending: mcp.PendingRequest,
  live: Server,
  session: mcp.Session,
): Promise<Collision | undefined> {
  const method = live.baseMethod;
  const held = pending.exchange;
  try {
    const control = await session.send({ method, note: 'with a fresh id' });
    requireServed(control);
    if (!held.isOpen) return undefined;
    const shape = Object.keys(control.result ?? {});
    const probe = await session.send({
      method,
      id: held.id,
      note: 'with the id in flight',
      claims: ({ result }) => !isObject(result) || shape.every((key) => key in result),
    });
    requireAnswer(probe);
    // If it was served, the first request might have ended a moment before, with its answer still on the way.
    if (probe.isServed && held.request?.method === 'tools/call') await pending.staysOpenFor(SETTLE_MS);
    else if (probe.isServed) await session.send({ method, note: 'sent after it' });
    const isStateless = live.transport === 'streamable-http' && session.id === undefined;
    return held.isOpen ? { control, probe, held, isStateless } : undefined;
  } finally {
    await session.cancel(pending);
  }
}

const collisionWithListen = source({
  needs: { server, modernEra },
  collect: ({ server: live }) =>
    probes.inOwnSession(live, async (session) => {
      const pending = await probes.listen(session, { note: 'held open' });
      if (probes.isAcknowledged(pending.exchange)) return collideWith(pending, live, session);
      await session.cancel(pending);
      requireAnswer(pending.exchange);
      return undefined;
    }),
});

export const collision = source({
  needs: { server, listened: optional(collisionWithListen), tool: optional(activeTool('slow')) },
  async collect({ server: live, listened, tool }): Promise<Collision> {
    if (listened) return listened;
    const why = 'Nothing could be held in flight without running a tool.';
    if (!tool) halt(undecided(why, INPUT.tool('slow'), live.opening));
    const found = await probes.inOwnSession(live, async (session) => {
      const pending = session.hold(tool.call({ note: 'held open' }));
      if (await pending.staysOpenFor(SETTLE_MS)) return collideWith(pending, live, session);
      requireServed(pending.exchange);
      return undefined;
    });
    const slower = `a slower ${INPUT.setting('tools.slow')}`;
    return found ?? halt(undecided(`${tool.name} ended too soon to collide with.`, slower));
  },
});

export const reusedId = source({
  needs: { server, modernEra },
  async collect({ server: { session, baseMethod: method } }): Promise<Comparison> {
    const id = mcp.newId();
    const control = await session.send({ method, id });
    requireServed(control);
    const again = { method, id, note: 'with an id already answered' };
    let probe = await session.send(again);
    if (probe.error?.code === mcp.CODE.invalidRequest) probe = await sleep(SETTLE_MS).then(() => session.send(again));
    requireAnswer(probe);
    return { control, probe };
  },
});
