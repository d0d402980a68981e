import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scanWith, scratchFile } from '../support/cli.ts';
import { found, MISSING, probeGot, stated, testAssertion } from '../support/evidence.ts';
import { modernServer } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '2.5']);
  expect(result.assertionsThatAre('compliant')).toHaveLength(5);
  expect(result.assertionsThatAre('not-applicable')).toEqual(['2.5/rebinding-shape', '2.5/local-bind']);
});

testFaults('2.5');

test.each([
  [[], 'compliant'],
  [['2.5/rebinding-shape'], 'non-compliant'],
])('a local server with the faults %j', async (faults, status) => {
  const result = await scanReference({ faults, inputs: { settings: { declare: { local: true } } } }, [
    '--check',
    '2.5',
  ]);
  expect(result.statuses('2.5')).toMatchObject({ 'foreign-origin': 'compliant', 'rebinding-shape': status });
});

const refusing = (status = 403, isAllowed = (_origin: string) => false) =>
  modernServer(({ headers: { origin } }, response) => origin && !isAllowed(origin) && response.writeHead(status).end());

test.each([
  [403, 'compliant'],
  [400, 'non-compliant'],
  [500, 'undecided'],
  [503, 'error'],
])('a foreign origin that gets %i is %s', async (status, expected) => {
  expect((await scanWith('2.5', { url: (await refusing(status)).url })).assertion('2.5/foreign-origin').status).toBe(
    expected,
  );
});

test.each([401, 403])('a server that answers everything with %i passes nothing', async (status) => {
  const { url } = await modernServer((_, response) => response.writeHead(status).end());
  expect((await scanWith('2.5', { url })).assertionsThatAre('compliant')).toEqual([]);
});

test('a check of Host is no check of Origin', async () => {
  const result = await scanWith('2.5', { url: (await REAL_SERVERS['SDK 1, stateful']()).url });
  expect(result.statuses('2.5')).toMatchObject({ 'foreign-origin': 'non-compliant', 'rebinding-shape': 'compliant' });
});

test.each([
  [undefined, 'undecided', 'undecided'],
  [[], 'not-applicable', 'non-compliant'],
  [['https://app.example/'], 'compliant', 'non-compliant'],
  [['https://app.example', 'null'], 'compliant', 'compliant'],
])('a server that serves the origin null, with the list %j', async (origins, allowed, nearMiss) => {
  const { url } = await refusing(403, (origin) => ['https://app.example', 'null'].includes(origin));
  const result = await scanWith('2.5', { url, baseline: { origins } });
  expect(result.statuses('2.5')).toMatchObject({ 'allowed-origin': allowed, 'near-miss-origin': nearMiss });
});

test('what the backend does outweighs its config', async () => {
  const [gateway, open, strict] = await Promise.all([refusing(), modernServer(), refusing()]);
  const statusWith = async ({ url: backendUrl }) => {
    const inputs = { probe: { backendUrl }, config: { origins: [] }, map: { config: { allowedOrigins: '.origins' } } };
    return (await scanWith('2.5', { url: gateway.url, ...inputs })).assertion('2.5/server-side-check').status;
  };
  expect([await statusWith(open), await statusWith(strict)]).toEqual(['non-compliant', 'compliant']);
});

test('an early refusal is found in the log by its origin alone', async () => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await modernServer(({ headers: { origin } }, response) => {
    if (origin) appendFileSync(auditLog, `${JSON.stringify({ msg: `refused ${origin}` })}\n`);
    return origin && response.writeHead(403).end();
  });
  expect((await scanWith('2.5', { url, auditLog })).assertion('2.5/refusal-logged').status).toBe('compliant');
});

test('a local server may bind wide only inside a container that is published on loopback', async () => {
  const { url } = await refusing();
  const inputs = { declare: { local: true }, config: { bind: '0.0.0.0' }, map: { config: { bindAddress: '.bind' } } };
  expect((await scanWith('2.5', { url, ...inputs })).assertion('2.5/local-bind').status).toBe('non-compliant');
  const manifest = scratchFile(
    'compose.yaml',
    'services:\n  mcp:\n    image: mcp\n    ports: ["127.0.0.1:3000:3000"]\n',
  );
  const published = { ...inputs, manifest, declare: { local: true, manifestsDeployed: true } };
  expect((await scanWith('2.5', { url, ...published })).assertion('2.5/local-bind').status).toBe('compliant');
});

test.each([
  [['https://app.example'], 'compliant'],
  [['^https?://.*$'], 'non-compliant'],
  [[], 'undecided'],
  ['', 'undecided'],
  [[{ any: true }], 'undecided'],
])("the server's own list %j", async (origins, status) => {
  const result = await scanWith('2.5', { config: { origins }, map: { config: { allowedOrigins: '.origins' } } });
  expect(result.assertion('2.5/server-side-check').status).toBe(status);
});

testAssertion('2.5/foreign-origin', [
  ['HTTP 403', { probe: probeGot({ status: 403 }) }, 'compliant'],
  ['a result', { probe: probeGot({ result: {} }) }, 'non-compliant'],
  ['a refusal with another status', { probe: probeGot({ status: 400 }) }, 'non-compliant', 'must be HTTP 403'],
  ['a server error', { probe: probeGot({ status: 500 }) }, 'undecided'],
  ['no answer', { probe: probeGot({ failure: 'timeout' }) }, 'error'],
]);

testAssertion('2.5/foreign-origin', [
  ['a 403', { probe: probeGot({ status: 403 }) }, 'compliant'],
  ['a 403 with a result', { probe: probeGot({ status: 403, result: {} }) }, 'non-compliant'],
  ['a 400', { probe: probeGot({ status: 400 }) }, 'non-compliant', 'must be HTTP 403'],
  ['a 500', { probe: probeGot({ status: 500 }) }, 'undecided'],
  ["a limiter's 403", { probe: probeGot({ status: 403, headers: { 'retry-after': '1' } }) }, 'error'],
]);

testAssertion('2.5/rebinding-shape', [
  ['a 421', { probe: probeGot({ status: 421 }) }, 'compliant'],
  ['a result', { probe: probeGot({ result: {} }) }, 'non-compliant'],
  ['an error with HTTP 200', { probe: probeGot({ error: -32600 }) }, 'undecided'],
]);

const serverAllows = (value) => ({ direct: MISSING, setTo: found(stated(value)) });

testAssertion('2.5/server-side-check', [
  ['a list', serverAllows('https://a.example, https://b.example'), 'compliant'],
  ['a wildcard in it', serverAllows(['https://a.example', 'https://*']), 'non-compliant'],
  ['true', serverAllows(true), 'non-compliant'],
  ['an empty list', serverAllows([]), 'undecided'],
  ['no mapping', { direct: MISSING, setTo: MISSING }, 'undecided'],
  ['a backend that belies it', { ...serverAllows(['a']), direct: found(probeGot({ result: {} })) }, 'non-compliant'],
]);
