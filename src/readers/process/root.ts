import { readlink } from 'node:fs/promises';
import { posix } from 'node:path';

const MAX_LINKS = 40;

/** The path with its symbolic links followed as the process would follow them: an absolute one starts at its root. */
export async function resolveInside(pid: number, path: string): Promise<string> {
  const remaining = path.split('/');
  let resolved = '/';
  for (let links = 0, step = remaining.shift(); step !== undefined; step = remaining.shift()) {
    const next = posix.join(resolved, step);
    const target = next === '/' ? undefined : await readlink(`/proc/${pid}/root${next}`).catch(() => undefined);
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

/** Where we find the file that the process knows under this path. */
export async function pathInside(pid: number, path: string): Promise<string> {
  return `/proc/${pid}/root${await resolveInside(pid, path)}`;
}
