/** The options that say which server to reach and how, shared by every command that contacts one. */

import type { Command } from 'commander';
import { CHECKS } from '../../checks/index.ts';
import { type FleetLoadOptions, loadFleet } from '../engine/load-fleet.ts';
import { UsageError } from '../model/errors.ts';
import type { Settings } from '../settings/schema.ts';
import { splitVariable, VARIABLE_FORM, VARIABLE_NAME } from '../settings/server-environment.ts';
import type { Fleet, Inputs } from '../settings/targets.ts';
import type { Context } from './context.ts';
import { commandAfterDashes, nonEmpty, repeated, seconds } from './option-values.ts';

export interface ServerOptions extends Pick<Settings, 'url' | 'config' | 'timeout' | 'ca'> {
  env?: string[];
  settings?: string;
  login?: boolean;
  launch?: boolean;
  active?: boolean;
  allowPlaintextToken?: boolean;
}

export function addServerOptions(command: Command): Command {
  return command
    .usage('[options] [-- command args…]')
    .argument('[command...]', 'after --, a stdio server to start')
    .optionsGroup('The server:')
    .option('--url <url>', 'the HTTP endpoint', nonEmpty)
    .option('--config <file>', "the server's config (default: $MCP_CONFIG, else /etc/mcp/server.json)", nonEmpty)
    .option('--settings <file>', "the scanner's own YAML (default: $TMAEGIS_SETTINGS)", nonEmpty)
    .option('--login', 'sign in with a browser; otherwise the token comes from $TMAEGIS_TOKEN')
    .option('--launch', 'allow starting a command that a file names')
    .option('--env <name[=value]>', 'a variable for a started server, or a pattern such as APP_*; may repeat', repeated)
    .option('--timeout <seconds>', 'per request (default: 10)', seconds)
    .option('--ca <file>', 'a private CA, in PEM or DER', nonEmpty)
    .option('--allow-plaintext-token', 'send credentials over plain HTTP beyond loopback');
}

/** Not an option parser: its error would print the value, which may be a secret. */
function variablesOf(written: string[] | undefined): Settings['env'] {
  const entries = written?.map(splitVariable);
  if (entries?.some(([name]) => !VARIABLE_NAME.test(name))) throw new UsageError(`--env takes ${VARIABLE_FORM}.`);
  return entries && Object.fromEntries(entries);
}

/** Validates every input and signs in. `more` holds what the command's other options add. */
export async function fleetFromOptions(
  words: string[],
  options: ServerOptions,
  context: Context,
  more: Partial<Inputs> = {},
): Promise<Fleet> {
  const { url, config, timeout, ca } = options;
  const [command, env] = [commandAfterDashes(words, context.args), variablesOf(options.env)];
  const flags: Settings = { url, config, timeout, ca, command, env, ...more.flags };
  const login: FleetLoadOptions['login'] = async (attempt) =>
    (await import('./sign-in/browser.ts')).signInWithBrowser(attempt, context);
  return loadFleet(
    { ...more, flags, settingsFile: options.settings },
    { ...options, ...context, registry: CHECKS, login: options.login ? login : undefined },
  );
}
