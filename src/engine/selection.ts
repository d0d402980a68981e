import type { Check } from '../define/check.ts';
import { UsageError } from '../model/errors.ts';
import { LEVELS, type Level, type NotRun } from '../model/report.ts';
import { bareId } from '../model/results.ts';

export const DEFAULT_LEVEL: Level = 2;

export interface SelectionOptions {
  check?: string[];
  skip?: string[];
  level?: Level;
  includeManual?: boolean;
}

export interface Selection {
  level: Level;
  includeManual: boolean;
  checks: Check[];
  /** Those named by their full id. */
  required: string[];
  leftOut: string[];
  notRun: NotRun[];
}

function covers(idOrSection: string, { id }: Check): boolean {
  return id === idOrSection || id.startsWith(`${idOrSection}.`);
}

function knownIds(registry: readonly Check[], option: string, written: string[] = []): string[] {
  const unknown = written.find((id) => !registry.some((check) => covers(bareId(id), check)));
  if (unknown === undefined) return written.map(bareId);
  throw new UsageError(`${option}: no check or section "${unknown}". See "tmaegis rules list".`);
}

export function selectChecks(registry: readonly Check[], options: SelectionOptions): Selection {
  const { level = DEFAULT_LEVEL, includeManual = false } = options;
  const wanted = knownIds(registry, '--check', options.check);
  const skipped = knownIds(registry, '--skip', options.skip);
  const isSelected = (check: Check): boolean => {
    if (skipped.some((id) => covers(id, check))) return false;
    if (wanted.includes(check.id)) return true;
    if (check.level > level || (check.manual && !includeManual)) return false;
    return wanted.length === 0 || wanted.some((id) => covers(id, check));
  };
  const checks = registry.filter(isSelected);
  if (checks.length === 0) {
    throw new UsageError('No check is selected. Widen --check, --skip or --level, or add --include-manual.');
  }
  const leftOut = registry.filter((check) => !checks.includes(check));
  return {
    level,
    includeManual,
    checks,
    required: checks.map(({ id }) => id).filter((id) => wanted.includes(id)),
    leftOut: leftOut.map(({ id }) => id),
    notRun: LEVELS.map((each) => notRunAt(each, leftOut)),
  };
}

function notRunAt(level: Level, leftOut: Check[]): NotRun {
  const atLevel = leftOut.filter((check) => check.level === level);
  const manual = atLevel.filter((check) => check.manual).length;
  return { level, manual, automated: atLevel.length - manual };
}
