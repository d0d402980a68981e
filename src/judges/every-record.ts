/** Assertions of the form "every record of this kind has that". */

import type { Gathered, Needs, Source } from '../define/source.ts';
import { FIELD, type LogField } from '../evidence/logs/fields.ts';
import type { Fold, Picker } from '../evidence/logs/fold.ts';
import type { Log } from '../evidence/logs/log.ts';
import { foldRecords } from '../evidence/logs/pass.ts';
import type { ReadLog } from '../evidence/logs/reading.ts';
import type { LogRecord } from '../evidence/logs/record.ts';
import { Tally } from '../evidence/logs/tally.ts';
import type { Evidence } from '../model/report.ts';
import { fail, INPUT, pass, undecided, type Verdict } from '../model/verdict.ts';
import { count } from '../model/words.ts';
import { judgeSet } from './items.ts';

/** A log that records arrivals shows our malformed probes without an outcome, this close to our other requests. */
const PROBE_MS = 2000;
const PROBE_LINES = 50;
/** The only methods that we send without an id, a revision or client info. */
const PROBED_METHOD = /^(?:server\/discover|initialize|ping)$|\/list$/;

/** A field that only some records need, or that has stand-ins. `isMet` gives undefined for a record that is exempt. */
interface Conditional {
  field: LogField;
  isMet(this: void, record: LogRecord): boolean | undefined;
}

/** What is wrong with a record, or unclear, in a few fixed words that follow "it has". Never its values. */
export type Flaw = string | Doubt;

interface Doubt {
  unclear: string;
  decidedBy: string;
}

const MAY_BE_REFUSED: Doubt = {
  unclear: 'a fault, and an error that may or may not be a refusal',
  decidedBy: INPUT.setting('map.log.refused'),
};

interface RecordRule<N extends Needs> {
  needs?: N;
  /** As for `logFold`. */
  pick?: Picker<LogRecord>;
  /** The records that it judges, in the singular: "request record". */
  noun: string;
  where(this: void, record: LogRecord, gathered: Gathered<N>): boolean;
  /** Fields that each must have, by what to call them. One that no record has is undecided until it is mapped. */
  has?: Record<string, LogField | Conditional>;
  flaw?(this: void, record: LogRecord, gathered: Gathered<N>): Flaw | undefined;
  /** What a pass shows, to follow "Each request record": "names the server". */
  passes: string;
  /** For assertions about refusals. Otherwise the audit log's refused requests and our own probes are skipped and counted. */
  judgesRefused?: boolean;
  /** What would decide the assertion if there are no such records. Default: a log that has some. */
  whenNone?: string;
}

export interface Survey {
  verdict: Verdict;
  /** How many records were judged. */
  judged: number;
  log: ReadLog;
}

export function everyRecord<N extends Needs = Record<never, never>>(
  log: Source<Log>,
  rule: RecordRule<N>,
): Source<Survey> {
  return foldRecords(log, {
    needs: rule.needs,
    pick: rule.pick,
    start: (gathered, opened) => new Surveyor(rule, gathered, opened),
  });
}

class Requirement {
  readonly lacking = new Tally();
  readonly field: LogField;
  readonly summary: string;
  readonly #isMet: Conditional['isMet'] | undefined;
  /** It is mapped, or some record has it. */
  isKnown: boolean;

  constructor(
    readonly name: string,
    wanted: LogField | Conditional,
    log: Log,
  ) {
    this.field = 'isMet' in wanted ? wanted.field : wanted;
    this.#isMet = 'isMet' in wanted ? wanted.isMet : undefined;
    this.summary = `no ${name}`;
    this.isKnown = log.isMapped(this.field);
  }

  isLackingIn(record: LogRecord): boolean {
    const isMet = this.#isMet ? this.#isMet(record) : record.has(this.field);
    if (isMet) this.isKnown = true;
    return isMet === false;
  }
}

class Surveyor<N extends Needs> implements Fold<Survey> {
  readonly #required: Requirement[];
  readonly #skipsRefused: boolean;
  readonly #flawed = new Tally();
  readonly #unclear = new Tally();
  #wouldClarify = '';
  #judged = 0;
  #refused = 0;
  #probes = 0;
  #lastOurs: LogRecord | undefined;

  constructor(
    private readonly rule: RecordRule<N>,
    private readonly gathered: Gathered<N>,
    log: Log,
  ) {
    this.#required = Object.entries(rule.has ?? {}).map(([name, wanted]) => new Requirement(name, wanted, log));
    this.#skipsRefused = !rule.judgesRefused && log.group === 'log';
  }

