import { getSystemErrorMap } from 'node:util';
import { messageOf } from './words.ts';

/** The system's own words, such as "no space left on device". */
export function causeOf(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}
