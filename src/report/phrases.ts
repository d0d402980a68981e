/** The wording that the formats share. All of it is plain text, which each format escapes in its own way. */
import type { AssertionResult, CheckResult, Evidence, Report, ServerReport, WaiverRecord } from '../model/report.ts';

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

export function describeExit({ exitCode, exitReason }: Pick<Report, 'exitCode' | 'exitReason'>): string {
  return `Exit ${exitCode}. ${exitReason}`;
}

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
