import {
  type AssertionResult,
  type AssertionStatus,
  CHECK_STATUSES,
  type CheckResult,
  type CheckStatus,
  type ServerReport,
  type Summary,
} from './report.ts';

const SECTION_TITLES: Record<string, string> = {
  1: 'Governance and versioning',
  2: 'Transport',
  3: 'Authentication and authorization',
  4: 'Client and host',
  5: 'Server configuration',
  6: 'Data protection',
  7: 'Observability and audit',
  8: 'Supply chain',
  9: 'Isolation',
  10: 'Resource limits and caching',
};

export function sectionOf(checkId: string): { number: string; title: string } {
  const [number = ''] = checkId.split('.');
  return { number, title: SECTION_TITLES[number] ?? '' };
}

export function compareIds(a: string, b: string): number {
  const right = b.split('.').map(Number);
  const differences = a.split('.').map((part, index) => Number(part) - (right[index] ?? -1));
  return differences.find((difference) => difference !== 0) ?? differences.length - right.length;
}

export function summarize(results: readonly CheckResult[]): Summary {
  const summary = Object.fromEntries(CHECK_STATUSES.map((status) => [status, 0])) as Summary;
  for (const { status } of results) summary[status] += 1;
  return summary;
}

export function allResults(servers: readonly ServerReport[]): CheckResult[] {
  return servers.flatMap(({ results }) => results);
}

export function findingsOf({ assertions }: CheckResult): AssertionResult[] {
  return assertions.filter(({ status }) => status === 'non-compliant');
}

export function notExaminedOf({ assertions }: CheckResult): AssertionResult[] {
  return assertions.filter(({ status }) => status === 'undecided');
}

/** Waivers cover every assertion that gives the check its status. */
export function isWaived(result: CheckResult): boolean {
  if (result.status === 'compliant' || result.status === 'error') return false;
  const deciding = result.status === 'non-compliant' ? findingsOf(result) : notExaminedOf(result);
  return deciding.length > 0 && deciding.every(({ waiver }) => waiver);
}

/** What qualifies a status: "waived", "attested", "declared", "2 not examined". */
export function statusRemarks(result: CheckResult): string[] {
  const open = result.status === 'compliant' ? notExaminedOf(result).length : 0;
  const isAttested = result.assertions.some(({ attestation, status }) => attestation && status === result.status);
  const isDeclared = result.assertions.some(({ declared, status }) => declared && status === result.status);
  const remarks = [
    isWaived(result) && 'waived',
    isAttested && 'attested',
    isDeclared && 'declared',
    open > 0 && `${open} not examined`,
  ];
  return remarks.filter((remark) => remark !== false);
}

/** The status with its remarks: "compliant (attested, 2 not examined)". */
export function statusLabel(result: CheckResult): string {
  const remarks = statusRemarks(result).join(', ');
  return remarks ? `${result.status} (${remarks})` : result.status;
}

/** `TMA-MCP-7.1.2` and `7.1.2` name the same check. */
export function bareId(written: string): string {
  return written.trim().replace(/^tma-mcp-/i, '');
}

export function rollUp(
  assertions: readonly Pick<AssertionResult, 'status' | 'core'>[],
  isManual: boolean,
): CheckStatus {
  const has = (wanted: AssertionStatus): boolean => assertions.some(({ status }) => status === wanted);
  if (has('non-compliant')) return 'non-compliant';
  if (has('error')) return 'error';
  if (assertions.length > 0 && assertions.every(({ status }) => status === 'not-applicable')) return 'not-applicable';
  if (has('compliant') && !assertions.some(({ core, status }) => core && status === 'undecided')) return 'compliant';
  return isManual ? 'manual' : 'undecided';
}
