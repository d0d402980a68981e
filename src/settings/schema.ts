import * as z from 'zod';
import { keys, optionalKeys } from './fields.ts';
import { keysOf } from './keys/index.ts';

/** Validates the settings, and generates their JSON Schema and their reference page. */
export const settingsSchema = optionalKeys({
  ...keysOf('top'),
  tools: optionalKeys(keysOf('tools')).describe('The only tools that `--active` may call, by role.'),
  declare: optionalKeys(keysOf('declare')).describe('Facts about the deployment that no probe can see.'),
  probe: optionalKeys(keysOf('probe')).describe('Places and limits to aim probes at.'),
  map: optionalKeys({
    config: optionalKeys(keysOf('config')).describe("Where a setting stands in the server's config."),
    log: optionalKeys(keysOf('log')).describe('Where a field stands in a record of the audit log.'),
    hostLog: optionalKeys(keysOf('hostLog')).describe("Where a field stands in a record of the host's log."),
    reply: optionalKeys(keysOf('reply')).describe('How to read a JSON-RPC reply.'),
  }).describe('jq filters.'),
});

export const inventorySchema = keys({
  defaults: settingsSchema.optional().describe('Settings for every server; an entry overrides them key by key.'),
  servers: z.array(settingsSchema).min(1).describe('The settings of each server.'),
});

export type Settings = z.output<typeof settingsSchema>;
export type Tools = NonNullable<Settings['tools']>;
export type Declarations = NonNullable<Settings['declare']>;
export type Mappings = { [Group in keyof Required<Maps>]: NonNullable<Maps[Group]> };
type Maps = NonNullable<Settings['map']>;
