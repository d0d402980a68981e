import {
  activeTool,
  asDeclared,
  attempt,
  auth,
  type Comparison,
  core,
  type DenialTest,
  defineCheck,
  defineKeys,
  denialTest,
  type Evidence,
  type Exchange,
  type HttpServer,
  halt,
  httpServer,
  INPUT,
  judgeHandles,
  judgePart,
  judgeRefusal,
  judgeSetting,
  mcp,
  notApplicable,
  operator,
  overHttp,
  pass,
  probes,
  replyReader,
  requireAnswer,
  requireKnownLegacySide,
  requireServed,
  requireSuccess,
  type SettingRule,
  server,
  setting,
  source,
  supporting,
  types,
  undecided,
  type Verdict,
  withoutTokenJudge,
} from '../../src/check.ts';

const keys = defineKeys({
  tools: {
    createHandle: 'A harmless tool that returns a state handle; `map.reply.handle` finds it.',
    useHandle: ({ text, tool }) =>
      tool({
        handleArgument: text.describe('The argument that takes the handle.'),
      }).describe('A harmless tool that takes such a handle, and can do so more than once.'),
  },
  declare: { handles: '`false`: no tool issues a state handle.' },
  probe: { expiredHandle: 'A state handle of the first identity that has lapsed.' },
  config: { handleLifetime: setting(types.duration('seconds'), 'How long a state handle lasts.') },
  reply: { handle: 'The state handle in a reply of `tools.createHandle`.' },
});

const SAMPLES = 4;

type Handle = string | number;

const handlesInSettings = source({
  collect(_, { target: { settings, citeSetting } }): Evidence | undefined {
    const { tools, probe } = keys.givenIn(settings);
    const role = (['createHandle', 'useHandle'] as const).find((key) => tools[key]);
    if (role) return citeSetting(['tools', role], `tools.${role} names a tool with a handle`);
    return probe.expiredHandle ? citeSetting(['probe', 'expiredHandle'], 'a lapsed handle is given') : undefined;
  },
});

const noHandles = operator.ruledOut(keys.declare.handles, 'no tool issues a state handle', [handlesInSettings]);

const issuer = source({
  needs: { tool: activeTool(keys.tools.createHandle), read: replyReader(keys.reply.handle) },
  announce: ({ settings }) =>
    keys.givenIn(settings).tools.createHandle &&
    `create ${SAMPLES + 1} state handles, and leave them to expire (5.2.2)`,
  collect({ tool, read }, { secrets }) {
    const mapping = INPUT.setting('map.reply.handle');
    if (!read) halt(undecided('The settings do not say where a reply holds the handle.', mapping));
    /** The handle is undefined if the call did not succeed. */
    return async (session: mcp.Session, note?: string): Promise<{ creation: Exchange; handle?: Handle }> => {
      const creation = await session.send(tool.call({ note }));
      if (!creation.is('completed')) return { creation };
      const handle = read(creation);
      if ((typeof handle !== 'string' || handle === '') && typeof handle !== 'number') {
        halt(undecided(`The filter finds no handle in the reply to ${creation.label}.`, mapping, creation));
      }
      secrets.shorten(String(handle));
      return { creation, handle };
    };
  },
});

/** Fresh handles of the first identity. The last is the one in use, since a new handle may end an earlier one. */
const freshHandles = source({
  needs: { create: issuer, server },
  async collect({ create, server: { session } }) {
    const fresh: { creation: Exchange; handle: Handle }[] = [];
    while (fresh.length < SAMPLES) {
      const { creation, handle = '' } = await create(session);
      requireSuccess(creation);
      fresh.push({ creation, handle });
    }
    return { handles: fresh.map(({ handle }) => handle), creations: fresh.map(({ creation }) => creation) };
  },
});

/** The owner's use of a handle: the control of every other use. */
const ownUse = source({
  needs: { freshHandles, tool: activeTool(keys.tools.useHandle), server },
  async collect({ freshHandles: { handles }, tool, server: { session } }) {
    const use = (value: Handle, note?: string): mcp.Call =>
      tool.call({ arguments: { ...tool.arguments, [tool.handleArgument]: value }, note });
    const handle = handles.at(-1) ?? '';
    const control = await session.send(use(handle, 'with our own handle'));
    requireSuccess(control);
    return { handle, control, use };
  },
});

const useWithoutToken = source({
  needs: { ownUse, server },
  collect: async ({ ownUse: { handle, control, use }, server: { session } }) => ({
    control,
    probe: await session.send({ ...use(handle, 'with the handle and no token'), as: 'anonymous' }),
  }),
});

const useByOther = source({
  needs: { ownUse, twoIdentities: auth.twoIdentities, create: issuer, server },
  collect: ({ ownUse: { handle, use }, create, server: live }) =>
    probes.inNewSession(live, { as: 'otherToken' }, async (other) => {
      const note = 'by the second identity';
      const own = await create(other, note);
      const probe = await other.send(use(handle, `${note}, with the first's handle`));
      // After the probe, so that it also shows that this identity was still being served.
      const control =
        own.handle === undefined ? own.creation : await other.send(use(own.handle, `${note}, with its own handle`));
      requireAnswer(control);
      if (!control.is('completed'))
        halt(undecided(`${control.description}.`, `${INPUT.otherToken} of someone who may use these tools`, control));
      return { control, probe, again: await live.session.send(use(handle, 'by the owner again')) };
    }),
});

