import type { Check } from '../define/check.ts';
import type { Declaration } from '../define/declaration.ts';
import { PHASES, type Phase, type Source } from '../define/source.ts';
import { oncePer } from '../model/lookup.ts';
import type { Target } from '../settings/target.ts';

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

export const declarationsOf = oncePer(({ unlessDeclared = [], assertions }: Check): Declaration[] => [
  ...new Set([...unlessDeclared, ...Object.values(assertions).flatMap((assertion) => assertion.unlessDeclared ?? [])]),
]);

// The servers of a fleet fall into a few kinds, to which the same checks apply.
const plans = new Map<string, Plan>();

/** What could contradict a declaration is gathered only for a target that makes it. */
export function planFor(checks: readonly Check[], target?: Target): Plan {
  const declarations = target?.settings.declare ? checks.flatMap(declarationsOf) : [];
  const made = declarations.filter(({ madeIn }) => target && madeIn(target));
  const key = [...checks.map(({ id }) => id), ...made.map((item) => declarations.indexOf(item))].join();
  let plan = plans.get(key);
  if (!plan) {
    const sources = withNeeds([...checks.flatMap(sourcesOf), ...made.flatMap(({ contradictedBy }) => contradictedBy)]);
    const phases = PHASES.map((phase) => [phase, [...sources].filter((item) => item.phase === phase)]);
    plan = { sources, phases: Object.fromEntries(phases) as Plan['phases'] };
    plans.set(key, plan);
  }
  return plan;
}
