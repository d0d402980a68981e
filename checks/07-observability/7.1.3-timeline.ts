/** One fold over the timestamps of the audit log, for all rows of 7.1.3. */
import {
  auditLog,
  FIELD,
  type Fold,
  type Instant,
  isBefore,
  keyOf,
  type LogRecord,
  logFold,
  type ReadLog,
  Tally,
} from '../../src/evidence/logs/index.ts';

const MAX_WRITERS = 10_000;
/** Processes that share a file can pass each other by this much. */
const RACE_MS = 1000;

const NOT_ISO: Partial<Record<Instant['format'], string>> = {
  epoch: 'an epoch number',
  loose: 'a date and time that is not quite ISO 8601',
};

interface Stream {
  file: string;
  writer: unknown;
  pid: unknown;
  last?: Instant;
}

export class Timeline implements Fold<{ timeline: Timeline; log: ReadLog }> {
  timed = 0;
  readonly untimed = new Tally();
  readonly malformed = new Tally();
  /** Neighbours that were compared. */
  pairs = 0;
  /** Steps back within one named writer's records, and in records that name none. */
  readonly backwards = new Tally();
  readonly backwardsUnnamed = new Tally();
  hasLongStepBack = false;
  /** The record with the latest time that has a zone. */
  newest: LogRecord | undefined;

  #newestMs = Number.NEGATIVE_INFINITY;
  #format: Instant['format'] | undefined;
  #stream: Stream | undefined;
  readonly #streams = new Map<unknown, Map<unknown, Stream>>();
  #streamCount = 0;

  add(record: LogRecord): void {
    if (!record.has(FIELD.time)) return this.untimed.add(record, 'no timestamp');
    this.timed += 1;
    const { instant } = record;
    if (!instant) return this.malformed.add(record, 'a timestamp that is no valid time');
    if (instant.format !== this.#format) this.#noteFormat(record, instant);
    if (instant.hasZone && instant.ms > this.#newestMs) {
      this.#newestMs = instant.ms;
      this.newest = record;
    }
    this.#compare(record, instant);
  }

  #noteFormat(record: LogRecord, { format }: Instant): void {
    const flaw = NOT_ISO[format] ?? (this.#format && `${format}, where others have ${this.#format}`);
    if (flaw) this.malformed.add(record, flaw);
    else this.#format = format;
  }

  #compare(record: LogRecord, instant: Instant): void {
    const stream = this.#streamOf(record);
    const { last } = stream;
    stream.last = instant;
    if (last?.hasZone !== instant.hasZone) return;
    this.pairs += 1;
    if (!isBefore(instant, last)) return;
    const isNamed = stream.writer !== undefined || stream.pid !== undefined;
    (isNamed ? this.backwards : this.backwardsUnnamed).add(record, 'an earlier time than the record before');
    this.hasLongStepBack ||= last.ms - instant.ms > RACE_MS;
  }

  #streamOf(record: LogRecord): Stream {
    const { file } = record;
    const writer = keyOf(record.get(FIELD.writer));
    const pid = keyOf(record.get(FIELD.pid));
    const current = this.#stream;
    if (current && current.writer === writer && current.pid === pid && current.file === file) return current;

    if (current?.file !== file || this.#streamCount >= MAX_WRITERS) {
      this.#streams.clear();
      this.#streamCount = 0;
    }
    const byPid = this.#streams.get(writer) ?? new Map<unknown, Stream>();
    let stream = byPid.get(pid);
    if (!stream) {
      stream = { file, writer, pid, last: undefined };
      this.#streams.set(writer, byPid.set(pid, stream));
      this.#streamCount += 1;
    }
    this.#stream = stream;
    return stream;
  }

  finish(log: ReadLog): { timeline: Timeline; log: ReadLog } {
    return { timeline: this, log };
  }
}

export const timestamps = logFold(auditLog, { start: () => new Timeline() });
