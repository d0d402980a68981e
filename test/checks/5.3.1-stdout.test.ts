import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { Transcript } from '../../checks/05-server-configuration/5.3.1-stdout/transcript.ts';
import { scan, scratchFile, scratchFolder } from '../support/cli.ts';
import { judgeOn, reply } from '../support/evidence.ts';
import { EVERYTHING } from '../support/real-servers.ts';
import { scanConfig } from '../support/scripted-server.ts';

const SERVER = resolve(import.meta.dirname, '../../fixtures/stdio-server.mjs');

function scanCommand(words: string[], checks = '5.3.1', logsTo = 'stderr') {
  const settings = scratchFile('settings.json', {
    config: scratchFile('server.json', { logsTo }),
    map: { config: { logDestination: '.logsTo' } },
    tools: { safe: { name: 'echo', arguments: { text: 'hello', message: 'hello' } } },
  });
  return scan(['--settings', settings, '--check', checks, '--active', '--', process.execPath, ...words]);
}

/** A minimal server that runs `onStart` first, and `onRequest` before each answer. */
function scanScript(onStart: string, onRequest = '', checks = '5.3.1', args: string[] = []) {
  const script = `const say = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
    const serve = () => require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
      const { id, method } = JSON.parse(line);
      ${onRequest};
      if (method === 'server/discover') say({ id, result: { supportedVersions: ['2026-07-28'], capabilities: {} } });
      else if (id) say({ id, error: { code: -32601, message: 'no' } });
    });
    ${onStart}`;
  return scan(['--check', checks, ...args, '--', process.execPath, scratchFile('server.cjs', script)]);
}

test('the stdio reference server is compliant, though it logs to stderr', async () => {
  const result = await scanCommand([SERVER]);
  expect(Object.values(result.statuses('5.3.1'))).toEqual(Array(5).fill('compliant'));
  expect(result.code).toBe(0);
});

test('a legacy server may send notifications of its own', async () => {
  expect((await scanCommand([EVERYTHING, 'stdio'])).check('5.3.1').status).toBe('compliant');
});

test.each([
  ['5.3.1/quiet-start', ['5.3.1/only-jsonrpc']],
  ['5.3.1/messages-correlate', []],
  ['5.3.1/clean-tool-call', ['5.3.1/only-jsonrpc']],
])('the fault %s fails its own assertion', async (fault, alsoFails) => {
  const failing = (await scanCommand([SERVER, fault])).assertionsThatAre('non-compliant');
  expect(failing.sort()).toEqual([fault, ...alsoFails].sort());
});

test("what every run prints at its exit is no tool's output", async () => {
  const farewell = scratchFile('farewell.cjs', "process.on('exit', () => require('fs').writeSync(1, 'bye\\n'))");
  const { statuses } = await scanCommand(['--require', farewell, SERVER]);
  expect(statuses('5.3.1')).toMatchObject({ 'only-jsonrpc': 'non-compliant', 'clean-tool-call': 'undecided' });
});

test('a JSON log line on stdout fails 5.3.1, is not quoted, and stops no other check', async () => {
  const result = await scanCommand([SERVER, '5.3.1/only-jsonrpc'], '5.1.2,5.1.3,5.3.1');
  expect(result.assertionsThatAre('non-compliant')).toEqual(['5.3.1/only-jsonrpc', '5.3.1/clean-tool-call']);
  expect(['5.1.2', '5.1.3'].map((id) => result.check(id).status)).toEqual(['compliant', 'compliant']);
  expect(result.stdout).not.toContain('input arrived');
  expect(result.code).toBe(1);
});

test.each([
  ['text without a line end at exit', "serve().on('close', () => process.stdout.write('bye'))", '', ['only-jsonrpc']],
  ['an empty line', 'serve()', 'console.log()', ['only-jsonrpc']],
  [
    'a banner after a slow start',
    "setTimeout(() => { console.log('ready'); serve(); }, 700)",
    '',
    ['quiet-start', 'only-jsonrpc'],
  ],
  ['a response to nothing', 'serve()', 'say({ id: 7, result: {} })', ['messages-correlate']],
  [
    'a list change outside any subscription',
    'serve()',
    "say({ method: 'notifications/tools/list_changed' })",
    ['messages-correlate'],
  ],
  ['a log notification during a request', 'serve()', "say({ method: 'notifications/message' })", []],
  ['silence to an unknown method', 'serve()', "if (method.startsWith('tmaegis')) return", []],
])('%s', async (_, onStart, onRequest, failing) => {
  const { assertionsThatAre } = await scanScript(onStart, onRequest);
  expect([assertionsThatAre('non-compliant'), assertionsThatAre('error')]).toEqual([
    failing.map((assertion) => `5.3.1/${assertion}`),
    [],
  ]);
});

test.each([
  ['a print', "console.log('odd id')", 'non-compliant'],
  ['a print that waits for the exit', "process.on('exit', () => console.log('odd id'))", 'non-compliant'],
  ['nothing but an error without an id', "return say({ error: { code: -32600, message: 'no' } })", 'compliant'],
  ['nothing but a result with that id', 'return say({ id, result: {} })', 'compliant'],
])("another check's request gets %s", async (_, reaction, status) => {
  const { assertion } = await scanScript('serve()', `if (id === null) ${reaction}`, '5.3.1,7.1.2');
  expect(assertion('5.3.1/only-jsonrpc').status).toBe(status);
  expect(assertion('5.3.1/messages-correlate').message).toMatch(/has its place. Judged \d+ of \d+ lines/);
});

