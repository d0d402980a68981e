/** The values of a parsed document, each with the name that says what it holds. */
import { isObject, type JsonObject, type JsonPath } from '../model/json.ts';
import { couldBeName, isPlaceholder, isReference, isSecretName, isSentence, kindOfName, NAME_CUE } from './literals.ts';
import { certaintyUnder } from './shapes.ts';
import { isLoginAt, LOGIN_NAME } from './shell-lines.ts';

/** Keys whose content belongs to what their object stands for: JSON Schema's, and the `value` beside a `name`. */
const OWNED_KEY = /^(?:value|default|const|enum|examples?|items|prefixItems|additionalProperties|anyOf|oneOf|allOf)$/;
/** Those of them that hold data, all of which is the owner's. */
const DATA_KEY = /^(?:default|const|examples?)$/;

function ownerOf(object: JsonObject, name: string): string {
  if (object.format === 'password') return 'password';
  const isSchema = 'default' in object || 'const' in object;
  const labels = [object.name, object.id, object['x-mcp-header'], isSchema ? object.title : undefined];
  return labels.find((label): label is string => typeof label === 'string' && kindOfName(label) !== undefined) ?? name;
}

export type Rewrite = (value: string | number, name: string) => unknown;

/** A copy in which `rewrite` has seen every text and number, and `rename` every key. */
export function mapValues(
  value: unknown,
  name: string,
  rewrite: Rewrite,
  rename = (key: string): string => key,
  isData = false,
): unknown {
  if (typeof value === 'string' || typeof value === 'number') return rewrite(value, name);
  if (Array.isArray(value)) {
    return value.map((item: unknown, index) => {
      if (isLoginAt(value, index)) return mapValues(item, LOGIN_NAME, rewrite, rename, isData);
      const previous: unknown = value[index - 1];
      const isAfterFlag = typeof previous === 'string' && /^-[\w.-]+$/.test(previous) && kindOfName(previous);
      const isFlag = typeof item === 'string' && item.startsWith('--');
      return mapValues(item, isAfterFlag && !isFlag ? previous : name, rewrite, rename, isData);
    });
  }
  if (!isObject(value)) return value;
  const owner = ownerOf(value, name);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => {
      const isOwned = OWNED_KEY.test(key) || (isData && !NAME_CUE.test(key));
      return [rename(key), mapValues(item, isOwned ? owner : key, rewrite, rename, isData || DATA_KEY.test(key))];
    }),
  );
}

/** Whether its name makes a whole value secret. */
export function isSecretUnder(name: string, value: string | number): boolean {
  if (!NAME_CUE.test(name)) return false;
  if (typeof value === 'number') return value > 999 && certaintyUnder(name, String(value)) !== undefined;
  if (certaintyUnder(name, value)) return true;
  if (name === LOGIN_NAME) return false;
  const isAddress = isReference(value) || /^[$~/]|^\w{1,20}:\/\//.test(value);
  if (isAddress) return false;
  // The finder takes a key that holds "example" or "1234567890" for a placeholder, but it may be a real one.
  if (isSecretName(name)) return /\d/.test(value) || !isPlaceholder(value);
  return kindOfName(name.replace(/s$/i, '')) !== undefined && /^[\w+/=-]+$/.test(value) && !couldBeName(value);
}

/** For what a person reviews and a scan compares. The word in `tokenValidation: strict` and a sentence have to show. */
export function isKeyUnder(name: string, value: string | number): boolean {
  if (!isSecretUnder(name, value)) return false;
  const text = String(value);
  const isWording = isSentence(text) || (couldBeName(text) && (text.length <= 8 || !/\d/.test(text)));
  return !isWording || certaintyUnder(name, text) !== undefined;
}

/** The key that the value at this path belongs to, also as an item of its list or as its default. */
export function ownerAt(path: JsonPath): string | undefined {
  return path.findLast((step): step is string => typeof step === 'string' && !OWNED_KEY.test(step));
}

/** Whether a value, which stands at this path of a document, holds one that its name makes secret. */
export function holdsNamedSecret(path: JsonPath, value: unknown): boolean {
  let holds = false;
  mapValues(value, ownerAt(path) ?? '', (item, name) => (holds ||= isKeyUnder(name, item)));
  return holds;
}
