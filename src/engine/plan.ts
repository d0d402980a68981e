import type { Check } from '../define/check.ts';
import { PHASES, type Phase, type Source } from '../define/source.ts';

/** Every source that some checks need, directly or through others, each after its needs. */
export interface Plan {
  sources: ReadonlySet<Source<unknown>>;
  phases: Record<Phase, Source<unknown>[]>;
}

export function withNeeds(
  sources: Iterable<Source<unknown>>,
  found = new Set<Source<unknown>>(),
): Set<Source<unknown>> {
  for (const item of sources) {
    if (!found.has(item)) withNeeds(item.needs, found).add(item);
  }
  return found;
}

function sourcesOf({ assertions, context }: Check): Source<unknown>[] {
  return [...Object.values(assertions).flatMap(({ needs }) => Object.values(needs)), ...(context ? [context] : [])];
}

// The servers of a fleet fall into a few kinds, to which the same checks apply.
const plans = new Map<string, Plan>();

export function planFor(checks: readonly Check[]): Plan {
  const key = checks.map(({ id }) => id).join();
  let plan = plans.get(key);
  if (!plan) {
    const sources = withNeeds(checks.flatMap(sourcesOf));
    const phases = PHASES.map((phase) => [phase, [...sources].filter((item) => item.phase === phase)]);
    plan = { sources, phases: Object.fromEntries(phases) as Plan['phases'] };
    plans.set(key, plan);
  }
  return plan;
}
