/** The log rows of 7.1.2. */
import { fail, pass, undecided, type Verdict } from '../../src/check.ts';
import { auditLog, everyRecord, FIELD, type Trail } from '../../src/evidence/logs/index.ts';

export function judgeLoggedId(trails: Trail[]): Verdict {
  const found = trails.flatMap(({ exchange, records, log }) => records.map((record) => ({ exchange, record, log })));
  const [first] = found;
  if (!first) return (trails[0] as Trail).verdict;

  const withId = found.find(({ exchange, record }) => record.get(FIELD.id) === exchange.id);
  if (withId) {
    const { exchange, record } = withId;
    return pass(`The record of ${exchange.label} holds its id.`, exchange, record.cite('the id that was sent'));
  }
  const elsewhere = found.find(({ exchange, record }) => record.text.includes(String(exchange.id)));
  const { exchange, record, log } = elsewhere ?? first;
  const cited = [exchange, record.cite('the record of that request')];
  if (!elsewhere) return fail(`The record of ${exchange.label} lacks the id that was sent.`, ...cited);
  const where = log.isMapped(FIELD.id) ? 'outside the mapped field' : 'only inside a longer text';
  return undecided(`The record of ${exchange.label} holds its id ${where}.`, log.mappingOf(FIELD.id), ...cited);
}

export const requestRecords = everyRecord(auditLog, {
  noun: 'request record',
  where: (record) => record.isRequest,
  has: { 'JSON-RPC id': FIELD.id },
  passes: 'has a non-null id',
});
