import { UsageError } from '../model/errors.ts';
import { Config, type ConfigValue, readConfig } from '../readers/config.ts';
import type { Document } from '../readers/document.ts';
import type { ValueOf } from './key-groups.ts';

type ConfigMapping = ValueOf<'config', 'auth'>;

const LONE_ENTRY = '(.mcpServers | objects | select(length == 1)[])';

/** Used where the settings map nothing. Each has alternatives, of which the first that is set counts. */
export const BUILT_IN_PATHS: Record<string, string[]> = {
  endpoint: ['.url', '.endpoint', '.remotes[].url', `${LONE_ENTRY}.url`],
  // The last is where an MCPB manifest has it.
  command: ['.command', `${LONE_ENTRY}.command`, '.server.mcp_config.command'],
  auditLog: ['.auditLog', '.auditLog.path', '.audit.path'],
  protocolVersion: ['.protocolVersion'],
  capabilities: ['.capabilities'],
  auth: ['.auth'],
  taskTtl: ['.tasks.ttlMs'],
};

/** Applies one entry of `map.config`, to the server's config or to the file that the entry names. */
export async function readMapped(
  key: string,
  mapping: ConfigMapping,
  serverConfig: Config | undefined,
  onRead: (document: Document) => void,
): Promise<ConfigValue> {
  const setting = `map.config.${key}`;
  if (typeof mapping === 'string') {
    if (!serverConfig) throw new UsageError(`${setting} needs the server's config. Name it with --config.`);
    return serverConfig.read(mapping, setting);
  }
  const config = await readConfig(mapping.file, `file of ${setting}`);
  onRead(config.document);
  return config.read(mapping.jq, setting);
}
