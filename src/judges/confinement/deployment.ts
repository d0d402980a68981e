/** Judges a requirement over the running process and the manifests together. */

import type { Assertion } from '../../define/check.ts';
import type { Gathered, Needs } from '../../define/source.ts';
import { type Deployment, deployment } from '../../evidence/runtime/deployment.ts';
import { serversAmong } from '../../evidence/runtime/manifests.ts';
import { allOf, INPUT, judgePart, pass, undecided, type Verdict } from '../../model/verdict.ts';
import type { Confinement } from '../../readers/confinement/model.ts';
import type { Workload } from '../../readers/manifests/model.ts';
import { oldJudgeEach, oldJudgeSet } from '../old-items.ts';
import { inDoubt } from './facts.ts';

/** A message need not have a sentence for each of fifty containers. */
const MAX_NAMED = 4;

export type Judge<Subject = Confinement> = (subject: Subject) => Verdict;

/** A file can show a breach by itself. It shows compliance only if it is whole, and confirmed to be what runs. */
export function asDeployed(written: Verdict, { target, gaps, isLaunched }: Deployment): Verdict {
  if (written.status !== 'compliant' || isLaunched) return written;
  const verdict = oldJudgeSet({ verdicts: [written], unread: gaps });
  if (verdict.status !== 'compliant') return verdict;
  if (!target.settings.declare?.manifestsDeployed) {
    const setting = INPUT.setting('declare.manifestsDeployed');
    return inDoubt(verdict, 'Nothing confirms that these manifests are what runs.', setting);
  }
  const declared = target.citeSetting(['declare', 'manifestsDeployed'], 'the manifests are declared to be what runs');
  const message = `${verdict.message} This rests on the manifests, declared to be what runs.`;
  return pass(message, declared, ...verdict.evidence);
}

/**
 * The verdict on the server alone, for what a gateway or a proxy beside it rightly does: publish a port, reach out.
 * Unless the settings say which workload is the server, it holds only if it holds for all.
 */
export function judgeServerWorkload(all: Workload[], { target }: Deployment, judge: Judge<Workload>): Verdict {
  const names = target.settings.declare?.workloads ?? [];
  const verdicts = serversAmong(all, names).map((workload) => judgePart(() => judge(workload)));
  const worst = oldJudgeSet({ verdicts, maxNamed: MAX_NAMED });
  const isMixed = worst.status === 'non-compliant' && verdicts.some(({ status }) => status !== worst.status);
  if (names.length > 0 || !isMixed) return worst;
  return inDoubt(worst, 'It is not known which workload is the server.', INPUT.setting('declare.workloads'));
}

/** A service behind a Compose profile may never start, so its breach stands only once the operator names it. */
function unlessOptional(workload: Workload, verdict: Verdict, { target, workloads }: Deployment): Verdict {
  if (!workload.isOptional || verdict.status !== 'non-compliant') return verdict;
  const stands = target.settings.declare?.workloads?.length || workloads.value?.every(({ isOptional }) => isOptional);
  return stands ? verdict : inDoubt(verdict, 'It starts only with a profile.', INPUT.setting('declare.workloads'));
}

/** A breach, unless a profile or a sandbox that the scanner cannot look into may still confine the server. */
export function unlessHiddenSandbox(
  subject: Confinement,
  breach: Verdict,
  { target }: Deployment,
  decidedBy: string = INPUT.attestation,
): Verdict {
  const means = target.settings.declare?.fileConfinement;
  const { value: hasProfile, evidence } = subject.mandatoryAccess;
  if (hasProfile ?? ('pid' in subject || means === 'mac')) {
    return inDoubt(breach, `A profile may limit that: ${evidence.summary}.`, decidedBy, evidence);
  }
  if (means !== 'other') return breach;
  return inDoubt(breach, 'Another sandbox is declared, which the scanner cannot see.', decidedBy);
}

export function nothingToJudge({ target: { settings }, process, workloads }: Deployment): Verdict {
  if (settings.pid !== undefined && process.halted) return process.halted;
  if (settings.manifest?.length && workloads.halted) return workloads.halted;
  return undecided('Neither a running process nor a manifest was given.', `${INPUT.pid} or ${INPUT.manifest}`);
}

/** What the running process shows outranks the manifests. Every container counts, unless `scope` is the server. */
export function judgeDeployment(evidence: Deployment, judge: Judge, scope?: 'server'): Verdict {
  const [running, found] = [evidence.process.value, evidence.workloads.value];
  const live = running && judgePart(() => judge(running));
  if (!found) return live ?? nothingToJudge(evidence);
  const judgeOne = (workload: Workload): Verdict => unlessOptional(workload, judge(workload), evidence);
  const written =
    scope === 'server'
      ? judgeServerWorkload(found, evidence, judge)
      : oldJudgeEach(found, judgeOne, { maxNamed: MAX_NAMED });
  if (!live || live.status === 'undecided') return asDeployed(written, evidence);
  if (live.status !== 'compliant' || written.status !== 'non-compliant') return live;

  if (scope === 'server' || found.length === 1) {
    const message = `${live.message} The manifests say otherwise, but the running process counts.`;
    return pass(message, ...live.evidence, ...written.evidence);
  }
  // The process is one container at most, and cannot speak for the others.
  const breaches = found.filter((workload) => judgePart(() => judgeOne(workload)).status === 'non-compliant');
  if (breaches.length > 1) return written;
  const why = `Process ${running?.pid} complies, but may be another container.`;
  return inDoubt(written, why, 'manifests that agree with the process', ...live.evidence);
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
