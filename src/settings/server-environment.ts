/** The environment of a server that we start. It is not trusted, so it gets nothing that nobody named. */

import { UsageError } from '../model/errors.ts';
import { isObject } from '../model/json.ts';
import { couldBeName, isSecretName, looksRandom, namesPublicValue, wordsOf } from '../secrets/literals.ts';
import { type CredentialContext, readNamedValue } from './credentials.ts';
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

const ORDINARY_NAME = /^(?:env|environment|stage|mode|level|region|zone|host|hostname|port|user|username)$/;
/** A path, a URL, a version or a count. Of a URL, `learn` takes the parts that are secret. */
const ORDINARY_VALUE = /^(?:[~/.]|\w+:\/\/|v?\d+(?:\.\d+)+$|\d{0,5}$)/;

/** Hiding such a value would blank the server's name, its version or the reason why it died. */
function isOrdinary(name: string, value: string): boolean {
  const last = wordsOf(name).at(-1) ?? '';
  const isNamedSo = (ORDINARY_NAME.test(last) || namesPublicValue(last)) && couldBeName(value);
  const isShapedSo = ORDINARY_VALUE.test(value) && !looksRandom(value);
  return isSecretName(name) ? isShapedSo && /^[~/.]/.test(value) : isNamedSo || isShapedSo;
}

/** `fromConfig` is what the server's own config sets. No pattern passes on a credential of the scanner. */
export async function serverEnvironment(
  named: Settings['env'] = {},
  fromConfig: Record<string, string> | undefined,
  { env, secrets }: CredentialContext,
): Promise<NodeJS.ProcessEnv> {
  const ours = (names: string[]): NodeJS.ProcessEnv =>
    Object.fromEntries(names.filter((name) => env[name] !== undefined).map((name) => [name, env[name]]));
  const patterns = Object.keys(named).filter((name) => name.includes('*'));
  const matched = patterns.flatMap((pattern) => matching(pattern, env));
  const given = ours(matched.filter((name) => !name.startsWith('TMAEGIS_') && !secrets.variables.has(name)));

  for (const [name, value] of Object.entries(named)) {
    if (patterns.includes(name)) {
      if (value !== null) throw new UsageError(`The pattern ${name} passes variables on, and takes no value.`);
    } else if (typeof value === 'string') {
      given[name] = value;
    } else {
      const passed = value ? await readNamedValue(value, `the variable ${name}`, env) : env[name];
      if (passed === undefined)
        throw new UsageError(`${name} is not set, but it is named for the server's environment.`);
      // This is the way to pass a secret, whatever it is called.
      if (!isOrdinary(name, passed)) secrets.addFound(passed);
      given[name] = passed;
    }
  }
  secrets.learn(given);
  return { ...ours(BASICS), ...fromConfig, ...given };
}
