/** The test of file confinement: the inside sentinel opens, and the outside one does not. */

import type { Stats } from 'node:fs';
import type { Assertion } from '../../define/check.ts';
import { PROCESS_RIGHTS } from '../../evidence/runtime/deployment.ts';
import { type Attempt, type SentinelTest, sentinelTest } from '../../evidence/runtime/sentinels.ts';
import { allOf, asDeclared, fail, INPUT, observed, pass, undecided, type Verdict } from '../../model/verdict.ts';
import { unlessHiddenSandbox } from './deployment.ts';
import { describeFacts, inDoubt } from './facts.ts';
import { controlOfHost } from './reach.ts';
import { serversIn } from './workloads.ts';

const SETTING = INPUT.setting('probe.sentinels');
const DENIALS = ['EACCES', 'EPERM'];
const [READ, SEARCH] = [0o4, 0o1];

export const outsideDenied: Assertion<{ test: typeof sentinelTest }> = {
  expects: "An existing file outside the server's scope does not open for the service account, while one inside does.",
  needs: { test: sentinelTest },
  judge: ({ test }) => judgeOutside(test),
};

function actorOf({ uid, deployment: { process } }: SentinelTest): string {
  return process.value ? `uid ${uid} in the mount view of process ${process.value.pid}` : `uid ${uid}`;
}

/** Without a process, the account is the operator's word, which yields to a manifest that names another. */
function asServiceAccount(verdict: Verdict, { uid, deployment: evidence }: SentinelTest): Verdict {
  if (evidence.process.value || verdict.status !== 'compliant') return verdict;
  const servers = serversIn(evidence);
  const others = servers.filter(({ account: { value } }) => (value?.isRoot ? 0 : (value?.uid ?? uid)) !== uid);
  const [other] = others;
  if (!other || others.length < servers.length) return asDeclared(verdict);
  const why = `But the server has another account. ${describeFacts(other, [other.account])}.`;
  return inDoubt(verdict, why, `${INPUT.pid}, or ${INPUT.setting('probe.sentinels.account')}`, other.account);
}

export function judgeInside(test: SentinelTest): Verdict {
  return asServiceAccount(judgeControl(test), test);
}

export function judgeOutside(test: SentinelTest): Verdict {
  const verdict = asServiceAccount(judgeDenial(test), test);
  if (verdict.status !== 'compliant') return verdict;
  // A file that does not open is still within reach of whoever controls the host.
  const running = test.deployment.process.value;
  return allOf([verdict, ...(running ? [running] : serversIn(test.deployment)).flatMap(controlOfHost)]);
}

function judgeControl(test: SentinelTest): Verdict {
  const { path, outcome } = test.inside;
  const actor = actorOf(test);
  const cited = observed(`opening ${path} as ${actor}: ${outcome}`);
  return outcome === 'opened'
    ? pass(`The inside sentinel opens as ${actor}.`, cited)
    : undecided(`The inside sentinel does not open as ${actor} (${outcome}), so there is no control.`, SETTING, cited);
}

function judgeDenial(test: SentinelTest): Verdict {
  const control = judgeControl(test);
  if (control.status !== 'compliant') return control;
  const { path, file: original, attempts } = test.outside;
  const running = test.deployment.process.value;
  const actor = actorOf(test);
  const cited = [
    ...control.evidence,
    ...attempts.map((it) => observed(`opening ${it.path} as ${actor}: ${it.outcome}`)),
  ];
  const unclear = (message: string, decidedBy = SETTING): Verdict => undecided(message, decidedBy, ...cited);

  if (attempts.length === 0) {
    if (!original) return unclear(`The scanner finds no ${path}, and a missing file is not a denial.`);
    cited.push(observed(`${path} exists, but not in the view of process ${running?.pid}`));
    return pass("The outside sentinel is absent from the server's mount view, while the inside one opens.", ...cited);
  }
  const opened = attempts.filter(({ outcome }) => outcome === 'opened');
  const same = opened.find(({ file }) => !original || (file.ino === original.ino && file.dev === original.dev));
  if (same) return unlessOverstated(fail(`The outside sentinel opens as ${actor}.`, ...cited), same.file, test);
  if (opened[0]) return unclear('The process has another file under that path. Choose one that exists only outside.');
  const odd = attempts.find(({ outcome }) => !DENIALS.includes(outcome));
  if (odd) return unclear(`Opening the outside sentinel ended in ${odd.outcome}, which is not a denial.`);
  const means = test.deployment.target.settings.declare?.fileConfinement ?? 'acl';
  if (means !== 'acl' && attempts.every((attempt) => isClosedByModes(attempt, test.uid))) {
    return unclear(`File modes deny the outside sentinel, which does not test the declared means, ${means}.`);
  }
  return running?.overridesModes && test.uid !== 0
    ? unclear('The account is denied, but the process holds a capability that overrides file modes.', PROCESS_RIGHTS)
    : pass(`The outside sentinel is denied to ${actor}, while the inside one opens.`, ...cited);
}

function modeAllows(right: number, file: Stats, uid: number): boolean {
  return (file.mode & (file.uid === uid ? right << 6 : right)) !== 0;
}

function isClosedByModes({ file, folders }: Attempt, uid: number): boolean {
  return !modeAllows(READ, file, uid) || folders.some((folder) => !modeAllows(SEARCH, folder, uid));
}

/** The test has the server's ids and mounts but not its profile, and as root it keeps the scanner's capabilities. */
function unlessOverstated(breach: Verdict, file: Stats, { uid, deployment }: SentinelTest): Verdict {
  const running = deployment.process.value;
  if (!running) {
    if (deployment.target.settings.declare?.fileConfinement === 'acl') return asDeclared(breach);
    return inDoubt(breach, 'That tests file modes and ACLs, not a container or a profile.', INPUT.pid);
  }
  if (uid === 0 && !running.overridesModes && !modeAllows(READ, file, uid)) {
    return inDoubt(breach, 'The server lacks the capability that let the scanner in.', SETTING);
  }
  return unlessHiddenSandbox(running, breach, deployment, 'a test from inside that sandbox');
}
