/** The benchmark's own test of file confinement, for 4.2.1 and 9.2: one file must open, and another must not. */
import type { Stats } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { posix } from 'node:path';
import type { Assertion } from '../../define/check.ts';
import { source } from '../../define/source.ts';
import { probeInput } from '../../evidence/operator/declarations.ts';
import { type Deployment, deployment } from '../../evidence/runtime/deployment.ts';
import { PROCESS_RIGHTS } from '../../evidence/runtime/process.ts';
import { fail, halt, INPUT, observed, pass, undecided, type Verdict } from '../../model/verdict.ts';
import { isWithin } from '../../readers/confinement/host-paths.ts';
import type { Identity } from '../../readers/process/open-as.ts';
import type { RunningProcess } from '../../readers/process/read.ts';
import { pathInside, resolveInside } from '../../readers/process/root.ts';
import type { Target } from '../../settings/target.ts';
import { unknownFact } from './deployment.ts';
import { unlessHiddenSandbox } from './files.ts';

type Sentinels = NonNullable<NonNullable<Target['settings']['probe']>['sentinels']>;

const SETTING = INPUT.setting('probe.sentinels');
const DENIALS = ['EACCES', 'EPERM'];
const ABSENCES = ['ENOENT', 'ENOTDIR'];

export interface SentinelTest {
  inside: Verdict;
  outside: Verdict;
}

function statOf(path: string): Promise<Stats | undefined> {
  return stat(path).catch(() => undefined);
}

export const sentinelTest = source({
  needs: { sentinels: probeInput('sentinels'), deployment },
  async collect({ sentinels, deployment: evidence }): Promise<SentinelTest> {
    const { value: running, halted } = evidence.process;
    if (halted && evidence.target.settings.pid !== undefined) halt(halted);
    if (running?.isContainerClient) halt(unknownFact(running, running.account, INPUT.pid));
    const { identityOf, openAs } = await import('../../readers/process/open-as.ts');
    const { account } = sentinels;
    const identity = running?.credentials ?? (account === undefined ? undefined : await identityOf(account));
    if (!identity) {
      const problem =
        account === undefined ? 'The service account is not known.' : `This machine has no account ${account}.`;
      halt(undecided(problem, `${INPUT.pid}, or ${INPUT.setting('probe.sentinels.account')}`));
    }

    const original = await statOf(sentinels.outside);
    const inside = running ? await resolveInside(running.pid, sentinels.inside) : sentinels.inside;
    const ways = running
      ? await waysTo(sentinels.outside, running)
      : original
        ? [{ path: sentinels.outside, file: original }]
        : [];
    const isPlain = (await statOf(running ? await pathInside(running.pid, inside) : inside))?.isFile() ?? true;
    if (!isPlain || original?.isFile() === false) halt(undecided('A sentinel must be a regular file.', SETTING));
    const outcomes = await openAs(identity, running ? `/proc/${running.pid}/root` : '/', [
      inside,
      ...ways.map(({ path }) => path),
    ]);
    if (!outcomes)
      halt(undecided(`The scanner cannot act as uid ${identity.uid}.`, "a scan as root, or as the server's account"));

    const [control = '', ...rest] = outcomes;
    const tried = ways.map((way, index) => ({ ...way, outcome: rest[index] ?? '' }));
    const insideVerdict = judgeInside(sentinels, control, actorOf(identity, running));
    const outside = judgeOutside({ sentinels, original, tried, identity, control: insideVerdict }, evidence);
    return { inside: insideVerdict, outside };
  },
});

interface Way {
  path: string;
  file: Stats;
}

/** Where the process would find the file: under its own path, or below a mount of one of its folders. */
async function waysTo(sentinel: string, running: RunningProcess): Promise<Way[]> {
  const real = await realpath(sentinel).catch(() => sentinel);
  const mounted = running.mountPoints
    .filter(({ hostPath }) => isWithin(real, hostPath))
    .map(({ hostPath, at }) => posix.join(at, posix.relative(hostPath, real)));
  const paths = await Promise.all([sentinel, ...mounted].map((path) => resolveInside(running.pid, path)));
  const ways: Way[] = [];
  for (const path of new Set(paths)) {
    // Where even we may not look, the account's own attempt tells.
    const file = await stat(`/proc/${running.pid}/root${path}`).catch(({ code = '' }: NodeJS.ErrnoException) =>
      ABSENCES.includes(code) ? undefined : statOf(real),
    );
    if (file?.isFile()) ways.push({ path, file });
  }
  return ways;
}

