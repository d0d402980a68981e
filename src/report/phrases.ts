/** The wording that the formats share. All of it is plain text, which each format escapes in its own way. */
import type {
  AssertionResult,
  CheckResult,
  CheckStatus,
  Evidence,
  Report,
  ServerReport,
  Summary,
  WaiverRecord,
} from '../model/report.ts';
import { allResults, isWaived, notExaminedOf } from '../model/results.ts';
import { count } from '../model/words.ts';
import { type CheckOverview, groupBy, isFleet, statusesIn } from './overview.ts';

export function placeOf({ file, line }: Evidence): string | undefined {
  return file === undefined || line === undefined ? file : `${file}:${line}`;
}

export function describeEvidence(evidence: Evidence): string {
  const place = placeOf(evidence);
  return place === undefined ? evidence.summary : `${place}: ${evidence.summary}`;
}

export function describeWaiver({ owner, expires, reason }: WaiverRecord): string {
  return `by ${owner} until ${expires}: ${reason}`;
}

/** What people have put their names to on this assertion. */
export function describeSignatures({ attestation, waiver }: AssertionResult): string[] {
  const { answer, by, date, expires, note } = attestation ?? {};
  return [
    ...(attestation ? [`Attested as ${answer} by ${by} on ${date}, valid until ${expires}: ${note}`] : []),
    ...(waiver ? [`Waived ${describeWaiver(waiver)}`] : []),
  ];
}

export function describeRule({ severity, level, manual }: CheckResult): string {
  return `${severity} severity, level ${level}, ${manual ? 'manual' : 'automated'}`;
}

/** "streamable-http, 2026-07-28". */
export function describeProtocol({ transport, revisions }: ServerReport): string {
  return [transport, ...revisions].filter(Boolean).join(', ');
}

/** The fix without its examples, and where to find those. */
export function briefFix({ id, remediation }: CheckResult): string {
  const [brief = '', ...more] = remediation.split('\n\n');
  return more.length > 0 ? `${brief} More: tmaegis rules show ${id}` : brief;
}

const KEY_IN_FILE = /^(?:(--[\w-]+) and )?([\w.]+)( in the \w+)$/;

/** What a check's open assertions wait for, core ones first: "--active; token, tools.safe in the settings". */
export function describeNeeds(check: CheckOverview): string {
  const open = check.open();
  const core = open.filter(({ assertion }) => assertion.core);
  const inputs = new Set([...core, ...open].map(({ assertion }) => assertion.decidedBy));
  const parts = [...inputs]
    .filter((input) => input !== undefined)
    .flatMap((input) => {
      const [, option, key, file = ''] = KEY_IN_FILE.exec(input) ?? [];
      return [...(option ? [{ name: option, file: '' }] : []), { name: key ?? input, file }];
    });
  return groupBy(parts, ({ name, file }) => file || name)
    .map((same) => [...new Set(same.map(({ name }) => name))].join(', ') + same[0].file)
    .join('; ');
}

export function describeCounts(summary: Summary): string {
  const counts = statusesIn(summary).map((status) => `${summary[status]} ${status}`);
  return counts.join(', ') || 'none';
}

/** "24 checks", or "240 results on 10 servers". */
export function describeTotal(report: Report): string {
  const total = allResults(report.servers).length;
  return isFleet(report)
    ? `${count(total, 'result')} on ${count(report.servers.length, 'server')}`
    : count(total, 'check');
}

/** What the counts alone would hide: waivers, assertions not examined, and recommendations that were not selected. */
export function caveatsOf({ servers, selection: { leftOut, includeManual }, shard }: Report): string[] {
  const results = allResults(servers);
  const waived = results.filter(isWaived).length;
  const open = results.reduce((sum, result) => sum + notExaminedOf(result).length, 0);
  const manualHint = includeManual ? '' : ' (--include-manual adds the Manual ones)';
  return [
    shard && `This is shard ${shard.index} of ${shard.total}.`,
    waived > 0 && `${count(waived, 'result')} waived.`,
    open > 0 && `${count(open, 'assertion')} not examined.`,
    leftOut.length > 0 && `${count(leftOut.length, 'recommendation')} left out${manualHint}.`,
  ].filter((caveat) => typeof caveat === 'string');
}

export function describeExit({ exitCode, exitReason }: Pick<Report, 'exitCode' | 'exitReason'>): string {
  return `Exit ${exitCode}. ${exitReason}`;
}

export const VERDICTS: Record<Report['exitCode'], { title: string; tone: CheckStatus }> = {
  0: { title: 'The gate passed', tone: 'compliant' },
  1: { title: 'The gate failed', tone: 'non-compliant' },
  3: { title: 'The scan is inconclusive', tone: 'error' },
  130: { title: 'The scan was interrupted', tone: 'error' },
};

/** All that is known of one assertion, as labelled lines. None of them starts with text from a server. */
export function describeAssertion(assertion: AssertionResult): string {
  return [
    `Expected: ${assertion.expected}`,
    `Observed: ${assertion.message}`,
    ...assertion.evidence.map((evidence) => `Evidence: ${describeEvidence(evidence)}`),
    ...(assertion.decidedBy ? [`Needs: ${assertion.decidedBy}`] : []),
    ...describeSignatures(assertion),
  ].join('\n');
}
