/** Whether each sampling request that reached the model was approved before. */
import { dig, INPUT, judgeRecords, logs, unreadLines } from '../../../src/check.ts';
import { DECIDED, FORWARDED, isUnknownDecision, mayBeSampling } from './records.ts';

const MAX_PENDING = 20_000;

type Consent = 'given' | 'withheld' | 'unclear';

function consentIn(record: logs.LogRecord): Consent {
  const decision = logs.decisionOf(record);
  if (decision.answer === 'no' || decision.answer === 'waiting' || logs.isAutomatic(decision)) return 'withheld';
  return decision.answer === 'yes' && decision.by === 'user' ? 'given' : 'unclear';
}

function idOf(record: logs.LogRecord): string {
  return String(logs.keyOf(record.get(logs.FIELD.id)));
}

export const consentOrder = logs.foldRecords(logs.hostLog, {
  start() {
    /** Decisions that no forwarding has used up. */
    let pending = new logs.PerServer<Consent>('unclear');
    const [breaches, unsure] = [new logs.Tally(), new logs.Tally()];
    const chronology = new logs.Chronology();
    let forwarded = 0;
    let isFirst = true;
    let hasLostDecision = false;
    let hasOddDecision = false;

    const take = (record: logs.LogRecord): Consent | undefined => pending.take(idOf(record), logs.serverOf(record));

    function keep(record: logs.LogRecord, consent: Consent): void {
      const isFull = pending.size >= MAX_PENDING;
      if (isFull) pending = new logs.PerServer<Consent>('unclear');
      hasLostDecision ||= isFull || !record.has(logs.FIELD.id);
      if (record.has(logs.FIELD.id)) pending.set(idOf(record), logs.serverOf(record), consent);
    }

    function addDecision(record: logs.LogRecord, consent: Consent): void {
      keep(record, consent);
      hasOddDecision ||= consent === 'unclear' || logs.isAutomatic(logs.decisionOf(record));
    }

    function addForwarding(record: logs.LogRecord): void {
      forwarded += 1;
      const earlier = take(record);
      const own = record.has(logs.FIELD.decision) ? consentIn(record) : undefined;
      const consent = own === 'unclear' ? (earlier ?? own) : (own ?? earlier);
      const mayBeUnseen = isFirst || hasLostDecision;
      if (consent === 'withheld') breaches.add(record, "a decision that was no user's approval");
      else if (consent === 'unclear') unsure.add(record, 'a decision that is not understood');
      else if (consent === 'given') return;
      else if (!record.has(logs.FIELD.id)) unsure.add(record, 'no request id');
      else (mayBeUnseen ? unsure : breaches).add(record, 'no approval before it');
    }

    function addIfPastRefusal(record: logs.LogRecord): void {
      if (!mayShowForwarding(record) || pending.get(idOf(record), logs.serverOf(record)) !== 'withheld') return;
      forwarded += 1;
      unsure.add(record, 'no approval, and signs that it may have reached the model');
    }

    return {
      add(record) {
        const isDecided = record.is(DECIDED);
        if (mayBeSampling(record)) chronology.add(record.instant?.ms);
        if (isDecided) addDecision(record, consentIn(record));
        if (record.is(FORWARDED) || (isDecided && dig(record.data, 'forwarded') === true)) addForwarding(record);
        else if (isUnknownDecision(record)) addDecision(record, 'unclear');
        else if (!isDecided && mayBeUnnamedDecision(record)) keep(record, take(record) ?? 'unclear');
        else addIfPastRefusal(record);
        isFirst = false;
      },
      finish: (log) => ({
        isSilent: forwarded === 0 && !hasOddDecision && unreadLines(log).length === 0,
        verdict:
          (forwarded > 0 ? chronology.doubtAbout(log) : undefined) ??
          judgeRecords(log, {
            noun: 'forwarded sampling request',
            judged: forwarded,
            breaches: [breaches],
            unclear: { records: unsure, decidedBy: `a fuller host log, or ${INPUT.setting('map.hostLog')}` },
            ifClean: 'Each forwarded sampling request follows its approval.',
            whenNone: `${INPUT.setting('map.hostLog.samplingForwarded')}, or ${INPUT.setting('map.config.samplingApproval')}`,
          }),
      }),
    };
  },
});

/** An event such as `user_approval`, which only its request id may tie to a sampling. */
function mayBeUnnamedDecision(record: logs.LogRecord): boolean {
  return record.has(logs.FIELD.id) && !record.has(logs.FIELD.tool) && logs.mayBeDecision(record, DECIDED);
}

/** A decision that reports a success, or an event such as `sampling_completed`. */
function mayShowForwarding(record: logs.LogRecord): boolean {
  if (record.is(DECIDED)) return logs.reportsSuccess(record);
  if (record.has(FORWARDED.filter) || !mayBeSampling(record) || logs.passageOf(record) !== 'ran') return false;
  return /(?:complet(?:ed?|ion)|response|result|finished|succeeded|success|executed|done)$/.test(record.name);
}
