/** Whether each sampling request that reached the model was approved before. */
import { dig, INPUT, judgeRecords, logs, unreadLines } from '../../../src/check.ts';
import { DECIDED, FORWARDED, isUnknownDecision, mayBeSampling } from './records.ts';

const BREAK = /^(?:host|server)(?:(?:re)?start|stop|shutdown|(?:dis|re)?connect)/;
const MAX_PENDING = 20_000;
const MAX_USERS_PER_ID = 20;

type Consent = 'given' | 'withheld' | 'unclear';

function consentIn(record: logs.LogRecord): Consent {
  const decision = logs.decisionOf(record);
  if (decision.answer === 'no' || decision.answer === 'waiting' || logs.isAutomatic(decision)) return 'withheld';
  return decision.answer === 'yes' && decision.by === 'user' ? 'given' : 'unclear';
}

function idOf(record: logs.LogRecord): string {
  return String(logs.keyOf(record.get(logs.FIELD.id)));
}

interface Decision {
  consent: Consent;
  at: number;
  address?: unknown;
  caller?: unknown;
}

function callerOf(record: logs.LogRecord): unknown {
  return record.has(logs.FIELD.caller) ? logs.keyOf(record.get(logs.FIELD.caller)) : undefined;
}

function areOthers(one: unknown, other: unknown): boolean {
  return one !== undefined && other !== undefined && one !== other;
}

/** Another user's decision may be on a request of their own, or be made for this user. */
function decisionFor(record: logs.LogRecord, decisions: Decision[] = []): Decision | undefined {
  const own = decisions.filter(({ caller }) => !areOthers(caller, callerOf(record)));
  const isPlain = own.length > 0 && own.every(({ consent }) => consent === own[0]?.consent);
  return decisions.length === 0 || isPlain ? own[0] : { consent: 'unclear', at: 0 };
}

/** Decisions that no forwarding has used up. Each session and each user counts request ids anew. */
class Pending {
  readonly #consents = new logs.PerServer<Decision[]>([{ consent: 'unclear', at: 0 }]);
  /**
   * How many connections had begun or ended by the last such event of each server.
   * The host's own is under undefined.
   */
  readonly #breaks = new Map<unknown, number>();
  #breakCount = 0;
  /** By request id, for a record that names no session. */
  readonly #lastSessions = new Map<string, string>();

  get isFull(): boolean {
    return this.#consents.size >= MAX_PENDING;
  }

  set(record: logs.LogRecord, consent: Consent): void {
    const session = this.#sessionOf(record);
    if (session) this.#lastSessions.set(idOf(record), session);
    const [key, server, caller] = [`${idOf(record)}\n${session}`, logs.serverOf(record), callerOf(record)];
    const earlier = caller === undefined ? [] : (this.#consents.get(key, server) ?? []);
    const others = earlier.filter((decision) => areOthers(decision.caller, caller)).slice(-MAX_USERS_PER_ID);
    this.#consents.set(key, server, [
      ...others,
      { consent, at: this.#breakCount, address: logs.addressOf(record), caller },
    ]);
  }

  /** A new connection counts its ids anew too. */
  noteIfBreak(record: logs.LogRecord): void {
    if (!BREAK.test(record.name)) return;
    this.#breakCount += 1;
    const isOfOneServer = !record.name.startsWith('host') && this.#breaks.size < MAX_PENDING;
    this.#breaks.set(isOfOneServer ? logs.serverOf(record) : undefined, this.#breakCount);
  }

