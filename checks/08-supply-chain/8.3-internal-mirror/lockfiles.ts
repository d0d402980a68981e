/** The lockfiles at the top of each third-party install, and whether they lead past the mirror. */
import { join } from 'node:path';
import {
  attempt,
  fail,
  INPUT,
  listSome,
  pass,
  readIfThere,
  source,
  supply,
  type Target,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { entriesInIni } from './package-sources.ts';

const NPM_HOST = 'registry.npmjs.org';
const PUBLIC_REGISTRIES = [NPM_HOST, 'registry.yarnpkg.com', 'pypi.org', 'pypi.python.org', 'files.pythonhosted.org'];

type Download = supply.Lockfile['downloads'][number];

/** npm puts its configured registry in the place of this host. `always` stands for every host. */
async function hostThatNpmSwaps(configs: string[]): Promise<string> {
  const texts = await Promise.all(configs.map(async (path) => (await readIfThere(path))?.text ?? ''));
  const entries = texts.flatMap((text) => entriesInIni('npm', text));
  const host = entries.findLast(({ name }) => name === 'replace-registry-host')?.value.toLowerCase() || 'npmjs';
  return host === 'npmjs' ? NPM_HOST : host;
}

/** Without the URLs that no installer follows. */
export const lockfiles = source({
  needs: { found: supply.serversFound, isThirdParty: attempt(supply.targetIsThirdParty) },
  async collect({ found, isThirdParty }, { target: { settings } }): Promise<supply.Lockfile[]> {
    const ofTarget = isThirdParty.halted ? [] : (settings.installDir ?? []);
    const npmConfigs = (settings.packageConfig ?? []).filter((path) => supply.toolOf(path) === 'npm');
    const read: supply.Lockfile[] = [];
    for (const folder of new Set([...ofTarget, ...found.installs.map((install) => install.folder)])) {
      const swapped = await hostThatNpmSwaps([...npmConfigs, join(folder, '.npmrc')]);
      for (const file of await supply.lockfilesIn(folder)) {
        const isUnused = ({ host, isRepository }: Download): boolean =>
          file.publicUrls === 'as-npm-is-set'
            ? !isRepository && [host, 'always'].includes(swapped)
            : file.publicUrls === 'unused' && PUBLIC_REGISTRIES.includes(host);
        read.push({ ...file, downloads: file.downloads.filter((download) => !isUnused(download)) });
      }
    }
    return read;
  },
});

function isPerhapsUsed({ publicUrls }: supply.Lockfile, { host }: Download): boolean {
  return publicUrls === 'perhaps-used' && PUBLIC_REGISTRIES.includes(host);
}

/** What the lockfile leaves open. A fail-only assertion would not show it, so a core one must. */
export function doubtsAboutLockfile(file: supply.Lockfile, { settings: { mirrors } }: Target): Verdict[] {
  const { downloads, unread, evidence } = file;
  const doubts = unread ? [undecided(`${evidence.file} ${unread.summary}.`, INPUT.attestation, unread)] : [];
  const open = downloads.find((download) => isPerhapsUsed(file, download));
  const other = downloads.find((download) => !isPerhapsUsed(file, download));
  if (open) {
    const message = `${evidence.file} names ${open.host}, and its installer may not swap that for the mirror.`;
    doubts.push(undecided(message, 'a lockfile that was made against the mirror', open));
  }
  if (other && !mirrors) {
    const message = `${evidence.file} downloads from ${other.host}, and no mirror was named.`;
    doubts.push(undecided(message, INPUT.setting('mirrors'), other));
  }
  return doubts;
}

export function judgeLockfile(file: supply.Lockfile, server: Target): Verdict | Verdict[] {
  const { mirrors } = server.settings;
  const past = file.downloads.filter((download) => !isPerhapsUsed(file, download) && !mirrors?.includes(download.host));
  if (mirrors && past.length > 0) {
    const hosts = listSome([...new Set(past.map(({ host }) => host))]);
    return fail(`A lockfile downloads from ${hosts}, past the mirror.`, ...past);
  }
  return [pass('No lockfile bypasses the mirror.', file.evidence), ...doubtsAboutLockfile(file, server)];
}
