import {
  chmodSync,
  closeSync,
  linkSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeAtomically } from '../../src/cli/output/atomic-write.ts';
import { destinationsOf } from '../../src/cli/output/destinations.ts';
import { scratchFile, scratchFolder, spawnTmaegis, tmaegis } from '../support/cli.ts';
import { modernServer } from '../support/mock-server.ts';
import { readSarif } from './readers.ts';
import { fleetOf } from './sample.ts';

const read = (path: string) => readFileSync(path, 'utf8');

test.runIf(process.platform === 'linux')('a descriptor that the shell opened on a log is added to', async () => {
  const log = scratchFile('build.log', 'earlier\n');
  const descriptor = openSync(log, 'a');
  await writeAtomically(`/dev/fd/${descriptor}`, 'report\n');
  closeSync(descriptor);
  expect(read(log)).toBe('earlier\nreport\n');
});

test.each([
  [undefined, [], 'text>stdout'],
  ['json', [], 'json>stdout'],
  ['json', ['out'], 'json>out'],
  ['sarif', ['results.json'], 'sarif>results.json'],
  [
    undefined,
    ['a.SARIF', 'b.html', 'c.xml', 'd.sarif.json'],
    'sarif>a.SARIF html>b.html junit>c.xml sarif>d.sarif.json text>stdout',
  ],
  ['json', ['a.md', 'b.csv'], 'md>a.md csv>b.csv json>stdout'],
  ['json', ['md=summary'], 'md>summary json>stdout'],
  ['junit', ['out', 'html=page'], 'junit>out html>page'],
  [undefined, ['json=-', 'a.txt'], 'json>stdout text>a.txt'],
  ['csv', ['-', 'a.html'], 'csv>stdout html>a.html'],
  [undefined, ['./env=prod.json'], 'json>./env=prod.json text>stdout'],
])('-f %s with -o %j writes %s', (format, outputs, expected) => {
  expect(
    destinationsOf(format, outputs)
      .map((to) => `${to.format}>${to.path ?? 'stdout'}`)
      .join(' '),
  ).toBe(expected);
});

test('one scan prints the table and writes several files', async () => {
  const { url } = await modernServer();
  const folder = scratchFolder();
  const outputs = ['a.sarif', 'a.html', 'a.json'].flatMap((name) => ['-o', join(folder, name)]);
  const { code, stdout } = await tmaegis(['scan', '--url', url, '--check', '2.4', ...outputs], { FORCE_COLOR: '0' });
  expect(code).toBe(1);
  expect(stdout).toMatch(/│ 2\.4 .*non-compliant/);
  expect(readdirSync(folder).sort()).toEqual(['a.html', 'a.json', 'a.sarif']);
  expect(readSarif(read(join(folder, 'a.sarif'))).results).not.toEqual([]);
  expect((await tmaegis(['report', join(folder, 'a.json')])).stdout).toBe(stdout);
  expect((await tmaegis(['report', join(folder, 'a.json'), '-f', 'html'])).stdout).toBe(read(join(folder, 'a.html')));
});

test('-f with -o leaves stdout empty, keeps colour out of the file, and says why it exits', async () => {
  const { url } = await modernServer();
  const path = scratchFile('out', 'an older report');
  const { stdout, stderr } = await tmaegis(['scan', '--url', url, '--check', '2.4', '-f', 'text', '-o', path], {
    FORCE_COLOR: '1',
  });
  expect(stdout).toBe('');
  expect(stderr).toContain('Exit 1. Non-compliant: 2.4.');
  expect(read(path)).toMatch(/^tmaegis \d/);
});

test.each([
  [['-o', 'FOLDER/none/a.json'], 'its folder does not exist'],
  [['-o', 'json=FOLDER'], 'it is a folder'],
  [['-o', 'FOLDER/file/a.json'], 'not a directory'],
  [['-o', 'FOLDER/a.pdf'], 'the extension names no format'],
  [['-o', 'pdf=FOLDER/a'], '"pdf" is no format'],
  [['-o', 'md='], 'the path is empty'],
  [['-o', ''], 'It is empty'],
  [['-f', 'pdf'], 'Use one of text, json'],
  [['-f', 'json', '-o', 'FOLDER/a.html'], '-f json does not fit'],
  [['-o', 'FOLDER/a.json', '-o', 'csv=FOLDER/./a.json'], 'Two outputs go to'],
  [['-o', 'json=-', '-o', 'csv=-'], 'Two outputs go to stdout'],
])('%j is refused before the scan', async (args, message) => {
  const server = await modernServer();
  const folder = scratchFolder();
  scratchFile('file', '', folder);
  const { code, stderr } = await tmaegis([
    'scan',
    '--url',
    server.url,
    ...args.map((arg) => arg.replace('FOLDER', folder)),
  ]);
  expect([code, server.requests, readdirSync(folder)]).toEqual([2, [], ['file']]);
  expect(stderr).toContain(message);
});

test.each(['settings.json', 'config.json', 'audit.json', 'token.txt', 'link.json', 'hard.json'])(
  'the input %s is never overwritten',
  async (name) => {
    const server = await modernServer();
    const folder = scratchFolder();
    const settings = scratchFile(
      'settings.json',
      { url: server.url, config: 'config.json', token: { file: 'token.txt' } },
      folder,
    );
    scratchFile('config.json', { auditLog: 'audit.json' }, folder);
    scratchFile('audit.json', '{}\n', folder);
    scratchFile('token.txt', 'a-token-of-some-length', folder);
    symlinkSync(settings, join(folder, 'link.json'));
    linkSync(settings, join(folder, 'hard.json'));
    const before = read(join(folder, name));
    const { code, stderr } = await tmaegis(['scan', '--settings', settings, '-o', join(folder, name)]);
    expect([code, server.requests, read(join(folder, name))]).toEqual([2, [], before]);
    expect(stderr).toContain('is one of the inputs');
  },
);

test('a write that fails midway leaves the old file and nothing else', async () => {
  const folder = scratchFolder();
  const path = scratchFile('a.json', 'old', folder);
  function* failing() {
    yield 'half';
    throw new Error('no more');
  }
  await expect(writeAtomically(path, failing())).rejects.toThrow('no more');
  expect([read(path), readdirSync(folder)]).toEqual(['old', ['a.json']]);
});

test('a replaced file keeps its permissions and the links to it', async () => {
  const path = scratchFile('a.json', 'old');
  const link = join(scratchFolder(), 'latest.json');
  chmodSync(path, 0o600);
  symlinkSync(path, link);
  await writeAtomically(link, 'new');
  expect([read(path), statSync(path).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual(['new', 0o600, true]);
});

test('a reader that stops early changes neither the exit code nor the files', async () => {
  const path = join(scratchFolder(), 'a.html');
  const { child, finished } = spawnTmaegis(['report', scratchFile('r.json', fleetOf(200)), '-o', 'json=-', '-o', path]);
  finished.catch(() => {});
  child.stdout.destroy();
  expect(await new Promise((resolve) => child.on('exit', resolve))).toBe(3);
  expect(read(path)).toContain('</html>');
});