const useOfExpired = source({
  needs: { expired: operator.probeInput(keys.probe.expiredHandle), ownUse, server },
  async collect({ expired, ownUse: { handle, control, use }, server: { session, confirmRefusals } }, { secrets }) {
    secrets.shorten(expired);
    const lapsed = typeof handle === 'number' ? Number(expired) : expired;
    const probe = await session.send(use(lapsed, 'with a lapsed handle'));
    await confirmRefusals([probe], use(handle));
    return { control, probe };
  },
});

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

const sessionWithoutToken = source({
  needs: { live: issuesSessions },
  collect: ({ live }) => borrowSession(live, 'anonymous', 'with the session id and no token'),
});

const sessionWithOtherToken = source({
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

/** With neither handles nor sessions, what is left to show is that each request needs its own token. */
const withoutToken = source({
  needs: {
    handlesInSettings,
    handled: attempt(useWithoutToken),
    sessions: attempt(issuesSessions),
    anonymous: attempt(auth.anonymousRequest),
  },
  collect(
    { handlesInSettings: inUse, handled, sessions, anonymous },
    { target },
  ): Comparison & { declared?: Evidence } {
    const declared = inUse ? undefined : noHandles.madeIn(target);
    if (!declared) return handled.value ?? halt(handled.halted);
    if (sessions.value) halt(asDeclared(notApplicable(`Declared: ${noHandles.reason}.`, declared)));
    // Whether or not it has sessions, a server that serves anyone fails.
    if (sessions.halted.status !== 'not-applicable' && !anonymous.value?.probe.is('completed')) halt(sessions.halted);
    return { ...(anonymous.value ?? halt(anonymous.halted)), declared };
  },
});

const FINITE_LIFETIME: SettingRule<number> = {
  isGood: types.isLimit,
  ifGood: ({ shown }) => `Handles last ${shown}.`,
  ifBad: ({ shown }) => `The lifetime is ${shown}, so handles have no finite one.`,
};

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
      judge({ withoutToken: { declared, ...sent }, judge }) {
        const verdict = judge(sent);
        if (!declared || verdict.status !== 'compliant') return verdict;
        return asDeclared(pass(`${verdict.message} Declared: ${noHandles.reason}.`, ...verdict.evidence, declared));
      },
    }),
    'handle-other-identity': core({
      expects: "A second identity cannot use the first's handle, which goes on working for its owner.",
      unlessDeclared: [noHandles],
      needs: { useByOther, isDenial: denialTest },
      judge({ useByOther: { control, probe, again }, isDenial }) {
        const verdict = judgeUse({ control, probe }, isDenial);
        if (verdict.status !== 'compliant') return verdict;
        requireAnswer(again);
        if (again.is('completed') && !isDenial(again))
          return pass(`${probe.description}, and the handle still works for its owner.`, control, probe, again);
        const why = `${probe.description}, but then the owner was refused too.`;
        return undecided(why, 'a handle that can be used twice', probe, again);
      },
    }),
    'handle-random': core({
      expects: 'Handles show no pattern, and come from a secure random source.',
      unlessDeclared: [noHandles],
      needs: { freshHandles },
      judge({ freshHandles: { handles, creations } }) {
        const shape = judgeHandles(handles.map(String), ...creations);
        return shape.status === 'compliant' ? undecided(shape.message, INPUT.attestation, ...creations) : shape;
      },
    }),
    'handle-expires': core({
      expects: 'Handles have a finite lifetime, and a lapsed one is refused.',
      unlessDeclared: [noHandles],
      needs: {
        used: attempt(useOfExpired),
        lifetime: attempt(operator.mapped(keys.config.handleLifetime)),
        isDenial: denialTest,
      },
      judge({ used, lifetime, isDenial }) {
        const stated = judgeSetting(lifetime, FINITE_LIFETIME);
        const seen = used.value ? judgePart(() => judgeUse(used.value, isDenial)) : used.halted;
        const breach = [seen, stated].find(({ status }) => status === 'non-compliant');
        // A lapsed handle that could not be tried leaves the setting to decide.
        return breach ?? (used.halted && seen.status !== 'error' ? stated : seen);
      },
    }),
    'session-alone': core({
      expects: 'A request that carries a session id and no token gets HTTP 401.',
      needs: { sessionWithoutToken, judge: withoutTokenJudge },
      judge: (given) => given.judge(given.sessionWithoutToken),
    }),
    'session-other-identity': supporting({
      expects: "A request with one identity's session id and another's token gets HTTP 403 or 404.",
      needs: { sessionWithOtherToken },
      judge: ({ sessionWithOtherToken: sent }) =>
        judgeRefusal(sent, {
          passesIf: ({ status, isServed }) => !isServed && (status === 403 || status === 404),
          failsIf: ({ isServed }) => isServed,
          cites: [sent.control, sent.own, sent.probe],
        }),
    }),
  },
});

function judgeUse(comparison: Comparison, isDenial: DenialTest): Verdict {
  const { control, probe } = comparison;
  const isDenied = isDenial(probe) && !isDenial(control);
  // Many tools say "unknown handle" in an ordinary result, which only the operator's filter can tell from a use.
  if (isDenied && probe.is('completed') && probe.status !== 403) {
    return pass(`${probe.description} that map.reply.denied takes for a denial.`, control, probe);
  }
  return judgeRefusal(comparison, {
    passesIf: ({ isRefusal, kind }) => isRefusal || (isDenied && kind !== 'completed'),
    remark: (_, status) => (status === 'compliant' ? '.' : ': the tool took the handle.'),
  });
}
