import type { Scan } from '../define/source.ts';
import type { AssertionResult } from '../model/report.ts';
import { INPUT } from '../model/verdict.ts';
import { today } from '../readers/dates.ts';
import { byAssertion, byServer, isSnapshot, latestAttestation } from '../settings/approval.ts';
import type { Attestation } from '../settings/attestations.ts';
import type { Target } from '../settings/target.ts';

/** Lets a person's word decide an assertion that nothing observed. It never changes an assertion that was observed. */
export function attest(checkId: string, result: AssertionResult, scan: Pick<Scan, 'target' | 'note'>): AssertionResult {
  const { target } = scan;
  if (target.attestations.length === 0) return result;
  const latest = latestAttestation(target, checkId, result.id);
  if (!latest) {
    const [other] = byAssertion(target.attestations)(`${checkId}/${result.id}`);
    if (other && result.attestable && byServer(target.attestations)(target).length === 0) {
      scan.note(`The attestations in ${other.file} are all for other servers, not for "${target.name}".`);
    }
    return result;
  }
  const obstacle = obstacleTo(latest, result, target);
  if (obstacle) scan.note(`The attestation for ${checkId} ${result.id} (${latest.file}:${latest.line}) ${obstacle}.`);
  if (obstacle || result.status !== 'undecided') return result;

  const { answer, by, date, expires, note, file, line } = latest;
  return {
    id: result.id,
    status: answer === 'met' ? 'compliant' : 'non-compliant',
    core: result.core,
    expected: result.expected,
    message: `Attested as ${answer} by ${by} on ${date}: ${note}`,
    evidence: [
      { kind: 'attestation', summary: `signed by ${by}, valid until ${expires}`, file, line },
      ...result.evidence,
    ],
    digest: result.digest,
    attestation: { answer, by, date, expires, note },
  };
}

function obstacleTo(entry: Attestation, result: AssertionResult, { baseline }: Target): string | undefined {
  if (result.status === 'non-compliant' && entry.answer === 'met') return 'does not outweigh what the scan observed';
  if (result.status === 'compliant' && entry.answer === 'unmet') return 'says unmet, but the scan observed compliance';
  if (result.status !== 'undecided') return undefined;
  if (!result.attestable) return 'does not count: only an observation decides that assertion';
  if (entry.expires < today()) return `expired on ${entry.expires}`;
  if (result.digest !== undefined && entry.digest !== result.digest)
    return `is not for the current digest, ${result.digest}`;
  // Otherwise, leaving the baseline out would revive the sign-off of one that has since changed.
  if (result.digest === undefined && entry.digest !== undefined && !baseline?.entry) {
    return 'names a digest, but this scan has no baseline to compare it with';
  }
  return undefined;
}

/**
 * What `tmaegis baseline` wrote is the server's own word: it can fail an assertion, and passes none until attested.
 * The check of the baseline itself has a core assertion that waits instead.
 */
export function withoutSnapshotPass(checkId: string, result: AssertionResult, target: Target): AssertionResult {
  const { baseline, baselineApproval: approval } = target;
  if (!baseline || !approval || result.status !== 'compliant' || checkId === approval.check) return result;
  if (!result.evidence.some(({ file }) => file === baseline.file) || !isSnapshot(target)) return result;
  return {
    ...result,
    status: 'undecided',
    message: 'This agrees with the baseline, which is only a snapshot until someone attests it.',
    decidedBy: `${INPUT.attestation} for ${approval.check} ${approval.assertion}`,
    attestable: false,
  };
}
