/** Where the files can be read in two ways, only what holds in both decides. */

import { canonicalJson } from '../../model/json.ts';
import type { Confinement, Fact } from '../confinement/model.ts';
import type { Workload } from './model.ts';

const SINGLE_FACTS = [
  'account',
  'readOnlyRoot',
  'capabilities',
  'noNewPrivileges',
  'seccomp',
  'mandatoryAccess',
  'fileView',
  'egress',
  'programs',
] as const;

function valueOf({ value }: Fact<unknown>): string {
  const plain = Array.isArray(value) ? value.map((item: Fact<string> | string) => Object(item).value ?? item) : value;
  return canonicalJson(plain ?? null);
}

/** `unknown` in the place of each fact that differs. */
export function differences(one: Confinement, other: Confinement, unknown: Fact<never>): Partial<Confinement> {
  const differing = SINGLE_FACTS.filter((name) => valueOf(one[name]) !== valueOf(other[name]));
  return Object.fromEntries(differing.map((name) => [name, unknown]));
}

function inCommon<Value>(own: Fact<Value>[], others: Fact<Value>[], unknown: Fact<never>): Fact<Value>[] {
  const [ownValues, otherValues] = [new Set(own.map(valueOf)), new Set(others.map(valueOf))];
  const kept = own.filter((fact) => otherValues.has(valueOf(fact)));
  return kept.length === own.length && ownValues.size === otherValues.size ? own : [...kept, unknown];
}

export function whereAgreed(one: Workload, other: Workload, unknown: Fact<never>): Workload {
  return {
    ...one,
    ...differences(one, other, unknown),
    mounts: inCommon(one.mounts, other.mounts, unknown),
    resolvers: inCommon(one.resolvers, other.resolvers, unknown),
    openings: inCommon(one.openings, other.openings, unknown),
  };
}
