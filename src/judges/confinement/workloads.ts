/** Which workloads of the manifests count for a requirement, and what their verdicts are worth. */

import { citeDeclared } from '../../evidence/operator/declarations.ts';
import type { Deployment } from '../../evidence/runtime/deployment.ts';
import { serversAmong } from '../../evidence/runtime/manifests.ts';
import { asDeclared, INPUT, judgePart, notApplicable, undecided, type Verdict } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import type { Workload } from '../../readers/manifests/model.ts';
import { judgeEach } from '../items.ts';
import { inDoubt, restingOn } from './facts.ts';

const WORKLOADS = INPUT.setting('declare.workloads');
const NOT_NAMED = 'not named in declare.workloads';

export type WorkloadJudge = (workload: Workload) => Verdict;

export function serversIn({ workloads, target }: Deployment): Workload[] {
  return serversAmong(workloads.value ?? [], target.settings.declare?.workloads ?? []);
}

/** A service behind a Compose profile may never start, so its breach stands only once the operator names it. */
function unlessOptional(workload: Workload, verdict: Verdict, { target, workloads }: Deployment): Verdict {
  if (!workload.isOptional || verdict.status !== 'non-compliant') return verdict;
  const stands = target.settings.declare?.workloads?.length || workloads.value?.every(({ isOptional }) => isOptional);
  return stands ? verdict : inDoubt(verdict, 'It starts only with a profile.', WORKLOADS);
}

/** A canary runs another tag of the same image. */
function repositoryOf(image = ''): string {
  return image.replace(/(?::[\w.-]+)?(?:@.*)?$/, '');
}

/** Why a workload that the operator left out may be the server all the same. */
function likenessOf({ name, image }: Workload, evidence: Deployment): string | undefined {
  const servers = serversIn(evidence);
  if (image && servers.some((server) => repositoryOf(server.image?.value) === repositoryOf(image.value)))
    return "runs the server's image";
  if (servers.every(({ kind }) => kind === 'dockerfile')) return 'may run the image that is named';
  return name === evidence.target.name ? "has the server's name" : undefined;
}

function judgeLeftOut(workload: Workload, evidence: Deployment, judge: WorkloadJudge): Verdict {
  if (workload.kind === 'dockerfile') return notApplicable('an image is judged where it is run');
  const likeness = likenessOf(workload, evidence);
  const verdict = likeness && judgePart(() => judge(workload));
  if (!verdict || verdict.status !== 'non-compliant') return notApplicable(NOT_NAMED);
  return inDoubt(verdict, `It is ${NOT_NAMED}, but ${likeness}.`, `${WORKLOADS}, or ${INPUT.attestation}`);
}

function injectedIn({ workloads }: Deployment): Verdict[] {
  return [...new Set(workloads.value?.flatMap(({ injected }) => injected ?? []))].map((mark) =>
    undecided(`${mark.summary}, which the manifests do not show.`, `${INPUT.manifest} with the pod as it runs`, mark),
  );
}

/** The worst verdict of each workload, with what the manifests hold besides: workloads left out, and unread parts. */
export function judgeWorkloads(evidence: Deployment, judge: WorkloadJudge, unseen = injectedIn(evidence)): Verdict {
  const { workloads, leftOut, gaps, exempt, podlessKinds, target } = evidence;
  const all = [...(workloads.value ?? []), ...leftOut];
  const outside = new Set(leftOut);
  const verdict = judgeEach(
    all,
    (workload) =>
      outside.has(workload)
        ? judgeLeftOut(workload, evidence, judge)
        : unlessOptional(workload, judge(workload), evidence),
    {
      noun: all.some(({ kind }) => kind === 'systemd') ? 'workload' : 'container',
      unread: [...gaps, ...unseen],
      exempt: exempt.map(({ summary }) => ({ reason: summary, count: 1 })),
    },
  );
  if (verdict.status !== 'compliant') return verdict;
  const others = podlessKinds.length > 0 ? ` Kinds that make no pod: ${listSome(podlessKinds)}.` : '';
  const passed = { ...verdict, message: verdict.message + others };
  const isNarrowed = (verdict.items?.exempt ?? 0) > exempt.length && target.settings.declare?.workloads?.length;
  return isNarrowed ? restingOn(passed, citeDeclared(target, 'workloads')) : passed;
}

/**
 * The verdict on the server alone, for what a gateway or a proxy beside it rightly does: publish a port, reach out.
 * Unless the settings say which workload is the server, it holds only if it holds for all.
 */
export function judgeServerWorkload(evidence: Deployment, judge: WorkloadJudge): Verdict {
  const servers = new Set(serversIn(evidence));
  const beside = new Set(evidence.workloads.value?.filter((workload) => !servers.has(workload)));
  const worst = judgeWorkloads(
    evidence,
    (workload) =>
      beside.has(workload)
        ? notApplicable(workload.isInit ? 'ends before the server starts' : NOT_NAMED)
        : judge(workload),
    [],
  );
  if (worst.status !== 'non-compliant' || evidence.target.settings.declare?.workloads?.length) return worst;
  const failing = [...servers].filter((workload) => judgePart(() => judge(workload)).status === 'non-compliant');
  if (failing.length === servers.size || failing.some(({ isLaunched }) => isLaunched)) return worst;
  return inDoubt(worst, 'It is not known which workload is the server.', WORKLOADS);
}

/** A file can show a breach by itself. It shows compliance only on the operator's word that it is what runs. */
export function asDeployed(written: Verdict, { target, isLaunched, mismatch }: Deployment): Verdict {
  if (written.status !== 'compliant') return written;
  if (!isLaunched && !target.settings.declare?.manifestsDeployed) {
    const setting = INPUT.setting('declare.manifestsDeployed');
    return inDoubt(written, 'Nothing confirms that these manifests are what runs.', setting);
  }
  if (mismatch) {
    const why = `The running process is less confined than these files say: ${mismatch.summary}.`;
    return inDoubt(written, why, 'files that agree with the process', mismatch);
  }
  if (isLaunched) return written;
  const declared = target.citeSetting(['declare', 'manifestsDeployed'], 'the manifests are declared to be what runs');
  const message = `${written.message} This rests on the manifests, declared to be what runs.`;
  return asDeclared({ ...written, message, evidence: [declared, ...written.evidence] });
}
