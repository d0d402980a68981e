import type { Lockfile } from '../../readers/lockfiles/index.ts';

export type { Lockfile };

/** The parsers are loaded only for a scan that has an install to read. */
export async function lockfilesIn(folder: string): Promise<Lockfile[]> {
  return (await import('../../readers/lockfiles/index.ts')).readLockfilesIn(folder);
}
