import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import manifest from '../package.json';
import lockfile from '../package-lock.json';
import { spawnTmaegis } from './support/cli.ts';

test('the lockfile names no registry, so it installs from any mirror', () => {
  const packages = Object.entries(lockfile.packages).filter(([path]) => path !== '');
  expect(packages.filter(([, entry]) => 'resolved' in entry || !('integrity' in entry))).toEqual([]);
});

test('the package needs nothing at run time, which a global git install would leave out', () => {
  expect(Object.keys(manifest).filter((key) => /dependencies$/i.test(key))).toEqual(['devDependencies']);
});

test('the notices hold the licence of what is bundled, and of nothing else', () => {
  const notices = readFileSync('dist/THIRD-PARTY-NOTICES.txt', 'utf8');
  expect(notices).toContain(`undici ${manifest.devDependencies.undici} (MIT)`);
  expect(notices).toContain(readFileSync('node_modules/undici/LICENSE', 'utf8').trim());
  expect(notices).not.toMatch(/^vitest /m);
});

test('--version prints the version alone', async () => {
  expect(await spawnTmaegis(['--version']).finished).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: '' });
});
