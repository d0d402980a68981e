import { basename, dirname, join } from 'node:path';
import {
  allOf,
  core,
  count,
  defineCheck,
  defineKeys,
  type Exchange,
  exemptIn,
  fail,
  gapsIn,
  halt,
  INPUT,
  judgeRecords,
  judgeSet,
  type LoggedRequest,
  loggedOpening,
  logs,
  noRecords,
  optional,
  pass,
  type Target,
  target,
  undecided,
  type Verdict,
} from '../../src/check.ts';

const keys = defineKeys({
  probe: {
    clockTolerance: ({ seconds }) =>
      seconds.describe('Seconds by which a log timestamp may differ from real time. Default 300.'),
  },
});

const DEFAULT_TOLERANCE_SECONDS = 300;

const MAX_WRITERS = 10_000;
/** Processes that share a file can pass each other by this much. */
const RACE_MS = 1000;
const LATE_FLUSH_MS = 300_000;
/** No clock is set back so much more often than it moves on. */
const STEPS_PER_JOINT = 3;
const OWN_TIME = "an envelope's time that is not ISO 8601, and perhaps another of its own";
const EARLY_START = 'a new process, and an earlier time';

const NOT_ISO: Partial<Record<logs.Instant['format'], string>> = {
  epoch: 'an epoch number',
  loose: 'a date and time that is not quite ISO 8601',
};

/** It names the machine, or is the request's Host header, so it neither splits a stream nor lets one fail. */
const HOST = logs.defineField('writer', 'host');

/** What rotation adds to a name: `audit.log.1`, `audit.2.log`, `audit-2026-07-28.log`, `audit.log-20260728.gz`. */
const ROTATION_MARK = /\.\d+(?=\.|$)|[-_.]\d{4}-?\d\d-?\d\d[\dT:_-]*|\.gz$/g;

interface Writer {
  name: unknown;
  pid: unknown;
  /** The time of its last record. */
  last: logs.Instant | undefined;
}

/** By name and then by pid. */
type LastTimes = Map<unknown, Map<unknown, Writer>>;

/** The steps from one record to the next in one file. */
export class FileOrder {
  /** Steps back within one named writer's records, and in records that name none. */
  readonly backwards = new logs.Tally();
  readonly backwardsUnnamed = new logs.Tally();
  /** Processes that begin before the last record of another on their machine. */
  readonly earlyStarts = new logs.Tally();
  /** Writers that begin before they ended in another rotation of the same file. */
  readonly overlaps = new logs.Tally();
  /** Steps back to the start of a request that was written when it ended. */
  readonly slowRequests = new logs.Tally();
  hasLongStepBack = false;
  hasStepBackOnOneHost = false;
  stepsForward = 0;
  hasLongStepForward = false;
  /** The server wrote to it during the scan, so it is no export. */
  hasGrown = false;
}

/** What all assertions need to know about the timestamps of the audit log. */
export class Timeline {
  timed = 0;
  /** Records whose time could be read. */
  dated = 0;
  readonly untimed = new logs.Tally();
  readonly malformed = new logs.Tally();
  /** Malformed times that an envelope lent to a record which may have its own under an unknown name. */
  readonly borrowed = new logs.Tally();
  /** Neighbours that were compared. */
  pairs = 0;
  readonly files: FileOrder[] = [];
  /** The record with the latest time that has a zone. */
  newest: logs.LogRecord | undefined;

  readonly zoneless = new logs.Tally();
  #format: logs.Instant['format'] | undefined;
  #first: logs.LogRecord | undefined;
  #file: string | undefined;
  #order = new FileOrder();
  #lastTimes: LastTimes = new Map();
  /** How the rotation before this file ended. */
  #endedBefore: LastTimes | undefined;
  readonly #endings = new Map<string, LastTimes>();
  #writers = 0;
  /** That of the record before. */
  #writer: Writer | undefined;
  /** First records of processes, by the later time above them. If its writer goes on, that was only a late flush. */
  readonly #successors = new Map<logs.Instant, Pick<logs.LogRecord, 'file' | 'line'>>();
  #previous: { name: unknown; host: unknown; instant: logs.Instant } | undefined;

