/** Whether the order in which a log is read is the order of its decisions and of what they allow. */
import { undecided, type Verdict } from '../../model/verdict.ts';
import type { ReadLog } from './reading.ts';

const MAX_SUBJECTS = 50_000;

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
  /** By tool or request: when its first decision, and the first record without one, are stamped. */
  readonly #firsts = new Map<string, { decided?: number; other?: number }>();
  #hasLateDecision = false;

  /**
   * `subject` is the server and its tool or request.
   * True if the record is stamped before the first decision above it.
   */
  add(file: string, ms: number | undefined, hasDecision: boolean, subject: unknown[]): boolean {
    if (ms === undefined) return false;
    this.#addToFile(file, ms, hasDecision);
    const key = subject.join('\n');
    const first = this.#firsts.get(key) ?? {};
    if (this.#firsts.size < MAX_SUBJECTS) this.#firsts.set(key, first);
    if (!hasDecision) {
      first.other ??= ms;
      return ms < (first.decided ?? ms);
    }
    this.#hasLateDecision ||= first.decided === undefined && ms < (first.other ?? ms);
    first.decided ??= ms;
    return false;
  }

  #addToFile(file: string, ms: number, hasDecision: boolean): void {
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
    return this.#isSplit || this.#isReversed || this.#hasLateDecision;
  }

  /** The verdict of an assertion about order, if the log cannot show any. */
  doubtAbout({ role, searched }: ReadLog): Verdict | undefined {
    if (!this.hidesOrder) return undefined;
    const disorder = this.#isReversed ? 'runs newest first' : 'has a decision below a later record of its subject';
    const flaw = this.#isSplit ? 'keeps its decisions in a separate file' : disorder;
    return undecided(`The ${role} ${flaw}.`, `a ${role} in one file, with the oldest record first`, ...searched);
  }
}
