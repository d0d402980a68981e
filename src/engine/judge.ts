import type { Check, WeightedAssertion } from '../define/check.ts';
import { outcomeOfAll, type Settled } from '../define/source.ts';
import { messageOf, UsageError } from '../model/errors.ts';
import type { AssertionResult, CheckResult, Evidence } from '../model/report.ts';
import { rollUp } from '../model/results.ts';
import { errored, Halt, judgePart, type Verdict } from '../model/verdict.ts';
import { attest, heldForApproval, reopenedByFinding, subjectOf } from './attestations.ts';
import type { Collector } from './collector.ts';
import { underDeclarations } from './declarations.ts';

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
  const verdicts = verdictsOf(check, scan, exemption, isFleet);
  const assertions: AssertionResult[] = [];
  const cleared: string[] = [];
  for (const [index, [name, assertion]] of Object.entries(check.assertions).entries()) {
    const judged = verdicts[index] as Verdict;
    const mayReopen = !exemption && mayBeAttested(check, assertion);
    const verdict = (mayReopen && reopenedByFinding(id, name, judged, scan.target)) || judged;
    if (assertion.basis !== 'fail-only' || verdict.status === 'non-compliant' || verdict.status === 'error') {
      assertions.push(attest(id, toResult(name, assertion, check, verdict, scan), scan));
    } else if (verdict.status !== 'undecided' && !verdict.isDeclared && !heldForApproval(id, verdict, scan.target)) {
      cleared.push(name);
    }
  }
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

function mayBeAttested(check: Check, assertion: WeightedAssertion): boolean {
  return check.manual || assertion.attestable === true;
}

function verdictsOf(check: Check, scan: Collector, exemption: Verdict | undefined, isFleet: boolean): Verdict[] {
  const definitions = Object.values(check.assertions);
  if (exemption) return definitions.map(() => scan.vet(exemption));
  const verdicts = definitions.flatMap((assertion) => {
    try {
      return underDeclarations(assertion.unlessDeclared, [scan.vet(judgeGathered(assertion, scan))], check.id, scan);
    } catch (error) {
      return verdictOnFailure(error, isFleet);
    }
  });
  return underDeclarations(check.unlessDeclared, verdicts, check.id, scan);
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

/** Whatever looks at a verdict's evidence does so before this, where it is cut for display. */
function toResult(
  id: string,
  assertion: WeightedAssertion,
  check: Check,
  judged: Verdict,
  scan: Collector,
): AssertionResult {
  const held = heldForApproval(check.id, judged, scan.target);
  const { status, message, evidence, items, isDeclared, decidedBy } = held ?? judged;
  const isOpen = status === 'undecided';
  const attestable = isOpen && !held && mayBeAttested(check, assertion);
  const subject = attestable ? subjectOf(assertion, scan) : undefined;
  return {
    id,
    status,
    core: assertion.basis === 'core',
    expected: assertion.expects,
    message,
    evidence: (subject ? withSubject(evidence, subject.evidence) : evidence).slice(0, MAX_EVIDENCE),
    items,
    declared: isDeclared || undefined,
    decidedBy: isOpen ? decidedBy : undefined,
    digest: subject?.digest,
    attestable: isOpen ? attestable : undefined,
  };
}

/** The subject comes first, and stands for whatever else cites its line. */
function withSubject(evidence: Evidence[], shown: Evidence[]): Evidence[] {
  if (shown.length >= MAX_EVIDENCE) return shown;
  const isShown = (item: Evidence): boolean =>
    shown.some(
      (other) => other === item || (other.line !== undefined && other.file === item.file && other.line === item.line),
    );
  return [...shown, ...evidence.filter((item) => !isShown(item))];
}
