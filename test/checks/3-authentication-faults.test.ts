import { expect, test } from 'vitest';
import { scan } from '../support/cli.ts';
import { referenceServer, scanReference, testFaults } from '../support/reference.ts';

const CHECKS = ['3.1.2', '3.2.1', '3.2.2', '3.2.3', '3.3.1', '3.3.2', '3.3.4', '7.2.1'];

test('the hardened server is compliant on every row', async () => {
  const result = await scanReference({}, ['--check', [...CHECKS, '3.3.5'].join(), '--strict']);
  const rows = CHECKS.flatMap((id) => result.check(id).assertions);
  expect(rows.filter(({ status }) => status !== 'compliant')).toEqual([]);
  expect(result.check('3.3.5').status).toBe('not-applicable');
  expect(result.check('3.2.3').evidence[0].summary).toBe('"decoy" is tiered destructive but claims to be read-only');
  expect(result.code).toBe(0);
});

test('an OAuth proxy is compliant once its steps are attested', async () => {
  const result = await scanReference({ inputs: { settings: { declare: { oauthProxy: true } } } }, ['--check', '3.3.5']);
  expect(Object.values(result.statuses('3.3.5'))).toEqual(Array(5).fill('compliant'));
});

test.each([true, false])('with only a URL and a token there is no finding and no error (TLS: %s)', async (tls) => {
  const server = await referenceServer({ tls });
  const args = [
    '--url',
    server.url.href,
    '--include-manual',
    '--check',
    '3,7.2.1',
    ...(tls ? ['--ca', server.caFile] : []),
  ];
  const result = await scan(args, { TMAEGIS_TOKEN: server.tokens.token });
  expect([...result.rowsThatAre('non-compliant'), ...result.rowsThatAre('error')]).toEqual([]);
  expect(result.row('3.3.1/audience-claim').status).toBe('compliant');
  expect(result.row('3.3.2/discovery-tls').status).toBe(tls ? 'compliant' : 'undecided');
  expect(result.check('3.3.1').status).toBe('undecided');
  expect(result.stdout).not.toContain(server.tokens.token.split('.')[2].slice(0, 20));
});

test('a default scan with a URL and a token finds nothing, and exits 1 once authentication is off', async () => {
  const { url, caFile, tokens } = await referenceServer({ tls: true });
  const hardened = await scan(['--url', url.href, '--ca', caFile], { TMAEGIS_TOKEN: tokens.token });
  expect([...hardened.rowsThatAre('non-compliant'), ...hardened.rowsThatAre('error')]).toEqual([]);
  const notCompliant = (id: string) => hardened.check(id).status !== 'compliant';
  expect(['2.2', '2.4', '2.5', '5.1.2', '5.1.3', '5.2.3'].filter(notCompliant)).toEqual([]);
  expect(hardened.code).toBe(0);

  const open = await referenceServer({ tls: true, faults: ['3.1.2/anonymous-refused'] });
  const result = await scan(['--url', open.url.href, '--ca', open.caFile]);
  expect(result.row('3.3.1/token-required').status).toBe('non-compliant');
  expect(result.code).toBe(1);
});

test('the wrong-audience token is announced, and sent once for three checks', async () => {
  const sent = [];
  const watch = ({ tokens }) => ({
    middleware: {
      edge(call, next) {
        if (call.headers.get('authorization')?.endsWith(tokens.wrongAudienceToken)) sent.push(call.message.method);
        return next();
      },
    },
  });
  const result = await scanReference({ parts: [watch] }, ['--check', '3.2.2,3.3.1,7.2.1']);
  expect(sent).toEqual(['tools/list']);
  expect(result.stderr).toContain('should set off your alert');
});

const FOREIGN_TOKEN_ROWS = [
  '3.2.2/foreign-token-refused',
  '3.3.1/wrong-audience-refused',
  '7.2.1/wrong-audience-refused',
] as const;

testFaults({
  '3.1.2/anonymous-refused': [
    '2.3/listen-needs-auth',
    '2.3/no-cached-credential',
    '2.3/stream-needs-auth',
    '3.1.2/invalid-token-refused',
    '3.1.2/expired-refused',
    '3.3.1/token-required',
    ...FOREIGN_TOKEN_ROWS,
  ],
  '3.1.2/invalid-token-refused': [],
  '3.1.2/expired-refused': ['5.5.1/stale-credential'],
  '3.1.2/short-lifetime': [],
  '3.1.2/approved-issuer': [],
  '3.1.2/no-static-keys': [],
  '3.1.2/pkce-offered': [],
  '3.1.2/flow-duties': [],
  '3.2.1/low-privilege-denied': ['3.3.4/scope-challenge'],
  '3.2.1/decisions-logged': [],
  '3.2.1/default-deny': [],
  '3.2.1/policy-covers-tools': ['3.2.1/default-deny'],
  '3.2.2/inbound-audience': [],
  '3.2.2/downstream-auth-mode': [],
  '3.2.2/downstream-token-differs': [],
  '3.2.2/foreign-token-refused': ['3.3.1/wrong-audience-refused', '7.2.1/wrong-audience-refused'],
  '3.2.3/tools-classified': ['4.1.5/classification'],
  '3.2.3/policy-ignores-hints': [],
  '3.2.3/mislabelled-tool-gated': [],
  '3.3.1/token-required': ['3.1.2/invalid-token-refused'],
  '3.3.1/audience-claim': ['3.2.2/inbound-audience'],
  '3.3.1/wrong-audience-refused': [],
  '3.3.1/resource-parameter': [],
  '3.3.2/prm-found': [],
  '3.3.2/discovery-tls': [],
  '3.3.2/resource-matches': [],
  '3.3.2/issuers-listed': [],
  '3.3.2/issuers-approved': [],
  '3.3.2/issuer-matches': [],
  '3.3.2/prm-consistent': [],
  '3.3.2/metadata-write-access': [],
  '3.3.4/granted-within-approved': [],
  '3.3.4/no-wildcard-grant': ['3.3.4/granted-within-approved'],
  '3.3.4/advertised-minimal': [],
  '3.3.4/scope-challenge': [],
  '3.3.4/challenge-complete': [],
  '3.3.4/client-step-up': [],
  '3.3.5/redirect-exact': [],
  '3.3.5/fresh-consent': [],
  '3.3.5/consent-page': [],
  '3.3.5/state-checked': [],
  '3.3.5/flow-internals': [],
  '7.2.1/wrong-audience-refused': ['3.2.2/foreign-token-refused', '3.3.1/wrong-audience-refused'],
  '7.2.1/audience-event': [],
  '7.2.1/events-coded': [],
  '7.2.1/issuer-event': [],
  '7.2.1/alert-rule': [],
});
