/** Several saved reports as one: all shards of a fleet, or scans of different servers. */
import { UsageError } from '../../model/errors.ts';
import { applyGate } from '../../model/gate.ts';
import { canonicalJson } from '../../model/json.ts';
import type { GateOptions, Report } from '../../model/report.ts';
import { listSome } from '../../model/words.ts';
import type { Group } from '../../report/overview.ts';
import type { SavedReport } from './read.ts';

/** A shard that is absent would otherwise pass the gate for all its servers. */
function requireEveryShardOnce(saved: Group<SavedReport>, total: number): void {
  const seen = new Map<string, string>();
  for (const { path, report } of saved) {
    const name = `${report.shard?.index}/${total}`;
    if (seen.has(name)) throw new UsageError(`Shard ${name} is given twice: ${seen.get(name)} and ${path}.`);
    seen.set(name, path);
  }
  const missing = Array.from({ length: total }, (_, index) => `${index + 1}/${total}`).filter(
    (name) => !seen.has(name),
  );
  if (missing.length === 0) return;
  const noun = missing.length === 1 ? 'shard' : 'shards';
  throw new UsageError(`Missing ${noun} ${listSome(missing)}. Give the reports of all ${total}.`);
}

function requireEveryServerOnce(saved: Group<SavedReport>): void {
  const seen = new Map<string, string>();
  for (const { path, report } of saved) {
    const twice = report.servers.find(({ name }) => seen.has(name))?.name;
    if (twice !== undefined) {
      const files = `${seen.get(twice)} and ${path}`;
      throw new UsageError(`${files} both report on "${twice}". To compare them, use "tmaegis diff".`);
    }
    for (const { name } of report.servers) seen.set(name, path);
  }
}

/** The exit code is worked out anew, under the scans' own gate unless `overrides` changes it. */
export function mergeReports(saved: Group<SavedReport>, overrides: Partial<GateOptions>): Report {
  const { shard, ...first } = saved[0].report;
  const gateOf = ({ gate }: Report): GateOptions => ({
    ...gate,
    failOn: overrides.failOn ?? gate.failOn,
    requireDecided: overrides.requireDecided ?? gate.requireDecided,
    strict: overrides.strict ?? gate.strict,
  });
  const requireSame = (read: (report: Report) => unknown, problem: string): void => {
    const odd = saved.find(({ report }) => canonicalJson(read(report)) !== canonicalJson(read(saved[0].report)));
    if (odd) throw new UsageError(`${saved[0].path} and ${odd.path} ${problem}`);
  };
  requireSame((report) => report.shard === undefined, 'cannot be merged: only one of them is a shard.');
  requireSame((report) => report.shard?.fleet, 'are shards of different inventories.');
  requireSame((report) => report.shard?.total, 'split the inventory into different numbers of shards.');
  requireSame(({ tool, benchmark }) => [tool, benchmark], 'were written by different versions of tmaegis.');
  requireSame(
    ({ selection, gate }) => [selection, gate.required],
    'selected different checks. Scan with the same options.',
  );
  requireSame((report) => gateOf(report).failOn, 'were gated differently. Choose with --fail-on.');
  requireSame(
    (report) => gateOf(report).requireDecided === true,
    'were gated differently. Choose with --require-decided or --no-require-decided.',
  );
  requireSame((report) => gateOf(report).strict, 'were gated differently. Choose with --strict or --no-strict.');
  if (shard) requireEveryShardOnce(saved, shard.total);
  else requireEveryServerOnce(saved);

  const reports = saved.map(({ report }) => report);
  const servers = reports.flatMap((report) => report.servers);
  const unfinished = reports.flatMap((report) => report.unfinished ?? []).sort();
  const times = (key: 'startedAt' | 'finishedAt'): string[] =>
    reports.map((report) => report[key]).sort((a, b) => Date.parse(a) - Date.parse(b));
  return applyGate({
    ...first,
    startedAt: times('startedAt').at(0) ?? first.startedAt,
    finishedAt: times('finishedAt').at(-1) ?? first.finishedAt,
    gate: gateOf(first),
    unfinished: unfinished.length > 0 ? unfinished : undefined,
    // In the order of a whole scan, whichever file was named first.
    servers: shard ? servers.sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name)) : servers,
  });
}
