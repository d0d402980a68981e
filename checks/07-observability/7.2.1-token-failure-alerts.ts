import {
  auth,
  core,
  defineCheck,
  defineKeys,
  everyRecord,
  expectSettings,
  halt,
  INPUT,
  isObject,
  type LoggedRequest,
  logs,
  observed,
  operator,
  optional,
  overHttp,
  recordsOfEach,
  refusesWrongAudience,
  type SettingRule,
  secrets,
  setting,
  source,
  supporting,
  types,
  undecided,
  verdictOf,
} from '../../src/check.ts';

const FAILURES = ['audience', 'issuer'] as const;
type Failure = (typeof FAILURES)[number];

function patternFor(subject: string): RegExp {
  const before = `(?:invalid|wrong|bad|unexpected|unknown)(?: token| jwt)? (?:${subject})`;
  const after = `(?:${subject})(?: claim| check| validation)? (?:mismatch|invalid|failed|failure|error)`;
  return new RegExp(`\\b(?:${before}|${after})\\b`);
}

const SUBJECTS = { audience: 'audience|aud', issuer: 'issuer|iss' };
const PATTERNS = { audience: patternFor(SUBJECTS.audience), issuer: patternFor(SUBJECTS.issuer) };
/** A name, as against a sentence, a URL, a pattern or a query. */
const NAME = /^[\w./-]+$/;
const NAME_AS_VALUE = /": ?"[\w./-]{1,200}"/g;

/** `invalidAud` and `INVALID_AUD` are one name. Only whole words count, or `cache_miss_error` would be about `iss`. */
function spaced(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z]+/g, ' ').toLowerCase();
}

function namesFailure(name: string, failure: Failure): boolean {
  return PATTERNS[failure].test(spaced(name));
}

function mentions(name: string, failure: Failure): boolean {
  return new RegExp(`\\b(?:${SUBJECTS[failure]})\\b`).test(spaced(name));
}

/** A query that holds an event's name may just as well leave that event out. */
const eventNames = types.listOf({
  kind: 'event name',
  read: (value) => (typeof value === 'string' && NAME.test(value.trim()) ? value.trim() : undefined),
});

/** Undefined stands for what cannot be read. */
interface AlertRule {
  isOn: boolean | undefined;
  reachesSecurity: boolean | undefined;
  events: (string | undefined)[];
}

function readRule(rule: unknown): AlertRule | undefined {
  if (!isObject(rule) || rule.events === undefined || rule.events === null || !('route' in rule)) return undefined;
  return {
    isOn: types.readAs(logs.ruleSwitch, rule),
    reachesSecurity: types.readAs(logs.securityRoute, rule.route),
    events: types.readAs(eventNames, rule.events) ?? [undefined],
  };
}

const alertRules: types.SettingType<(AlertRule | undefined)[]> = {
  kind: 'rules, each with enabled, events and route',
  read(value) {
    if (types.readAs(types.flag, value) === false) return [];
    const rules = [value].flat().map(readRule);
    return rules.length === 0 || rules.some(Boolean) ? rules : undefined;
  },
};

function covers(rule: AlertRule | undefined, failure: Failure): boolean | undefined {
  if (!rule) return undefined;
  const names = rule.events.map((name) => name ?? '');
  // Any event may be this failure, unless it is plainly the other.
  const isTheOther = (name: string): boolean =>
    !mentions(name, failure) && FAILURES.some((other) => namesFailure(name, other));
  const mayHaveEvent = names.every(isTheOther) ? false : undefined;
  const parts = [rule.isOn, rule.reachesSecurity, names.some((name) => namesFailure(name, failure)) || mayHaveEvent];
  if (parts.includes(false)) return false;
  return parts.includes(undefined) ? undefined : true;
}

function missedBy(rules: (AlertRule | undefined)[]): Failure[] {
  return FAILURES.filter((failure) => rules.every((rule) => covers(rule, failure) === false));
}

