/** The list changes that the audit log records. */
import { defineKeys, logs, setting, types } from '../../../src/check.ts';
import { isListChange } from './live-changes.ts';

export const keys = defineKeys({
  tools: { listChanging: 'A harmless tool that makes the server announce a changed list.' },
  config: {
    listChangedInterval: setting(
      types.duration('milliseconds'),
      'The least time between list changes: as `2s`, or a number in the unit that ends its key, else in milliseconds.',
    ),
  },
  log: {
    listChanged: 'True for the record of a list-changed notification.',
    stream: 'The stream or connection that a notification went to.',
  },
  baseline: {
    listChangedIntervalMs: ({ wholeNumber }) =>
      wholeNumber.describe('The approved least time between two list changes of one type.'),
  },
});

const MAX_MARGIN_MS = 250;

/** A record is written, and a notification arrives, a moment after it goes out. */
export function lessMargin(intervalMs: number): number {
  return intervalMs - Math.min(intervalMs / 10, MAX_MARGIN_MS);
}

/** A notification that a throttle held back goes out as the interval ends. */
const PACE = 1.25;
/** A record may name the method of a notification that was never sent. */
const WITHHELD = /suppress|throttl|coalesc|merg|debounc|defer|drop|skip|queu|schedul|receiv/;
const MENTION = /list.?changed/i;
const MAX_REMEMBERED = 50_000;

/** A subscription id will not do: each client picks its own. */
export const STREAM = logs.defineField(keys.log.stream, 'stream id, connection id, session id, session');
const STREAM_FIELDS = [logs.FIELD.writer, logs.FIELD.pid, STREAM];
export const EMISSION = logs.defineEvent(
  keys.log.listChanged,
  'list changed, tools list changed, prompts list changed, resources list changed',
);

const isInName = logs.remembering((name) => name.includes('listchanged'));

function mentionsListChange({ name, message }: logs.LogRecord): boolean {
  return isInName(name) || (message !== '' && MENTION.test(message));
}

const isWholeSecond = ({ ms, nanos }: logs.Instant): boolean => ms % 1000 === 0 && nanos === 0;

/** Sets the key anew, so that those that have been quiet for longest come first, and make room. */
function remember<T>(memory: Map<string, T>, key: string, value: T): void {
  memory.delete(key);
  if (memory.size >= MAX_REMEMBERED)
    for (const quiet of [...memory.keys()].slice(0, MAX_REMEMBERED / 2)) memory.delete(quiet);
  memory.set(key, value);
}

/** A fold that measures the gap between each two records of one type and stream. */
export class Emissions {
  total = 0;
  /** Without a time or a method. */
  readonly incomplete = new logs.Tally();
  /** Those whose wording leaves open whether a notification went out. They are not in `total`. */
  readonly unclear = new logs.Tally();
  gaps = 0;
  /** The third of three in a row that each came just as the interval ended. Chance may space two like that. */
  readonly paced = new logs.Tally();
  /** The gaps that are too short, and the two kinds that may be. */
  readonly short = new logs.Tally();
  readonly withoutStream = new logs.Tally();
  readonly coarse = new logs.Tally();
  readonly #latest = new Map<string, { instant: logs.Instant; isOnPace: boolean }>();
  readonly #lastOnStream = new Map<string, { key: string; ms: number }>();
  /** By type, stream and the interval that they fall in. */
  readonly #bySlot = new Map<string, logs.Instant>();

  constructor(private readonly intervalMs = 0) {}

  add(record: logs.LogRecord): void {
    const { method } = record;
    const hasMethod = isListChange(method);
    if (!hasMethod && !record.is(EMISSION)) return this.#addIfMentioned(record);
    const mapped = record.get(EMISSION.filter);
    if (mapped === undefined && !hasMethod)
      return this.unclear.add(record, 'no method, so it may be the change itself');
    if (!mapped && WITHHELD.test(record.name + record.word(logs.FIELD.outcome))) {
      return mapped === false ? undefined : this.unclear.add(record, 'a wording that suggests that it was not sent');
    }
    this.total += 1;
    const { instant } = record;
    if (!instant || !hasMethod) return this.incomplete.add(record, instant ? 'no method' : 'no time');
    const key = JSON.stringify([method, ...STREAM_FIELDS.map((field) => record.get(field))]).slice(0, 300);
    this.#compareAcrossWriters(record, key, instant);
    const before = this.#latest.get(key);
    const slot = Math.floor(instant.ms / (this.intervalMs || 1));
    const isOnPace =
      before !== undefined && this.#measure(record, this.#nearest(key, slot, instant, before.instant), instant);
    if (isOnPace && before.isOnPace) this.paced.add(record, 'the third in a row, one interval apart');
    remember(this.#latest, key, { instant, isOnPace });
    remember(this.#bySlot, key + slot, instant);
  }

  /** Replicas that throttle apart may feed one stream. Or each counts its own streams from 1. */
  #compareAcrossWriters(record: logs.LogRecord, key: string, { ms }: logs.Instant): void {
    if (!record.has(STREAM)) return;
    const stream = JSON.stringify([record.method, record.get(STREAM)]).slice(0, 300);
    const last = this.#lastOnStream.get(stream);
    if (last && last.key !== key && Math.abs(ms - last.ms) < lessMargin(this.intervalMs))
      this.withoutStream.add(record, "soon after another process's, on a stream of the same name");
    remember(this.#lastOnStream, stream, { key, ms });
  }

  #addIfMentioned(record: logs.LogRecord): void {
    if (record.has(EMISSION.filter) || !mentionsListChange(record)) return;
    if (!WITHHELD.test(record.name || record.message))
      this.unclear.add(record, 'a list change in words, with no method');
  }

  /** Rotated files may come in any order, so the nearest in time need not be the last. A copy of a record is no gap. */
  #nearest(key: string, slot: number, now: logs.Instant, last: logs.Instant): logs.Instant {
    const gapTo = ({ ms }: logs.Instant): number => Math.abs(now.ms - ms);
    return [slot - 1, slot, slot + 1]
      .flatMap((near) => this.#bySlot.get(key + near) ?? [])
      .reduce((nearest, other) => (gapTo(other) > 0 && gapTo(other) < gapTo(nearest) ? other : nearest), last);
  }

  finish(log: logs.ReadLog): { log: logs.ReadLog; found: Emissions } {
    return { log, found: this };
  }

  /** True if the gap is just the interval. */
  #measure(record: logs.LogRecord, before: logs.Instant, now: logs.Instant): boolean {
    const { intervalMs } = this;
    this.gaps += 1;
    const gap = Math.abs(now.ms - before.ms);
    const rounding = isWholeSecond(before) && isWholeSecond(now) ? 1000 : 0;
    if (gap - (intervalMs < rounding ? rounding : 0) >= lessMargin(intervalMs)) return gap <= intervalMs * PACE;
    if (!record.has(STREAM)) this.withoutStream.add(record, 'soon after another, on a stream that it does not name');
    else if (gap + rounding > intervalMs) this.coarse.add(record, 'its time is in whole seconds');
    else this.short.add(record, 'too soon after the last of its type and stream');
    return false;
  }
}
