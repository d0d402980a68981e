/** Where the server may connect to, for 6.3, 9.1 and 9.3. */

import type { Assertion } from '../../define/check.ts';
import { optional } from '../../define/source.ts';
import { approved } from '../../evidence/operator/baseline.ts';
import type { Stated } from '../../evidence/operator/declarations.ts';
import { type Deployment, deployment } from '../../evidence/runtime/deployment.ts';
import { fail, INPUT, pass, undecided, type Verdict } from '../../model/verdict.ts';
import type { Confinement } from '../../readers/confinement/model.ts';
import { CLUSTER_DNS, isWithinNetwork } from '../../readers/confinement/networks.ts';
import { describeFacts, judgeDeployment, unknownFact } from './deployment.ts';

export const egressNeeds = {
  deployment,
  destinations: optional(approved('destinations')),
  resolvers: optional(approved('resolvers')),
};

interface EgressEvidence {
  deployment: Deployment;
  destinations?: Stated<string[]>;
  resolvers?: Stated<string[]>;
}

export function judgeEgress(
  subject: Confinement,
  { deployment: { target }, destinations, resolvers }: EgressEvidence,
): Verdict {
  const { egress } = subject;
  const breach = (message: string, ...cited: Parameters<typeof fail>[1][]): Verdict => {
    if (!target.settings.declare?.egressFirewall) return fail(message, ...cited);
    const declared = target.citeSetting(['declare', 'egressFirewall'], 'a firewall is declared');
    return undecided(
      `${message} A firewall is declared, which the scanner cannot see.`,
      INPUT.attestation,
      ...cited,
      declared,
    );
  };
  if (egress.value === undefined)
    return unknownFact(subject, egress, `a manifest that states it, or ${INPUT.attestation}`);
  if (egress.value === 'open') return breach(describeFacts(subject, egress), egress);

  const allowed = [CLUSTER_DNS, ...(destinations?.value ?? []), ...(resolvers?.value ?? [])];
  const unlisted = egress.value.filter(
    ({ value }) => value !== undefined && !allowed.some((entry) => isWithinNetwork(value, entry)),
  );
  const unknown = egress.value.find(({ value }) => value === undefined);
  if (unlisted.length > 0) {
    return destinations
      ? breach(`${describeFacts(subject, ...unlisted)} The baseline does not list that.`, ...unlisted, destinations)
      : undecided(describeFacts(subject, egress, ...unlisted), INPUT.inBaseline('destinations'), egress, ...unlisted);
  }
  if (unknown) return unknownFact(subject, unknown);
  return pass(
    describeFacts(subject, egress, ...egress.value),
    egress,
    ...egress.value,
    ...(destinations ? [destinations] : []),
  );
}

export const egressPolicy: Assertion<typeof egressNeeds> = {
  expects: 'Outbound traffic is denied by default, and open only to the approved proxy and resolvers.',
  needs: egressNeeds,
  judge: (gathered) => judgeDeployment(gathered.deployment, (subject) => judgeEgress(subject, gathered), 'server'),
};
