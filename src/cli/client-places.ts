/** Where the clients keep their configs. */
import { join } from 'node:path';

const APP_FILES = [
  'Claude/claude_desktop_config.json',
  ...['Code', 'Code - Insiders'].flatMap((app) => [`${app}/User/mcp.json`, `${app}/User/settings.json`]),
];

/** The folders of every system are tried, so that a home folder from another machine can be searched too. */
export function userPlaces(home: string, env: NodeJS.ProcessEnv): string[] {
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

export function managedPlaces(platform: NodeJS.Platform, env: NodeJS.ProcessEnv): string[] {
  const claudeCodeIn = (folder: string): string[] =>
    ['managed-mcp.json', 'managed-settings.json'].map((file) => join(folder, file));
  if (platform === 'win32') return claudeCodeIn(join(env.ProgramFiles ?? 'C:\\Program Files', 'ClaudeCode'));
  const folder = platform === 'darwin' ? '/Library/Application Support/ClaudeCode' : '/etc/claude-code';
  return [...claudeCodeIn(folder), '/etc/codex/config.toml'];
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
