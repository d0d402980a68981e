/** The list changes that the audit log records. */
import { defineKeys, logs } from '../../../src/check.ts';
import { isListChange } from './live-changes.ts';

export const keys = defineKeys({
  tools: { listChanging: 'A harmless tool that makes the server announce a changed list.' },
  config: {
    listChangedInterval:
      'The least time between list changes: as `2s`, or a number in the unit that ends its key, else in milliseconds.',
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

/** A record is written a moment after its notification goes out. */
export const MARGIN = 0.9;
const MAX_STREAMS = 50_000;

/** A subscription id will not do: each client picks its own. */
export const STREAM = logs.defineField(keys.log.stream, 'stream id, connection id, session id, session');
const EMISSION = logs.defineEvent(
  keys.log.listChanged,
  'list changed, tools list changed, prompts list changed, resources list changed',
);

export interface Emissions {
  log: logs.ReadLog;
  total: number;
  /** Without a time or a method. */
  incomplete: logs.Tally;
  /** Gaps between two records of one type and stream: all, those that are too short, and those that may be. */
  gaps: number;
  short: logs.Tally;
  withoutStream: logs.Tally;
  coarse: logs.Tally;
}

const isWholeSecond = ({ ms, nanos }: logs.Instant): boolean => ms % 1000 === 0 && nanos === 0;

export function foldEmissions(intervalMs = 0): logs.Fold<Emissions> {
  const found = {
    total: 0,
    gaps: 0,
    incomplete: new logs.Tally(),
    short: new logs.Tally(),
    withoutStream: new logs.Tally(),
    coarse: new logs.Tally(),
  };
  const latest = new Map<string, logs.Instant>();

  function measure(record: logs.LogRecord, before: logs.Instant, now: logs.Instant): void {
    found.gaps += 1;
    const gap = Math.abs(now.ms - before.ms);
    const blur = isWholeSecond(before) && isWholeSecond(now) ? 1000 : 0;
    if (gap - (intervalMs < blur ? blur : 0) >= intervalMs * MARGIN) return;
    if (!record.has(STREAM)) found.withoutStream.add(record, 'soon after another, on a stream that it does not name');
    else if (gap + blur > intervalMs) found.coarse.add(record, 'its time is in whole seconds');
    else found.short.add(record, 'too soon after the last of its type and stream');
  }

  return {
    add(record) {
      const { method } = record;
      const hasMethod = isListChange(method);
      if (!hasMethod && !record.is(EMISSION)) return;
      found.total += 1;
      const { instant } = record;
      if (!instant || !hasMethod) return found.incomplete.add(record, instant ? 'no method' : 'no time');
      const key = JSON.stringify([
        method,
        ...[logs.FIELD.writer, logs.FIELD.pid, STREAM].map((field) => record.get(field)),
      ]).slice(0, 300);
      const before = latest.get(key);
      if (before) measure(record, before, instant);
      // Set anew, so that the streams that have been quiet for longest come first, and make room.
      latest.delete(key);
      if (latest.size >= MAX_STREAMS)
        for (const quiet of [...latest.keys()].slice(0, MAX_STREAMS / 2)) latest.delete(quiet);
      latest.set(key, instant);
    },
    finish: (log) => ({ ...found, log }),
  };
}
