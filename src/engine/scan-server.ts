import type { Check } from '../define/check.ts';
import type { CheckResult, ServerReport } from '../model/report.ts';
import type { Verdict } from '../model/verdict.ts';
import { describeEndpoint, type Target } from '../settings/target.ts';
import { Collector, type CollectorOptions } from './collector.ts';
import { exemptionOf, judgeCheck, verdictOnFailure } from './judge.ts';
import { planFor } from './plan.ts';
import { redactServer } from './redaction.ts';
import { applyWaivers } from './waivers.ts';

const USUAL_TRANSPORTS = { stdio: 'stdio', http: 'streamable-http' } as const;

export interface ServerOptions extends CollectorOptions {
  /** The servers come from an inventory, so whatever goes wrong with one is an `error` of that one alone. */
  isFleet?: boolean;
}

/** One server, from its evidence to its redacted results. */
export async function scanServer(
  target: Target,
  checks: readonly Check[],
  options: ServerOptions,
): Promise<ServerReport> {
  const scan = new Collector(target, options);
  const { isFleet = false } = options;
  let results: CheckResult[];
  try {
    await scan.settle(planFor(checks, target).phases.start);
    const exemptions = await Promise.all(checks.map((check) => startUnlessExempt(check, scan, isFleet)));
    await scan.run(
      planFor(
        checks.filter((_, index) => !exemptions[index]),
        target,
      ),
    );
    results = checks.map((check, index) => judgeCheck(check, scan, exemptions[index], isFleet));
  } catch (error) {
    if (!isFleet) throw error;
    results = checks.map((check) => judgeCheck(check, scan, verdictOnFailure(error, isFleet), isFleet));
  } finally {
    await scan.end();
  }
  const waiverNotes = applyWaivers(results, target);
  const { endpoint } = target;
  return redactServer(
    {
      name: target.name,
      endpoint: endpoint ? describeEndpoint(endpoint) : null,
      ...scan.facts,
      onPaper: target.isConfigOnly || undefined,
      transport: scan.facts.transport ?? (endpoint ? USUAL_TRANSPORTS[endpoint.kind] : null),
      inputs: [...scan.inputs.values()],
      emptyInputs: scan.emptyInputs.size > 0 ? [...scan.emptyInputs] : undefined,
      notes: [...target.notes, ...scan.notes, ...waiverNotes],
      results,
    },
    target.secrets,
  );
}

/** No check's probes wait until it is known whether another check applies: on stdio, that can cost a process. */
async function startUnlessExempt(check: Check, scan: Collector, isFleet: boolean): Promise<Verdict | undefined> {
  const exemption = await exemptionOf(check, scan, isFleet);
  if (!exemption) void scan.settle(planFor([check], scan.target).phases.probe);
  return exemption;
}
