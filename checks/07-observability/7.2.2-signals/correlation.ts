/** Matches each cancellation and progress record with its request, in a window of fixed size. */

import { count, INPUT, judgeRecords, logs, noRecords, undecided, type Verdict } from '../../../src/check.ts';
import { isSameRun, isSameSender, type Reference, RequestWindow, referenceTo, Starts } from './request-window.ts';
import { CANCELLED_ID, isCertainSignal, mappingForHint, PROGRESS_TOKEN, signalIn } from './signal-records.ts';

const MAX_WAITING = 5000;
/** How long a request is taken to run at most, when its record may lie outside what was read. */
const LONGEST_REQUEST_MS = 600_000;

interface Signal extends Reference {
  file: string;
  line: number;
  ms: number | undefined;
  isFresh: boolean;
  /** The window reaches back far enough to hold its request. */
  isCovered: boolean;
  records: number;
}

/** Requests by id, or by progress token, and the signals that have not found theirs yet. */
interface Index {
  requests: RequestWindow;
  waiting: Map<number, Signal[]>;
}

class Correlation implements logs.Fold<Verdict> {
  readonly #byId: Index = { requests: new RequestWindow(), waiting: new Map() };
  readonly #byToken: Index = { requests: new RequestWindow(), waiting: new Map() };
  readonly #starts = new Starts();
  readonly #orphans = new logs.Tally();
  readonly #unsure = new logs.Tally();
  readonly #unreferenced = new logs.Tally();
  /** Records that may be signals, and would be orphans if they were. */
  readonly #hinted = new logs.Tally();
  #mappingForHints = '';
  #signals = 0;
  #refused = 0;
  #waiting = 0;
  #hasSeenRequest = false;
  #hasSeenStart = false;
  /** Requests are logged under the id that cancellations name, and not under one of another kind. */
  #isIdKnown = false;
  /** The log has a request after its own signal: it writes requests when they end. */
  #logsAtEnd = false;
  #first: logs.LogRecord | undefined;
  #last: logs.LogRecord | undefined;

  add(record: logs.LogRecord): void {
    this.#first ??= record;
    this.#last = record;
    const signal = signalIn(record);
    // Progress may repeat the method of its request, and must not match itself.
    if (record.isRequest && signal !== 'progress') {
      this.#hasSeenRequest = true;
      this.#isIdKnown ||= record.has(logs.FIELD.rpcId);
      this.#addRequest(this.#byId, record.get(logs.FIELD.id), record);
      this.#addRequest(this.#byToken, record.get(PROGRESS_TOKEN), record);
    } else if (logs.isServerStart(record)) {
      this.#hasSeenStart = true;
      this.#starts.add(record);
    }
    if (signal === undefined) this.#addIfHinted(record);
    else if (record.wasTurnedAway && !record.isRequest) this.#refused += 1;
    else this.#addSignal(record, signal === 'progress' ? record.get(PROGRESS_TOKEN) : undefined);
  }