  add(record: logs.LogRecord): void {
    this.#first ??= record;
    if (!record.has(logs.FIELD.time)) return this.untimed.add(record, 'no timestamp');
    this.timed += 1;
    const { instant } = record;
    if (!record.isTimed) this.untimed.add(record, 'a stand-in for the time');
    if (!instant) return this.#addMalformed(record, 'a timestamp that is no valid time');
    this.dated += 1;
    if (instant.format !== this.#format) this.#noteFormat(record, instant);
    if (!instant.hasZone) this.zoneless.add(record, 'a time with no zone');
    if (instant.hasZone && instant.ms > (this.newest?.instant?.ms ?? -Infinity)) this.newest = record;
    this.#compare(record, instant);
  }

  /** Undecided unless some record has a timestamp, or the operator has said where it should stand. */
  finish(log: logs.ReadLog): { timeline: Timeline; log: logs.ReadLog } {
    this.#endFile();
    if (log.records === 0) halt(noRecords(log, 'record'));
    if (this.timed > 0 || log.isMapped(logs.FIELD.time)) return { timeline: this, log };
    const mapping = log.mappingOf(logs.FIELD.time);
    const offer = logs.suggestMapping(log, logs.FIELD.time, this.#first);
    return halt(undecided(`No record has a field known to hold a timestamp.${offer}`, mapping, ...log.searched));
  }

  #noteFormat(record: logs.LogRecord, { format }: logs.Instant): void {
    const flaw = NOT_ISO[format] ?? (this.#format && `${format}, where others have ${this.#format}`);
    if (flaw) this.#addMalformed(record, flaw);
    else this.#format = format;
  }

  #addMalformed(record: logs.LogRecord, flaw: string): void {
    const isBorrowed = record.has(logs.FIELD.borrowedTime);
    if (isBorrowed && logs.seemsToHold(record, logs.FIELD.time)) this.borrowed.add(record, OWN_TIME);
    else this.malformed.add(record, flaw);
  }

  #endFile(): void {
    for (const place of this.#successors.values()) this.#order.earlyStarts.add(place, EARLY_START);
    this.#successors.clear();
  }

  #beginFile(file: string): void {
    const stream = join(dirname(file), basename(file).replace(ROTATION_MARK, ''));
    this.#endFile();
    this.#file = file;
    this.#order = new FileOrder();
    this.files.push(this.#order);
    this.#previous = this.#writer = undefined;
    this.#writers = 0;
    this.#lastTimes = new Map();
    this.#endedBefore = this.#endings.get(stream);
    this.#endings.set(stream, this.#lastTimes);
  }

  #beginWriter(record: logs.LogRecord, instant: logs.Instant, name: unknown, pid: unknown): void {
    const { earlyStarts, overlaps } = this.#order;
    this.#writers += 1;
    // The processes of one machine share its clock.
    const above = this.#previous?.name === name ? this.#previous?.instant : undefined;
    if (above && above.ms - instant.ms > RACE_MS) {
      const mayBeFlush = above.ms - instant.ms <= LATE_FLUSH_MS && this.#successors.size < MAX_WRITERS;
      if (mayBeFlush) this.#successors.set(above, { file: record.file, line: record.line });
      else earlyStarts.add(record, EARLY_START);
    }
    const ended = this.#endedBefore?.get(name)?.get(pid)?.last;
    if (ended && ended.ms - instant.ms > RACE_MS)
      overlaps.add(record, 'an earlier time than the file before ends with');
  }

  #replaceLastTime(name: unknown, pid: unknown, instant: logs.Instant): logs.Instant | undefined {
    if (!this.#writer || this.#writer.name !== name || this.#writer.pid !== pid) {
      const byPid = this.#lastTimes.get(name) ?? new Map<unknown, Writer>();
      this.#writer = byPid.get(pid) ?? { name, pid, last: undefined };
      this.#lastTimes.set(name, byPid.set(pid, this.#writer));
    }
    const { last } = this.#writer;
    this.#writer.last = instant;
    return last;
  }

  #compare(record: logs.LogRecord, instant: logs.Instant): void {
    if (record.file !== this.#file) this.#beginFile(record.file);
    const order = this.#order;
    order.hasGrown ||= record.isFresh;
    if (this.#writers > MAX_WRITERS) {
      this.#lastTimes.clear();
      this.#writer = undefined;
      this.#writers = 0;
    }
    const name = logs.keyOf(record.get(logs.FIELD.writer));
    const pid = logs.keyOf(record.get(logs.FIELD.pid));
    const last = this.#replaceLastTime(name, pid, instant);
    if (!last) this.#beginWriter(record, instant, name, pid);
    else if (this.#successors.size > 0) this.#successors.delete(last);
    const host = logs.keyOf(record.get(HOST));
    const isSameHost = host === this.#previous?.host;
    this.#previous = { name, host, instant };
    if (last?.hasZone !== instant.hasZone) return;
    this.pairs += 1;
    const step = instant.ms - last.ms || instant.nanos - last.nanos;
    if (step > 0) order.stepsForward += 1;
    order.hasLongStepForward ||= instant.ms - last.ms >= RACE_MS;
    if (step >= 0) return;
    if (record.peek(logs.FIELD.startTime) === record.peek(logs.FIELD.time)) {
      return order.slowRequests.add(record, 'an earlier start than the request before');
    }
    const isNamed = name !== undefined || pid !== undefined;
    (isNamed ? order.backwards : order.backwardsUnnamed).add(record, 'an earlier time than the record before');
    order.hasStepBackOnOneHost ||= isSameHost;
    order.hasLongStepBack ||= last.ms - instant.ms > RACE_MS;
  }
}

