import { type CheckResult, type GateOptions, type Report, SEVERITIES, type ServerReport } from './report.ts';
import { allResults, findingsOf, isWaived, notExaminedOf, summarize } from './results.ts';
import { count, listSome } from './words.ts';

type Outcome = Pick<Report, 'exitCode' | 'exitReason'>;

/** Completes a report with its summary and exit code. It reads the model alone, so merged reports are gated alike. */
export function applyGate(report: Omit<Report, 'summary' | keyof Outcome>): Report {
  return { ...report, summary: summarize(allResults(report.servers)), ...decide(report) };
}

function decide({
  servers,
  gate,
  unfinished,
  shard,
}: Pick<Report, 'servers' | 'gate' | 'unfinished' | 'shard'>): Outcome {
  if (unfinished) return { exitCode: 130, exitReason: `Interrupted with ${count(unfinished.length, 'server')} to go.` };
  if (shard && servers.length === 0) return { exitCode: 0, exitReason: 'No server falls in this shard.' };
  const results = allResults(servers);
  return (
    untrusted(servers, results) ??
    blocked(results, gate) ??
    undecided(servers, results, gate) ?? { exitCode: 0, exitReason: 'No finding blocks the gate.' }
  );
}

function idsOf(results: CheckResult[]): string {
  return listSome([...new Set(results.map(({ id }) => id))], 8);
}

function untrusted(servers: ServerReport[], results: CheckResult[]): Outcome | undefined {
  const failed = servers.filter(({ contact }) => contact === 'failed').map(({ name }) => name);
  if (failed.length > 0) {
    return { exitCode: 3, exitReason: `The scan cannot be trusted: no request was served by ${listSome(failed)}.` };
  }
  const [empty] = servers.flatMap(({ emptyInputs = [] }) => emptyInputs);
  if (empty) return { exitCode: 3, exitReason: `The scan cannot be trusted: ${empty}.` };
  const broken = results.filter(({ assertions }) => assertions.some(({ status }) => status === 'error'));
  if (broken.length === 0) return undefined;
  return { exitCode: 3, exitReason: `The scan cannot be trusted: errors in ${idsOf(broken)}.` };
}

function isOpen(result: CheckResult): boolean {
  return (result.status === 'undecided' || result.status === 'manual') && !isWaived(result);
}

function blocked(results: CheckResult[], { failOn, requireDecided, strict }: GateOptions): Outcome | undefined {
  const failing = results.filter(
    (result) =>
      SEVERITIES.indexOf(result.severity) >= SEVERITIES.indexOf(failOn) &&
      findingsOf(result).some(({ waiver }) => !waiver),
  );
  if (failing.length > 0) return { exitCode: 1, exitReason: `Non-compliant: ${idsOf(failing)}.` };
  const hasGap = (result: CheckResult): boolean =>
    isOpen(result) || notExaminedOf(result).some(({ waiver }) => !waiver);
  const open = strict ? results.filter(hasGap) : requireDecided ? results.filter(isOpen) : [];
  if (open.length === 0) return undefined;
  const rule = strict ? '--strict: assertions were not examined in' : '--require-decided: no verdict for';
  return { exitCode: 1, exitReason: `${rule} ${idsOf(open)}.` };
}

function undecided(servers: ServerReport[], results: CheckResult[], { required }: GateOptions): Outcome | undefined {
  const open = results.filter((result) => required.includes(result.id) && isOpen(result));
  if (open.length > 0) return { exitCode: 3, exitReason: `Named in --check but not decided: ${idsOf(open)}.` };
  const without = servers.filter((server) => !hasDecision(server));
  if (without.length === servers.length) return { exitCode: 3, exitReason: `No check was decided.${hintFor(servers)}` };
  // The operator chose a client config, not its entries, and cannot help one to which no selected check applies.
  const unseen = without.filter((server) => !(server.onPaper && isOutOfScope(server)));
  if (unseen.length === 0) return undefined;
  const names = listSome(unseen.map(({ name }) => name));
  return { exitCode: 3, exitReason: `No check was decided for ${names}.${hintFor(unseen)}` };
}

function hintFor(servers: ServerReport[]): string {
  if (servers.some(({ contact }) => contact === 'answered')) return '';
  return servers.some(({ endpoint, onPaper: isConfigOnly }) => endpoint && !isConfigOnly)
    ? ' None of those selected had anything to ask the server.'
    : ' Name a live server with --url.';
}

function isOutOfScope({ results }: ServerReport): boolean {
  return results.every(({ status }) => status === 'not-applicable');
}

function hasDecision(server: ServerReport): boolean {
  if (isOutOfScope(server)) return server.contact === 'answered';
  // A client config alone completes no check, so there an assertion that it passes is all that can be asked.
  const parts = server.onPaper ? server.results.flatMap(({ assertions }) => assertions) : server.results;
  return parts.some(({ status }) => status === 'compliant' || status === 'non-compliant');
}
