/** Finds the servers in a client config, whichever client wrote it. */
import { dig, isObject, isText, type JsonObject, type JsonPath } from '../../model/json.ts';
import { splitWords } from '../commands/shell-words.ts';
import { UniqueNames } from '../unique-names.ts';

/** How a client reaches one server. Variables stay as written. */
export interface ServerDefinition {
  /** Unique within its file. */
  name: string;
  /** The name by which the client's own settings refer to it. */
  key: string;
  path: JsonPath;
  /** The whole entry, for keys that only one client has. */
  raw: JsonObject;
  /** For stdio: the command and its arguments. */
  words?: string[];
  url?: string;
  /** What the entry sets or passes on. A variable that is passed on by name has the value `${NAME}`. */
  env: Record<string, string>;
  envFile?: string;
  cwd?: string;
  isDisabled: boolean;
  /** Why the entry says neither what to start nor where to connect. */
  problem?: string;
}

const ROOTS: JsonPath[] = [
  ['mcpServers'],
  ['servers'],
  ['mcp_servers'],
  ['mcp', 'servers'],
  ['mcp.servers'],
  ['settings', 'mcp', 'servers'],
  ['customizations', 'vscode', 'mcp', 'servers'],
];

/** Where this document keeps servers. */
export function rootsOf(value: unknown): JsonPath[] {
  const projects = dig(value, 'projects');
  const perProject = Object.keys(isObject(projects) ? projects : {}).map((path) => ['projects', path, 'mcpServers']);
  const roots = [...ROOTS, ...perProject].filter((root) => dig(value, ...root) !== undefined);
  // A plugin's .mcp.json may hold its servers with no key around them.
  const isBare = isObject(value) && Object.values(value).some((entry) => isText(dig(entry, 'command') ?? urlOf(entry)));
  const holdsOnlyBlocks = isObject(value) && Object.values(value).every(isObject);
  return roots.length === 0 && isBare && holdsOnlyBlocks ? [[]] : roots;
}

function urlOf(entry: unknown): string | undefined {
  return ['httpUrl', 'serverUrl', 'url'].map((key) => dig(entry, key)).find(isText);
}

export function definitionsIn(value: unknown): ServerDefinition[] {
  const taken = new UniqueNames();
  return rootsOf(value).flatMap((root) => {
    const block = dig(value, ...root);
    const items = Array.isArray(block) ? [...block.entries()] : Object.entries(isObject(block) ? block : {});
    return items
      .filter(([step, entry]: [string | number, unknown]) => isObject(entry) || !/^(?:\/\/|[_$#])/.test(String(step)))
      .map(([step, entry]: [string | number, unknown]) => {
        const key = [step, dig(entry, 'name')].find(isText)?.trim() ?? 'unnamed';
        const name = taken.take(key, root[0] === 'projects' ? String(root[1]) : undefined);
        return { name, key, path: [...root, step], ...readEntry(entry) };
      });
  });
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

function readEntry(entry: unknown): Omit<ServerDefinition, 'name' | 'key' | 'path'> {
  if (!isObject(entry)) return { raw: {}, env: {}, isDisabled: false, problem: 'it is not a set of keys and values' };
  const words = wordsOf(entry);
  const url = urlOf(entry)?.trim();
  const isRemote = url !== undefined && (!words || /http|sse/i.test(asText(entry.type)));
  const passedOn = [entry.env_vars].flat().map((item) => dig(item, 'name') ?? item);
  return {
    raw: entry,
    ...(isRemote ? { url } : { words }),
    env: Object.fromEntries([
      ...passedOn.filter(isText).map((name) => [name, `\${${name}}`] as const),
      ...Object.entries(isObject(entry.env) ? entry.env : {}).map(([name, item]) => [name, asText(item)] as const),
    ]),
    envFile: isText(entry.envFile) ? entry.envFile : undefined,
    cwd: isText(entry.cwd) ? entry.cwd : undefined,
    isDisabled: entry.disabled === true || entry.enabled === false,
    problem: words || url ? undefined : 'it has neither a command nor a URL',
  };
}

/** Cursor also takes a whole command line as `command`; a path with a space in it stays one word. */
function wordsOf({ command, args }: JsonObject): string[] | undefined {
  const isLine = isText(command) && /^[\w.-]+\s/.test(command.trim());
  const first: unknown[] = isLine ? splitWords(command, { mayBeWindows: true }) : [command].flat();
  const rest: unknown[] = typeof args === 'string' ? splitWords(args, { mayBeWindows: true }) : [args ?? []].flat();
  return isText(first[0]) ? [...first, ...rest].map(asText) : undefined;
}
