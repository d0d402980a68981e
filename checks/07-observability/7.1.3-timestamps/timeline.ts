/** What all assertions of 7.1.3 need to know about the timestamps of the audit log. */
import { logs } from '../../../src/check.ts';

const MAX_WRITERS = 10_000;
/** Processes that share a file can pass each other by this much. */
const RACE_MS = 1000;

const NOT_ISO: Partial<Record<logs.Instant['format'], string>> = {
  epoch: 'an epoch number',
  loose: 'a date and time that is not quite ISO 8601',
};

interface Stream {
  file: string;
  writer: unknown;
  pid: unknown;
  last?: logs.Instant;
}

export class Timeline {
  timed = 0;
  readonly untimed = new logs.Tally();
  readonly malformed = new logs.Tally();
  /** Neighbours that were compared. */
  pairs = 0;
  /** Steps back within one named writer's records, and in records that name none. */
  readonly backwards = new logs.Tally();
  readonly backwardsUnnamed = new logs.Tally();
  hasLongStepBack = false;
  /** The record with the latest time that has a zone. */
  newest: logs.LogRecord | undefined;

  #newestMs = Number.NEGATIVE_INFINITY;
  #format: logs.Instant['format'] | undefined;
  #stream: Stream | undefined;
  readonly #streams = new Map<unknown, Map<unknown, Stream>>();
  #streamCount = 0;

  add(record: logs.LogRecord): void {
    if (!record.has(logs.FIELD.time)) return this.untimed.add(record, 'no timestamp');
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

  #noteFormat(record: logs.LogRecord, { format }: logs.Instant): void {
    const flaw = NOT_ISO[format] ?? (this.#format && `${format}, where others have ${this.#format}`);
    if (flaw) this.malformed.add(record, flaw);
    else this.#format = format;
  }

  #compare(record: logs.LogRecord, instant: logs.Instant): void {
    const stream = this.#streamOf(record);
    const { last } = stream;
    stream.last = instant;
    if (last?.hasZone !== instant.hasZone) return;
    this.pairs += 1;
    if (!logs.isBefore(instant, last)) return;
    const isNamed = stream.writer !== undefined || stream.pid !== undefined;
    (isNamed ? this.backwards : this.backwardsUnnamed).add(record, 'an earlier time than the record before');
    this.hasLongStepBack ||= last.ms - instant.ms > RACE_MS;
  }

  #streamOf(record: logs.LogRecord): Stream {
    const { file } = record;
    const writer = logs.keyOf(record.get(logs.FIELD.writer));
    const pid = logs.keyOf(record.get(logs.FIELD.pid));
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
}
