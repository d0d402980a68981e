/** The benchmark's own test of file confinement: as the server's account, open one file in scope and one outside. */

import type { Stats } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { posix, resolve } from 'node:path';
import { source } from '../../define/source.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import { isWithin } from '../../readers/confinement/host-paths.ts';
import { foldersAround } from '../../readers/folders.ts';
import { resolveInside } from '../../readers/process/proc-file.ts';
import type { RunningProcess } from '../../readers/process/read.ts';
import { probeInput } from '../operator/declarations.ts';
import { type Deployment, deployment } from './deployment.ts';

const ABSENCES = ['ENOENT', 'ENOTDIR'];

/** Each `outcome` is `opened`, or an error code. */
export interface SentinelTest {
  deployment: Deployment;
  uid: number;
  inside: { path: string; outcome: string };
  /** `file` is what the scanner finds there; `attempts` has each place where the server could find it. */
  outside: { path: string; file?: Stats; attempts: Attempt[] };
}

export interface Attempt {
  path: string;
  file: Stats;
  /** The folders on the way to it, as far as the scanner may look. */
  folders: Stats[];
  outcome: string;
}

/** The settings shorten a path inside the working folder, which the server and the kernel's log do not share. */
export const sentinels = source({
  needs: { named: probeInput('sentinels') },
  collect: ({ named }) => ({ ...named, inside: resolve(named.inside), outside: resolve(named.outside) }),
});

export const sentinelTest = source({
  needs: { sentinels, deployment },
  async collect({ sentinels: { inside, outside, account }, deployment: evidence }): Promise<SentinelTest> {
    const { value: running, halted } = evidence.process;
    if (halted && evidence.target.settings.pid !== undefined) halt(halted);
    // The account is unknown for a `docker` command, whose files are not the server's.
    if (running && !running.account.value) {
      halt(undecided(`${running.label}: ${running.account.evidence.summary}.`, INPUT.pid, running.account));
    }
    const { identityOf, openAs } = await import('../../readers/process/open-as.ts');
    const identity = running?.identity ?? (account === undefined ? undefined : await identityOf(account));
    if (!identity) {
      const problem =
        account === undefined ? 'The service account is not known.' : `This machine has no account ${account}.`;
      halt(undecided(problem, `${INPUT.pid}, or ${INPUT.setting('probe.sentinels.account')}`));
    }

    const root = running ? `/proc/${running.pid}/root` : '';
    const control = running ? await resolveInside(running.pid, inside) : inside;
    const [controlFile, file] = [await statOf(root + control), await statOf(outside)];
    const found = running ? await placesOf(outside, running) : new Map(file && [[outside, file]]);
    if (controlFile?.isFile() === false || file?.isFile() === false) {
      halt(undecided('A sentinel must be a regular file.', INPUT.setting('probe.sentinels')));
    }
    const { uid } = identity;
    const [outcome = '', ...outcomes] =
      (await openAs(identity, root || '/', [control, ...found.keys()])) ??
      halt(undecided(`The scanner cannot act as uid ${uid}.`, "a scan as root, or as the server's account"));
    const attempts = await Promise.all(
      [...found].map(async ([path, stats], index) => {
        const folders = await Promise.all(foldersAround(posix.dirname(path)).map((at) => statOf(root + at)));
        return { path, file: stats, folders: folders.filter((it) => it !== undefined), outcome: outcomes[index] ?? '' };
      }),
    );
    return { deployment: evidence, uid, inside: { path: inside, outcome }, outside: { path: outside, file, attempts } };
  },
});

function statOf(path: string): Promise<Stats | undefined> {
  return stat(path).catch(() => undefined);
}

/** Where the process would find the file: under its own path, or below a mount of one of its folders. */
async function placesOf(sentinel: string, running: RunningProcess): Promise<Map<string, Stats>> {
  const real = await realpath(sentinel).catch(() => sentinel);
  const mounted = running.mountPoints
    .filter(({ hostPath }) => isWithin(real, hostPath))
    .map(({ hostPath, at }) => posix.join(at, posix.relative(hostPath, real)));
  const paths = await Promise.all([sentinel, ...mounted].map((path) => resolveInside(running.pid, path)));
  const found = new Map<string, Stats>();
  for (const path of new Set(paths)) {
    // If even the scanner may not look there, the account's own attempt decides.
    const file = await stat(`/proc/${running.pid}/root${path}`).catch(({ code = '' }: NodeJS.ErrnoException) =>
      ABSENCES.includes(code) ? undefined : statOf(real),
    );
    if (file?.isFile()) found.set(path, file);
  }
  return found;
}
