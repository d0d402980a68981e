import { closest } from 'fastest-levenshtein';
import type { Check } from '../engine/check.ts';
import { bareId } from '../engine/selection.ts';
import { UsageError } from '../usage-error.ts';

export interface Placed {
  file: string;
  line: number;
}

interface RowReference extends Placed {
  check: string;
  assertion?: string;
}

/** The entry with its ids in their usual spelling. A misspelt id would silently do nothing, so it is an error. */
export function resolveRow<Entry extends RowReference>(entry: Entry, registry: readonly Check[]): Entry {
  const check = registry.find(({ id }) => id === bareId(entry.check));
  if (!check) throw UsageError.at(entry.file, entry.line, `no check "${entry.check}". See "tmaegis rules list".`);
  const assertion = entry.assertion?.toLowerCase();
  const known = Object.keys(check.assertions);
  if (assertion !== undefined && !known.includes(assertion)) {
    const message = `${check.id} has no assertion "${assertion}". Did you mean "${closest(assertion, known)}"?`;
    throw UsageError.at(entry.file, entry.line, message);
  }
  return { ...entry, check: check.id, assertion };
}
