/**
 * Reading, changing and writing a user's file while other runs do the same.
 *
 * The lock is the run's own draft, beside the real file: a run holds it while no other draft for that file exists.
 * Breaking a lock means deleting that draft, which its owner then cannot rename. So a run that was wrongly taken for
 * dead overwrites nothing, and starts again.
 */
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cannotWrite, realPathOf, replaceWithDraft } from './atomic-write.ts';
import { createTemporaryFile, removeTemporary } from './temporary.ts';

/** How long one holder is waited for, if nothing shows that it is dead. */
const LONGEST_WAIT_MS = 30_000;
const LONGEST_PAUSE_MS = 100;

/** `change` reads the file itself, and returns its new text, or none to leave it alone. It may be called again. */
export async function updateFile<Change extends { text?: string }>(
  path: string,
  change: () => Promise<Change>,
  interrupt?: AbortSignal,
): Promise<Change> {
  try {
    for (let attempt = 0; ; attempt += 1) {
      const draft = await lock(realPathOf(path), attempt, interrupt);
      try {
        const changed = await change();
        if (changed.text !== undefined) await replaceWithDraft(path, draft, changed.text);
        return changed;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || existsSync(draft)) throw error;
      } finally {
        removeTemporary(draft);
      }
    }
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** A run whose lock was broken waits longer the next time, so that two slow runs cannot undo each other for ever. */
async function lock(file: string, attempt: number, interrupt?: AbortSignal): Promise<string> {
  const folder = dirname(file);
  const ofFile = `.tmaegis-${shortHash(basename(file).toLowerCase())}.`;
  const ofThisHost = `${ofFile}${shortHash(hostname())}.`;
  const own = `${ofThisHost}${process.pid}.${randomUUID()}.lock`;
  const others = (): string[] => readdirSync(folder).filter((name) => name.startsWith(ofFile) && name !== own);

  const firstSeen = new Map<string, number>();
  const isAbandoned = (name: string): boolean => {
    const since = firstSeen.get(name) ?? performance.now();
    firstSeen.set(name, since);
    if (performance.now() - since > LONGEST_WAIT_MS * 2 ** attempt) return true;
    // Two containers can share a host name and not see each other's processes, hence only on the first attempt.
    return attempt === 0 && name.startsWith(ofThisHost) && hasEnded(Number.parseInt(name.slice(ofThisHost.length)));
  };

  for (;;) {
    for (const name of others().filter(isAbandoned)) rmSync(join(folder, name), { force: true });
    if (others().length === 0) {
      createTemporaryFile(join(folder, own));
      // Of two runs that get here together, at least one sees the other.
      if (others().length === 0) return join(folder, own);
      removeTemporary(join(folder, own));
    }
    await sleep(Math.random() * LONGEST_PAUSE_MS, undefined, { signal: interrupt });
  }
}

function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}

function hasEnded(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