const BOTH_ARE_COVERED: SettingRule<(AlertRule | undefined)[]> = {
  isGood(rules) {
    if (missedBy(rules).length > 0) return false;
    return FAILURES.every((failure) => rules.some((rule) => covers(rule, failure))) || undefined;
  },
  ifGood: 'An enabled alert covers both failures, and goes to the security team.',
  ifBad: ({ value = [] }) => `No alert that is enabled and routed covers ${missedBy(value).join(' or ')} failures.`,
};

const issuerFailure = 'True for the record of an answer or token refused for its issuer.';
const keys = defineKeys({
  config: {
    tokenAlert: setting(
      alertRules,
      'The alerts on audience and issuer failures. Map all three fields from the rule: `{enabled: .active, events: .match, route: .notify}`. A constant such as `enabled: true` is no evidence; if the rule has no switch, attest it.',
    ),
  },
  log: { audienceFailure: 'True for the record of a token refused for its audience.', issuerFailure },
  hostLog: { issuerFailure },
});

/** Recognizes a failure by the operator's filter, or else by an event name or error code such as `invalid_audience`. */
function failureOf(filter: logs.LogField, failure: Failure): (record: logs.LogRecord) => boolean {
  const isNamed = logs.remembering((name) => namesFailure(name, failure));
  const names = (value: unknown): boolean =>
    typeof value === 'string' && isNamed(value.length > 200 ? value.slice(0, 200) : value);
  return (record) => {
    const isMatch = record.get(filter);
    // The message is left out: no alert can rely on free text.
    return isMatch === undefined
      ? names(record.get(logs.FIELD.event)) || names(record.get(logs.FIELD.errorCode))
      : isMatch !== false;
  };
}

const AUDIENCE_FILTER = logs.defineField(keys.log.audienceFailure, '');
const isAudienceFailure = failureOf(AUDIENCE_FILTER, 'audience');
const isIssuerFailure = failureOf(logs.defineField(keys.log.issuerFailure, ''), 'issuer');
const CODED = { has: { 'error code': logs.FIELD.errorCode }, passes: 'has an error code', judgesRefused: true };

/** Such as `reason: audience_mismatch` or `claim: aud`: it may be the event, in a form that we do not know. */
function hintsAtAudience(record: logs.LogRecord): boolean {
  const values = record.text.match(NAME_AS_VALUE) ?? [];
  return !isAudienceFailure(record) && values.some((value) => mentions(value, 'audience'));
}

/** Such as `reason: jwt audience invalid`. With a code, it would pass whatever it is. */
function mayBeUncodedFailure(record: logs.LogRecord): boolean {
  if (!record.isRefused || record.has(logs.FIELD.errorCode)) return false;
  return (
    /aud|iss/i.test(record.text) &&
    secrets.leavesOf(record.data).some(({ text }) => FAILURES.some((failure) => mentions(text.slice(0, 200), failure)))
  );
}

const ourEvent = recordsOfEach(auth.wrongAudience, (sent) => {
  if (!auth.isRefused(sent))
    halt(undecided('There was no refusal to look for.', 'a server that refuses the token', sent.probe));
  const sought = { exchange: sent.probe, orByTime: true };
  const isEvent = (record: logs.LogRecord): boolean => isAudienceFailure(record) && record.has(logs.FIELD.errorCode);
  return [
    { ...sought, what: 'an audience-failure event with an error code', test: isEvent },
    { ...sought, test: hintsAtAudience, isOptional: true },
  ];
});

const serverEvents = everyRecord(logs.auditLog, {
  ...CODED,
  noun: 'audience or issuer failure',
  where: (record) => isAudienceFailure(record) || isIssuerFailure(record),
  lookalikes: { event: { filter: AUDIENCE_FILTER }, isOne: mayBeUncodedFailure },
  whenNone: INPUT.setting('wrongAudienceToken'),
});

const audienceEvents = everyRecord(logs.auditLog, {
  ...CODED,
  noun: 'audience failure',
  where: isAudienceFailure,
  whenNone: `the live log, and ${INPUT.setting('wrongAudienceToken')}`,
});

const loggedFailure = source({
  needs: { serverEvents },
  collect: ({ serverEvents: { judged } }) =>
    judged > 0 ? observed('the audit log has an audience or issuer failure') : undefined,
});

