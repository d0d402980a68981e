import type { AssertionResult, CheckResult, ServerReport } from '../report/model.ts';
import { describeEndpoint, type Target } from '../settings/target.ts';
import { attest } from './attestations.ts';
import type { Check } from './check.ts';
import { Collector, type CollectorOptions, withNeeds } from './collector.ts';
import { contextOf, exemptionOf, judgeCheck } from './judge.ts';
import { redactServer } from './redaction.ts';
import { rollUp } from './roll-up.ts';
import type { Source } from './source.ts';
import type { Verdict } from './verdict.ts';
import { applyWaivers } from './waivers.ts';

export function sourcesOf(checks: readonly Check[]): Source<unknown>[] {
  return checks.flatMap(({ assertions, context }) => [
    ...Object.values(assertions).flatMap(({ needs }) => Object.values(needs)),
    ...(context ? [context] : []),
  ]);
}

/** One server, from its evidence to its redacted results. */
export async function scanServer(
  target: Target,
  checks: readonly Check[],
  options: CollectorOptions,
): Promise<ServerReport> {
  const scan = new Collector(target, options);
  let results: CheckResult[];
  try {
    const opening = [...withNeeds(sourcesOf(checks))].filter(({ phase }) => phase === 'start');
    await Promise.allSettled(opening.map((item) => scan.get(item)));
    const exemptions = await Promise.all(checks.map((check) => exemptionOf(check, scan)));
    await scan.run(sourcesOf(checks.filter((_, index) => !exemptions[index])));
    results = await Promise.all(
      checks.map(async (check, index) => {
        const { rows, cleared } = await judgeCheck(check, scan, exemptions[index]);
        const attested = rows.map((row) => attest(check.id, row, scan));
        const evidence = exemptions[index] ? undefined : await contextOf(check, scan);
        return {
          ...toCheckResult(check, attested, exemptions[index]),
          evidence,
          cleared: cleared.length > 0 ? cleared : undefined,
        };
      }),
    );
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

function toCheckResult(check: Check, assertions: AssertionResult[], exemption: Verdict | undefined): CheckResult {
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
  };
}
