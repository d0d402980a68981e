import { UsageError } from '../model/errors.ts';
import { isTooDeep, type JsonPath, MAX_JSON_DEPTH } from '../model/json.ts';
import type { Document } from './document.ts';
import type { TextFile } from './files.ts';

const KEY_PART = /"([^"]*)"|'([^']*)'|([\w-]+)/g;

export async function readToml(file: TextFile): Promise<Document> {
  const { parse, TomlError } = await import('smol-toml');
  let value: unknown;
  try {
    value = parse(file.text, { integersAsBigInt: false });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The lines after the first quote the source, which may hold a secret.
    const cause = error.message.split('\n')[0]?.replace(/^Invalid TOML document: /, '');
    throw UsageError.at(file.path, error.line, `not valid TOML: ${cause}.`);
  }
  if (isTooDeep(value))
    throw UsageError.at(file.path, undefined, `values are nested more than ${MAX_JSON_DEPTH} deep.`);
  const lines = linesOfKeys(file.text);
  const lineOf = (path: JsonPath): number =>
    path.length === 0 ? 1 : (lines.get(path.join('\0')) ?? lineOf(path.slice(0, -1)));
  return { ...file, value, lineOf };
}

/** The parser keeps no positions, so this finds the line on which each table and key is first written. */
function linesOfKeys(text: string): Map<string, number> {
  const partsOf = (key: string): string[] => [...key.matchAll(KEY_PART)].map((part) => part[1] ?? part[2] ?? part[0]);
  const lines = new Map<string, number>();
  let table: string[] = [];
  for (const [index, line] of text.split('\n').entries()) {
    const [, header, key] = /^(?:\[+(.+?)\]+\s*(?:#.*)?$|([\w"'][\w"'. -]*)=)/.exec(line.trim()) ?? [];
    if (header !== undefined) table = partsOf(header);
    const path = key === undefined ? table : [...table, ...partsOf(key)];
    for (let length = 1; length <= path.length; length += 1) {
      const id = path.slice(0, length).join('\0');
      if (!lines.has(id)) lines.set(id, index + 1);
    }
  }
  return lines;
}
