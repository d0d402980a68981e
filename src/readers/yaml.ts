import {
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  type Pair,
  parseAllDocuments,
  visit,
  type YAMLMap,
  type Document as Yaml,
} from 'yaml';
import { UsageError } from '../model/errors.ts';
import { type JsonPath, looseKey } from '../model/json.ts';
import { indexBy, oncePer } from '../model/lookup.ts';
import { MAX_FILE_MIB, type TextFile } from './files.ts';
import { syntaxError } from './syntax-error.ts';

interface Parsed extends TextFile {
  value: unknown;
  lineOf(this: void, path: JsonPath): number;
  /** Such as `!reset`, which the value does not show. */
  tagOf(this: void, path: JsonPath): string | undefined;
  /** The keys to which a `<<` further down their block gives another value. `value` holds the key's own. */
  contestedKeys(this: void): { line: number; key: string }[];
}

export type OnRepeatedKey = (line: number, key: string) => void;

export function parseYaml(file: TextFile, onRepeatedKey?: OnRepeatedKey): Parsed[] {
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  const invalid = (offset: number | undefined, cause: string): UsageError =>
    syntaxError(file, lineAt(offset), `not valid YAML: ${cause}.`);
  // Pretty errors and warnings quote the source, which may hold a secret.
  const options = { lineCounter, prettyErrors: false, merge: true, uniqueKeys: false, logLevel: 'error' } as const;
  let room = MAX_FILE_MIB * 2 ** 20;
  // YAML allows a lone CR as a line break, but the parser does not.
  return parseAllDocuments(file.text.replace(/\r(?!\n)/g, '\n'), options).flatMap((yaml) => {
    const [error] = yaml.errors;
    if (error) throw invalid(error.pos[0], error.message.split(/: |\n| "/)[0] ?? '');
    const repeated = repeatedKeysIn(yaml);
    for (const { key } of repeated) {
      if (onRepeatedKey) onRepeatedKey(lineAt(key.range?.[0]), nameOf(key));
      else if (!isMergeKey(key)) throw invalid(key.range?.[0], 'Map keys must be unique');
    }
    keepIdsAsWritten(yaml);
    room -= expandAliases(yaml, invalid);
    if (room < 0)
      throw UsageError.at(file.path, undefined, `its YAML aliases expand to over the limit of ${MAX_FILE_MIB} MiB.`);
    if (onRepeatedKey) for (const map of new Set(repeated.map(({ map }) => map))) letLastMergeWin(map);
    const value: unknown = yaml.toJS();
    const lineOf = (path: JsonPath): number => lineAt(offsetOf(yaml.contents, path));
    const tagOf = (path: JsonPath): string | undefined =>
      path.reduce<Node | undefined>(childOf, yaml.contents ?? undefined)?.tag;
    const contestedKeys: Parsed['contestedKeys'] = () =>
      contestedKeysIn(yaml).map((key) => ({ line: lineAt(startOf(key)), key: nameOf(key) }));
    return value === null ? [] : [{ ...file, value, lineOf, tagOf, contestedKeys }];
  });
}

function repeatedKeysIn(yaml: Yaml): { map: YAMLMap; key: Node }[] {
  const repeated: { map: YAMLMap; key: Node }[] = [];
  visit(yaml, {
    Map(_, map) {
      const seen = new Set<string>();
      for (const { key } of map.items) {
        if (!isScalar(key)) continue;
        if (seen.has(nameOf(key))) repeated.push({ map, key });
        seen.add(nameOf(key));
      }
    },
  });
  return repeated;
}

function contestedKeysIn(yaml: Yaml): unknown[] {
  const contested = new Set<unknown>();
  visit(yaml, {
    Map(_, { items }) {
      const merges = items.filter(({ key }) => isMergeKey(key));
      if (merges.length === 0) return;
      const own = new Map(items.map((pair) => [nameOf(pair.key), pair]));
      for (const merge of merges) {
        for (const [name, { value }] of blocksOf(merge).flatMap((block) => [...pairsByKey(block)])) {
          const pair = own.get(name);
          if (pair && startOf(pair.key) < startOf(merge.key) && !isSame(pair.value, value)) contested.add(pair.key);
        }
      }
    },
  });
  return [...contested];
}

function isSame(one: unknown, other: unknown): boolean {
  return isScalar(one) && isScalar(other) ? one.value === other.value : one === other;
}

function startOf(node: unknown): number {
  return isNode(node) ? (node.range?.[0] ?? 0) : 0;
}

function blocksOf({ value }: Pair): YAMLMap[] {
  return (isSeq(value) ? value.items : [value]).filter((block) => isMap(block));
}

/** Of two `<<` in one block, the parser lets the first win. */
function letLastMergeWin(map: YAMLMap): void {
  const merges = map.items.filter(({ key }) => isMergeKey(key));
  map.items = [...merges.reverse(), ...map.items.filter(({ key }) => !isMergeKey(key))];
}

function nameOf(key: unknown): string {
  return isMergeKey(key) ? '<<' : String(key);
}

function isMergeKey(key: unknown): boolean {
  return isScalar(key) && typeof key.value === 'symbol';
}

/**
 * Puts each anchor's node in the place of its aliases, and returns how many characters that adds. The parser would
 * count aliases, which says nothing of their size, and search the whole document for each.
 */
function expandAliases(yaml: Yaml, invalid: (offset: number | undefined, cause: string) => Error): number {
  const anchors = new Map<string, { node: Node; size?: number }>();
  let added = 0;
  function expand(node: unknown): unknown {
    if (isAlias(node)) {
      const anchor = anchors.get(node.source);
      if (anchor?.size === undefined)
        throw invalid(node.range?.[0], anchor ? 'an alias stands inside its own anchor' : 'an alias has no anchor');
      added += anchor.size;
      return anchor.node;
    }
    if (isPair(node)) {
      [node.key, node.value] = [expand(node.key), expand(node.value)];
      if (isMergeKey(node.key) && !(isSeq(node.value) ? node.value.items : [node.value]).every(isMap))
        throw invalid((node.key as Node).range?.[0], '<< merges only blocks');
    }
    if (!isNode(node)) return node;
    const [anchor, addedBefore] = [{ node, size: undefined as number | undefined }, added];
    if (node.anchor) anchors.set(node.anchor, anchor);
    if (isCollection(node)) node.items = node.items.map(expand) as typeof node.items;
    const [start = 0, end = 0] = node.range ?? [];
    anchor.size = end - start + 1 + (added - addedBefore);
    return node;
  }
  expand(yaml.contents);
  return added;
}

const KEYS_OF_IDS = /^(?:check|version|name|server|task[-_]?id|client[-_]?id|command)$/i;
/** What goes to a server, or came from one, keeps its types. */
const KEYS_OF_SERVER_JSON = /^(?:\w*arguments|input_?responses|capabilities|definition)$/i;

/** Unquoted, the version `1.10`, the name `007`, a long handle and a variable's value would become other numbers. */
function keepIdsAsWritten(yaml: Yaml): void {
  visit(yaml, {
    Pair(_, { key, value }) {
      const name = isScalar(key) ? String(key.value) : '';
      const ids = KEYS_OF_IDS.test(name) ? (isSeq(value) ? value.items : [value]) : [];
      const variables = /^env$/i.test(name) && isMap(value) ? value.items.map((pair) => pair.value) : [];
      for (const id of [...ids, ...variables]) if (isScalar(id) && typeof id.value === 'number') id.value = id.source;
      return KEYS_OF_SERVER_JSON.test(name) ? visit.SKIP : undefined;
    },
  });
}

/** With those that `<<` merges in, of which the first wins. */
const pairsByKey = oncePer(({ items }: YAMLMap): Map<string, Pair> => {
  const merged = items.filter(({ key }) => isMergeKey(key)).flatMap(blocksOf);
  const inherited = merged.toReversed().flatMap((block) => [...pairsByKey(block)]);
  const own = items.filter(({ key }) => !isMergeKey(key)).map((pair) => [String(pair.key), pair] as const);
  return new Map([...inherited, ...own]);
});

function childOf(node: Node | undefined, step: JsonPath[number]): Node | undefined {
  const child = isMap(node) ? pairsByKey(node).get(String(step))?.value : isSeq(node) && node.items[Number(step)];
  return isNode(child) ? child : undefined;
}

const pairsOf = oncePer(({ items }: YAMLMap) => indexBy(items, ({ key }) => [looseKey(nameOf(key))]));

function offsetOf(node: unknown, [step, ...rest]: JsonPath): number {
  const own = startOf(node);
  if (step === undefined) return own;
  if (isSeq(node)) return node.items[Number(step)] ? offsetOf(node.items[Number(step)], rest) : own;
  if (!isMap(node)) return own;
  const pair = pairsByKey(node).get(String(step)) ?? pairsOf(node)(looseKey(String(step))).at(-1);
  if (!pair) return own;
  return rest.length > 0 && isNode(pair.value) ? offsetOf(pair.value, rest) : offsetOf(pair.key, []);
}
