import type { Span } from './spans.ts';

/** A server may echo only part of a secret, so a long one is known by overlapping windows of this length. */
const WINDOW = 14;
const START = 4;
const CUT = '…';

/** How far apart a value's windows lie. All of a value is always found, and any part as long as a window and a step. */
export const STEP = { fine: 3, coarse: 7, whole: WINDOW };

function hashOfStart(text: string, at: number): number {
  let hash = 0;
  for (let index = at; index < at + START; index += 1) hash = (hash * 131 + text.charCodeAt(index)) & 0x3fffffff;
  return hash;
}

/** Finds any number of values in a text, in a time that depends on the length of the text alone. */
export class KnownValues {
  /** Each window, and what is shown in place of its value. */
  readonly #windows = new Map<string, string | undefined>();
  /** The lengths of the windows that start alike, as bits. It spares most places of a text a look-up by string. */
  readonly #lengthsByStart = new Map<number, number>();
  #lengthsBelowStart = 0;

  get size(): number {
    return this.#windows.size;
  }

  add(value: string, step: number, shown?: string): void {
    for (let start = 0; start + WINDOW < value.length; start += step) {
      this.#addWindow(value.slice(start, start + WINDOW), shown);
    }
    this.#addWindow(value.slice(-WINDOW), shown);
  }

  /** What is left of a value when a message is cut short within its first window. */
  addCutStarts(value: string): void {
    for (let length = START; length < Math.min(value.length, WINDOW); length += 1) {
      this.#addWindow(value.slice(0, length) + CUT);
    }
  }

  #addWindow(window: string, shown?: string): void {
    if (window === '' || (shown !== undefined && this.#windows.has(window))) return;
    this.#windows.set(window, shown);
    const bit = 1 << window.length;
    if (window.length < START) {
      this.#lengthsBelowStart |= bit;
    } else {
      const hash = hashOfStart(window, 0);
      this.#lengthsByStart.set(hash, (this.#lengthsByStart.get(hash) ?? 0) | bit);
    }
  }

  /** In order, and without overlaps. */
  spansIn(text: string): Span[] {
    const spans: Span[] = [];
    if (this.size === 0) return spans;
    for (let start = 0; start < text.length; start += 1) {
      const longer = start + START <= text.length ? this.#lengthsByStart.get(hashOfStart(text, start)) : 0;
      const lengths = (longer ?? 0) | this.#lengthsBelowStart;
      const window = lengths === 0 ? undefined : this.#longestWindowAt(text, start, lengths);
      if (window === undefined) continue;
      const [end, shown, last] = [start + window.length, this.#windows.get(window), spans.at(-1)];
      // The windows of the coarsest step only touch.
      if (!last || start > last.end) spans.push({ start, end, shown });
      else if (end > last.end) Object.assign(last, { end, shown: shown && last.shown });
    }
    return spans;
  }

  #longestWindowAt(text: string, start: number, lengths: number): string | undefined {
    for (let length = Math.min(WINDOW, text.length - start); length > 0; length -= 1) {
      const window = lengths & (1 << length) ? text.slice(start, start + length) : '';
      if (this.#windows.has(window)) return window;
    }
    return undefined;
  }
}
