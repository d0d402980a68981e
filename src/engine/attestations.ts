import type { Assertion } from '../define/check.ts';
import type { Scan, Settled, Subject } from '../define/source.ts';
import { digestOf } from '../model/json.ts';
import { oncePer } from '../model/lookup.ts';
import type { AssertionResult, Evidence } from '../model/report.ts';
import { INPUT, undecided, type Verdict } from '../model/verdict.ts';
import { today } from '../readers/dates.ts';
import { byAssertion, byServer, latestAttestation, whyUnapproved } from '../settings/approval.ts';
import type { Attestation } from '../settings/attestations.ts';
import type { Target } from '../settings/target.ts';
import { withNeeds } from './plan.ts';

export const withSubjects = oncePer(({ needs }: Assertion) =>
  [...withNeeds(Object.values(needs))].filter(({ subject }) => subject),
);

/** All that the scan saw of what a person would sign for. */
export function subjectOf(assertion: Assertion, scan: Settled): Subject | undefined {
  const seen = withSubjects(assertion).flatMap((source) => {
    const outcome = scan.outcomeOf(source);
    return (!outcome.isFailed && source.subject?.(outcome.value)) || [];
  });
  if (seen.length <= 1) return seen[0];
  return {
    digest: digestOf(seen.map(({ digest }) => digest).sort()),
    evidence: seen.flatMap(({ evidence }) => evidence),
  };
}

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
  if (result.status !== 'undecided') return result;

  const { answer, by, date, expires, note, file, line } = latest;
  const signed: Evidence = { kind: 'attestation', summary: `signed by ${by}, valid until ${expires}`, file, line };
  // The review comes here again after each answer.
  const seen = result.evidence.filter(({ kind }) => kind !== 'attestation');
  if (obstacle && (!result.attestable || seen.length < result.evidence.length)) return result;
  if (obstacle) {
    const summary = `attested as ${answer} by ${by} on ${date}: ${note}`;
    const message = `${result.message} Its attestation ${obstacle}.`;
    return { ...result, message, evidence: [{ ...signed, summary }, ...seen] };
  }
  return {
    id: result.id,
    status: answer === 'met' ? 'compliant' : 'non-compliant',
    core: result.core,
    expected: result.expected,
    message: `Attested as ${answer} by ${by} on ${date}: ${note}`,
    evidence: [signed, ...seen],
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
  if (entry.digest === undefined) {
    // A "no" that names no subject is about whatever is there.
    if (result.digest === undefined || entry.answer === 'unmet') return undefined;
    return `does not say what was reviewed. If it holds for what the scan shows, add digest: ${result.digest}`;
  }
  if (result.digest !== undefined) {
    return entry.digest === result.digest ? undefined : `is not for the current digest, ${result.digest}`;
  }
  // Otherwise, leaving an input out would revive the sign-off of something that has since changed.
  return entry.digest === baseline?.digest ? undefined : 'names a digest, but this scan has nothing to compare it with';
}

/**
 * What `tmaegis baseline` wrote is the server's own word: it can fail an assertion, and passes or exempts none until attested.
 * Undefined unless the verdict does so. The check of the baseline itself has a core assertion that waits instead.
 */
export function heldForApproval(checkId: string, verdict: Verdict, target: Target): Verdict | undefined {
  const { baseline, baselineApproval: approval } = target;
  const isClean = verdict.status === 'compliant' || verdict.status === 'not-applicable';
  if (!baseline || !approval || !isClean || checkId === approval.check) return undefined;
  const why = verdict.evidence.some(({ file }) => file === baseline.file) && whyUnapproved(target);
  if (!why) return undefined;
  const decidedBy = `${INPUT.attestation} for ${approval.check} ${approval.assertion}`;
  return undecided(`This agrees with the baseline, which ${why}.`, decidedBy, ...verdict.evidence);
}

/**
 * A declaration yields to a person's finding.
 * Undefined unless the verdict is declared and a current `unmet` disputes it.
 */
export function reopenedByFinding(
  checkId: string,
  assertionId: string,
  verdict: Verdict,
  target: Target,
): Verdict | undefined {
  if (!verdict.isDeclared || (verdict.status !== 'compliant' && verdict.status !== 'not-applicable')) return undefined;
  const latest = latestAttestation(target, checkId, assertionId);
  if (latest?.answer !== 'unmet' || latest.expires < today()) return undefined;
  return undecided(`${verdict.message} An attestation says unmet.`, INPUT.attestation, ...verdict.evidence);
}
