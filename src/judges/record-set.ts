/** The one judge over the records of a log. It accounts for every line: judged, exempt or unread. */
import { FIELD } from '../evidence/logs/fields.ts';
import { type Lines, notOurLog, type ReadLog } from '../evidence/logs/reading.ts';
import type { Tally } from '../evidence/logs/tally.ts';
import type { Evidence } from '../model/report.ts';
import { fail, INPUT, pass, undecided, type Verdict } from '../model/verdict.ts';
import { count } from '../model/words.ts';
import { judgeSet, type Several } from './items.ts';

export interface RecordSet {
  /** The records that were judged, in the singular: "request record". */
  noun: string;
  /** What `judged` counts, if the noun has no plural in "s". */
  unit?: string | [singular: string, plural: string];
  /** The unclear ones among them. */
  judged: number;
  /** What follows "Of" in a finding. Default: "3 request records". */
  among?: string;
  /** Only the first of these three that holds something is reported. */
  breaches?: Tally[];
  finding?: Verdict;
  unclear?: { records: Tally; decidedBy: string; remark?: string };
  /** The message of a pass. The counts are added to it. */
  ifClean: string;
  /** Records of this kind that were left out. Each reason is a plural: "refused requests". */
  exempt?: Several<string>[];
  /** What would decide it if there are no such records. Default: a log that has some. */
  whenNone?: string;
}

export function judgeRecords(log: ReadLog, set: RecordSet): Verdict {
  const { noun, unit = noun, among = count(set.judged, noun), unclear, exempt = [] } = set;
  const skipped = describeSkipped(exempt);
  const describe = (tallies: Tally[], remark = ''): string =>
    `Of ${among}, ${tallies.map(({ description }) => description).join('; ')}.${remark}${skipped}`;
  const breaches = set.breaches?.filter((tally) => tally.count > 0) ?? [];
  const examples = breaches.flatMap((tally) => tally.examples);
  let finding = breaches.length > 0 ? fail(describe(breaches), ...examples) : set.finding;
  if (unclear?.records.count) {
    finding ??= undecided(describe([unclear.records], unclear.remark), unclear.decidedBy, ...unclear.records.examples);
  }
  if (set.judged === 0) finding ??= noRecords(log, noun, set.whenNone, skipped);

  const open = unclear?.records.count ?? 0;
  // An unread line is the reason only where nothing else holds back a pass.
  const gaps = gapsIn(log).map((gap) => ({ ...gap, reason: finding?.status === 'undecided' ? finding : gap.reason }));
  const doubts = finding && open > 0 ? [{ reason: finding, count: open }] : [];
  return judgeSet({
    noun: unit,
    judged: Math.max(0, set.judged - open),
    verdicts: finding ? [finding] : [],
    ifClean: pass(set.ifClean, ...log.searched),
    exempt: [...exempt, ...exemptIn(log)],
    unread: [...doubts, ...gaps],
  });
}

function describeSkipped(exempt: Several<string>[]): string {
  const groups = exempt.filter((group) => group.count > 0);
  const parts = groups.map((group) => `${count(group.count, 'record')} of ${group.reason}`);
  return parts.length > 0 ? ` Skipped: ${parts.join(', ')}.` : '';
}

/** An empty log, or one without the records in question, passes nothing. */
export function noRecords(log: ReadLog, noun: string, decidedBy?: string, more = ''): Verdict {
  const { role, records, unselected, unparsed, searched } = log;
  if (records === 0 && unselected > 0) {
    return undecided(`The filter selects no record of the ${role}.`, log.mappingOf(FIELD.isAudit), ...searched);
  }
  if (records === 0 && unparsed.count > 0) {
    return undecided(`No line of the ${role} is a record.`, 'a log in JSON or logfmt', ...searched);
  }
  return undecided(`The ${role} has no ${noun}.${more}`, decidedBy ?? `a fuller ${role}`, ...searched);
}

/** The lines that hold no record that could be read, and may be one all the same. */
function recordLikeLines(log: ReadLog): Lines[] {
  const { unparsed, damaged, dated } = log;
  // With a filter for audit records, the operator says that the file holds the application's own text too.
  if (log.isMapped(FIELD.isAudit)) return [damaged];
  // A server may print a banner between its records.
  return log.group === 'log' && unparsed.count <= log.records ? [damaged, dated] : [unparsed];
}

function countOf(groups: Lines[]): number {
  return groups.reduce((sum, lines) => sum + lines.count, 0);
}

/** All that was not read and may be a record that breaks a rule, as the `unread` of a set. */
export function gapsIn(log: ReadLog): Several<Verdict>[] {
  const { role, ofUnsureOwner: unsure, ofUnknownKind: unknown } = log;
  if (log.isAnotherServers) return [{ reason: notOurLog(log), count: Math.max(1, log.records + unsure.count) }];
  const groups = [...recordLikeLines(log), log.overlong];
  const lines = countOf(groups);
  const unread = `${count(lines, 'line')} of the ${role} could not be read, and may show a breach.`;
  const unowned = `In ${count(unsure.count, 'record')}, the server's name may be another's.`;
  const unnamed = `In ${count(unknown.count, 'record')} of the ${role}, no known field says what happened.`;
  const examples = groups.flatMap((group) => group.examples);
  const mistakes = log.records > 0 ? log.failures : [];
  const misread = `A filter may hide a breach: ${mistakes[0]}.`;
  return [
    { count: mistakes.length, reason: undecided(misread, INPUT.setting(`map.${log.group}`), ...log.searched) },
    { count: lines, reason: undecided(unread, `only JSON or logfmt in the ${role}`, ...examples) },
    { count: unsure.count, reason: undecided(unowned, INPUT.setting('declare.loggedAs'), ...unsure.examples) },
    { count: unknown.count, reason: undecided(unnamed, log.mappingOf(FIELD.event), ...unknown.examples) },
  ].filter((gap) => gap.count > 0);
}

/** What no assertion has to judge, as the `exempt` of a set. */
export function exemptIn(log: ReadLog): Several<string>[] {
  return [
    { reason: "other servers' records", count: log.ofOthers.count },
    { reason: `records outside map.${log.group}.audit`, count: log.unselected },
    { reason: 'plain text', count: log.unparsed.count - countOf(recordLikeLines(log)) },
    ...log.otherLines,
    { reason: 'a half-written last line', count: log.halfWritten },
  ];
}

/** The places of `gapsIn`. */
export function unreadLines(log: ReadLog): Evidence[] {
  return gapsIn(log).flatMap(({ reason }) => reason.evidence);
}
