import { indexBy, oncePer } from '../model/lookup.ts';
import { today } from '../readers/dates.ts';
import type { Attestation } from './attestations.ts';
import type { BaselineEntry } from './baseline.ts';
import { indexByServer } from './server-names.ts';
import type { Target } from './target.ts';

export const byAssertion = oncePer((attestations: Attestation[]) =>
  indexBy(attestations, ({ check, assertion }) => [`${check}/${assertion}`]),
);
export const byServer = oncePer(indexByServer<Attestation>);

/** The newest answer stands, also when it has lapsed: an older "met" must not come back to life. */
export function latestAttestation(target: Target, checkId: string, assertionId: string): Attestation | undefined {
  return byServer(byAssertion(target.attestations)(`${checkId}/${assertionId}`))(target)
    .sort((a, b) => a.date.localeCompare(b.date))
    .at(-1);
}

/** Why the baseline approves nothing, to follow "the baseline, which". An entry with no date of a recording was written by the operator. */
export function whyUnapproved(target: Target): string | undefined {
  const { baseline, baselineApproval: approval } = target;
  if (!baseline?.entry) return undefined;
  const signed = approval && latestAttestation(target, approval.check, approval.assertion);
  if (signed?.answer === 'unmet') return 'is attested as not approved';
  const isSigned = signed?.digest === baseline.digest && signed.expires >= today();
  return isSigned || baseline.entry.recorded === undefined ? undefined : 'is only a snapshot until someone attests it';
}

export function isUnapproved(target: Target): boolean {
  return whyUnapproved(target) !== undefined;
}

/** The server's baseline entry, if it can approve anything. */
export function approvedEntry(target: Target): BaselineEntry | undefined {
  return isUnapproved(target) ? undefined : target.baseline?.entry;
}
