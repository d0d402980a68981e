/** GitHub-flavoured Markdown for a job summary or a merge request. */
import type { Report, Summary } from '../model/report.ts';
import { statusLabel } from '../model/results.ts';
import { count, listSome } from '../model/words.ts';
import { type CheckOverview, fullIdsOf, idsOf, type OnServer, Overview, serversOf, WORST_FIRST } from './overview.ts';
import { briefFix, describeEvidence, describeProtocol, describeRule } from './phrases.ts';

/** GitHub drops a job summary of over 1 MiB. */
const MAX_BYTES = 1_000_000;
const MAX_VERSIONS_SHOWN = 5;
const MAX_ENTRIES_SHOWN = 50;
const MAX_EVIDENCE_SHOWN = 4;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '@': '@&#8288;' };

export function renderMarkdown(report: Report): string {
  const blocks = blocksOf(new Overview(report));
  let bytes = 0;
  const fitting = blocks.filter((block) => (bytes += Buffer.byteLength(block) + 2) <= MAX_BYTES);
  if (fitting.length < blocks.length) fitting.push('The rest does not fit a job summary: see the HTML or JSON report.');
  return `${fitting.join('\n\n')}\n`;
}

function blocksOf(overview: Overview): string[] {
  const limit = overview.isFleet ? MAX_ENTRIES_SHOWN : Infinity;
  const list = <Item extends OnServer>(remarks: [string, Item[]][], labelOf: (same: Item[]) => string): string[] =>
    remarks.length > 0 ? [some(remarks, limit, ([text, same]) => item(labelOf(same) + on(same, overview), text))] : [];
  const sections = {
    'No request was served': list(overview.unreachable(), () => 'Problem'),
    Findings: overview.failing().flatMap((check) => finding(check, overview)),
    Errors: list(overview.errors(), (same) => listSome(fullIdsOf(same))),
    Waivers: list(overview.signed('waiver'), (same) => fullIdsOf(same).join(', ')),
    Notes: list(overview.notes(), () => 'Note'),
    Results: results(overview),
    'Not examined': notExamined(overview),
    Attestations: list(overview.signed('attestation'), (same) => fullIdsOf(same).join(', ')),
  };
  const filled = Object.entries(sections).filter(([, blocks]) => blocks.length > 0);
  return [...head(overview), ...filled.flatMap(([title, blocks]) => [`## ${title}`, ...blocks])];
}

function head(overview: Overview): string[] {
  const { report, server, counts, verdict } = overview;
  const scope = [
    server && item('Server', server.name),
    server?.endpoint && item('Endpoint', `${server.endpoint} (${describeProtocol(server)})`),
    item('Results', [counts, ...overview.caveats()].join(' ')),
    overview.levels.length > 0 && item('Coverage', overview.levels.join(' ')),
    report.unfinished && item('Unfinished', listSome(report.unfinished)),
    item('Gate', verdict.reason),
    item('Scan', `${report.tool.name} ${report.tool.version}, ${report.benchmark}, ${report.startedAt}`),
  ];
  return [`# MCP compliance: ${verdict.title.toLowerCase()}`, scope.filter(Boolean).join('\n')];
}

function finding(check: CheckOverview, overview: Overview): string[] {
  const { rule } = check;
  const items = check.findings().flatMap(({ assertion, versions }) => {
    const observed = some(versions, MAX_VERSIONS_SHOWN, (same) => {
      const { message, evidence, waiver } = same[0].assertion;
      const cited = evidence.slice(0, MAX_EVIDENCE_SHOWN).map((one) => nested(item('Evidence', describeEvidence(one))));
      return [item(`Observed${on(same, overview)}${waiver ? ' (waived)' : ''}`, message), ...cited].join('\n');
    });
    return [item(assertion.id, assertion.expected), nested(observed)];
  });
  return [
    `### ${plain(`${rule.id} ${rule.title}`)}`,
    plain(`${rule.ruleId}, ${describeRule(rule)}.`),
    items.join('\n'),
    `**Fix:** ${plain(briefFix(rule))}`,
  ];
}

function results(overview: Overview): string[] {
  if (!overview.isFleet) {
    const rows = overview.checks.map(({ rule }) => [rule.id, rule.title, rule.severity, statusLabel(rule)]);
    return table(['Check', 'Recommendation', 'Severity', 'Status'], rows);
  }
  const countsOf = (summary: Summary): string[] => WORST_FIRST.map((status) => String(summary[status]));
  const servers = overview.serversWorstFirst().map(({ server, summary }) => [server.name, ...countsOf(summary)]);
  const rows = overview.checks.map(({ rule, summary }) => [rule.id, rule.title, ...countsOf(summary)]);
  return [
    ...table(['Check', 'Recommendation', ...WORST_FIRST], rows),
    ...folded(`${count(servers.length, 'server')}, worst first`, table(['Server', ...WORST_FIRST], servers)),
  ];
}

function notExamined(overview: Overview): string[] {
  const next = overview.nextInputs().map(([input, gain]) => item(input, gain));
  const rows = overview.incomplete().map((check) => [check.rule.id, idsOf(check.open()).join(', '), check.needs()]);
  return [
    ...(next.length > 0 ? ['These inputs would decide the most:', next.join('\n')] : []),
    ...folded('What each check needs', table(['Check', 'Assertions', 'Needs'], rows)),
  ];
}

/** No markup, link, bare URL, mention, emoji, formula or table cell survives this. A word joiner defuses `@`. */
function plain(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .replace(/[\\`*_[\]|~$#]|:(?=[:/a-z])|(?<=www)\./gi, '\\$&')
    .replace(/[&<>@]/g, (character) => ENTITIES[character] ?? '');
}

function table(titles: string[], rows: string[][]): string[] {
  const line = (cells: string[]): string => `| ${cells.map(plain).join(' | ')} |`;
  return rows.length === 0 ? [] : [[line(titles), `|${'---|'.repeat(titles.length)}`, ...rows.map(line)].join('\n')];
}

/** The label comes first, so that no text from a server stands where a block could start. */
function item(label: string, text: string): string {
  return `- **${plain(label)}:** ${plain(text)}`;
}

function nested(items: string): string {
  return items.replace(/^/gm, '  ');
}

function some<Entry>(entries: Entry[], limit: number, show: (entry: Entry) => string): string {
  const rest = entries.length > limit ? [`- and ${count(entries.length - limit, 'other')}`] : [];
  return [...entries.slice(0, limit).map(show), ...rest].join('\n');
}

function on(items: OnServer[], { isFleet }: Overview): string {
  return isFleet ? ` on ${listSome(serversOf(items), 8)}` : '';
}

function folded(title: string, blocks: string[]): string[] {
  return blocks.map((block) => `<details><summary>${title}</summary>\n\n${block}\n\n</details>`);
}
