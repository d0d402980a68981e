/** JUnit XML as GitLab and Jenkins read it: a suite for each server, a case for each check. */
import XmlBuilder from 'fast-xml-builder';
import type { CheckResult, Report, ServerReport } from '../model/report.ts';
import { allResults, isWaived, sectionOf, statusLabel } from '../model/results.ts';
import { briefFix, describeAssertion, describeExit } from './phrases.ts';

type Mark = 'failure' | 'error' | 'skipped';

const builder = new XmlBuilder({
  ignoreAttributes: false,
  attributeNamePrefix: '@',
  suppressBooleanAttributes: false,
  suppressEmptyNode: true,
  format: true,
});

function markOf(result: CheckResult): Mark | undefined {
  if (result.status === 'compliant') return undefined;
  if (result.status === 'non-compliant' && !isWaived(result)) return 'failure';
  // No waiver lifts an error, so one beside a waived finding still shows.
  return result.assertions.some(({ status }) => status === 'error') ? 'error' : 'skipped';
}

function countsOf(marks: (Mark | undefined)[]): Record<string, number> {
  const amount = (mark: Mark): number => marks.filter((other) => other === mark).length;
  return {
    '@tests': marks.length,
    '@failures': amount('failure'),
    '@errors': amount('error'),
    '@skipped': amount('skipped'),
  };
}

function detailsOf(result: CheckResult, { problem }: ServerReport): string {
  const head = `Status: ${statusLabel(result)}`;
  if (result.status === 'not-applicable') return `${head}\nReason: ${result.reason ?? ''}`;
  if (result.status === 'error' && problem) return `${head}\nProblem: ${problem}`;
  const assertions = result.assertions
    .filter(({ status, attestation }) => attestation ?? (status !== 'compliant' && status !== 'not-applicable'))
    .map((assertion) => `Assertion ${assertion.id}: ${assertion.status}\n${describeAssertion(assertion)}`);
  return [head, ...assertions, ...(result.status === 'non-compliant' ? [`Fix: ${briefFix(result)}`] : [])].join('\n\n');
}

/** Jenkins shows this line in its lists; GitLab reads only the element's text. */
function headlineOf(result: CheckResult, { problem }: ServerReport): string {
  const status = result.status === 'manual' ? 'undecided' : result.status;
  const message = result.assertions.find((assertion) => assertion.status === status)?.message;
  return `${statusLabel(result)}: ${(status === 'error' ? problem : undefined) ?? message ?? result.title}`;
}

function toCase(result: CheckResult, server: ServerReport): object {
  const mark = markOf(result);
  const details = detailsOf(result, server);
  return {
    // Jenkins splits the class at its last dot, and GitLab drops a case whose class and name it has seen.
    '@classname': `tmaegis.${sectionOf(result.id).title}`,
    '@name': `${result.id} ${result.title} (${server.name})`,
    ...(mark ? { [mark]: { '@message': headlineOf(result, server), '#text': details } } : { 'system-out': details }),
  };
}

function toSuite(server: ServerReport, report: Report): object {
  return {
    '@name': server.name,
    ...countsOf(server.results.map(markOf)),
    '@timestamp': new Date(report.startedAt).toISOString().slice(0, 19),
    testcase: server.results.map((result) => toCase(result, server)),
    'system-out': [describeExit(report), ...server.notes.map((note) => `Note: ${note}`)].join('\n'),
  };
}

function unfinishedSuite(name: string): object {
  const text = 'The scan was interrupted before it finished this server.';
  const error = { '@message': text, '#text': text };
  const testcase = { '@classname': 'tmaegis.Scan', '@name': `Finish (${name})`, error };
  return { '@name': name, ...countsOf(['error']), testcase };
}

/** Both readers attach the file that `[[ATTACHMENT|path]]` names in a case's output. */
function build(testsuite: object): string {
  return builder.build({ testsuite }).replace(/\[(?=\[)/g, '[ ');
}

export function* renderJunit(report: Report): Iterable<string> {
  const { servers, unfinished = [] } = report;
  const marks = [...allResults(servers).map(markOf), ...unfinished.map((): Mark => 'error')];
  const totals = Object.entries(countsOf(marks)).map(([key, amount]) => `${key.slice(1)}="${amount}"`);
  yield `<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="tmaegis" ${totals.join(' ')}>\n`;
  for (const server of servers) yield build(toSuite(server, report));
  for (const name of unfinished) yield build(unfinishedSuite(name));
  yield '</testsuites>\n';
}
