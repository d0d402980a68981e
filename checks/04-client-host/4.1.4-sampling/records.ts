/** The host's records of sampling, and what each must hold. */
import { doubtful, everyRecord, type Flaw, INPUT, logs, secrets } from '../../../src/check.ts';
import { keys } from './keys.ts';

export const DECIDED = logs.defineEvent(
  keys.hostLog.sampling,
  'sampling, sampling consent, sampling decision, sampling event',
  // `sampling_request` is either the whole event or only its arrival.
  (record) => record.name === 'samplingrequest' && record.has(logs.FIELD.decision),
);
export const FORWARDED = logs.defineEvent(
  keys.hostLog.samplingForwarded,
  'sampling forwarded, sampling forward, sampling sent',
);
const REQUEST_TYPE = logs.defineField(keys.hostLog.requestType, 'request type, sampling type, method');
const FILTER_RESULT = logs.defineWords(
  'redaction',
  'filter result, filter status, filter, redaction result, redaction, filter applied, filtered',
  logs.anyValue,
);

/** Under any other name, a mapped one too, `false` may say that the filter found nothing. */
function saysNotFiltered({ data }: logs.LogRecord): boolean {
  return Object.keys(data).some((key) => data[key] === false && /^filter(?:applied)?$/.test(logs.looseName(key)));
}

export function isSampling(record: logs.LogRecord): boolean {
  return record.is(DECIDED) || record.is(FORWARDED) || record.method === 'sampling/createMessage';
}

export function mayBeSampling(record: logs.LogRecord): boolean {
  return record.name.includes('sampling') || isSampling(record);
}

/** An event such as `sampling_approved`, which may hold a decision that the known events do not. */
export function isUnknownDecision(record: logs.LogRecord): boolean {
  const isKnown = record.is(DECIDED) || record.is(FORWARDED);
  return !isKnown && mayBeSampling(record) && logs.mayBeDecision(record, DECIDED);
}

const UNCLEAR_RUN = doubtful('a filter result that is not understood', 'map.hostLog.redaction');

function flawOf(record: logs.LogRecord): Flaw | undefined {
  const decision = logs.decisionOf(record);
  if (logs.isAutomatic(decision)) return 'a decision whose source is not the user';
  const run = record.has(FILTER_RESULT) ? logs.filterRunOf(record.get(FILTER_RESULT)) : undefined;
  if (run === 'skipped' || logs.saysFilterIsOff(record) || (run === 'nothing' && saysNotFiltered(record)))
    return 'a filter run that was not completed';
  return logs.doubtAbout(decision) ?? (run && run !== 'completed' ? UNCLEAR_RUN : undefined);
}

const FIELDS = {
  'server identity': logs.HOST.server,
  'request id': logs.FIELD.id,
  'request type': REQUEST_TYPE,
  decision: logs.FIELD.decision,
  'decision source': logs.HOST.source,
  'filter result': FILTER_RESULT,
};

export const samplingEvents = everyRecord(logs.hostLog, {
  noun: 'sampling record',
  where: (record) => record.is(DECIDED),
  lookalikes: { event: DECIDED, isOne: isUnknownDecision },
  has: FIELDS,
  flaw: flawOf,
  passes: "is complete, with a user's decision and a completed filter run",
  whenNone: `a host log with sampling records, or ${INPUT.setting('declare.sampling')}`,
});

export const promptSecrets = everyRecord(logs.hostLog, {
  noun: 'sampling log record',
  where: mayBeSampling,
  flaw(record) {
    const rule = secrets.secretInLine(record.text);
    return rule && `a credential (${rule})`;
  },
  passes: 'is free of credentials',
});
