/** Reads the files of a log from start to end. */
import { createHash } from 'node:crypto';
import type { Scan } from '../../define/source.ts';
import { UsageError } from '../../model/errors.ts';
import type { Evidence, InputFile } from '../../model/report.ts';
import { INPUT, inFile, undecided, type Verdict } from '../../model/verdict.ts';
import { count, listSome } from '../../model/words.ts';
import { cannotRead } from '../../readers/files.ts';
import { NotText } from '../../readers/logs/decoding.ts';
import { MAX_LINE_MIB } from '../../readers/logs/lines.ts';
import type { Chunk, LogFile } from '../../readers/logs/log-file.ts';
import { ALL_FIELDS } from './fields.ts';
import { FilterWatch, type IdleFilter } from './idle-filters.ts';
import { type Interpreter, interpreterOf, type Learned } from './interpreter.ts';
import type { Log } from './log.ts';
import { OwnRecords } from './own-records.ts';
import { LogParser } from './parser.ts';
import type { LogRecord } from './record.ts';
import { Tally } from './tally.ts';

/** A log that has been read to its end. */
export interface ReadLog extends Log {
  /** How many the checks were given. */
  records: number;
  /** Lines that hold no record, those of them that look like one or have a time, and lines over the limit. */
  unparsed: Lines;
  damaged: Lines;
  dated: Lines;
  overlong: Lines;
  /** Records that the filter for audit records left out. */
  unselected: number;
  halfWritten: number;
  /** Lines of text that are known to be no audit record. */
  otherLines: { reason: string; count: number }[];
  /** A line that was written during the scan may be a record, and could not be read. */
  hasFreshGap: boolean;
  /** Records that name another server, and those whose name may be another's. */
  ofOthers: Lines;
  ofUnsureOwner: Lines;
  /** Records of a host's log that do not say what happened, which any of its checks would pass over. */
  ofUnknownKind: Lines;
  isAnotherServers: boolean;
  /** Why the log, or a filter on it, gave the checks nothing: clauses for `gaveNothing`. */
  failures: string[];
  idleFilters: IdleFilter[];
  hasGrown: boolean;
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

export type Lines = Pick<Tally, 'count' | 'examples'>;

interface RecordTaker {
  addAll(records: LogRecord[], foreign: LogRecord[]): void;
}

export async function readAll(log: Log, learned: Learned, runs: RecordTaker[], scan: Scan): Promise<ReadLog> {
  // Growth after the wait has ended does not count: the records that we waited for may be next.
  const hasGrown = log.files.some((file) => file.hasGrown);
  const declaredLive = log.group === 'log' ? scan.target.settings.declare?.liveLog : undefined;
  const watch = new FilterWatch(log);
  const interpreter = interpreterOf(log, learned, watch.asked);
  const parsers: LogParser[] = [];
  const searched: Evidence[] = [];
  const inputs: InputFile[] = [];
  const notes = hasGrown && declaredLive === false ? [`declare.liveLog is false, but the ${log.role} grew.`] : [];
  const own = new OwnRecords(scan.target, learned.server ?? { names: [], isInLog: false });
  const ofUnknownKind = new Tally();
  // A filter for a kind of event is the operator's word on which records matter.
  const needsKinds =
    log.group === 'hostLog' && !ALL_FIELDS.some((field) => field.names.length === 0 && log.isMapped(field));
  let total = 0;
  let selected = 0;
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
        watch.addAll(records);
        // A host's log is about the host, whichever server a record names.
        const given = log.group === 'log' ? own.split(records) : { own: records, foreign: [] };
        if (needsKinds)
          for (const record of records)
            if (record.isOfNoKind) ofUnknownKind.add(record, 'no known field for its event');
        selected += given.own.length;
        for (const run of runs) run.addAll(given.own, given.foreign);
      }
    }
    inputs.push({ role: log.role, path: file.name, sha256: hash.digest('hex') });
    searched.push(inFile(file.name, undefined, `${count(total - before, 'record')} read`));
    if (file.wasRotated) notes.push(`${file.name} was rotated during the scan.`);
  }
  const skipped = (kind: 'unparsed' | 'damaged' | 'dated' | 'overlong'): Lines => ({
    count: parsers.reduce((lines, parser) => lines + parser[kind].count, 0),
    examples: parsers.flatMap((parser) => parser[kind].examples),
  });
  const filters = total > 0 ? watch.finish() : { mistaken: [], idle: [] };
  const read: ReadLog = {
    ...log,
    records: selected,
    unparsed: skipped('unparsed'),
    damaged: skipped('damaged'),
    dated: skipped('dated'),
    overlong: skipped('overlong'),
    unselected: parsers.reduce((sum, { unselected }) => sum + unselected, 0),
    otherLines: parsers.flatMap(({ otherLines }) =>
      [...otherLines].map(([reason, lines]) => ({ reason, count: lines })),
    ),
    halfWritten: parsers.filter(({ isLastLineCut }) => isLastLineCut).length,
    hasFreshGap: parsers.some(({ hasFreshGap }) => hasFreshGap),
    ofOthers: own.others,
    ofUnsureOwner: own.unsure,
    ofUnknownKind,
    isAnotherServers: own.isAnotherServersLog,
    failures: filters.mistaken,
    idleFilters: filters.idle,
    hasGrown,
    isLive: hasGrown || declaredLive === true,
    readAt: Date.now(),
    searched,
    inputs,
    notes,
  };
  return { ...read, failures: [...whyEmpty(read), ...read.failures], notes: [...read.notes, ...notesOn(read)] };
}

