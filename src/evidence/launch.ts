import { halt, INPUT, type JsonObject, observed, optional, source, target, undecided } from '../check.ts';
import type { Evidence } from '../report/model.ts';
import { ANY_VARIABLE } from '../settings/clients/catalog.ts';
import type { ClientEntry } from '../settings/clients/config.ts';
import { BUILT_IN_PATHS } from '../settings/config.ts';
import type { StdioEndpoint, Target } from '../settings/target.ts';
import { clientEntry } from './client-configs.ts';
import { isShell } from './command-line.ts';

/** How a stdio server is started. Its words and values may hold secrets: name flags and variables, never values. */
export interface Launch {
  from: 'client entry' | 'command' | 'config';
  /** The command and its arguments, as written. */
  words: string[];
  env: Record<string, string>;
  cwd?: string;
  /** What is replaced in the words before the server starts; undefined if nothing is. */
  variable?: RegExp;
  /** The block that holds the command, if a file does. */
  block?: JsonObject;
  evidence: Evidence;
}

export function launchOfEntry({ words, env, cwd, raw, path, config }: ClientEntry): Launch | undefined {
  if (!words) return undefined;
  const variable = config.client && !isShell(words[0]) ? config.client.variable : ANY_VARIABLE;
  const evidence = config.cite([...path, 'command'], 'the launch command');
  return { from: 'client entry', words, env, cwd, variable, block: raw, evidence };
}

function launchOfEndpoint({ command, args, env = {}, cwd }: StdioEndpoint, server: Target): Launch {
  const { settings, config, citeSetting } = server;
  const common = { words: [command, ...args], env, cwd };
  if (settings.command || !config) {
    const evidence = settings.command ? citeSetting(['command'], 'the launch command') : observed('the launch command');
    return { ...common, from: 'command', variable: isShell(command) ? ANY_VARIABLE : undefined, evidence };
  }
  const path = config.find(BUILT_IN_PATHS.command ?? [])?.path ?? [];
  const block = config.at(path.slice(0, -1)) as JsonObject;
  return {
    ...common,
    from: 'config',
    variable: ANY_VARIABLE,
    block,
    evidence: config.cite(path, 'the launch command'),
  };
}

/** The client's entry if it is a command, or else the stdio endpoint; undecided if there is neither. */
export const launch = source({
  needs: { target, entry: optional(clientEntry) },
  collect: ({ target: server, entry }): Launch =>
    (entry && launchOfEntry(entry)) ??
    (server.endpoint?.kind === 'stdio'
      ? launchOfEndpoint(server.endpoint, server)
      : halt(undecided('Nothing shows a command that starts this server.', INPUT.clientConfig))),
});