test.each(['prompts/get', 'resources/read', 'resources/templates/list'])(
  'a print in %s is found though 5.3.1 runs alone',
  async (printing) => {
    const results = {
      'server/discover': { supportedVersions: ['2026-07-28'], capabilities: { prompts: {}, resources: {} } },
      'prompts/list': { prompts: [{ name: 'a' }] },
      'resources/list': { resources: [{ uri: 'notes://a' }] },
    };
    const onRequest = `if (method === '${printing}') console.log('working');
    const result = ${JSON.stringify(results)}[method];
    if (result) return say({ id, result })`;
    expect((await scanScript('serve()', onRequest)).assertion('5.3.1/only-jsonrpc').status).toBe('non-compliant');
  },
);

test('a line that only the first run prints is found', async () => {
  const seen = JSON.stringify(join(scratchFolder(), 'seen'));
  const onStart = `const fs = require('fs');
    if (!fs.existsSync(${seen})) console.log('Creating the database');
    fs.writeFileSync(${seen}, '');
    serve()`;
  expect((await scanScript(onStart)).assertion('5.3.1/only-jsonrpc').message).toMatch(/line 1 of run 1/);
});

test('a line that is too large to read holds back a pass', () => {
  const run = new Transcript(1);
  run.onLine('{"jsonrpc": "2.0", "method": "notifications/message"}', true);
  run.onCutOff('a line is over 4 MiB');
  const verdict = judgeOn('5.3.1/only-jsonrpc', { output: { runs: [run], opening: reply({ result: {} }) } });
  expect(verdict).toMatchObject({ status: 'error', items: { judged: 1, unread: 1 } });
});

test('a server that crashes has a clean stdout, and passes nothing', async () => {
  const { assertionsThatAre, code } = await scanScript('process.exit(1)');
  expect([assertionsThatAre('compliant'), code]).toEqual([[], 3]);
});

test.each([
  ['stdout', 'non-compliant'],
  [['/var/log/mcp.log', '/dev/stdout'], 'non-compliant'],
  ['/proc/self/fd/1', 'non-compliant'],
  ['ext://sys.stdout', 'non-compliant'],
  ['stderr, stdout', 'non-compliant'],
  ['file:///dev/stdout', 'non-compliant'],
  ['console,/var/log/mcp.log', 'undecided'],
  [1, 'non-compliant'],
  [['STDERR', 'server.log'], 'compliant'],
  ['/var/log/stdout.log', 'compliant'],
  ['console', 'undecided'],
  ['N/A', 'undecided'],
  ['not stderr', 'undecided'],
  ['/dev/tty', 'undecided'],
  ['$LOG_DIR/server.log', 'undecided'],
  [['stderr', 'TODO'], 'undecided'],
  [['TODO', 'stdout'], 'non-compliant'],
  [{ stdout: false, stderr: true }, 'compliant'],
  ['ext://sys.stderr', 'compliant'],
  ['C:\\logs\\mcp', 'compliant'],
  [null, 'undecided'],
  [[], 'undecided'],
])('a logger that writes to %j', async (logDestination, status) => {
  expect((await scanConfig('5.3.1', { logDestination })).assertion('5.3.1/log-destination').status).toBe(status);
});

test('a line that comes after the first answers, as the start goes on, is found', async () => {
  const result = await scanScript("serve().on('close', process.exit); setTimeout(console.log, 700, 'Connected')");
  expect(result.assertion('5.3.1/only-jsonrpc').status).toBe('non-compliant');
});

test('a print at the end of a slow list of templates is found', async () => {
  const onRequest = `if (method === 'server/discover')
      return say({ id, result: { supportedVersions: ['2026-07-28'], capabilities: { resources: {} } } });
    if (method === 'resources/list') return say({ id, result: { resources: [] } });
    const answer = () => console.log('listed') || say({ id, result: { resourceTemplates: [] } });
    if (method === 'resources/templates/list') return setTimeout(answer, 2500)`;
  const result = await scanScript(`serve(); process.stdin.on('end', () => process.exit())`, onRequest);
  expect(result.assertion('5.3.1/only-jsonrpc').status).toBe('non-compliant');
});

test('a print in a prompt is found on a server that goes deaf when it is asked for templates', async () => {
  const results = {
    'server/discover': { supportedVersions: ['2026-07-28'], capabilities: { prompts: {}, resources: {} } },
    'prompts/list': { prompts: [{ name: 'a' }] },
    'resources/list': { resources: [] },
  };
  const onRequest = `if ((globalThis.isDeaf ||= method === 'resources/templates/list')) return;
    if (method === 'prompts/get') console.log('working');
    const result = ${JSON.stringify(results)}[method];
    if (result) return say({ id, result })`;
  const result = await scanScript('serve()', onRequest, '5.3.1', ['--timeout', '3']);
  expect(result.assertion('5.3.1/only-jsonrpc').status).toBe('non-compliant');
});
