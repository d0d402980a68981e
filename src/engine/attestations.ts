import type { Scan } from '../define/source.ts';
import type { AssertionResult } from '../model/report.ts';
import { today } from '../readers/dates.ts';
import { byAssertion, byServer, latestAttestation } from '../settings/approval.ts';
import type { Attestation } from '../settings/attestations.ts';
import type { Target } from '../settings/target.ts';

/** Lets a person's word decide an assertion that nothing observed. It never changes an assertion that was observed. */
export function attest(checkId: string, row: AssertionResult, scan: Pick<Scan, 'target' | 'note'>): AssertionResult {
  const { target } = scan;
  if (target.attestations.length === 0) return row;
  const latest = latestAttestation(target, checkId, row.id);
  if (!latest) {
    const [other] = byAssertion(target.attestations)(`${checkId}/${row.id}`);
    if (other && row.attestable && byServer(target.attestations)(target).length === 0) {
      scan.note(`The attestations in ${other.file} are all for other servers, not for "${target.name}".`);
    }
    return row;
  }
  const obstacle = obstacleTo(latest, row, target);
  if (obstacle) scan.note(`The attestation for ${checkId} ${row.id} (${latest.file}:${latest.line}) ${obstacle}.`);
  if (obstacle || row.status !== 'undecided') return row;

  const { answer, by, date, expires, note, file, line } = latest;
  return {
    id: row.id,
    status: answer === 'met' ? 'compliant' : 'non-compliant',
    core: row.core,
    expected: row.expected,
    message: `Attested as ${answer} by ${by} on ${date}: ${note}`,
    evidence: [
      { kind: 'attestation', summary: `signed by ${by}, valid until ${expires}`, file, line },
      ...row.evidence,
    ],
    digest: row.digest,
    attestation: { answer, by, date, expires, note },
  };
}

function obstacleTo(entry: Attestation, row: AssertionResult, { baseline }: Target): string | undefined {
  if (row.status === 'non-compliant' && entry.answer === 'met') return 'does not outweigh what the scan observed';
  if (row.status === 'compliant' && entry.answer === 'unmet') return 'says unmet, but the scan observed compliance';
  if (row.status !== 'undecided') return undefined;
  if (!row.attestable) return 'does not count: only an observation decides that assertion';
  if (entry.expires < today()) return `expired on ${entry.expires}`;
  if (row.digest !== undefined && entry.digest !== row.digest) return `is not for the current digest, ${row.digest}`;
  // Otherwise, leaving the baseline out would revive the sign-off of one that has since changed.
  if (row.digest === undefined && entry.digest !== undefined && !baseline?.entry) {
    return 'names a digest, but this scan has no baseline to compare it with';
  }
  return undefined;
}
