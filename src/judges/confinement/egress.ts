/** Where the server may connect to, for 6.3, 9.1 and 9.3. */

import type { Assertion } from '../../define/check.ts';
import { type Gathered, optional } from '../../define/source.ts';
import { approved } from '../../evidence/operator/baseline.ts';
import { type Deployment, deployment } from '../../evidence/runtime/deployment.ts';
import { fail, INPUT, pass, type Verdict } from '../../model/verdict.ts';
import type { Confinement } from '../../readers/confinement/model.ts';
import { CLUSTER_DNS, isWithinNetwork } from '../../readers/confinement/networks.ts';
import { perContainer } from './deployment.ts';
import { describeFacts, failOn, inDoubt, undecidedOn } from './facts.ts';

export const egressNeeds = {
  deployment,
  destinations: optional(approved('destinations')),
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
    const message = `${describeFacts(subject, ...unlisted)} The baseline does not list that.`;
    return unlessFirewall(fail(message, ...unlisted, destinations), evidence);
  }
  const unknown = egress.value.find(({ value }) => value === undefined);
  if (unknown) return undecidedOn(subject, unknown);
  const facts = [egress, ...egress.value];
  return pass(describeFacts(subject, ...facts), ...facts, ...(destinations ? [destinations] : []));
}

function unlessFirewall(breach: Verdict, { target }: Deployment): Verdict {
  if (!target.settings.declare?.egressFirewall) return breach;
  const declared = target.citeSetting(['declare', 'egressFirewall'], 'a firewall is declared');
  return inDoubt(breach, 'A firewall is declared, which the scanner cannot see.', INPUT.attestation, declared);
}
