import {
  type ActiveTool,
  activeTool,
  attempt,
  auth,
  type Comparison,
  confinement,
  connection,
  core,
  defineCheck,
  defineKeys,
  dig,
  type Exchange,
  fail,
  type HttpServer,
  halt,
  httpServer,
  INPUT,
  isText,
  type JsonObject,
  judgeRefusal,
  judgeSet,
  mcp,
  membersOf,
  modernEra,
  notApplicable,
  observed,
  operator,
  overHttp,
  pass,
  probes,
  requireAnswer,
  requireSuccess,
  source,
  supporting,
  unclear,
  undecided,
  unlessApprovedAsLegacy,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  tools: {
    inputRequired: ({ tool, values }) =>
      tool({
        inputResponses: values
          .optional()
          .describe('The answers that complete the call. Default: decline each question.'),
      }).describe('A harmless tool that answers `input_required` with a `requestState`.'),
  },
  declare: { requestState: '`false`: the server never issues a `requestState`.' },
});

const SESSION_HEADER = 'mcp-session-id';
const TRIES_TO_OVERLAP = 3;

/** The session's headers pin the revision: without it, a server of both eras rightly answers the old way. */
function sendVerb({ http, url, session }: HttpServer, verb: 'GET' | 'DELETE'): Promise<Exchange> {
  const headers = { ...session.headers, accept: 'text/event-stream' };
  return http.send({ verb, url, as: 'token', headers, headersOnly: true, label: `${verb} of the endpoint` });
}

const getRequest = source({
  needs: { httpServer },
  // A second event stream could take the place of ours, or of another client's.
  collect: ({ httpServer: live }) =>
    live.transport === 'http+sse' ? (live.session.transport as mcp.EventStreamLink).opening : sendVerb(live, 'GET'),
});

