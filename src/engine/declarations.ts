import type { Declaration } from '../define/declaration.ts';
import { haltedBy, type Scan, type Settled } from '../define/source.ts';
import type { Evidence } from '../model/report.ts';
import { asDeclared, notApplicable, type Verdict } from '../model/verdict.ts';

/**
 * The verdicts of a check, or of one assertion, under the first declaration that nothing speaks against.
 * An error stays, since the probe that went unanswered might have.
 */
export function underDeclarations(
  declarations: readonly Declaration[] | undefined,
  verdicts: Verdict[],
  checkId: string,
  scan: Pick<Scan, 'target' | 'note'> & Settled,
): Verdict[] {
  for (const { madeIn, reason, contradictedBy } of declarations ?? []) {
    const made = madeIn(scan.target);
    if (!made) continue;
    const breach = verdicts.find(({ status, isLack }) => status === 'non-compliant' && !isLack);
    const outcomes = contradictedBy
      .map((source) => scan.outcomeOf(source))
      .map((outcome) => (outcome.isFailed ? haltedBy(outcome.error) : { value: outcome.value, halted: undefined }));
    const seen = outcomes.find(({ value }) => value)?.value;
    if (breach || seen) {
      const against = seen ? describe('evidence' in seen ? seen.evidence : seen) : 'it found a breach';
      scan.note(`${made.summary}, but ${checkId} goes by what the scan saw: ${against}.`);
      continue;
    }
    const lost = outcomes.find(({ halted }) => halted?.status === 'error')?.halted;
    const exemption = lost ?? asDeclared(notApplicable(`Declared: ${reason}.`, made));
    return verdicts.map((verdict) => (verdict.status === 'error' ? verdict : exemption));
  }
  return verdicts;
}

function describe({ summary, file, line }: Evidence): string {
  return file === undefined ? summary : `${summary} (${file}${line === undefined ? '' : `:${line}`})`;
}
