/** The parts of a text that are to be hidden. */

import { fitsPattern } from '../model/words.ts';

export const HIDDEN = '[redacted]';

export interface Span {
  start: number;
  end: number;
  /** What stands in its place, if not `HIDDEN`. */
  shown?: string;
}

export function spanOf({ index, value }: { index: number; value: string }): Span {
  return { start: index, end: index + value.length };
}

/**
 * Every rule looks at the original text, and overlapping spans become one. Replacing rule by rule would let one rule
 * take away the prefix or the name by which another knows the rest.
 */
export function withoutSpans(text: string, spans: Span[]): string {
  if (spans.length === 0) return text;
  const merged: Span[] = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    const last = merged.at(-1);
    if (!last || span.start >= last.end) merged.push({ ...span });
    else if (span.end > last.end) Object.assign(last, { end: span.end, shown: undefined });
  }
  const parts = merged.map(({ start, shown = HIDDEN }, at) => text.slice(merged[at - 1]?.end ?? 0, start) + shown);
  return parts.join('') + text.slice(merged.at(-1)?.end);
}

/** Whether `shown` is what hiding parts of `text` could have left of it. */
export function isHiddenFormOf(shown: string, text: string): boolean {
  return shown.includes(HIDDEN) && fitsPattern(text, shown, HIDDEN);
}