  add(record: LogRecord): void {
    if (!this.rule.where(record, this.gathered)) return;
    if (this.#skipsRefused) {
      if (record.isOurs) this.#lastOurs = record;
      if (record.wasTurnedAway) {
        this.#refused += 1;
        return;
      }
    }
    const flaw = this.rule.flaw?.(record, this.gathered);
    let isComplete = true;
    for (const requirement of this.#required) if (requirement.isLackingIn(record)) isComplete = false;
    if (flaw === undefined && isComplete) this.#judged += 1;
    else if (flaw === undefined && this.#lastOurs && mayBeOurProbe(record, this.#lastOurs)) this.#probes += 1;
    else this.#addFlawed(record, flaw);
  }

  #addFlawed(record: LogRecord, flaw: Flaw | undefined): void {
    this.#judged += 1;
    if (this.#skipsRefused && record.isRefused) return this.#addUnclear(record, MAY_BE_REFUSED);
    for (const item of this.#required) if (item.isLackingIn(record)) item.lacking.add(record, item.summary);
    if (typeof flaw === 'string') this.#flawed.add(record, flaw);
    else if (flaw) this.#addUnclear(record, flaw);
  }

  #addUnclear(record: LogRecord, { unclear, decidedBy }: Doubt): void {
    this.#unclear.add(record, unclear);
    this.#wouldClarify ||= decidedBy;
  }

  finish(log: ReadLog): Survey {
    return { log, judged: this.#judged, verdict: this.#judge(log) };
  }

  #judge(log: ReadLog): Verdict {
    const { noun, passes, whenNone } = this.rule;
    const skipped = this.#describeSkipped(log);
    if (this.#judged === 0) return noRecords(log, noun, whenNone, skipped);
    const tell = (tallies: Tally[]): string =>
      `Of ${count(this.#judged, noun)}, ${tallies.map((tally) => tally.description).join('; ')}.${skipped}`;

    const lacked = this.#required.filter(({ lacking }) => lacking.count > 0);
    const breaches = lacked.filter(({ isKnown }) => isKnown).map(({ lacking }) => lacking);
    if (this.#flawed.count > 0) breaches.push(this.#flawed);
    if (breaches.length > 0) return fail(tell(breaches), ...breaches.flatMap(({ examples }) => examples));
    const [unknown] = lacked;
    if (unknown) {
      const message = `No ${noun} has a field known to hold the ${lacked.map(({ name }) => name).join(' or the ')}.`;
      return undecided(message + skipped, log.mappingOf(unknown.field), ...unknown.lacking.examples.slice(0, 1));
    }
    if (this.#unclear.count > 0) return undecided(tell([this.#unclear]), this.#wouldClarify, ...this.#unclear.examples);
    return passIfAllRead(log, `Each ${noun} ${passes} (${this.#judged} judged).${skipped}`);
  }

  #describeSkipped({ unparsed, overlong }: ReadLog): string {
    const unread = unparsed.count + overlong.count;
    const skipped = [
      this.#refused > 0 && `${count(this.#refused, 'record')} of refused requests`,
      this.#probes > 0 && `${count(this.#probes, 'record')} of the scanner's own probes`,
      unread > 0 && count(unread, 'unreadable line'),
    ].filter(Boolean);
    return skipped.length > 0 ? ` Skipped: ${skipped.join(', ')}.` : '';
  }
}

function mayBeOurProbe(record: LogRecord, ours: LogRecord): boolean {
  const { isRequest, method } = record;
  if (!isRequest || (method !== undefined && !PROBED_METHOD.test(method))) return false;
  if (record === ours) return true;
  const wasServed = (record.has(FIELD.status) || record.has(FIELD.outcome)) && !record.isRefused;
  if (wasServed || record.has(FIELD.clientName)) return false;
  if (record.instant && ours.instant) return Math.abs(record.instant.ms - ours.instant.ms) <= PROBE_MS;
  return record.file === ours.file && record.line - ours.line <= PROBE_LINES;
}

/** An empty log, or one without the records in question, passes nothing. */
export function noRecords(log: ReadLog, noun: string, decidedBy?: string, more = ''): Verdict {
  const isText = log.records === 0 && log.unparsed.count > 0;
  const message = isText ? `No line of the ${log.role} is a JSON record.` : `The ${log.role} has no ${noun}.${more}`;
  const wanted = isText ? 'a log in JSON Lines' : (decidedBy ?? `a fuller ${log.role}`);
  return undecided(message, wanted, ...log.searched);
}

/** Lines that cannot be read, and may be the very records that break a rule. The audit log may have some plain text. */
export function blindSpots(log: ReadLog): Evidence[] {
  const { unparsed, damaged, overlong } = log;
  // With a filter for audit records, the operator says that the file holds other things too.
  if (log.isMapped(FIELD.isAudit)) return overlong.examples;
  const isMostlyRecords = log.group === 'log' && unparsed.count <= log.records;
  return [...(isMostlyRecords ? damaged : unparsed).examples, ...overlong.examples];
}

export function passIfAllRead(log: ReadLog, message: string): Verdict {
  const lines = blindSpots(log);
  const doubt = `${message} A line that could not be read may show otherwise.`;
  const unread = lines.length > 0 ? [undecided(doubt, `JSON records only in the ${log.role}`, ...lines)] : [];
  return judgeSet({ verdicts: [pass(message, ...log.searched)], unread });
}
