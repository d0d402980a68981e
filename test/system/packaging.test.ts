import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { version } from '../../package.json';
import { inspect, scratchFile, scratchFolder } from '../support/cli.ts';
import { referenceServer } from '../support/reference.ts';

const CHECKOUT = resolve(import.meta.dirname, '../..');
// `npm run` exports the checkout's own prefix and package, which a user's shell does not have.
const SHELL_ENV = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(?:package_|lifecycle_|config_\w*prefix)|^NODE_ENV$/.test(name),
  ),
);

async function run(cwd: string, [program, ...args]: string[], env = {}) {
  return (await promisify(execFile)(program, args, { cwd, env: { ...SHELL_ENV, ...env } })).stdout;
}

let folder: string;
let origins: Record<string, string>;

// A copy of the working tree, so that edits not yet committed are tested and the checkout's `dist` is left alone.
beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), 'tmaegis-packaging-'));
  const repository = join(folder, 'repository');
  const files = await run(CHECKOUT, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of files.split('\0').filter((name) => name && existsSync(join(CHECKOUT, name)))) {
    cpSync(join(CHECKOUT, file), join(repository, file));
  }
  const git = ['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'Snapshot']]) await run(repository, [...git, ...args]);
  await run(repository, ['npm', 'pack', '--pack-destination', folder], { npm_config_prefer_offline: 'true' });
  origins = {
    'a tarball': join(folder, `tmaegis-${version}.tgz`),
    'a git URL': `git+${pathToFileURL(repository).href}`,
  };
}, 600_000);

afterAll(() => rmSync(folder, { recursive: true, force: true }));

test.each([
  ['a tarball', 'globally'],
  ['a tarball', 'locally'],
  ['a git URL', 'globally'],
  ['a git URL', 'locally'],
])('installed from %s %s, it scans a server and runs the demo', async (origin, scope) => {
  const home = scratchFolder();
  const isGlobal = scope === 'globally';
  scratchFile('package.json', { name: 'consumer', private: true }, home);
  await run(home, ['npm', 'install', ...(isGlobal ? ['--global', '--prefix', home] : []), origins[origin]], {
    npm_config_prefer_offline: 'true',
    npm_config_allow_git: 'all',
  });
  const command = join(home, isGlobal ? 'bin' : 'node_modules/.bin', 'tmaegis');
  const installed = join(home, isGlobal ? 'lib' : '.', 'node_modules/tmaegis');

  expect(await run(home, [command, '--version'])).toBe(`${version}\n`);
  expect(readdirSync(installed)).toEqual(expect.arrayContaining(['bin', 'dist', 'docs', 'schemas']));
  expect(readdirSync(installed)).not.toContain('node_modules');
  const notices = readFileSync(join(installed, 'dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
  for (const name of ['undici', 'commander', '@modelcontextprotocol/server', 'Oniguruma'])
    expect(notices).toContain(name);

  // The config is read through jq, whose WebAssembly must have come along.
  const server = await referenceServer();
  const config = scratchFile('server.json', { url: server.url.href }, home);
  const report = await run(home, [command, 'scan', '--check', '2.4', '-f', 'json'], {
    MCP_CONFIG: config,
    TMAEGIS_TOKEN: server.tokens.token,
  });
  expect(inspect(JSON.parse(report)).check('2.4').status).toBe('compliant');
  expect(await run(home, [command, 'demo'])).toContain('non-compliant');
});

const CONSUMER = `
import { type Report, render, scan, type Settings, UsageError } from 'tmaegis';

const settings: Settings = { url: process.argv[2], probe: { quota: { requests: 5, seconds: 1 } } };
const report: Report = await scan(settings, { check: ['2.4'], signal: AbortSignal.timeout(60_000) });
const text: string = await render(report, 'md');
const refusal: unknown = await scan({}, { check: ['99'] }).catch((error: unknown) => error);
console.log(JSON.stringify([report.exitCode, report.servers[0]?.results[0]?.status, text.includes('2.4'), refusal instanceof UsageError]));

export function mistakes(): unknown[] {
  return [
    // @ts-expect-error: no such key
    scan({ probe: { qouta: 1 } }),
    // @ts-expect-error: no such format
    render(report, 'pdf'),
    // @ts-expect-error: no such field
    report.passed,
  ];
}
`;

test.each(['a tarball', 'a git URL'])('installed from %s, the library type-checks and scans', async (origin) => {
  const home = scratchFolder();
  scratchFile('package.json', { name: 'consumer', private: true, type: 'module' }, home);
  await run(home, ['npm', 'install', origins[origin]], {
    npm_config_prefer_offline: 'true',
    npm_config_allow_git: 'all',
  });
  scratchFile('gate.ts', CONSUMER, home);
  // Without skipLibCheck, so that the declarations are checked too.
  const typeRoots = [join(CHECKOUT, 'node_modules/@types')];
  const compilerOptions = { strict: true, module: 'node16', target: 'es2022', types: ['node'], typeRoots };
  scratchFile('tsconfig.json', { compilerOptions, files: ['gate.ts'] }, home);
  await run(home, [process.execPath, join(CHECKOUT, 'node_modules/typescript/bin/tsc')]);

  const server = await referenceServer();
  const output = await run(home, [process.execPath, 'gate.js', server.url.href], {
    TMAEGIS_TOKEN: server.tokens.token,
  });
  expect(JSON.parse(output)).toEqual([0, 'compliant', true, true]);
  expect(await run(home, [process.execPath, '-p', 'typeof require("tmaegis").scan'])).toBe('function\n');
});
