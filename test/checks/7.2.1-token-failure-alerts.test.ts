import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scanWith, scratchFile } from '../support/cli.ts';
import { bearerOf, jwt, tokenServer } from '../support/tokens.ts';

const lines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

/** A server that logs `record`, with no trace of the request, when it sees the wrong-audience token. */
async function scanLogging(record, settings = {}) {
  const auditLog = scratchFile('audit.log', '');
  const wrongAudienceToken = jwt({ aud: 'other' });
  const server = await tokenServer((request) => {
    if (record && bearerOf(request) === wrongAudienceToken) appendFileSync(auditLog, lines([record]));
  });
  const tokens = { token: server.accept(jwt({ aud: server.url })), wrongAudienceToken };
  return scanWith('7.2.1', { url: server.url, tokens, auditLog, probe: { logWait: 0.05 }, ...settings });
}

test.each([
  [{ event: 'token.audience_mismatch', code: 'E17' }, {}, 'compliant'],
  [{ event: 'auth_failure', errorCode: 'INVALID_AUDIENCE' }, {}, 'compliant'],
  [{ event: 'E17', code: 17 }, { map: { log: { audienceFailure: '.code == 17' } } }, 'compliant'],
  [{ event: 'audience_mismatch' }, {}, 'non-compliant'],
  [{ event: 'audience_mismatch', error_code: 'undefined' }, {}, 'non-compliant'],
  [{ event: 'audience_mismatch', error_code: 0 }, {}, 'non-compliant'],
  [{ event: 'auth_failure', code: 'invalid_token' }, {}, 'non-compliant'],
  [{ event: 'auth.audience_rejected', code: 'E17' }, {}, 'undecided'],
  [{ event: 'auth_failure', reason: 'audience_mismatch', code: 'E17' }, {}, 'undecided'],
  [{ event: 'token_rejected', claim: 'aud', code: 'E17' }, {}, 'undecided'],
  [{ claim: 'aud', code: 1 }, { map: { log: { audienceFailure: '.code == 17' } } }, 'non-compliant'],
  [{ event: 'auth_failure', aud: 'other', code: 'E17' }, {}, 'non-compliant'],
  [{ event: 'audit_failure', code: 'E17' }, {}, 'non-compliant'],
  [{ msg: 'token had an invalid audience', code: 401 }, {}, 'non-compliant'],
  [{ event: 'request' }, { declare: { gateway: true } }, 'undecided'],
  [undefined, { declare: { liveLog: true } }, 'non-compliant'],
])('the record %j with %j', async (record, settings, status) => {
  expect((await scanLogging(record, settings)).assertion('7.2.1/audience-event').status).toBe(status);
});

test('an empty log that does not grow passes nothing', async () => {
  expect((await scanLogging(undefined)).statuses('7.2.1')).toMatchObject({
    'audience-event': 'undecided',
    'events-coded': 'undecided',
  });
});

test.each([
  [[{ event: 'issuer_mismatch', error_code: 'E1' }], {}, 'compliant'],
  [[{ event: 'issuer_mismatch', error_code: 'E1' }, { event: 'invalid_iss' }], {}, 'non-compliant'],
  [
    [
      { event: 'permission_error', error_code: 'E1' },
      { event: 'cache_miss_error', code: 1 },
    ],
    {},
    'undecided',
  ],
  [[{ event: 'issuer_mismatch', error_code: 'E1' }], { hostApplication: false }, 'compliant'],
])("the client's log %j", async (records, declare, status) => {
  const { assertion } = await scanWith('7.2.1', { hostLog: scratchFile('host.log', lines(records)), declare });
  expect(assertion('7.2.1/issuer-event').status).toBe(status);
});

test('without a host, no issuer event is asked for', async () => {
  const { assertion } = await scanWith('7.2.1', { config: { name: 'x' }, declare: { hostApplication: false } });
  expect(assertion('7.2.1/issuer-event').status).toBe('not-applicable');
});

