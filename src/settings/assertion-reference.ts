import { closest } from 'fastest-levenshtein';
import { UsageError } from '../model/errors.ts';
import { bareId } from '../model/results.ts';
import type { KeyDefinitions } from './key-groups.ts';

export interface Placed {
  file: string;
  line: number;
}

export interface AssertionReference {
  check: string;
  assertion: string;
}

/** What the settings need to know of the checks. */
export type Registry = readonly {
  id: string;
  keys?: { definitions: KeyDefinitions };
  assertions: Record<string, { approvesBaseline?: true }>;
}[];

/** The entry with its ids in their usual spelling. A misspelt id would silently do nothing, so it is an error. */
export function resolveAssertion<Entry extends Placed & { check: string; assertion?: string }>(
  entry: Entry,
  registry: Registry,
): Entry {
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

export function baselineApprovalIn(registry: Registry): AssertionReference | undefined {
  for (const { id, assertions } of registry) {
    const assertion = Object.keys(assertions).find((name) => assertions[name]?.approvesBaseline);
    if (assertion) return { check: id, assertion };
  }
  return undefined;
}
