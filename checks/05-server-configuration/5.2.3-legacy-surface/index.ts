import {
  type Comparison,
  confinement,
  core,
  defineCheck,
  type Exchange,
  fail,
  type HttpServer,
  httpServer,
  INPUT,
  judgeRefusal,
  judgeSet,
  mcp,
  observed,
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
} from '../../../src/check.ts';
import { answers, deleteRequest, getRequest, SESSION_HEADER, withLastEventId, withSessionId } from './probes.ts';
import { borrowedState, keys, noRequestState } from './request-state.ts';
import { overlapped, parallelStreams } from './streams.ts';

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
          noun: 'answer',
          judged: all.length,
          verdicts: minting.slice(0, 3).map((one) => fail(`The answer to ${one.label} carries Mcp-Session-Id.`, one)),
          ifClean: pass('No answer of this scan came with Mcp-Session-Id.', opening, base),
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
