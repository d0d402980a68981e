/** Matches each cancellation and progress record with its request, in a window of fixed size. */

import { count, fail, logs, noRecords, passIfAllRead, undecided, type Verdict } from '../../../src/check.ts';
import { isSameSender, type Reference, RequestWindow, referenceTo } from './request-window.ts';
import { CANCELLED_ID, PROGRESS_TOKEN, signalIn } from './signal-records.ts';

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
  readonly #orphans = new logs.Tally();
  readonly #unsure = new logs.Tally();
  readonly #unreferenced = new logs.Tally();
  #signals = 0;
  #refused = 0;
  #waiting = 0;
  #requests = 0;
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
      this.#requests += 1;
      this.#isIdKnown ||= record.has(logs.FIELD.rpcId);
      this.#addRequest(this.#byId, record.get(logs.FIELD.id), record);
      this.#addRequest(this.#byToken, record.get(PROGRESS_TOKEN), record);
    } else if (logs.isServerStart(record)) this.#hasSeenStart = true;
    if (signal === undefined) return;
    if (record.isRefused && !record.isRequest) this.#refused += 1;
    else this.#addSignal(record, signal === 'progress' ? record.get(PROGRESS_TOKEN) : undefined);
  }

  #addRequest({ requests, waiting }: Index, key: unknown, record: logs.LogRecord): void {
    if (key === undefined) return;
    const request = referenceTo(key, record);
    requests.add(request, key, record.instant?.ms);
    const signals = waiting.size > 0 ? waiting.get(request.key) : undefined;
    if (!signals) return;
    const rest = signals.filter((signal) => !isSameSender(signal, request));
    if (rest.length > 0) waiting.set(request.key, rest);
    else waiting.delete(request.key);
    this.#waiting -= signals.length - rest.length;
    this.#logsAtEnd ||= rest.length < signals.length;
  }

  #addSignal(record: logs.LogRecord, token: unknown): void {
    this.#signals += 1;
    const key = token ?? record.get(CANCELLED_ID) ?? record.get(logs.FIELD.id);
    if (key === undefined) return this.#unreferenced.add(record, 'no request id or progress token');
    const { requests, waiting } = token === undefined ? this.#byId : this.#byToken;
    const reference = referenceTo(key, record);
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
      const isCovered =
        this.#reachesBack(requests, instant?.ms) || (typeof key === 'number' && requests.hasLowerThan(key, reference));
      waiting.set(reference.key, [
        ...signals,
        { ...reference, file, line, isFresh, ms: instant?.ms, isCovered, records: 1 },
      ]);
      this.#waiting += 1;
    }
  }

  #reachesBack({ forgottenUntil }: RequestWindow, ms = Number.NaN): boolean {
    if (forgottenUntil === undefined && this.#hasSeenStart) return true;
    return ms - (forgottenUntil ?? this.#first?.instant?.ms ?? Number.NaN) > LONGEST_REQUEST_MS;
  }

  finish(log: logs.ReadLog): Verdict {
    const skipped = this.#refused > 0 ? ` Skipped: ${count(this.#refused, 'record')} of refused signals.` : '';
    if (this.#signals === 0) return noRecords(log, 'cancellation or progress record', undefined, skipped);
    if (this.#byToken.waiting.size > 0 && this.#byToken.requests.count === 0 && !log.isMapped(PROGRESS_TOKEN)) {
      const message = 'No request record has a field known to hold a progress token.';
      return undecided(message, log.mappingOf(PROGRESS_TOKEN), ...log.searched);
    }
    this.#settleWaiting(this.#byToken);
    const isIdInDoubt = this.#byId.waiting.size > 0 && !this.#isIdKnown;
    if (!isIdInDoubt) this.#settleWaiting(this.#byId);
    const of = `Of ${count(this.#signals, 'cancellation and progress record')}`;
    const isReferenceKnown =
      this.#byId.requests.count > 0 && (this.#unreferenced.count < this.#signals || log.isMapped(CANCELLED_ID));
    const breaches = [this.#orphans, ...(isReferenceKnown ? [this.#unreferenced] : [])].filter(
      (tally) => tally.count > 0,
    );
    if (breaches.length > 0 && this.#requests > 0) {
      return fail(
        `${of}, ${breaches.map(({ description }) => description).join('; ')}.${skipped}`,
        ...breaches.flatMap(({ examples }) => examples),
      );
    }
    if (this.#requests === 0) return noRecords(log, 'request record', log.mappingOf(logs.FIELD.isRequest));
    if (isIdInDoubt) {
      return undecided(
        'No request record has a field known to hold the JSON-RPC id.',
        log.mappingOf(logs.FIELD.id),
        ...log.searched,
      );
    }
    if (this.#unreferenced.count > 0) {
      return undecided(
        `${of}, ${this.#unreferenced.description} in a known field.`,
        log.mappingOf(CANCELLED_ID),
        ...this.#unreferenced.examples,
      );
    }
    return this.#unsure.count > 0
      ? undecided(
          `${of}, ${this.#unsure.description}.${skipped}`,
          'an audit log of a longer time',
          ...this.#unsure.examples,
        )
      : passIfAllRead(
          log,
          `Each cancellation and progress record matches a logged request (${this.#signals} judged).${skipped}`,
        );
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
