import type { AssertionResult, Evidence } from '../report/model.ts';
import { UsageError } from '../usage-error.ts';
import { messageOf } from '../words.ts';
import type { Assertion, Check } from './check.ts';
import type { Scan } from './source.ts';
import { errored, Halt, type Verdict } from './verdict.ts';

const MAX_EVIDENCE_PER_ROW = 12;

/** The reason why the whole check does not apply, if there is one. */
export async function exemptionOf(check: Check, scan: Scan): Promise<Verdict | undefined> {
  for (const condition of check.applies ?? []) {
    try {
      await scan.get(condition);
    } catch (error) {
      if (error instanceof UsageError) throw error;
      // Anything else leaves the question open, and each row then stands on its own evidence.
      if (error instanceof Halt && error.verdict.status === 'not-applicable') return error.verdict;
    }
  }
  return undefined;
}

export async function contextOf({ context }: Check, scan: Scan): Promise<Evidence[] | undefined> {
  const evidence = context && (await scan.get(context).catch(() => undefined));
  return evidence?.length ? evidence.slice(0, MAX_EVIDENCE_PER_ROW) : undefined;
}

/** The rows to show, and the ids of the fail-only rows that looked and found no breach. */
export async function judgeCheck(
  check: Check,
  scan: Scan,
  exemption?: Verdict,
): Promise<{ rows: AssertionResult[]; cleared: string[] }> {
  const rows: AssertionResult[] = [];
  const cleared: string[] = [];
  for (const [id, assertion] of Object.entries(check.assertions)) {
    try {
      const verdict = exemption ?? (await judgeRow(assertion, scan));
      if (assertion.basis !== 'fail-only' || verdict.status === 'non-compliant') {
        rows.push(toResult(id, assertion, check, verdict));
      } else if (verdict.status === 'compliant' || verdict.status === 'not-applicable') {
        cleared.push(id);
      }
    } catch (error) {
      if (error instanceof UsageError) throw error;
      rows.push(toResult(id, assertion, check, errored(`The scanner failed here: ${messageOf(error)}.`)));
    }
  }
  return { rows, cleared };
}

async function judgeRow(assertion: Assertion, scan: Scan): Promise<Verdict> {
  try {
    const verdict = assertion.judge(await scan.gather(assertion.needs));
    return withEvidence(verdict);
  } catch (error) {
    if (error instanceof Halt) return withEvidence(error.verdict);
    throw error;
  }
}

function withEvidence(verdict: Verdict): Verdict {
  if (verdict.status === 'compliant' && verdict.evidence.length === 0) throw new Error('a pass cites no evidence');
  return verdict;
}

function toResult(id: string, assertion: Assertion, check: Check, verdict: Verdict): AssertionResult {
  const { status, message, evidence, decidedBy, digest } = verdict;
  return {
    id,
    status,
    core: assertion.basis === 'core',
    expected: assertion.expects,
    message,
    evidence: evidence.slice(0, MAX_EVIDENCE_PER_ROW),
    ...(status === 'undecided' && { decidedBy, digest, attestable: check.manual || assertion.attestable === true }),
  };
}
