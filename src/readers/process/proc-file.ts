import { readFile, readlink } from 'node:fs/promises';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { observed } from '../../model/verdict.ts';
import type { Fact } from '../confinement/model.ts';

/** A fact from /proc. It is an observation, not a file that a report could link to. */
export function seenAt<Value>(value: Value | undefined, summary: string): Fact<Value> {
  return { value, evidence: observed(summary) };
}

export function unreadable(path: string): Fact<never> {
  return seenAt<never>(undefined, `${path} cannot be read by this account`);
}

export function textAt(path: string): Promise<string | undefined> {
  return readFile(path, 'utf8').catch(rethrowIfOutOfDescriptors);
}

export function linkAt(path: string): Promise<string | undefined> {
  return readlink(path).catch(() => undefined);
}

/** The rows of a table with columns apart by spaces. */
export function rowsOf(text: string): string[][] {
  return text
    .split('\n')
    .filter((line) => line.trim() !== '')
    .map((line) => line.trim().split(/\s+/));
}
