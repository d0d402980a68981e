import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scanFiles } from '../support/clients.ts';

const MIRROR = 'https://mirror.example.com';
const ARCHIVE = 'pad/-/pad-1.0.0.tgz';
const [ON_MIRROR, ELSEWHERE, ON_NPM] = [MIRROR, 'https://other.example.com', 'https://registry.npmjs.org'].map(
  (origin) => `${origin}/${ARCHIVE}`,
);

const npm1 = (version: string) => ({
  'package-lock.json': {
    lockfileVersion: 1,
    dependencies: { a: { version: '1.0.0', dependencies: { pad: { version } } } },
  },
});
const npm3 = (resolved?: string, lockfileVersion = 3) => ({
  'package-lock.json': {
    lockfileVersion,
    packages: { '': {}, 'node_modules/own': { link: true }, 'node_modules/pad': { version: '1.0.0', resolved } },
  },
});
const yarn1 = (resolved: string) => ({
  'yarn.lock': `# yarn lockfile v1\r\n\r\n"@a/pad@^1.0.0", "@a/pad@1":\r\n  version "1.0.0"\r\n  resolved "${resolved}"\r\n`,
});
const berry = (resolution: string) => ({
  'yarn.lock': `__metadata:\n  version: 8\n\n"pad@npm:^1":\n  resolution: "@a/pad@${resolution}"\n`,
});
const pnpm = (resolution: string) => ({
  'pnpm-lock.yaml': `lockfileVersion: '9.0'\npackages:\n  pad@1.0.0:\n    resolution: { ${resolution} }\n`,
});
const bun = (...entry: string[]) => ({ 'bun.lock': { lockfileVersion: 1, packages: { pad: entry } } });
const toml = (name: string, lines: string) => ({ [name]: `[[package]]\nname = "pad"\n${lines}\n` });
const pipenv = (url: string, pad = {}) => ({ 'Pipfile.lock': { _meta: { sources: [{ url }] }, default: { pad } } });

/** The core assertion shows what the fail-only one leaves open. */
async function outcomeOf(files: object) {
  const inFolder = Object.entries({ 'package.json': { name: 'a' }, ...files }).map(([name, text]) => [
    `servers/a/${name}`,
    text,
  ]);
  const result = await scanFiles('8.3', Object.fromEntries(inFolder), {
    serversDir: 'servers',
    mirrors: 'mirror.example.com',
  });
  expect(result.stdout).not.toContain('made-up-pw');
  if (result.assertion('8.3/lockfile-sources')?.status === 'non-compliant') return 'breach';
  return result.assertion('8.3/other-sources').status === 'undecided' ? 'open' : 'clean';
}

