import type { CheckStatus, Summary } from '../../model/report.ts';
import { statusRemarks } from '../../model/results.ts';
import { clip } from '../../model/words.ts';
import type { CheckOverview, Overview, Section } from '../overview.ts';
import { cellsOf, wrap } from '../wrap.ts';
import type { Page, Paint } from './page.ts';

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

/** A rule stands above each group of rows. */
function drawTable(page: Page, columns: Column[], groups: Cell[][][]): void {
  const taken = columns.reduce((sum, { width = 0 }) => sum + width + 3, 1);
  const sized = columns.map((column) => ({ ...column, width: column.width ?? Math.max(page.columns - taken, 8) }));
  const rule = (joint: string): string => sized.map(({ width }) => '─'.repeat(width + 2)).join(joint);
  const titles = sized.map(({ title, width }): Cell => [clip(title, width)]);
  const body = groups.flatMap((rows) => [`├${rule('┼')}┤`, ...rows.flatMap((row) => linesOf(row, sized))]);
  page.gap();
  page.add([`┌${rule('┬')}┐`, ...linesOf(titles, sized), ...body, `└${rule('┴')}┘`]);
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
  const lineAt = (at: number): string => `│ ${cells.map(({ lines, fill }) => fill(lines[at])).join(' │ ')} │`;
  return Array.from({ length: Math.max(...cells.map(({ lines }) => lines.length)) }, (_, at) => lineAt(at));
}

function drawChecks(page: Page, sections: Section[], columns: Column[], cellsFor: (of: CheckOverview) => Cell[]): void {
  const groups = sections.map(({ number, title, checks }) => [
    [number, title.toUpperCase()].map((text): Cell => [text, page.paint.strong]),
    ...checks.map((check): Cell[] => [[check.rule.id], [check.rule.title], ...cellsFor(check)]),
  ]);
  drawTable(page, [{ title: 'Check', width: 5 }, { title: 'Recommendation' }, ...columns], groups);
}

export function drawStatuses(page: Page, overview: Overview): void {
  const unscanned = overview.checks.filter(({ worst }) => overview.server?.contact === 'failed' && worst === 'error');
  drawChecks(page, overview.findingsFirst(unscanned), [{ title: 'Status', width: 16 }], ({ rule }) => {
    const remarks = statusRemarks(rule).map((remark) => `(${remark})`);
    return [[[rule.status, ...remarks].join('\n'), page.paint[rule.status]]];
  });
  if (unscanned.length === 0) return;
  page.say(`In error, as no request was served: ${unscanned.map(({ rule }) => rule.id).join(', ')}.`, page.paint.error);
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

export function drawFleet(page: Page, overview: Overview): void {
  const servers = overview.serversWorstFirst();
  const shown = servers.slice(0, MAX_SERVERS_SHOWN);
  const rows = shown.map(({ server, summary }): Cell[] => [[server.name], ...countCells(page, summary)]);
  drawTable(page, [{ title: 'Server' }, ...countColumns(overview.checks.length)], [rows]);
  if (shown.length < servers.length) {
    page.say(`These are the worst ${shown.length} of ${servers.length} servers. The HTML report lists them all.`);
  }
  drawChecks(page, overview.findingsFirst(), countColumns(servers.length), ({ summary }) => countCells(page, summary));
  page.say('Fail: non-compliant. Open: undecided or manual. Pass: compliant.', page.paint.faint);
}
