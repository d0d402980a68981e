/** What changed between two reports, assertion by assertion. */
import { count } from '../words.ts';
import type { AssertionResult, AssertionStatus, CheckResult, Report, ServerReport, WaiverRecord } from './model.ts';
import { groupBy, isFleet } from './overview.ts';

export interface Change {
  server: string;
  check: string;
  assertion: string;
  severity: CheckResult['severity'];
  before: AssertionStatus | 'absent';
  after: AssertionStatus | 'absent';
  message: string;
  waiver?: WaiverRecord;
}

export interface Comparison {
  new: Change[];
  noLongerExamined: Change[];
  fixed: Change[];
  /** Findings that both reports have. */
  unchanged: number;
  exitCode: 0 | 1;
  exitReason: string;
}

type Kind = 'new' | 'noLongerExamined' | 'fixed' | 'unchanged';

/** One server's part of one report. */
interface Side {
  report: Report;
  server?: ServerReport;
  result?: CheckResult;
}

function isDecided(row: AssertionResult | undefined): boolean {
  return row?.status === 'compliant' || row?.status === 'non-compliant';
}

function isOpen(row: AssertionResult): boolean {
  return row.status === 'undecided' || row.status === 'error';
}

/**
 * Some rows appear only with a breach, so one that is gone was either fixed or not looked at. It counts as fixed only
 * if the newer scan saw all that the older one did.
 */
function whyUnseen(before: Side, after: Side): string | undefined {
  const { server, result, report } = after;
  if (!server) return 'The server is not in the new report.';
  if (!result) return 'The check was not selected.';
  if (before.server?.contact === 'answered' && server.contact !== 'answered') return 'The server was not reached.';
  if (before.report.selection.active && !report.selection.active) return 'The new scan ran without --active.';
  const amount = (side: Side, role: string): number =>
    side.server?.inputs.filter((input) => input.role === role).length ?? 0;
  const dropped = before.server?.inputs.find(
    ({ role }) => role !== 'waivers file' && amount(after, role) < amount(before, role),
  );
  if (dropped) return `An input is gone: the ${dropped.role}.`;
  const lost = result.assertions.find((row) => isOpen(row) && isDecided(rowOf(before, row.id)));
  return lost && `The new scan did not decide ${lost.id} either.`;
}

function rowOf({ result }: Side, id: string): AssertionResult | undefined {
  return result?.assertions.find((row) => row.id === id);
}

function classify(id: string, before: Side, after: Side): [Kind, message: string] | undefined {
  const [was, is] = [rowOf(before, id), rowOf(after, id)];
  const wasFinding = was?.status === 'non-compliant';
  if (is?.status === 'non-compliant') {
    if (!wasFinding) return ['new', is.message];
    return was.waiver && !is.waiver ? ['new', `No longer waived. ${is.message}`] : ['unchanged', is.message];
  }
  if (!isDecided(was)) return undefined;
  if (is && isOpen(is)) return ['noLongerExamined', is.decidedBy ? `${is.message} Needs ${is.decidedBy}.` : is.message];
  if (is) return wasFinding ? ['fixed', is.message] : undefined;
  const obstacle = whyUnseen(before, after);
  if (wasFinding && obstacle === undefined) return ['fixed', 'The breach is no longer reported.'];
  return ['noLongerExamined', obstacle ?? 'The assertion is not in the new report.'];
}

/** By name. Two reports of one server each are compared whatever its names, as when its port changes. */
function pairServers(older: Report, newer: Report): [ServerReport | undefined, ServerReport | undefined][] {
  if (!isFleet(older) && !isFleet(newer)) return [[older.servers[0], newer.servers[0]]];
  const namesakes = groupBy(older.servers, ({ name }) => name);
  const unpaired = new Map<string, ServerReport[]>(namesakes.map((same) => [same[0].name, same]));
  const pairs = newer.servers.map((server): [ServerReport | undefined, ServerReport] => [
    unpaired.get(server.name)?.shift(),
    server,
  ]);
  return [...pairs, ...[...unpaired.values()].flat().map((server): [ServerReport, undefined] => [server, undefined])];
}

function* changesOf(older: Side, newer: Side): Iterable<[Kind, Change]> {
  const server = (newer.server ?? older.server)?.name ?? '';
  const results = [newer, older].flatMap((side) => side.server?.results ?? []);
  for (const versions of groupBy(results, ({ id }) => id)) {
    const [{ id: check, severity }] = versions;
    const narrow = (side: Side): Side => ({ ...side, result: side.server?.results.find(({ id }) => id === check) });
    const [before, after] = [narrow(older), narrow(newer)];
    for (const assertion of new Set(versions.flatMap(({ assertions }) => assertions.map(({ id }) => id)))) {
      const [kind, message] = classify(assertion, before, after) ?? [];
      if (kind === undefined || message === undefined) continue;
      const [was, is] = [rowOf(before, assertion), rowOf(after, assertion)];
      const statuses = { before: was?.status ?? 'absent', after: is?.status ?? 'absent' } as const;
      yield [kind, { server, check, assertion, severity, ...statuses, message, waiver: is?.waiver }];
    }
  }
}

export function compareReports(older: Report, newer: Report): Comparison {
  const changes: Record<Kind, Change[]> = { new: [], noLongerExamined: [], fixed: [], unchanged: [] };
  for (const [was, is] of pairServers(older, newer)) {
    for (const [kind, change] of changesOf({ report: older, server: was }, { report: newer, server: is })) {
      changes[kind].push(change);
    }
  }
  const unwaived = (kind: Kind): number => changes[kind].filter(({ waiver }) => !waiver).length;
  const reasons = [
    unwaived('new') > 0 && count(unwaived('new'), 'new finding'),
    unwaived('noLongerExamined') > 0 && `${count(unwaived('noLongerExamined'), 'assertion')} no longer examined`,
  ].filter((reason) => reason !== false);
  return {
    ...changes,
    unchanged: changes.unchanged.length,
    exitCode: reasons.length > 0 ? 1 : 0,
    exitReason: reasons.length > 0 ? `${reasons.join(' and ')}.` : 'Nothing got worse that is not waived.',
  };
}
