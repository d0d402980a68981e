/** The verbs and headers of the legacy transport, sent to a server that should have dropped them. */
import {
  attempt,
  connection,
  type Exchange,
  type HttpServer,
  halt,
  httpServer,
  mcp,
  notApplicable,
  probes,
  requireAnswer,
  source,
  undecided,
} from '../../../src/check.ts';

export const SESSION_HEADER = 'mcp-session-id';

/** The session's headers pin the revision: without it, a server of both eras rightly answers the old way. */
function sendVerb({ http, url, session }: HttpServer, verb: 'GET' | 'DELETE'): Promise<Exchange> {
  const headers = { ...session.headers, accept: 'text/event-stream' };
  return http.send({ verb, url, as: 'token', headers, headersOnly: true, label: `${verb} of the endpoint` });
}

export const getRequest = source({
  needs: { httpServer },
  // A second event stream could take the place of ours, or of another client's.
  collect: ({ httpServer: live }) =>
    live.transport === 'http+sse' ? (live.session.transport as mcp.EventStreamLink).opening : sendVerb(live, 'GET'),
});

export const deleteRequest = source({
  phase: 'disruptive',
  needs: { httpServer, get: getRequest },
  collect({ httpServer: live, get }) {
    if (live.era === 'modern' && get.status === 405) return sendVerb(live, 'DELETE');
    if (live.era === 'modern') requireAnswer(get);
    const why = "DELETE was not sent: on a server that may keep sessions, it could end other clients'.";
    return halt(undecided(why, `a ${mcp.MODERN} server that answers GET with 405`, get));
  },
});

const streamable = source({
  needs: { httpServer },
  collect({ httpServer: { transport, opening } }) {
    if (transport === 'http+sse') halt(notApplicable('The 2024 transport has no such header.', opening));
  },
});

export const withSessionId = probes.baseRequestWith(
  () => ({ headers: { [SESSION_HEADER]: mcp.madeUpName() }, note: 'with a made-up Mcp-Session-Id' }),
  { streamable },
);

export const withLastEventId = probes.baseRequestWith(
  ({ opening: { lastEventId = '' } }) => ({
    headers: { 'last-event-id': /^[\x21-\x7e]{1,256}$/.test(lastEventId) ? lastEventId : '1' },
    note: 'with Last-Event-ID',
  }),
  { streamable },
);

/**
 * What got a result or HTTP 200 in the server's newest era, but for the request that offered a session id to echo. A server
 * of both eras may hand a defective probe to its legacy side, which refuses it and issues an id.
 */
export const answers = source({
  phase: 'after',
  needs: { httpServer, connection, offered: attempt(withSessionId) },
  collect({ httpServer: live, connection: { exchanges }, offered }): Exchange[] {
    if (live.era === 'legacy') return [live.opening, live.base];
    const reachedHandler = (one: Exchange): boolean => one.isServed || (one.status === 200 && !one.is('unanswered'));
    return exchanges.filter((one) => reachedHandler(one) && probes.isModern(one) && one !== offered.value?.probe);
  },
});
