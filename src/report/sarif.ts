/** SARIF 2.1.0 for code scanning, where every result opens an alert. So only unwaived findings are results. */
import { createHash } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import type { CheckResult, Report, Severity } from '../model/report.ts';
import { clip, listSome } from '../model/words.ts';
import { jsonPieces, LazyList } from './json.ts';
import { fullIdsOf, isFleet, type Occurrence, type OnServer, Overview, serversOf } from './overview.ts';
import { describeAssertion } from './phrases.ts';

const SCHEMA = 'https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json';
const MAX_DESCRIPTION_LENGTH = 1024;
const RATINGS: Record<Severity, { level: string; score: string }> = {
  high: { level: 'error', score: '8.0' },
  medium: { level: 'warning', score: '5.5' },
  low: { level: 'note', score: '3.0' },
};
/** The inputs that stand for a server as a whole, best first. */
const ANCHOR_ROLES = ['server config', 'inventory', 'settings file', 'client config', 'manifest'];
/** Where findings go when the scan read no file of the repository. */
const STAND_INS = ['README.md', 'package.json', 'pyproject.toml', 'go.mod', '.gitignore'] as const;

type Anchor = { path: string; line?: number };

export function renderSarif(report: Report, { env }: { env: NodeJS.ProcessEnv }): Iterable<string> {
  const overview = new Overview(report);
  const here = realpathSync('.');
  const root = gitRootAbove(here) ?? here;
  const workflow = /\.github\/workflows\/[^@/]+/.exec(env.GITHUB_WORKFLOW_REF ?? '')?.[0];
  const standIn = { path: workflow ?? STAND_INS.find((name) => existsSync(join(root, name))) ?? STAND_INS[0] };
  const findings = overview.checks.flatMap((check) =>
    check.occurrences(({ status, waiver }) => status === 'non-compliant' && !waiver),
  );
  const run = {
    tool: { driver: { ...report.tool, rules: overview.checks.map(({ rule }) => toRule(rule)) } },
    invocations: [
      {
        // A scan that saw nothing has no results either, which must not read as "all fixed".
        executionSuccessful: report.exitCode === 0 || report.exitCode === 1,
        exitCode: report.exitCode,
        exitCodeDescription: report.exitReason,
        startTimeUtc: new Date(report.startedAt).toISOString(),
        endTimeUtc: new Date(report.finishedAt).toISOString(),
        toolExecutionNotifications: new LazyList(notificationsOf(overview)),
      },
    ],
    results: new LazyList(findings, (finding) => toResult(finding, anchorOf(finding, root) ?? standIn, report)),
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

function toResult({ server, result, assertion }: Occurrence, { path, line = 1 }: Anchor, report: Report): object {
  const startLine = Math.max(line, 1);
  // A server started for one CI run gets a new port each time, and is still the same server.
  const name = isFleet(report) ? server.name : server.name.replace(/^(127\.0\.0\.1|localhost|\[::1\]):\d+/, '$1');
  const fingerprint = createHash('sha256')
    .update(JSON.stringify([name, result.id, assertion.id]))
    .digest('hex');
  return {
    ruleId: result.ruleId,
    level: RATINGS[result.severity].level,
    message: message(`${result.id} ${assertion.id} fails on ${server.name}.\n${describeAssertion(assertion)}`),
    locations: [
      {
        physicalLocation: {
          artifactLocation: { uri: path.split('/').map(encodeURIComponent).join('/'), uriBaseId: '%SRCROOT%' },
          region: { startLine, startColumn: 1, endLine: startLine, endColumn: 2 },
        },
      },
    ],
    partialFingerprints: { primaryLocationLineHash: `${fingerprint.slice(0, 32)}:1` },
    properties: { server: server.name, endpoint: server.endpoint, check: result.id, assertion: assertion.id },
  };
}

/**
 * The file that the finding cites, or else one that describes its server. Logs rotate, so they anchor nothing. Code
 * scanning shows a finding only at a file of the repository, and rejects a whole upload for one URL.
 */
function anchorOf({ server, assertion }: Occurrence, root: string): Anchor | undefined {
  const logs = server.inputs.filter(({ role }) => /\blog\b/.test(role)).map(({ path }) => path);
  const cited = assertion.evidence.filter(({ file = '' }) => !logs.includes(file));
  const describing = ANCHOR_ROLES.flatMap((wanted) => server.inputs.filter(({ role }) => role === wanted));
  for (const { file, line } of [...cited, ...describing.map(({ path }) => ({ file: path, line: 1 }))]) {
    if (!file) continue;
    const steps = relative(root, existsSync(file) ? realpathSync(file) : file).split(sep);
    const path = steps.join('/');
    if (path !== '' && steps[0] !== '..' && !isAbsolute(path)) return { path, line };
  }
  return undefined;
}

function gitRootAbove(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : gitRootAbove(dirname(folder));
}

/** All that a reader should know and that must open no alert. */
function* notificationsOf(overview: Overview): Iterable<object> {
  const { servers, unfinished } = overview.report;
  const on = (items: OnServer[]): string => `on ${listSome(serversOf(items))}`;
  const say = (level: string, text: string): object => ({ level, message: message(text) });
  for (const { name, problem } of servers) {
    if (problem) yield say('error', `No request was served by ${name}: ${problem}`);
  }
  for (const [text, same] of overview.errors()) {
    yield say('error', `Error in ${listSome(fullIdsOf(same))} ${on(same)}: ${text}`);
  }
  if (unfinished) yield say('error', `Not scanned: ${listSome(unfinished)}.`);
  for (const [text, same] of overview.notes()) yield say('warning', `Note ${on(same)}: ${text}`);
  for (const [text, same] of [...overview.signed('waiver'), ...overview.signed('attestation')]) {
    yield say('note', `${fullIdsOf(same).join(', ')} ${on(same)}. ${text}`);
  }
  for (const check of overview.incomplete()) {
    const open = check.open();
    yield say('note', `Not examined: ${fullIdsOf(open).join(', ')} ${on(open)}. Needs ${check.needs()}.`);
  }
}
