/** The blocks of keys that checks can add to, and how a shared source reads such a key. It loads no schema. */
import type { ZodType } from 'zod';
import { dig } from '../model/json.ts';
import type { SettingType } from '../readers/setting-types.ts';
import type { BaselineEntry } from './baseline.ts';
import type * as fields from './fields.ts';
import type { Declarations, Mappings, Settings, Tools } from './schema.ts';
import type { Target } from './target.ts';

/** Where each group stands in the settings. `baseline` is a server's entry in the baseline file. */
export const GROUPS = {
  tools: ['tools'],
  declare: ['declare'],
  probe: ['probe'],
  config: ['map', 'config'],
  log: ['map', 'log'],
  hostLog: ['map', 'hostLog'],
  reply: ['map', 'reply'],
  baseline: [],
} as const;

export type Group = keyof typeof GROUPS;

/** A description, for a key of its group's usual kind. Else a function, so that zod loads only with settings. */
export type KeyDefinition = string | ((kinds: typeof fields) => ZodType);

/** A key of `map.config`. Only what its type can read is ever judged. */
export interface SettingDefinition<T = unknown> {
  type: SettingType<T>;
  description: string;
}

export interface SettingKey<T = unknown> extends SettingDefinition<T> {
  name: string;
}

export function setting<T>(type: SettingType<T>, description: string): SettingDefinition<T> {
  return { type, description };
}

export interface KeyDefinitions extends Partial<Record<Exclude<Group, 'config'>, Record<string, KeyDefinition>>> {
  config?: Record<string, SettingDefinition>;
  /** Its `declare` keys are facts about the host, so they hold for each server of the host's client configs. */
  isAboutHost?: true;
}

interface SharedKeys extends Mappings {
  tools: Tools;
  declare: Declarations;
  probe: NonNullable<Settings['probe']>;
  baseline: BaselineEntry;
}

declare const holds: unique symbol;

/** The name of a key that one check declares. Only that check can get hold of it. */
export type OwnKey<G extends Group, Value = unknown> = string & { readonly [holds]: [G, Value] };
export type KeyOf<G extends Group> = (keyof SharedKeys[G] & string) | OwnKey<G>;
export type ValueOf<G extends Group, Key> =
  Key extends OwnKey<G, infer Value> ? Value : NonNullable<SharedKeys[G][Key & keyof SharedKeys[G]]>;

export function givenValue<G extends Group, Key extends KeyOf<G>>(
  { settings, baseline }: Target,
  group: G,
  key: Key,
): ValueOf<G, Key> | undefined {
  return dig(group === 'baseline' ? baseline?.entry : settings, ...GROUPS[group], key) as ValueOf<G, Key> | undefined;
}
