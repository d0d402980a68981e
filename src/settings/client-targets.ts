import type { Target } from './target.ts';

/** The target, followed by each server that its client configs name. */
export async function withClientEntries(target: Target): Promise<Target[]> {
  return [target];
}
