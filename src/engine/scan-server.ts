import type { CheckResult, ServerReport } from '../report/model.ts';
import { describeEndpoint, type Target } from '../settings/target.ts';
import { withoutSnapshotPass } from './approval.ts';
import { attest } from './attestations.ts';
import type { Check } from './check.ts';
import { Collector, type CollectorOptions } from './collector.ts';
import { contextOf, exemptionOf, judgeCheck } from './judge.ts';
import { planFor } from './plan.ts';
import { redactServer } from './redaction.ts';
import { rollUp } from './roll-up.ts';
import type { Verdict } from './verdict.ts';
import { applyWaivers } from './waivers.ts';

/** One server, from its evidence to its redacted results. */
export async function scanServer(
  target: Target,
  checks: readonly Check[],
  options: CollectorOptions,
): Promise<ServerReport> {
  const scan = new Collector(target, options);
  let results: CheckResult[];
  try {
    await scan.settle(planFor(checks).phases.start);
    const exemptions = await Promise.all(checks.map((check) => startUnlessExempt(check, scan)));
    await scan.run(planFor(checks.filter((_, index) => !exemptions[index])));
    results = checks.map((check, index) => resultOf(check, scan, exemptions[index]));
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
      onPaper: target.onPaper || undefined,
      transport: scan.facts.transport ?? (endpoint ? (endpoint.kind === 'stdio' ? 'stdio' : 'streamable-http') : null),
      inputs: scan.inputs,
      notes: [...target.notes, ...scan.notes, ...waiverNotes],
      results,
    },
    target.secrets,
  );
}

/** No check's probes wait until it is known whether another check applies: on stdio, that can cost a process. */
async function startUnlessExempt(check: Check, scan: Collector): Promise<Verdict | undefined> {
  const exemption = await exemptionOf(check, scan);
  if (!exemption) void scan.settle(planFor([check]).phases.probe);
  return exemption;
}

function resultOf(check: Check, scan: Collector, exemption: Verdict | undefined): CheckResult {
  const { rows, cleared } = judgeCheck(check, scan, exemption);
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
