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
import { allResults, compareIds, isWaived, notExaminedOf, sectionOf, summarize } from '../model/results.ts';
import { count } from '../model/words.ts';
import { describeLevels } from './levels.ts';
import { describeExit, describeSignatures } from './phrases.ts';

export const WORST_FIRST = ['non-compliant', 'error', 'undecided', 'manual', 'compliant', 'not-applicable'] as const;

// An option, a variable or a key. Other assertions wait for what no input supplies, such as a clearer answer.
const NAMES_AN_INPUT = /(?:^|\s)--[a-z]|^TMAEGIS_|in the (?:settings|baseline)$/;
const MAX_NEXT_INPUTS = 4;
const KEY_IN_FILE = /^(?:(--[\w-]+) and )?([\w.]+)( in the \w+)$/;
const VERDICTS: Record<Report['exitCode'], { title: string; tone: CheckStatus }> = {
  0: { title: 'The gate passed', tone: 'compliant' },
  1: { title: 'The gate failed', tone: 'non-compliant' },
  3: { title: 'The scan is inconclusive', tone: 'error' },
  130: { title: 'The scan was interrupted', tone: 'error' },
};

export interface OnServer {
  server: ServerReport;
}

/** One assertion on one server. */
export interface Occurrence extends OnServer {
  result: CheckResult;
  assertion: AssertionResult;
}

export interface Section {
  number: string;
  title: string;
  checks: CheckOverview[];
}

export type Group<Item = Occurrence> = [first: Item, ...others: Item[]];

/** What is said once, however many servers or assertions it is about. */
export type Remark<Item = Occurrence> = [text: string, same: Group<Item>];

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

function remarksOn<Item>(items: Item[], textOf: (item: Item) => string): Remark<Item>[] {
  return groupBy(items, textOf).map((same) => [textOf(same[0]), same]);
}

export class Overview {
  readonly checks: CheckOverview[];
  /** Undefined for a fleet. */
  readonly server: ServerReport | undefined;
  readonly isFleet: boolean;

  constructor(readonly report: Report) {
    const outcomes = report.servers.flatMap((server) => server.results.map((result) => ({ server, result })));
    this.checks = groupBy(outcomes, ({ result }) => result.id)
      .map((own) => new CheckOverview(own))
      .sort((a, b) => compareIds(a.rule.id, b.rule.id));
    this.isFleet = isFleet(report);
    this.server = this.isFleet ? undefined : report.servers[0];
  }

  get verdict(): { title: string; tone: CheckStatus; reason: string } {
    return { ...VERDICTS[this.report.exitCode], reason: describeExit(this.report) };
  }

  /** "24 checks", or "240 results on 10 servers". */
  get total(): string {
    const { servers } = this.report;
    const total = allResults(servers).length;
    return this.isFleet ? `${count(total, 'result')} on ${count(servers.length, 'server')}` : count(total, 'check');
  }

  get counts(): string {
    return `${this.total}: ${describeCounts(this.report.summary)}.`;
  }

  get levels(): string[] {
    return describeLevels(this.report);
  }

  /** How many assertions were not examined. */
  get openCount(): number {
    return this.checks.reduce((sum, { openCount }) => sum + openCount, 0);
  }

  /** What the counts alone would hide: waivers, assertions not examined, and recommendations left out. */
  caveats(): string[] {
    const { servers, selection, shard } = this.report;
    const waived = allResults(servers).filter(isWaived).length;
    const manualHint = selection.includeManual ? '' : ' (--include-manual adds the Manual ones)';
    return [
      shard && `This is shard ${shard.index} of ${shard.total}.`,
      waived > 0 && `${count(waived, 'result')} waived.`,
      this.openCount > 0 && `${count(this.openCount, 'assertion')} not examined.`,
      selection.leftOut.length > 0 && `${count(selection.leftOut.length, 'recommendation')} left out${manualHint}.`,
    ].filter((caveat) => typeof caveat === 'string');
  }

