import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { describe, expect, test } from 'vitest';
import { scan, scratchFile } from '../support/cli.ts';
import { EVERYTHING, REAL_SERVERS, TASK_TOKENS } from '../support/real-servers.ts';

const IDS_AND_HEADERS = ['--check', '2.4,7.1.2'];
const NO_HEADERS = ['2.4/missing-method', '2.4/method-mismatch'];

function tokenFor(name) {
  return name.includes('tasks') ? TASK_TOKENS : {};
}

test.each([
  ['SDK 2.6', 'compliant', []],
  ['SDK 2.6, modern only', 'compliant', []],
  ['SDK 2.6, bare', 'compliant', []],
  ['SDK 2.6, tasks', 'compliant', ['7.1.2/in-flight-id']],
  ['SDK 2.6, shared tasks', 'compliant', ['7.1.2/in-flight-id']],
  ['SDK 2.0.0', 'non-compliant', ['2.4/missing-version-header']],
  ['SDK 2.6, legacy transport', 'non-compliant', [...NO_HEADERS, '7.1.2/null-id-code']],
  ['SDK 1, stateful', 'non-compliant', [...NO_HEADERS, '7.1.2/null-id-code']],
  ['SDK 1, stateless', 'non-compliant', [...NO_HEADERS, '7.1.2/null-id-code']],
  ['server-everything, HTTP', 'non-compliant', [...NO_HEADERS, '7.1.2/null-id-code']],
  ['server-everything, SSE', 'non-compliant', [...NO_HEADERS, '7.1.2/null-id-code']],
])('%s: 2.4 is %s, and the findings are %j', async (name, headers, findings) => {
  const { url } = await REAL_SERVERS[name]();
  const result = await scan(['--url', url, ...IDS_AND_HEADERS], tokenFor(name));
  expect(result.check('2.4').status).toBe(headers);
  expect(result.assertionsThatAre('non-compliant')).toEqual(findings);
  expect(result.assertion('7.1.2/null-id').status).toBe('compliant');
  expect(result.check('7.1.2').status).not.toBe('compliant');
});

test.each([
  ['server-everything', [EVERYTHING, 'stdio'], []],
  ['SDK 2.6', ['fixtures/stdio-server.mjs', '--dual-era'], ['7.1.2/in-flight-id']],
])('%s on stdio swallows bad ids, and has no headers to check', async (_, command, more) => {
  const result = await scan([...IDS_AND_HEADERS, '--', process.execPath, ...command]);
  expect(result.check('2.4').status).toBe('not-applicable');
  expect(result.assertionsThatAre('non-compliant')).toEqual(['7.1.2/null-id', '7.1.2/id-type', ...more]);
});

test.each([
  ['SDK 1, stateful', { name: 'slow' }, 'non-compliant'],
  ['SDK 1, stateless', { name: 'slow' }, 'undecided'],
  ['server-everything, HTTP', { name: 'trigger-long-running-operation', arguments: { duration: 9 } }, 'non-compliant'],
  ['server-everything, SSE', { name: 'trigger-long-running-operation', arguments: { duration: 9 } }, 'non-compliant'],
])('%s: a collision with the tool %j is %s', async (name, slow, status) => {
  const { url } = await REAL_SERVERS[name]();
  const settings = scratchFile('settings.json', { url, tools: { slow } });
  const result = await scan(['--settings', settings, '--active', '--check', '7.1.2']);
  expect(result.assertion('7.1.2/in-flight-id').status).toBe(status);
});

describe('a full scan', () => {
  test.each(Object.keys(REAL_SERVERS))('of %s has no error and runs no tool', async (name) => {
    const { url, toolRuns } = await REAL_SERVERS[name]();
    const result = await scan(['--url', url, '--include-manual'], tokenFor(name));
    expect(result.assertionsThatAre('error')).toEqual([]);
    expect([result.code, toolRuns]).toEqual([1, []]);
    const compliant = result.server.results.filter(({ status }) => status === 'compliant');
    expect(compliant.map(({ id }) => id).filter((id) => /^[4689]\./.test(id))).toEqual([]);
  });

  test('of server-everything on stdio has no error', async () => {
    const result = await scan(['--include-manual', '--', process.execPath, EVERYTHING, 'stdio']);
    expect([result.assertionsThatAre('error'), result.code]).toEqual([[], 1]);
  });

  test('blames no server for tools, prompts, resources or tasks that it never offered', async () => {
    const { url } = await REAL_SERVERS['SDK 2.6, bare']();
    const result = await scan(['--url', url, '--include-manual']);
    expect(result.assertionsThatAre('non-compliant').filter((assertion) => /^5\.[1456]\./.test(assertion))).toEqual([]);
    expect(result.check('5.5.1').status).toBe('not-applicable');
  });

  test.each([
    ['SDK 1, stateful', StreamableHTTPClientTransport],
    ['server-everything, HTTP', StreamableHTTPClientTransport],
    ['server-everything, SSE', SSEClientTransport],
  ])("of %s leaves another client's session working", async (name, Transport) => {
    const { url } = await REAL_SERVERS[name]();
    const client = new Client({ name: 'bystander', version: '1' });
    await client.connect(new Transport(new URL(url)));
    try {
      const before = await client.listTools();
      await scan(['--url', url, '--include-manual']);
      expect((await client.listTools()).tools).toEqual(expect.arrayContaining(before.tools));
    } finally {
      await client.close();
    }
  });
});
