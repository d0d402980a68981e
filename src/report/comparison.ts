/** What changed between two reports, assertion by assertion. */
import type { AssertionResult, AssertionStatus, Evidence, Report, ServerReport, Severity } from '../model/report.ts';
import { count } from '../model/words.ts';
import { groupBy, isFleet } from './overview.ts';

export interface Change extends Pick<AssertionResult, 'message' | 'waiver'> {
  server: string;
  check: string;
  assertion: string;
  severity: Severity;
  before: AssertionStatus | 'absent';
  after: AssertionStatus | 'absent';
}

type ChangeKind = 'new' | 'noLongerExamined' | 'fixed';
type Kind = ChangeKind | 'unchanged';

export interface Comparison extends Record<ChangeKind, Change[]> {
  /** Findings that both reports have. */
  unchanged: number;
  exitCode: 0 | 1 | 3;
  exitReason: string;
}

type Pair = [older: ServerReport | undefined, newer: ServerReport | undefined];

function assertionsOf(server: ServerReport | undefined, check: string): Map<string, AssertionResult> {
  const assertions = server?.results.find(({ id }) => id === check)?.assertions;
  // Of two with one id, the first stands.
  return new Map(assertions?.toReversed().map((assertion) => [assertion.id, assertion]));
}

/** Why the new report lacks an assertion. Undefined if it was examined, and appears only with a breach. */
function whyAbsent(server: ServerReport | undefined, check: string, assertion: string): string | undefined {
  if (!server) return 'The server is not in the new report.';
  const result = server.results.find(({ id }) => id === check);
  if (!result) return 'The check was not selected.';
  return result.cleared?.includes(assertion) ? undefined : 'The new scan did not examine it.';
}

/** A finding is not fixed by leaving out the kind of input that showed it. */
function droppedInput([older, newer]: Pair, was?: AssertionResult): string | undefined {
  if (was?.status !== 'non-compliant') return undefined;
  const dropped = older?.inputs.find(
    ({ path, role }) =>
      was.evidence.some(({ file }) => file === path) && !newer?.inputs.some((input) => input.role === role),
  );
  return dropped && `The new scan read no ${dropped.role}, where the finding was.`;
}

function classify(was?: AssertionResult, is?: AssertionResult, absence?: string): [Kind, message: string] | undefined {
  const wasFinding = was?.status === 'non-compliant';
  if (is?.status === 'non-compliant') {
    if (!wasFinding) return ['new', is.message];
    return was.waiver && !is.waiver ? ['new', `No longer waived. ${is.message}`] : ['unchanged', is.message];
  }
  if (!wasFinding && was?.status !== 'compliant') return undefined;
  if (is?.status === 'undecided' || is?.status === 'error') {
    return ['noLongerExamined', is.decidedBy ? `${is.message} Needs ${is.decidedBy}.` : is.message];
  }
  // The operator's word that there is nothing to judge neither mends a finding nor upholds a pass.
  if (is?.declared && is.status === 'not-applicable') return ['noLongerExamined', is.message];
  if (wasFinding && !was.attestation && is?.attestation) return ['noLongerExamined', is.message];
  if (absence) return ['noLongerExamined', absence];
  return wasFinding ? ['fixed', is?.message ?? 'The breach is gone.'] : undefined;
}

/**
 * By name. Two reports of one server each are compared whatever its names, as when its port changes.
 * An entry of a client config under another name is another server.
 */
function pairServers(older: Report, newer: Report): Pair[] {
  const isEntry = older.servers[0]?.onPaper && newer.servers[0]?.onPaper;
  if (!isFleet(older) && !isFleet(newer) && !isEntry) return [[older.servers[0], newer.servers[0]]];
  const namesakes = groupBy(older.servers, ({ name }) => name);
  const unpaired = new Map<string, ServerReport[]>(namesakes.map((same) => [same[0].name, same]));
  const pairs = newer.servers.map((server): Pair => [unpaired.get(server.name)?.shift(), server]);
  return [...pairs, ...[...unpaired.values()].flat().map((server): Pair => [server, undefined])];
}

function* changesOf([older, newer]: Pair): Iterable<[Kind, Change]> {
  const server = (newer ?? older)?.name ?? '';
  const results = [newer, older].flatMap((own) => own?.results ?? []);
  for (const versions of groupBy(results, ({ id }) => id)) {
    const [{ id: check, severity }] = versions;
    const [earlier, later] = [assertionsOf(older, check), assertionsOf(newer, check)];
    for (const assertion of new Set(versions.flatMap(({ assertions }) => assertions.map(({ id }) => id)))) {
      const [was, is] = [earlier.get(assertion), later.get(assertion)];
      const absence = (is ? undefined : whyAbsent(newer, check, assertion)) ?? droppedInput([older, newer], was);
      const [kind, message = ''] = classify(was, is, absence) ?? [];
      const [before, after] = [was?.status ?? 'absent', is?.status ?? 'absent'] as const;
      if (kind) yield [kind, { server, check, assertion, severity, before, after, message, waiver: is?.waiver }];
    }
  }
}

/** Evidence is most of what sets one server apart from another. A comparison reads only which inputs a finding cites. */
export function withoutEvidence(server: ServerReport): ServerReport {
  const paths = new Set<unknown>(server.inputs.map(({ path }) => path));
  const placesOf = ({ status, evidence }: AssertionResult): Evidence[] => {
    const files = status === 'non-compliant' ? evidence.map(({ file }) => file).filter((file) => paths.has(file)) : [];
    return [...new Set(files)].map((file) => ({ kind: 'file', summary: '', file }));
  };
  const results = server.results.map((result) => ({
    ...result,
    evidence: undefined,
    assertions: result.assertions.map((assertion) => ({ ...assertion, evidence: placesOf(assertion) })),
  }));
  return { ...server, results };
}

export function compareReports(older: Report, newer: Report): Comparison {
  const changes: Record<ChangeKind, Change[]> = { new: [], noLongerExamined: [], fixed: [] };
  let unchanged = 0;
  for (const pair of pairServers(older, newer)) {
    for (const [kind, change] of changesOf(pair)) {
      if (kind === 'unchanged') unchanged += 1;
      else changes[kind].push(change);
    }
  }
  const unwaived = (kind: ChangeKind): number => changes[kind].filter(({ waiver }) => !waiver).length;
  const reasons = [
    unwaived('new') > 0 && count(unwaived('new'), 'new finding'),
    unwaived('noLongerExamined') > 0 && `${count(unwaived('noLongerExamined'), 'assertion')} no longer examined`,
  ].filter((reason) => reason !== false);
  return { ...changes, unchanged, ...outcomeOf(reasons, newer) };
}

function outcomeOf(reasons: string[], newer: Report): Pick<Comparison, 'exitCode' | 'exitReason'> {
  if (reasons.length > 0) return { exitCode: 1, exitReason: `${reasons.join(' and ')}.` };
  // What a scan failed to see shows as no change, and no waiver lifts that.
  if (newer.exitCode > 1) return { exitCode: 3, exitReason: `The new report is incomplete. ${newer.exitReason}` };
  return { exitCode: 0, exitReason: 'Nothing got worse that is not waived.' };
}
