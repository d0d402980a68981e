/**
 * Files and folders that must not outlive the process, however it exits. They are created synchronously, so that
 * none can appear after the exit handler has run.
 */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const existing = new Set<string>();

process.on('exit', () => {
  for (const path of existing) {
    try {
      removeTemporary(path);
    } catch {
      // The others must still go, and so must the started servers.
    }
  }
});

/** An empty file. Open it with `r+`, which never creates it again. */
export function createTemporaryFile(path: string): void {
  writeFileSync(path, '', { flag: 'wx' });
  existing.add(path);
}

export function createTemporaryFolder(prefix: string): string {
  const path = mkdtempSync(join(tmpdir(), prefix));
  existing.add(path);
  return path;
}

export function removeTemporary(path: string): void {
  rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  existing.delete(path);
}
