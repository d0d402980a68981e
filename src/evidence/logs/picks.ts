import { LogRecord } from './record.ts';

/** What V8 takes, roughly. A record holds its text, its data and its fields. */
const BYTES = { item: 200, record: 2200, character: 4 };

/** What a fold needs of a record, whichever server it is for: the record, a few short values, or nothing. */
export type Picker<Item = unknown> = (record: LogRecord) => Item | undefined;

/** Keeps what a picker picks, for as long as it fits into a budget that it shares with others. */
export class Picks {
  /** Undefined once they do not fit. */
  items: unknown[] | undefined = [];
  #bytes = 0;

  constructor(
    private readonly pick: Picker,
    private readonly room: { bytes: number },
  ) {}

  addAll(records: LogRecord[]): void {
    try {
      for (const record of records) if (this.items) this.#add(this.pick(record));
    } catch {
      // Each server's own reading meets the same error, and reports it.
      this.#giveUp();
    }
  }

  #add(item: unknown): void {
    if (item === undefined) return;
    const isRecord = item instanceof LogRecord;
    const bytes = isRecord ? BYTES.record + BYTES.character * item.text.length : BYTES.item;
    if (bytes > this.room.bytes) return this.#giveUp();
    this.room.bytes -= bytes;
    this.#bytes += bytes;
    this.items?.push(isRecord ? item.copy() : item);
  }

  #giveUp(): void {
    this.room.bytes += this.#bytes;
    this.items = undefined;
  }
}
