import { UsageError } from '../model/errors.ts';
import { isObject, isTooDeep, type JsonPath, MAX_JSON_DEPTH } from '../model/json.ts';
import type { Document } from './document.ts';
import type { TextFile } from './files.ts';
import { syntaxError } from './syntax-error.ts';

const KEY_PART = /"([^"]*)"|'([^']*)'|([\w-]+)/g;

export async function readToml(file: TextFile): Promise<Document> {
  const { parse, TomlError } = await import('smol-toml');
  let value: unknown;
  try {
    value = parse(file.text, { integersAsBigInt: 'asNeeded' });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The lines after the first quote the source, which may hold a secret.
    const cause = error.message.split('\n')[0]?.replace(/^Invalid TOML document: /, '');
    throw syntaxError(file, error.line, `not valid TOML: ${cause}.`);
  }
  if (isTooDeep(value))
    throw UsageError.at(file.path, undefined, `values are nested more than ${MAX_JSON_DEPTH} deep.`);
  const lines = linesOfKeys(file.text);
  const lineOf = (path: JsonPath): number =>
    path.length === 0 ? 1 : (lines.get(path.join('\0')) ?? lineOf(path.slice(0, -1)));
  return { ...file, value: asJson(value), lineOf };
}

/** TOML also has dates and 64-bit integers. */
function asJson(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map(asJson);
  return isObject(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, asJson(item)])) : value;
}

/** The parser keeps no positions, so this finds the line on which each table and key is first written. */
function linesOfKeys(text: string): Map<string, number> {
  const partsOf = (key: string): string[] =>
    [...key.matchAll(KEY_PART)].slice(0, MAX_JSON_DEPTH).map((part) => part[1] ?? part[2] ?? part[0]);
  const lines = new Map<string, number>();
  const lengths = new Map<string, number>();
  /** Each `[[name]]` adds an item to a list, and the tables below it belong to that item. */
  function enter(names: string[], isItem: boolean): string[] {
    return names.reduce<string[]>((outer, name, depth) => {
      const path = [...outer, name];
      const id = path.join('\0');
      if (isItem && depth === names.length - 1) lengths.set(id, (lengths.get(id) ?? 0) + 1);
      const length = lengths.get(id);
      return length === undefined ? path : [...path, String(length - 1)];
    }, []);
  }
  let table: string[] = [];
  for (const [index, line] of text.split('\n').entries()) {
    const [, header, key] = /^(?:\[\[?([^[\]]+)\]\]?\s*(?:#|$)|([\w"'][\w"'. -]*)=)/.exec(line.trim()) ?? [];
    if (header !== undefined) table = enter(partsOf(header), line.trim().startsWith('[['));
    const path = key === undefined ? table : [...table, ...partsOf(key)];
    for (let length = 1; length <= path.length; length += 1) {
      const id = path.slice(0, length).join('\0');
      if (!lines.has(id)) lines.set(id, index + 1);
    }
  }
  return lines;
}
