import {
  asDeclared,
  attempt,
  auth,
  type Comparison,
  core,
  type DenialTest,
  defineCheck,
  denialTest,
  type Evidence,
  halt,
  INPUT,
  judgeHandles,
  judgePart,
  judgeRefusal,
  judgeSetting,
  notApplicable,
  operator,
  overHttp,
  pass,
  requireAnswer,
  type SettingRule,
  source,
  supporting,
  types,
  undecided,
  type Verdict,
  withoutTokenJudge,
} from '../../../src/check.ts';
import {
  freshHandles,
  handlesInSettings,
  keys,
  noHandles,
  useByOther,
  useOfExpired,
  useWithoutToken,
} from './handles.ts';
import { issuesSessions, sessionWithOtherToken, sessionWithoutToken } from './sessions.ts';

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
