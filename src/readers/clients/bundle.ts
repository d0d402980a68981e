/** The manifest of an MCP bundle (MCPB), which says how a client starts its one server. */
import { dig, isObject, isText, type JsonPath, membersOf } from '../../model/json.ts';

const LAUNCH = ['server', 'mcp_config'];

export function isBundle(value: unknown): boolean {
  return isObject(dig(value, ...LAUNCH));
}

export interface WrittenServer {
  key: string;
  path: JsonPath;
  entry: unknown;
}

/** The usual launch, then that of each platform which changes it. */
export function launchesInBundle(value: unknown): WrittenServer[] {
  const block = dig(value, ...LAUNCH);
  if (!isObject(block)) return [];
  const { platform_overrides: overrides, ...usual } = block;
  const name = [dig(value, 'name')].find(isText) ?? 'unnamed';
  const perPlatform = membersOf(overrides).map(([platform, changes]) => ({
    key: `${name} on ${platform}`,
    path: [...LAUNCH, 'platform_overrides', platform],
    entry: { ...usual, ...Object.fromEntries(membersOf(changes)) },
  }));
  return [{ key: name, path: LAUNCH, entry: usual }, ...perPlatform];
}

/** The variables whose values the user enters as secrets. */
export function sensitiveInBundle(value: unknown): string[] {
  return membersOf(dig(value, 'user_config')).flatMap(([key, field]) =>
    dig(field, 'sensitive') === true ? `user_config.${key}` : [],
  );
}