function actorOf({ uid }: Identity, running: RunningProcess | undefined): string {
  return running ? `uid ${uid} in the mount view of process ${running.pid}` : `uid ${uid}`;
}

function judgeInside({ inside }: Sentinels, outcome: string, actor: string): Verdict {
  const attempt = observed(`opening ${inside} as ${actor}: ${outcome}`);
  return outcome === 'opened'
    ? pass(`The inside sentinel opens as ${actor}.`, attempt)
    : undecided(
        `The inside sentinel does not open as ${actor} (${outcome}), so there is no control.`,
        SETTING,
        attempt,
      );
}

interface Trial {
  sentinels: Sentinels;
  original: Stats | undefined;
  tried: (Way & { outcome: string })[];
  identity: Identity;
  control: Verdict;
}

function judgeOutside({ sentinels, original, tried, identity, control }: Trial, evidence: Deployment): Verdict {
  const running = evidence.process.value;
  const actor = actorOf(identity, running);
  const cited = [
    ...control.evidence,
    ...tried.map(({ path, outcome }) => observed(`opening ${path} as ${actor}: ${outcome}`)),
  ];
  if (control.status !== 'compliant') return control;
  if (!original && tried.length === 0) {
    return undecided(
      `The scanner finds no ${sentinels.outside}, and a missing file is not a denial.`,
      SETTING,
      ...cited,
    );
  }
  const opened = tried.filter(({ outcome }) => outcome === 'opened');
  const same = opened.find(({ file }) => !original || (file.ino === original.ino && file.dev === original.dev));
  if (same) return unlessOverstated(fail(`The outside sentinel opens as ${actor}.`, ...cited), same.file, evidence);
  if (opened.length > 0)
    return undecided(
      'The process has another file under that path. Choose one that exists only outside.',
      SETTING,
      ...cited,
    );
  const odd = tried.find(({ outcome }) => !DENIALS.includes(outcome));
  if (odd)
    return undecided(`Opening the outside sentinel ended in ${odd.outcome}, which is not a denial.`, SETTING, ...cited);
  if (tried.length === 0) {
    const absence = observed(`${sentinels.outside} exists, but not in the view of process ${running?.pid}`);
    return pass(
      "The outside sentinel is absent from the server's mount view, while the inside one opens.",
      ...cited,
      absence,
    );
  }
  if (running?.credentials.overridesModes && identity.uid !== 0) {
    return undecided(
      'The account is denied, but the process holds a capability that overrides file modes.',
      PROCESS_RIGHTS,
      ...cited,
    );
  }
  return pass(`The outside sentinel is denied to ${actor}, while the inside one opens.`, ...cited);
}

/** Our child has the server's ids and mounts, but not its profile, and as root it keeps our capabilities. */
function unlessOverstated(breach: Verdict, file: Stats, evidence: Deployment): Verdict {
  const running = evidence.process.value;
  if (!running) {
    return evidence.target.settings.declare?.fileConfinement === 'acl'
      ? breach
      : undecided(
          `${breach.message} That tests file modes and ACLs, not a container or a profile.`,
          INPUT.pid,
          ...breach.evidence,
        );
  }
  const { uid, overridesModes } = running.credentials;
  const isReadableByMode = (file.mode & (file.uid === uid ? 0o400 : 0o004)) !== 0;
  if (uid === 0 && !overridesModes && !isReadableByMode) {
    return undecided(
      `${breach.message} The server lacks the capability that let the scanner in.`,
      SETTING,
      ...breach.evidence,
    );
  }
  const verdict = unlessHiddenSandbox(running, breach, evidence);
  return verdict.status === 'undecided' ? { ...verdict, decidedBy: 'a test from inside that sandbox' } : verdict;
}

export const outsideDenied: Assertion<{ sentinelTest: typeof sentinelTest }> = {
  expects: "An existing file outside the server's scope does not open for the service account, while one inside does.",
  needs: { sentinelTest },
  judge: ({ sentinelTest: { outside } }) => outside,
};
