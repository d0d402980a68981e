/** The wording that the formats share. All of it is plain text, which each format escapes in its own way. */
import { count } from '../words.ts';
import type { AttestationRecord, CheckResult, Evidence, Report, ServerReport, Summary, WaiverRecord } from './model.ts';
import { type CheckOverview, isFleet, sightingsOf, WORST_FIRST } from './overview.ts';
import { allResults, isWaived, notExaminedOf } from './results.ts';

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

export function describeAttestation({ answer, by, date, expires, note }: AttestationRecord): string {
  return `${answer}, by ${by} on ${date}, valid until ${expires}: ${note}`;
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

/** What a check's open rows wait for, the inputs of its core rows first. */
export function describeNeeds(check: CheckOverview): string {
  const open = sightingsOf([check], ({ status }) => status === 'undecided').map(({ row }) => row);
  const inputs = open.sort((a, b) => Number(b.core) - Number(a.core)).flatMap(({ decidedBy }) => decidedBy ?? []);
  return [...new Set(inputs)].join('; ');
}

export function describeCounts(summary: Summary): string {
  const present = WORST_FIRST.filter((status) => summary[status] > 0);
  return present.map((status) => `${summary[status]} ${status}`).join(', ') || 'none';
}

/** "24 checks", or "240 results on 10 servers". */
export function describeTotal(report: Report): string {
  const total = allResults(report.servers).length;
  return isFleet(report)
    ? `${count(total, 'result')} on ${count(report.servers.length, 'server')}`
    : count(total, 'check');
}

/** What the counts alone would hide: waivers, rows not examined, and recommendations that were not selected. */
export function caveatsOf({ servers, selection, shard }: Report): string[] {
  const results = allResults(servers);
  const waived = results.filter(isWaived).length;
  const open = results.flatMap(notExaminedOf).length;
  const { leftOut, includeManual } = selection;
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

export function describeGain({ checks, rows }: { checks: number; rows: number }): string {
  return `${count(rows, 'assertion')} in ${count(checks, 'check')}`;
}
