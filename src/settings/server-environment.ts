/** The environment of a server that we start. It is not trusted, so it gets nothing that nobody named. */
import { isObject } from '../json.ts';
import { UsageError } from '../usage-error.ts';
import { type CredentialContext, readCredential } from './credentials.ts';
import type { Settings } from './schema.ts';

/** What any program needs to run, on Unix and on Windows. Proxy variables are left out: they may hold a password. */
const BASICS = [
  'PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE TMPDIR TEMP TMP',
  'LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME',
  'XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR',
  'APPDATA LOCALAPPDATA COMSPEC HOMEDRIVE HOMEPATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES',
  'SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR',
].flatMap((names) => names.split(' '));

/** A name, or a pattern with `*`. */
export const VARIABLE_NAME = /^[A-Za-z_*][\w.*-]*$/;
export const VARIABLE_FORM = 'NAME, NAME=VALUE or a pattern such as APP_*';

/** `NAME=VALUE`, or with null for a name alone. */
export function splitVariable(written: string): [name: string, value: string | null] {
  const at = written.indexOf('=');
  return at < 0 ? [written.trim(), null] : [written.slice(0, at).trim(), written.slice(at + 1)];
}

/** The variables that some settings name as the place of a credential. */
export function credentialVariablesIn(settings: unknown): string[] {
  if (!isObject(settings)) return [];
  return typeof settings.env === 'string' ? [settings.env] : Object.values(settings).flatMap(credentialVariablesIn);
}

function matching(pattern: string, env: NodeJS.ProcessEnv): string[] {
  const shape = new RegExp(`^${pattern.replaceAll('.', '\\.').replace(/\*+/g, '.*')}$`);
  return Object.keys(env).filter((name) => shape.test(name));
}

/** `fromConfig` is what the server's own config sets. No pattern passes on a credential of the scanner. */
export async function serverEnvironment(
  named: Settings['env'] = {},
  fromConfig: Record<string, string> | undefined,
  context: CredentialContext,
): Promise<NodeJS.ProcessEnv> {
  const { env, secrets } = context;
  const ours = (names: string[]): NodeJS.ProcessEnv =>
    Object.fromEntries(names.filter((name) => env[name] !== undefined).map((name) => [name, env[name]]));
  const patterns = Object.keys(named).filter((name) => name.includes('*'));
  const matched = patterns.flatMap((pattern) => matching(pattern, env));
  const given = ours(matched.filter((name) => !name.startsWith('TMAEGIS_') && !secrets.variables.has(name)));

  for (const [name, value] of Object.entries(named)) {
    if (patterns.includes(name)) {
      if (value !== null) throw new UsageError(`The pattern ${name} passes variables on, and takes no value.`);
    } else if (value === null) {
      const passed = env[name];
      if (passed === undefined)
        throw new UsageError(`${name} is not set, but it is named for the server's environment.`);
      // This is the way to pass a secret, whatever it is called.
      if (!/^[~/.]/.test(passed)) secrets.addFound(passed);
      given[name] = passed;
    } else {
      given[name] = typeof value === 'string' ? value : await readCredential(value, `variable ${name}`, context);
    }
  }
  secrets.learn(given);
  return { ...ours(BASICS), ...fromConfig, ...given };
}
