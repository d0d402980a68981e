/** Reads the files of a log from start to end. */
import { createHash } from 'node:crypto';
import type { Scan } from '../../define/source.ts';
import { UsageError } from '../../model/errors.ts';
import type { Evidence, InputFile } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { count } from '../../model/words.ts';
import { cannotRead } from '../../readers/files.ts';
import { MAX_LINE_MIB } from '../../readers/logs/lines.ts';
import { type Chunk, gunzipped, type LogFile } from '../../readers/logs/log-file.ts';
import type { Log } from './log.ts';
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

export interface Reading {
  read: ReadLog;
  /** For the report of each server that rests on it. */
  inputs: InputFile[];
  notes: string[];
}

export interface RecordTaker {
  addAll(records: LogRecord[]): void;
}

export async function readAll(log: Log, learned: Learned, runs: RecordTaker[], scan: Scan): Promise<Reading> {
  // Growth after the wait has ended does not count: the records that we waited for may be next.
  const isLive = scan.target.settings.declare?.liveLog ?? log.files.some(({ hasGrown }) => hasGrown);
  const interpreter = new Interpreter(log.mappings, learned);
  const parsers: LogParser[] = [];
  const searched: Evidence[] = [];
  const inputs: InputFile[] = [];
  const notes: string[] = [];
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
    inputs.push({ role: log.role, path: file.name, sha256: hash.digest('hex') });
    searched.push(inFile(file.name, undefined, `${count(total - before, 'record')} read`));
    if (file.wasRotated) notes.push(`${file.name} was rotated during the scan.`);
  }
  const sum = (kind: 'unparsed' | 'damaged' | 'overlong'): Lines => ({
    count: parsers.reduce((lines, parser) => lines + parser[kind].count, 0),
    examples: parsers.flatMap((parser) => parser[kind].examples),
  });
  const [unparsed, damaged, overlong] = [sum('unparsed'), sum('damaged'), sum('overlong')];
  noteSkipped(notes, log, unparsed, 'that could not be read as JSON Lines in UTF-8');
  noteSkipped(notes, log, overlong, `over the limit of ${MAX_LINE_MIB} MiB`);
  const read = { ...log, records: total, unparsed, damaged, overlong, isLive, learned, readAt: Date.now(), searched };
  return { read, inputs, notes };
}

function noteSkipped(notes: string[], { role }: Log, { count: lines, examples: [first] }: Lines, why: string): void {
  if (first) notes.push(`The ${role} has ${count(lines, 'line')} ${why}, the first at ${first.file}:${first.line}.`);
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
