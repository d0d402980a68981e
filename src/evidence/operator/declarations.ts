import { type Source, source } from '../../define/source.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, notApplicable, undecided } from '../../model/verdict.ts';
import type { Declarations, Settings } from '../../settings/schema.ts';

type Probes = NonNullable<Settings['probe']>;

export interface Stated<Value> {
  value: Value;
  evidence: Evidence;
}

/** What the operator declared under `declare`; undecided if nothing. */
export function declared<Key extends keyof Declarations>(key: Key): Source<Stated<NonNullable<Declarations[Key]>>> {
  return source({
    collect(_, { target }) {
      const value = target.settings.declare?.[key];
      if (value === undefined)
        halt(undecided('This depends on a fact that no probe can see.', INPUT.setting(`declare.${key}`)));
      return { value, evidence: target.citeSetting(['declare', key], `declare.${key} is ${JSON.stringify(value)}`) };
    },
  });
}

/** Not applicable, for the given reason, once the operator declares the key false. Otherwise it stands aside. */
export function unlessRuledOut(key: keyof Declarations, reason: string): Source<void> {
  return source({
    collect(_, { target }) {
      if (target.settings.declare?.[key] !== false) return;
      halt(notApplicable(`Declared: ${reason}.`, target.citeSetting(['declare', key], `declare.${key} is false`)));
    },
  });
}

export const hostInScope = unlessRuledOut('hostApplication', 'no host application is in scope');
export const selfHosted = unlessRuledOut('selfHosted', "the server runs on a third party's machines");

/** What the operator named under `probe`; undecided if nothing. */
export function probeInput<Key extends keyof Probes>(key: Key): Source<NonNullable<Probes[Key]>> {
  return source({
    collect: (_, { target }) =>
      target.settings.probe?.[key] ??
      halt(undecided('The settings name nothing to aim this probe at.', INPUT.setting(`probe.${key}`))),
  });
}
