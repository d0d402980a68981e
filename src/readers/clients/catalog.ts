/** The MCP clients whose configs we know, and how to recognise each. */
import { dirname, resolve } from 'node:path';
import { dig, isObject, membersOf } from '../../model/json.ts';

/** Whose file it is. `local` lies in a project but is not committed. */
export type Scope = 'managed' | 'user' | 'project' | 'local';

export interface Client {
  name: 'Claude Desktop' | 'Claude Code' | 'Cursor' | 'VS Code' | 'Windsurf' | 'Gemini CLI' | 'Codex';
  /** Its files, by path with forward slashes. */
  path: RegExp;
  /** Top-level keys, or keys of an entry, that no other client has. */
  ownKeys?: RegExp;
  /** What it replaces in a command's arguments before starting it. Undefined if nothing. */
  variable?: RegExp;
  /** A project cannot define servers for it. */
  ignoresProjects?: true;
}

const CLIENTS: Client[] = [
  {
    name: 'Claude Desktop',
    path: /claude_desktop_config[^/]*$/,
    ownKeys: /^globalShortcut$/,
    ignoresProjects: true,
  },
  {
    name: 'Cursor',
    path: /\/\.cursor\/[^/]+$/,
    variable: /\$\{env:[^}]+\}/g,
  },
  {
    name: 'Codex',
    path: /codex\/[^/]+\.toml$/,
    ownKeys: /^mcp_servers$/,
  },
  {
    name: 'VS Code',
    path: /\/\.vscode\/[^/]+$|\/code[^/]*\/user\/|\.code-workspace$/,
    ownKeys: /^(?:servers|inputs|chat\..+|mcp\.servers)$/,
    variable: /\$\{(?:env|input|config|command):[^}]+\}/g,
  },
  {
    name: 'Windsurf',
    path: /\/\.?windsurf\/[^/]+$/,
    ownKeys: /^serverUrl$/,
    variable: /\$\{(?:env|file):[^}]+\}/g,
    ignoresProjects: true,
  },
  {
    name: 'Gemini CLI',
    path: /\/(?:\.gemini|gemini-?cli)\/[^/]+$|gemini-extension\.json$/,
    ownKeys: /^(?:httpUrl|includeTools|excludeTools)$/,
    variable: /\$\{\w+(?::-[^}]*)?\}|\$\w+/g,
  },
  {
    name: 'Claude Code',
    path: /\/(?:\.claude|\.mcp|managed-mcp|managed-settings|\.claude\/[^/]+)\.json$/,
    ownKeys: /^(?:projects|enableAllProjectMcpServers|(?:en|dis)abledMcpjsonServers|allowedMcpServers)$/,
    variable: /\$\{\w+(?::-[^}]*)?\}/g,
  },
];

/** For an unknown client, and for a shell: any of the usual spellings may be replaced. */
export const ANY_VARIABLE = /\$\{[^}]{1,256}\}|\$(?:env:)?\w+|\$\([^()]*\)|`[^`]{1,256}`|%\w+%/g;

function plainPath(path: string): string {
  return resolve(path).replaceAll('\\', '/').toLowerCase();
}

/** By the file's place, or else by its keys. */
export function identifyClient(path: string, value: unknown): Client | undefined {
  const blocks = [value, ...membersOf(dig(value, 'mcpServers')).map(([, entry]) => entry)];
  const keys = blocks.filter(isObject).flatMap(Object.keys);
  return (
    CLIENTS.find((client) => client.path.test(plainPath(path))) ??
    CLIENTS.find(({ ownKeys }) => keys.some((key) => ownKeys?.test(key)))
  );
}

/** Undefined when the path does not show it, as with a copy of the file. */
export function scopeOf(path: string, home: string): Scope | undefined {
  const plain = plainPath(path);
  if (/\/managed[-_][^/]+$|^\/etc\/(?:codex|gemini-cli)\/|\/(?:claude-?code|gemini-?cli)\/[^/]+$/.test(plain)) {
    return 'managed';
  }
  if (plain.endsWith('.local.json')) return 'local';
  if (/\/(?:\.claude\.json|claude_desktop_config\.json|\.codeium\/.+|code[^/]*\/user\/.+)$/.test(plain)) return 'user';
  const folder = /^(.*)\/\.(?:claude|cursor|gemini|codex)\/[^/]+$/.exec(plain)?.[1];
  // A home folder that was mounted or copied elsewhere is known by its parent.
  if (folder !== undefined && (folder === plainPath(home) || /\/(?:home|users)\/[^/]+$|^\/root$/.test(folder))) {
    return 'user';
  }
  return folder !== undefined || /\/\.mcp\.json$|\/\.vscode\/[^/]+$/.test(plain) ? 'project' : undefined;
}

/** The folder that a project's config lies in, or in a dot folder of. */
export function projectOf(path: string): string {
  return dirname(resolve(path)).replace(/[/\\]\.(?:claude|cursor|vscode|gemini|codex)$/, '');
}
