/** One streaming reading of a log, for all the folds that the selected checks declare. */

import { getHeapStatistics } from 'node:v8';
import { type Gathered, type Needs, type Scan, type Source, source, sourcePerKey } from '../../define/source.ts';
import { UsageError } from '../../model/errors.ts';
import { oncePer } from '../../model/lookup.ts';
import { halt } from '../../model/verdict.ts';
import { reportIdleFilter } from './idle-filters.ts';
import { auditLog, hostLog, type Log } from './log.ts';
import { notOurLog, type ReadLog, readAll } from './reading.ts';
import { LogRecord } from './record.ts';
import { followed } from './search.ts';

/** The share of the heap for all picks. If those of a fold do not fit, each server reads the log itself. */
const HEAP_SHARE = 1 / 4;
/** What V8 takes, roughly. A record holds its text, its data and its fields. */
const BYTES = { item: 200, record: 2200, character: 4 };

/** What a fold needs of a record, whichever server it is for: the record, a few short values, or nothing. */
export type Picker<Item = unknown> = (record: LogRecord) => Item | undefined;

/** Sees every record, the oldest file first. It must keep a bounded amount: counts and `Tally`s, not records. */
export interface Fold<T, Item = LogRecord> {
  add(item: Item): void;
  /** The same as `add` for each, where that can be done faster. */
  addAll?(items: Item[]): void;
  /** For the audit log's records of other servers, which `add` never sees. They may show a breach, and pass nothing. */
  addForeign?(record: LogRecord): void;
  finish(log: ReadLog): T;
}

interface FoldDefinition<T, N extends Needs, Item> {
  needs?: N;
  /** A fold of the host log that has `needs` must have this too, so that servers can share the reading. */
  pick?: Picker<Item>;
  start(this: void, gathered: Gathered<N>, log: Log): Fold<T, Item>;
}

type DeclaredFold = FoldDefinition<unknown, Needs, unknown> & { log: Source<Log> };

const FOLDS = new Map<Source<unknown>, DeclaredFold>();

/**
 * A source that folds the records of a log. Declare it in `needs`: only planned folds join the reading.
 * Its own `needs` cannot include another fold of the same log.
 */
export function foldRecords<T, N extends Needs = Record<never, never>, Item = LogRecord>(
  log: Source<Log>,
  definition: FoldDefinition<T, N, Item>,
): Source<T> {
  const { needs, pick } = definition;
  if (log === hostLog && needs && !pick) throw new Error('a fold of the host log has needs and no pick');
  const folded: Source<T> = source({
    phase: 'after',
    needs: { ...needs, log },
    async collect(_, scan) {
      const finish = (await scan.get(finishersOf(log))).get(folded);
      if (!finish) throw new Error('a log fold was not declared in needs');
      return finish() as T;
    },
  });
  FOLDS.set(folded, { ...definition, log } as DeclaredFold);
  return folded;
}

function addEach(fold: Fold<unknown, unknown>, items: unknown[]): void {
  const add = fold.add.bind(fold);
  for (let index = 0; index < items.length; index += 1) add(items[index]);
}

/** A fold that shares its reading with others. If it throws, only its own assertions get the error. */
class Run {
  #failure: { error: unknown } | undefined;

  constructor(
    private readonly fold: Fold<unknown, unknown>,
    private readonly pick?: Picker,
  ) {}

  addAll(records: LogRecord[], foreign: LogRecord[]): void {
    if (this.#failure) return;
    const { fold, pick } = this;
    try {
      const items = pick ? records.map(pick).filter((item) => item !== undefined) : records;
      if (fold.addAll) fold.addAll(items);
      else addEach(fold, items);
      if (fold.addForeign) for (const record of foreign) fold.addForeign(record);
    } catch (error) {
      this.#failure = { error };
    }
  }

  finish(log: ReadLog): unknown {
    if (this.#failure) throw this.#failure.error;
    if (log.isAnotherServers && !this.fold.addForeign) halt(notOurLog(log));
    return this.fold.finish(log);
  }
}

/** Keeps what a picker picks, for as long as it fits into a budget that it shares with others. */
class Picks {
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

  replay(fold: Fold<unknown, unknown>, log: ReadLog): unknown {
    for (const item of this.items ?? []) fold.add(item);
    return fold.finish(log);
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

/** Reads a log, and gives for each planned fold the function that returns its result. */
const finishersOf = sourcePerKey((wanted: Source<Log>) =>
  source({
    phase: 'after',
    needs: { log: wanted },
    async collect({ log }, scan) {
      const shared = wanted === hostLog ? await sharedReading(log, scan) : undefined;
      const finishers = new Map<Source<unknown>, () => unknown>();
      const ownRuns = new Map<Source<unknown>, Run>();
      for (const [folded, fold] of FOLDS) {
        if (fold.log !== wanted || !scan.planned.has(folded)) continue;
        // A fold whose needs halt has settled its assertions already.
        const gathered = await scan.gather(fold.needs ?? {}).catch(() => undefined);
        if (!gathered) continue;
        const taker = shared?.takers.get(fold);
        if (shared && taker instanceof Run) finishers.set(folded, () => taker.finish(shared.read));
        else if (shared && taker instanceof Picks && taker.items)
          finishers.set(folded, () => taker.replay(fold.start(gathered, log), shared.read));
        else ownRuns.set(folded, new Run(fold.start(gathered, log), fold.pick));
      }
      const pipe = log.files.find(({ isPipe }) => isPipe)?.name;
      if (shared && ownRuns.size > 0 && pipe !== undefined) {
        throw UsageError.at(pipe, undefined, `the ${log.role} is too large to share from a pipe. Save it to a file.`);
      }
      const learned = wanted === auditLog ? await scan.get(followed) : {};
      const read =
        shared && ownRuns.size === 0 ? shared.read : await readAll(log, learned, [...ownRuns.values()], scan);
      for (const input of read.inputs) scan.addInput(input);
      for (const note of read.notes) scan.note(note);
      const hasFilters = Object.keys(log.mappings.filters).length > 0;
      const isOperatorsInput = wanted === hostLog || !scan.target.isAuditLogAdopted || hasFilters;
      if (isOperatorsInput) for (const clause of read.failures) scan.gaveNothing(clause);
      for (const filter of read.idleFilters) scan.onEnd(() => reportIdleFilter(filter, scan));
      for (const [folded, run] of ownRuns) finishers.set(folded, () => run.finish(read));
      return finishers;
    },
  }),
);

type Takers = Map<DeclaredFold, Run | Picks>;

/**
 * One reading of a host log for all the servers that name it; undefined if only one does. No probe leaves a record
 * there, so the first server to ask reads it, for every declared fold. A fold without needs is the same for all of
 * them and runs once. For the others, what they pick is kept and replayed.
 */
function sharedReading(log: Log, scan: Scan): Promise<{ read: ReadLog; takers: Takers }> | undefined {
  const { shared, sharedHostLog } = scan.target;
  if (sharedHostLog === undefined) return undefined;
  return shared.once(['host log', sharedHostLog], async () => {
    const room = shared.once(['log picks'], () => ({ bytes: getHeapStatistics().heap_size_limit * HEAP_SHARE }));
    const takers: Takers = new Map();
    const picksOf = oncePer((pick: Picker) => new Picks(pick, room));
    for (const fold of FOLDS.values()) {
      const { needs, pick, start } = fold;
      if (fold.log === hostLog) takers.set(fold, needs && pick ? picksOf(pick) : new Run(start({}, log), pick));
    }
    return { takers, read: await readAll(log, {}, [...new Set(takers.values())], scan) };
  });
}
