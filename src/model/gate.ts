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

function blocked(results: CheckResult[], { failOn, strict }: GateOptions): Outcome | undefined {
  const failing = results.filter(
    (result) =>
      SEVERITIES.indexOf(result.severity) >= SEVERITIES.indexOf(failOn) &&
      findingsOf(result).some(({ waiver }) => !waiver),
  );
  if (failing.length > 0) return { exitCode: 1, exitReason: `Non-compliant: ${idsOf(failing)}.` };
  const open = strict ? results.filter((result) => notExaminedOf(result).some(({ waiver }) => !waiver)) : [];
  if (open.length === 0) return undefined;
  return { exitCode: 1, exitReason: `--strict: assertions were not examined in ${idsOf(open)}.` };
}

function undecided(servers: ServerReport[], results: CheckResult[], { required }: GateOptions): Outcome | undefined {
  const open = results.filter(
    (result) => required.includes(result.id) && ['undecided', 'manual'].includes(result.status) && !isWaived(result),
  );
  if (open.length > 0) return { exitCode: 3, exitReason: `Named in --check but not decided: ${idsOf(open)}.` };
  if (servers.some(hasDecision)) return undefined;
  return { exitCode: 3, exitReason: `No check was decided.${hintFor(servers)}` };
}

function hintFor(servers: ServerReport[]): string {
  if (servers.some(({ contact }) => contact === 'answered')) return '';
  return servers.some(({ endpoint, onPaper: isConfigOnly }) => endpoint && !isConfigOnly)
    ? ' None of those selected had anything to ask the server.'
    : ' Name a live server with --url.';
}

function hasDecision({ results, contact, onPaper: isConfigOnly }: ServerReport): boolean {
  return results.some(({ status, assertions }) => {
    if (status === 'not-applicable') return contact === 'answered';
    // A client config alone completes no check, so there an assertion that it passes is all that can be asked.
    const decided = isConfigOnly ? assertions : [{ status }];
    return decided.some((part) => part.status === 'compliant' || part.status === 'non-compliant');
  });
}