export function notOurLog({ role, input, ofOthers, ofUnsureOwner }: ReadLog): Verdict {
  return undecided(
    `The ${role} names only another server, and holds no request of this scan.`,
    `this server's own log as ${input}, or ${INPUT.setting('declare.loggedAs')}`,
    ...[...ofOthers.examples, ...ofUnsureOwner.examples].slice(0, 1),
  );
}

function whyEmpty({ files, group, role, records, unparsed, unselected, isAnotherServers }: ReadLog): string[] {
  const names = listSome(files.map(({ name }) => name));
  if (isAnotherServers) {
    const fix = 'if that is a name of this one, list it in declare.loggedAs';
    return [`the ${role} (${names}) names only another server; ${fix}`];
  }
  if (records > 0) return [];
  if (unselected > 0) return [`map.${group}.audit fits no record of the ${role} (${names})`];
  return [`the ${role} (${names}) has no ${unparsed.count > 0 ? 'record in JSON or logfmt' : 'record'}`];
}

function notesOn(log: ReadLog): string[] {
  return [
    ...noteOn(log, log.unparsed, 'line', 'that could not be read as JSON or logfmt'),
    ...noteOn(log, log.overlong, 'line', `over the limit of ${MAX_LINE_MIB} MiB`),
    ...noteOn(log, log.ofOthers, 'record', 'of another server'),
    ...noteOn(log, log.ofUnsureOwner, 'record', 'whose server is not clear'),
  ];
}

function noteOn({ role }: Log, { count: amount, examples: [first] }: Lines, noun: string, what: string): string[] {
  return first ? [`The ${role} has ${count(amount, noun)} ${what}, the first at ${first.file}:${first.line}.`] : [];
}

async function* recordsIn(log: Log, parser: LogParser, chunks: AsyncIterable<Chunk>): AsyncGenerator<LogRecord[]> {
  let isFresh = false;
  try {
    for await (const chunk of chunks) {
      isFresh = chunk.isFresh;
      yield parser.push(chunk.bytes, isFresh);
    }
  } catch (error) {
    if (error instanceof NotText) throw UsageError.at(parser.file, undefined, `the ${log.role} ${error.message}.`);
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