const times = logs.foldRecords(logs.auditLog, { start: () => new Timeline() });

export default defineCheck({
  id: '7.1.3',
  title: 'Keep log timestamps well formed, in order and current',
  level: 1,
  severity: 'medium',
  tags: ['logging'],
  description:
    "An investigation lines the server's records up with those of gateways, identity providers and hosts. That fails if times are missing, ambiguous, out of order or taken from a clock that drifts.",
  remediation: `Stamp each record as it is written, in ISO 8601 with a zone, such as 2026-07-28T09:30:00.123Z, and keep the machine's clock synchronised. Where several processes share a file, have each name itself in its records.

pino writes epoch numbers unless it is given timestamp: pino.stdTimeFunctions.isoTime. structlog needs TimeStamper(fmt="iso", utc=True).`,
  keys,
  assertions: {
    present: core({
      expects: 'Every record has a timestamp.',
      needs: { times, nested: logs.nestedTimes },
      judge: ({ times: { timeline, log }, nested }) =>
        judgeRecords(log, {
          noun: 'record',
          judged: log.records,
          breaches: [timeline.untimed],
          finding: nested,
          ifClean: 'Each record has a timestamp.',
        }),
    }),
    'iso-format': core({
      expects: 'All timestamps are valid ISO 8601, in one format.',
      needs: { times },
      judge: ({ times: { timeline, log } }) =>
        judgeRecords(log, {
          noun: 'timestamp',
          judged: timeline.timed,
          among: `${count(timeline.timed, 'record')} with a timestamp`,
          breaches: [timeline.malformed],
          unclear: { records: timeline.borrowed, decidedBy: log.mappingOf(logs.FIELD.time) },
          ifClean: 'Each timestamp is ISO 8601, in one format.',
        }),
    }),
    ordered: core({
      expects: "Time never goes back within one writer's records.",
      needs: { times, target },
      judge: ({ times: { timeline, log }, target: scanned }) =>
        judgeRecords(log, {
          noun: 'two timed records of one writer',
          unit: 'step',
          judged: timeline.pairs,
          finding: judgeStepsBack(timeline, log, scanned),
          ifClean: 'Time never goes back.',
          exempt: [{ reason: 'unknown time', count: log.records - timeline.dated }],
        }),
    }),
    current: core({
      expects: `Timestamps are within the tolerance of real time, by default ${DEFAULT_TOLERANCE_SECONDS} s.`,
      needs: { times, logged: optional(loggedOpening), target },
      judge({ times: { timeline, log }, logged = [], target: { settings } }) {
        const tolerance = keys.givenIn(settings).probe.clockTolerance ?? DEFAULT_TOLERANCE_SECONDS;
        const marked = judgeMarked(logged, tolerance);
        const newest = judgeNewest(timeline, log, tolerance);
        const isAhead = marked?.status !== 'non-compliant' && newest.status === 'non-compliant';
        const verdict = isAhead ? newest : (marked ?? newest);
        if (verdict.status !== 'compliant') return verdict;
        // Any record may lie in the future.
        const { count: zoneless, examples } = timeline.zoneless;
        const unplaced = zoneless > 0 ? [undecided('A time has no zone.', 'timestamps with a zone', ...examples)] : [];
        const counts = {
          judged: timeline.dated - zoneless,
          exempt: exemptIn(log),
          unread: [...gapsIn(log), ...unplaced],
        };
        return judgeSet({ noun: 'timestamp', verdicts: [verdict], ...counts });
      },
    }),
  },
});

function judgeStepsBack({ files, pairs }: Timeline, log: logs.ReadLog, scanned: Target): Verdict | undefined {
  const findings = files.flatMap((order) => judgeFile(order, pairs, log, scanned) ?? []);
  return findings.length > 0 ? allOf(findings) : undefined;
}

