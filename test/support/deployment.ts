/** Plain evidence about a deployment, for `testAssertion`. */
import { observed, undecided } from '../../src/model/verdict.ts';
import { unknownConfinement } from '../../src/readers/confinement/model.ts';
import { found, MISSING } from './evidence.ts';

/** Undefined makes it a fact that is not known. */
export function fact(value: unknown) {
  return { value, evidence: observed(`it is ${JSON.stringify(value)}`) };
}

/** A workload of which only these values are known. `more` is taken as it is. */
export function container(values: Record<string, unknown> = {}, more = {}) {
  const facts = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, fact(value)]));
  const unknown = unknownConfinement('Service a', { value: undefined, evidence: observed('it is not known') });
  return { ...unknown, kind: 'compose', name: 'a', mounts: [], evidence: observed('Service a'), ...facts, ...more };
}

export function running(values: Record<string, unknown> = {}, more = {}) {
  return container(values, { label: 'Process 7', pid: 7, ...more });
}

export function targetDeclaring(declare = {}) {
  return { settings: { declare }, citeSetting: (_, summary: string) => observed(summary) };
}

export const GAP = undecided('A template was not read.', 'rendered manifests');

/** The manifests count as deployed unless `declare` says otherwise. */
export function deployed(workloads: object[], { process, declare = {}, gaps = [], leftOut = [], mismatch } = {}) {
  return {
    target: targetDeclaring({ manifestsDeployed: true, ...declare }),
    process: process ? found(process) : MISSING,
    workloads: workloads.length > 0 ? found(workloads) : MISSING,
    gaps,
    exempt: [],
    podlessKinds: [],
    leftOut,
    mismatch,
    isLaunched: false,
  };
}
