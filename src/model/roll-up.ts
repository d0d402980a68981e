import type { AssertionResult, AssertionStatus, CheckStatus } from './report.ts';

export function rollUp(rows: readonly Pick<AssertionResult, 'status' | 'core'>[], isManual: boolean): CheckStatus {
  const has = (wanted: AssertionStatus): boolean => rows.some(({ status }) => status === wanted);
  if (has('non-compliant')) return 'non-compliant';
  if (has('error')) return 'error';
  if (rows.length > 0 && rows.every(({ status }) => status === 'not-applicable')) return 'not-applicable';
  if (has('compliant') && !rows.some(({ core, status }) => core && status === 'undecided')) return 'compliant';
  return isManual ? 'manual' : 'undecided';
}
