/** A file that many servers name is read once, and each server gets the results of a scan of its own. */

import { execFileSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import v8 from 'node:v8';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { COMMANDS } from '../../src/cli/commands.ts';
import { run as runCommand } from '../../src/cli/run.ts';
import { Collector } from '../../src/engine/collector.ts';
import { LogParser } from '../../src/evidence/logs/parser.ts';
import { indexBy } from '../../src/model/lookup.ts';
import { UniqueNames } from '../../src/readers/unique-names.ts';
import { inspect, jsonLines, scan, scratchFile, scratchFolder } from '../support/cli.ts';
import { command, folderWith, madeUpKey, scanFiles } from '../support/clients.ts';
import { loggingServer } from '../support/logs.ts';

/** How many times a log has been parsed to its end. */
function countReadings() {
  const spy = vi.spyOn(LogParser.prototype, 'end');
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.length;
}

async function scanInventory(folder: string, servers: object[], checks: string) {
  const inventory = scratchFile('inventory.json', { servers }, folder);
  const { report } = await scan(['--inventory', inventory, '--check', checks, '--include-manual']);
  return report.servers.map((server) => inspect({ ...report, servers: [server] }));
}

const consent = (server: string, decision: string) => ({ event: 'tool_consent', server, tool: 'drop', decision });
const run = (server: string, tool = 'drop') => ({ event: 'tool_call', server, tool });
const render = { event: 'app_render', server: 'a', sandboxed: true, csp: 'default-src *', declared_csp: {} };
const RECORDS = [
  consent('a', 'user_approved'),
  run('a'),
  consent('b', 'user_approved'),
  run('b'),
  run('b'),
  run('c', 'read'),
  render,
  'not JSON',
];
const HOST_FILES = {
  'host.log': jsonLines(RECORDS),
  'baseline.json': {
    servers: ['a', 'b', 'c'].map((name) => ({ name, tools: [{ name: 'drop', risk: 'destructive' }] })),
  },
};
const named = (name: string, more = {}) => ({ name, hostLog: 'host.log', baseline: 'baseline.json', ...more });

describe('a shared host log', () => {
  test('is read once for a fleet, with the results of separate scans', async () => {
    const folder = folderWith(HOST_FILES);
    const servers = [named('a'), named('b'), named('c', { declare: { wholeHostLog: true } })];
    const readings = countReadings();
    const together = await scanInventory(folder, servers, '4');
    expect(readings()).toBe(1);
    for (const [index, server] of servers.entries()) {
      const [alone] = await scanInventory(folder, [server], '4');
      const { results, notes, inputs } = together[index].server;
      expect([results, notes, inputs.at(-1)]).toEqual([
        alone.server.results,
        alone.server.notes,
        alone.server.inputs.at(-1),
      ]);
    }
    expect(together.map(({ check }) => check('4.1.5').status)).toEqual(['manual', 'non-compliant', 'manual']);
    const unapproved = together.map(
      ({ check }) => check('4.1.1').assertions.find(({ message }) => /no approval/.test(message)).status,
    );
    expect(unapproved).toEqual(['undecided', 'undecided', 'non-compliant']);
  });

  test('is read once for the entries of a client config', async () => {
    const mcpServers = { a: command('node a.js'), b: command('node b.js') };
    const readings = countReadings();
    const settings = { clientConfig: '.mcp.json', hostLog: 'host.log', baseline: 'baseline.json' };
    const { of } = await scanFiles('4', { ...HOST_FILES, '.mcp.json': { mcpServers } }, settings);
    expect([readings(), of('a').check('4.1.5').status, of('b').check('4.1.5').status]).toEqual([
      1,
      'manual',
      'non-compliant',
    ]);
  });

  test('is read again for a server that maps it differently', async () => {
    const readings = countReadings();
    const servers = [named('a'), named('b', { map: { hostLog: { tool: '.other' } } }), named('c')];
    const [, mapped] = await scanInventory(folderWith(HOST_FILES), servers, '4.1.5');
    expect([readings(), mapped.check('4.1.5').status]).toEqual([2, 'manual']);
  });

  test('is read again when what the servers need of it does not fit in memory', async () => {
    const heap = vi
      .spyOn(v8, 'getHeapStatistics')
      .mockReturnValue({ ...v8.getHeapStatistics(), heap_size_limit: 2 ** 20 });
    syncBuiltinESMExports();
    onTestFinished(() => (heap.mockRestore(), syncBuiltinESMExports()));
    const bulky = { ...render, csp: "default-src 'none'", padding: 'x'.repeat(2 ** 15) };
    const folder = folderWith({ ...HOST_FILES, 'host.log': jsonLines([...Array(6).fill(bulky), render]) });
    const readings = countReadings();
    const servers = await scanInventory(folder, [named('a'), named('b')], '4.3.1');
    expect([readings(), ...servers.map(({ check }) => check('4.3.1').status)]).toEqual([
      3,
      'non-compliant',
      'non-compliant',
    ]);
  });
});

test("a shared audit log shows each server's own probes", async () => {
  const { url, auditLog } = await loggingServer((message) => message && { id: message.id, method: message.method });
  const servers = ['a', 'b'].map((name) => ({ name, url, auditLog, probe: { logWait: 0.2 } }));
  const inventory = scratchFile('inventory.json', { servers });
  const { report } = await scan(['--inventory', inventory, '--check', '7.1.2', '--concurrency', '1']);
  const counts = report.servers.map((server) => Number(/(\d+) records read/.exec(JSON.stringify(server))[1]));
  expect(counts[1]).toBeGreaterThan(counts[0]);
});

const keyed = (line: string, seed: string) => command(line, { env: { API_KEY: madeUpKey(seed) } });
const SERVICE = 'services:\n  app:\n    image: example/app:1\n    privileged: true\n';

test.skipIf(process.platform === 'win32').each([
  ['host log', HOST_FILES['host.log'], () => ({ hostLog: 'pipe', declare: { wholeHostLog: true } }), '4.1.1'],
  [
    'client config',
    JSON.stringify({ mcpServers: { a: keyed('node a.js', 'k'), b: keyed('node b.js', 'k') } }),
    (name: string) => ({ clientConfig: 'pipe', clientEntry: name }),
    '3.3.3',
  ],
  ['manifest', SERVICE, () => ({ manifest: 'pipe' }), '9.1'],
])('a %s from a pipe, which can be read only once, serves two servers', async (_, text, settingsOf, check) => {
  const folder = scratchFolder();
  execFileSync('mkfifo', [join(folder, 'pipe')]);
  const servers = ['a', 'b'].map((name) => ({ name, ...settingsOf(name) }));
  const [scanned] = await Promise.all([scanInventory(folder, servers, check), writeFile(join(folder, 'pipe'), text)]);
  expect(scanned.map((server) => server.check(check).status)).toEqual(['non-compliant', 'non-compliant']);
});

test('a reused key is found among many entries, and copies of one server are no reuse', async () => {
  const entries = Array.from({ length: 80 }, (_, index) => [`s${index}`, keyed(`node s${index}.js`, `own${index}`)]);
  const copies = Array.from({ length: 40 }, (_, index) => [`copy${index}`, keyed('node copy.js', 'copied')]);
  const mcpServers = { ...Object.fromEntries([...copies, ...entries]), last: keyed('node last.js', 'own79') };
  const { of } = await scanFiles('3.3.3', { '.mcp.json': { mcpServers } }, { clientConfig: '.mcp.json' });
  const reuse = (name: string) => of(name).assertion('3.3.3/no-reused-secret');
  expect(reuse('s79')).toMatchObject({ status: 'non-compliant', message: expect.stringContaining('"last"') });
  expect(reuse('s0')).toMatchObject({ status: 'compliant', message: expect.stringContaining('120 other servers') });
  expect(reuse('copy0')).toMatchObject({ status: 'compliant', message: expect.stringContaining('81 other servers') });
});

test('a secret variable is found at the end of a class path of 20,000 others', async () => {
  const classPath = Array.from({ length: 20_000 }, (_, index) => `\${HOME_${index}}/lib.jar`).join(':');
  const mcpServers = { java: { command: 'java', args: ['-cp', `${classPath}:\${API_TOKEN}`] } };
  const { of } = await scanFiles('3.1.1', { '.mcp.json': { mcpServers } }, { clientConfig: '.mcp.json' });
  expect(JSON.stringify(of('java').check('3.1.1'))).toContain('the variable API_TOKEN, which expands');
});

test('an interrupt gets through between servers that are judged from files', async () => {
  const mcpServers = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`s${index}`, command('node s.js')]));
  const [stop, stdout] = [new AbortController(), new PassThrough()];
  // As a signal does, it waits for the event loop.
  vi.spyOn(Collector.prototype, 'addInput').mockImplementation(() => void setImmediate(() => stop.abort()));
  const args = ['scan', '--client-config', scratchFile('.mcp.json', { mcpServers }), '--check', '2.1', '-f', 'json'];
  const report = json(stdout);
  await runCommand(
    args,
    {
      env: {},
      stdin: Readable.from([]),
      stdout,
      stderr: new PassThrough(),
      interrupt: stop.signal,
    },
    COMMANDS,
  );
  stdout.end();
  expect((await report).unfinished.length).toBeGreaterThan(90);
});

test('an index gives each item once, in the order of the list', () => {
  const find = indexBy(['ab', 'c', 'ba', 'aa'], (word) => word.split(''));
  expect([find('a'), find('c', 'b', 'a'), find('z')]).toEqual([['ab', 'ba', 'aa'], ['ab', 'c', 'ba', 'aa'], []]);
});

test('namesakes get the qualifier, and then the next free number', () => {
  const names = new UniqueNames();
  const taken = ['a (3)', 'a', 'A', 'a', 'a', 'a'].map((name) => names.take(name, 'x'));
  expect(taken).toEqual(['a (3)', 'a', 'A (x)', 'a (2)', 'a (4)', 'a (5)']);
});
