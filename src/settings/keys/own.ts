/** The keys that single checks declare, as schemas. */
import type * as z from 'zod';
import type { Registry } from '../assertion-reference.ts';
import * as kinds from '../fields.ts';
import type { Group, KeyDefinition, KeyDefinitions, SettingDefinition } from '../key-groups.ts';
import { mappingOf } from './mappings.ts';

const { filter, flag, listOf, text, tool } = kinds;
/** Those of the other groups are filters. */
const USUAL_KINDS: Partial<Record<Group, z.ZodType>> = {
  tools: tool(),
  declare: flag,
  probe: text,
  baseline: listOf(text),
};

export function ownKeys(definitions: KeyDefinitions | undefined, group: Group): [string, z.ZodType][] {
  return Object.entries<KeyDefinition | SettingDefinition>(definitions?.[group] ?? {}).map(([name, definition]) => {
    if (typeof definition === 'string') return [name, (USUAL_KINDS[group] ?? filter).describe(definition)];
    return [name, typeof definition === 'function' ? definition(kinds) : mappingOf(definition)];
  });
}

/** The shared keys of a group, followed by those of each check. The type names only the shared ones. */
export function withOwnKeys<Shape extends z.ZodRawShape>(shared: Shape, group: Group, registry: Registry): Shape {
  const own = registry.flatMap(({ keys }) => ownKeys(keys?.definitions, group));
  const names = [...Object.keys(shared), ...own.map(([name]) => name)];
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated) throw new Error(`the ${group} key ${repeated} is declared twice`);
  return { ...shared, ...Object.fromEntries(own) };
}
