import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { inspect, scratchFile, spawnTmaegis } from '../support/cli.ts';
import { modernServer, sendResult } from '../support/mock-server.ts';

const JSON_TYPE = { 'content-type': 'application/json' };
const STREAM_TYPE = { 'content-type': 'text/event-stream' };

async function scanInSmallHeap(args) {
  const { finished } = spawnTmaegis(['scan', '--include-manual', '-f', 'json', ...args], {
    NODE_OPTIONS: '--max-old-space-size=256',
  });
  const { code, stdout, stderr } = await finished;
  expect(stderr).toBe('');
  return { code, stdout, ...inspect(JSON.parse(stdout)) };
}

function repeat(response, piece, everyMs) {
  const timer = setInterval(() => response.write(piece), everyMs);
  return response.once('close', () => clearInterval(timer));
}

function flood(response, piece) {
  const fill = () => {
    while (!response.destroyed && response.write(piece));
  };
  fill();
  return response.on('drain', fill);
}

const BOMB = gzipSync(Buffer.alloc(300 * 2 ** 20, ' '), { level: 1 });
const NOTIFICATION = `data: ${JSON.stringify({ jsonrpc: '2.0', method: 'notifications/message' })}\n\n`;
const envelope = ({ message }, result) =>
  `{"jsonrpc":"2.0","id":${JSON.stringify(message.id ?? null)},"result":${result}}`;

const ATTACKS = [
  ['silence', /timed out/, () => true],
  ['endless heartbeats', /timed out/, (_, response) => repeat(response.writeHead(200, STREAM_TYPE), ': alive\n\n', 20)],
  ['a dribbled body', /timed out/, (_, response) => repeat(response.writeHead(200, JSON_TYPE), ' ', 20)],
  ['an endless body', /over the limit/, (_, response) => flood(response.writeHead(200, JSON_TYPE), 'x'.repeat(65_536))],
  [
    'an endless event',
    /over the limit/,
    (_, response) => flood(response.writeHead(200, STREAM_TYPE), `data: ${'x'.repeat(65_536)}\n`),
  ],
  ['endless notifications', /messages/, (_, response) => flood(response.writeHead(200, STREAM_TYPE), NOTIFICATION)],
  [
    'a compression bomb',
    /compressed/,
    (_, response) => response.writeHead(200, { ...JSON_TYPE, 'content-encoding': 'gzip' }).end(BOMB),
  ],
  [
    'JSON nested 100,000 deep',
    /nested/,
    (request, response) =>
      response.writeHead(200, JSON_TYPE).end(envelope(request, `{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}`)),
  ],
  [
    'a million empty objects',
    /values/,
    (request, response) =>
      response.writeHead(200, JSON_TYPE).end(envelope(request, `{"a":[${'{},'.repeat(1_000_000)}{}]}`)),
  ],
  [
    'a reset mid-reply',
    /reset/,
    (_, response) => response.writeHead(200, JSON_TYPE).write('{"jsonrpc":', () => response.destroy()) || true,
  ],
  ['a storm of 429s', /429/, (_, response) => response.writeHead(429, { 'retry-after': '0' }).end()],
  ['a 429 that asks for a day', /429/, (_, response) => response.writeHead(429, { 'retry-after': '86400' }).end()],
  ['a redirect loop', /redirects/, ({ url }, response) => response.writeHead(307, { location: url }).end()],
];

/** A short timeout where it is the cause; a long one where a busy machine must not make it the cause. */
const timeoutFor = (cause) => ['--timeout', cause.source === 'timed out' ? '1' : '30'];

describe.each(ATTACKS)('%s', (_, cause, attack) => {
  test('from the first request on passes nothing', async () => {
    const { url } = await modernServer(attack);
    const result = await scanInSmallHeap(['--url', url, ...timeoutFor(cause)]);
    expect(result.server.problem).toMatch(cause);
    expect([result.assertionsThatAre('compliant'), result.code]).toEqual([[], 3]);
  });

  test('once contact is made ends in errors that name it', async () => {
    let isInContact = false;
    const { url } = await modernServer((request, response) => {
      if (isInContact) return attack(request, response);
      isInContact = request.message.method === 'tools/list';
      return false;
    });
    const result = await scanInSmallHeap(['--url', url, ...timeoutFor(cause)]);
    expect(result.assertion('2.4/missing-method')).toMatchObject({
      status: 'error',
      message: expect.stringMatching(cause),
    });
    expect(result.server.results.filter(({ status }) => status === 'compliant').map(({ id }) => id)).toEqual([]);
    expect(result.code).toBe(3);
  });
});

