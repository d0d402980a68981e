import * as z from 'zod';
import { oncePer } from '../model/lookup.ts';
import type { Registry } from './assertion-reference.ts';
import { keys, type OptionalKeys, optionalKeys } from './fields.ts';
import type { Group } from './key-groups.ts';
import { config, hostLog, log, reply } from './keys/mappings.ts';
import { declarations, probes, tools } from './keys/operator.ts';
import { withOwnKeys } from './keys/own.ts';
import { top } from './keys/top.ts';

/** Validates the settings, and generates their JSON Schema and their reference page. */
export const settingsSchemaFor = oncePer((registry: Registry) => {
  const block = <Shape extends z.ZodRawShape>(shared: Shape, group: Group, description: string): OptionalKeys<Shape> =>
    optionalKeys(withOwnKeys(shared, group, registry)).describe(description);
  return optionalKeys({
    ...top,
    tools: block(tools, 'tools', 'The only tools that `--active` may call, by role.'),
    declare: block(declarations, 'declare', 'Facts about the deployment that no probe can see.'),
    probe: block(probes, 'probe', 'Places and limits to aim probes at.'),
    map: optionalKeys({
      config: block(config, 'config', "Where a setting stands in the server's config."),
      log: block(log, 'log', 'Where a field stands in a record of the audit log.'),
      hostLog: block(hostLog, 'hostLog', "Where a field stands in a record of the host's log."),
      reply: block(reply, 'reply', 'How to read a JSON-RPC reply.'),
    }).describe('jq filters.'),
  });
});

export const inventorySchemaFor = oncePer((registry: Registry) => {
  const settings = settingsSchemaFor(registry);
  return keys({
    defaults: settings.optional().describe('Settings for every server; an entry overrides them key by key.'),
    servers: z.array(settings).min(1).describe('The settings of each server.'),
  });
});

export type Settings = z.output<ReturnType<typeof settingsSchemaFor>>;
export type Tools = NonNullable<Settings['tools']>;
export type Declarations = NonNullable<Settings['declare']>;
export type Mappings = { [Group in keyof Required<Maps>]: NonNullable<Maps[Group]> };
type Maps = NonNullable<Settings['map']>;
