/** A log tool exports the newest record first. Read as it stands, such a file has each run before its approval. */
import { undecided, type Verdict } from '../../model/verdict.ts';
import type { ReadLog } from './reading.ts';

export class Chronology {
  #last: number | undefined;
  /** Steps back in time, less the steps forward. Writers whose clocks differ cause only a few of the first. */
  #backwards = 0;

  add(ms: number | undefined): void {
    if (ms === undefined) return;
    this.#backwards += Math.sign((this.#last ?? ms) - ms);
    this.#last = ms;
  }

  get isReversed(): boolean {
    return this.#backwards > 0;
  }

  /** The verdict of an assertion about order, if the log cannot show any. */
  doubtAbout({ role, searched }: ReadLog): Verdict | undefined {
    if (!this.isReversed) return undefined;
    return undecided(`The ${role} runs newest first.`, `a ${role} with the oldest record first`, ...searched);
  }
}
