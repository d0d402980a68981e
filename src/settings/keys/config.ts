/** The keys of `map.config` that the settings or several checks read. It loads no schema. */
import * as types from '../../readers/setting-types.ts';
import type { SettingKey } from '../key-groups.ts';

function shared<T>(name: string, type: types.SettingType<T>, description: string): SettingKey<T> {
  return { name, type, description };
}

export const SHARED_SETTINGS = {
  endpoint: shared('endpoint', types.url, 'The URL of the endpoint.'),
  command: shared('command', types.listOf(types.text), 'The stdio command and its arguments.'),
  auditLog: shared('auditLog', types.text, 'The path of the audit log, relative to the config.'),
  protocolVersion: shared('protocolVersion', types.listOf(types.revision), 'What the server is set to serve.'),
  capabilities: shared('capabilities', types.reviewed, 'The declared capabilities.'),
  auth: shared('auth', types.reviewed, 'The authentication settings.'),
  taskTtl: shared('taskTtl', types.duration('milliseconds'), 'How long tasks are kept.'),
  bindAddress: shared('bindAddress', types.listOf(types.text), 'The address that the server listens on.'),
};
