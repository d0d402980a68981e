/**
 * One reading of a host log for all the servers that name it. No probe leaves a record there, so it need not wait for
 * any. A fold that is the same for all of them runs once. For the others, what they pick is kept and played again.
 */
import { getHeapStatistics } from 'node:v8';
import type { Scan, Source } from '../../define/source.ts';
import { oncePer } from '../../model/lookup.ts';
import { type Picker, Run } from './fold.ts';
import type { Log } from './log.ts';
import { type Reading, type RecordTaker, readAll } from './reading.ts';
import { LogRecord } from './record.ts';

/** Of the heap, for all the logs of a run. A fold whose picks do not fit has the log read again for each server that needs it. */
const KEPT_SHARE = 1 / 4;
/** What V8 takes, roughly. A record holds its text, its data and its fields. */
const BYTES = { item: 200, record: 1500, character: 4 };

export interface DeclaredFold {
  log: Source<Log>;
  pick?: Picker;
  isSameForAll: boolean;
  start(scan: Scan, log: Log): Promise<Run>;
}

interface SharedPass {
  reading: Reading;
  /** The way to this server's result; undefined if it has to read the log itself. */
  finisherOf(fold: DeclaredFold, scan: Scan): Promise<(() => unknown) | undefined>;
}

class Picks implements RecordTaker {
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

/** Undefined if no other server names this log. The first server to ask does the reading, for every declared fold. */
export function sharedPass(log: Log, folds: DeclaredFold[], scan: Scan): Promise<SharedPass> | undefined {
  const { shared, sharedHostLog } = scan.target;
  if (sharedHostLog === undefined) return undefined;
  return shared.once(['host log', sharedHostLog], async (): Promise<SharedPass> => {
    const room = shared.once(['room for host logs'], () => ({
      bytes: getHeapStatistics().heap_size_limit * KEPT_SHARE,
    }));
    const takers = new Map<DeclaredFold, Run | Picks>();
    const picksOf = oncePer((pick: Picker) => new Picks(pick, room));
    for (const fold of folds) {
      if (fold.isSameForAll) takers.set(fold, await fold.start(scan, log));
      else if (fold.pick) takers.set(fold, picksOf(fold.pick));
    }
    const reading = await readAll(log, {}, [...new Set(takers.values())], scan);
    return {
      reading,
      async finisherOf(fold, asking) {
        const taker = takers.get(fold);
        if (taker instanceof Run) return () => taker.finish(reading.read);
        if (!taker?.items) return undefined;
        const run = await fold.start(asking, log);
        run.addPicked(taker.items);
        return () => run.finish(reading.read);
      },
    };
  });
}
