import {
  auth,
  core,
  defineCheck,
  defineKeys,
  dig,
  everyRecord,
  expectRecords,
  fail,
  halt,
  INPUT,
  isObject,
  isOff,
  isOn,
  isText,
  type JsonObject,
  logs,
  type OwnKey,
  operator,
  overHttp,
  pass,
  recordsOf,
  refusesWrongAudience,
  supporting,
  undecided,
  verdictOf,
} from '../../src/check.ts';

const issuerFailure = 'True for the record of an answer or token refused for its issuer.';
const keys = defineKeys({
  config: { tokenAlert: 'The alert on audience and issuer failures, as `{enabled, events, route}`.' },
  log: { audienceFailure: 'True for the record of a token refused for its audience.', issuerFailure },
  hostLog: { issuerFailure },
});

const AUDIENCE = 'audience|aud';
const ISSUER = 'issuer|iss';
const SECURITY_TEAM = 'security|sec|secops|infosec|soc|csirt';

/** `invalidAud` and `INVALID_AUD` both mention `aud`. Only whole words count, or `cache_miss` would mention `iss`. */
function mentions(name: string, words: string): boolean {
  const spaced = name.replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z]+/g, ' ').toLowerCase();
  return new RegExp(`\\b(?:${words})\\b`).test(spaced);
}

/** Recognizes a failure by the operator's filter, or else by an event name or error code such as `invalid_audience`. */
function failureOf(key: OwnKey<'log'>, subject: string): (record: logs.LogRecord) => boolean {
  const filter = logs.defineField(key, '');
  const before = `(?:invalid|wrong|bad|unexpected|unknown)(?: token| jwt)? (?:${subject})`;
  const after = `(?:${subject})(?: claim| check| validation)? (?:mismatch|invalid|failed|failure|error)`;
  const isNamed = logs.remembering((name) => mentions(name, `${before}|${after}`));
  const names = (value: unknown): boolean => typeof value === 'string' && isNamed(value.slice(0, 200));
  return (record) => {
    const isMatch = record.get(filter);
    // The message is left out: no alert can rely on free text.
    return isMatch === undefined
      ? names(record.get(logs.FIELD.event)) || names(record.get(logs.FIELD.errorCode))
      : isMatch !== false;
  };
}

const isAudienceFailure = failureOf(keys.log.audienceFailure, AUDIENCE);
const isIssuerFailure = failureOf(keys.log.issuerFailure, ISSUER);
const CODED = { has: { 'error code': logs.FIELD.errorCode }, passes: 'has an error code', judgesRefused: true };

const ourEvent = recordsOf(auth.wrongAudience, (sent) => {
  if (!auth.isRefused(sent))
    halt(undecided('There was no refusal to look for.', 'a server that refuses the token', sent.probe));
  return {
    exchange: sent.probe,
    what: 'an audience-failure event with an error code',
    test: (record) => isAudienceFailure(record) && record.has(logs.FIELD.errorCode),
    orByTime: true,
  };
});

const clientEvents = everyRecord(logs.hostLog, {
  ...CODED,
  noun: 'issuer failure',
  where: isIssuerFailure,
  whenNone: 'a sign-in of your own with a wrong iss, in the host log',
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
  applies: [overHttp, auth.unlessWithoutOAuth],
  assertions: {
    'wrong-audience-refused': core(refusesWrongAudience('A token that is good but for its audience is refused.')),
    'audience-event': supporting({
      expects: 'That refusal is logged as an audience failure, with an error code.',
      ...verdictOf(ourEvent),
    }),
    'events-coded': core(
      expectRecords(logs.auditLog, {
        expects: 'Each audience or issuer failure in the audit log has an error code.',
        ...CODED,
        noun: 'audience or issuer failure',
        where: (record) => isAudienceFailure(record) || isIssuerFailure(record),
        whenNone: INPUT.setting('wrongAudienceToken'),
      }),
    ),
    'issuer-event': supporting({
      expects: 'A client logs an authorization response from the wrong issuer, with an error code.',
      attestable: true,
      ...verdictOf(clientEvents, { hostInScope: operator.hostInScope }),
    }),
    'alert-rule': core({
      expects: 'An enabled alert covers both failures and goes to the security team.',
      needs: { rules: operator.oldMapped(keys.config.tokenAlert) },
      attestable: true,
      judge({ rules: read }) {
        const rules = [read.value].flat().filter((rule) => rule !== undefined && rule !== null);
        if (rules.length === 0) return fail('There is no alert rule where the settings map one.', read);
        const misshapen = 'The filter does not give each rule as {enabled, events, route}.';
        if (!rules.every(isAlertRule)) return undecided(misshapen, INPUT.setting('map.config.tokenAlert'), read);
        const working = rules.filter((rule) => isOn(rule.enabled) && textsOf(rule, 'route').length > 0);
        if (working.length === 0) return fail('The alert rule is switched off, or routed to nobody.', read);

        const [missed, alsoMissed] = missedBy(working);
        const unnamed = 'No event of the alert is known by its name as an audience or issuer failure.';
        if (alsoMissed) return undecided(unnamed, INPUT.attestation, read);
        if (missed) return fail(`No working alert covers ${missed} failures.`, read);
        const toSecurity = working.filter((rule) => textsOf(rule, 'route').some((to) => mentions(to, SECURITY_TEAM)));
        const unclear = "The alert is routed, but the route's name does not show the security team.";
        if (missedBy(toSecurity).length > 0) return undecided(unclear, INPUT.attestation, read);
        return pass('An enabled alert covers both failures, and goes to the security team.', read);
      },
    }),
  },
});

function textsOf(rule: unknown, key: string): string[] {
  return [dig(rule, key)].flat().filter(isText);
}

function isAlertRule(rule: unknown): rule is JsonObject {
  const hasSwitch = isObject(rule) && (isOn(rule.enabled) || isOff(rule.enabled));
  return hasSwitch && textsOf(rule, 'events').length > 0 && 'route' in rule;
}

/** The kinds of failure that none of the rules has an event for. */
function missedBy(rules: JsonObject[]): string[] {
  const events = rules.flatMap((rule) => textsOf(rule, 'events'));
  return Object.entries({ audience: AUDIENCE, issuer: ISSUER })
    .filter(([, words]) => !events.some((event) => mentions(event, words)))
    .map(([name]) => name);
}
