export interface Instant {
  /** Whole milliseconds since the epoch. A time with no zone is read as UTC. */
  ms: number;
  /** What is left below the millisecond. */
  nanos: number;
  /** How it was written. A fraction of any length, and any zone, belong to one format. */
  format: 'ISO 8601' | 'basic ISO 8601' | 'ISO 8601 without a zone' | 'loose' | 'epoch';
  hasZone: boolean;
}

const EXTENDED = /^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?: ?(?:[Zz]|[+-]\d\d(?::?\d\d)?))?$/;
const BASIC = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d(?:\d\d)?)?)$/;
const EPOCH = /^\d{9,19}(?:\.\d+)?$/;
const ZERO = 48;
/** For a time that was never set, loggers write year 1, or the start of 1970 in their zone. */
const NEVER_SET = /^(?:0001|1969|1970)-?\d\d-?\d\d\D/;

/** Whether it could be a time in some format. `Invalid Date` could not. */
export function mayBeSetTime(value: unknown): boolean {
  const text = typeof value === 'string' ? value : JSON.stringify(value ?? null);
  return /[1-9]/.test(text) && !NEVER_SET.test(text);
}

/** Stricter than `Date.parse`, which takes February 30 and free text, and drops digits below the millisecond. */
export function parseTime(value: unknown): Instant | undefined {
  if (typeof value === 'number') return fromEpoch(value);
  if (typeof value !== 'string' || (value[0] !== '2' && NEVER_SET.test(value))) return undefined;
  if (EXTENDED.test(value)) return fromCalendar(value);
  if (EPOCH.test(value)) return fromEpoch(Number(value));
  const instant = BASIC.test(value) ? fromCalendar(value.replace(BASIC, '$1-$2-$3T$4:$5:$6')) : undefined;
  return instant && { ...instant, format: 'basic ISO 8601' };
}

/** Seconds, milliseconds, microseconds or nanoseconds: only one of them gives a date in our age. */
function fromEpoch(count: number): Instant | undefined {
  if (!(count >= 1e8 && count < 1e20)) return undefined;
  const exact = count < 1e11 ? count * 1e3 : count < 1e14 ? count : count < 1e17 ? count / 1e3 : count / 1e6;
  const ms = Math.floor(exact);
  return { ms, nanos: Math.round((exact - ms) * 1e6), format: 'epoch', hasZone: true };
}

function twoDigits(text: string, at: number): number {
  return (text.charCodeAt(at) - ZERO) * 10 + text.charCodeAt(at + 1) - ZERO;
}

/** A log's records come day by day. */
let lastDay = { date: -1, ms: Number.NaN };

/** NaN for a day that its month does not have. */
function startOfDay(text: string): number {
  const year = twoDigits(text, 0) * 100 + twoDigits(text, 2);
  const month = twoDigits(text, 5);
  const day = twoDigits(text, 8);
  const date = (year * 100 + month) * 100 + day;
  if (date !== lastDay.date) {
    const ms = Date.UTC(year, month - 1, day);
    lastDay = { date, ms: new Date(ms).getUTCMonth() === month - 1 ? ms : Number.NaN };
  }
  return lastDay.ms;
}

function fromCalendar(text: string): Instant | undefined {
  const hour = twoDigits(text, 11);
  const minute = twoDigits(text, 14);
  const second = twoDigits(text, 17);
  let at = 19;
  let fraction = 0;
  if (text[at] === '.' || text[at] === ',') {
    at += 1;
    for (let worth = 1e8; at < text.length; at += 1, worth = (worth / 10) | 0) {
      const digit = text.charCodeAt(at) - ZERO;
      if (digit < 0 || digit > 9) break;
      fraction += digit * worth;
    }
  }
  const hasZone = at < text.length;
  const offset = at + 2 < text.length ? minutesOfZone(text.slice(at).trim()) : 0;
  const ms = startOfDay(text) + ((hour * 60 + minute - offset) * 60 + second) * 1000 + Math.floor(fraction / 1e6);
  // The second may be a leap second.
  if (Number.isNaN(ms) || hour > 23 || minute > 59 || second > 60) return undefined;
  const isStrict = text[10] === 'T' && (!hasZone || (text[at] !== ' ' && text[at] !== 'z'));
  const format = isStrict ? (hasZone ? 'ISO 8601' : 'ISO 8601 without a zone') : 'loose';
  return { ms, nanos: fraction % 1e6, format, hasZone };
}

function minutesOfZone(zone: string): number {
  const hours = twoDigits(zone, 1);
  const minutes = zone.length > 3 ? twoDigits(zone, zone.length - 2) : 0;
  if (hours > 23 || minutes > 59) return Number.NaN;
  return (zone[0] === '-' ? -1 : 1) * (hours * 60 + minutes);
}