describe('a hostile list of tools', () => {
  const tools = (amount, inputSchema = { type: 'object' }) =>
    Array.from({ length: amount }, (_, index) => ({ name: `t${index}`, inputSchema }));
  const doubling = Object.fromEntries(
    Array.from({ length: 60 }, (_, level) => [
      `d${level}`,
      { allOf: [{ $ref: `#/$defs/d${level + 1}` }, { $ref: `#/$defs/d${level + 1}` }] },
    ]),
  );
  const wide = Object.fromEntries(Array.from({ length: 20_000 }, (_, index) => [`p${index}`, { pattern: '(a+)+$' }]));
  let page = 0;

  test.each([
    ['100,000 tools', /over the limit|more than/, () => ({ tools: tools(100_000) })],
    ['100,000 tools in pages', /more than/, () => ({ tools: tools(1000), nextCursor: String(++page) })],
    [
      'a looping cursor',
      /cursor never advances/,
      ({ cursor }) => ({ tools: tools(1), nextCursor: cursor === 'a' ? 'b' : 'a' }),
    ],
    [
      'a schema built to explode',
      /expand past/,
      () => ({
        tools: tools(1, { type: 'object', properties: wide, $ref: '#/$defs/d0', $defs: { ...doubling, d60: {} } }),
      }),
    ],
  ])('%s is no pass', async (_, cause, resultFor) => {
    const { url } = await modernServer(
      (request, response) =>
        request.message.method === 'tools/list' && sendResult(request, response, resultFor(request.message.params)),
    );
    const result = await scanInSmallHeap(['--url', url, '--timeout', '30']);
    expect(result.check('5.1.1').status).not.toBe('compliant');
    expect(
      JSON.stringify([result.server.problem, result.check('5.1.1').assertions.map(({ message }) => message)]),
    ).toMatch(cause);
    expect(result.code).not.toBe(0);
  });
});

describe('on stdio', () => {
  function isRunning(pid) {
    try {
      process.kill(pid, 0);
      // Where nothing reaps orphans, a killed one lingers as a zombie.
      return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    } catch {
      return false;
    }
  }

  /** The script runs beside a grandchild that ignores end of input and SIGTERM. */
  function hostileCommand(script) {
    const pids = scratchFile('pids', '');
    const stubborn = `process.on('SIGTERM', () => {}); setInterval(() => {}, 1000);`;
    const file = scratchFile(
      'server.cjs',
      `const { pid } = require('child_process').spawn(process.execPath, ['-e', ${JSON.stringify(stubborn)}], { stdio: 'inherit' });
       require('fs').appendFileSync(${JSON.stringify(pids)}, pid + ' ' + process.pid + ' ');
       const flood = (pipe, piece) => pipe.write(piece, (error) => error || setImmediate(flood, pipe, piece));
       process.on('uncaughtException', () => {});
       ${stubborn} ${script}`,
    );
    const started = () => readFileSync(pids, 'utf8').split(' ').filter(Boolean).map(Number);
    return { command: ['--', process.execPath, file], started };
  }

  async function expectNoneLeft(pids) {
    expect(pids.length).toBeGreaterThan(0);
    await vi.waitFor(() => expect(pids.filter(isRunning)).toEqual([]), 10_000);
  }

  test.each([
    ['silence', /deadline/, ''],
    ['a flood of lines on stdout', /output passed/, `flood(process.stdout, 'noise\\n'.repeat(10000))`],
    ['an endless line on stdout', /a line is over/, `flood(process.stdout, 'x'.repeat(65536))`],
    ['a flood on stderr', /output passed/, `flood(process.stderr, 'x'.repeat(2 ** 20))`],
  ])('%s passes nothing and leaves no process', async (_, cause, script) => {
    const { command, started } = hostileCommand(script);
    const settings = scratchFile('settings.json', { deadline: script === '' ? 1.5 : 60 });
    const result = await scanInSmallHeap(['--settings', settings, ...command]);
    expect(result.server.problem).toMatch(cause);
    expect([result.assertionsThatAre('compliant'), result.code]).toEqual([[], 3]);
    await expectNoneLeft(started());
  });

  test('a working server leaves no grandchild', async () => {
    const server = new URL('../../fixtures/stdio-server.mjs', import.meta.url);
    const { command, started } = hostileCommand(`import(${JSON.stringify(server)})`);
    const result = await scanInSmallHeap(['--check', '7.1.2', ...command]);
    expect(result.server.contact).toBe('answered');
    await expectNoneLeft(started());
  });

  test('nor does Ctrl-C', async () => {
    const { command, started } = hostileCommand('');
    const { child, finished } = spawnTmaegis(['scan', '--timeout', '50', ...command]);
    await vi.waitFor(() => expect(started()).not.toEqual([]), 30_000);
    child.kill('SIGINT');
    expect((await finished).code).toBe(130);
    await expectNoneLeft(started());
  });
});