  /** The checks with a finding, the most severe first and the waived ones last. */
  failing(): CheckOverview[] {
    const rank = ({ rule, outcomes }: CheckOverview): number => {
      const isLive = outcomes.some(({ result }) => result.status === 'non-compliant' && !isWaived(result));
      return SEVERITIES.indexOf(rule.severity) + (isLive ? SEVERITIES.length : 0);
    };
    return this.checks.filter(({ worst }) => worst === 'non-compliant').sort((a, b) => rank(b) - rank(a));
  }

  /** The failing checks in a section without a number, then the rest in their own. */
  findingsFirst(omitted: CheckOverview[] = []): Section[] {
    const rest = this.checks.filter((check) => check.worst !== 'non-compliant' && !omitted.includes(check));
    const findings = { number: '', title: 'Findings', checks: this.failing() };
    return [findings, ...bySection(rest)].filter(({ checks }) => checks.length > 0);
  }

  /** The checks with an assertion that was not examined. */
  incomplete(): CheckOverview[] {
    return this.checks.filter(({ openCount }) => openCount > 0);
  }

  /** Each server with its counts: the unreachable ones first, then those with the most findings and errors. */
  serversWorstFirst(): { server: ServerReport; summary: Summary }[] {
    return this.report.servers
      .map((server) => ({ server, summary: summarize(server.results) }))
      .sort(
        (a, b) =>
          Number(b.server.contact === 'failed') - Number(a.server.contact === 'failed') ||
          b.summary['non-compliant'] - a.summary['non-compliant'] ||
          b.summary.error - a.summary.error,
      );
  }

  /** Those of a server that served nothing are left to its one `problem`. */
  errors(): Remark[] {
    const errors = this.checks.flatMap((check) => check.occurrences(({ status }) => status === 'error'));
    const onLiveServers = errors.filter(({ server }) => server.contact !== 'failed');
    return remarksOn(onLiveServers, ({ assertion }) => assertion.message);
  }

  /** Each waiver or attestation of a check once, with all the assertions and servers that it covers. */
  signed(record: 'waiver' | 'attestation'): Remark[] {
    const signed = this.checks.flatMap((check) => check.occurrences((assertion) => assertion[record]));
    const groups = groupBy(signed, ({ result, assertion }) => `${result.id} ${JSON.stringify(assertion[record])}`);
    return groups.map((same) => [describeSignatures(same[0].assertion).join(' '), same]);
  }

  unreachable(): Remark<OnServer>[] {
    const failed = this.report.servers.filter(({ contact }) => contact === 'failed').map((server) => ({ server }));
    return remarksOn(failed, ({ server }) => server.problem ?? '');
  }

  notes(): Remark<OnServer>[] {
    const notes = this.report.servers.flatMap((server) => server.notes.map((note) => ({ server, note })));
    return remarksOn(notes, ({ note }) => note);
  }

  /** The few inputs for which the most checks wait, and what each would decide. */
  nextInputs(): [input: string, gain: string][] {
    const gains = new Map<string, { checks: number; assertions: number }>();
    for (const check of this.checks) {
      const waiting = check.occurrences(({ decidedBy, waiver }) => decidedBy && !waiver);
      for (const [input, own] of remarksOn(waiting, ({ assertion }) => assertion.decidedBy ?? '')) {
        const { checks = 0, assertions = 0 } = gains.get(input) ?? {};
        gains.set(input, { checks: checks + 1, assertions: assertions + own.length });
      }
    }
    return [...gains]
      .filter(([input]) => NAMES_AN_INPUT.test(input))
      .sort(([, a], [, b]) => b.checks - a.checks || b.assertions - a.assertions)
      .slice(0, MAX_NEXT_INPUTS)
      .map(([input, sum]) => [input, `${count(sum.assertions, 'assertion')} in ${count(sum.checks, 'check')}`]);
  }
}

/** One recommendation over all servers. */
export class CheckOverview {
  /** The first server's result, for what all of them share: the title, the severity, the fix. */
  readonly rule: CheckResult;
  readonly summary: Summary;
  readonly worst: CheckStatus;
  /** How many assertions were not examined. */
  readonly openCount: number;

