import type { Report } from '../../model/report.ts';
import { listSome } from '../../model/words.ts';
import type { Change, Comparison } from '../comparison.ts';
import { groupBy, isFleet } from '../overview.ts';
import { describeExit, describeWaiver } from '../phrases.ts';
import { Page, type PageOptions, type Paint } from './page.ts';

const MAX_ASSERTIONS_NAMED = 12;

function describeScan({ servers, startedAt }: Report): string {
  const names = servers.map(({ name }) => name);
  return `${listSome(names, 3)}, at ${startedAt}`;
}

function assertionsOf(changes: Change[]): string[] {
  return changes.map(({ check, assertion }) => `${check}/${assertion}`);
}

export function* renderComparison(
  comparison: Comparison,
  older: Report,
  newer: Report,
  options: PageOptions,
): Iterable<string> {
  const page = new Page(options);
  function* show(title: string, changes: Change[], paint: Paint): Iterable<string> {
    if (changes.length > 0) page.heading(title, paint);
    // A server that went down loses all its assertions for one reason, and a fleet may share one finding.
    const causes = groupBy(changes, ({ before, after, message, waiver }) =>
      JSON.stringify([before, after, message, waiver]),
    );
    for (const cause of causes) {
      const [{ before, after, message, waiver }] = cause;
      const byServer = groupBy(cause, ({ server }) => server);
      for (const servers of groupBy(byServer, (own) => assertionsOf(own).join())) {
        page.gap();
        page.field('Assertion', listSome(assertionsOf(servers[0]), MAX_ASSERTIONS_NAMED), page.paint.strong);
        if (isFleet(older) || isFleet(newer)) page.servers(servers.map(([{ server }]) => server));
        page.field('Status', `${before} → ${after}`);
        page.field('Now', message);
        page.field('Waived', waiver && describeWaiver(waiver));
        yield page.flush();
      }
    }
  }
  page.field('Old', describeScan(older));
  page.field('New', describeScan(newer));
  yield* show('New findings', comparison.new, page.paint['non-compliant']);
  yield* show('No longer examined', comparison.noLongerExamined, page.paint.undecided);
  yield* show('Fixed', comparison.fixed, page.paint.compliant);

  const { new: added, fixed, noLongerExamined, unchanged } = comparison;
  const changed = `${added.length} new, ${fixed.length} fixed, ${noLongerExamined.length} no longer examined`;
  page.section('Summary');
  page.field('Changes', `${changed}, ${unchanged} still failing.`);
  page.field('Gate', describeExit(comparison), page.paint.strong);
  yield page.flush();
}
