/** The accounts and the stored secrets that manifests give to each workload. */
import { indexBy, oncePer, type runtime } from '../../../src/check.ts';

export interface Held extends runtime.SecretReference {
  /** An env file may hold nothing but common settings. */
  mayHoldNoSecret?: boolean;
}

export const heldBy = oncePer(({ identity, secretReferences, environmentFiles }: runtime.Workload): Held[] => [
  ...(identity ? [identity] : []),
  ...secretReferences,
  ...environmentFiles.map(({ value, evidence }) => ({ value: `file ${value}`, evidence, mayHoldNoSecret: true })),
]);

function originOf({ origin, value }: Held): string {
  return origin ?? value;
}

function overlaps(one: Held, other: Held): boolean {
  const sharesPart = !one.parts || !other.parts || one.parts.some((part) => other.parts?.includes(part));
  return originOf(one) === originOf(other) && sharesPart;
}

export const runningAmong = oncePer((all: runtime.Workload[]) => {
  const running = all.filter(({ kind }) => kind !== 'dockerfile');
  const byOrigin = indexBy(running, (workload) => heldBy(workload).map(originOf));
  const holdersOf = (held: Held): runtime.Workload[] =>
    byOrigin(originOf(held)).filter((workload) => heldBy(workload).some((other) => overlaps(held, other)));
  return { names: new Set(running.map(({ name }) => name)), holdersOf };
});
