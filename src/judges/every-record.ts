/** Assertions of the form "every record of this kind has that". */
import { type Assertion, verdictOf } from '../define/check.ts';
import type { Gathered, Needs, Source } from '../define/source.ts';
import { FIELD, type LogField, MCP_METHOD } from '../evidence/logs/fields.ts';
import { type Fold, foldRecords, type Picker } from '../evidence/logs/folds.ts';
import type { Log } from '../evidence/logs/log.ts';
import { ACCESS_LINES } from '../evidence/logs/parser.ts';
import type { ReadLog } from '../evidence/logs/reading.ts';
import type { LogRecord } from '../evidence/logs/record.ts';
import { suggestMapping } from '../evidence/logs/suggestions.ts';
import { Tally } from '../evidence/logs/tally.ts';
import { INPUT, undecided, type Verdict } from '../model/verdict.ts';
import { AccessLines } from './access-lines.ts';
import { judgeRecords, type RecordSet } from './record-set.ts';

export * from './record-set.ts';

/** A log that records arrivals shows our malformed probes without an outcome, this close to our other requests. */
const PROBE_MS = 2000;
const PROBE_LINES = 50;
/** The only methods that we send without an id, a revision or client info. */
const PROBED_METHOD = /^(?:server\/discover|initialize|ping)$|\/list$/;
/** An HTTP logger that copies all headers has the method too, without being about the MCP request. */
const METHOD_HEADER = /"mcp-method":\s?\[?"[^"]*"/gi;
const SENT_BY_CLIENT: ReadonlySet<string> = new Set(['id', 'protocolVersion', 'clientName', 'clientVersion']);

/** What is wrong with a record, or unclear, in a few fixed words that follow "it has". Never its values. */
export type Flaw = string | { unclear: string; decidedBy: string };

/** What may be a flaw. The setting would decide it, or else a person must. */
export function doubtful(unclear: string, setting?: string): Flaw {
  return { unclear, decidedBy: setting ? INPUT.setting(setting) : INPUT.attestation };
}

const MAY_BE_REFUSED = doubtful('a fault, and an error that may or may not be a refusal', 'map.log.refused');

const WHEN_NO_REQUEST = `a log with a request, or ${INPUT.setting('map.log.method')}`;

/** A field that only some records need, or that has stand-ins. `isMet` gives undefined for a record that is exempt. */
interface Conditional {
  field: LogField;
  isMet(this: void, record: LogRecord): boolean | undefined;
}

interface RecordRule<N extends Needs> extends Pick<RecordSet, 'noun' | 'whenNone'> {
  needs?: N;
  /** As for `foldRecords`. */
  pick?: Picker<LogRecord>;
  where(this: void, record: LogRecord, gathered: Gathered<N>): boolean;
  /**
   * Records that `where` passes over, and that may be of this kind under another name.
   * Mapping the event settles it.
   */
  lookalikes?: { event: { filter: LogField }; isOne(this: void, record: LogRecord): boolean };
  /** `where` needs a method, so a record that may have one in an unknown place holds back a pass. */
  isAboutRequests?: boolean;
  /** Fields that each must have, by what to call them. One that no record has is undecided until it is mapped. */
  has?: Record<string, LogField | Conditional>;
  flaw?(this: void, record: LogRecord, gathered: Gathered<N>): Flaw | undefined;
  /** What a pass shows, to follow "Each request record": "names the server". */
  passes: string;
  /** Without it, the audit log's refused requests and our own probes are skipped and counted. */
  judgesRefused?: boolean;
  /** The records are about calls that the server makes, so a refusal may be the other side's, after all was sent. */
  isOutbound?: boolean;
}

export interface Survey {
  verdict: Verdict;
  /** How many records were judged. */
  judged: number;
  log: ReadLog;
}

export function everyRecord<N extends Needs>(log: Source<Log>, rule: RecordRule<N>): Source<Survey> {
  const { needs, pick } = rule;
  return foldRecords(log, { needs, pick, start: (gathered, opened) => survey(rule, gathered, opened) });
}

/** An assertion that holds when the log has records of this kind, and none has a flaw. */
export function expectRecords<N extends Needs>(log: Source<Log>, rule: RecordRule<N> & { expects: string }): Assertion {
  return { expects: rule.expects, ...verdictOf(everyRecord(log, rule)) };
}