  constructor(readonly outcomes: Group<Omit<Occurrence, 'assertion'>>) {
    this.rule = outcomes[0].result;
    this.summary = summarize(outcomes.map(({ result }) => result));
    this.worst = statusesIn(this.summary)[0] ?? 'undecided';
    this.openCount = outcomes.reduce((sum, { result }) => sum + notExaminedOf(result).length, 0);
  }

  occurrences(isWanted: (assertion: AssertionResult) => unknown = () => true): Occurrence[] {
    // Plain loops: a large fleet has over a million assertions.
    const found: Occurrence[] = [];
    for (const { server, result } of this.outcomes) {
      for (const assertion of result.assertions) if (isWanted(assertion)) found.push({ server, result, assertion });
    }
    return found;
  }

  /** The assertions that were not examined. They are most of a fleet's, so they are listed for one check at a time. */
  open(): Occurrence[] {
    return this.occurrences(({ status }) => status === 'undecided');
  }

  /** What the open assertions wait for, core ones first: "--active; token, tools.safe in the settings". */
  needs(): string {
    const open = this.open();
    const core = open.filter(({ assertion }) => assertion.core);
    const inputs = new Set([...core, ...open].flatMap(({ assertion }) => assertion.decidedBy ?? []));
    const parts = [...inputs].flatMap((input) => {
      const [, option, key, file = ''] = KEY_IN_FILE.exec(input) ?? [];
      return [...(option ? [{ name: option, file: '' }] : []), { name: key ?? input, file }];
    });
    return groupBy(parts, ({ name, file }) => file || name)
      .map((same) => [...new Set(same.map(({ name }) => name))].join(', ') + same[0].file)
      .join('; ');
  }

  /** Each failed assertion, with every version of it that the servers showed. */
  findings(): { assertion: AssertionResult; versions: Group[] }[] {
    const failed = this.occurrences(({ status }) => status === 'non-compliant');
    const byId = groupBy(failed, ({ assertion }) => assertion.id);
    return byId.map((own) => ({ assertion: own[0].assertion, versions: alike(own) }));
  }
}

/** Those that occur, worst first. */
export function statusesIn(summary: Summary): CheckStatus[] {
  return WORST_FIRST.filter((status) => summary[status] > 0);
}

export function describeCounts(summary: Summary): string {
  const counts = statusesIn(summary).map((status) => `${summary[status]} ${status}`);
  return counts.join(', ') || 'none';
}

export function bySection(checks: CheckOverview[]): Section[] {
  const sections = groupBy(checks, ({ rule }) => sectionOf(rule.id).number);
  return sections.map((own) => ({ ...sectionOf(own[0].rule.id), checks: own }));
}

/** Occurrences that say the same, whichever server they are about. Findings that nothing waives come first. */
export function alike(occurrences: Occurrence[]): Group[] {
  const rank = ([{ assertion }]: Group): number =>
    WORST_FIRST.indexOf(assertion.status) * 2 + (assertion.waiver ? 1 : 0);
  return groupBy(occurrences, ({ result, assertion: { id, status, message, decidedBy, waiver, attestation } }) =>
    [result.id, id, status, message, decidedBy, JSON.stringify(waiver), JSON.stringify(attestation)].join('\n'),
  ).sort((a, b) => rank(a) - rank(b));
}

export function serversOf(items: OnServer[]): string[] {
  return [...new Set(items.map(({ server }) => server.name))];
}

export function idsOf(occurrences: Occurrence[]): string[] {
  return [...new Set(occurrences.map(({ assertion }) => assertion.id))];
}

/** "7.1.2/null-id", once each. */
export function fullIdsOf(occurrences: Occurrence[]): string[] {
  return [...new Set(occurrences.map(({ result, assertion }) => `${result.id}/${assertion.id}`))];
}

export function isFleet({ servers, shard, unfinished }: Report): boolean {
  return servers.length !== 1 || shard !== undefined || unfinished !== undefined;
}
