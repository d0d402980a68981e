/** Sizes, durations and amounts as configs spell them. The usual libraries guess, and one reads "10m" as 10 bytes. */

const MILLISECONDS: [RegExp, number][] = [
  [/^(?:ms|millis|milliseconds?)$/, 1],
  [/^(?:s|secs?|seconds?)$/, 1000],
  [/^(?:m|mins?|minutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, 86_400_000],
  [/^(?:w|weeks?)$/, 604_800_000],
  [/^(?:y|years?)$/, 31_536_000_000],
];
const PART = /(\d+(?:\.\d+)?) ?([a-z]+) ?/g;
const ISO_DURATION = /^p(\d+[wd])?(?:t(.+))?$/;

function unitOf(word: string): number | undefined {
  return MILLISECONDS.find(([name]) => name.test(word))?.[1];
}

export type DurationUnit = 'milliseconds' | 'seconds';

/** A setting in milliseconds. A plain number is in the unit that ends its key, as in `ttlMs` or `TTL_HOURS`, if any. */
export function durationOf(value: unknown, key: string, usualUnit: DurationUnit): number | undefined {
  const lastWord = lastWordOf(key);
  // `intervalMin` may be in minutes, or the least interval.
  const perPlainNumber = lastWord === 'min' ? NaN : (unitOf(lastWord) ?? unitOf(usualUnit) ?? 1);
  const total = millisecondsOf(value, perPlainNumber);
  return Number.isNaN(total) ? undefined : total;
}

function lastWordOf(key: string): string {
  return (key.split(/[-_.]|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/).at(-1) ?? '').toLowerCase();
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

const SIZE = /^(\d+(?:\.\d+)?) ?(?:([kmg])i?)?(?:b|bytes?)?$/i;
const SIZE_UNIT = /^([kmg])(?:i?b|(?:ilo|ega|iga)bytes)$/;

/**
 * `2048`, `"64kb"`, `"10m"` or `"1.5 MiB"`. A plain number is in the unit that ends its key, as in `maxBodyMb`, if any.
 * Units are powers of 1024, which gives a limit the benefit of the doubt.
 */
export function bytesOf(value: unknown, key = ''): number | undefined {
  if (typeof value !== 'number' && typeof value !== 'string') return undefined;
  const [written, number, prefix] = SIZE.exec(String(value).trim()) ?? [];
  if (number === undefined) return undefined;
  const unit = (written === number ? SIZE_UNIT.exec(lastWordOf(key.replace(/iB$/, 'b')))?.[1] : prefix) ?? '';
  return Number(number) * 1024 ** ['', 'k', 'm', 'g'].indexOf(unit.toLowerCase());
}

const COUNTED = String.raw`(?: ?(?:r|req|requests?|calls?|tokens?|rp[smhd]|tpm|qps))?`;
const AMOUNT = new RegExp(String.raw`^(\d+(?:\.\d+)?)(?: ?([km]))?${COUNTED}(?:(?: ?/ ?| per )\d* ?([a-z]+))?$`);

/** `32`, `"8k tokens"`, `"10r/s"` or `"100 per minute"`, as the number that is counted. */
export function amountOf(value: unknown): number | undefined {
  if (typeof value !== 'number' && typeof value !== 'string') return undefined;
  const [, number, prefix = '', period] = AMOUNT.exec(String(value).trim().toLowerCase()) ?? [];
  if (number === undefined || (period !== undefined && period !== 'month' && !unitOf(period))) return undefined;
  return Number(number) * 1000 ** ['', 'k', 'm'].indexOf(prefix);
}
