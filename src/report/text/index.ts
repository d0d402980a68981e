import type { Report } from '../../model/report.ts';
import { listSome } from '../../model/words.ts';
import { byCheck, type CheckOverview, isFleet, nextInputs } from '../overview.ts';
import {
  caveatsOf,
  describeCounts,
  describeExit,
  describeGain,
  describeProtocol,
  describeTotal,
  VERDICTS,
} from '../phrases.ts';
import { Details } from './details.ts';
import { Page, type PageOptions } from './page.ts';
import { drawFleet, drawStatuses } from './tables.ts';

export interface TextOptions extends PageOptions {
  /** Only what is wrong, and the summary. */
  quiet: boolean;
}

/** The report for a terminal. What matters most stands last, where the output stops scrolling. */
export function renderText(report: Report, options: TextOptions): string {
  const page = new Page(options);
  const checks = byCheck(report.servers);
  const details = new Details(page, report, checks);
  const isBrief = options.quiet || isOnlyUnreachable(report);

  if (!options.quiet) addScope(page, report);
  if (!isBrief) addTables(page, report, checks);
  details.findings();
  details.errors();
  if (!isBrief) {
    details.notExamined();
    details.manualSteps();
    details.attestations();
  }
  details.waivers();
  details.notes();
  details.unreachable();
  addSummary(page, report, isBrief ? [] : checks);
  return page.toString();
}

/** Nothing answered and no file decided anything, so a table would only repeat the one problem. */
function isOnlyUnreachable({ servers, summary }: Report): boolean {
  return servers.every(({ contact }) => contact === 'failed') && summary.compliant + summary['non-compliant'] === 0;
}

function addScope(page: Page, report: Report): void {
  page.say(`${report.tool.name} ${report.tool.version}, ${report.benchmark}`, page.paint.strong);
  const [server] = report.servers;
  if (!server || isFleet(report)) return;
  page.gap();
  page.field('Server', server.name);
  page.field('Endpoint', server.endpoint ?? 'none: judged from files alone');
  if (server.contact === 'answered') page.field('Protocol', describeProtocol(server));
  page.field('Software', server.software);
}

function addTables(page: Page, report: Report, checks: CheckOverview[]): void {
  if (isFleet(report)) return drawFleet(page, report.servers, checks);
  const isUnreachable = report.servers[0]?.contact === 'failed';
  const unscanned = checks.filter(({ worst }) => isUnreachable && worst === 'error');
  drawStatuses(
    page,
    checks.filter((check) => !unscanned.includes(check)),
  );
  if (unscanned.length === 0) return;
  page.say(`In error, as no request was served: ${unscanned.map(({ rule }) => rule.id).join(', ')}.`, page.paint.error);
}

function addSummary(page: Page, report: Report, checks: CheckOverview[]): void {
  page.heading('Summary');
  page.gap();
  page.field('Results', `${describeTotal(report)}: ${describeCounts(report.summary)}.`);
  page.field('', caveatsOf(report).join(' '));
  page.field('Unfinished', report.unfinished && listSome(report.unfinished));
  page.field(
    'Add next',
    nextInputs(checks).map((next) => `${next.input}, for ${describeGain(next)}`),
  );
  const { tone } = VERDICTS[report.exitCode];
  page.field('Gate', describeExit(report), (line) => page.paint.strong(page.paint[tone](line)));
}
