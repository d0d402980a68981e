import type { ReadLog } from './reading.ts';
import type { LogRecord } from './record.ts';

/** Sees every record, the oldest file first. It must keep a bounded amount: counts and `Tally`s, not records. */
export interface Fold<T, Item = LogRecord> {
  add(item: Item): void;
  finish(log: ReadLog): T;
}

/** What a fold needs of a record, whichever server it is for: the record, a few short values, or nothing. */
export type Picker<Item = unknown> = (record: LogRecord) => Item | undefined;

/** A fold in a pass with others. If it throws, only its own assertions get the error. */
export class Run {
  #failure: { error: unknown } | undefined;

  constructor(
    private readonly fold: Fold<unknown, unknown>,
    private readonly pick?: Picker,
  ) {}

  addAll(records: LogRecord[]): void {
    const { pick } = this;
    try {
      this.addPicked(pick ? records.map(pick).filter((item) => item !== undefined) : records);
    } catch (error) {
      this.#failure ??= { error };
    }
  }

  addPicked(items: readonly unknown[]): void {
    if (this.#failure) return;
    const { fold } = this;
    try {
      for (const item of items) fold.add(item);
    } catch (error) {
      this.#failure = { error };
    }
  }

  finish(log: ReadLog): unknown {
    if (this.#failure) throw this.#failure.error;
    return this.fold.finish(log);
  }
}
