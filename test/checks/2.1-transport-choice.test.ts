import { expect, test } from 'vitest';
import { scan, scanWith, scratchFile } from '../support/cli.ts';
import { judgeOn, stated } from '../support/evidence.ts';
import { scanFiles } from '../support/manifests.ts';
import { mockServer, modernServer } from '../support/mock-server.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  expect((await scanReference({}, ['--check', '2.1'])).statuses('2.1')).toEqual({
    'transport-fits-use': 'compliant',
    'no-mcp-listener': 'not-applicable',
    'transport-recorded': 'compliant',
    'network-reason': 'compliant',
  });
});

testFaults('2.1');

test.each([
  [{}, 'undecided'],
  [{ local: true }, 'undecided'],
  [{ local: true, singleUser: false }, 'compliant'],
  [{ local: true, singleUser: true }, 'non-compliant'],
])('a loopback URL declared as %j is %s', async (declare, status) => {
  const result = await scanFiles({}, { declare, settings: { url: (await modernServer()).url } });
  expect(result.assertion('2.1/transport-fits-use').status).toBe(status);
});

test.each([
  ['https://mcp.example.com/mcp', { status: 'compliant', declared: true }],
  ['http://localhost:3000/mcp', { status: 'undecided' }],
])('a server that is declared remote, and that its client reaches at %s', (url, expected) => {
  const entry = { url, evidence: stated(url).evidence };
  const target = { settings: { declare: { local: false } }, citeSetting: () => entry.evidence };
  const { status, isDeclared } = judgeOn('2.1/transport-fits-use', { transports: [stated('http')], target, entry });
  expect({ status, declared: isDeclared }).toEqual(expected);
});

test.each([
  ['2.1/transport-fits-use', '2999-01-01', 'non-compliant'],
  ['3.3.5/fresh-consent', '2999-01-01', 'non-compliant'],
  ['3.3.5/fresh-consent', '2020-02-01', 'not-applicable'],
])('a declaration about %s, attested as unmet until %s, is %s', async (id, expires, status) => {
  const [check, assertion] = id.split('/');
  const entry = { check, assertion, server: 'notes', answer: 'unmet', by: 'ops', date: '2020-01-01', note: 'Seen.' };
  const file = scratchFile('attestations.json', { attestations: [{ ...entry, expires }] });
  const { url } = await modernServer();
  const declare = { local: false, oauthProxy: false };
  const result = await scanWith(check, { url, name: 'notes', declare, args: ['--attestations', file] });
  expect(result.assertion(id).status).toBe(status);
});

test('a dead port passes nothing', async () => {
  const { url, stop } = await mockServer(() => {});
  stop();
  const result = await scanFiles({}, { declare: { local: false }, settings: { url } });
  expect(result.check('2.1').status).toBe('error');
});

test.each([
  [['-y', 'notes-mcp'], 'compliant'],
  [['notes-mcp', '--api', 'https://notes.example.com/v1', '--port', '5432'], 'compliant'],
  [['some-adapter', 'http://127.0.0.1:8000/mcp'], 'undecided'],
  [['notes-mcp', '--transport', 'sse'], 'undecided'],
  [['notes-mcp', '-t', 'http'], 'undecided'],
  [['docker', 'run', 'alpine/socat', 'STDIO', 'TCP:host.docker.internal:8811'], 'undecided'],
  [['fastmcp', 'run', 'http://127.0.0.1:8000'], 'undecided'],
  [['some-adapter', 'ws://localhost:8765'], 'undecided'],
  [['some-adapter', 'http://localhost:3000/mcp/v1'], 'undecided'],
  [['notes-mcp', 'streamableHttp'], 'undecided'],
  [['notes-mcp', '--port', '8931'], 'undecided'],
  [['notes-mcp', '--scheme', 'http'], 'compliant'],
  [['docker', 'run', '-e', 'MCP_TRANSPORT=http', 'notes'], 'undecided'],
  [['docker', 'run', '-p', '8000:8000', 'notes'], 'undecided'],
  [['supergateway', '--stdio', 'notes', '--port', '8000'], 'undecided'],
  [['-y', 'mcp-remote@1.0.0', 'https://mcp.example.com/mcp'], 'undecided'],
])('the entry npx %j is %s', async (args, status) => {
  const file = scratchFile('mcp.json', { mcpServers: { notes: { command: 'npx', args } } });
  const result = await scan(['--client-config', file, '--check', '2.1']);
  expect(result.assertion('2.1/transport-fits-use').status).toBe(status);
  expect(result.check('2.1').status).toBe('manual');
});

test('sources that disagree decide nothing', async () => {
  const files = { 'a.service': '[Service]\nExecStart=/bin/a --transport stdio' };
  const result = await scanFiles(files, { declare: { local: false }, settings: { url: (await modernServer()).url } });
  expect(result.assertion('2.1/transport-fits-use')).toMatchObject({
    status: 'undecided',
    message: expect.stringContaining('disagree'),
  });
});
