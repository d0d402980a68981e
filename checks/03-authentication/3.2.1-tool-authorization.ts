import {
  attempt,
  auth,
  catalog,
  core,
  defineCheck,
  defineKeys,
  fail,
  fitsPattern,
  INPUT,
  isObject,
  isText,
  judgeParts,
  judgeRefusal,
  judgeSet,
  judgeSetting,
  type LoggedRequest,
  listSome,
  logs,
  operator,
  pass,
  quote,
  recordsOfEach,
  restrictedCall,
  type SettingRule,
  setting,
  target,
  types,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const DEFAULTS = types.listOf(
  types.word('deny or allow', {
    deny: /^(?:default)?(?:den(?:y|ied)|block|reject|forbid)(?:all|bydefault)?$/,
    allow: /^(?:default)?(?:allow(?:ed)?|permit|accept|grant)(?:all|bydefault)?$/,
  }),
);

const PATTERNS = types.listOf({
  kind: 'tool name or pattern',
  read: (value) => (isText(value) && /^[\w./:*-]+$/.test(value.trim()) ? value.trim() : undefined),
});

/** The keys of a block are the names, whatever each rule says. */
const ruleNames: typeof PATTERNS = {
  ...PATTERNS,
  read: (value, key) => PATTERNS.read(isObject(value) ? Object.keys(value) : value, key),
};

const keys = defineKeys({
  config: {
    policyDefault: setting(DEFAULTS, '`allow` or `deny`, for a tool call that no rule matches.'),
    policyTools: setting(ruleNames, 'The tool names that the policy has rules for; `*` stands for any text.'),
  },
  log: { rule: 'The rule that decided a tool call.' },
});

const DENIES_BY_DEFAULT: SettingRule<('deny' | 'allow' | undefined)[]> = {
  isGood: (defaults) => (defaults.length > 0 ? !defaults.includes('allow') : undefined),
  ifGood: 'The policy denies a call that no rule allows.',
  ifBad: 'The policy allows a call that no rule matches.',
  mayHaveSafeDefault: true,
};

/** A bare `policy` may as well name the file or the engine. */
const RULE_NAMES = 'matched rule, rule id, rule name, rule, matched policy, policy id, policy name';
const DECISION_FIELDS = {
  tool: logs.FIELD.tool,
  caller: logs.FIELD.caller,
  rule: logs.defineWords(keys.log.rule, RULE_NAMES, logs.isIdentity),
  time: logs.FIELD.time,
  'correlation id': logs.FIELD.correlationId,
};
const ALLOW = /^(?:allow(?:ed)?|permit(?:ted)?|grant(?:ed)?|true)$/;
const DENY = /^(?:den(?:y|ied)|block(?:ed)?|reject(?:ed)?|refused|forbid(?:den)?|false)$/;

const tools = catalog.nonEmptyList('tools');

function holds(record: logs.LogRecord, field: logs.LogField): boolean {
  if (field === logs.FIELD.time) return record.isTimed;
  // A call that falls to the default matched no rule, and is denied.
  if (field === DECISION_FIELDS.rule && record.word(field) === 'none')
    return DENY.test(record.word(logs.FIELD.decision));
  return !logs.isStandIn(record.get(field) ?? null) && record.word(field) !== 'anonymous';
}

function lackingIn(record: logs.LogRecord): [string, logs.LogField][] {
  return Object.entries(DECISION_FIELDS).filter(([, field]) => !holds(record, field));
}

const decisions = recordsOfEach(restrictedCall, ({ control, probe, outcome }) =>
  [
    { exchange: control, word: ALLOW, what: 'a complete record of the allow' },
    ...(outcome === 'denied' ? [{ exchange: probe, word: DENY, what: 'a complete record of the deny' }] : []),
  ].map(({ word, ...sought }) => ({
    ...sought,
    test: (record) => word.test(record.word(logs.FIELD.decision)) && lackingIn(record).length === 0,
  })),
);

export default defineCheck({
  id: '3.2.1',
  title: 'Authorize each tool call, and deny by default',
  level: 2,
  severity: 'medium',
  tags: ['auth'],
  description:
    'Being signed in should not open every tool. The server or its gateway should decide each call from the identity in the token, since a client or a model can be talked out of any rule.',
  remediation:
    'Allow tools by role or identity at the server or the gateway, and deny the rest with HTTP 403. Log each allow and each deny with the tool, the caller, the matched rule, the time and a correlation id.',
  steps: [
    'Read the policy at the server or the gateway. Confirm that it takes the identity from the token, and denies a tool that has no rule.',
    'Call a harmless restricted tool as a permitted identity, and then with the same arguments as one that is not permitted. Only the first call may run. The scanner does this once tools.restricted and lowScopeToken are in the settings:\n  tmaegis scan --settings "$SETTINGS" --check 3.2.1 --active',
    'Find both calls in the audit log. Each needs the decision, the tool, the caller, the matched rule, the time and a correlation id.',
  ],
  keys,
  applies: [tools],
  assertions: {
    'low-privilege-denied': core({
      expects: 'A restricted tool runs for a permitted identity, and is denied to one with fewer rights.',
      needs: { call: restrictedCall },
      judge({ call }) {
        const isDenied = call.outcome === 'denied';
        const message = `${call.probe.label} ${isDenied ? "was denied, while the first identity's call ran" : 'ran'}.`;
        return judgeRefusal(call, { passesIf: () => isDenied, failsIf: () => !isDenied, message: () => message });
      },
    }),
    'decisions-logged': core({
      expects: 'The allow and the deny are logged with the tool, the caller, the rule, the time and a correlation id.',
      needs: { decisions, target },
      judge({ decisions: logged, target: { credentials } }) {
        const verdict = judgeParts(logged, (one) =>
          judgeDecision(
            one,
            logged.some(({ match }) => match),
          ),
        );
        const [allow, deny] = logged;
        if (verdict.status !== 'compliant') return verdict;
        if (!allow || !deny)
          return undecided('There was no denial to look for.', 'a call that the server denies', ...verdict.evidence);
        const { token, lowScopeToken } = credentials.tokens;
        const [first, second] = [token, lowScopeToken].map((one) => auth.jwtClaims(one)?.sub);
        const [allowed, denied] = [allow, deny].map(({ match }) => JSON.stringify(match?.get(logs.FIELD.caller)));
        if (!isText(first) || !isText(second) || first === second || allowed !== denied) return verdict;
        const why = 'Both records name the same caller, though the two tokens have different subjects.';
        return undecided(why, allow.log.mappingOf(logs.FIELD.caller), ...verdict.evidence);
      },
    }),
    'default-deny': core({
      expects: 'The policy denies what no rule allows.',
      needs: {
        fallback: attempt(operator.mapped(keys.config.policyDefault)),
        rules: attempt(operator.mapped(keys.config.policyTools)),
      },
      judge({ fallback, rules: { value: rules } }) {
        const verdict = judgeSetting(fallback, DENIES_BY_DEFAULT);
        if (verdict.status !== 'compliant' || !rules?.value?.some((pattern) => /^\.?\*+$/.test(pattern ?? '')))
          return verdict;
        const why = 'The default is deny, but one rule covers every tool, and may grant them all to everyone.';
        return undecided(why, INPUT.attestation, ...verdict.evidence, rules);
      },
    }),
    'policy-covers-tools': core({
      expects: 'Each listed tool has a rule, or falls to a default of deny.',
      needs: {
        tools: catalog.listSoFar('tools'),
        fallback: attempt(operator.mapped(keys.config.policyDefault)),
        rules: attempt(operator.mapped(keys.config.policyTools)),
      },
      judge({ tools: listed, fallback, rules }) {
        const names = listed.items.map((tool) => catalog.nameOfItem('tools', tool));
        const set = { noun: 'tool', unread: [catalog.incompleteList(listed) ?? []].flat() };
        const { status, evidence } = judgeSetting(fallback, DENIES_BY_DEFAULT);
        if (status === 'compliant') {
          const ifClean = pass('A tool without a rule falls to deny.', listed, ...evidence);
          return judgeSet({ ...set, judged: names.length, verdicts: [], ifClean });
        }
        if (rules.halted) return fallback.halted ?? rules.halted;
        const patterns = rules.value.value ?? [];
        const loose = names.filter((name) => !patterns.some((pattern) => pattern && fitsPattern(name, pattern, '*')));
        const seen = `No rule covers ${listSome(loose.map(quote))}`;
        const cited = [listed, rules.value];
        if (patterns.includes(undefined))
          set.unread.push(operator.unreadable(rules.value, 'has a rule that cannot be read'));
        const finding =
          status === 'non-compliant'
            ? fail(`${seen}, and the default is allow.`, ...cited, ...evidence)
            : undecided(`${seen}, and the default is not known.`, INPUT.setting('map.config.policyDefault'), ...cited);
        // A rule that was not read may be the one for a loose tool.
        const verdicts = loose.length > 0 && !patterns.includes(undefined) ? [finding] : [];
        return judgeSet({
          ...set,
          judged: names.length,
          verdicts,
          ifClean: pass('Each listed tool has a rule.', ...cited),
        });
      },
    }),
  },
});

/**
 * A field may only have a name that we do not know, so its absence fails once it is mapped, or the other record is
 * complete.
 */
function judgeDecision({ match, verdict, records, exchange, log }: LoggedRequest, areFieldsKnown: boolean): Verdict {
  if (match || records.length === 0) return verdict;
  const decided = records.filter((record) => record.has(logs.FIELD.decision));
  const [record] = decided.sort((a, b) => lackingIn(a).length - lackingIn(b).length);
  if (!record && log.isMapped(logs.FIELD.decision)) return verdict;
  const lacking = record ? lackingIn(record) : [];
  const [first] = lacking;
  if (!record || !first) {
    const isContrary = record && [ALLOW, DENY].some((word) => word.test(record.word(logs.FIELD.decision)));
    const message = `No record of ${exchange.label} has a field known to say allow or deny.`;
    return isContrary ? verdict : undecided(message, log.mappingOf(logs.FIELD.decision), ...verdict.evidence);
  }
  const message = `The record of ${exchange.label} has no ${lacking.map(([name]) => name).join(' and no ')}.`;
  const cited = [exchange, record.cite('the record of the decision')];
  return areFieldsKnown || lacking.some(([, field]) => log.isMapped(field))
    ? fail(message, ...cited)
    : undecided(message, log.mappingOf(first[1]), ...cited);
}
