/** What `tmaegis baseline` wrote is the server's own word. It can fail a row, and approves nothing until attested. */
import type { AssertionResult } from '../report/model.ts';
import type { BaselineEntry } from '../settings/baseline.ts';
import { today } from '../settings/dates.ts';
import type { Target } from '../settings/target.ts';
import { latestAttestation } from './attestations.ts';
import type { Check } from './check.ts';
import { INPUT } from './verdict.ts';

const [CHECK, ROW] = ['1.2', 'baseline-approved'];

export const APPROVAL = `${INPUT.attestation} for ${CHECK} ${ROW}`;

/** An entry without the date of a recording was written by the operator. */
export function isSnapshot(target: Target): boolean {
  const { baseline } = target;
  if (baseline?.entry?.recorded === undefined) return false;
  const signed = latestAttestation(target, CHECK, ROW);
  return !(signed?.answer === 'met' && signed.digest === baseline.digest && signed.expires >= today());
}

/** The server's baseline entry, unless it is only a snapshot. */
export function approvedEntry(target: Target): BaselineEntry | undefined {
  return isSnapshot(target) ? undefined : target.baseline?.entry;
}

/** Holds back a pass that cites a snapshot. The check of the baseline itself has a core row that waits instead. */
export function withoutSnapshotPass(check: Check, row: AssertionResult, target: Target): AssertionResult {
  const { baseline } = target;
  if (!baseline || row.status !== 'compliant' || check.id === CHECK) return row;
  if (!row.evidence.some(({ file }) => file === baseline.file) || !isSnapshot(target)) return row;
  return {
    ...row,
    status: 'undecided',
    message: 'This agrees with the baseline, which is only a snapshot until someone attests it.',
    decidedBy: APPROVAL,
    attestable: false,
  };
}
