import { isObject, type JsonObject } from '../../model/json.ts';
import { indexBy } from '../../model/lookup.ts';
import { ALL_FIELDS, isScalar, type LogField, looseName } from './fields.ts';

/** Blocks in which loggers put their fields. Their own name says nothing. */
const WRAPPERS = new Set(
  'attributes fields extra context data metadata details properties mcp audit record request body message msg jsonpayload'.split(
    ' ',
  ),
);
const NAMESPACE = /^(?:iomodelcontextprotocol|mcp)(?=.)/;
const MAX_DEPTH = 5;
/** A log can have keys without end, such as ids. Past this many, they are worked out anew each time. */
const MAX_KEYS = 2000;
/** A longer key counts as several. */
const KEY_LENGTH = 100;

/** What one key means, at one place in a record. */
interface KeyNode {
  /** The loose names that the path to here may be the start of. */
  prefixes: string[];
  depth: number;
  /** The fields that this key may hold. Where several keys hold one field, the lowest rank wins. */
  targets: { field: LogField; rank: number; beside: readonly string[] | undefined }[];
  children: Map<string, KeyNode>;
}

/**
 * Finds all of these fields in one walk over a record, so that the cost does not grow with the number of checks.
 * The result gives a record's values by slot. Null, empty text and stand-ins count as absent.
 */
export function fieldReaderOf(fields: readonly LogField[]): (data: JsonObject) => unknown[] {
  const root: KeyNode = { prefixes: [''], depth: 0, targets: [], children: new Map() };
  const blank = ALL_FIELDS.map((): unknown => undefined);
  const ranks = new Uint16Array(ALL_FIELDS.length);
  const named = indexBy(fields, ({ names }) => [...names]);
  const starts = new Set<string>();
  for (const name of fields.flatMap(({ names }) => names)) {
    for (let end = 1; end < name.length; end += 1) starts.add(name.slice(0, end));
  }
  let keys = 0;

  function walk(parent: KeyNode, object: JsonObject, values: unknown[]): unknown[] {
    for (const key in object) {
      const node = parent.children.get(key) ?? explore(parent, key);
      const value = object[key];
      if (value === null || value === '') continue;
      for (const { field, rank, beside } of node.targets) {
        const { slot, accepts, isEmpty } = field;
        if (beside?.every((other) => object[other] === undefined)) continue;
        const isBetter = values[slot] === undefined || rank < (ranks[slot] ?? 0);
        if (isBetter && (accepts === isScalar ? isScalar(value) : accepts(value)) && !isEmpty(value)) {
          values[slot] = value;
          ranks[slot] = rank;
        }
      }
      if (node.prefixes.length > 0 && isObject(value)) walk(node, value, values);
    }
    return values;
  }

  function explore(parent: KeyNode, key: string): KeyNode {
    const word = looseName(key).replace(NAMESPACE, '');
    const names = parent.prefixes.map((prefix) => prefix + word);
    const isWrapper = word === 'meta' || (WRAPPERS.has(word) && parent.prefixes.includes(''));
    const depth = parent.depth + 1;
    const prefixes = [...names.filter((name) => starts.has(name)), ...(isWrapper ? [''] : [])];
    const targets = names.flatMap((name) =>
      named(name).map((field) => {
        const rank = field.names.indexOf(name) * MAX_DEPTH + parent.depth;
        return { field, rank, beside: field.onlyBeside[name] };
      }),
    );
    const node = { prefixes: depth < MAX_DEPTH ? prefixes : [], depth, targets, children: new Map() };
    if (keys < MAX_KEYS) {
      keys += Math.ceil((key.length + 1) / KEY_LENGTH);
      parent.children.set(key, node);
    }
    return node;
  }

  return (data) => walk(root, data, blank.slice());
}
