/** A stdio server runs one copy at a time, starts seldom, and gets to say why it died. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { scan, scratchFile, scratchFolder } from '../support/cli.ts';
import { githubToken } from '../support/clients.ts';
import { EVERYTHING } from '../support/real-servers.ts';

const REFERENCE = 'fixtures/stdio-server.mjs';

/** A 2025 server. `onMessage` is code that sees `message` first, and may return. */
function plainServer({ onStart = '', onMessage = '' }) {
  const script = `${onStart}
    const results = {
      initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 'plain', version: '1' } },
      'tools/list': { tools: [{ name: 'find', inputSchema: { type: 'object' } }] },
      ping: {},
    };
    require('readline').createInterface(process.stdin).on('line', (line) => {
      const message = JSON.parse(line);
      ${onMessage}
      const { id, method } = message;
      const answer = method in results ? { result: results[method] } : { error: { code: -32601, message: 'No.' } };
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
    });`;
  return ['--', process.execPath, scratchFile('server.cjs', script)];
}

const settings = (keys: object) => ['--settings', scratchFile('settings.json', keys)];

test.each([
  ['server-everything', [EVERYTHING, 'stdio'], 3],
  ['a server of both eras', [REFERENCE, '--dual-era'], 5],
  ['a 2026-07-28 server', [REFERENCE], 6],
])('a whole scan runs one copy of %s at a time, and starts it seldom', async (_, [server, ...args], most) => {
  const log = scratchFile('runs', '');
  const wrapper = scratchFile(
    'wrapper.mjs',
    `import { appendFileSync } from 'node:fs';
     const note = (mark) => appendFileSync(${JSON.stringify(log)}, mark);
     note('(');
     process.on('exit', () => note(')')).on('SIGTERM', () => process.exit());
     await import(${JSON.stringify(pathToFileURL(server))});`,
  );
  const result = await scan(['--include-manual', '--', process.execPath, wrapper, ...args]);
  expect(result.assertionsThatAre('error')).toEqual([]);
  expect(readFileSync(log, 'utf8')).toMatch(new RegExp(`^(\\(\\)){1,${most}}$`));
});

describe('a slow start', () => {
  const slow = () => plainServer({ onStart: 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);' });

  test('may outlast the timeout of a request, each time', async () => {
    const { assertion, assertionsThatAre } = await scan(['--timeout', '0.8', '--check', '5.1.1,5.3.1', ...slow()]);
    expect([assertion('5.3.1/quiet-start').status, assertionsThatAre('error')]).toEqual(['compliant', []]);
  });

  test('may not outlast the deadline', async () => {
    const { code, server } = await scan([...settings({ deadline: 0.5 }), '--check', '5.1.1', ...slow()]);
    expect([code, server.problem]).toEqual([3, expect.stringContaining('raise deadline')]);
  });
});

test.each([
  ['exits', 'process.exit(1);'],
  [
    'answers nothing more',
    "process.stdin.removeAllListeners('data'); setInterval(() => {}, 1000); console.log = () => {};",
  ],
])('a server that %s after a method that it does not know is started again', async (_, reaction) => {
  const command = plainServer({ onMessage: `if (message.method === 'server/discover') { ${reaction} }` });
  const { assertion } = await scan([...settings({ deadline: 12, timeout: 1 }), '--check', '5.1.1', ...command]);
  expect(assertion('5.1.1/schemas-compile').status).toBe('compliant');
});

test('a slow answer to server/discover does not make a legacy server of a modern one', async () => {
  const onMessage = `if (message.method === 'server/discover') {
    const result = { supportedVersions: ['2026-07-28'], capabilities: { tools: {} } };
    return setTimeout(() => console.log(JSON.stringify({ jsonrpc: '2.0', id: message.id, result })), 3000).unref();
  }`;
  expect((await scan(['--check', '5.1.1', ...plainServer({ onMessage })])).server.revisions).toContain('2026-07-28');
});

test('a server gets the time to give up its lock', async () => {
  const lock = JSON.stringify(join(scratchFolder(), 'lock'));
  const onStart = `const fs = require('fs');
    fs.writeFileSync(${lock}, '', { flag: 'wx' });
    process.on('SIGTERM', () => {}).stdin.on('end', () => setTimeout(() => fs.rmSync(${lock}), 1500));`;
  const { assertion } = await scan(['--check', '5.3.1', ...plainServer({ onStart })]);
  expect(assertion('5.3.1/quiet-start').status).toBe('compliant');
});

describe('when the server dies', () => {
  test.each([
    ['a line', "console.error('Set NOTES_HOME first.'); process.exit(2);"],
    [
      'a line before it leaves a helper behind',
      "require('child_process').spawn(process.execPath, ['-e', 'setTimeout(() => {}, 1e5)'], { stdio: 'inherit' }); console.error('Set NOTES_HOME first.'); process.exit(2);",
    ],
    ['an exception', "(function open() { throw new Error('Set NOTES_HOME first.'); })();"],
    [
      'a line after much noise',
      "require('fs').writeSync(2, 'noise\\n'.repeat(9000) + '\\x1b[31mSet NOTES_HOME first.'); process.exit(2);",
    ],
  ])('at its start, %s on stderr is shown', async (_, onStart) => {
    const { code, server } = await scan(['--check', '5.1.1', ...plainServer({ onStart })]);
    expect([code, server.problem]).toEqual([3, expect.stringContaining('Set NOTES_HOME first.')]);
    expect(server.problem.length).toBeLessThan(1500);
  });

  test('its stderr loses every secret, also one that we never saw', async () => {
    const [unknown, passed] = [githubToken('stderr'), 'made-up-Passphrase-7'];
    const onStart = `console.error('Refused ${unknown} and', process.env.PHRASE); process.exit(1);`;
    const { stdout, stderr } = await scan(['-v', '--env', 'PHRASE', ...plainServer({ onStart })], { PHRASE: passed });
    expect(stdout).toContain('Refused [redacted] and [redacted]');
    expect([unknown, passed].filter((secret) => (stdout + stderr).includes(secret))).toEqual([]);
  });

  test('during the scan, a note says why, and the other checks go on', async () => {
    const onMessage = "if (message.id === null) { console.error('Cannot store a null id.'); process.exit(1); }";
    const { server, assertion } = await scan(['--check', '5.1.1,7.1.2', ...plainServer({ onMessage })]);
    expect(server.notes).toContainEqual(expect.stringContaining('Cannot store a null id.'));
    expect([assertion('5.1.1/schemas-compile').status, assertion('7.1.2/null-id').status]).toEqual([
      'compliant',
      'error',
    ]);
  });

  test.each([
    ['no-such-program', 'ENOENT'],
    [`${REFERENCE}/inside`, 'ENOTDIR'],
  ])('or %s cannot start, the cause is named', async (command, cause) => {
    const { code, server } = await scan(['--check', '5.1.1', '--', command]);
    expect([code, server.problem]).toEqual([3, expect.stringContaining(`could not be started: ${cause}`)]);
  });
});
