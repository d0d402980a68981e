import {
  attempt,
  auth,
  type Comparison,
  type ConfigValue,
  core,
  type DenialTest,
  defineCheck,
  denialTest,
  durationOf,
  type Exchange,
  fail,
  type HttpServer,
  halt,
  httpServer,
  INPUT,
  isText,
  type JudgeWithoutToken,
  judgeHandles,
  mcp,
  notApplicable,
  operator,
  optional,
  overHttp,
  pass,
  quote,
  requireAnswer,
  requireKnownLegacySide,
  requireServed,
  source,
  supporting,
  unclear,
  undecided,
  type Verdict,
  withoutTokenJudge,
} from '../../../src/check.ts';
import { freshHandles, issuesHandles, keys, useByOther, useOfExpired, useWithoutToken } from './handle-probes.ts';

const NO_LIMIT = /^(?:never|none|off|forever|unlimited|inf(?:inite|inity)?)$/i;

const issuesSessions = source({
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
  use: (session: mcp.Session, control: Exchange) => Promise<T>,
): Promise<T> {
  const session = await live.connector.open(live.transport, { as });
  try {
    const handshake = await session.initialize(mcp.agreedRevision(live.initialize) ?? live.session.revision);
    const note = as === 'token' ? 'in a session of our own' : "in the second identity's own session";
    return await use(
      session,
      handshake.isServed ? await session.send({ method: legacyMethodOf(live), note }) : handshake,
    );
  } finally {
    await session.close();
  }
}

function legacyMethodOf({ baseMethod }: HttpServer): string {
  return baseMethod === 'server/discover' ? 'ping' : baseMethod;
}

function borrowSession(live: HttpServer, as: mcp.Identity, note: string): Promise<Comparison> {
  return inLegacySession(live, 'token', async (session, control) => {
    requireServed(control);
    const method = legacyMethodOf(live);
    const probe = await session.send({ method, as, note });
    // A session that has ended is a 404 for its owner too.
    const again = probe.status === 404 ? await session.send({ method, note: 'by its owner again' }) : control;
    requireAnswer(again);
    if (!again.isServed)
      halt(undecided(`${probe.description}, but then its owner was refused too.`, INPUT.attestation, probe, again));
    return { control, probe };
  });
}

const sessionWithoutToken = source({
  needs: { live: issuesSessions },
  collect: ({ live }) => borrowSession(live, 'anonymous', 'with the session id and no token'),
});

const sessionWithOtherToken = source({
  needs: { live: issuesSessions, twoIdentities: auth.twoIdentities },
  async collect({ live }) {
    const borrowed = await borrowSession(
      live,
      'otherToken',
      "with the first identity's session id and the second's token",
    );
    const own = await inLegacySession(live, 'otherToken', async (_, control) => control);
    requireAnswer(own);
    if (!own.isServed) halt(undecided(`${own.description}.`, `a working ${INPUT.otherToken}`, own));
    return { own, ...borrowed };
  },
});

/** With neither handles nor sessions, what is left to show is that each request needs its own token. */
const withoutToken = source({
  needs: {
    handled: attempt(useWithoutToken),
    sessions: attempt(issuesSessions),
    anonymous: attempt(auth.anonymousRequest),
  },
  collect({ handled, sessions, anonymous }): Comparison {
    const hasNeither = [handled, sessions].every(({ halted }) => halted?.status === 'not-applicable');
    const { value, halted } = hasNeither ? anonymous : handled;
    return value ?? halt(halted);
  },
});

export default defineCheck({
  id: '5.2.2',
  title: 'Never take a session id or a handle for a login',
  level: 1,
  severity: 'high',
  tags: ['auth'],
  description:
    "Session ids and state handles pass through logs, proxies and a model's context. If holding one is enough, whoever reads or guesses it acts as its owner.",
  remediation:
    'Authenticate every request by its own token. Draw handles and session ids from a secure random source, record their owner in a store that all nodes share, compare the owner on each use, and let them expire.',
  steps: [
    'List the tools that return a value which a later call takes back, such as a cart or cursor id. If there are none, set declare.handles to false.',
    'Name one such pair as tools.createHandle and tools.useHandle, say where the handle is in map.reply.handle, and scan with the tokens of two people in TMAEGIS_TOKEN and TMAEGIS_OTHER_TOKEN:\n\n  tmaegis scan --settings settings.yaml --check 5.2.2 --active',
    'Read the code that makes handles, and confirm that it uses a secure random source, not a counter, the time or the user.',
    'Confirm that each handle has an expiry and an owner, kept where every node can check them.',
  ],
  keys,
  applies: [overHttp],
  assertions: {
    'handle-alone': core({
      expects: 'A request that carries a handle and no token gets HTTP 401.',
      needs: { withoutToken, judge: withoutTokenJudge },
      judge: (given) => judgeWithoutToken(given.withoutToken, given.judge),
    }),
    'handle-other-identity': core({
      expects: "A second identity cannot use the first's handle, which goes on working for its owner.",
      needs: { useByOther, isDenial: denialTest },
      judge({ useByOther: { control, probe, again }, isDenial }) {
        const verdict = judgeUse({ control, probe }, isDenial);
        if (verdict.status !== 'compliant') return verdict;
        requireAnswer(again);
        return again.is('completed') && !isDenial(again)
          ? pass(`${probe.description}, and the handle still works for its owner.`, control, probe, again)
          : undecided(
              `${probe.description}, but then the owner was refused too.`,
              'a handle that can be used twice',
              probe,
              again,
            );
      },
    }),
    'handle-random': core({
      expects: 'Handles show no pattern, and come from a secure random source.',
      needs: { freshHandles },
      judge({ freshHandles: fresh }) {
        const handles = fresh.map(({ handle }) => String(handle));
        const creations = fresh.map(({ creation }) => creation);
        const shape = judgeHandles(handles, ...creations);
        return shape.status === 'compliant' ? undecided(shape.message, INPUT.attestation, ...creations) : shape;
      },
    }),
    'handle-expires': core({
      expects: 'Handles have a finite lifetime, and a lapsed one is refused.',
      needs: {
        issuesHandles,
        used: optional(useOfExpired),
        lifetime: attempt(operator.mapped(keys.config.handleLifetime)),
        isDenial: denialTest,
      },
      judge({ used, lifetime: { value: lifetime, halted }, isDenial }) {
        if (!used) return lifetime ? judgeLifetime(lifetime) : halted;
        const verdict = judgeUse(used, isDenial);
        const stated = lifetime && judgeLifetime(lifetime);
        return verdict.status !== 'non-compliant' && stated?.status === 'non-compliant' ? stated : verdict;
      },
    }),
    'session-alone': supporting({
      expects: 'A request that carries a session id and no token gets HTTP 401.',
      needs: { sessionWithoutToken, judge: withoutTokenJudge },
      judge: (given) => judgeWithoutToken(given.sessionWithoutToken, given.judge),
    }),
    'session-other-identity': supporting({
      expects: "A request with one identity's session id and another's token gets HTTP 403 or 404.",
      needs: { sessionWithOtherToken },
      judge({ sessionWithOtherToken: { own, control, probe } }) {
        if (probe.isServed) return fail(`${probe.description}.`, control, own, probe);
        return probe.status === 403 || probe.status === 404
          ? pass(`${probe.description}.`, control, own, probe)
          : unclear(probe, control);
      },
    }),
  },
});

function judgeWithoutToken({ control, probe }: Comparison, judge: JudgeWithoutToken): Verdict {
  return judge({ control, probe }, probe.is('completed')) ?? unclear(probe, control);
}

function judgeUse({ control, probe }: Comparison, isDenial: DenialTest): Verdict {
  if (isDenial(probe) || probe.isRefusal) return pass(`${probe.description}.`, control, probe);
  return probe.is('completed')
    ? fail(`${probe.description}: the tool took the handle.`, control, probe)
    : unclear(probe, control);
}

function judgeLifetime(lifetime: ConfigValue): Verdict {
  const { value } = lifetime;
  const ms = durationOf(lifetime, 1);
  if (ms !== undefined && ms > 0) return pass(`Handles last ${quote(value)}.`, lifetime);
  return ms !== undefined || !value || (isText(value) && NO_LIMIT.test(value))
    ? fail('The mapped setting gives handles no finite lifetime.', lifetime)
    : undecided('The mapped setting is no length of time.', INPUT.setting('map.config.handleLifetime'), lifetime);
}
