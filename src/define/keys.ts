import type { output } from 'zod';
import { isObject } from '../model/json.ts';
import type { BaselineEntry } from '../settings/baseline.ts';
import type { Group, KeyDefinitions, OwnKey, SettingDefinition, SettingKey, ValueOf } from '../settings/key-groups.ts';
import type { Settings } from '../settings/schema.ts';

/** What a key holds if only its description is given. */
interface UsualValues extends Record<'log' | 'hostLog' | 'reply' | 'probe', string> {
  tools: ValueOf<'tools', 'safe'>;
  declare: boolean;
  config: never;
  baseline: string[];
}

type Value<G extends Group, Definition> = Definition extends (kinds: never) => infer Schema
  ? output<Schema>
  : UsualValues[G];

type Given<G extends Group, Definitions> = { [Name in keyof Definitions]?: Value<G, Definitions[Name]> };

type OwnKeys<D extends KeyDefinitions> = {
  [G in keyof D & Group]: {
    [Name in keyof D[G]]: D[G][Name] extends SettingDefinition<infer T>
      ? SettingKey<T>
      : OwnKey<G, Value<G, D[G][Name]>>;
  };
} & {
  definitions: D;
  /** For keys that a check can do without. `probeInput`, `declared` and `approved` halt if theirs is not given. */
  givenIn(settings: Settings): { [G in 'tools' | 'declare' | 'probe']: Given<G, D[G]> };
  approvedIn(entry: BaselineEntry | undefined): Given<'baseline', D['baseline']>;
};

/** The settings keys that only one check reads. Pass the result to `defineCheck`, and read `keys.probe.quota`. */
export function defineKeys<D extends KeyDefinitions>(definitions: D): OwnKeys<D> {
  const groups = Object.entries(definitions).map(([group, keys]) => [
    group,
    Object.fromEntries(Object.entries(keys).map(([name, key]) => [name, isObject(key) ? { ...key, name } : name])),
  ]);
  return {
    ...Object.fromEntries(groups),
    definitions,
    givenIn: ({ tools = {}, declare = {}, probe = {} }: Settings) => ({ tools, declare, probe }),
    approvedIn: (entry?: BaselineEntry) => entry ?? {},
  };
}
