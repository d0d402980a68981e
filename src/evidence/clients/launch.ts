import { isAbsolute, resolve } from 'node:path';
import { optional, source } from '../../define/source.ts';
import { dig, isText, type JsonObject } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, observed, undecided } from '../../model/verdict.ts';
import { isBundle, sensitiveInBundle } from '../../readers/clients/bundle.ts';
import { ANY_VARIABLE, projectOf } from '../../readers/clients/catalog.ts';
import type { ClientEntry } from '../../readers/clients/config.ts';
import { commandsIn } from '../../readers/commands/command-line.ts';
import { containerEnvironment, containerRun } from '../../readers/commands/container-command.ts';
import { isShell } from '../../readers/commands/programs.ts';
import type { TextFile } from '../../readers/files.ts';
import { readIfThere } from '../../readers/folders.ts';
import { variablesIn } from '../../secrets/literals.ts';
import { BUILT_IN_PATHS } from '../../settings/config.ts';
import type { Target } from '../../settings/target.ts';
import type { Stated } from '../operator/declarations.ts';
import { serverEntry } from './configs.ts';

/** How a stdio server is started. Its words and values may hold secrets: name flags and variables, never values. */
export interface Launch {
  from: 'client entry' | 'command' | 'config';
  /** The command and its arguments, as written. */
  words: string[];
  env: Record<string, string>;
  cwd?: string;
  /** Where the project that defines it lies, if one does. */
  project?: string;
  /** What is replaced in the words before the server starts; undefined if nothing is. */
  variable?: RegExp;
  /** Those of them that a known client replaces itself, and not a shell. */
  clientVariable?: RegExp;
  /** The inputs that the file marks as passwords, as VS Code's does. */
  passwords?: unknown[];
  /** The block that holds the command, if a file does. */
  block?: JsonObject;
  evidence: Evidence;
}

const SUMMARY = 'the launch command';

function launchOfEntry(entry: ClientEntry | undefined): Launch | undefined {
  if (!entry?.words) return undefined;
  const { words, env, raw, path, config } = entry;
  const cwd = isText(raw.cwd) ? raw.cwd : undefined;
  const variable = config.client && !isShell(words[0]) ? config.client.variable : ANY_VARIABLE;
  const evidence = config.cite([...path, 'command'], SUMMARY);
  const ofFile = config.scope === 'user' || config.scope === 'managed' ? undefined : projectOf(config.document.path);
  const project = path[0] === 'projects' ? String(path[1]) : ofFile;
  const inputs = [config.at('inputs'), config.at('mcp', 'inputs')].flat();
  const passwords = inputs.filter((input) => dig(input, 'password') === true).map((input) => dig(input, 'id'));
  return {
    from: 'client entry',
    words,
    env,
    cwd,
    project,
    variable,
    clientVariable: config.client?.variable,
    passwords: [...passwords, ...sensitiveInBundle(config.document.value)],
    block: raw,
    evidence,
  };
}

function launchOfEndpoint({ endpoint, settings, config, citeSetting }: Target): Launch | undefined {
  if (endpoint?.kind !== 'stdio') return undefined;
  const { command, args, env = {}, cwd } = endpoint;
  const common = { words: [command, ...args], env, cwd };
  if (settings.command || !config) {
    const evidence = settings.command ? citeSetting(['command'], SUMMARY) : observed(SUMMARY);
    return { ...common, from: 'command', variable: isShell(command) ? ANY_VARIABLE : undefined, evidence };
  }
  const path = config.find(BUILT_IN_PATHS.command ?? [])?.path ?? [];
  const block = config.at(path.slice(0, -1)) as JsonObject;
  const { path: file, value } = config.document;
  const ofBundle = isBundle(value) ? { project: projectOf(file), passwords: sensitiveInBundle(value) } : {};
  return {
    ...common,
    ...ofBundle,
    from: 'config',
    variable: ANY_VARIABLE,
    block,
    evidence: config.cite(path, SUMMARY),
  };
}

/** The client's entry if it is a command, or else the stdio endpoint; undecided if there is neither. */
export const launch = source({
  needs: { entry: optional(serverEntry) },
  collect: ({ entry }, { target }): Launch =>
    launchOfEntry(entry) ??
    launchOfEndpoint(target) ??
    halt(undecided('Nothing shows a command that starts this server.', INPUT.clientConfig)),
});

/** A path in the launch, on this machine; undefined when it depends on something that the file does not show. */
export function placeOf({ project, cwd = '.', from }: Launch, written: string): string | undefined {
  const inProject = (path: string): string =>
    path.replace(
      /\$\{(?:workspace(?:Folder|Root)|__dirname|CLAUDE_PROJECT_DIR(?::-\.)?)\}/g,
      (variable) => project ?? variable,
    );
  const parts = [from === 'client entry' ? project : '.', inProject(cwd), inProject(written)];
  const lastAbsolute = parts.findLastIndex((part) => part !== undefined && isAbsolute(part));
  const needed = parts.slice(Math.max(lastAbsolute, 0));
  const isKnown = (part: string | undefined): part is string =>
    part !== undefined && !part.startsWith('~') && variablesIn(part).length === 0;
  return needed.every(isKnown) ? resolve(...needed) : undefined;
}

/** The variables that a launch hands to the server, with their values as written. */
export function environmentOf({ env, words }: Launch): Record<string, string> {
  const container = containerRun(words, env);
  // A container gets only what its command passes in.
  if (container) return containerEnvironment(container.options, container.env);
  return { ...env, ...commandsIn(words, env).at(-1)?.env };
}

/** The value is its path, as the launch or the manifest writes it. */
export interface EnvFile extends Stated<string> {
  /** Undefined when it is mounted, or cannot be found or read from here. */
  file?: TextFile;
}

/** A secret store or the runtime puts it there: it is not deployed. */
export function isMountedSecret(path: string): boolean {
  return /^(?:\/var)?\/run\/|^\/vault\/secrets\/|^\/mnt\/secrets-store\/|^\/dev\/shm\/|^\/etc\/credstore\/|^%[td]\//.test(
    path,
  );
}

export async function readEnvFile(named: Stated<string>, path: string | undefined): Promise<EnvFile> {
  return { ...named, file: path && !isMountedSecret(named.value) ? await readIfThere(path) : undefined };
}

export function envFilesNamedIn(words: string[], clientEntry: JsonObject | undefined): string[] {
  const inWords = words.flatMap(
    (word, index) => /^--env-file=(.+)$/.exec(word)?.[1] ?? (words[index - 1] === '--env-file' ? word : []),
  );
  return isText(clientEntry?.envFile) ? [clientEntry.envFile, ...inWords] : inWords;
}

/** The env files that the client or the command loads. */
export const launchEnvFiles = source({
  needs: { started: optional(launch) },
  async collect({ started }): Promise<EnvFile[]> {
    if (!started) return [];
    const { from, block, words, evidence } = started;
    const named = envFilesNamedIn(words, from === 'client entry' ? block : undefined);
    return Promise.all(named.map((value) => readEnvFile({ value, evidence }, placeOf(started, value))));
  },
});

/** The variables that the file sets or passes on, each cited on its line. */
export function variablesOf({ file }: EnvFile): { name: string; evidence: Evidence }[] {
  if (!file) return [];
  return file.text.split('\n').flatMap((line, index) => {
    const name = /^\s*(?:export\s+)?([A-Za-z_][\w.]*)\s*(?:=(?!=?\s*["']$)|$)/.exec(line)?.[1];
    return name && name.length <= 60 ? { name, evidence: inFile(file.path, index + 1, `sets ${name}`) } : [];
  });
}
