/** What the review shows before it asks. The results are redacted already. */

import type { AssertionResult, CheckResult, ServerReport } from '../../model/report.ts';
import { INPUT } from '../../model/verdict.ts';
import { listSome } from '../../model/words.ts';
import { describeEvidence, describeRule } from '../../report/phrases.ts';
import type { Page } from '../../report/text/page.ts';
import { wrapSteps } from '../../report/wrap.ts';
import { checksWaitingFor, type TypedInput } from './missing-inputs.ts';

const MAX_EVIDENCE_SHOWN = 3;

export function drawCheck(page: Page, server: ServerReport, result: CheckResult, position: string): void {
  page.heading(`${result.id}, ${position}`, page.paint.manual);
  page.say(result.title, page.paint.strong);
  page.say(describeRule(result), page.paint.faint);
  page.gap();
  page.say(result.description);
  page.gap();
  page.add(wrapSteps(result.steps ?? [], page.columns));
  page.gap();
  page.field('Server', server.name);
  page.field('Context', result.evidence?.map(describeEvidence));
  const seen = result.assertions.filter(({ status }) => status !== 'undecided' && status !== 'not-applicable');
  for (const [index, { id, status, message }] of seen.entries()) {
    page.field(index === 0 ? 'Seen' : '', `${id} is ${status}: ${message}`, page.paint[status]);
  }
}

export function drawAssertion(page: Page, checkId: string, assertion: AssertionResult): void {
  page.say(`${checkId} ${assertion.id}${assertion.core ? '' : ' (the check can pass without it)'}`, page.paint.strong);
  page.field('Expected', assertion.expected);
  page.field('So far', assertion.message);
  // Nothing that the digest binds may go unseen.
  page.field(
    'Evidence',
    assertion.evidence.slice(0, assertion.digest ? undefined : MAX_EVIDENCE_SHOWN).map(describeEvidence),
  );
  page.field('Digest', assertion.digest);
  page.field('Needs', assertion.decidedBy);
}

/** Why the review is about to ask for an input. */
export function drawNeed(page: Page, server: ServerReport, input: TypedInput): void {
  const checkIds = checksWaitingFor(input, server);
  const all = server.results.flatMap(({ assertions }) => assertions);
  const problem = server.problem ?? all.find(({ status }) => status === 'error')?.message;
  page.field('Server', server.name);
  page.field('Problem', problem, page.paint.error);
  if (checkIds.length === 0) return;
  page.field('So far', all.find(({ decidedBy }) => decidedBy?.includes(INPUT[input]))?.message);
  page.field('Needs', `${INPUT[input]}, for ${listSome(checkIds, 8)}`);
}
