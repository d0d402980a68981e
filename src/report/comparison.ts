/** What changed between two reports, assertion by assertion. */

import type {
  AssertionResult,
  AssertionStatus,
  CheckResult,
  Report,
  ServerReport,
  WaiverRecord,
} from '../model/report.ts';
import { count } from '../model/words.ts';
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

type ChangeKind = 'new' | 'noLongerExamined' | 'fixed';
type Kind = ChangeKind | 'unchanged';

/** One check of one server in one report; either may be absent. */
interface Side {
  server?: ServerReport;
  result?: CheckResult;
  assertions: Map<string, AssertionResult>;
}

function sideOf(server: ServerReport | undefined, check: string): Side {
  const result = server?.results.find(({ id }) => id === check);
  // Of two with one id, the first stands.
  return { server, result, assertions: new Map(result?.assertions.toReversed().map((item) => [item.id, item])) };
}

function whyAbsent({ server, result }: Side): string {
  if (!server) return 'The server is not in the new report.';
  return result ? 'The new scan did not examine it.' : 'The check was not selected.';
}

function classify(id: string, before: Side, after: Side): [Kind, message: string] | undefined {
  const [was, is] = [before.assertions.get(id), after.assertions.get(id)];
  const wasFinding = was?.status === 'non-compliant';
  if (is?.status === 'non-compliant') {
    if (!wasFinding) return ['new', is.message];
    return was.waiver && !is.waiver ? ['new', `No longer waived. ${is.message}`] : ['unchanged', is.message];
  }
  if (!wasFinding && was?.status !== 'compliant') return undefined;
  if (is?.status === 'undecided' || is?.status === 'error') {
    return ['noLongerExamined', is.decidedBy ? `${is.message} Needs ${is.decidedBy}.` : is.message];
  }
  if (!is && !after.result?.cleared?.includes(id)) return ['noLongerExamined', whyAbsent(after)];
  return wasFinding ? ['fixed', is?.message ?? 'The breach is gone.'] : undefined;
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

function* changesOf(older: ServerReport | undefined, newer: ServerReport | undefined): Iterable<[Kind, Change]> {
  const server = (newer ?? older)?.name ?? '';
  const results = [newer, older].flatMap((own) => own?.results ?? []);
  for (const versions of groupBy(results, ({ id }) => id)) {
    const [{ id: check, severity }] = versions;
    const [before, after] = [sideOf(older, check), sideOf(newer, check)];
    for (const assertion of new Set(versions.flatMap(({ assertions }) => assertions.map(({ id }) => id)))) {
      const [kind, message] = classify(assertion, before, after) ?? [];
      if (kind === undefined || message === undefined) continue;
      const [was, is] = [before.assertions.get(assertion), after.assertions.get(assertion)];
      const [from, to] = [was?.status ?? 'absent', is?.status ?? 'absent'] as const;
      yield [kind, { server, check, assertion, severity, before: from, after: to, message, waiver: is?.waiver }];
    }
  }
}

/** Evidence is most of what sets one server apart from another, and no comparison reads it. */
export function withoutEvidence(server: ServerReport): ServerReport {
  const results = server.results.map((result) => ({
    ...result,
    evidence: undefined,
    assertions: result.assertions.map((assertion) => ({ ...assertion, evidence: [] })),
  }));
  return { ...server, results };
}

export function compareReports(older: Report, newer: Report): Comparison {
  const changes: Record<ChangeKind, Change[]> = { new: [], noLongerExamined: [], fixed: [] };
  let unchanged = 0;
  for (const [was, is] of pairServers(older, newer)) {
    for (const [kind, change] of changesOf(was, is)) {
      if (kind === 'unchanged') unchanged += 1;
      else changes[kind].push(change);
    }
  }
  const unwaived = (kind: ChangeKind): number => changes[kind].filter(({ waiver }) => !waiver).length;
  const reasons = [
    unwaived('new') > 0 && count(unwaived('new'), 'new finding'),
    unwaived('noLongerExamined') > 0 && `${count(unwaived('noLongerExamined'), 'assertion')} no longer examined`,
  ].filter((reason) => reason !== false);
  return {
    ...changes,
    unchanged,
    exitCode: reasons.length > 0 ? 1 : 0,
    exitReason: reasons.length > 0 ? `${reasons.join(' and ')}.` : 'Nothing got worse that is not waived.',
  };
}
