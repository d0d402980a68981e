import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { fleetOf } from './report/sample.ts';
import { scratchFile, scratchFolder, spawnTmaegis } from './support/cli.ts';
import { changingServer } from './support/governance.ts';
import { modernServer } from './support/mock-server.ts';
import { holdOpen, namedPipe, redirected } from './support/shell.ts';

const onLinux = describe.runIf(process.platform === 'linux');
const until = <T>(condition: () => T) => vi.waitFor(condition, { timeout: 30_000, interval: 10 });
const readJson = (folder: string, name: string) => JSON.parse(readFileSync(join(folder, name), 'utf8'));
const FULL = 'tmaegis: cannot write to stdout: no space left on device.\n';

onLinux('a full disk', () => {
  test('as stdout is exit 2, and the files are written', async () => {
    const [{ url }, folder] = [await modernServer(), scratchFolder()];
    const args = ['scan', '--url', url, '--check', '2.4', '-o', 'a.json'];
    expect(await redirected(folder, args, '>/dev/full').finished).toEqual({
      code: 2,
      stderr: `Wrote a.json.\n${FULL}`,
    });
    expect(readJson(folder, 'a.json').exitCode).toBe(1);
  });

  test('as stderr changes neither the exit code nor the files', async () => {
    const [{ url }, folder] = [await modernServer(), scratchFolder()];
    const args = ['scan', '--url', url, '--check', '2.4', '-v', '-o', 'a.json'];
    expect((await redirected(folder, args, '2>/dev/full').finished).code).toBe(1);
    expect(readJson(folder, 'a.json').exitCode).toBe(1);
  });

  test.each(['--version', 'rules list'])('never lets %s exit 0', async (words) => {
    expect(await redirected(scratchFolder(), words.split(' '), '>/dev/full').finished).toEqual({
      code: 2,
      stderr: FULL,
    });
  });

  test('is noticed when it takes only a part of the last write', async () => {
    const { finished } = redirected(scratchFolder(), ['rules', 'list'], '>rules.txt', 'ulimit -f 1;');
    expect(await finished).toEqual({ code: 2, stderr: 'tmaegis: cannot write to stdout: file too large.\n' });
  });

  test('leaves no part of a new file', async () => {
    const folder = scratchFolder();
    const { code } = await redirected(folder, ['init', '--url', 'http://127.0.0.1/'], '', 'ulimit -f 1;').finished;
    expect([code, readdirSync(folder)]).toEqual([2, []]);
  });
});

onLinux('a pipe', () => {
  test('is read to its end, and written for a reader that comes late', async () => {
    const folder = scratchFolder();
    const [input, output] = [namedPipe(folder, 'in'), namedPipe(folder, 'out')];
    const { finished } = redirected(folder, ['report', 'in', '-o', 'json=out', '-o', 'a.json']);
    await writeFile(input, JSON.stringify(fleetOf(40)));
    await until(() => readJson(folder, 'a.json'));
    expect(JSON.parse(await readFile(output, 'utf8')).servers).toHaveLength(40);
    expect((await finished).code).toBe(3);
  });

  test.each([
    ['--audit-log', 'SIGINT'],
    ['--settings', 'SIGTERM'],
  ] as const)('as %s that never ends gives way to one %s', async (option, signal) => {
    const folder = scratchFolder();
    const pipe = namedPipe(folder);
    const { child, finished } = redirected(folder, ['scan', option, pipe, '--check', '7']);
    await until(() => holdOpen(pipe, 'O_WRONLY'));
    child.kill(signal);
    expect((await finished).code).toBe(130);
  });

  test('as a log that nobody opens gives way to a hangup, and the report is written', async () => {
    const [{ url, requests }, folder] = [await modernServer(), scratchFolder()];
    const args = ['scan', '--url', url, '--audit-log', namedPipe(folder), '--check', '7', '-o', 'a.json'];
    const { child, finished } = redirected(folder, args);
    await until(() => expect(requests).not.toEqual([]));
    child.kill('SIGHUP');
    expect([(await finished).code, readJson(folder, 'a.json').exitCode]).toEqual([130, 130]);
  });

  test.each([
    ['stdout, which nobody reads', ['-o', 'json=-'], '>pipe'],
    ['an output that nobody opens', ['-o', 'json=pipe'], ''],
  ])('as %s holds up no file, and gives way to Ctrl-C', async (_, outputs, redirection) => {
    const folder = scratchFolder();
    const pipe = namedPipe(folder);
    if (redirection) holdOpen(pipe, 'O_RDONLY');
    const args = ['report', scratchFile('saved.json', fleetOf(200)), ...outputs, '-o', 'a.json'];
    const { child, finished } = redirected(folder, args, redirection);
    await until(() => expect(readJson(folder, 'a.json').servers).toHaveLength(200));
    child.kill('SIGINT');
    expect([(await finished).code, readdirSync(folder).sort()]).toEqual([130, ['a.json', 'pipe']]);
  });
});

onLinux('nothing is left behind', () => {
  const DEAF_SERVER = "require('fs').writeFileSync('pid', `${process.pid}`); setInterval(() => {}, 1000)";
  // A zombie has no command line.
  const isRunning = (pid: number) => existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/cmdline`).length > 0;

  test('by a started server after SIGQUIT and a second signal', async () => {
    const folder = scratchFolder();
    const { child, finished } = redirected(folder, [
      'scan',
      '--check',
      '1.1',
      '--',
      process.execPath,
      '-e',
      DEAF_SERVER,
    ]);
    const pid = await until(() => readJson(folder, 'pid'));
    child.kill('SIGQUIT');
    const again = setInterval(() => child.kill('SIGALRM'), 100);
    expect((await finished.finally(() => clearInterval(again))).code).toBe(130);
    await until(() => expect(isRunning(pid)).toBe(false));
  });

  test('by the demo after SIGUSR2', async () => {
    const folder = scratchFolder();
    const { child, finished } = redirected(folder, ['demo']);
    await until(() => expect(readdirSync(folder)).not.toEqual([]));
    child.kill('SIGUSR2');
    expect([(await finished).code, readdirSync(folder)]).toEqual([130, []]);
  });

  test('by a crash, which is exit 3 with no stack trace', async () => {
    const folder = scratchFolder();
    const crashOnceThereIsAFolder = `setInterval(() => {
      if (require('fs').readdirSync(process.env.TMPDIR).length > 0) throw new Error('out of order');
    }, 1)`;
    const NODE_OPTIONS = `--require ${scratchFile('crash.cjs', crashOnceThereIsAFolder)}`;
    const { code, stderr } = await spawnTmaegis(['demo'], { TMPDIR: folder, NODE_OPTIONS }).finished;
    expect([code, stderr, readdirSync(folder)]).toEqual([3, 'tmaegis: internal error: out of order\n', []]);
  });
});

test.each([
  ['baseline', /^servers:/],
  ['init', /^# Settings/],
])('%s -o - prints, and makes no file', async (command, start) => {
  const [{ url }, folder] = [await changingServer(), scratchFolder()];
  const { code, stdout } = await spawnTmaegis([command, '--url', url, '-o', '-'], {}, folder).finished;
  expect([code, stdout, readdirSync(folder)]).toEqual([0, expect.stringMatching(start), []]);
});
