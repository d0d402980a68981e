/** GitHub-flavoured Markdown for a job summary or a merge request. */

import type { Report, ServerReport, Summary } from '../model/report.ts';
import { statusLabel } from '../model/results.ts';
import { count, listSome } from '../model/words.ts';
import {
  byCheck,
  byServer,
  type CheckOverview,
  errorsByCause,
  findingsIn,
  type Group,
  isFleet,
  namesOf,
  nextInputs,
  notesOf,
  openIn,
  rowIdsOf,
  type Sighting,
  signedFor,
  unreachableByCause,
  WORST_FIRST,
  withFindings,
} from './overview.ts';
import {
  briefFix,
  caveatsOf,
  describeCounts,
  describeEvidence,
  describeExit,
  describeGain,
  describeNeeds,
  describeProtocol,
  describeRule,
  describeSignatures,
  describeTotal,
  rowNames,
  VERDICTS,
} from './phrases.ts';

/** GitHub drops a job summary of over 1 MiB. */
const MAX_BYTES = 1_000_000;
const MAX_VERSIONS_SHOWN = 5;
const MAX_ENTRIES_SHOWN = 50;
const MAX_EVIDENCE_SHOWN = 4;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '@': '@&#8288;' };

/** No markup, link, bare URL, mention, emoji, formula or table cell survives this. A word joiner defuses `@`. */
function plain(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .replace(/[\\`*_[\]|~$#]|:(?=[:/a-z])|(?<=www)\./gi, '\\$&')
    .replace(/[&<>@]/g, (character) => ENTITIES[character] ?? '');
}

function table(head: string[], rows: (string | number)[][]): string[] {
  if (rows.length === 0) return [];
  const line = (cells: (string | number)[]): string => `| ${cells.map((cell) => plain(String(cell))).join(' | ')} |`;
  return [[line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n')];
}

/** The label comes first, so that no text from a server stands where a block could start. */
function item(label: string, text: string, indent = ''): string {
  return `${indent}- **${plain(label)}:** ${plain(text)}`;
}

function section(title: string, blocks: string[]): string[] {
  return blocks.length === 0 ? [] : [`## ${title}`, ...blocks];
}

function folded(title: string, blocks: string[]): string[] {
  return blocks.map((block) => `<details><summary>${title}</summary>\n\n${block}\n\n</details>`);
}

function countsOf(summary: Summary): number[] {
  return WORST_FIRST.map((status) => summary[status]);
}

class Summarizer {
  readonly #checks: CheckOverview[];
  readonly #isFleet: boolean;

  constructor(private readonly report: Report) {
    this.#checks = byCheck(report.servers);
    this.#isFleet = isFleet(report);
  }

  blocks(): string[] {
    const checks = this.#checks;
    const { servers } = this.report;
    const signed = (same: Group<Sighting>): string =>
      item(rowNames(same).join(', ') + this.#on(same), describeSignatures(same[0].row).join(' '));
    return [
      ...this.#head(),
      ...this.#list('No request was served', unreachableByCause(servers), (same) =>
        item(`Problem${this.#on(same.map((server) => ({ server })))}`, same[0].problem ?? ''),
      ),
      ...section(
        'Findings',
        withFindings(checks).flatMap((check) => this.#finding(check)),
      ),
      ...this.#list('Errors', errorsByCause(checks), (same) =>
        item(listSome(rowNames(same)) + this.#on(same), same[0].row.message),
      ),
      ...this.#list('Waivers', signedFor(checks, 'waiver'), signed),
      ...this.#list('Notes', notesOf(servers), (same) => item(`Note${this.#on(same)}`, same[0].note)),
      ...section('Results', this.#results()),
      ...section('Not examined', this.#notExamined()),
      ...this.#list('Attestations', signedFor(checks, 'attestation'), signed),
    ];
  }

  #head(): string[] {
    const { report } = this;
    const [server] = this.#isFleet ? [] : report.servers;
    const scope = [
      server && item('Server', server.name),
      server?.endpoint && item('Endpoint', `${server.endpoint} (${describeProtocol(server)})`),
      item('Results', [`${describeTotal(report)}: ${describeCounts(report.summary)}.`, ...caveatsOf(report)].join(' ')),
      report.unfinished && item('Unfinished', listSome(report.unfinished)),
      item('Gate', describeExit(report)),
      item('Scan', `${report.tool.name} ${report.tool.version}, ${report.benchmark}, ${report.startedAt}`),
    ];
    return [`# MCP compliance: ${VERDICTS[report.exitCode].title.toLowerCase()}`, scope.filter(Boolean).join('\n')];
  }

  #finding(check: CheckOverview): string[] {
    const { rule } = check;
    const rows = findingsIn(check).flatMap(({ row, versions }) => [
      item(row.id, row.expected),
      ...some(versions, MAX_VERSIONS_SHOWN, '  ', (same) => {
        const { message, evidence, waiver } = same[0].row;
        return [
          item(`Observed${this.#on(same)}${waiver ? ' (waived)' : ''}`, message, '  '),
          ...evidence.slice(0, MAX_EVIDENCE_SHOWN).map((cited) => item('Evidence', describeEvidence(cited), '    ')),
        ].join('\n');
      }),
    ]);
    return [
      `### ${plain(`${rule.id} ${rule.title}`)}`,
      plain(`${rule.ruleId}, ${describeRule(rule)}.`),
      rows.join('\n'),
      `**Fix:** ${plain(briefFix(rule))}`,
    ];
  }

  #results(): string[] {
    const checks = this.#checks;
    if (!this.#isFleet) {
      const rows = checks.map(({ rule }) => [rule.id, rule.title, rule.severity, statusLabel(rule)]);
      return table(['Check', 'Recommendation', 'Severity', 'Status'], rows);
    }
    const servers = byServer(this.report.servers).map(({ server, summary }) => [server.name, ...countsOf(summary)]);
    const rows = checks.map(({ rule, summary }) => [rule.id, rule.title, ...countsOf(summary)]);
    return [
      ...table(['Check', 'Recommendation', ...WORST_FIRST], rows),
      ...folded(`${count(servers.length, 'server')}, worst first`, table(['Server', ...WORST_FIRST], servers)),
    ];
  }

  #notExamined(): string[] {
    const next = nextInputs(this.#checks).map((gain) => item(gain.input, describeGain(gain)));
    const rows = this.#checks
      .map((check) => [check.rule.id, rowIdsOf(openIn(check)).join(', '), describeNeeds(check)])
      .filter(([, open]) => open !== '');
    return [
      ...(next.length > 0 ? ['These inputs would decide the most:', next.join('\n')] : []),
      ...folded('What each check needs', table(['Check', 'Assertions', 'Needs'], rows)),
    ];
  }

  #list<Entry>(title: string, entries: Entry[], show: (entry: Entry) => string): string[] {
    const lines = some(entries, this.#isFleet ? MAX_ENTRIES_SHOWN : Infinity, '', show);
    return section(title, lines.length > 0 ? [lines.join('\n')] : []);
  }

  #on(items: readonly { server: ServerReport }[]): string {
    return this.#isFleet ? ` on ${listSome(namesOf(items), 8)}` : '';
  }
}

function some<Entry>(entries: Entry[], limit: number, indent: string, show: (entry: Entry) => string): string[] {
  const rest = entries.length > limit ? [`${indent}- and ${count(entries.length - limit, 'other')}`] : [];
  return [...entries.slice(0, limit).map(show), ...rest];
}

export function renderMarkdown(report: Report): string {
  const blocks = new Summarizer(report).blocks();
  let bytes = 0;
  const fitting = blocks.filter((block) => (bytes += Buffer.byteLength(block) + 2) <= MAX_BYTES);
  if (fitting.length < blocks.length) fitting.push('The rest does not fit a job summary: see the HTML or JSON report.');
  return `${fitting.join('\n\n')}\n`;
}
