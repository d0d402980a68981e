import Table from 'cli-table3';
import type { CheckStatus, ServerReport, Summary } from '../model.ts';
import { bySection, byServer, type CheckOverview, withFindings } from '../overview.ts';
import type { Paint } from '../palette.ts';
import { statusRemarks } from '../results.ts';
import { wrap } from '../wrap.ts';
import type { Page } from './page.ts';

type Cell = [text: string, paint?: Paint];

interface Column {
  title: string;
  /** The one column without a width takes the room that is left. */
  width?: number;
  align?: 'right';
}

const MAX_SERVERS_SHOWN = 40;
const COUNTED: [title: string, statuses: [CheckStatus, ...CheckStatus[]]][] = [
  ['Fail', ['non-compliant']],
  ['Err', ['error']],
  ['Open', ['undecided', 'manual']],
  ['Pass', ['compliant']],
  ['N/A', ['not-applicable']],
];

/** Each group of rows becomes one row of tall cells: the library's layout takes time quadratic in its rows. */
function drawTable(page: Page, columns: Column[], groups: Cell[][][]): void {
  const taken = columns.reduce((sum, { width = 0 }) => sum + width + 3, 1);
  const widths = columns.map(({ width }) => width ?? Math.max(page.columns - taken, 12));
  const table = new Table({
    head: columns.map(({ title }) => page.paint.strong(title)),
    colWidths: widths.map((width) => width + 2),
    colAligns: columns.map(({ align }) => align ?? 'left'),
    style: { head: [], border: [] },
  });
  for (const rows of groups) {
    const lines = rows.flatMap((row) => {
      const cells = row.map(([text, paint = String], column) =>
        text.split('\n').flatMap((part) => wrap(part, widths[column] ?? 1).map((line) => paint(line))),
      );
      const height = Math.max(...cells.map(({ length }) => length));
      return Array.from({ length: height }, (_, index) => cells.map((cell) => cell[index]));
    });
    table.push(columns.map((_, column) => lines.map((line) => line[column] ?? '').join('\n')));
  }
  page.gap();
  page.add(table.toString().split('\n'));
}

/** Findings first, then the rest by section. */
function drawChecks(
  page: Page,
  checks: CheckOverview[],
  columns: Column[],
  cellsOf: (check: CheckOverview) => Cell[],
): void {
  const groups = [
    { number: '', title: 'Findings', checks: withFindings(checks) },
    ...bySection(checks.filter(({ worst }) => worst !== 'non-compliant')),
  ].filter((group) => group.checks.length > 0);
  const { strong } = page.paint;
  drawTable(
    page,
    [{ title: 'Check', width: 5 }, { title: 'Recommendation' }, ...columns],
    groups.map(({ number, title, checks: own }): Cell[][] => [
      [
        [number, strong],
        [title.toUpperCase(), strong],
      ],
      ...own.map((check): Cell[] => [[check.rule.id], [check.rule.title], ...cellsOf(check)]),
    ]),
  );
}

export function drawStatuses(page: Page, checks: CheckOverview[]): void {
  drawChecks(page, checks, [{ title: 'Status', width: 16 }], ({ rule }) => {
    const remarks = statusRemarks(rule).map((remark) => `(${remark})`);
    return [[[rule.status, ...remarks].join('\n'), page.paint[rule.status]]];
  });
}

function countColumns(largest: number): Column[] {
  return COUNTED.map(([title]) => ({ title, width: Math.max(title.length, String(largest).length), align: 'right' }));
}

function countCells(page: Page, summary: Summary): Cell[] {
  return COUNTED.map(([, statuses]) => {
    const total = statuses.reduce((sum, status) => sum + summary[status], 0);
    return total === 0 ? ['·', page.paint.faint] : [String(total), page.paint[statuses[0]]];
  });
}

export function drawFleet(page: Page, servers: ServerReport[], checks: CheckOverview[]): void {
  const shown = byServer(servers).slice(0, MAX_SERVERS_SHOWN);
  const rows = shown.map(({ server, summary }): Cell[] => [[server.name], ...countCells(page, summary)]);
  drawTable(page, [{ title: 'Server' }, ...countColumns(checks.length)], [rows]);
  if (shown.length < servers.length) {
    page.say(`These are the worst ${shown.length} of ${servers.length} servers. The HTML report lists them all.`);
  }
  drawChecks(page, checks, countColumns(servers.length), ({ summary }) => countCells(page, summary));
  page.say('Fail: non-compliant. Open: undecided or manual. Pass: compliant.', page.paint.faint);
}
