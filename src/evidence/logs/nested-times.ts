/** Where some records have a time of their own, one that stands deeper in another record may be its payload's. */
import { undecided, type Verdict } from '../../model/verdict.ts';
import { FIELD } from './fields.ts';
import { foldRecords } from './folds.ts';
import { auditLog } from './log.ts';
import type { LogRecord } from './record.ts';
import { Tally } from './tally.ts';

function standsAtTop({ data }: LogRecord, time: unknown): boolean {
  for (const key in data) if (data[key] === time) return true;
  return false;
}

/** Undecided if the audit log has times of both kinds, and no mapping says which counts. */
export const nestedTimes = foldRecords(auditLog, {
  start() {
    const nested = new Tally();
    let hasTimeAtTop = false;
    return {
      add(record) {
        const time = record.peek(FIELD.time);
        if (time === undefined || record.has(FIELD.borrowedTime)) return;
        if (standsAtTop(record, time)) hasTimeAtTop = true;
        else nested.add(record, 'a time only inside a block');
      },
      finish(log): Verdict | undefined {
        if (!hasTimeAtTop || nested.count === 0 || log.isMapped(FIELD.time)) return undefined;
        const why = `Unlike the other records, ${nested.description}, which may be a payload's.`;
        return undecided(why, log.mappingOf(FIELD.time), ...nested.examples);
      },
    };
  },
});
