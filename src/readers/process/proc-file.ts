import { readFile, readlink } from 'node:fs/promises';
import { posix } from 'node:path';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { observed } from '../../model/verdict.ts';
import type { Fact } from '../confinement/model.ts';

const MAX_LINKS = 40;

/** A fact from /proc. It is an observation, not a file that a report could link to. */
export function seenAt<Value>(value: Value | undefined, summary: string): Fact<Value> {
  return { value, evidence: observed(summary) };
}

export function notShown(reason: string): Fact<never> {
  return seenAt<never>(undefined, reason);
}

export function unreadable(path: string): Fact<never> {
  return notShown(`${path} cannot be read by this account`);
}

export function textAt(path: string): Promise<string | undefined> {
  return readFile(path, 'utf8').catch(rethrowIfOutOfDescriptors);
}

export function linkAt(path: string): Promise<string | undefined> {
  return readlink(path).catch(() => undefined);
}

/** The rows of a table whose columns are separated by white space. */
export function rowsOf(text: string): string[][] {
  const lines = text.split('\n').map((line) => line.trim());
  return lines.filter(Boolean).map((line) => line.split(/\s+/));
}

/** The path with its symbolic links followed as the process would follow them: an absolute one starts at its root. */
export async function resolveInside(pid: number, path: string): Promise<string> {
  const remaining = path.split('/');
  let resolved = '/';
  for (let links = 0, step = remaining.shift(); step !== undefined; step = remaining.shift()) {
    const next = posix.join(resolved, step);
    const target = next === '/' ? undefined : await linkAt(`/proc/${pid}/root${next}`);
    if (target === undefined) {
      resolved = next;
      continue;
    }
    links += 1;
    if (links > MAX_LINKS) throw new Error('too many symbolic links');
    if (target.startsWith('/')) resolved = '/';
    remaining.unshift(...target.split('/'));
  }
  return resolved;
}
