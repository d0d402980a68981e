/** Where the clients keep their configs. */
import { join } from 'node:path';

export interface Machine {
  home: string;
  platform: NodeJS.Platform;
  env: NodeJS.ProcessEnv;
}

const APP_FILES = [
  'Claude/claude_desktop_config.json',
  ...['Code', 'Code - Insiders'].flatMap((app) => [`${app}/User/mcp.json`, `${app}/User/settings.json`]),
];

/** The folders of every system are tried, so that a home folder from another machine can be searched too. */
export function userPlaces({ home, env }: Omit<Machine, 'platform'>): string[] {
  const appFolders = [
    env.XDG_CONFIG_HOME || join(home, '.config'),
    join(home, 'Library/Application Support'),
    env.APPDATA || join(home, 'AppData/Roaming'),
  ];
  return [
    ...appFolders.flatMap((folder) => APP_FILES.map((file) => join(folder, file))),
    join(env.CLAUDE_CONFIG_DIR || home, '.claude.json'),
    join(env.CLAUDE_CONFIG_DIR || join(home, '.claude'), 'settings.json'),
    join(home, '.cursor/mcp.json'),
    join(home, '.codeium/windsurf/mcp_config.json'),
    join(home, '.gemini/settings.json'),
    join(env.CODEX_HOME || join(home, '.codex'), 'config.toml'),
  ];
}

export function managedPlaces({ platform, env }: Omit<Machine, 'home'>): string[] {
  const claudeCode =
    platform === 'win32'
      ? join(env.ProgramFiles ?? 'C:\\Program Files', 'ClaudeCode')
      : platform === 'darwin'
        ? '/Library/Application Support/ClaudeCode'
        : '/etc/claude-code';
  const codex = platform === 'win32' ? [] : ['/etc/codex/config.toml'];
  return [join(claudeCode, 'managed-mcp.json'), join(claudeCode, 'managed-settings.json'), ...codex];
}

export function projectPlaces(folder: string): string[] {
  return [
    '.mcp.json',
    '.claude/settings.json',
    '.claude/settings.local.json',
    '.cursor/mcp.json',
    '.vscode/mcp.json',
    '.vscode/settings.json',
    '.gemini/settings.json',
    '.codex/config.toml',
  ].map((file) => join(folder, file));
}
