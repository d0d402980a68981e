/** Parsers for option values. An unset shell variable must not quietly turn an option off, so empty is an error. */
import { InvalidArgumentError } from 'commander';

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
