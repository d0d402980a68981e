import { expect, test } from 'vitest';
import { scan } from '../support/cli.ts';
import { referenceServer, scanReference, testFaults } from '../support/reference.ts';

const CHECKS = ['3.1.2', '3.2.1', '3.2.2', '3.2.3', '3.3.1', '3.3.2', '3.3.4', '7.2.1'];

test('the hardened server is compliant on every assertion', async () => {
  const result = await scanReference({}, ['--check', [...CHECKS, '3.3.5'].join(), '--strict']);
  const assertions = CHECKS.flatMap((id) => result.check(id).assertions);
  expect(assertions.filter(({ status }) => status !== 'compliant')).toEqual([]);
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
  expect([...result.assertionsThatAre('non-compliant'), ...result.assertionsThatAre('error')]).toEqual([]);
  expect(result.assertion('3.3.1/audience-claim').status).toBe('compliant');
  expect(result.assertion('3.3.2/discovery-tls').status).toBe(tls ? 'compliant' : 'undecided');
  expect(result.check('3.3.1').status).toBe('undecided');
  expect(result.stdout).not.toContain(server.tokens.token.split('.')[2].slice(0, 20));
});

test('a default scan with a URL and a token finds nothing, and exits 1 once authentication is off', async () => {
  const { url, caFile, tokens } = await referenceServer({ tls: true });
  const hardened = await scan(['--url', url.href, '--ca', caFile], { TMAEGIS_TOKEN: tokens.token });
  expect([...hardened.assertionsThatAre('non-compliant'), ...hardened.assertionsThatAre('error')]).toEqual([]);
  const notCompliant = (id: string) => hardened.check(id).status !== 'compliant';
  expect(['2.2', '2.4', '2.5', '5.1.2', '5.1.3', '5.2.3'].filter(notCompliant)).toEqual([]);
  expect(hardened.code).toBe(0);

  const open = await referenceServer({ tls: true, faults: ['3.1.2/anonymous-refused'] });
  const result = await scan(['--url', open.url.href, '--ca', open.caFile]);
  expect(result.assertion('3.3.1/token-required').status).toBe('non-compliant');
  expect(result.code).toBe(1);
});

test('the wrong-audience token is announced, and sent once to each door for three checks', async () => {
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
  expect(sent).toContain('tools/list');
  expect(sent).toEqual([...new Set(sent)]);
  expect(result.stderr).toContain('should set off your alert');
});

testFaults('3.1.2', '3.2.1', '3.2.2', '3.2.3', '3.3.1', '3.3.2', '3.3.4', '3.3.5', '7.2.1');
