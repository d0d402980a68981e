import type { Declaration } from '../../define/declaration.ts';
import { type Source, source } from '../../define/source.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, observed, undecided } from '../../model/verdict.ts';
import { givenValue, type KeyOf, type ValueOf } from '../../settings/key-groups.ts';
import type { Target } from '../../settings/target.ts';

export interface Stated<Value> {
  value: Value;
  evidence: Evidence;
}

/** The place of a declaration that was made, with its value. */
export function citeDeclared(target: Target, key: KeyOf<'declare'>): Evidence {
  return target.citeSetting(
    ['declare', key],
    `declare.${key} is ${JSON.stringify(givenValue(target, 'declare', key))}`,
  );
}

/** What the operator declared under `declare`; undecided if nothing. */
export function declared<Key extends KeyOf<'declare'>>(key: Key): Source<Stated<ValueOf<'declare', Key>>> {
  return source({
    collect(_, { target }) {
      const value = givenValue(target, 'declare', key);
      if (value === undefined)
        halt(undecided('This depends on a fact that no probe can see.', INPUT.setting(`declare.${key}`)));
      return { value, evidence: citeDeclared(target, key) };
    },
  });
}

/** For `unlessDeclared`: the operator set the key to `false`, or to an empty list. */
export function ruledOut(
  key: KeyOf<'declare'>,
  reason: string,
  contradictedBy: Declaration['contradictedBy'],
): Declaration {
  return {
    reason,
    contradictedBy,
    madeIn(target) {
      const value: unknown = givenValue(target, 'declare', key);
      return value === false || (Array.isArray(value) && value.length === 0) ? citeDeclared(target, key) : undefined;
    },
  };
}

/** A client config alone says nothing against it: it may be given for the servers that it lists. */
export const noHost = ruledOut('hostApplication', 'no host application is in scope', [
  source({
    collect: (_, { target }) =>
      target.settings.hostLog?.length ? target.citeSetting(['hostLog'], "a host's log is given") : undefined,
  }),
]);

export const hostedElsewhere = ruledOut('selfHosted', "the server runs on a third party's machines", [
  source({
    collect(_, { target: { settings, endpoint, citeSetting } }) {
      if (settings.pid !== undefined) return citeSetting(['pid'], 'its process runs on this machine');
      return endpoint?.kind === 'stdio' ? observed('it is a command, which runs beside its host') : undefined;
    },
  }),
]);

/** What the operator named under `probe`; undecided if nothing. */
export function probeInput<Key extends KeyOf<'probe'>>(key: Key): Source<ValueOf<'probe', Key>> {
  return source({
    collect: (_, { target }) =>
      givenValue(target, 'probe', key) ??
      halt(undecided('The settings name nothing to aim this probe at.', INPUT.setting(`probe.${key}`))),
  });
}