test.each([
  [{ reason: 'jwt audience invalid. expected: orders' }, 'undecided'],
  [{ reason: 'jwt issuer invalid' }, 'undecided'],
  [{ reason: 'jwt expired', aud: 'orders' }, 'compliant'],
])('beside a coded failure, a refusal with %j', async (more, status) => {
  const log = [
    { event: 'audience_mismatch', code: 'E1' },
    { event: 'auth_failed', status: 401, ...more },
  ];
  expect((await scanWith('7.2.1', { log })).assertion('7.2.1/events-coded').status).toBe(status);
});

test('issuer failures alone do not show that a wrong audience is logged', async () => {
  const { assertion } = await scanWith('7.2.1', { log: [{ event: 'invalid_issuer', code: 'E1' }] });
  expect(assertion('7.2.1/events-coded').status).toBe('undecided');
});

test.each([
  ['.alert | {enabled: .on, events: .match, route: .to}', 'compliant'],
  ['.alert | {enabled: true, events: .match, route: .to}', 'undecided'],
])('the alert as %s', async (tokenAlert, status) => {
  const config = { alert: { on: true, match: ['invalid_aud', 'invalid_iss'], to: 'security@example.com' } };
  const { assertion } = await scanWith('7.2.1', { config, map: { config: { tokenAlert } } });
  expect(assertion('7.2.1/alert-rule').status).toBe(status);
});

const rule = { enabled: true, events: ['audience_mismatch', 'issuer_mismatch'], route: 'soc-pager' };

test.each([
  [
    [
      { ...rule, events: 'invalid_aud' },
      { ...rule, events: 'invalid_iss' },
    ],
    'compliant',
  ],
  [{ ...rule, events: ['audience_mismatch'] }, 'non-compliant'],
  [{ ...rule, route: null }, 'non-compliant'],
  [undefined, 'non-compliant'],
  [{ ...rule, route: 'social-team' }, 'undecided'],
  [{ ...rule, events: ['E17', 'E18'] }, 'undecided'],
  [true, 'undecided'],
  [{ ...rule, events: 'invalid_audience, invalid_issuer' }, 'compliant'],
  [{ ...rule, events: 'event:audience_mismatch AND NOT event:issuer_mismatch' }, 'undecided'],
  [{ ...rule, events: '(audience|issuer)_mismatch' }, 'undecided'],
  [{ ...rule, events: ['audience_or_issuer_mismatch'] }, 'undecided'],
  [{ ...rule, paused: true }, 'non-compliant'],
  [{ ...rule, route: 'none' }, 'non-compliant'],
  [{ ...rule, route: 'social-security-claims' }, 'undecided'],
  [{ ...rule, enabled: '$ALERTS_ON' }, 'undecided'],
  [{ ...rule, events: ['audience_mismatch', 'E18'] }, 'undecided'],
  [{ ...rule, events: ['audience_accepted', 'issuer_discovered'] }, 'undecided'],
])('the alert %j', async (alert, status) => {
  const { assertion } = await scanWith('7.2.1', {
    config: { name: 'x', alert },
    map: { config: { tokenAlert: '.alert' } },
  });
  expect(assertion('7.2.1/alert-rule').status).toBe(status);
});

test('a Bearer challenge or a logged failure outweighs the declaration that no OAuth is used', async () => {
  const declare = { oauth: false };
  const log = [{ event: 'invalid_audience', code: 'E1' }];
  expect((await scanWith('7.2.1', { log, declare })).check('7.2.1').status).toBe('undecided');
  expect((await scanLogging(undefined, { declare })).check('7.2.1').status).toBe('undecided');
  expect((await scanWith('7.2.1', { config: { name: 'x' }, declare })).check('7.2.1').status).toBe('not-applicable');
});

test.each([
  ['invalid_audience', 'compliant'],
  ['token.audience_mismatch', 'undecided'],
])('an alert on invalid_audience beside the logged event %s', async (event, status) => {
  const config = { alert: { enabled: true, events: ['invalid_audience', 'invalid_issuer'], route: 'security-team' } };
  const log = [{ event, error_code: 'AUTH-104' }];
  const result = await scanWith('7.2.1', { config, log, map: { config: { tokenAlert: '.alert' } } });
  expect(result.assertion('7.2.1/alert-rule').status).toBe(status);
});
