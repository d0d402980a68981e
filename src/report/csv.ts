/** One line for each assertion, for a spreadsheet. */
import { stringify } from 'csv-stringify/sync';
import type { AssertionResult, CheckResult, Report, ServerReport } from '../model/report.ts';
import { briefFix, describeEvidence } from './phrases.ts';

interface Row {
  server: Pick<ServerReport, 'name' | 'endpoint'>;
  result?: CheckResult;
  assertion?: AssertionResult;
  note?: string;
}

const COLUMNS: Record<string, (row: Row) => string | null | undefined> = {
  // A check goes by its rule id alone: a spreadsheet would turn 10.1 into a number and 7.1.2 into a date.
  rule_id: ({ result }) => result?.ruleId,
  server: ({ server }) => server.name,
  endpoint: ({ server }) => server.endpoint,
  title: ({ result }) => result?.title,
  level: ({ result }) => result?.level.toString(),
  severity: ({ result }) => result?.severity,
  manual: ({ result }) => result && (result.manual ? 'yes' : 'no'),
  check_status: ({ result }) => result?.status,
  assertion: ({ assertion }) => assertion?.id,
  status: ({ result, assertion }) => (result ? assertion?.status : 'note'),
  expected: ({ assertion }) => assertion?.expected,
  observed: ({ assertion, note }) => assertion?.message ?? note,
  evidence: ({ assertion }) => assertion?.evidence.map(describeEvidence).join(' | '),
  needs: ({ assertion }) => assertion?.decidedBy,
  fix: ({ result, assertion }) => (result && assertion?.status === 'non-compliant' ? briefFix(result) : undefined),
  waiver_reason: ({ assertion }) => assertion?.waiver?.reason,
  waiver_owner: ({ assertion }) => assertion?.waiver?.owner,
  waiver_expires: ({ assertion }) => assertion?.waiver?.expires,
  attested_by: ({ assertion }) => assertion?.attestation?.by,
  attested_on: ({ assertion }) => assertion?.attestation?.date,
  attestation_expires: ({ assertion }) => assertion?.attestation?.expires,
};

function rowsOf(server: ServerReport): Row[] {
  const checks = server.results.flatMap((result): Row[] =>
    result.assertions.length === 0
      ? [{ server, result }]
      : result.assertions.map((assertion) => ({ server, result, assertion })),
  );
  return [...checks, ...[server.problem ?? [], server.notes].flat().map((note) => ({ server, note }))];
}

/** Where the list separator is a semicolon, a spreadsheet starts a new cell after each one, even inside quotes. */
function withoutInnerFormulas(text: string): string {
  return text
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/;(?=[ "]*[=+@-])/g, ";'");
}

function toCsv(rows: Row[]): string {
  const columns = Object.values(COLUMNS);
  const records = rows.map((row) => columns.map((cellOf) => withoutInnerFormulas(cellOf(row) ?? '')));
  return stringify(records, { escape_formulas: true, record_delimiter: 'windows' });
}

export function* renderCsv({ servers, unfinished = [] }: Report): Iterable<string> {
  // Without the byte order mark, Excel does not read UTF-8.
  yield `\ufeff${Object.keys(COLUMNS).join(',')}\r\n`;
  for (const server of servers) yield toCsv(rowsOf(server));
  yield toCsv(unfinished.map((name) => ({ server: { name, endpoint: null }, note: 'The scan was interrupted.' })));
}
