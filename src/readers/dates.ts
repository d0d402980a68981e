const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const DAY_MS = 86_400_000;

/** Days are compared in UTC, so that a file means the same on every machine. */
export function today(): string {
  return daysFromNow(0);
}

export function daysFromNow(days: number): string {
  return new Date(Date.now() + days * DAY_MS).toISOString().slice(0, 10);
}

function isoDay(year = '', month = '', day = ''): string | undefined {
  const monthNumber = /^\d/.test(month) ? Number(month) : MONTHS.findIndex((name) => name.startsWith(month)) + 1;
  const text = `${year}-${String(monthNumber).padStart(2, '0')}-${day.padStart(2, '0')}`;
  const date = new Date(text);
  return !Number.isNaN(date.getTime()) && date.toISOString().startsWith(text) ? text : undefined;
}

/** Every day that the text could mean, as YYYY-MM-DD: none if it is no date, two for the likes of 01/02/2027. */
export function readingsOfDate(written: string): string[] {
  const text = written
    .trim()
    .toLowerCase()
    .replace(/[t ]\d{1,2}:\d\d.*$/, '')
    .replace(/^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /, '')
    .replace(/(?<=\d)(?:st|nd|rd|th)\b/, '')
    .replace(/^(\d{4})(\d\d)(\d\d)$/, '$1-$2-$3');
  const [first = '', second = '', third = '', extra] = text.split(/[-/., ]+/);
  const isYearFirst = /^\d{4}$/.test(first);
  if (extra || !(isYearFirst || /^\d{4}$/.test(third))) return [];
  const readings = isYearFirst
    ? [isoDay(first, second, third)]
    : [isoDay(third, second, first), isoDay(third, first, second)];
  return [...new Set(readings.filter((day) => day !== undefined))];
}
