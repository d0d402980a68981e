/** Judges a requirement over the running process and the manifests together. */

import type { Deployment } from '../../evidence/runtime/deployment.ts';
import { gapsIn, serversAmong } from '../../evidence/runtime/manifests.ts';
import { allOf, fail, INPUT, judgePart, pass, undecided, type Verdict } from '../../model/verdict.ts';
import type { Confinement, Fact } from '../../readers/confinement/model.ts';
import type { Workload } from '../../readers/manifests/model.ts';
import type { Target } from '../../settings/target.ts';
import { judgeSet } from '../items.ts';

const PROCESS_OR_MANIFEST = `${INPUT.pid} or ${INPUT.manifest}`;
const CLEARER_SOURCE = `${INPUT.pid}, or a manifest that states it`;

export function describeFacts({ label }: { label: string }, ...facts: Fact<unknown>[]): string {
  return `${label}: ${[...new Set(facts.map(({ evidence }) => evidence.summary))].join('; ')}.`;
}

/** Undecided, for the reason that the fact gives. */
export function unknownFact(subject: { label: string }, fact: Fact<unknown>, decidedBy = CLEARER_SOURCE): Verdict {
  return undecided(describeFacts(subject, fact), decidedBy, fact);
}

export function judgeFact<Value>(subject: Confinement, fact: Fact<Value>, isGood: (value: Value) => boolean): Verdict {
  if (fact.value === undefined) return unknownFact(subject, fact);
  return (isGood(fact.value) ? pass : fail)(describeFacts(subject, fact), fact);
}

/** A file can show a breach by itself. It shows compliance only if it is whole, and confirmed to be what runs. */
export function asDeployed(
  verdict: Verdict,
  { target: { settings, citeSetting }, manifests: read, isLaunched }: Deployment,
): Verdict {
  if (verdict.status !== 'compliant' || isLaunched) return verdict;
  const gaps = read.value ? gapsIn(read.value) : [];
  if (gaps.length > 0) return allOf(gaps);
  if (!settings.declare?.manifestsDeployed) {
    const message = `${verdict.message} Nothing confirms that these manifests are what runs.`;
    return undecided(message, INPUT.setting('declare.manifestsDeployed'), ...verdict.evidence);
  }
  const confirmation = citeSetting(['declare', 'manifestsDeployed'], 'the manifests are declared to be what runs');
  return pass(
    `${verdict.message} This rests on the manifests, declared to be what runs.`,
    confirmation,
    ...verdict.evidence,
  );
}

/** A message need not have a sentence for each of fifty containers. */
const MAX_NAMED = 4;

/**
 * The verdict on the server alone, for what a gateway or a proxy beside it rightly does: publish a port, reach out.
 * Unless the settings say which workload is the server, it holds only if it holds for all.
 */
export function judgeServerWorkload(
  all: Workload[],
  { settings }: Target,
  judge: (workload: Workload) => Verdict,
): Verdict {
  const names = settings.declare?.workloads ?? [];
  const verdicts = serversAmong(all, names).map((workload) => judgePart(() => judge(workload)));
  const worst = judgeSet({ verdicts, maxNamed: MAX_NAMED });
  if (names.length > 0 || worst.status !== 'non-compliant' || verdicts.every(({ status }) => status === worst.status))
    return worst;
  return undecided(
    `${worst.message} It is not known which workload is the server.`,
    INPUT.setting('declare.workloads'),
    ...worst.evidence,
  );
}

/** A service behind a Compose profile may never start, so its breach stands only once the operator names it. */
function unlessOptional(
  workload: Workload,
  verdict: Verdict,
  { target: { settings }, workloads: found }: Deployment,
): Verdict {
  const isInDoubt =
    workload.isOptional && !settings.declare?.workloads?.length && found.value?.some(({ isOptional }) => !isOptional);
  if (!isInDoubt || verdict.status !== 'non-compliant') return verdict;
  return undecided(
    `${verdict.message} It starts only with a profile.`,
    INPUT.setting('declare.workloads'),
    ...verdict.evidence,
  );
}

export function nothingToJudge({ target: { settings }, process, workloads: found }: Deployment): Verdict {
  const reason =
    (settings.pid === undefined ? undefined : process.halted) ?? (settings.manifest?.length ? found.halted : undefined);
  return reason ?? undecided('Neither a running process nor a manifest was given.', PROCESS_OR_MANIFEST);
}

/** What the running process shows outranks the manifests. `scope` says whether every container counts. */
export function judgeDeployment(
  evidence: Deployment,
  judge: (subject: Confinement) => Verdict,
  scope: 'every-container' | 'server' = 'every-container',
): Verdict {
  const [running, found] = [evidence.process.value, evidence.workloads.value];
  const live = running && judgePart(() => judge(running));
  if (!found) return live ?? nothingToJudge(evidence);
  const verdicts = found.map((workload) =>
    unlessOptional(
      workload,
      judgePart(() => judge(workload)),
      evidence,
    ),
  );
  const written =
    scope === 'server'
      ? judgeServerWorkload(found, evidence.target, judge)
      : judgeSet({ verdicts, maxNamed: MAX_NAMED });
  if (!live || live.status === 'undecided') return asDeployed(written, evidence);
  if (live.status !== 'compliant' || written.status !== 'non-compliant') return live;

  // The process is one container at most, and cannot speak for the others.
  const breaches = verdicts.filter(({ status }) => status === 'non-compliant').length;
  if (scope === 'server' || found.length === 1) {
    return pass(
      `${live.message} The manifests say otherwise, but the running process counts.`,
      ...live.evidence,
      ...written.evidence,
    );
  }
  if (breaches > 1) return written;
  const message = `${written.message} Process ${running?.pid} complies, but may be another container.`;
  return undecided(message, 'manifests that agree with the process', ...written.evidence, ...live.evidence);
}
