import { UsageError } from '../model/errors.ts';

/** The stdio command, if there is one. A stray word before `--` must never be started as a program. */
export function commandAfterDashes(words: string[], args: readonly string[]): string[] | undefined {
  const separator = args.indexOf('--');
  if (words.length !== (separator < 0 ? 0 : args.length - separator - 1)) {
    throw new UsageError('Unexpected argument. Name a URL with --url, or put a command after --.');
  }
  if (words[0] === '') throw new UsageError('The command after -- is empty.');
  return words.length > 0 ? words : undefined;
}
