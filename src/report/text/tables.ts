import Table from 'cli-table3';
import type { CheckStatus, ServerReport, Summary } from '../../model/report.ts';
import { statusRemarks } from '../../model/results.ts';
import { bySection, byServer, type CheckOverview, withFindings } from '../overview.ts';
import type { Paint } from '../palette.ts';
import { cellsOf, wrap } from '../wrap.ts';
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

/**
 * The library draws the head and the rules. It measures each cell again for every character that the cell holds, which
 * for 55 checks takes longer than the scan, so the lines between the rules are laid out here.
 */
function drawTable(page: Page, columns: Column[], groups: Cell[][][]): void {
  const taken = columns.reduce((sum, { width = 0 }) => sum + width + 3, 1);
  const sized = columns.map((column) => ({ ...column, width: column.width ?? Math.max(page.columns - taken, 8) }));
  const frame = new Table({
    head: sized.map(({ title }) => title),
    colWidths: sized.map(({ width }) => width + 2),
    colAligns: sized.map(({ align }) => align ?? 'left'),
    style: { head: [], border: [] },
  });
  frame.push(sized.map(() => ''));
  const [top = '', head = '', rule = '', , bottom = ''] = frame.toString().split('\n');
  const body = groups.flatMap((rows) => [rule, ...rows.flatMap((row) => linesOf(row, sized))]);
  page.gap();
  page.add([top, head, ...body, bottom]);
}

function linesOf(row: Cell[], columns: (Column & { width: number })[]): string[] {
  const cells = columns.map(({ width, align }, index) => {
    const [text = '', paint = String] = row[index] ?? [];
    const lines = text.split('\n').flatMap((part) => wrap(part, width));
    const fill = (line = ''): string => {
      const spaces = ' '.repeat(width - cellsOf(line));
      return align === 'right' ? spaces + paint(line) : paint(line) + spaces;
    };
    return { lines, fill };
  });
  const height = Math.max(...cells.map(({ lines }) => lines.length));
  return Array.from(
    { length: height },
    (_, at) => `│ ${cells.map(({ lines, fill }) => fill(lines[at])).join(' │ ')} │`,
  );
}

/** Findings first, then the rest by section. */
function drawChecks(
  page: Page,
  checks: CheckOverview[],
  columns: Column[],
  resultsOf: (check: CheckOverview) => Cell[],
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
      ...own.map((check): Cell[] => [[check.rule.id], [check.rule.title], ...resultsOf(check)]),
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
