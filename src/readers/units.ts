/** Sizes and durations as configs spell them. The usual libraries guess, and one reads "10m" as 10 bytes. */
import type { ConfigValue } from './config.ts';

const MILLISECONDS: [RegExp, number][] = [
  [/^(?:ms|millis|milliseconds?)$/, 1],
  [/^(?:s|secs?|seconds?)$/, 1000],
  [/^(?:m|mins?|minutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, 86_400_000],
  [/^(?:w|weeks?)$/, 604_800_000],
];
const PART = /(\d+(?:\.\d+)?) ?([a-z]+) ?/g;
const ISO_DURATION = /^p(\d+[wd])?(?:t(.+))?$/;

function unitOf(word: string): number | undefined {
  return MILLISECONDS.find(([name]) => name.test(word))?.[1];
}

/** A setting in milliseconds. A plain number is in the unit that ends its key, as in `ttlMs` or `TTL_HOURS`, if any. */
export function durationOf({ value, key = '' }: ConfigValue, usualUnit: number): number | undefined {
  const lastWord = key.split(/[-_.]|(?<=[a-z])(?=[A-Z])/).at(-1) ?? '';
  // `intervalMin` may be the least interval.
  return millisecondsOf(value, (/^min$/i.test(lastWord) ? undefined : unitOf(lastWord.toLowerCase())) ?? usualUnit);
}

/** A setting such as `250`, `"2s"`, `"1h30m"` or `"PT24H"`, in milliseconds; undefined if it is none of these. */
export function millisecondsOf(value: unknown, millisecondsPerPlainNumber: number): number | undefined {
  if (typeof value !== 'number' && typeof value !== 'string') return undefined;
  const written = String(value).trim().toLowerCase().replace(ISO_DURATION, '$1$2');
  if (/^-?\d+(?:\.\d+)?$/.test(written)) return Number(written) * millisecondsPerPlainNumber;
  if (written === '' || written.length > 40 || written.replace(PART, '') !== '') return undefined;
  const total = [...written.matchAll(PART)].reduce(
    (sum, [, amount, unit = '']) => sum + Number(amount) * (unitOf(unit) ?? NaN),
    0,
  );
  return Number.isNaN(total) ? undefined : total;
}

/** `2048`, `"64kb"`, `"10m"` or `"1.5 MiB"`. Units are powers of 1024, which gives a limit the benefit of the doubt. */
export function bytesOf(value: unknown): number | undefined {
  if (typeof value !== 'number' && typeof value !== 'string') return undefined;
  const [, amount, prefix = ''] = /^(\d+(?:\.\d+)?) ?(?:([kmg])i?)?(?:b|bytes)?$/i.exec(String(value)) ?? [];
  return amount === undefined ? undefined : Number(amount) * 1024 ** ['', 'k', 'm', 'g'].indexOf(prefix.toLowerCase());
}
