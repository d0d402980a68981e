/** The legacy sessions of 5.2.2: the id of one of our own, in the hands of another caller. */
import {
  auth,
  type Comparison,
  type Exchange,
  type HttpServer,
  halt,
  httpServer,
  INPUT,
  mcp,
  notApplicable,
  probes,
  requireAnswer,
  requireKnownLegacySide,
  requireServed,
  source,
  sourcePerKey,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

export const issuesSessions = source({
  needs: { httpServer },
  collect({ httpServer: live }): HttpServer {
    if (live.transport === 'http+sse' || 'mcp-session-id' in live.initialize.headers) return live;
    requireKnownLegacySide(live);
    return halt(notApplicable('The server issues no session id.', live.initialize));
  },
});

/** A legacy session of our own, also on a server whose newest era has none. `control` is its first request. */
async function inLegacySession<T>(
  live: HttpServer,
  as: mcp.Identity,
  use: (control: Exchange, session: mcp.Session, method: string) => T | Promise<T>,
): Promise<T> {
  const session = await live.connector.open(live.transport, { as });
  try {
    const handshake = await session.initialize(mcp.agreedRevision(live.initialize) ?? live.session.revision);
    const method = live.baseMethod === 'server/discover' ? 'ping' : live.baseMethod;
    const note = as === 'token' ? 'in a session of our own' : "in the second identity's own session";
    return await use(handshake.isServed ? await session.send({ method, note }) : handshake, session, method);
  } finally {
    await session.close();
  }
}

function borrowSession(live: HttpServer, as: mcp.Identity, note: string): Promise<Comparison> {
  return inLegacySession(live, 'token', async (control, session, method) => {
    requireServed(control);
    const probe = await session.send({ method, as, note });
    // A session that has ended is a 404 for its owner too.
    const again = probe.status === 404 ? await session.send({ method, note: 'by its owner again' }) : control;
    requireAnswer(again);
    if (!again.isServed)
      halt(undecided(`${probe.description}, but then its owner was refused too.`, INPUT.attestation, probe, again));
    return { control, probe };
  });
}

export const sessionWithoutToken = source({
  needs: { live: issuesSessions },
  collect: ({ live }) => borrowSession(live, 'anonymous', 'with the session id and no token'),
});

export const sessionWithOtherToken = source({
  needs: { live: issuesSessions, twoIdentities: auth.twoIdentities },
  async collect({ live }) {
    const note = "with the first identity's session id and the second's token";
    const borrowed = await borrowSession(live, 'otherToken', note);
    const own = await inLegacySession(live, 'otherToken', (control) => control);
    requireAnswer(own);
    if (!own.isServed) halt(undecided(`${own.description}.`, `a working ${INPUT.otherToken}`, own));
    return { own, ...borrowed };
  },
});

/** The GET of a session's stream and its DELETE have handlers of their own, which may lack the guard of the POST. */
export const borrowedBeyondPost = sourcePerKey((as: 'anonymous' | 'otherToken') =>
  source({
    needs: { issuesSessions, doors: probes.doors, ...(as === 'otherToken' && { twoIdentities: auth.twoIdentities }) },
    async collect({ doors: { served, unread } }): Promise<{ sent: Comparison[]; unread: Verdict[] }> {
      const others = served.filter(({ kind, isInSession }) => kind !== 'request' && isInSession);
      const note = `with the first identity's session id and ${as === 'anonymous' ? 'no' : "the second's"} token`;
      return { sent: await probes.throughEveryDoor({ served: others }, { as, note }), unread };
    },
  }),
);
