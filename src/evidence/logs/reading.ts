/** Reads the files of a log from start to end. */
import { createHash } from 'node:crypto';
import type { Scan } from '../../define/source.ts';
import { UsageError } from '../../model/errors.ts';
import type { Evidence, InputFile } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { count } from '../../model/words.ts';
import { cannotRead } from '../../readers/files.ts';
import { MAX_LINE_MIB } from '../../readers/logs/lines.ts';
import type { Chunk, LogFile } from '../../readers/logs/log-file.ts';
import type { Log } from './log.ts';
import { type Interpreter, interpreterOf, type Learned, LogParser } from './parser.ts';
import type { LogRecord } from './record.ts';
import type { Tally } from './tally.ts';

/** A log that has been read to its end. */
export interface ReadLog extends Log {
  records: number;
  /** Lines that are not JSON records, those of them that look like one, and lines over the limit. */
  unparsed: Lines;
  damaged: Lines;
  overlong: Lines;
  /** It grew during the scan, or the operator declares it live. */
  isLive: boolean;
  /** When the reading ended, in milliseconds since the epoch. */
  readAt: number;
  /** One item for each file, with its number of records. */
  searched: Evidence[];
  /** For the report of each server that rests on it. */
  inputs: InputFile[];
  notes: string[];
}

type Lines = Pick<Tally, 'count' | 'examples'>;

interface RecordTaker {
  addAll(records: LogRecord[]): void;
}

export async function readAll(log: Log, learned: Learned, runs: RecordTaker[], scan: Scan): Promise<ReadLog> {
  // Growth after the wait has ended does not count: the records that we waited for may be next.
  const isLive = scan.target.settings.declare?.liveLog ?? log.files.some(({ hasGrown }) => hasGrown);
  const interpreter = interpreterOf(log, learned);
  const parsers: LogParser[] = [];
  const searched: Evidence[] = [];
  const inputs: InputFile[] = [];
  const notes: string[] = [];
  let total = 0;
  for (const file of await oldestFirst(log, interpreter)) {
    const hash = createHash('sha256');
    const before = total;
    await file.refresh();
    for (const chunks of file.contents(hash)) {
      const parser = new LogParser(file.name, interpreter);
      parsers.push(parser);
      for await (const records of recordsIn(log, parser, chunks)) {
        scan.interrupt.throwIfAborted();
        total += records.length;
        for (const run of runs) run.addAll(records);
      }
    }
    inputs.push({ role: log.role, path: file.name, sha256: hash.digest('hex') });
    searched.push(inFile(file.name, undefined, `${count(total - before, 'record')} read`));
    if (file.wasRotated) notes.push(`${file.name} was rotated during the scan.`);
  }
  const skipped = (kind: 'unparsed' | 'damaged' | 'overlong'): Lines => ({
    count: parsers.reduce((lines, parser) => lines + parser[kind].count, 0),
    examples: parsers.flatMap((parser) => parser[kind].examples),
  });
  const lines = { unparsed: skipped('unparsed'), damaged: skipped('damaged'), overlong: skipped('overlong') };
  noteSkipped(notes, log, lines.unparsed, 'that could not be read as JSON Lines in UTF-8');
  noteSkipped(notes, log, lines.overlong, `over the limit of ${MAX_LINE_MIB} MiB`);
  return { ...log, ...lines, records: total, isLive, readAt: Date.now(), searched, inputs, notes };
}

function noteSkipped(notes: string[], { role }: Log, { count: lines, examples: [first] }: Lines, why: string): void {
  if (first) notes.push(`The ${role} has ${count(lines, 'line')} ${why}, the first at ${first.file}:${first.line}.`);
}

async function* recordsIn(log: Log, parser: LogParser, chunks: AsyncIterable<Chunk>): AsyncGenerator<LogRecord[]> {
  let isFresh = false;
  try {
    for await (const chunk of chunks) {
      isFresh = chunk.isFresh;
      yield parser.push(chunk.bytes, isFresh);
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code?.startsWith('Z_'))
      throw UsageError.at(parser.file, undefined, `the ${log.role} is a damaged gzip file: ${message}.`);
    throw code ? cannotRead(parser.file, log.role, error) : error;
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
    for await (const records of recordsIn(log, new LogParser(file.name, interpreter), chunks)) {
      const first = records.find(({ instant }) => instant)?.instant;
      if (first) starts.set(file, first.ms);
      if (records.length > 0) break;
    }
  }
  const startOf = (file: LogFile): number => starts.get(file) ?? Number.MAX_SAFE_INTEGER;
  return log.files.toSorted((a, b) => startOf(a) - startOf(b));
}
