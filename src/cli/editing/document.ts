/** Changes single values of a JSON or YAML file, and leaves its comments and everything else as they are. */
import { isCollection, type Node, parseDocument, Scalar, visit, type Document as Yaml } from 'yaml';
import { dig, isObject, type JsonPath, looseKey } from '../../model/json.ts';
import { holdsCiCommand, withCiCommandsEscaped } from '../../model/words.ts';
import type { Document } from '../../readers/document.ts';
import { type Edit, editJson } from './json.ts';

// What a reviewer would not see: controls, format characters (tags and bidirectional overrides too) and the like.
const INVISIBLE =
  /(?![\t\n\r])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\p{Noncharacter_Code_Point}]/gu;

/** The YAML library would write such a text so that it reads back as another. */
const MISWRITTEN_AS_BLOCK = /^\s*\n|^\s+$/;

export function editedText(document: Document, edits: readonly Edit[]): string {
  const { path, text, value } = document;
  const placed = edits.map((edit) => ({ ...edit, path: asWritten(value, edit.path) }));
  const isJson = value === null ? /\.jsonc?$/i.test(path) : !/\.ya?ml$/i.test(path) && /^\s*[{/]/.test(text);
  const edited = withCiCommandsEscaped((isJson ? editVisibleJson : editYaml)(text.replaceAll('\r\n', '\n'), placed));
  return text.includes('\r\n') ? edited.replaceAll('\n', '\r\n') : edited;
}

/** One of our own keys as this object spells it, which may be in any letter case. */
export function keyAsWritten(parent: unknown, key: string): string {
  return Object.keys(isObject(parent) ? parent : {}).find((written) => looseKey(written) === looseKey(key)) ?? key;
}

/** Keys deeper down, inside a server's JSON, are exact. */
function asWritten(root: unknown, path: JsonPath): JsonPath {
  const written: (string | number)[] = [];
  for (const step of path) {
    const isOurs = !written.some((key) => ['capabilities', 'definition'].includes(looseKey(String(key))));
    written.push(isOurs && typeof step === 'string' ? keyAsWritten(dig(root, ...written), step) : step);
  }
  return written;
}

function editVisibleJson(text: string, edits: readonly Edit[]): string {
  const escape = (character: string): string => character.replace(/./gs, (unit) => `\\u${hexOf(unit, 4)}`);
  return `${editJson(text, edits).trimEnd().replace(INVISIBLE, escape)}\n`;
}

function editYaml(text: string, edits: readonly Edit[]): string {
  const yaml = parseDocument(text, { logLevel: 'error' });
  if (!isCollection(yaml.contents)) yaml.contents = null;
  for (const { path, value } of edits) {
    if (value === undefined) yaml.deleteIn(path);
    else if (typeof value !== 'object') yaml.setIn(path, value);
    else yaml.setIn(path, nodeOf(value, yaml));
    // A list that was written as `[]` would otherwise take its new items on one endless line.
    const parent = yaml.getIn(path.slice(0, -1));
    if (isCollection(parent) && isObject(value)) parent.flow = false;
  }
  visit(yaml, {
    Scalar(_, scalar) {
      if (typeof scalar.value !== 'string') return;
      const needsEscapes = scalar.value.search(INVISIBLE) >= 0 || holdsCiCommand(scalar.value);
      if (needsEscapes || MISWRITTEN_AS_BLOCK.test(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return yaml
    .toString({ lineWidth: 0, doubleQuotedMinMultiLineLength: Infinity })
    .replace(INVISIBLE, (character) => `\\U${hexOf(character, 8)}`);
}

function nodeOf(value: unknown, yaml: Yaml): Node {
  const node = yaml.createNode(value, { aliasDuplicateObjects: false });
  visit(node, {
    Scalar(_, scalar) {
      // Unquoted, this key would be read as a merge.
      if (scalar.value === '<<') scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return node;
}

function hexOf(character: string, digits: number): string {
  return (character.codePointAt(0) ?? 0).toString(16).padStart(digits, '0');
}