const clientEvents = everyRecord(logs.hostLog, {
  ...CODED,
  noun: 'issuer failure',
  where: isIssuerFailure,
  whenNone: 'a sign-in of your own with a wrong iss, in the host log',
});

const MAX_LOGGED_NAMES = 50;

/** The event names and codes under which the server logs each failure. */
const loggedNames = logs.foldRecords(logs.auditLog, {
  start() {
    const names = { audience: new Set<string>(), issuer: new Set<string>() };
    return {
      add(record) {
        const seen = isAudienceFailure(record) ? names.audience : isIssuerFailure(record) && names.issuer;
        if (!seen || seen.size >= MAX_LOGGED_NAMES) return;
        for (const field of [logs.FIELD.event, logs.FIELD.errorCode]) seen.add(record.word(field));
      },
      finish: () => names,
    };
  },
});

const ruleInConfig = expectSettings({
  expects: 'An enabled alert covers both failures and goes to the security team.',
  attestable: true,
  keys: [keys.config.tokenAlert],
  ...BOTH_ARE_COVERED,
});

export default defineCheck({
  id: '7.2.1',
  title: 'Log and alert on audience and issuer failures',
  level: 1,
  severity: 'high',
  tags: ['auth', 'logging'],
  description:
    'A token for another service, or an authorization response from the wrong issuer, seldom arrives by accident. Each should leave a structured event with an error code, and an alert should bring it to the security team.',
  remediation:
    'Answer 401 to a token for another audience, and log a named event with an error code. Have clients do the same when iss does not match. Alert the security team on both.\n\n  { "event": "audience_mismatch", "error_code": "invalid_audience" }',
  keys,
  applies: [overHttp],
  unlessDeclared: [{ ...auth.noOAuth, contradictedBy: [...auth.noOAuth.contradictedBy, loggedFailure] }],
  assertions: {
    'wrong-audience-refused': core(refusesWrongAudience('A token that is good but for its audience is refused.')),
    'audience-event': supporting({
      expects: 'That refusal is logged as an audience failure, with an error code.',
      needs: { ourEvent },
      judge({ ourEvent: found }) {
        const [{ verdict, exchange, log }, { match: hint }] = found as [LoggedRequest, LoggedRequest];
        if (verdict.status !== 'non-compliant' || !hint || log.isMapped(AUDIENCE_FILTER)) return verdict;
        const message =
          'A record names the audience, but not as an event or an error code that is known for a failure.';
        return undecided(message, log.mappingOf(AUDIENCE_FILTER), exchange, hint.cite('the record'));
      },
    }),
    'events-coded': core({
      expects: 'Each audience or issuer failure in the audit log has an error code.',
      needs: { all: serverEvents, audience: audienceEvents },
      // Issuer failures alone do not show that the server logs a wrong audience.
      judge: ({ all, audience }) =>
        all.verdict.status === 'compliant' && audience.judged === 0 ? audience.verdict : all.verdict,
    }),
    'issuer-event': supporting({
      expects: 'A client logs an authorization response from the wrong issuer, with an error code.',
      attestable: true,
      unlessDeclared: [operator.noHost],
      ...verdictOf(clientEvents),
    }),
    'alert-rule': core({
      ...ruleInConfig,
      needs: {
        ...ruleInConfig.needs,
        rules: optional(operator.mapped(keys.config.tokenAlert)),
        logged: optional(loggedNames),
      },
      judge(gathered) {
        const verdict = ruleInConfig.judge(gathered);
        const { rules, logged } = gathered;
        const events = (rules?.value ?? []).flatMap((rule) => rule?.events ?? []);
        const isUnheard = (failure: Failure): boolean =>
          Boolean(logged?.[failure].size) &&
          !events.some((name) => name && logged?.[failure].has(logs.looseName(name)));
        const unheard = verdict.status === 'compliant' && FAILURES.find(isUnheard);
        if (!unheard) return verdict;
        const why = `The audit log has ${unheard} failures under another name than the alert matches.`;
        return undecided(why, INPUT.attestation, ...verdict.evidence);
      },
    }),
  },
});
