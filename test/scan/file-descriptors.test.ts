import { execFile } from 'node:child_process';
import fs from 'node:fs/promises';
import { syncBuiltinESMExports } from 'node:module';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Exchange } from '../../src/protocol/exchange.ts';
import { failureOf } from '../../src/protocol/failure.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { BIN, scan, scratchFile, scratchFolder } from '../support/cli.ts';
import { found, judgeOn, reply } from '../support/evidence.ts';
import { modernServer } from '../support/mock-server.ts';

const FIX = /file descriptors.*ulimit -n.*--concurrency/;
const exhausted = (code: string) => Object.assign(new Error(code), { code });

/** Scans 32 servers at once in a process that may hold 48 descriptors. */
function scanUnderLimit(server: object): Promise<{ code; stdout: string; stderr: string }> {
  const servers = Array.from({ length: 32 }, (_, index) => ({ name: `server-${index}`, ...server }));
  const args = ['scan', '--inventory', scratchFile('fleet.json', { servers }), '--host-concurrency', '32', '--launch'];
  const command = ['-c', 'ulimit -n 48 && exec "$@"', 'sh', process.execPath, BIN, ...args];
  return new Promise((resolve) =>
    execFile('sh', [...command, '--check', '5.1.1', '--timeout', '1', '-f', 'json'], (error, stdout, stderr) =>
      resolve({ code: error?.code, stdout, stderr }),
    ),
  );
}

test.skipIf(process.platform === 'win32').each([
  ['a socket', async () => ({ url: (await modernServer()).url })],
  ['a process', async () => ({ command: ['sh', '-c', 'sleep 0.2'] })],
])('no descriptor for %s is the limit of the scanner, not a finding', async (_, serverOf) => {
  const { code, stdout, stderr } = await scanUnderLimit(await serverOf());
  expect([code, stderr, stdout]).toEqual([3, '', expect.stringMatching(FIX)]);
  expect(JSON.parse(stdout).summary['non-compliant']).toBe(0);
  expect(stdout).not.toContain('Check the URL');
});

test('a folder that could not be opened is not taken for an empty one', async () => {
  const settings = scratchFile('settings.json', { serversDir: scratchFolder() });
  const readdir = vi.spyOn(fs, 'readdir').mockRejectedValue(exhausted('ENFILE'));
  syncBuiltinESMExports();
  onTestFinished(() => {
    readdir.mockRestore();
    syncBuiltinESMExports();
  });
  const { code, stdout } = await scan(['--settings', settings, '--check', '8', '--include-manual']);
  expect([code, stdout]).toEqual([3, expect.stringMatching(FIX)]);
});

test('a plaintext probe that was never sent does not show a closed port', () => {
  const exchange = Object.assign(new Exchange('GET', new Secrets()), {
    failure: failureOf(exhausted('EMFILE'), false),
  });
  const plaintext = [{ url: new URL('http://127.0.0.1/mcp'), exchanges: [exchange] }];
  const verdict = judgeOn('2.2/no-plaintext', {
    plaintext,
    live: found({ url: new URL('https://127.0.0.1/mcp'), base: reply({ result: {} }) }),
  });
  expect(verdict).toMatchObject({ status: 'error', message: expect.stringMatching(FIX) });
});
