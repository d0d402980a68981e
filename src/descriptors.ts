/** Running out of file descriptors is the scanner's own limit. It says nothing about a server or a file. */

export const OUT_OF_DESCRIPTORS =
  'the scanner ran out of file descriptors; raise its limit with `ulimit -n`, or lower --concurrency';

export function isOutOfDescriptors(error: unknown): boolean {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return code === 'EMFILE' || code === 'ENFILE';
}

/** For a `catch` that takes an error to mean "absent" or "unreadable", which this one does not. */
export function rethrowIfOutOfDescriptors(error: unknown): undefined {
  if (isOutOfDescriptors(error)) throw error;
  return undefined;
}