  #addIfHinted(record: logs.LogRecord): void {
    const mapping = mappingForHint(record);
    if (mapping === undefined) return;
    const token = record.get(PROGRESS_TOKEN);
    const key = token ?? record.get(CANCELLED_ID) ?? record.get(logs.FIELD.id);
    const { requests } = token === undefined ? this.#byId : this.#byToken;
    if (key === undefined || !requests.has(referenceTo(key, record, this.#starts))) this.#addHinted(record, mapping);
  }

  #addHinted(record: logs.LogRecord, mapping: string): void {
    this.#hinted.add(record, 'no matching request, under a name that may not be that of a signal');
    this.#mappingForHints ||= mapping;
  }

  #addRequest({ requests, waiting }: Index, key: unknown, record: logs.LogRecord): void {
    if (key === undefined) return;
    const request = referenceTo(key, record, this.#starts);
    requests.add(request, key, record.instant?.ms);
    const signals = waiting.size > 0 ? waiting.get(request.key) : undefined;
    if (!signals) return;
    const rest = signals.filter((signal) => !isSameSender(signal, request) || !isSameRun(signal, request));
    if (rest.length > 0) waiting.set(request.key, rest);
    else waiting.delete(request.key);
    this.#waiting -= signals.length - rest.length;
    this.#logsAtEnd ||= rest.length < signals.length;
  }

  #addSignal(record: logs.LogRecord, token: unknown): void {
    const key = token ?? record.get(CANCELLED_ID) ?? record.get(logs.FIELD.id);
    if (key === undefined && !isCertainSignal(record)) {
      return this.#addHinted(record, `map.log.${signalIn(record)} and map.log.cancelledId`);
    }
    this.#signals += 1;
    if (key === undefined) return this.#unreferenced.add(record, 'no request id or progress token');
    const { requests, waiting } = token === undefined ? this.#byId : this.#byToken;
    const reference = referenceTo(key, record, this.#starts);
    if (requests.has(reference)) {
      this.#isIdKnown ||= token === undefined;
      return;
    }

    const signals = waiting.get(reference.key) ?? [];
    const twin = signals.find((signal) => isSameSender(signal, reference));
    if (twin) twin.records += 1;
    else if (this.#waiting >= MAX_WAITING) this.#unsure.add(record, 'no request among those remembered');
    else {
      const { file, line, isFresh, instant } = record;
      const reachesBack =
        this.#reachesBack(requests, instant?.ms) || (typeof key === 'number' && requests.hasLowerThan(key, reference));
      // Over HTTP, a signal may reach another replica than its request did, or outlive a restart.
      const isCovered = reachesBack && !requests.has(reference, { inAnyRun: true });
      const signal = { ...reference, file, line, isFresh, ms: instant?.ms, isCovered, records: 1 };
      waiting.set(reference.key, [...signals, signal]);
      this.#waiting += 1;
    }
  }

  #reachesBack({ forgottenUntil }: RequestWindow, ms = Number.NaN): boolean {
    if (forgottenUntil === undefined && this.#hasSeenStart) return true;
    return ms - (forgottenUntil ?? this.#first?.instant?.ms ?? Number.NaN) > LONGEST_REQUEST_MS;
  }

  finish(log: logs.ReadLog): Verdict {
    const unmapped = (field: logs.LogField, what: string): Verdict =>
      undecided(`No request record has a field known to hold ${what}.`, log.mappingOf(field), ...log.searched);
    if (this.#byToken.waiting.size > 0 && this.#byToken.requests.count === 0 && !log.isMapped(PROGRESS_TOKEN)) {
      return unmapped(PROGRESS_TOKEN, 'a progress token');
    }
    if (this.#signals > 0 && !this.#hasSeenRequest) {
      return noRecords(log, 'request record', log.mappingOf(logs.FIELD.isRequest));
    }
    this.#settleWaiting(this.#byToken);
    const isIdInDoubt = this.#byId.waiting.size > 0 && !this.#isIdKnown;
    if (!isIdInDoubt) this.#settleWaiting(this.#byId);

    const [judged, unreferenced] = [this.#signals + this.#hinted.count, this.#unreferenced];
    const among = count(judged, 'cancellation and progress record');
    let finding: Verdict | undefined;
    if (isIdInDoubt) finding = unmapped(logs.FIELD.id, 'the JSON-RPC id');
    else if (unreferenced.count > 0) {
      const message = `Of ${among}, ${unreferenced.description} in a known field.`;
      finding = undecided(message, log.mappingOf(CANCELLED_ID), ...unreferenced.examples);
    }
    const isReferenceKnown =
      this.#byId.requests.count > 0 && (unreferenced.count < this.#signals || log.isMapped(CANCELLED_ID));
    return judgeRecords(log, {
      noun: 'cancellation or progress record',
      judged,
      among,
      breaches: isReferenceKnown ? [this.#orphans, unreferenced] : [this.#orphans],
      finding,
      unclear:
        this.#hinted.count > 0
          ? { records: this.#hinted, decidedBy: INPUT.setting(this.#mappingForHints) }
          : { records: this.#unsure, decidedBy: 'an audit log of a longer time' },
      ifClean: 'Each cancellation and progress record matches a logged request.',
      exempt: [{ reason: 'refused signals', count: this.#refused }],
    });
  }

  #settleWaiting({ waiting }: Index): void {
    const end = this.#last?.instant?.ms ?? Number.NaN;
    for (const signal of [...waiting.values()].flat()) {
      const mayStillRun = (this.#logsAtEnd || signal.isFresh) && !(end - (signal.ms ?? end) > LONGEST_REQUEST_MS);
      for (let times = 0; times < signal.records; times += 1) {
        if (signal.isCovered && !mayStillRun) this.#orphans.add(signal, 'no matching request');
        else this.#unsure.add(signal, 'a request that may lie outside the log');
      }
    }
  }
}

export const correlation = logs.foldRecords(logs.auditLog, { start: () => new Correlation() });
