/** Judges a requirement over the running process and the manifests together. */

import type { Assertion } from '../../define/check.ts';
import type { Gathered, Needs } from '../../define/source.ts';
import { citeDeclared } from '../../evidence/operator/declarations.ts';
import { type Deployment, deployment } from '../../evidence/runtime/deployment.ts';
import { unreadIn } from '../../evidence/runtime/manifests.ts';
import { allOf, INPUT, judgePart, pass, undecided, type Verdict } from '../../model/verdict.ts';
import type { Confinement } from '../../readers/confinement/model.ts';
import type { Workload } from '../../readers/manifests/model.ts';
import { judgeEach } from '../items.ts';
import { inDoubt, restingOn } from './facts.ts';
import { asDeployed, judgeServerWorkload, judgeWorkloads, serversIn } from './workloads.ts';

export type Judge<Subject = Confinement> = (subject: Subject) => Verdict;

/** What was seen leaves no room for a sandbox that the operator declares. */
function rulesOutSandbox(subject: Confinement): boolean {
  // Landlock and its like need one of these.
  if ('pid' in subject) return subject.noNewPrivileges.value === false && subject.seccomp.value === 'off';
  // Only privileged mode gives a container the host's files.
  return 'image' in subject && subject.fileView.value === 'host';
}

/** A breach, unless a profile or a sandbox that the scanner cannot look into may still confine the server. */
export function unlessHiddenSandbox(
  subject: Confinement,
  breach: Verdict,
  { target }: Deployment,
  decidedBy: string = INPUT.attestation,
): Verdict {
  const { value: hasProfile, evidence } = subject.mandatoryAccess;
  if (hasProfile ?? 'pid' in subject) {
    return inDoubt(breach, `A profile may limit that: ${evidence.summary}.`, decidedBy, evidence);
  }
  const means = target.settings.declare?.fileConfinement;
  const isHidden = means === 'mac' ? hasProfile === undefined : means === 'other' && !rulesOutSandbox(subject);
  if (!isHidden) return breach;
  const why = `${means === 'mac' ? 'A profile' : 'Another sandbox'} is declared, which the scanner cannot see.`;
  return restingOn(inDoubt(breach, why, decidedBy), citeDeclared(target, 'fileConfinement'));
}

export function nothingToJudge({ target: { settings }, process, workloads }: Deployment): Verdict {
  if (settings.pid !== undefined && process.halted) return process.halted;
  if (settings.manifest?.length && workloads.halted) return workloads.halted;
  return undecided('Neither a running process nor a manifest was given.', `${INPUT.pid} or ${INPUT.manifest}`);
}

/** The verdict on the running process as a set of one, where no manifest has a say. */
export function asOnlyProcess(live: Verdict, unread: Verdict[] = []): Verdict {
  return judgeEach([live], (verdict) => verdict, { noun: ['process', 'processes'], unread });
}

/** A variable that may raise a container's rights holds back a pass, and hides no breach. */
function eitherWay(judge: Judge): Judge {
  return (subject) => {
    const ifUnraised = subject.unraised && judgePart(() => judge({ ...subject, ...subject.unraised }));
    return ifUnraised?.status === 'non-compliant' ? ifUnraised : judge(subject);
  };
}

/** A key or an option that no reader knows holds back a pass on its workload, and hides no breach. */
export function withUnread<Subject extends Pick<Confinement, 'label' | 'unread'>>(
  judge: Judge<Subject>,
): Judge<Subject> {
  return (subject) => {
    const verdict = judge(subject);
    return verdict.status === 'compliant' ? (unreadIn(subject)[0] ?? verdict) : verdict;
  };
}

/** What the running process shows outranks the manifests. Every container counts, unless `scope` is the server. */
export function judgeDeployment(evidence: Deployment, judgeFacts: Judge, scope?: 'server'): Verdict {
  const judge = withUnread(eitherWay(judgeFacts));
  const [running, found] = [evidence.process.value, evidence.workloads.value];
  const live = running && judgePart(() => judge(running));
  if (!found) return live ? asOnlyProcess(live, scope ? [] : evidence.gaps) : nothingToJudge(evidence);
  const judgeWritten = scope ? judgeServerWorkload : judgeWorkloads;
  const written = judgeWritten(evidence, judge);
  if (!live || live.status === 'undecided') return asDeployed(written, evidence);
  if (live.status !== 'compliant') return asOnlyProcess(live);

  const servers = serversIn(evidence);
  const [server] = servers;
  const isOneOfSeveral = servers.length > 1 && !(scope && !evidence.target.settings.declare?.workloads?.length);
  if (!isOneOfSeveral) {
    const stated = scope ? written : server && judgePart(() => judge(server));
    const seen = stated?.status === 'non-compliant' ? outranking(live, stated) : live;
    if (scope) return asOnlyProcess(seen);
    const all = judgeWorkloads(evidence, (workload) => (workload === server ? seen : judge(workload)));
    return found.length > 1 ? asDeployed(all, evidence) : all;
  }
  // The process is one container at most, and cannot speak for the others.
  const isInBreach = (workload: Workload): boolean => judgePart(() => judge(workload)).status === 'non-compliant';
  const [breach, another] = (scope ? servers : found).filter(isInBreach);
  if (written.status !== 'non-compliant' || another || breach?.isInit) return asDeployed(written, evidence);
  const why = `Process ${running?.pid} complies, but may be another container.`;
  return inDoubt(written, why, 'manifests that agree with the process', ...live.evidence);
}

function outranking(live: Verdict, breach: Verdict): Verdict {
  const message = `${live.message} The manifests say otherwise, but the running process counts.`;
  return pass(message, ...live.evidence, ...breach.evidence);
}

/** The `needs` and the `judge` of an assertion that `judgeDeployment` decides. The worst of several verdicts counts. */
export function perContainer<N extends Needs>(
  needs: N,
  judge: (subject: Confinement, gathered: Gathered<N> & { deployment: Deployment }) => Verdict | Verdict[],
  scope?: 'server',
): Omit<Assertion, 'expects'> {
  return {
    needs: { ...needs, deployment },
    judge(all) {
      const gathered = all as Gathered<N> & { deployment: Deployment };
      return judgeDeployment(gathered.deployment, (subject) => allOf([judge(subject, gathered)].flat()), scope);
    },
  };
}
