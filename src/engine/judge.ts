import type { Check, WeightedAssertion } from '../define/check.ts';
import { outcomeOfAll, type Settled } from '../define/source.ts';
import { messageOf, UsageError } from '../model/errors.ts';
import type { AssertionResult, CheckResult, Evidence } from '../model/report.ts';
import { rollUp } from '../model/results.ts';
import { errored, Halt, judgePart, type Verdict } from '../model/verdict.ts';
import { attest, withoutSnapshotPass } from './attestations.ts';
import type { Collector } from './collector.ts';

const MAX_EVIDENCE = 12;

/** A bad input ends the scan of a single server. In a fleet it must not cost the others their report. */
export function verdictOnFailure(error: unknown, isFleet: boolean): Verdict {
  if (!(error instanceof UsageError)) return errored(`The scanner failed here: ${messageOf(error)}.`);
  if (!isFleet) throw error;
  return errored(error.message);
}

/** What settles the whole check, if anything does: the reason why it does not apply, or a bad input. */
export async function exemptionOf(check: Check, scan: Collector, isFleet = false): Promise<Verdict | undefined> {
  for (const condition of check.applies ?? []) {
    await scan.settle([condition]);
    const outcome = scan.outcomeOf(condition);
    if (!outcome.isFailed) continue;
    const { error } = outcome;
    if (error instanceof UsageError) return verdictOnFailure(error, isFleet);
    // Anything else leaves the question open, and each assertion then stands on its own evidence.
    if (error instanceof Halt && error.verdict.status === 'not-applicable') return error.verdict;
  }
  return undefined;
}

function contextOf({ context }: Check, scan: Settled): Evidence[] | undefined {
  const outcome = context && scan.outcomeOf(context);
  const evidence = outcome && !outcome.isFailed ? outcome.value : [];
  return evidence.length > 0 ? evidence.slice(0, MAX_EVIDENCE) : undefined;
}

/** `exemption`, if any, is the verdict of every assertion. */
export function judgeCheck(
  check: Check,
  scan: Collector,
  exemption: Verdict | undefined,
  isFleet: boolean,
): CheckResult {
  const { id, ruleId, title, level, severity, manual, description, remediation, reference, tags, steps } = check;
  const shown: AssertionResult[] = [];
  const cleared: string[] = [];
  for (const [name, assertion] of Object.entries(check.assertions)) {
    try {
      const verdict = scan.vet(exemption ?? judgeGathered(assertion, scan));
      if (assertion.basis !== 'fail-only' || verdict.status === 'non-compliant') {
        shown.push(toResult(name, assertion, check, verdict));
      } else if (verdict.status === 'compliant' || verdict.status === 'not-applicable') {
        cleared.push(name);
      }
    } catch (error) {
      shown.push(toResult(name, assertion, check, verdictOnFailure(error, isFleet)));
    }
  }
  const assertions = shown.map((result) => attest(id, withoutSnapshotPass(id, result, scan.target), scan));
  const status = rollUp(assertions, manual);
  return {
    id,
    ruleId,
    title,
    level,
    severity,
    manual,
    status,
    description,
    remediation,
    reference,
    tags,
    steps,
    reason: status === 'not-applicable' ? (exemption ?? assertions[0])?.message : undefined,
    assertions,
    evidence: exemption ? undefined : contextOf(check, scan),
    cleared: cleared.length > 0 ? cleared : undefined,
  };
}

function judgeGathered(assertion: WeightedAssertion, scan: Settled): Verdict {
  const gathered = outcomeOfAll(assertion.needs, scan);
  if (!gathered.isFailed) return judgeAssertion(assertion, gathered.value);
  if (gathered.error instanceof Halt) return gathered.error.verdict;
  throw gathered.error;
}

export function judgeAssertion({ judge }: WeightedAssertion, gathered: Record<string, unknown>): Verdict {
  const verdict = judgePart(() => judge(gathered));
  if (verdict.status === 'compliant' && verdict.evidence.length === 0) throw new Error('a pass cites no evidence');
  return verdict;
}

function toResult(id: string, assertion: WeightedAssertion, check: Check, verdict: Verdict): AssertionResult {
  const { status, message, evidence, decidedBy, digest } = verdict;
  const isOpen = status === 'undecided';
  return {
    id,
    status,
    core: assertion.basis === 'core',
    expected: assertion.expects,
    message,
    evidence: evidence.slice(0, MAX_EVIDENCE),
    decidedBy: isOpen ? decidedBy : undefined,
    digest: isOpen ? digest : undefined,
    attestable: isOpen ? check.manual || assertion.attestable === true : undefined,
  };
}
