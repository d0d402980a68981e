/** Matches each cancellation and progress record with its request, in a window of fixed size. */
import { count, fail, pass, undecided, type Verdict } from '../../src/check.ts';
import {
  auditLog,
  FIELD,
  type Fold,
  keyOf,
  type LogRecord,
  logFold,
  noRecords,
  type ReadLog,
  Tally,
} from '../../src/evidence/logs/index.ts';
import { CANCELLED_ID, isCancellation, isProgress, PROGRESS_TOKEN } from './7.2.2-signal-records.ts';
import { isServerStart } from './shared-records.ts';

/** The window holds between one and two generations of requests. */
const GENERATION = 20_000;
const MAX_WAITING = 5000;
/** How long a request is taken to run at most, when its record may lie outside what was read. */
const LONGEST_REQUEST_MS = 600_000;

interface Sender {
  session: unknown;
  caller: unknown;
}

interface Request extends Sender {
  /** An earlier request with the same id or token. */
  previous: Request | undefined;
}

interface Signal extends Sender {
  file: string;
  line: number;
  ms: number | undefined;
  isFresh: boolean;
  /** The window reaches back far enough to hold its request. */
  isCovered: boolean;
  records: number;
}

/** Ids repeat across senders. Only what both records say can tell two senders apart. */
function isSameSender(a: Sender, b: Sender): boolean {
  const agree = (x: unknown, y: unknown): boolean => x === y || x === undefined || y === undefined;
  return agree(a.session, b.session) && agree(a.caller, b.caller);
}

/** Requests by id, or by progress token, and the signals that have not found theirs yet. */
class Index {
  recent = new Map<unknown, Request>();
  older = new Map<unknown, Request>();
  readonly waiting = new Map<unknown, Signal[]>();

  /** Gives the number of waiting signals that this request explains. */
  add(key: unknown, session: unknown, caller: unknown): number {
    const request = { session, caller, previous: this.recent.get(key) };
    this.recent.set(key, request);
    const signals = this.waiting.size > 0 ? this.waiting.get(key) : undefined;
    if (!signals) return 0;
    const rest = signals.filter((signal) => !isSameSender(signal, request));
    if (rest.length > 0) this.waiting.set(key, rest);
    else this.waiting.delete(key);
    return signals.length - rest.length;
  }

  has(key: unknown, sender: Sender): boolean {
    return isAmong(this.recent.get(key), sender) || isAmong(this.older.get(key), sender);
  }

  age(): void {
    this.older = this.recent;
    this.recent = new Map();
  }
}

function isAmong(newest: Request | undefined, sender: Sender): boolean {
  for (let request = newest; request; request = request.previous) if (isSameSender(request, sender)) return true;
  return false;
}

class Correlation implements Fold<Verdict> {
  readonly #byId = new Index();
  readonly #byToken = new Index();
  readonly #orphans = new Tally();
  readonly #unsure = new Tally();
  readonly #unreferenced = new Tally();
  #signals = 0;
  #refused = 0;
  #waiting = 0;
  #requests = 0;
  /** When the older and the recent generation began. */
  #starts: (number | undefined)[] = [];
  #hasSeenStart = false;
  /** The log has a request after its own signal: it writes requests when they end. */
  #logsAtEnd = false;
  #last: LogRecord | undefined;

