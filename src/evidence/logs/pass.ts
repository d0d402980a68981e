/** One streaming pass over a log, for all the folds that the selected checks declare. */
import { createHash } from 'node:crypto';
import { count, type Gathered, inFile, type Needs, type Scan, type Source, source, sourcePerKey } from '../../check.ts';
import type { Evidence } from '../../report/model.ts';
import { cannotRead } from '../../settings/files.ts';
import { UsageError } from '../../usage-error.ts';
import { followed } from './follow.ts';
import { MAX_LINE_MIB } from './lines.ts';
import { auditLog, type Log } from './log.ts';
import { type Chunk, gunzipped, type LogFile } from './log-file.ts';
import { Interpreter, type Learned, LogParser } from './parser.ts';
import type { LogRecord } from './record.ts';

/** A log that has been read to its end. */
export interface ReadLog extends Log {
  records: number;
  /** Lines that are not JSON records, those of them that look like one, and lines over the limit. */
  unparsed: Lines;
  damaged: Lines;
  overlong: Lines;
  /** It grew during the scan, or the operator declares it live. */
  isLive: boolean;
  learned: Learned;
  /** When the reading ended, in milliseconds since the epoch. */
  readAt: number;
  /** One item for each file, with its number of records. */
  searched: Evidence[];
}

interface Lines {
  count: number;
  examples: Evidence[];
}

/** Sees every record, the oldest file first. It must keep a bounded amount: counts and `Tally`s, not records. */
export interface Fold<T> {
  add(record: LogRecord): void;
  finish(log: ReadLog): T;
}

interface Planned {
  log: Source<Log>;
  start(scan: Scan, log: Log): Promise<Fold<unknown>>;
}

/** A fold in the shared pass. If it throws, only its own rows get the error. */
class Run {
  #failure: { error: unknown } | undefined;

  constructor(private readonly fold: Fold<unknown>) {}