/** A store sorts by its own clock, so neighbours may swap, and exports of several days may be joined. */
function isExport({ backwards, backwardsUnnamed, stepsForward, hasLongStepForward, hasGrown }: FileOrder): boolean {
  const stepsBack = backwards.count + backwardsUnnamed.count;
  return !hasGrown && stepsBack > stepsForward * (hasLongStepForward ? STEPS_PER_JOINT : 1);
}

function judgeFile(order: FileOrder, pairs: number, log: logs.ReadLog, scanned: Target): Verdict | undefined {
  const { backwards, backwardsUnnamed, earlyStarts, overlaps, slowRequests, hasLongStepBack } = order;
  const { settings, endpoint } = scanned;
  const steps = backwards.count > 0 ? backwards : backwardsUnnamed;
  if (steps.count === 0 && overlaps.count > 0) {
    const doubt = 'Time goes back from one rotated file to the next: the clock was set back, or the files overlap.';
    return undecided(doubt, `the files joined in the order of writing as ${INPUT.auditLog}`, ...overlaps.examples);
  }
  if (steps.count === 0 && slowRequests.count > 0) {
    const doubt = 'Time goes back, but each record has the start of its request, and may be written at the end.';
    return undecided(doubt, `a time of writing, as ${log.mappingOf(logs.FIELD.time)}`, ...slowRequests.examples);
  }
  if (steps.count === 0) {
    if (earlyStarts.count === 0) return undefined;
    const doubt = 'Time goes back where a new process begins: the clock was set back, or files were joined.';
    return undecided(doubt, `each process's own file as ${INPUT.auditLog}`, ...earlyStarts.examples);
  }
  if (isExport(order)) {
    const message = 'The records run newest first, as in an export, which hides the order of writing.';
    return undecided(message, `the log as it was written as ${INPUT.auditLog}`, ...steps.examples);
  }

  const message = `Time goes back in ${steps.count} of ${count(pairs, 'step')} from one record to the next.`;
  // Every client of a stdio server starts a process of its own, and so does this scan.
  const mayBeMerged =
    !order.hasStepBackOnOneHost ||
    (settings.declare?.replicas ?? 1) > 1 ||
    (endpoint?.kind === 'stdio' && !hasLongStepBack);
  return steps === backwardsUnnamed && mayBeMerged
    ? undecided(`${message} Several processes may share the file.`, log.mappingOf(logs.FIELD.writer), ...steps.examples)
    : fail(message, ...steps.examples);
}

function describeGap(milliseconds: number): string {
  return `${Math.round(Math.abs(milliseconds) / 1000)} s ${milliseconds < 0 ? 'before' : 'after'}`;
}

/** Replicas have a clock each, so any record that is off decides. */
function judgeMarked(logged: LoggedRequest[], toleranceSeconds: number): Verdict | undefined {
  const stamps = logged.flatMap(({ exchange, records }) => {
    const record = records.find(({ instant }) => instant?.hasZone);
    return record?.instant ? { exchange, record, gap: record.instant.ms - exchange.sentAt } : [];
  });
  const isOff = ({ gap }: { gap: number }): boolean => Math.abs(gap) > toleranceSeconds * 1000;
  const telling = stamps.find(isOff) ?? stamps[0];
  if (!telling) return undefined;
  const { exchange, record, gap } = telling;
  const message = `The record of ${exchange.label} is stamped ${describeGap(gap)} the request was sent.`;
  const cited = [exchange, record.cite('the record of that request')];
  return isOff(telling) ? fail(message + secondOpinion(exchange), ...cited) : pass(message, ...cited);
}

/** The scanner's own clock may be the wrong one. */
function secondOpinion({ headers, sentAt }: Exchange): string {
  const served = Date.parse(headers.date ?? '');
  const header = Number.isNaN(served) ? '' : ` The reply's Date header is ${describeGap(served - sentAt)} it.`;
  return `${header} Check this machine's clock too.`;
}

function judgeNewest({ newest }: Timeline, log: logs.ReadLog, toleranceSeconds: number): Verdict {
  if (!newest?.instant) {
    return undecided('No timestamp has a zone, so none names a moment.', 'timestamps with a zone', ...log.searched);
  }
  const gap = newest.instant.ms - log.readAt;
  const message = `The newest record is stamped ${describeGap(gap)} the time of the scan.`;
  const cited = newest.cite('the newest record');
  if (gap > toleranceSeconds * 1000) return fail(message, cited);
  if (gap >= -toleranceSeconds * 1000) return pass(message, cited);
  return undecided(`${message} The server may have been idle.`, `the live log as ${INPUT.auditLog}`, cited);
}
