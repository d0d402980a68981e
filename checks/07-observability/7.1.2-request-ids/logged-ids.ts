/** The log assertions of 7.1.2. */

import {
  allOf,
  everyRecord,
  fail,
  type LoggedRequest,
  logs,
  pass,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

/** A server need not log every method, but each request that it does log must have its id. */
export function judgeLoggedId(trails: LoggedRequest[]): Verdict {
  const asRequests = trails.filter(({ records }) => records.some(({ isRequest }) => isRequest));
  if (asRequests.length > 0) return allOf(asRequests.map(judgeTrail));
  const verdicts = trails.filter(({ records }) => records.length > 0).map(judgeTrail);
  return verdicts.find(({ status }) => status === 'compliant') ?? verdicts[0] ?? (trails[0] as LoggedRequest).verdict;
}

function judgeTrail({ exchange, records, log }: LoggedRequest): Verdict {
  const subject = `The record of ${exchange.label}`;
  const withId = records.find((record) => record.get(logs.FIELD.id) === exchange.id);
  if (withId) return pass(`${subject} holds its id.`, exchange, withId.cite('the id that was sent'));
  const elsewhere = records.find(({ text }) => text.includes(String(exchange.id)));
  const cited = [exchange, (elsewhere ?? (records[0] as logs.LogRecord)).cite('the record of that request')];
  if (!elsewhere) return fail(`${subject} lacks the id that was sent.`, ...cited);
  const where = log.isMapped(logs.FIELD.id) ? 'outside the mapped field' : 'only inside a longer text';
  return undecided(`${subject} holds its id ${where}.`, log.mappingOf(logs.FIELD.id), ...cited);
}

/** What loggers make of a null when they write every value as text. */
function isNullAsText(id: unknown): boolean {
  return typeof id === 'string' && id.length <= 'undefined'.length && /^(?:null|none|<?nil>?|undefined|-)$/i.test(id);
}

export const requestRecords = everyRecord(logs.auditLog, {
  noun: 'request record',
  where: (record) => record.isRequest,
  has: {
    // A `request_id` or an `id` may be another id, so it can show a gap but pass nothing.
    id: logs.FIELD.id,
    'JSON-RPC id': {
      field: logs.FIELD.rpcId,
      isMet: (record) =>
        record.has(logs.FIELD.id)
          ? record.has(logs.FIELD.rpcId) && !isNullAsText(record.get(logs.FIELD.rpcId))
          : undefined,
    },
  },
  passes: 'has a non-null id',
});
