/** A report seen by check instead of by server, so that one server and a thousand read alike. */
import {
  type AssertionResult,
  type CheckResult,
  type CheckStatus,
  type Report,
  SEVERITIES,
  type ServerReport,
  type Summary,
} from '../model/report.ts';
import { compareIds, isWaived, notExaminedOf, sectionOf, summarize } from '../model/results.ts';

export const WORST_FIRST = ['non-compliant', 'error', 'undecided', 'manual', 'compliant', 'not-applicable'] as const;

export interface Outcome {
  server: ServerReport;
  result: CheckResult;
}

/** One recommendation over all servers. */
export interface CheckOverview {
  /** The first server's result, for what all of them share: the title, the severity, the fix. */
  rule: CheckResult;
  outcomes: Outcome[];
  summary: Summary;
  worst: CheckStatus;
  /** How many assertions were not examined. */
  open: number;
}

export interface Sighting extends Outcome {
  row: AssertionResult;
}

export type Group<Item> = [first: Item, ...others: Item[]];

/** In the order in which each key first occurs. */
export function groupBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Group<Item>[] {
  const groups = new Map<string, Group<Item>>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}

function worstOf(summary: Summary): CheckStatus {
  return WORST_FIRST.find((status) => summary[status] > 0) ?? 'undecided';
}

export function byCheck(servers: readonly ServerReport[]): CheckOverview[] {
  const all = servers.flatMap((server) => server.results.map((result) => ({ server, result })));
  return groupBy(all, ({ result }) => result.id)
    .map((outcomes) => {
      const summary = summarize(outcomes.map(({ result }) => result));
      const open = outcomes.reduce((sum, { result }) => sum + notExaminedOf(result).length, 0);
      return { rule: outcomes[0].result, outcomes, summary, worst: worstOf(summary), open };
    })
    .sort((a, b) => compareIds(a.rule.id, b.rule.id));
}

/** The checks with a finding, the most severe first and the waived ones last. */
export function withFindings(checks: readonly CheckOverview[]): CheckOverview[] {
  const rank = ({ rule, outcomes }: CheckOverview): number => {
    const isLive = outcomes.some(({ result }) => result.status === 'non-compliant' && !isWaived(result));
    return SEVERITIES.indexOf(rule.severity) + (isLive ? SEVERITIES.length : 0);
  };
  return checks.filter(({ worst }) => worst === 'non-compliant').sort((a, b) => rank(b) - rank(a));
}

export interface Section {
  number: string;
  title: string;
  checks: CheckOverview[];
}

export function bySection(checks: readonly CheckOverview[]): Section[] {
  return groupBy(checks, ({ rule }) => sectionOf(rule.id).number).map((own) => ({
    ...sectionOf(own[0].rule.id),
    checks: own,
  }));
}

/** Each server with its counts: the unreachable ones first, then those with the most findings and errors. */
export function byServer(servers: readonly ServerReport[]): { server: ServerReport; summary: Summary }[] {
  return servers
    .map((server) => ({ server, summary: summarize(server.results) }))
    .sort(
      (a, b) =>
        Number(b.server.contact === 'failed') - Number(a.server.contact === 'failed') ||
        b.summary['non-compliant'] - a.summary['non-compliant'] ||
        b.summary.error - a.summary.error,
    );
}

export function sightingsOf(
  checks: readonly CheckOverview[],
  isWanted: (row: AssertionResult) => unknown = () => true,
): Sighting[] {
  // Plain loops: a large fleet has over a million assertions.
  const sightings: Sighting[] = [];
  for (const { outcomes } of checks) {
    for (const { server, result } of outcomes) {
      for (const row of result.assertions) if (isWanted(row)) sightings.push({ server, result, row });
    }
  }
  return sightings;
}

/** The assertions that were not examined. They are most of a fleet's, so they are listed for one check at a time. */
export function openIn(check: CheckOverview): Sighting[] {
  return sightingsOf([check], ({ status }) => status === 'undecided');
}

