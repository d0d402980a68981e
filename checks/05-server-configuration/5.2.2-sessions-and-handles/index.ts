import {
  type Attempt,
  allOf,
  asDeclared,
  attempt,
  auth,
  type Comparison,
  canonicalJson,
  core,
  type DenialTest,
  defineCheck,
  denialTest,
  type Evidence,
  type Exchange,
  halt,
  INPUT,
  judgeHandles,
  judgePart,
  judgeParts,
  judgeRefusal,
  judgeSetting,
  notApplicable,
  operator,
  overHttp,
  pass,
  probes,
  type RefusalRule,
  replyReader,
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
import { borrowedBeyondPost, issuesSessions, sessionWithOtherToken, sessionWithoutToken } from './sessions.ts';

/** With neither handles nor sessions, what is left to show is that each request needs its own token. */
const withoutToken = source({
  needs: {
    handlesInSettings,
    handled: attempt(useWithoutToken),
    sessions: attempt(issuesSessions),
    anonymous: attempt(auth.anonymousAtEveryDoor),
  },
  collect(
    { handlesInSettings: inUse, handled, sessions, anonymous },
    { target },
  ): { tried: Attempt<Comparison>[]; unread: Verdict[]; declared?: Evidence } {
    const declared = inUse ? undefined : noHandles.madeIn(target);
    if (!declared) return { tried: [handled], unread: [] };
    if (sessions.value) halt(asDeclared(notApplicable(`Declared: ${noHandles.reason}.`, declared)));
    const { tried, unread } = anonymous.value ?? halt(anonymous.halted);
    // Whether or not it has sessions, a server that serves anyone fails.
    const doubts = sessions.halted.status === 'not-applicable' ? [] : [sessions.halted];
    return { tried, unread: [...doubts, ...unread], declared };
  },
});

const ONLY_401: RefusalRule = {
  passesIf: () => false,
  failsIf: (probe) => (probe.request ? probe.is('completed') : probes.gotThrough(probe)),
};

const NOT_THE_OWNER: RefusalRule = {
  passesIf: ({ status, isServed }) => !isServed && (status === 403 || status === 404),
  failsIf: probes.gotThrough,
};

const FINITE_LIFETIME: SettingRule<number> = {
  isGood: types.isLimit,
  ifGood: ({ shown }) => `The lifetime of handles is set to ${shown}.`,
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
      judge({ withoutToken: { tried, unread, declared }, judge }) {
        const verdict = allOf([judgeParts(tried, ({ value, halted }) => halted ?? judge(value, ONLY_401)), ...unread]);
        if (!declared || verdict.status !== 'compliant') return verdict;
        return asDeclared(pass(`${verdict.message} Declared: ${noHandles.reason}.`, ...verdict.evidence, declared));
      },
    }),
    'handle-other-identity': core({
      expects: "A second identity cannot use the first's handle, which goes on working for its owner.",
      unlessDeclared: [noHandles],
      needs: { useByOther, isDenial: denialTest, denialFilter: replyReader('denied') },
      judge({ useByOther: { control, probe, again }, isDenial, denialFilter }) {
        const verdict = judgeUse({ control, probe }, { isDenial, denialFilter }, again);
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
        denialFilter: replyReader('denied'),
      },
      judge({ used, lifetime, ...denials }) {
        const stated = judgeSetting(lifetime, FINITE_LIFETIME);
        const seen = used.value ? judgePart(() => judgeUse(used.value, denials)) : used.halted;
        const breach = [seen, stated].find(({ status }) => status === 'non-compliant');
        // A lapsed handle that could not be tried leaves the setting to decide.
        return breach ?? (used.halted && seen.status !== 'error' ? stated : seen);
      },
    }),
    'session-alone': core({
      expects: 'A request that carries a session id and no token gets HTTP 401.',
      needs: {
        posted: attempt(sessionWithoutToken),
        others: borrowedBeyondPost('anonymous'),
        judge: withoutTokenJudge,
      },
      judge: ({ posted, others, judge }) => judgeBorrowed(posted, others, (sent) => judge(sent, ONLY_401)),
    }),
    'session-other-identity': supporting({
      expects: "A request with one identity's session id and another's token gets HTTP 403 or 404.",
      needs: { posted: attempt(sessionWithOtherToken), others: borrowedBeyondPost('otherToken') },
      judge: ({ posted, others }) =>
        judgeBorrowed(posted, others, (sent) =>
          judgeRefusal(sent, { ...NOT_THE_OWNER, cites: [sent.control, posted.value?.own ?? [], sent.probe].flat() }),
        ),
    }),
  },
});

/** A POST and each other method. Neither hides a breach in the other. */
function judgeBorrowed(
  posted: Attempt<Comparison>,
  { sent, unread }: { sent: Comparison[]; unread: Verdict[] },
  judge: (comparison: Comparison) => Verdict,
): Verdict {
  return allOf([
    posted.halted ?? judgePart(() => judge(posted.value)),
    ...sent.map((one) => judgePart(() => judge(one))),
    ...unread,
  ]);
}

/** What a result says, but for ids, counts and times. */
function gistOf({ result: { _meta, ...result } = {} }: Exchange): string {
  return canonicalJson(result).replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '' : word));
}

/** `accepted` are further uses that went through, beside the control. */
function judgeUse(
  comparison: Comparison,
  { isDenial, denialFilter }: { isDenial: DenialTest; denialFilter: unknown },
  ...accepted: Exchange[]
): Verdict {
  const { control, probe } = comparison;
  const isDenied = isDenial(probe) && !isDenial(control);
  // Many tools say "unknown handle" in an ordinary result, which only the operator's filter can tell from a use.
  if (isDenied && probe.is('completed') && probe.status !== 403) {
    return pass(`${probe.description} that map.reply.denied takes for a denial.`, control, probe);
  }
  const isPlainResult = probe.is('completed') && (probe.status ?? 0) < 400;
  if (isPlainResult && !denialFilter && ![control, ...accepted].map(gistOf).includes(gistOf(probe))) {
    const why = `${probe.description} unlike its owner's, which may say that the handle is unknown.`;
    return undecided(why, INPUT.setting('map.reply.denied'), control, probe);
  }
  return judgeRefusal(comparison, {
    passesIf: ({ isRefusal, kind }) => isRefusal || (isDenied && kind !== 'completed'),
    remark: (_, status) => (status === 'compliant' ? '.' : ': the tool took the handle.'),
  });
}
