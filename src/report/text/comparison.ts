import type { Report } from '../../model/report.ts';
import { listSome } from '../../model/words.ts';
import type { Change, Comparison } from '../comparison.ts';
import { groupBy, isFleet } from '../overview.ts';
import type { Paint } from '../palette.ts';
import { describeExit, describeWaiver } from '../phrases.ts';
import { Page, type PageOptions } from './page.ts';

const MAX_ROWS_NAMED = 12;

function describeScan(report: Report): string {
  return `${listSome(
    report.servers.map(({ name }) => name),
    3,
  )}, at ${report.startedAt}`;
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
    // A server that went down loses all its rows for one reason, and a fleet may share one finding.
    const causes = groupBy(changes, ({ before, after, message, waiver }) =>
      JSON.stringify([before, after, message, waiver]),
    );
    for (const cause of causes) {
      const [{ before, after, message, waiver }] = cause;
      const rowsOf = (own: Change[]): string[] => own.map(({ check, assertion }) => `${check}/${assertion}`);
      for (const servers of groupBy(
        groupBy(cause, ({ server }) => server),
        (own) => rowsOf(own).join(),
      )) {
        page.gap();
        page.field('Assertion', listSome(rowsOf(servers[0]), MAX_ROWS_NAMED), page.paint.strong);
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

  const { fixed, noLongerExamined, unchanged } = comparison;
  page.heading('Summary');
  page.gap();
  page.field(
    'Changes',
    `${comparison.new.length} new, ${fixed.length} fixed, ${noLongerExamined.length} no longer examined, ${unchanged} still failing.`,
  );
  page.field('Gate', describeExit(comparison), page.paint.strong);
  yield page.flush();
}
