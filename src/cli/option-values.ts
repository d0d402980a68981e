/** Parsers for option values. An unset shell variable must not quietly turn an option off, so empty is an error. */

import { InvalidArgumentError } from 'commander';
import { UsageError } from '../model/errors.ts';

export function nonEmpty(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('It is empty.');
  return value;
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, nonEmpty(value)];
}

export function commaList(value: string, earlier: string[] = []): string[] {
  const items = value.split(/[,\s]+/).filter(Boolean);
  return [...earlier, nonEmpty(items[0] ?? ''), ...items.slice(1)];
}

export function oneOf<const Word extends string>(...words: Word[]): (value: string) => Word {
  return (value) => {
    const word = words.find((candidate) => candidate === value.trim().toLowerCase());
    if (word === undefined) throw new InvalidArgumentError(`Use one of ${words.join(', ')}.`);
    return word;
  };
}

export function positiveInteger(value: string): number {
  if (!/^[1-9]\d{0,8}$/.test(value)) throw new InvalidArgumentError('Use a whole number above 0.');
  return Number(value);
}

export function seconds(value: string): number {
  if (!(Number(value) > 0 && Number(value) <= 86_400))
    throw new InvalidArgumentError('Use seconds, above 0 and up to 86400.');
  return Number(value);
}

export function shard(value: string): { index: number; total: number } {
  const [index = 0, total = 0] = /^(\d{1,5})\/(\d{1,5})$/.exec(value)?.slice(1).map(Number) ?? [];
  if (index < 1 || index > total) throw new InvalidArgumentError('Use I/N with I from 1 to N, such as 2/4.');
  return { index, total };
}

/** The stdio command, if there is one. A stray word before `--` must never be started as a program. */
export function commandAfterDashes(words: string[], args: readonly string[]): string[] | undefined {
  const separator = args.indexOf('--');
  if (words.length !== (separator < 0 ? 0 : args.length - separator - 1)) {
    throw new UsageError('Unexpected argument. Name a URL with --url, or put a command after --.');
  }
  if (words[0] === '') throw new UsageError('The command after -- is empty.');
  return words.length > 0 ? words : undefined;
}
