import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { UsageError } from '../model/errors.ts';
import { indexBy } from '../model/lookup.ts';
import { count, printable, withCiCommandsEscaped } from '../model/words.ts';
import { projectOf } from '../readers/clients/catalog.ts';
import { type ClientConfig, type ClientEntry, readClientConfig } from '../readers/clients/config.ts';
import { UniqueNames } from '../readers/unique-names.ts';
import { parseWrittenUrl, showUrl } from '../readers/urls.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Context, DefineCommand } from './context.ts';
import { nonEmpty } from './option-values.ts';
import { ensureWritable, neverOverwritten, writeNewFile } from './output/atomic-write.ts';
import { isStdout } from './output/destinations.ts';

interface DiscoverOptions {
  output: string;
  home?: string;
}

export const define: DefineCommand = (command, context) => {
  command
    .argument('[folders...]', 'projects to search as well (default: the working folder)')
    .option('-o, --output <file>', 'the inventory to create, or - for stdout', nonEmpty, 'inventory.yaml')
    .option('--home <folder>', "search this home folder, and not yours or the machine's", nonEmpty)
    .action((folders: string[], options: DiscoverOptions) => discover(folders, options, context));
};

async function discover(folders: string[], { output, home }: DiscoverOptions, context: Context): Promise<void> {
  const { env, say, secrets } = context;
  for (const folder of [...folders, ...(home ? [home] : [])]) {
    if (!existsSync(folder) || !statSync(folder).isDirectory()) throw new UsageError(`${folder} is not a folder.`);
  }
  if (!isStdout(output)) {
    if (existsSync(output)) throw neverOverwritten(output);
    await ensureWritable(output);
  }

  const homeFolder = home ?? (env.HOME || env.USERPROFILE || homedir());
  const places = [
    ...userPlaces(homeFolder, home ? {} : env),
    ...(home ? [] : managedPlaces(process.platform, env)),
    ...(folders.length > 0 ? folders : ['.']).flatMap(projectPlaces),
  ];
  const { configs, problems } = await readAll(places, homeFolder, secrets);
  for (const config of configs)
    say(`${ownerOf(config)}: ${config.document.path}, ${count(config.entries.length, 'server')}`);
  for (const problem of problems) say(`Not read: ${problem}`);
  if (configs.length === 0) {
    say('Found no MCP client config, so nothing was written. Name project folders to search them too.');
    context.exitWith(problems.length > 0 ? 2 : 0);
    return;
  }

  const text = inventoryText(configs, problems, secrets);
  if (isStdout(output)) {
    context.stdout.write(text);
    return;
  }
  await writeNewFile(output, text);
  say(`Wrote ${output}. Review it, then run: tmaegis scan --inventory ${output} --include-manual`);
}

type Found = { configs: ClientConfig[]; problems: string[] };

/** A file that cannot be read is reported, and hides no other. */
async function readAll(places: string[], home: string, secrets: Secrets): Promise<Found> {
  const files = places.filter((path) => existsSync(path) && statSync(path).isFile() && statSync(path).size > 0);
  const realPaths = files.map((path) => realpathSync(path));
  const configs: ClientConfig[] = [];
  const problems: string[] = [];
  for (const path of files.filter((file, index) => realPaths.indexOf(realpathSync(file)) === index)) {
    try {
      configs.push(await readClientConfig(path, secrets, home));
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problems.push(error.message);
    }
  }
  return { configs: configs.filter(bearsOnMcp), problems };
}

/** Most editors' settings files have nothing to do with MCP. */
function bearsOnMcp({ entries, straySecrets, document }: ClientConfig): boolean {
  return entries.length + straySecrets.length > 0 || /mcp|autoApprove|bypassPermissions/i.test(document.text);
}

const HEADER = `# The MCP servers that tmaegis discover found. Review them, then run:
#   tmaegis scan --inventory THIS_FILE --include-manual
# As written, each is judged from its client's files: nothing is contacted or started.
# To probe one as well, give it a url (and token: { env: VARIABLE }), or a command and scan with --launch.`;

/** JSON is YAML, once the characters that YAML takes for line ends, or that a reader would not see, are escaped too. */
function scalar(value: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const unsafe = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
  return withCiCommandsEscaped(JSON.stringify(value).replace(unsafe, (found) => found.replace(/./gs, escape)));
}

/** It names files and entries, and no endpoint: those stand in comments. */
function inventoryText(configs: ClientConfig[], problems: string[], secrets: Secrets): string {
  const taken = new UniqueNames();
  const comment = (text: string): string => `# ${printable(secrets.redact(text))}`;
  const item = (name: string, files: ClientConfig[], entry: string): string[] => [
    `  - name: ${scalar(name)}`,
    '    clientConfig:',
    ...files.map(({ document }) => `      - ${scalar(resolve(document.path))}`),
    `    clientEntry: ${entry}`,
  ];
  const byReach = indexBy(configs, (config) => [
    reachOf(config, config.scope === 'project' || config.scope === 'local'),
  ]);
  const blocks = configs.map((config) => {
    const { client, scope, document, entries, straySecrets } = config;
    // The same client's settings bear on a server, unless they are another project's.
    const files = [...new Set([config, ...byReach(reachOf(config, false), reachOf(config, true))])];
    const lines = entries.flatMap((entry) => {
      const shown = secrets.redact(entry.name);
      const name = taken.take(shown.trim(), client?.name);
      return [...item(name, files, scalar(shown)), `    ${comment(hintFor(entry))}`];
    });
    // A secret outside the entries belongs to no server, and would otherwise go unreported.
    if (straySecrets.length > 0 || entries.length === 0)
      lines.push(...item(taken.take(`${client?.name ?? 'client'} settings`, scope), [config], '[]'));
    return [`  ${comment(`${ownerOf(config)}: ${resolve(document.path)}`)}`, ...lines].join('\n');
  });
  const unread = problems.map((problem) => comment(`Not read: ${problem}`));
  return `${[HEADER, ...unread, 'servers:'].join('\n')}\n${blocks.join('\n\n')}\n`;
}

function ownerOf({ client, scope }: ClientConfig): string {
  return `${client?.name ?? 'Unknown client'}${scope ? ` (${scope})` : ''}`;
}

function reachOf({ client, document }: ClientConfig, isInProject: boolean): string {
  return JSON.stringify([client?.name, isInProject && projectOf(document.path)]);
}

/** Arguments and queries are where secrets hide, so a hint holds neither. */
function hintFor(entry: ClientEntry): string {
  const url = parseWrittenUrl(entry.url);
  const place = `line ${entry.evidence.line}${entry.isDisabled ? ', disabled' : ''}`;
  if (url) return `url: ${showUrl(new URL(url.pathname, url.origin))}`;
  return entry.words ? `A stdio command (${place}).` : `Its endpoint cannot be read off (${place}).`;
}

/** Under each system's folder for application settings. */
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

function projectPlaces(folder: string): string[] {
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
