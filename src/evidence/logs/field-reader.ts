import { isObject, type JsonObject } from '../../model/json.ts';
import { ALL_FIELDS, blankValues, isScalar, type LogField, looseName, slotOf } from './fields.ts';

/** Blocks in which loggers put their fields. Their own name says nothing. */
const WRAPPERS = new Set(
  'attributes fields extra context data details properties mcp audit record request body message msg jsonpayload'.split(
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
  key: string;
  /** The fields that this key may hold. Where several keys hold one field, the lowest rank wins. */
  targets: { slot: number; accepts: LogField['accepts']; rank: number; beside: string | undefined }[];
  children: Map<string, KeyNode>;
  /** The first child, and the sibling that followed, last time. A logger keeps its order, so this saves the look-up. */
  first: KeyNode | undefined;
  next: KeyNode | undefined;
}

/** Finds every known field in one walk over a record, so that the cost does not grow with the number of checks. */
export class FieldReader {
  readonly #root: KeyNode = newNode('', [''], 0, []);
  readonly #ranks = new Uint16Array(ALL_FIELDS.length + 1);
  readonly #byName = new Map<string, { field: LogField; rank: number; name: string }[]>();
  readonly #starts = new Set<string>();
  #keys = 0;

  /** `fields` are those to find by name. */
  constructor(fields: readonly LogField[]) {
    for (const field of fields) {
      for (const [rank, name] of field.names.entries()) {
        this.#byName.set(name, [...(this.#byName.get(name) ?? []), { field, rank, name }]);
        for (let end = 1; end < name.length; end += 1) this.#starts.add(name.slice(0, end));
      }
    }
  }

  /** The values by slot. Null and empty text count as absent. */
  read(data: JsonObject): unknown[] {
    const values = blankValues();
    this.#walk(this.#root, data, values);
    return values;
  }

  #walk(parent: KeyNode, object: JsonObject, values: unknown[]): void {
    let previous: KeyNode | undefined;
    for (const key in object) {
      let node = previous ? previous.next : parent.first;
      if (node?.key !== key) {
        node = parent.children.get(key) ?? this.#explore(parent, key);
        if (this.#keys < MAX_KEYS) {
          if (previous) previous.next = node;
          else parent.first = node;
        }
      }
      previous = node;
      const value = object[key];
      if (value === null || value === '') continue;
      for (const { slot, accepts, rank, beside } of node.targets) {
        if (beside !== undefined && object[beside] === undefined) continue;
        const isBetter = values[slot] === undefined || rank < (this.#ranks[slot] ?? 0);
        if (isBetter && (accepts === isScalar ? isScalar(value) : accepts(value))) {
          values[slot] = value;
          this.#ranks[slot] = rank;
        }
      }
      if (node.prefixes.length > 0 && isObject(value)) this.#walk(node, value, values);
    }
  }

  #explore(parent: KeyNode, key: string): KeyNode {
    const word = looseName(key).replace(NAMESPACE, '');
    const names = parent.prefixes.map((prefix) => prefix + word);
    const isWrapper = word === 'meta' || (WRAPPERS.has(word) && parent.prefixes.includes(''));
    const depth = parent.depth + 1;
    const prefixes = [...names.filter((name) => this.#starts.has(name)), ...(isWrapper ? [''] : [])];
    const targets = names
      .flatMap((name) => this.#byName.get(name) ?? [])
      .map(({ field, rank, name }) => ({
        slot: slotOf(field),
        accepts: field.accepts,
        rank: rank * MAX_DEPTH + parent.depth,
        beside: field.onlyBeside[name],
      }));
    const node = newNode(key, depth < MAX_DEPTH ? prefixes : [], depth, targets);
    if (this.#keys < MAX_KEYS) {
      this.#keys += Math.ceil((key.length + 1) / KEY_LENGTH);
      parent.children.set(key, node);
    }
    return node;
  }
}

function newNode(key: string, prefixes: string[], depth: number, targets: KeyNode['targets']): KeyNode {
  return { key, prefixes, depth, targets, children: new Map(), first: undefined, next: undefined };
}
