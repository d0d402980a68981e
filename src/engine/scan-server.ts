import type { Check } from '../define/check.ts';
import type { CheckResult, ServerReport } from '../model/report.ts';
import { rollUp } from '../model/roll-up.ts';
import type { Verdict } from '../model/verdict.ts';
import { describeEndpoint, type Target } from '../settings/target.ts';
import { withoutSnapshotPass } from './approval.ts';
import { attest } from './attestations.ts';
import { Collector, type CollectorOptions } from './collector.ts';
import { contextOf, exemptionOf, judgeCheck, verdictOnFailure } from './judge.ts';
import { planFor } from './plan.ts';
import { redactServer } from './redaction.ts';
import { applyWaivers } from './waivers.ts';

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
    await scan.settle(planFor(checks).phases.start);
    const exemptions = await Promise.all(checks.map((check) => startUnlessExempt(check, scan, isFleet)));
    await scan.run(planFor(checks.filter((_, index) => !exemptions[index])));
    results = checks.map((check, index) => resultOf(check, scan, exemptions[index], isFleet));
  } catch (error) {
    if (!isFleet) throw error;
    results = checks.map((check) => resultOf(check, scan, verdictOnFailure(error, isFleet), isFleet));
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
      transport: scan.facts.transport ?? (endpoint ? (endpoint.kind === 'stdio' ? 'stdio' : 'streamable-http') : null),
      inputs: [...scan.inputs.values()],
      notes: [...target.notes, ...scan.notes, ...waiverNotes],
      results,
    },
    target.secrets,
  );
}

/** No check's probes wait until it is known whether another check applies: on stdio, that can cost a process. */
async function startUnlessExempt(check: Check, scan: Collector, isFleet: boolean): Promise<Verdict | undefined> {
  const exemption = await exemptionOf(check, scan, isFleet);
  if (!exemption) void scan.settle(planFor([check]).phases.probe);
  return exemption;
}

function resultOf(check: Check, scan: Collector, exemption: Verdict | undefined, isFleet: boolean): CheckResult {
  const { rows, cleared } = judgeCheck(check, scan, exemption, isFleet);
  const assertions = rows.map((row) => attest(check.id, withoutSnapshotPass(check, row, scan.target), scan));
  const { id, ruleId, title, level, severity, manual, description, remediation, reference, tags, steps } = check;
  const status = rollUp(assertions, manual);
  const reason = status === 'not-applicable' ? (exemption ?? assertions[0])?.message : undefined;
  return {
    id,
    ruleId,
    title,
    level,
    severity,
    manual,
    status,
    description,
    remediation,
    reference,
    tags,
    steps,
    reason,
    assertions,
    evidence: exemption ? undefined : contextOf(check, scan),
    cleared: cleared.length > 0 ? cleared : undefined,
  };
}
