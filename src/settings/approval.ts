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

/** An entry without the date of a recording was written by the operator. */
export function isSnapshot(target: Target): boolean {
  const { baseline, baselineApproval: approval } = target;
  if (baseline?.entry?.recorded === undefined) return false;
  const signed = approval && latestAttestation(target, approval.check, approval.assertion);
  return !(signed?.answer === 'met' && signed.digest === baseline.digest && signed.expires >= today());
}

/** The server's baseline entry, unless it is only a snapshot. */
export function approvedEntry(target: Target): BaselineEntry | undefined {
  return isSnapshot(target) ? undefined : target.baseline?.entry;
}