test.each([
  [npm1('1.0.0'), 'clean'],
  [npm1('npm:other@1.0.0'), 'clean'],
  [npm1('file:../pad'), 'clean'],
  [npm1('github:a/pad#1234567'), 'breach'],
  [npm1('git+ssh://git@code.example.com:a/pad.git#1234567'), 'breach'],
  [npm1('git+https://ci:made-up-pw-4417@code.example.com/a/pad.git'), 'breach'],
  [npm1('vault:pad'), 'open'],
  [npm3(), 'clean'],
  [npm3(ON_MIRROR), 'clean'],
  [npm3(ON_NPM), 'clean'],
  [npm3(ELSEWHERE), 'breach'],
  [npm3(`https://registry.yarnpkg.com/${ARCHIVE}`), 'breach'],
  [npm3(ON_MIRROR, 4), 'open'],
  [{ ...npm3(ON_NPM), '.npmrc': 'replace-registry-host=never' }, 'breach'],
  [{ ...npm3(ELSEWHERE), '.npmrc': 'replace-registry-host = always' }, 'clean'],
  [{ ...npm3('git+https://code.example.com/a.git'), '.npmrc': 'replace-registry-host=always' }, 'breach'],
  [{ 'package-lock.json': '{\n<<<<<<< ours\n}' }, 'open'],
  [yarn1(`${ON_MIRROR}#abc`), 'clean'],
  [yarn1(`${ELSEWHERE}#abc`), 'breach'],
  [yarn1(`https://registry.yarnpkg.com/${ARCHIVE}`), 'open'],
  [berry('npm:1.0.0'), 'clean'],
  [berry('workspace:.'), 'clean'],
  [berry('ssh://git@code.example.com/a/pad.git#commit=1234567'), 'breach'],
  [yarn1('ssh://git@code.example.com/a/pad.git#1234567'), 'breach'],
  [berry('patch:pad@npm%3A1.0.0#optional!builtin<compat/pad>::version=1.0.0&hash=1'), 'clean'],
  [berry('https://github.com/a/pad.git#commit=1234567'), 'breach'],
  [berry('git@code.example.com:a/pad.git#commit=1234567'), 'breach'],
  [berry(`npm:1.0.0::__archiveUrl=${encodeURIComponent(ELSEWHERE)}`), 'breach'],
  [berry(`patch:pad@${encodeURIComponent(ELSEWHERE)}#./fix.patch::version=1.0.0`), 'breach'],
  [berry('exec:./make.js'), 'open'],
  [pnpm('integrity: sha512-a'), 'clean'],
  [pnpm(`integrity: sha512-a, tarball: '${ELSEWHERE}'`), 'breach'],
  [pnpm("type: git, repo: 'git@code.example.com:a/pad.git'"), 'breach'],
  [pnpm('type: variations'), 'open'],
  [bun('pad@1.0.0', ''), 'clean'],
  [bun('pad@1.0.0', ELSEWHERE), 'breach'],
  [bun('pad@github:a/pad#1234567'), 'breach'],
  [{ 'bun.lockb': 'binary' }, 'open'],
  [toml('uv.lock', `source = { registry = "${MIRROR}/simple" }`), 'clean'],
  [toml('uv.lock', `source = { registry = "${MIRROR}/simple" }\nwheels = [{ url = "${ELSEWHERE}" }]`), 'breach'],
  [toml('uv.lock', 'source = { registry = "https://pypi.org/simple" }'), 'open'],
  [toml('poetry.lock', '[package.source]\ntype = "git"\nurl = "https://code.example.com/pad.git"'), 'breach'],
  [pipenv(MIRROR, { index: 'ours' }), 'clean'],
  [pipenv(MIRROR, { git: 'ssh://git@code.example.com/pad.git' }), 'breach'],
  [{ 'requirements.txt': `# See ${ELSEWHERE}\npad==1.0 \\\n  --hash=sha256:00\n` }, 'clean'],
  [{ 'requirements.txt': `-i ${MIRROR} --extra-index-url https://pypi.org/simple` }, 'breach'],
  [{ 'requirements.txt': '-r requirements-base.txt', 'requirements-base.txt': 'pad==1.0' }, 'clean'],
  [{ 'requirements.txt': '-r ../shared.txt' }, 'open'],
  [{ 'requirements.txt': '--index-url ${INDEX}' }, 'open'],
  [{ 'sbom.spdx.json': { packages: [{ downloadLocation: ON_NPM }, { downloadLocation: 'NOASSERTION' }] } }, 'clean'],
  [{ 'bom.json': { components: [{ components: [{ purl: `pkg:npm/pad?download_url=${ELSEWHERE}` }] }] } }, 'breach'],
  [{ 'Cargo.lock': '' }, 'open'],
  [{ 'server.lock': '4242' }, 'clean'],
])('%j is %s', async (files, outcome) => {
  expect(await outcomeOf(files)).toBe(outcome);
});

test('a source of an unknown kind holds back a pass, and hides no breach', async () => {
  const holds = async (kind: string, beside: string, format: number) => {
    const files = [
      { 'package-lock.json': { dependencies: { new: { version: `${kind}:a` }, pad: { resolved: beside } } } },
      { 'yarn.lock': `${berry(beside)['yarn.lock']}new:\n  resolution: "new@${kind}:a"\n` },
      { 'uv.lock': `[[package]]\nsource = { ${kind} = "a" }\n[[package]]\nsource = { url = "${beside}" }\n` },
      { 'requirements.txt': `--${kind} a\npad @ ${beside}\n` },
    ][format];
    expect(await outcomeOf(files)).toBe(beside === ON_MIRROR ? 'open' : 'breach');
  };
  const inputs = [fc.stringMatching(/^x[a-z]{2,8}$/), fc.constantFrom(ON_MIRROR, ELSEWHERE), fc.nat(3)];
  await fc.assert(fc.asyncProperty(...inputs, holds), { seed: 1, numRuns: 24 });
});
