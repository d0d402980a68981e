/** Whether the order in which a log is read is the order of its decisions and of what they allow. */
import { undecided, type Verdict } from '../../model/verdict.ts';
import type { ReadLog } from './reading.ts';

interface Span {
  from: number;
  to: number;
  hasDecision: boolean;
}

export class Chronology {
  #last: number | undefined;
  /** Steps back in time, less the steps forward. Writers whose clocks differ cause only a few of the first. */
  #backwards = 0;
  readonly #files = new Map<string, Span>();

  add(file: string, ms: number | undefined, hasDecision: boolean): void {
    if (ms === undefined) return;
    this.#backwards += Math.sign((this.#last ?? ms) - ms);
    this.#last = ms;
    const span = this.#files.get(file) ?? { from: ms, to: ms, hasDecision };
    span.from = Math.min(span.from, ms);
    span.to = Math.max(span.to, ms);
    span.hasDecision ||= hasDecision;
    this.#files.set(file, span);
  }

  /** A log tool exports the newest record first. Read as it stands, such a file has each run before its approval. */
  get #isReversed(): boolean {
    return this.#backwards > 0;
  }

  /** Files are read one after the other, so decisions in a file of their own seem to come before every run. */
  get #isSplit(): boolean {
    const spans = [...this.#files.values()];
    const deciding = spans.filter(({ hasDecision }) => hasDecision);
    return spans.some((span) => !span.hasDecision && deciding.some(({ from, to }) => from < span.to && span.from < to));
  }

  get hidesOrder(): boolean {
    return this.#isSplit || this.#isReversed;
  }

  /** The verdict of an assertion about order, if the log cannot show any. */
  doubtAbout({ role, searched }: ReadLog): Verdict | undefined {
    if (!this.hidesOrder) return undefined;
    const flaw = this.#isSplit ? 'keeps its decisions in a separate file' : 'runs newest first';
    return undecided(`The ${role} ${flaw}.`, `a ${role} in one file, with the oldest record first`, ...searched);
  }
}
