import type { AssertionResult, CheckResult } from '../report/model.ts';
import { today } from '../settings/dates.ts';
import { isNamed, type Target } from '../settings/target.ts';
import type { Waiver } from '../settings/waivers.ts';

/** Marks the rows that a current waiver covers, and returns a note for each waiver that did nothing. */
export function applyWaivers(results: CheckResult[], target: Target): string[] {
  return target.waivers.flatMap((waiver) => {
    const result = results.find(({ id }) => id === waiver.check);
    if (!result || (waiver.server !== undefined && !isNamed(target, waiver.server))) return [];
    const { reason, owner, expires } = waiver;
    if (expires < today()) return [`${describeWaiver(waiver)} expired on ${expires} and waives nothing.`];
    const rows = result.assertions.filter((row) => isCovered(row, waiver));
    for (const row of rows) row.waiver = { reason, owner, expires };
    return rows.length === 0 ? [`${describeWaiver(waiver)} is unused: there is nothing here to waive.`] : [];
  });
}

function isCovered({ id, status }: AssertionResult, { assertion }: Waiver): boolean {
  return (status === 'non-compliant' || status === 'undecided') && (assertion === undefined || assertion === id);
}

/** Points out, under this target, those of its waivers that name none of the servers. */
export function noteStrayWaivers(target: Target, servers: readonly Pick<Target, 'name' | 'endpoint'>[]): void {
  const strays = target.waivers.filter(({ server }) => server && !servers.some((other) => isNamed(other, server)));
  const notes = strays.map(
    (waiver) => `${describeWaiver(waiver)} is unused: no server here is named "${waiver.server}".`,
  );
  target.notes = [...target.notes, ...notes];
}

function describeWaiver({ check, assertion, file, line }: Waiver): string {
  return `The waiver for ${check}${assertion ? ` ${assertion}` : ''} (${file}:${line})`;
}
