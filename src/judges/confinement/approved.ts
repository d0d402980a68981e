/** Whether what the server is given stays within its baseline: capabilities, destinations and the host's paths. */

import type { Assertion } from '../../define/check.ts';
import { type Gathered, optional } from '../../define/source.ts';
import { approved, approvedUnderReview } from '../../evidence/operator/baseline.ts';
import { type Deployment, deployment } from '../../evidence/runtime/deployment.ts';
import type { FileScope } from '../../evidence/runtime/file-scope.ts';
import { allOf, fail, INPUT, pass, undecided, type Verdict } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import { exposureOf, isWithin } from '../../readers/confinement/host-paths.ts';
import { ALL_CAPABILITIES, type Confinement, capabilityName, type Fact } from '../../readers/confinement/model.ts';
import { CLUSTER_DNS, isWithinNetwork } from '../../readers/confinement/networks.ts';
import { perContainer } from './deployment.ts';
import { describeFacts, failOn, inDoubt, passOn, restingOn, type Subject, undecidedOn } from './facts.ts';
import { waysAroundFiles, waysAroundNetwork } from './reach.ts';

export const approvedAccount = optional(approved('account'));
export const capabilityNeeds = { allowed: optional(approvedUnderReview('linuxCapabilities')) };

export function judgeCapabilities(subject: Confinement, { allowed }: Gathered<typeof capabilityNeeds>): Verdict {
  const { capabilities } = subject;
  if (!capabilities.value) return undecidedOn(subject, capabilities);
  const names = allowed?.value.map(capabilityName) ?? [];
  const extra = capabilities.value.filter((name) => name === ALL_CAPABILITIES || !names.includes(name));
  if (extra.length === 0) return passOn(subject, capabilities, '', capabilities.value.length > 0 ? allowed : undefined);
  const which = names.length > 0 && !extra.includes(ALL_CAPABILITIES) ? `Not approved: ${listSome(extra)}.` : '';
  return failOn(subject, capabilities, which, allowed);
}

export const egressNeeds = {
  deployment,
  destinations: optional(approvedUnderReview('destinations')),
  resolvers: optional(approved('resolvers')),
};

export const egressPolicy: Assertion = {
  expects: 'Outbound traffic is denied by default, and open only to the approved proxy and resolvers.',
  ...perContainer(egressNeeds, judgeEgress, 'server'),
};

export function judgeEgress(subject: Confinement, gathered: Gathered<typeof egressNeeds>): Verdict {
  const { egress } = subject;
  const { deployment: evidence, destinations, resolvers } = gathered;
  if (!egress.value) return undecidedOn(subject, egress, `a manifest that states it, or ${INPUT.attestation}`);
  if (egress.value === 'open') return unlessFirewall(failOn(subject, egress), evidence);

  const allowed = [CLUSTER_DNS, ...(destinations?.value ?? []), ...(resolvers?.value ?? [])];
  const unlisted = egress.value.filter(
    ({ value }) => value !== undefined && !allowed.some((entry) => isWithinNetwork(value, entry)),
  );
  if (unlisted.length > 0) {
    if (!destinations) return undecidedOn(subject, [egress, ...unlisted], INPUT.inBaseline('destinations'));
    return unlessFirewall(failOn(subject, unlisted, 'The baseline does not list that.', destinations), evidence);
  }
  const unknown = egress.value.find(({ value }) => value === undefined);
  if (unknown) return undecidedOn(subject, unknown);
  const clusterDns = egress.value.find(({ value }) => value === CLUSTER_DNS);
  if (clusterDns && subject.resolvers.every(({ value }) => value !== undefined))
    return undecidedOn(subject, clusterDns, INPUT.attestation, 'That is none of the resolvers that it names.');
  // Citing a list makes the pass wait for the baseline's approval, so exactly those that it rests on are cited.
  const reached = egress.value.map(({ value = '' }) => value);
  const used = [destinations, resolvers].filter((list) =>
    list?.value.some((entry) => reached.some((address) => isWithinNetwork(address, entry))),
  );
  return allOf([passOn(subject, [egress, ...egress.value], '', ...used), ...waysAroundNetwork(subject, evidence)]);
}

/** A manifest shows only its own layer of the network, so an open way out is an inference. */
function unlessFirewall(breach: Verdict, { target }: Deployment): Verdict {
  if (!target.settings.declare?.egressFirewall) return breach;
  const declared = target.citeSetting(['declare', 'egressFirewall'], 'a firewall is declared');
  return restingOn(
    inDoubt(breach, 'A firewall is declared, which the scanner cannot see.', INPUT.attestation),
    declared,
  );
}

/** A grant must lie inside an approved path. The root, a home and the runtime's socket never do. */
export function judgeGrant(subject: Subject, grant: Fact<string>, { paths, real }: FileScope): Verdict {
  if (grant.value === undefined) return undecidedOn(subject, grant);
  const path = real(grant.value);
  const seen = describeFacts(subject, [grant]) + (path === grant.value ? '' : `, a link to ${path}`);
  const exposure = exposureOf(grant.value) ?? exposureOf(path);
  const approving = paths?.value.map(real).filter((folder) => isWithin(path, folder)) ?? [];
  // A service account's own home can be approved by name.
  const isApprovedHome = /^\/home\/./.test(path) && approving.some((folder) => isWithin(folder, path));
  if (exposure && !isApprovedHome) return fail(`${seen}, which exposes ${exposure}.`, grant);
  if (!paths) return undecided(`${seen}.`, INPUT.inBaseline('paths'), grant);
  if (approving.length > 0) return pass(`${seen}, which is approved.`, grant, paths);
  if (path.startsWith('~') && !paths.value.some((folder) => folder.startsWith('~'))) {
    const withTilde = INPUT.inBaseline('the path, written with ~,');
    return undecided(`${seen}, and whose home that is, is not known.`, withTilde, grant, paths);
  }
  return fail(`${seen}, which is outside the approved paths.`, grant, paths);
}

/** For a subject whose view is limited: the view, every mount in it, and what may lead out of it. */
export function judgeMountView(subject: Confinement, scope: FileScope): Verdict {
  const { fileView, mounts } = subject;
  const ending = mounts.length > 0 ? '.' : ', with no path of the host mounted.';
  const view = pass(describeFacts(subject, [fileView]) + ending, fileView);
  return allOf([view, ...mounts.map((mount) => judgeGrant(subject, mount, scope)), ...waysAroundFiles(subject)]);
}