  get(record: logs.LogRecord): Consent | undefined {
    return decisionFor(record, this.#consents.get(this.#keyOf(record), logs.serverOf(record)))?.consent;
  }

  take(record: logs.LogRecord): Consent | undefined {
    const key = this.#keyOf(record);
    if (this.#lastSessions.get(idOf(record)) === this.#sessionOf(record)) this.#lastSessions.delete(idOf(record));
    const decisions = this.#consents.take(key, logs.serverOf(record)) ?? [];
    const taken = decisionFor(record, decisions);
    const left = decisions.filter((decision) => decision !== taken && decision.caller !== undefined);
    if (left.length > 0) this.#consents.set(key, logs.serverOf(record), left);
    const { consent, at = 0, address } = taken ?? {};
    const isStale = [undefined, logs.serverOf(record)].some((server) => (this.#breaks.get(server) ?? 0) > at);
    const mayBeAnothers = (isStale && key.endsWith('\n')) || logs.areApart(address, logs.addressOf(record));
    return consent === 'given' && mayBeAnothers ? 'unclear' : consent;
  }

  #sessionOf(record: logs.LogRecord): string {
    if (record.has(logs.FIELD.session)) return String(logs.keyOf(record.get(logs.FIELD.session)));
    return this.#lastSessions.get(idOf(record)) ?? '';
  }

  /** A decision that names no session stands for any. */
  #keyOf(record: logs.LogRecord): string {
    const own = `${idOf(record)}\n${this.#sessionOf(record)}`;
    return this.#consents.get(own, logs.serverOf(record)) ? own : `${idOf(record)}\n`;
  }
}

export const consentOrder = logs.foldRecords(logs.hostLog, {
  start() {
    let pending = new Pending();
    const [breaches, unsure] = [new logs.Tally(), new logs.Tally()];
    const chronology = new logs.Chronology();
    let forwarded = 0;
    let isFirst = true;
    let hasLostDecision = false;
    let hasOddDecision = false;

    function keep(record: logs.LogRecord, consent: Consent): void {
      const { isFull } = pending;
      if (isFull) pending = new Pending();
      hasLostDecision ||= isFull || !record.has(logs.FIELD.id);
      if (record.has(logs.FIELD.id)) pending.set(record, consent);
    }

    function addDecision(record: logs.LogRecord, consent: Consent): void {
      keep(record, consent);
      hasOddDecision ||= consent === 'unclear' || logs.isAutomatic(logs.decisionOf(record));
    }

    function addForwarding(record: logs.LogRecord, isEarly: boolean): void {
      forwarded += 1;
      const earlier = pending.take(record);
      const own = record.has(logs.FIELD.decision) ? consentIn(record) : undefined;
      const consent = own === 'unclear' ? (earlier ?? own) : (own ?? earlier);
      const mayBeUnseen = isFirst || hasLostDecision;
      if (consent === 'withheld') breaches.add(record, "a decision that was no user's approval");
      else if (consent === 'unclear') unsure.add(record, 'a decision that is not understood');
      else if (consent === 'given' && isEarly) unsure.add(record, 'an earlier time than its approval');
      else if (consent === 'given') return;
      else if (!record.has(logs.FIELD.id)) unsure.add(record, 'no request id');
      else (mayBeUnseen ? unsure : breaches).add(record, 'no approval before it');
    }

    function addIfPastRefusal(record: logs.LogRecord): void {
      if (!mayShowForwarding(record) || pending.get(record) !== 'withheld') return;
      forwarded += 1;
      unsure.add(record, 'no approval, and signs that it may have reached the model');
    }

    return {
      add(record) {
        const isDecided = record.is(DECIDED);
        pending.noteIfBreak(record);
        const isEarly =
          mayBeSampling(record) &&
          chronology.add(record.file, record.instant?.ms, record.has(logs.FIELD.decision), [
            logs.serverOf(record),
            idOf(record),
          ]);
        if (isDecided) addDecision(record, consentIn(record));
        if (record.is(FORWARDED) || (isDecided && dig(record.data, 'forwarded') === true))
          addForwarding(record, isEarly);
        else if (isUnknownDecision(record)) addDecision(record, 'unclear');
        else if (!isDecided && mayBeUnnamedDecision(record)) keep(record, pending.take(record) ?? 'unclear');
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
