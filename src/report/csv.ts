/** One line for each assertion, for a spreadsheet. */
import { stringify } from 'csv-stringify/sync';
import type { AssertionResult, CheckResult, Report, ServerReport } from '../model/report.ts';
import { briefFix, describeEvidence } from './phrases.ts';

// A check goes by its rule id alone: a spreadsheet would turn 10.1 into a number and 7.1.2 into a date.
const COLUMNS = [
  'rule_id',
  'server',
  'endpoint',
  'title',
  'level',
  'severity',
  'manual',
  'check_status',
  'assertion',
  'status',
  'expected',
  'observed',
  'evidence',
  'needs',
  'fix',
  'waiver_reason',
  'waiver_owner',
  'waiver_expires',
  'attested_by',
  'attested_on',
  'attestation_expires',
] as const;

type Line = Partial<Record<(typeof COLUMNS)[number], string>>;

function rowCells(row: AssertionResult, result: CheckResult): Line {
  const { waiver, attestation } = row;
  return {
    assertion: row.id,
    status: row.status,
    expected: row.expected,
    observed: row.message,
    evidence: row.evidence.map(describeEvidence).join(' | '),
    needs: row.decidedBy,
    fix: row.status === 'non-compliant' ? briefFix(result) : undefined,
    waiver_reason: waiver?.reason,
    waiver_owner: waiver?.owner,
    waiver_expires: waiver?.expires,
    attested_by: attestation?.by,
    attested_on: attestation?.date,
    attestation_expires: attestation?.expires,
  };
}

function linesOf({ name, endpoint, problem, notes, results }: ServerReport): Line[] {
  const checks = results.flatMap((result): Line[] => {
    const check = {
      rule_id: result.ruleId,
      title: result.title,
      level: String(result.level),
      severity: result.severity,
      manual: result.manual ? 'yes' : 'no',
      check_status: result.status,
    };
    return result.assertions.length === 0
      ? [check]
      : result.assertions.map((row) => ({ ...check, ...rowCells(row, result) }));
  });
  const remarks = [problem ?? [], notes].flat().map((observed) => ({ status: 'note', observed }));
  return [...checks, ...remarks].map((line) => ({ ...line, server: name, endpoint: endpoint ?? undefined }));
}

/** Where the list separator is a semicolon, a spreadsheet starts a new cell after each one, even inside quotes. */
function withoutInnerFormulas(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/;(?=[ "]*[=+@-])/g, ";'");
}

function toCsv(lines: Line[]): string {
  const records = lines.map((line) => COLUMNS.map((column) => withoutInnerFormulas(line[column] ?? '')));
  return stringify(records, { escape_formulas: true, record_delimiter: 'windows' });
}

export function* renderCsv({ servers, unfinished = [] }: Report): Iterable<string> {
  // Without the byte order mark, Excel does not read UTF-8.
  yield `\ufeff${COLUMNS.join(',')}\r\n`;
  for (const server of servers) yield toCsv(linesOf(server));
  yield toCsv(unfinished.map((server) => ({ server, status: 'note', observed: 'The scan was interrupted.' })));
}