  addAll(records: LogRecord[]): void {
    if (this.#failure) return;
    const { fold } = this;
    try {
      for (const record of records) fold.add(record);
    } catch (error) {
      this.#failure = { error };
    }
  }

  finish(log: ReadLog): unknown {
    if (this.#failure) throw this.#failure.error;
    return this.fold.finish(log);
  }
}

const FOLDS = new WeakMap<Source<unknown>, Planned>();

/**
 * A source that folds the records of a log. Declare it in `needs`: only planned folds join the pass.
 * Its own `needs` cannot include another fold of the same log.
 */
export function logFold<T, N extends Needs = Record<never, never>>(
  log: Source<Log>,
  { needs = {} as N, start }: { needs?: N; start(this: void, gathered: Gathered<N>, log: Log): Fold<T> },
): Source<T> {
  const folded: Source<T> = source({
    phase: 'after',
    needs: { ...needs, log },
    async collect(_, scan) {
      const { read, runs } = await scan.get(passOver(log));
      const run = runs.get(folded);
      if (!run) throw new Error('a log fold was not declared in needs');
      return run.finish(read) as T;
    },
  });
  FOLDS.set(folded, { log, start: async (scan, opened) => start(await scan.gather(needs), opened) });
  return folded;
}

const passOver = sourcePerKey((wanted: Source<Log>) =>
  source({
    phase: 'after',
    needs: { log: wanted },
    async collect({ log }, scan) {
      const runs = new Map<Source<unknown>, Run>();
      for (const item of scan.planned) {
        const planned = FOLDS.get(item);
        if (planned?.log !== wanted) continue;
        // A fold whose needs halt has settled its rows already.
        const isReady = await Promise.all(item.needs.map((need) => scan.get(need))).then(Boolean, () => false);
        if (isReady) runs.set(item, new Run(await planned.start(scan, log)));
      }
      const learned = wanted === auditLog ? await scan.get(followed) : {};
      return { runs, read: await readAll(log, learned, [...runs.values()], scan) };
    },
  }),
);

async function readAll(log: Log, learned: Learned, runs: Run[], scan: Scan): Promise<ReadLog> {
  // Growth after the wait has ended does not count: the records that we waited for may be next.
  const isLive = scan.target.settings.declare?.liveLog ?? log.files.some(({ hasGrown }) => hasGrown);
  const interpreter = new Interpreter(log.mappings, learned);
  const parsers: LogParser[] = [];
  const searched: Evidence[] = [];
  let total = 0;
  for (const file of await oldestFirst(log, interpreter)) {
    const hash = createHash('sha256');
    const before = total;
    await file.refresh();
    for (const chunks of file.contents()) {
      const parser = new LogParser(file.name, interpreter);
      parsers.push(parser);
      for await (const records of recordsIn(file, log, parser, chunks, (bytes) => hash.update(bytes))) {
        scan.interrupt.throwIfAborted();
        total += records.length;
        for (const run of runs) run.addAll(records);
      }
    }
    scan.addInput({ role: log.role, path: file.name, sha256: hash.digest('hex') });
    searched.push(inFile(file.name, undefined, `${count(total - before, 'record')} read`));
    if (file.wasRotated) scan.note(`${file.name} was rotated during the scan.`);
  }
  const sum = (kind: 'unparsed' | 'damaged' | 'overlong'): Lines => ({
    count: parsers.reduce((lines, parser) => lines + parser[kind].count, 0),
    examples: parsers.flatMap((parser) => parser[kind].examples),
  });
  const [unparsed, damaged, overlong] = [sum('unparsed'), sum('damaged'), sum('overlong')];
  noteSkipped(scan, log, unparsed, 'that could not be read as JSON Lines in UTF-8');
  noteSkipped(scan, log, overlong, `over the limit of ${MAX_LINE_MIB} MiB`);
  return { ...log, records: total, unparsed, damaged, overlong, isLive, learned, readAt: Date.now(), searched };
}

function noteSkipped(scan: Scan, { role }: Log, { count: lines, examples: [first] }: Lines, why: string): void {
  if (first) scan.note(`The ${role} has ${count(lines, 'line')} ${why}, the first at ${first.file}:${first.line}.`);
}

async function* recordsIn(
  file: LogFile,
  { role }: Log,
  parser: LogParser,
  chunks: AsyncIterable<Chunk>,
  onBytes?: (bytes: Buffer) => void,
): AsyncGenerator<LogRecord[]> {
  async function* stored(): AsyncGenerator<Chunk> {
    for await (const chunk of chunks) {
      onBytes?.(chunk.bytes);
      yield chunk;
    }
  }
  let isFresh = false;
  try {
    for await (const chunk of file.isGzip ? gunzipped(stored()) : stored()) {
      isFresh = chunk.isFresh;
      yield parser.push(chunk.bytes, isFresh);
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code?.startsWith('Z_'))
      throw UsageError.at(file.name, undefined, `the ${role} is a damaged gzip file: ${message}.`);
    throw code ? cannotRead(file.name, role, error) : error;
  }
  yield parser.end(isFresh);
}

/** By the first time in each: the names and dates of rotated files do not survive a copy. Files with none come last. */
async function oldestFirst(log: Log, interpreter: Interpreter): Promise<LogFile[]> {
  if (log.files.length === 1) return log.files;
  const starts = new Map<LogFile, number>();
  for (const file of log.files) {
    const [chunks] = file.isPipe ? [] : file.contents();
    if (!chunks) continue;
    for await (const records of recordsIn(file, log, new LogParser(file.name, interpreter), chunks)) {
      const first = records.find(({ instant }) => instant)?.instant;
      if (first) starts.set(file, first.ms);
      if (records.length > 0) break;
    }
  }
  const startOf = (file: LogFile): number => starts.get(file) ?? Number.MAX_SAFE_INTEGER;
  return log.files.toSorted((a, b) => startOf(a) - startOf(b));
}
