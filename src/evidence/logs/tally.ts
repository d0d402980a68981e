import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';

const MAX_EXAMPLES = 5;
const MAX_KINDS = 12;

/** Counts records, and keeps the places of the first few. */
export class Tally {
  count = 0;
  readonly examples: Evidence[] = [];
  readonly #kinds = new Map<string, number>();

  /** `summary` is in our own words, one of a few. */
  add({ file, line }: { file: string; line: number }, summary: string): void {
    this.count += 1;
    const earlier = this.#kinds.get(summary);
    if (earlier === undefined && this.#kinds.size >= MAX_KINDS) return;
    this.#kinds.set(summary, (earlier ?? 0) + 1);
    if (earlier === undefined || this.examples.length < MAX_EXAMPLES) this.examples.push(inFile(file, line, summary));
  }

  addAll(other: Tally): void {
    this.count += other.count;
    for (const [summary, times] of other.#kinds) this.#kinds.set(summary, (this.#kinds.get(summary) ?? 0) + times);
    this.examples.push(...other.examples.slice(0, Math.max(1, MAX_EXAMPLES - this.examples.length)));
  }

  /** "2 have no time". */
  get description(): string {
    return `${this.count} ${this.count === 1 ? 'has' : 'have'} ${this.kinds}`;
  }

  /** "no time (3), no event type (1)". */
  get kinds(): string {
    const all = [...this.#kinds];
    return all.map(([summary, times]) => (all.length > 1 ? `${summary} (${times})` : summary)).join(', ');
  }
}