  add(record: LogRecord): void {
    if (!this.#last) this.#starts = [record.instant?.ms];
    this.#last = record;
    const isCancelled = isCancellation(record);
    if (record.isRequest) this.#addRequest(record);
    else if (isServerStart(record)) this.#hasSeenStart = true;
    if (!isCancelled && !isProgress(record)) return;
    if (record.isRefused && !record.isRequest) this.#refused += 1;
    else this.#addSignal(record, isCancelled);
  }

  #addRequest(record: LogRecord): void {
    const id = keyOf(record.get(FIELD.id));
    const token = keyOf(record.get(PROGRESS_TOKEN));
    const session = keyOf(record.get(FIELD.session));
    const caller = keyOf(record.get(FIELD.caller));
    let explained = id === undefined ? 0 : this.#byId.add(id, session, caller);
    if (token !== undefined) explained += this.#byToken.add(token, session, caller);
    if (explained > 0) {
      this.#waiting -= explained;
      this.#logsAtEnd = true;
    }
    this.#requests += 1;
    if (this.#requests % GENERATION > 0) return;
    this.#byId.age();
    this.#byToken.age();
    this.#starts = [this.#starts.at(-1), record.instant?.ms];
    if (this.#requests > GENERATION) this.#hasSeenStart = false;
  }

  #addSignal(record: LogRecord, isCancelled: boolean): void {
    this.#signals += 1;
    const token = isCancelled ? undefined : keyOf(record.get(PROGRESS_TOKEN));
    const key = token ?? keyOf(record.get(CANCELLED_ID) ?? record.get(FIELD.id));
    if (key === undefined) return this.#unreferenced.add(record, 'no request id or progress token');
    const index = token === undefined ? this.#byId : this.#byToken;
    const sender = { session: keyOf(record.get(FIELD.session)), caller: keyOf(record.get(FIELD.caller)) };
    if (index.has(key, sender)) return;

    const signals = index.waiting.get(key) ?? [];
    const twin = signals.find((signal) => isSameSender(signal, sender));
    if (twin) twin.records += 1;
    else if (this.#waiting >= MAX_WAITING) this.#unsure.add(record, 'no request among those remembered');
    else {
      const { file, line, isFresh, instant } = record;
      const isCovered = this.#covers(key, sender, instant?.ms);
      index.waiting.set(key, [...signals, { ...sender, file, line, isFresh, ms: instant?.ms, isCovered, records: 1 }]);
      this.#waiting += 1;
    }
  }

  #covers(key: unknown, sender: Sender, ms = Number.NaN): boolean {
    if (this.#hasSeenStart || ms - (this.#starts[0] ?? Number.NaN) > LONGEST_REQUEST_MS) return true;
    // Clients count their ids up, so a request with a lower id was sent before the one in question.
    if (typeof key !== 'number') return false;
    for (const [id, request] of this.#byId.recent)
      if (typeof id === 'number' && id < key && isAmong(request, sender)) return true;
    return false;
  }

  finish(log: ReadLog): Verdict {
    const skipped = this.#refused > 0 ? ` Skipped: ${count(this.#refused, 'record')} of refused signals.` : '';
    if (this.#signals === 0) return noRecords(log, 'cancellation or progress record', undefined, skipped);
    this.#settleWaiting();
    const of = `Of ${count(this.#signals, 'cancellation and progress record')}`;
    const isReferenceKnown = this.#unreferenced.count < this.#signals || log.isMapped(CANCELLED_ID);
    const breaches = [this.#orphans, ...(isReferenceKnown ? [this.#unreferenced] : [])].filter(
      (tally) => tally.count > 0,
    );
    if (breaches.length > 0 && this.#requests > 0) {
      return fail(
        `${of}, ${breaches.map(({ told }) => told).join('; ')}.${skipped}`,
        ...breaches.flatMap(({ examples }) => examples),
      );
    }
    if (this.#requests === 0) return noRecords(log, 'request record', log.mappingOf(FIELD.isRequest));
    if (this.#unreferenced.count > 0) {
      return undecided(
        `${of}, ${this.#unreferenced.told} in a known field.`,
        log.mappingOf(CANCELLED_ID),
        ...this.#unreferenced.examples,
      );
    }
    return this.#unsure.count > 0
      ? undecided(`${of}, ${this.#unsure.told}.${skipped}`, 'an audit log of a longer time', ...this.#unsure.examples)
      : pass(
          `Each cancellation and progress record matches a logged request (${this.#signals} judged).${skipped}`,
          ...log.searched,
        );
  }

  #settleWaiting(): void {
    const end = this.#last?.instant?.ms ?? Number.NaN;
    for (const signal of [...this.#byId.waiting.values(), ...this.#byToken.waiting.values()].flat()) {
      const mayStillRun = (this.#logsAtEnd || signal.isFresh) && !(end - (signal.ms ?? end) > LONGEST_REQUEST_MS);
      for (let times = 0; times < signal.records; times += 1) {
        if (signal.isCovered && !mayStillRun) this.#orphans.add(signal, 'no matching request');
        else this.#unsure.add(signal, 'a request that may lie outside the log');
      }
    }
  }
}

export const correlation = logFold(auditLog, { start: () => new Correlation() });
