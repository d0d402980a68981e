/** The latest requests of a log, as fingerprints in a ring: a map of millions of ids costs more than parsing them. */
import { logs } from '../../../src/check.ts';

const SIZE = 2 ** 15;
const MASK = SIZE - 1;
const FNV_PRIME = 0x01000193;
/** How far back to look for a sender's earlier request. */
const NEARBY = 1000;

/** It tells senders apart in a log that names no user. */
const CLIENT_ID = logs.defineField('caller', 'client id, azp');

/** A request, or a signal's reference to one. Each part is a fingerprint, and 0 if the record does not have it. */
export interface Reference {
  key: number;
  session: number;
  caller: number;
  client: number;
  /** The process that wrote it, and how often that has started. */
  process: number;
  run: number;
}

function fingerprint(value: unknown): number {
  if (value === undefined) return 0;
  // 1 and "1" are different ids.
  if (typeof value === 'number' && value === (value | 0)) return ~value || 1;
  const text = typeof value === 'string' ? value : `\0${String(logs.keyOf(value))}`;
  let hash = 0x1505;
  for (let index = 0; index < text.length; index += 1) hash = Math.imul(hash ^ text.charCodeAt(index), FNV_PRIME);
  return hash || 1;
}

function processOf(record: logs.LogRecord): number {
  return Math.imul(fingerprint(record.get(logs.FIELD.writer)), FNV_PRIME) ^ fingerprint(record.get(logs.FIELD.pid));
}

/** How often each process has started. A new one serves a new pipe, whose ids begin anew. */
export class Starts {
  readonly #counts = new Map<number, number>();

  add(record: logs.LogRecord): void {
    const process = processOf(record);
    if (this.#counts.size < SIZE) this.#counts.set(process, this.of(process) + 1);
  }

  of(process: number): number {
    return this.#counts.get(process) ?? 0;
  }
}

export function referenceTo(key: unknown, record: logs.LogRecord, starts: Starts): Reference {
  const process = processOf(record);
  return {
    process,
    run: starts.of(process),
    key: fingerprint(key),
    session: fingerprint(record.get(logs.FIELD.session)),
    caller: fingerprint(record.get(logs.FIELD.caller)),
    client: fingerprint(record.get(CLIENT_ID)),
  };
}

function agree(a: number | undefined, b: number): boolean {
  return a === b || a === 0 || b === 0;
}

/** Ids repeat across senders. Only what both records say can tell two senders apart. */
export function isSameSender(a: Reference, b: Reference): boolean {
  return agree(a.session, b.session) && agree(a.caller, b.caller) && agree(a.client, b.client);
}

/** Within a session, any process may get the signal. */
export function isSameRun(a: Pick<Reference, 'session' | 'process' | 'run'>, b: Reference): boolean {
  return (
    (a.session !== 0 && b.session !== 0) || (a.process === b.process ? a.run === b.run : agree(a.process, b.process))
  );
}

export class RequestWindow {
  /** Requests are numbered from 1, and number n stands at `n & MASK`. */
  count = 0;
  readonly #keys = new Int32Array(SIZE);
  readonly #sessions = new Int32Array(SIZE);
  readonly #callers = new Int32Array(SIZE);
  readonly #clients = new Int32Array(SIZE);
  readonly #processes = new Int32Array(SIZE);
  readonly #runs = new Int32Array(SIZE);
  readonly #numericKeys = new Float64Array(SIZE);
  readonly #times = new Float64Array(SIZE);
  /** The newest request of each bucket, and for each request the one before it in its bucket. */
  readonly #newest = new Uint32Array(SIZE);
  readonly #previous = new Uint32Array(SIZE);

  add({ key, session, caller, client, process, run }: Reference, written: unknown, ms = Number.NaN): void {
    this.count += 1;
    const place = this.count & MASK;
    this.#keys[place] = key;
    this.#sessions[place] = session;
    this.#callers[place] = caller;
    this.#clients[place] = client;
    this.#processes[place] = process;
    this.#runs[place] = run;
    this.#numericKeys[place] = typeof written === 'number' ? written : Number.NaN;
    this.#times[place] = ms;
    this.#previous[place] = this.#newest[key & MASK] ?? 0;
    this.#newest[key & MASK] = this.count;
  }

  has(reference: Reference, { inAnyRun = false } = {}): boolean {
    const forgotten = Math.max(0, this.count - SIZE);
    let number = this.#newest[reference.key & MASK] ?? 0;
    while (number > forgotten) {
      const isMatch = this.#keys[number & MASK] === reference.key && this.#isFrom(number, reference);
      if (isMatch && (inAnyRun || isSameRun(this.#runAt(number & MASK), reference))) return true;
      number = this.#previous[number & MASK] ?? 0;
    }
    return false;
  }

  /** Clients count their ids up, so a request with a lower one was sent earlier. */
  hasLowerThan(written: number, reference: Reference): boolean {
    for (let number = this.count; number > Math.max(0, this.count - NEARBY); number -= 1) {
      if ((this.#numericKeys[number & MASK] ?? written) < written && this.#isFrom(number, reference)) return true;
    }
    return false;
  }

  /** Once requests have been forgotten: the time of the oldest that is left, or NaN. */
  get forgottenUntil(): number | undefined {
    return this.count > SIZE ? this.#times[(this.count + 1) & MASK] : undefined;
  }

  #runAt(place: number): Pick<Reference, 'session' | 'process' | 'run'> {
    return { session: this.#sessions[place] ?? 0, process: this.#processes[place] ?? 0, run: this.#runs[place] ?? 0 };
  }

  #isFrom(number: number, { session, caller, client }: Reference): boolean {
    const place = number & MASK;
    return (
      agree(this.#sessions[place], session) &&
      agree(this.#callers[place], caller) &&
      agree(this.#clients[place], client)
    );
  }
}