function survey<N extends Needs>(rule: RecordRule<N>, gathered: Gathered<N>, opened: Log): Fold<Survey> {
  // Rules differ in shape, which makes each look into one slow.
  const { where, flaw: flawOf, lookalikes, isAboutRequests } = rule;
  const required = Object.entries(rule.has ?? {}).map(([name, wanted]) => {
    const { field, isMet } = 'isMet' in wanted ? wanted : { field: wanted, isMet: undefined };
    // A field is known once it is mapped, or some record has it.
    return { name, field, isMet, summary: `no ${name}`, isKnown: opened.isMapped(field), lacking: new Tally() };
  });
  const skipsRefused = !rule.judgesRefused && opened.group === 'log';
  const flawed = new Tally();
  const unclear = { records: new Tally(), decidedBy: '', remark: '' };
  const counts = { judged: 0, refused: 0, probes: 0 };
  const accessLines = new AccessLines();
  let lastOurs: LogRecord | undefined;
  /** To look in for a field that no known name finds. */
  let firstIncomplete: LogRecord | undefined;
  let firstWithHiddenMethod: LogRecord | undefined;

  function lacks(record: LogRecord, requirement: (typeof required)[number]): boolean {
    const isMet = requirement.isMet ? requirement.isMet(record) : record.has(requirement.field);
    if (isMet || (isMet === false && record.has(requirement.field))) requirement.isKnown = true;
    return isMet === false;
  }

  /** What the server adds itself, such as its own name, no probe can leave out. Only a correlation id may be our id. */
  function lacksLikeAProbe(record: LogRecord): boolean {
    const isOurDoing = ({ key }: LogField): boolean =>
      SENT_BY_CLIENT.has(key) || (key === 'correlationId' && !record.has(FIELD.id));
    return required.every((requirement) => isOurDoing(requirement.field) || !lacks(record, requirement));
  }

  function addFlawed(record: LogRecord, flaw: Flaw | undefined): void {
    counts.judged += 1;
    if (skipsRefused && record.isRefused) flaw = MAY_BE_REFUSED;
    else for (const item of required) if (lacks(record, item)) item.lacking.add(record, item.summary);
    if (typeof flaw === 'string') flawed.add(record, flaw);
    else if (flaw) {
      unclear.records.add(record, flaw.unclear);
      unclear.decidedBy ||= flaw.decidedBy;
    }
  }

  function addIfLookalike(record: LogRecord): void {
    if (lookalikes && !record.has(lookalikes.event.filter) && lookalikes.isOne(record)) {
      addUnclear(record, 'an event name that is not known', lookalikes.event.filter);
    } else if (isAboutRequests && mayHideMethod(record)) {
      firstWithHiddenMethod ??= record;
      addUnclear(record, 'no method in a known field', FIELD.method);
    }
  }

  function addUnclear(record: LogRecord, summary: string, field: LogField): void {
    counts.judged += 1;
    unclear.records.add(record, summary);
    unclear.decidedBy ||= opened.mappingOf(field);
  }

  function addAll(records: LogRecord[]): void {
    for (let index = 0; index < records.length; index += 1) {
      const record = records[index] as LogRecord;
      if (where(record, gathered)) addOfKind(record);
      else if (lookalikes || isAboutRequests) addIfLookalike(record);
    }
  }

  function addOfKind(record: LogRecord): void {
    if (skipsRefused && record.isOurs) lastOurs = record;
    if (skipsRefused && record.wasTurnedAway && (!rule.isOutbound || wasKeptIn(record))) {
      counts.refused += 1;
      return;
    }
    const flaw = flawOf?.(record, gathered);
    let isComplete = true;
    for (const requirement of required) if (lacks(record, requirement)) isComplete = false;
    accessLines.see(record);
    if (flaw === undefined && isComplete) counts.judged += 1;
    else if (flaw === undefined) addIncomplete(record);
    else addFlawed(record, flaw);
  }

  function addIncomplete(record: LogRecord): void {
    firstIncomplete ??= record;
    if (lastOurs && lacksLikeAProbe(record) && mayBeOurProbe(record, lastOurs)) counts.probes += 1;
    else if (opened.group === 'log' && record.isAccessLine && !(skipsRefused && record.isRefused && record.isRequest)) {
      accessLines.hold(
        record,
        required.filter((item) => lacks(record, item)),
      );
    } else addFlawed(record, undefined);
  }

  function finish(log: ReadLog): Survey {
    const { noun, passes, whenNone = isAboutRequests ? WHEN_NO_REQUEST : undefined } = rule;
    const access = accessLines.settle(unclear.records);
    const judged = counts.judged + access.judged;
    unclear.decidedBy ||= log.mappingOf(FIELD.isRequest);
    const exempt = [
      { reason: 'refused requests', count: counts.refused },
      { reason: "the scanner's own probes", count: counts.probes },
      { reason: ACCESS_LINES, count: access.exempt },
    ];
    const breaches = [...required.filter(({ isKnown }) => isKnown).map(({ lacking }) => lacking), flawed];
    const unknown = required.filter(({ isKnown, lacking }) => !isKnown && lacking.count > 0);
    const [first] = unknown;
    const message = `No ${noun} has a field known to hold the ${unknown.map(({ name }) => name).join(' or the ')}.`;
    const fields = [...new Map(unknown.map(({ field }) => [field.key, field])).values()];
    const offers = fields.map((field) => suggestMapping(log, field, firstIncomplete)).join('');
    const mappings = INPUT.setting(fields.map(({ key }) => `map.${log.group}.${key}`).join(' and '));
    const finding = first && undecided(message + offers, mappings, ...first.lacking.examples.slice(0, 1));
    unclear.remark = suggestMapping(log, FIELD.method, firstWithHiddenMethod);
    const ifClean = `Each ${noun} ${passes}.`;
    const verdict = judgeRecords(log, { noun, judged, breaches, finding, unclear, ifClean, exempt, whenNone });
    return { log, judged, verdict };
  }

  return { add: (record) => addAll([record]), addAll, finish };
}

/** Nothing says what it is, or it names a method in an unknown place. One with an id may well be a response. */
function mayHideMethod(record: LogRecord): boolean {
  if (record.method !== undefined || record.has(FIELD.rpcId) || record.has(FIELD.isRequest)) return false;
  if (record.wasTurnedAway) return false;
  const { isAccessLine, text } = record;
  const named = MCP_METHOD.exec(isAccessLine ? text.replace(METHOD_HEADER, '') : text)?.[0];
  return named === undefined ? record.isOfNoKind && !isAccessLine : !named.startsWith('notifications/');
}

/** A client rejects and a provider answers with a status. Only the server itself blocks. */
function wasKeptIn(record: LogRecord): boolean {
  const words = [record.name, record.word(FIELD.outcome), record.word(FIELD.decision)];
  return record.has(FIELD.isRefused) || words.some((word) => word.includes('blocked'));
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