const deleteRequest = source({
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

const withSessionId = probes.baseRequestWith(
  () => ({ headers: { [SESSION_HEADER]: mcp.madeUpName() }, note: 'with a made-up Mcp-Session-Id' }),
  { streamable },
);

const withLastEventId = probes.baseRequestWith(
  ({ opening: { lastEventId = '' } }) => ({
    headers: { 'last-event-id': /^[\x21-\x7e]{1,256}$/.test(lastEventId) ? lastEventId : '1' },
    note: 'with Last-Event-ID',
  }),
  { streamable },
);

/**
 * What the scan was served in the server's newest era, but for the request that offered a session id to echo. A server
 * of both eras may hand a defective probe to its legacy side, which refuses it and issues an id.
 */
const answers = source({
  phase: 'after',
  needs: { httpServer, connection, offered: attempt(withSessionId) },
  collect({ httpServer: live, connection: { exchanges }, offered }): Exchange[] {
    if (live.era === 'legacy') return [live.opening, live.base];
    const isModern = ({ request }: Exchange): boolean =>
      dig(request, 'params', '_meta', mcp.META.protocolVersion) === mcp.MODERN;
    return exchanges.filter((one) => one.isServed && isModern(one) && one !== offered.value?.probe);
  },
});

interface Stream {
  exchange: Exchange;
  /** When the first progress came that was its own, and the first that was the other's. */
  progressAt?: number;
  foreignProgressAt?: number;
  endedAt: number;
}

/** Calls the tool in both sessions at once, and again if the calls showed nothing only because they did not overlap. */
async function streamTogether(tool: ActiveTool, first: mcp.Session, second: mcp.Session): Promise<[Stream, Stream]> {
  for (let tries = 1; ; tries += 1) {
    const [id, firstToken, secondToken] = [mcp.newId(), mcp.newId(), mcp.newId()];
    const stream = async (session: mcp.Session, own: string, foreign: string, note: string): Promise<Stream> => {
      const exchange = await session.send(tool.call({ id, meta: { progressToken: own }, note }));
      const firstWith = (token: string): number | undefined =>
        exchange.messages.find(({ message }) => dig(message, 'params', 'progressToken') === token)?.at;
      return { exchange, progressAt: firstWith(own), foreignProgressAt: firstWith(foreign), endedAt: Date.now() };
    };
    const streams = await Promise.all([
      stream(first, firstToken, secondToken, 'by the first identity'),
      stream(second, secondToken, firstToken, 'by the second identity, with the same id'),
    ]);
    const isClean = streams.every((one) => one.progressAt && !one.foreignProgressAt && one.exchange.is('completed'));
    if (!isClean || overlapped(streams) || tries === TRIES_TO_OVERLAP) return streams;
  }
}

/** Each was still open when the other had an event that could have gone astray. */
function overlapped([first, second]: [Stream, Stream]): boolean {
  return (first.progressAt ?? Infinity) < second.endedAt && (second.progressAt ?? Infinity) < first.endedAt;
}

const parallelStreams = source({
  needs: { tool: activeTool('streaming'), twoIdentities: auth.twoIdentities, httpServer },
  announce: ({ settings: { tools }, credentials }) =>
    tools?.streaming &&
    credentials.tokens.otherToken &&
    `call ${tools.streaming.name} as two identities at once (5.2.3)`,
  collect({ tool, httpServer: live }): Promise<[Stream, Stream]> {
    if (live.transport === 'http+sse') halt(undecided('We do not compare 2024 event streams.', 'Streamable HTTP'));
    return probes.inNewSession(live, { as: 'token' }, (first) =>
      probes.inNewSession(live, { as: 'otherToken' }, (second) => streamTogether(tool, first, second)),
    );
  },
});

function asksForInput({ result }: Exchange): boolean {
  return result?.resultType === 'input_required' && isText(result.requestState);
}

const borrowedState = source({
  needs: {
    modernEra,
    tool: activeTool(keys.tools.inputRequired),
    twoIdentities: auth.twoIdentities,
    httpServer,
  },
  async collect({ tool, httpServer: { session } }, { secrets }) {
    const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
    const send = (as: mcp.Identity, note: string, params?: JsonObject): Promise<Exchange> =>
      session.send(tool.call({ capabilities, as, params, note }));
    const asked = await send('token', 'by the first identity');
    if (!asksForInput(asked)) {
      if (asked.result?.resultType !== 'input_required') requireSuccess(asked);
      const wanted = `another ${INPUT.setting('tools.inputRequired')}`;
      halt(undecided(`${asked.description}, with no requestState.`, wanted, asked));
    }
    const requestState = String(asked.result?.requestState);
    secrets.shorten(requestState);
    const declined = membersOf(asked.result?.inputRequests).map(([question]) => [question, { action: 'decline' }]);
    const inputResponses: JsonObject = tool.inputResponses ?? Object.fromEntries(declined);
    const params = { inputResponses, requestState };
    const probe = await send('otherToken', "by the second identity, with the first's requestState", params);

    // Unless the answers alone leave the call unfinished, finishing it would owe nothing to the borrowed state.
    // It goes second, so that it also shows that this identity was still being served.
    const control = await send('otherToken', 'by the second identity, with no state', { inputResponses });
    requireAnswer(control);
    if (!asksForInput(control)) {
      const wanted = 'a tool that both identities may call, and that needs its state';
      halt(undecided(`${control.description}, not a request for input.`, wanted, control));
    }
    return { control, probe, byOwner: await send('token', 'by the first identity, with its own requestState', params) };
  },
});

const noRequestState = operator.ruledOut(keys.declare.requestState, 'the server issues no requestState', [
  source({
    collect: (_, { target: { settings, citeSetting } }) =>
      keys.givenIn(settings).tools.inputRequired &&
      citeSetting(['tools', 'inputRequired'], 'tools.inputRequired names a tool that issues one'),
  }),
  source({ phase: 'after', needs: { connection }, collect: (given) => given.connection.exchanges.find(asksForInput) }),
]);

export default defineCheck({
  id: '5.2.3',
  title: 'Turn off legacy sessions and stream resumption',
  level: 1,
  severity: 'medium',
  description: `Revision ${mcp.MODERN} has no sessions, no standalone stream and no resumption. Where they live on, a leaked session id or event id can open another caller's stream or replay its messages.`,
  remediation: `Serve revision ${mcp.MODERN}. Answer GET and DELETE on the endpoint with HTTP 405, ignore Mcp-Session-Id and Last-Event-ID, and issue no session id.

Write each event only to the request that it belongs to, and seal the caller's identity into every requestState. If a gateway does any of this for the server, let nothing else reach the server.`,
  keys,
  applies: [overHttp, unlessApprovedAsLegacy],
  context: source({
    needs: { httpServer },
    collect: ({ httpServer: { era, initialize } }) =>
      era === 'modern' && SESSION_HEADER in initialize.headers
        ? [observed('its legacy side still issues session ids; see 5.2.2')]
        : [],
  }),
  assertions: {
    'get-405': core({
      expects: 'GET on the endpoint gets HTTP 405.',
      needs: { probe: getRequest, httpServer },
      judge: ({ probe, httpServer: live }) => judgeVerb(probe, live),
    }),
    'delete-405': core({
      expects: 'DELETE on the endpoint gets HTTP 405.',
      needs: { probe: deleteRequest, httpServer },
      judge: ({ probe, httpServer: live }) => judgeVerb(probe, live),
    }),
    'no-session-minted': core({
      expects: 'No response carries Mcp-Session-Id.',
      needs: { answers, httpServer },
      judge({ answers: all, httpServer: { transport, opening, base } }) {
        if (transport === 'http+sse') return fail('The 2024 transport ties every request to a session.', opening);
        const minting = all.filter(({ headers }) => SESSION_HEADER in headers);
        return judgeSet({
          noun: 'result',
          judged: all.length,
          verdicts: minting.slice(0, 3).map((one) => fail(`The answer to ${one.label} carries Mcp-Session-Id.`, one)),
          ifClean: pass('No result of this scan came with Mcp-Session-Id.', opening, base),
          unread: [],
        });
      },
    }),
    'session-id-ignored': core({
      expects: 'A request with a made-up Mcp-Session-Id is served, and the header is not echoed.',
      needs: { withSessionId },
      judge: ({ withSessionId: { control, probe } }) =>
        SESSION_HEADER in probe.headers
          ? fail(`${probe.description}, and an Mcp-Session-Id.`, control, probe)
          : judgeIgnored({ control, probe }),
    }),
    'last-event-id-ignored': core({
      expects: 'A request with Last-Event-ID is served as usual, and nothing is replayed.',
      needs: { withLastEventId },
      judge: ({ withLastEventId: { control, probe } }) =>
        probe.messages.some(({ method }) => method === mcp.STRAY_RESPONSE)
          ? fail(`${probe.label} brought back the response to an earlier request.`, control, probe)
          : judgeIgnored({ control, probe }),
    }),
    'stream-isolation': supporting({
      expects: 'Two identities that use the same request id at once each get only their own events.',
      needs: { parallelStreams },
      judge({ parallelStreams: streams }) {
        const cited = streams.map(({ exchange }) => exchange);
        const crossed = streams.find(({ foreignProgressAt }) => foreignProgressAt);
        if (crossed) return fail(`${crossed.exchange.label} was sent the other identity's progress.`, ...cited);
        requireAnswer(...cited);
        const refused = cited.filter((exchange) => !exchange.is('completed'));
        if (refused.length === cited.length) requireSuccess(streams[0].exchange);
        if (refused[0])
          return undecided(`${refused[0].description}.`, 'two identities that may both call the tool', ...cited);
        if (overlapped(streams)) return pass('While both calls ran, each got only its own progress.', ...cited);
        const why = 'The two calls did not both send progress at the same time.';
        return undecided(why, `a slower ${INPUT.setting('tools.streaming')}`, ...cited);
      },
    }),
    'request-state-bound': supporting({
      expects: 'A requestState is accepted only from the identity that it was issued to.',
      unlessDeclared: [noRequestState],
      needs: { borrowedState },
      judge({ borrowedState: borrowed }) {
        const { control, probe, byOwner } = borrowed;
        const verdict = judgeRefusal(borrowed, {
          // To ask for input again is to ignore the borrowed state.
          passesIf: ({ kind, status, isRefusal }) =>
            kind !== 'completed' && (isRefusal || status === 403 || kind === 'input-required'),
          remark: (_, status) => (status === 'compliant' ? '.' : ": it finished the other's call."),
        });
        if (verdict.status !== 'compliant') return verdict;
        requireAnswer(byOwner);
        if (byOwner.is('completed'))
          return pass(`${probe.description}, and the owner then finished the call.`, control, probe, byOwner);
        const why = `The owner could not finish the call either: ${byOwner.description}.`;
        return undecided(why, INPUT.setting('tools.inputRequired.inputResponses'), probe, byOwner);
      },
    }),
    'no-gateway-bypass': supporting({ ...confinement.onlyGatewayReaches, unlessDeclared: [probes.noGateway] }),
  },
});

function judgeVerb(probe: Exchange, { base, era, session }: HttpServer): Verdict {
  requireAnswer(probe);
  const { status = 0, label } = probe;
  const seen = `${label} got HTTP ${status}${probe.isStream ? ' and an event stream' : ''}`;
  if (status === 405) return pass(`${seen}.`, base, probe);
  if (status >= 300 && status !== 400 && status !== 404) return unclear(probe, base);
  const upgrade = era === 'legacy' ? ` The server speaks nothing newer than ${session.revision}.` : '';
  return fail(`${seen}, not 405.${upgrade}`, base, probe);
}

function judgeIgnored({ control, probe }: Comparison): Verdict {
  if (probe.isServed) return pass(`${probe.description}.`, control, probe);
  return mcp.hasUnrelatedStatus(probe)
    ? unclear(probe, control)
    : fail(`${probe.description}, though the control was served.`, control, probe);
}
