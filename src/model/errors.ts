import { getSystemErrorMap } from 'node:util';

/** Wrong usage or a bad input: shown without a stack trace, exit 2. The message names the place and the fix. */
export class UsageError extends Error {
  override readonly name = 'UsageError';

  static at(file: string, line: number | undefined, message: string): UsageError {
    return new UsageError(`${file}${line === undefined ? '' : `:${line}`}: ${message}`);
  }
}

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

/** The system's own words, such as "no space left on device". */
export function causeOf(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}

export function messageOf(error: unknown): string {
  if (isOutOfDescriptors(error)) return OUT_OF_DESCRIPTORS;
  return error instanceof Error ? error.message : String(error);
}

/** Ctrl-C at a prompt. The terminal is in raw mode then, so it arrives as a key and not as a signal. */
export class Interrupted extends Error {}
