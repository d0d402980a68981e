/** The texts of a parsed value, each with the name that it stands under. */
import { isObject, type JsonObject, type JsonPath } from '../model/json.ts';
import { type ArgumentSecret, passwordAt } from './arguments.ts';
import {
  CREDENTIAL_SET,
  isAboutCredential,
  isPlaceholder,
  isReference,
  kindOfName,
  looksRandom,
  namesPublicValue,
} from './literals.ts';
import { BESIDE_KEY_IN_SECRET, isObjectName, isPasswordHash, storedNameAt } from './look-alikes.ts';
import { hasOwnDigit } from './near-names.ts';
import { isLoginAt, LOGIN_NAME } from './shell-lines.ts';

/** A text in a document, with the key or flag that it stands under. */
export interface Leaf {
  path: JsonPath;
  name?: string;
  text: string;
  isNumber?: boolean;
  /** What its place shows it to hold: the words around it, or the table whose key it is. */
  byPlace?: ArgumentSecret;
}

/** The second of `auth: [user, password]`, or one of `passwords`. A word or a scheme there names a method. */
function isPasswordIn(list: unknown[], index: number, name = ''): boolean {
  const item = list[index];
  const isInPlace =
    /passwords$/i.test(name) || (list.length === 2 && index === 1 && /(?:auth|credentials|login)$/i.test(name));
  return isInPlace && typeof item === 'string' && /^(?=.*\d)(?=.*[A-Z!@#%&*+])\S{8,}$/.test(item);
}

/** A client's name stands for its credential. `name` or `file` only says something about one. */
function nameWithin(set: string, key: string): string {
  if (/^(?:key|value)$/i.test(key)) return set.slice(0, -1);
  return kindOfName(key) || namesPublicValue(key) || isAboutCredential(key) ? key : set;
}

export const KEY_OF_TABLE_RULE = 'key of a table of credentials';
/** A table of this name may lead from each token to its client. */
export const CREDENTIAL_TABLE =
  /(?:(?:token|key|secret|password|credential)s|(?:token|key)s?[_-]?(?:map|table|store))$/i;

const TABLE_OF_TOKENS = /tokens|api[_-]?keys/i;

function isWrittenKey(key: string): boolean {
  return !(isPlaceholder(key) || isReference(key) || isPasswordHash(key) || /\s/.test(key));
}

/** Such a key may also be the token's id or hash. A table of `secrets` or `keys` mostly goes by their names. */
export function mayBeSecretKey(table: string, key: string): boolean {
  if (!isWrittenKey(key)) return false;
  if (looksRandom(key)) return true;
  const isChosen = hasOwnDigit(key) || /[_-](?:token|key|secret)$/.test(key);
  return TABLE_OF_TOKENS.test(table) && key.length >= 12 && isChosen;
}

/** Where the block under a key holds the credential, the key is the client's name. */
function holdsOwnCredential(item: unknown): boolean {
  if (typeof item === 'string') return isReference(item) || looksRandom(item);
  return isObject(item) && Object.keys(item).some((key) => kindOfName(key) || /^(?:value|env|file|hash)/i.test(key));
}

/** A block that says whose a token is or what it may do, as in FastMCP's table of static tokens. */
function describesToken(item: unknown): boolean {
  return isObject(item) && Object.keys(item).some((key) => /^(?:client_?id|scopes?|user|subject|roles?)$/i.test(key));
}

function isSecretKey(table: string, key: string, item: unknown): boolean {
  const isDescribed = TABLE_OF_TOKENS.test(table) && /[\d_-]/.test(key) && isWrittenKey(key) && describesToken(item);
  return (isDescribed || mayBeSecretKey(table, key)) && (looksRandom(key) || !holdsOwnCredential(item));
}

function isKeyInSecret(block: JsonObject): boolean {
  const { secretKey } = block;
  const namesSecret = Object.keys(block).some((key) => BESIDE_KEY_IN_SECRET.test(key));
  return namesSecret && typeof secretKey === 'string' && isObjectName(secretKey);
}

/** Every text in a value. A word after a flag, and the `value` beside a `name`, stand under that flag or name. */
export function leavesOf(value: unknown, path: JsonPath = [], name?: string): Leaf[] {
  const set = name !== undefined && CREDENTIAL_SET.test(name) ? name : undefined;
  if (Array.isArray(value)) {
    const words = value.map((item: unknown) => (typeof item === 'string' ? item : ''));
    const isCommand = path.length === 0 || /^(?:args|command|cmd|entrypoint)$/i.test(name ?? '');
    return value.flatMap((item: unknown, index): Leaf[] => {
      if (isLoginAt(value, index)) return leavesOf(item, [...path, index], LOGIN_NAME);
      if (isPasswordIn(value, index, name)) return leavesOf(item, [...path, index], 'password');
      const stored = storedNameAt(words, index);
      if (stored !== undefined) return leavesOf(stored, [...path, index]);
      const previous: unknown = value[index - 1];
      const isFlag = typeof item === 'string' && /^--?[a-z][\w-]*(?:=|$)/.test(item);
      const flag = typeof previous === 'string' && /^--?[\w.-]+$/.test(previous) ? previous : undefined;
      // Lists under names such as "secrets" or "auth" hold names, not values.
      const leaves = leavesOf(item, [...path, index], isFlag ? undefined : (flag ?? set));
      const byPlace = passwordAt(words, index, isCommand);
      return byPlace ? leaves.map((leaf) => ({ ...leaf, byPlace })) : leaves;
    });
  }
  if (isObject(value)) {
    const label = typeof value.name === 'string' ? value.name : typeof value.id === 'string' ? value.id : undefined;
    const nameOf = (key: string): string | undefined => {
      // As VS Code's inputs and a bundle's `user_config` mark one.
      if (key === 'default' && (value.password === true || value.sensitive === true)) return 'password';
      if (key === 'secretKey' && isKeyInSecret(value)) return undefined;
      if (set) return nameWithin(set, key);
      if (name && !CREDENTIAL_SET.test(key) && CREDENTIAL_SET.test(`${name}_${key}`)) return `${name}_${key}`;
      return /^(?:value|default)$/.test(key) ? (label ?? name) : key;
    };
    const table = name !== undefined && CREDENTIAL_TABLE.test(name) ? name : undefined;
    return Object.entries(value).flatMap(([key, item]): Leaf[] => {
      if (!table || !isSecretKey(table, key, item)) return leavesOf(item, [...path, key], nameOf(key));
      const byPlace: ArgumentSecret = { rule: KEY_OF_TABLE_RULE, certainty: 'possible', value: key };
      return [{ path: [...path, key], text: key, byPlace }, ...leavesOf(item, [...path, key], set)];
    });
  }
  const isWritten = typeof value === 'string' || (typeof value === 'number' && value > 999);
  return isWritten ? [{ path, name, text: String(value), isNumber: typeof value === 'number' }] : [];
}
