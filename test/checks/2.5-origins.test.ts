import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratchFile } from '../support/cli.ts';
import { scanWith } from '../support/governance.ts';
import { modernServer } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '2.5']);
  expect(result.rowsThatAre('compliant')).toHaveLength(5);
  expect(result.rowsThatAre('not-applicable')).toEqual(['2.5/rebinding-shape', '2.5/local-bind']);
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
  expect((await scanWith((await refusing(status)).url, '2.5')).row('2.5/foreign-origin').status).toBe(expected);
});

test.each([401, 403])('a server that answers everything with %i passes nothing', async (status) => {
  const { url } = await modernServer((_, response) => response.writeHead(status).end());
  expect((await scanWith(url, '2.5')).rowsThatAre('compliant')).toEqual([]);
});

test('a check of Host is no check of Origin', async () => {
  const result = await scanWith((await REAL_SERVERS['SDK 1, stateful']()).url, '2.5');
  expect(result.statuses('2.5')).toMatchObject({ 'foreign-origin': 'non-compliant', 'rebinding-shape': 'compliant' });
});

test.each([
  [undefined, 'undecided', 'undecided'],
  [[], 'not-applicable', 'non-compliant'],
  [['https://app.example/'], 'compliant', 'non-compliant'],
  [['https://app.example', 'null'], 'compliant', 'compliant'],
])('a server that serves the origin null, with the list %j', async (origins, allowed, nearMiss) => {
  const { url } = await refusing(403, (origin) => ['https://app.example', 'null'].includes(origin));
  const result = await scanWith(url, '2.5', { baseline: { origins } });
  expect(result.statuses('2.5')).toMatchObject({ 'allowed-origin': allowed, 'near-miss-origin': nearMiss });
});

test('what the backend does outweighs its config', async () => {
  const [gateway, open, strict] = await Promise.all([refusing(), modernServer(), refusing()]);
  const statusWith = async ({ url: backendUrl }) => {
    const inputs = { probe: { backendUrl }, config: { origins: [] }, map: { config: { allowedOrigins: '.origins' } } };
    return (await scanWith(gateway.url, '2.5', inputs)).row('2.5/server-side-check').status;
  };
  expect([await statusWith(open), await statusWith(strict)]).toEqual(['non-compliant', 'compliant']);
});

test('an early refusal is found in the log by its origin alone', async () => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await modernServer(({ headers: { origin } }, response) => {
    if (origin) appendFileSync(auditLog, `${JSON.stringify({ msg: `refused ${origin}` })}\n`);
    return origin && response.writeHead(403).end();
  });
  expect((await scanWith(url, '2.5', { auditLog })).row('2.5/refusal-logged').status).toBe('compliant');
});

test('a local server may bind wide only inside a container that is published on loopback', async () => {
  const { url } = await refusing();
  const inputs = { declare: { local: true }, config: { bind: '0.0.0.0' }, map: { config: { bindAddress: '.bind' } } };
  expect((await scanWith(url, '2.5', inputs)).row('2.5/local-bind').status).toBe('non-compliant');
  const manifest = scratchFile(
    'compose.yaml',
    'services:\n  mcp:\n    image: mcp\n    ports: ["127.0.0.1:3000:3000"]\n',
  );
  const published = { ...inputs, manifest, declare: { local: true, manifestsDeployed: true } };
  expect((await scanWith(url, '2.5', published)).row('2.5/local-bind').status).toBe('compliant');
});

test.each([
  [['https://app.example'], 'compliant'],
  [['^https?://.*$'], 'non-compliant'],
  [[], 'undecided'],
  ['', 'undecided'],
  [[{ any: true }], 'undecided'],
])("the server's own list %j", async (origins, status) => {
  const result = await scanWith(undefined, '2.5', {
    config: { origins },
    map: { config: { allowedOrigins: '.origins' } },
  });
  expect(result.row('2.5/server-side-check').status).toBe(status);
});
