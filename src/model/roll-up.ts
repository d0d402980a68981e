import type { AssertionResult, AssertionStatus, CheckStatus } from './report.ts';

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
