import type { Level } from '../report/model.ts';
import { UsageError } from '../usage-error.ts';
import type { Check } from './check.ts';

export interface SelectionOptions {
  check?: string[];
  skip?: string[];
  level: Level;
  includeManual: boolean;
}

export interface Selection {
  checks: Check[];
  /** Those named by their full id. */
  required: string[];
  leftOut: string[];
}

/** `TMA-MCP-7.1.2` and `7.1.2` name the same check. */
export function bareId(written: string): string {
  return written.trim().replace(/^tma-mcp-/i, '');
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
  const wanted = knownIds(registry, '--check', options.check);
  const skipped = knownIds(registry, '--skip', options.skip);
  const isSelected = (check: Check): boolean => {
    if (skipped.some((id) => covers(id, check))) return false;
    if (wanted.includes(check.id)) return true;
    if (check.level > options.level || (check.manual && !options.includeManual)) return false;
    return wanted.length === 0 || wanted.some((id) => covers(id, check));
  };
  const checks = registry.filter(isSelected);
  if (checks.length === 0) {
    throw new UsageError('No check is selected. Widen --check, --skip or --level, or add --include-manual.');
  }
  return {
    checks,
    required: checks.map(({ id }) => id).filter((id) => wanted.includes(id)),
    leftOut: registry.filter((check) => !checks.includes(check)).map(({ id }) => id),
  };
}
