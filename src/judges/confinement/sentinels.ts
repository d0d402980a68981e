/** The test of file confinement: the inside sentinel opens, the outside one does not, and the kernel logs that. */

import type { Stats } from 'node:fs';
import type { Assertion } from '../../define/check.ts';
import { target } from '../../define/source.ts';
import { findLines, type Tail, tailsOf } from '../../evidence/logs/tails.ts';
import { PROCESS_RIGHTS } from '../../evidence/runtime/deployment.ts';
import { type SentinelTest, sentinelTest } from '../../evidence/runtime/sentinels.ts';
import { fail, INPUT, observed, pass, undecided, type Verdict } from '../../model/verdict.ts';
import { unlessHiddenSandbox } from './deployment.ts';
import { inDoubt } from './facts.ts';

const SETTING = INPUT.setting('probe.sentinels');
const DENIALS = ['EACCES', 'EPERM'];

export const outsideDenied: Assertion<{ test: typeof sentinelTest }> = {
  expects: "An existing file outside the server's scope does not open for the service account, while one inside does.",
  needs: { test: sentinelTest },
  judge: ({ test }) => judgeOutside(test),
};

function actorOf({ uid, deployment: { process } }: SentinelTest): string {
  return process.value ? `uid ${uid} in the mount view of process ${process.value.pid}` : `uid ${uid}`;
}

export function judgeInside(test: SentinelTest): Verdict {
  const { path, outcome } = test.inside;
  const actor = actorOf(test);
  const cited = observed(`opening ${path} as ${actor}: ${outcome}`);
  return outcome === 'opened'
    ? pass(`The inside sentinel opens as ${actor}.`, cited)
    : undecided(`The inside sentinel does not open as ${actor} (${outcome}), so there is no control.`, SETTING, cited);
}

export function judgeOutside(test: SentinelTest): Verdict {
  const control = judgeInside(test);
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
  return running?.overridesModes && test.uid !== 0
    ? unclear('The account is denied, but the process holds a capability that overrides file modes.', PROCESS_RIGHTS)
    : pass(`The outside sentinel is denied to ${actor}, while the inside one opens.`, ...cited);
}

/** The test has the server's ids and mounts but not its profile, and as root it keeps the scanner's capabilities. */
function unlessOverstated(breach: Verdict, file: Stats, { uid, deployment }: SentinelTest): Verdict {
  const running = deployment.process.value;
  if (!running) {
    if (deployment.target.settings.declare?.fileConfinement === 'acl') return breach;
    return inDoubt(breach, 'That tests file modes and ACLs, not a container or a profile.', INPUT.pid);
  }
  const isReadableByMode = (file.mode & (file.uid === uid ? 0o400 : 0o004)) !== 0;
  if (uid === 0 && !running.overridesModes && !isReadableByMode) {
    return inDoubt(breach, 'The server lacks the capability that let the scanner in.', SETTING);
  }
  return unlessHiddenSandbox(running, breach, deployment, 'a test from inside that sandbox');
}

/** `-e 0` turns auditing off, and `never,task` exempts every process from the rules. */
const TURNS_OFF = /^(?:-e\s+0|enabled 0|-[aA]\s+(?:never,task|task,never))$/;

function recordsFailedOpens(rule: string): boolean {
  return (
    /^-[aA]\s+(?:always,exit|exit,always)\b/.test(rule) &&
    /-F\s+(?:exit=-(?:EACCES|13)|success=0)\b/.test(rule) &&
    // A rule for some calls, one folder or one kind of user may well leave the server out.
    (!/\s-S\s/.test(rule) || /-S\s+\S*\b(?:openat|all)\b/.test(rule)) &&
    !/-F\s+(?:auid|e?uid|exe|path|dir)\b/.test(rule)
  );
}

/** A profile logs a denial in one line. An audit rule logs the call and its path in two, which share an id. */
function isDenialOf(path: string | undefined, tails: Tail[]): (line: string) => boolean {
  const failedCall = /audit\(([\d.:]+)\).* success=no exit=-(?:13|1) /;
  const failed = new Set(tails.flatMap(({ lines }) => lines.flatMap((line) => failedCall.exec(line)?.[1] ?? [])));
  return (line) =>
    (line.includes(`"${path}"`) && /apparmor="DENIED"|avc:\s+denied.*permissive=0/.test(line)) ||
    (line.includes(`name="${path}"`) && failed.has(/audit\(([\d.:]+)\)/.exec(line)?.[1] ?? ''));
}

const auditNeeds = { tails: tailsOf('kernelAudit'), target };

export const denialsLogged: Assertion<typeof auditNeeds> = {
  expects: "The kernel logs the server's denied attempts to reach files.",
  needs: auditNeeds,
  attestable: true,
  judge({ tails, target: { settings } }) {
    const off = findLines(tails, 'turns auditing off', (line) => TURNS_OFF.test(line));
    if (off.length > 0) return fail('The audit rules turn auditing off.', ...off);
    const sentinel = settings.probe?.sentinels?.outside;
    const records = findLines(tails, 'a denial of the outside sentinel', isDenialOf(sentinel, tails));
    if (records.length > 0) return pass('The kernel logged a denial of the outside sentinel.', ...records);
    const rules = findLines(tails, 'a rule that records failed opens', recordsFailedOpens);
    if (rules.length > 0) return pass('An audit rule records every denied attempt to open a file.', ...rules);
    const message =
      'There is neither a denial of the outside sentinel nor a rule that records failed opens for every account.';
    return undecided(message, INPUT.attestation, ...tails.map(({ cite }) => cite('searched')));
  },
};