/** Sightings that say the same, whichever server they are about. Findings that nothing waives come first. */
export function alike(sightings: readonly Sighting[]): Group<Sighting>[] {
  const rank = ([{ row }]: Group<Sighting>): number => WORST_FIRST.indexOf(row.status) * 2 + (row.waiver ? 1 : 0);
  return groupBy(sightings, ({ result, row: { id, status, message, decidedBy, waiver, attestation } }) =>
    [result.id, id, status, message, decidedBy, JSON.stringify(waiver), JSON.stringify(attestation)].join('\n'),
  ).sort((a, b) => rank(a) - rank(b));
}

/** A check's findings: each failed assertion, with every version of it that the servers showed. */
export function findingsIn(check: CheckOverview): { row: AssertionResult; versions: Group<Sighting>[] }[] {
  const findings = sightingsOf([check], ({ status }) => status === 'non-compliant');
  return groupBy(findings, ({ row }) => row.id).map((own) => ({ row: own[0].row, versions: alike(own) }));
}

/** Errors by their cause. Those of a server that served nothing are left to its one `problem`. */
export function errorsByCause(checks: readonly CheckOverview[]): Group<Sighting>[] {
  const errors = sightingsOf(checks, ({ status }) => status === 'error');
  return groupBy(
    errors.filter(({ server }) => server.contact !== 'failed'),
    ({ row }) => row.message,
  );
}

/** Each waiver or attestation of a check once, with all the rows and servers that it covers. */
export function signedFor(checks: readonly CheckOverview[], record: 'waiver' | 'attestation'): Group<Sighting>[] {
  return groupBy(
    sightingsOf(checks, (row) => row[record]),
    ({ result, row }) => `${result.id} ${JSON.stringify(row[record])}`,
  );
}

export function unreachableByCause(servers: readonly ServerReport[]): Group<ServerReport>[] {
  return groupBy(
    servers.filter(({ contact }) => contact === 'failed'),
    ({ problem = '' }) => problem,
  );
}

export function notesOf(servers: readonly ServerReport[]): Group<{ server: ServerReport; note: string }>[] {
  return groupBy(
    servers.flatMap((server) => server.notes.map((note) => ({ server, note }))),
    ({ note }) => note,
  );
}

export function namesOf(items: readonly { server: ServerReport }[]): string[] {
  return [...new Set(items.map(({ server }) => server.name))];
}

export function rowIdsOf(sightings: readonly Sighting[]): string[] {
  return [...new Set(sightings.map(({ row }) => row.id))];
}

export function isFleet({ servers, shard, unfinished }: Report): boolean {
  return servers.length !== 1 || shard !== undefined || unfinished !== undefined;
}

/** A Manual recommendation that a person still has to look into. */
export function needsReview(check: CheckOverview): boolean {
  return check.rule.manual && (check.summary.manual > 0 || check.open > 0);
}

// An option, a variable or a key. Other rows wait for something that no input supplies, such as a clearer answer.
const NAMES_AN_INPUT = /(?:^|\s)--[a-z]|^TMAEGIS_|in the (?:settings|baseline)$/;
const MAX_NEXT_INPUTS = 4;

interface Gain {
  input: string;
  checks: number;
  rows: number;
}

/** The few inputs for which the most checks wait. */
export function nextInputs(checks: readonly CheckOverview[]): Gain[] {
  const gains = new Map<string, Gain>();
  for (const check of checks) {
    const waiting = sightingsOf([check], ({ decidedBy, waiver }) => decidedBy && !waiver);
    for (const own of groupBy(waiting, ({ row }) => row.decidedBy ?? '')) {
      const input = own[0].row.decidedBy ?? '';
      const before = gains.get(input) ?? { checks: 0, rows: 0 };
      gains.set(input, { input, checks: before.checks + 1, rows: before.rows + own.length });
    }
  }
  return [...gains.values()]
    .filter(({ input }) => NAMES_AN_INPUT.test(input))
    .sort((a, b) => b.checks - a.checks || b.rows - a.rows)
    .slice(0, MAX_NEXT_INPUTS);
}
