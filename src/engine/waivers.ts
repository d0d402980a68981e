import { oncePer } from '../model/lookup.ts';
import type { CheckResult } from '../model/report.ts';
import { today } from '../readers/dates.ts';
import { describeWaiver, indexByServer } from '../settings/server-names.ts';
import type { Target } from '../settings/target.ts';
import type { Waiver } from '../settings/waivers.ts';

const waiversAmong = oncePer(indexByServer<Waiver>);

/** Marks the assertions that a current waiver covers, and returns a note for each waiver that lifts no finding. */
export function applyWaivers(results: CheckResult[], target: Target): string[] {
  // Where several cover an assertion, the narrowest is the one shown.
  const broadFirst = waiversAmong(target.waivers)(target).toSorted((a, b) => narrownessOf(a) - narrownessOf(b));
  return broadFirst.flatMap((waiver) => {
    const result = results.find(({ id }) => id === waiver.check);
    if (!result) return [];
    const remark = applyWaiver(waiver, result);
    return remark ? [`${describeWaiver(waiver)} ${remark}.`] : [];
  });
}

function narrownessOf({ assertion, server }: Waiver): number {
  return (assertion === undefined ? 0 : 2) + (server === undefined ? 0 : 1);
}

function applyWaiver({ assertion, reason, owner, expires }: Waiver, result: CheckResult): string | undefined {
  if (expires < today()) return `expired on ${expires} and waives nothing`;
  const named = result.assertions.filter(({ id }) => assertion === undefined || assertion === id);
  const covered = named.filter(({ status }) => status === 'non-compliant' || status === 'undecided');
  for (const open of covered) open.waiver = { reason, owner, expires };
  if (named.some(({ status }) => status === 'error')) return 'lifts no error';
  if (covered.length === 0) return 'is unused: this server has nothing for it to waive';
  // A finding that was fixed leaves its waiver behind, ready to hide the next one.
  if (assertion === undefined && result.status === 'compliant') {
    return 'is unused but for assertions that were not examined: the check is compliant';
  }
  return undefined;
}
