/** Rows of the form "every record of this kind has that". */
import { count, fail, type Gathered, type Needs, pass, type Source, undecided, type Verdict } from '../../check.ts';
import { FIELD, type LogField } from './fields.ts';
import type { Log } from './log.ts';
import { logFold, type ReadLog } from './pass.ts';
import type { LogRecord } from './record.ts';
import { Tally } from './tally.ts';

/** A log that records arrivals shows our malformed probes without an outcome, this close to our other requests. */
const PROBE_MS = 2000;
const PROBE_LINES = 50;

interface RecordRule<N extends Needs> {
  needs?: N;
  /** The records that it judges, in the singular: "request record". */
  noun: string;
  where(this: void, record: LogRecord, gathered: Gathered<N>): boolean;
  /** Fields that each must have, by what to call them. One that no record has is undecided until it is mapped. */
  has?: Record<string, LogField>;
  /** What else is wrong with a record, in a few fixed words and never with its values: "an unknown state". */
  flaw?(this: void, record: LogRecord, gathered: Gathered<N>): string | undefined;
  /** What a pass shows, to follow "Each request record": "names the server". */
  passes: string;
  /** For rows about refusals. Otherwise refused requests, and flawed ones that we sent, are skipped and counted. */
  judgesRefused?: boolean;
  /** What would decide the row if there are no such records. Default: a log that has some. */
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
  const { needs, where, flaw, judgesRefused } = rule;
  return logFold(log, {
    needs,
    start(gathered, opened) {
      const skipsRefused = !judgesRefused && opened.group === 'log';
      const required = Object.entries(rule.has ?? {}).map(([name, field]) => ({
        field,
        name,
        summary: `no ${name}`,
        isKnown: opened.isMapped(field),
        lacking: new Tally(),
      }));
      const counts = { judged: 0, refused: 0, probes: 0 };
      const flawed = new Tally();
      let lastOurs: LogRecord | undefined;
      return {
        add(record) {
          if (!where(record, gathered)) return;
          if (skipsRefused && record.isOurs) lastOurs = record;
          if (skipsRefused && record.isRefused) {
            counts.refused += 1;
            return;
          }
          const problem = flaw?.(record, gathered);
          let isComplete = true;
          for (const item of required) {
            if (record.has(item.field)) item.isKnown = true;
            else isComplete = false;
          }
          if (problem === undefined && isComplete) counts.judged += 1;
          else if (lastOurs && mayBeOurProbe(record, lastOurs)) counts.probes += 1;
          else {
            counts.judged += 1;
            if (problem !== undefined) flawed.add(record, problem);
            for (const { field, lacking, summary } of required) if (!record.has(field)) lacking.add(record, summary);
          }
        },
        finish: (read) => ({ log: read, judged: counts.judged, verdict: judge(rule, counts, flawed, required, read) }),
      };
    },
  });
}

export function mayBeOurProbe(record: LogRecord, ours: LogRecord): boolean {
  if (record === ours) return true;
  if (record.has(FIELD.status) || record.has(FIELD.outcome) || record.has(FIELD.clientName)) return false;
  if (record.instant && ours.instant) return Math.abs(record.instant.ms - ours.instant.ms) <= PROBE_MS;
  return record.file === ours.file && record.line - ours.line <= PROBE_LINES;
}

function judge(
  { noun, passes, whenNone }: Pick<RecordRule<Needs>, 'noun' | 'passes' | 'whenNone'>,
  { judged, refused, probes }: { judged: number; refused: number; probes: number },
  flawed: Tally,
  required: { field: LogField; name: string; isKnown: boolean; lacking: Tally }[],
  log: ReadLog,
): Verdict {
  const unread = log.unparsed.count + log.overlong.count;
  const left = [
    refused > 0 && `${count(refused, 'record')} of refused requests`,
    probes > 0 && `${count(probes, 'record')} of the scanner's own probes`,
    unread > 0 && count(unread, 'unreadable line'),
  ].filter(Boolean);
  const skipped = left.length > 0 ? ` Skipped: ${left.join(', ')}.` : '';
  if (judged === 0) return noRecords(log, noun, whenNone, skipped);

  const breaches = [...required.filter(({ isKnown }) => isKnown).map(({ lacking }) => lacking), flawed].filter(
    (tally) => tally.count > 0,
  );
  if (breaches.length > 0) {
    const told = breaches.map((tally) => `${tally.count} ${tally.count === 1 ? 'has' : 'have'} ${tally.kinds}`);
    return fail(
      `Of ${count(judged, noun)}, ${told.join('; ')}.${skipped}`,
      ...breaches.flatMap(({ examples }) => examples),
    );
  }
  const unknown = required.find(({ isKnown }) => !isKnown);
  if (unknown) {
    const message = `No ${noun} has a field known to hold the ${unknown.name}.${skipped}`;
    return undecided(message, log.mappingOf(unknown.field), ...unknown.lacking.examples.slice(0, 1));
  }
  return passIfAllRead(log, `Each ${noun} ${passes} (${judged} judged).${skipped}`);
}

/** An empty log, or one without the records in question, passes nothing. */
export function noRecords(log: ReadLog, noun: string, decidedBy?: string, more = ''): Verdict {
  const isText = log.records === 0 && log.unparsed.count > 0;
  const message = isText ? `No line of the ${log.role} is a JSON record.` : `The ${log.role} has no ${noun}.${more}`;
  const wanted = isText ? 'a log in JSON Lines' : (decidedBy ?? `${log.input} with such records`);
  return undecided(message, wanted, ...log.searched);
}

/** In the host's log, a line that cannot be read may be the very record that breaks the rule. */
export function passIfAllRead(log: ReadLog, message: string): Verdict {
  const unread = [...log.unparsed.examples, ...log.overlong.examples];
  return log.group === 'hostLog' && unread.length > 0
    ? undecided(`${message} Not every line could be read.`, 'a host log of JSON records only', ...unread)
    : pass(message, ...log.searched);
}
