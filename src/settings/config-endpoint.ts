import { isIPv6 } from 'node:net';
import { dirname, resolve } from 'node:path';
import { UsageError } from '../model/errors.ts';
import { isObject, isText, type JsonPath } from '../model/json.ts';
import type { Config } from '../readers/config.ts';
import { tidyPath } from '../readers/files.ts';
import { holdsVariable, variableIn } from '../readers/placeholders.ts';
import { parseHttpUrl } from '../readers/urls.ts';
import { BUILT_IN_PATHS, readMapped } from './config.ts';
import type { Mappings, Settings } from './schema.ts';
import type { Endpoint } from './target.ts';

async function lookUp(
  config: Config,
  settings: Settings,
  key: keyof Mappings['config'],
  fits: (value: unknown) => boolean,
): Promise<{ value?: unknown; path?: JsonPath }> {
  const mapping = settings.map?.config?.[key];
  if (mapping === undefined) return config.find(BUILT_IN_PATHS[key] ?? [], fits) ?? {};
  const { value } = await readMapped(key, mapping, config, () => {});
  if (value === undefined || fits(value)) return { value };
  throw UsageError.at(config.document.path, undefined, `map.config.${key} selects a value of the wrong kind.`);
}

function isUrl(value: unknown): value is string {
  return isText(value) && parseHttpUrl(value) !== undefined && !holdsAnyVariable(value);
}

function firstVariableIn(value: unknown): string | undefined {
  return [value].flat(2).filter(isText).map(variableIn).find(Boolean);
}

function holdsAnyVariable(value: unknown): boolean {
  return firstVariableIn(value) !== undefined;
}

/** Notes each part that holds a variable, and says whether one does. */
function noteVariables(parts: Record<string, unknown>, fix: string, notes: string[]): boolean {
  const found = Object.entries(parts).flatMap(([part, value]) => {
    const name = firstVariableIn(value);
    return name ? `The config's ${part} ${holdsVariable(name)}. ${fix}` : [];
  });
  notes.push(...found);
  return found.length > 0;
}

async function urlInConfig(config: Config, settings: Settings, notes: string[]): Promise<URL | undefined> {
  const isMapped = settings.map?.config?.endpoint !== undefined;
  const { value } = await lookUp(
    config,
    settings,
    'endpoint',
    (item) => isUrl(item) || (isMapped && holdsAnyVariable(item)),
  );
  const written = value ?? urlFromParts(config);
  if (isUrl(written)) return new URL(written);

  const [host, port, path] = ['host', 'port', 'path'].map((key) => config.at([key]));
  const endpoint = value ?? config.find(BUILT_IN_PATHS.endpoint ?? [], holdsAnyVariable)?.value;
  noteVariables(
    { endpoint, host, port, path: host === undefined ? undefined : path },
    'Name the endpoint with --url.',
    notes,
  );
  return undefined;
}

function isWords(value: unknown): boolean {
  return isText(value) || (Array.isArray(value) && value.length > 0 && value.every(isText));
}

export async function endpointInConfig(
  config: Config,
  settings: Settings,
  mayLaunch: boolean,
  notes: string[],
): Promise<Endpoint | undefined> {
  const url = await urlInConfig(config, settings, notes);
  if (url) return { kind: 'http', url };

  const { value, path } = await lookUp(config, settings, 'command', isWords);
  if (value === undefined) return undefined;
  const entry = path && config.at(path.slice(0, -1));
  const { args, env, cwd } = isObject(entry) ? entry : {};
  const [command = '', ...rest] = [value, Array.isArray(args) ? args : []].flat().map(String);
  // It may still start: a shell in the command fills in its own variables.
  noteVariables(
    { command: [command, rest], cwd },
    'If the server needs its value, give the command after -- instead.',
    notes,
  );
  const unnamed = Object.entries(mayLaunch && isObject(env) ? env : {}).filter(
    ([name]) => !(name in (settings.env ?? {})),
  );
  noteVariables({ env: unnamed.map(([, item]) => item) }, 'If the server needs its value, set it with --env.', notes);
  return {
    kind: 'stdio',
    command,
    args: rest,
    env: isObject(env)
      ? Object.fromEntries(Object.entries(env).map(([name, item]) => [name, String(item)]))
      : undefined,
    cwd: isText(cwd) ? resolve(dirname(config.document.path), cwd) : undefined,
    mayLaunch,
  };
}

function urlFromParts(config: Config): string | undefined {
  const [host, port, path = '/mcp', tls] = ['host', 'port', 'path', 'tls'].map((key) => config.at([key]));
  if (!isText(host) || !/^\d+$/.test(String(port)) || typeof path !== 'string') return undefined;
  // An address to listen on everywhere is reached on loopback.
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  const hasTls = Number(port) === 443 || tls === true || (isObject(tls) && tls.enabled !== false);
  const name = isIPv6(reachable) ? `[${reachable}]` : reachable;
  return `${hasTls ? 'https' : 'http'}://${name}:${String(port)}/${path.replace(/^\//, '')}`;
}

export async function auditLogInConfig(
  config: Config,
  settings: Settings,
  notes: string[],
): Promise<string[] | undefined> {
  const { value } = await lookUp(config, settings, 'auditLog', isWords);
  if (value === undefined || noteVariables({ 'audit log': value }, 'Name the log with --audit-log.', notes))
    return undefined;
  return [value]
    .flat()
    .filter(isText)
    .map((path) => tidyPath(resolve(dirname(config.document.path), path)));
}
