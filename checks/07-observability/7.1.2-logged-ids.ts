/** The log rows of 7.1.2. */
import { allOf, fail, pass, undecided, type Verdict } from '../../src/check.ts';
import { auditLog, everyRecord, FIELD, type LogRecord, type Trail } from '../../src/evidence/logs/index.ts';

/** A server need not log every method, but each request that it does log must have its id. */
export function judgeLoggedId(trails: Trail[]): Verdict {
  const asRequests = trails.filter(({ records }) => records.some(({ isRequest }) => isRequest));
  if (asRequests.length > 0) return allOf(asRequests.map(judgeTrail));
  const verdicts = trails.filter(({ records }) => records.length > 0).map(judgeTrail);
  return verdicts.find(({ status }) => status === 'compliant') ?? verdicts[0] ?? (trails[0] as Trail).verdict;
}

function judgeTrail({ exchange, records, log }: Trail): Verdict {
  const subject = `The record of ${exchange.label}`;
  const withId = records.find((record) => record.get(FIELD.id) === exchange.id);
  if (withId) return pass(`${subject} holds its id.`, exchange, withId.cite('the id that was sent'));
  const elsewhere = records.find(({ text }) => text.includes(String(exchange.id)));
  const cited = [exchange, (elsewhere ?? (records[0] as LogRecord)).cite('the record of that request')];
  if (!elsewhere) return fail(`${subject} lacks the id that was sent.`, ...cited);
  const where = log.isMapped(FIELD.id) ? 'outside the mapped field' : 'only inside a longer text';
  return undecided(`${subject} holds its id ${where}.`, log.mappingOf(FIELD.id), ...cited);
}

/** What loggers make of a null when they write every value as text. */
function isNullAsText(id: unknown): boolean {
  return typeof id === 'string' && id.length <= 'undefined'.length && /^(?:null|none|<?nil>?|undefined|-)$/i.test(id);
}

export const requestRecords = everyRecord(auditLog, {
  noun: 'request record',
  where: (record) => record.isRequest,
  has: {
    // A `request_id` or an `id` may be another id, so it can show a gap but pass nothing.
    id: FIELD.id,
    'JSON-RPC id': {
      field: FIELD.rpcId,
      isMet: (record) =>
        record.has(FIELD.id) ? record.has(FIELD.rpcId) && !isNullAsText(record.get(FIELD.rpcId)) : undefined,
    },
  },
  passes: 'has a non-null id',
});
