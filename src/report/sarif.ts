/** SARIF 2.1.0 for code scanning, where every result opens an alert. So only unwaived findings are results. */
import { createHash } from 'node:crypto';
import type { CheckResult, Report, ServerReport, Severity } from '../model/report.ts';
import { clip, listSome } from '../model/words.ts';
import { jsonPieces, LazyList } from './json.ts';
import {
  byCheck,
  type CheckOverview,
  errorsByCause,
  isFleet,
  namesOf,
  notesOf,
  openIn,
  type Sighting,
  sightingsOf,
  signedFor,
} from './overview.ts';
import { describeNeeds, describeRow, describeSignatures, rowNames } from './phrases.ts';
import { findRepository, type Repository } from './repository.ts';

const SCHEMA = 'https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json';
const MAX_DESCRIPTION_LENGTH = 1024;
const RATINGS: Record<Severity, { level: string; score: string }> = {
  high: { level: 'error', score: '8.0' },
  medium: { level: 'warning', score: '5.5' },
  low: { level: 'note', score: '3.0' },
};
/** The inputs that stand for a server as a whole, best first. */
const ANCHOR_ROLES = ['server config', 'inventory', 'settings file', 'client config', 'manifest'];

export function renderSarif(report: Report, { env }: { env: NodeJS.ProcessEnv }): Iterable<string> {
  const checks = byCheck(report.servers);
  const repository = findRepository(env);
  const findings = sightingsOf(checks, ({ status, waiver }) => status === 'non-compliant' && !waiver);
  const run = {
    tool: { driver: { ...report.tool, rules: checks.map(({ rule }) => toRule(rule)) } },
    invocations: [
      {
        // A scan that saw nothing has no results either, which must not read as "all fixed".
        executionSuccessful: report.exitCode === 0 || report.exitCode === 1,
        exitCode: report.exitCode,
        exitCodeDescription: report.exitReason,
        startTimeUtc: new Date(report.startedAt).toISOString(),
        endTimeUtc: new Date(report.finishedAt).toISOString(),
        toolExecutionNotifications: new LazyList(notificationsOf(report, checks)),
      },
    ],
    results: new LazyList(findings, (finding) => toResult(finding, report, repository)),
    properties: { benchmark: report.benchmark, summary: report.summary, leftOut: report.selection.leftOut },
  };
  return jsonPieces({ $schema: SCHEMA, version: '2.1.0', runs: [run] });
}

/** Even in plain text, SARIF reads `[text](target)` as a link and `{0}` as a placeholder. GitHub also reads markup. */
function message(text: string): { text: string } {
  return { text: text.replace(/[\\[\]<]/g, '\\$&').replace(/[{}]/g, '$&$&') };
}

function toRule({ ruleId, title, description, remediation, reference, severity, level, tags }: CheckResult): object {
  const help = `${remediation}\n\n${reference}`;
  return {
    id: ruleId,
    shortDescription: { text: title },
    fullDescription: { text: clip(description, MAX_DESCRIPTION_LENGTH) },
    // Two more spaces make our examples code blocks.
    help: { text: help, markdown: help.replace(/^ {2}/gm, '    ') },
    defaultConfiguration: { level: RATINGS[severity].level },
    properties: {
      tags: [...new Set(['security', `cis-level-${level}`, ...tags])],
      'security-severity': RATINGS[severity].score,
    },
  };
}

function toResult(finding: Sighting, report: Report, repository: Repository): object {
  const { server, result, row } = finding;
  const { path, line = 1 } = anchorOf(finding, repository);
  const startLine = Math.max(line, 1);
  // A server started for one CI run gets a new port each time, and is still the same server.
  const name = isFleet(report) ? server.name : server.name.replace(/^(127\.0\.0\.1|localhost|\[::1\]):\d+/, '$1');
  const fingerprint = createHash('sha256')
    .update(JSON.stringify([name, result.id, row.id]))
    .digest('hex');
  return {
    ruleId: result.ruleId,
    level: RATINGS[result.severity].level,
    message: message([`${result.id} ${row.id} fails on ${server.name}.`, ...describeRow(row)].join('\n')),
    locations: [
      {
        physicalLocation: {
          artifactLocation: { uri: path.split('/').map(encodeURIComponent).join('/'), uriBaseId: '%SRCROOT%' },
          region: { startLine, startColumn: 1, endLine: startLine, endColumn: 2 },
        },
      },
    ],
    partialFingerprints: { primaryLocationLineHash: `${fingerprint.slice(0, 32)}:1` },
    properties: { server: server.name, endpoint: server.endpoint, check: result.id, assertion: row.id },
  };
}

/** The file that the finding cites, or else one that describes its server. Logs rotate, so they anchor nothing. */
function anchorOf({ server, row }: Sighting, repository: Repository): { path: string; line?: number } {
  const logs = server.inputs.filter(({ role }) => /\blog\b/.test(role)).map(({ path }) => path);
  const cited = row.evidence.filter(({ file = '' }) => !logs.includes(file));
  const describing = ANCHOR_ROLES.flatMap((wanted) => server.inputs.filter(({ role }) => role === wanted));
  for (const { file, line } of [...cited, ...describing.map(({ path }) => ({ file: path, line: 1 }))]) {
    const path = file && repository.locate(file);
    if (path) return { path, line };
  }
  return { path: repository.standIn };
}

/** All that a reader should know and that must open no alert. */
function* notificationsOf({ servers, unfinished }: Report, checks: CheckOverview[]): Iterable<object> {
  const on = (items: readonly { server: ServerReport }[]): string => `on ${listSome(namesOf(items))}`;
  const say = (level: string, text: string): object => ({ level, message: message(text) });
  for (const { name, problem } of servers) {
    if (problem) yield say('error', `No request was served by ${name}: ${problem}`);
  }
  for (const same of errorsByCause(checks)) {
    yield say('error', `Error in ${listSome(rowNames(same))} ${on(same)}: ${same[0].row.message}`);
  }
  if (unfinished) yield say('error', `Not scanned: ${listSome(unfinished)}.`);
  for (const same of notesOf(servers)) yield say('warning', `Note ${on(same)}: ${same[0].note}`);
  for (const same of [...signedFor(checks, 'waiver'), ...signedFor(checks, 'attestation')]) {
    yield say('note', `${rowNames(same).join(', ')} ${on(same)}. ${describeSignatures(same[0].row).join(' ')}`);
  }
  for (const check of checks) {
    const open = openIn(check);
    if (open.length === 0) continue;
    yield say('note', `Not examined: ${rowNames(open).join(', ')} ${on(open)}. Needs ${describeNeeds(check)}.`);
  }
}
