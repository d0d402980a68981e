import type { JsonObject } from '../../model/json.ts';
import { indexBy } from '../../model/lookup.ts';
import { ALL_FIELDS, blankValues, isScalar, KEY_SIGNS, type LogField, looseName, slotFor } from './fields.ts';
import { isPlainlyAValue } from './stand-ins.ts';

/** Blocks in which loggers put their fields. Their own name says nothing. */
const WRAPPERS = new Set(
  'attributes fields extra context data metadata details properties mcp audit record request body message msg jsonpayload logprocessed'.split(
    ' ',
  ),
);
const NAMESPACE = /^(?:iomodelcontextprotocol|mcp)(?=.)/;
const MAX_DEPTH = 5;
/** A log can have keys without end, such as ids. Past this many, they are worked out anew each time. */
const MAX_KEYS = 2000;
/** A longer key counts as several. */
const KEY_LENGTH = 100;
const ALL_SIGNS = -1;

/** A field that a key may hold. Where several keys hold one field, the lowest rank wins. */
interface Target {
  field: LogField;
  slot: number;
  rank: number;
  beside: readonly string[] | undefined;
  /** Whether the field takes the key's `lastValue`. */
  takesLast: boolean;
}

/** What one key means, at one place in a record. */
class KeyNode {
  readonly children = new Map<string, KeyNode>();
  /** Records repeat their keys in one order, and many of their values. Trying the last first saves most of the work. */
  firstChild: KeyNode | undefined;
  next: KeyNode | undefined;
  lastValue: unknown;

  constructor(
    readonly key: string,
    /** The loose names that the path to here may be the start of. */
    readonly prefixes: string[],
    readonly depth: number,
    readonly targets: Target[],
    /** The bits of the `KEY_SIGNS` that the key fits. */
    readonly signs: number,
  ) {}
}

/**
 * Finds all of these fields in one walk over a record, so that the cost does not grow with the number of checks.
 * Null, empty text and stand-ins count as absent.
 */
export class FieldReader {
  /** Of the record that was read last. */
  signs = 0;
  readonly #root = new KeyNode('', [''], 0, [], 0);
  readonly #ranks = new Uint16Array(ALL_FIELDS.length + 1);
  readonly #named: (name: string) => readonly LogField[];
  readonly #starts = new Set<string>();
  #keys = 0;

  constructor(fields: readonly LogField[]) {
    this.#named = indexBy(fields, ({ names }) => [...names]);
    for (const name of fields.flatMap(({ names }) => names)) {
      for (let end = 1; end < name.length; end += 1) this.#starts.add(name.slice(0, end));
    }
  }

  /** The record's values by slot. */
  read(data: JsonObject): unknown[] {
    const values = blankValues();
    this.signs = this.#walk(this.#root, data, values);
    return values;
  }

  #walk(parent: KeyNode, object: JsonObject, values: unknown[]): number {
    let signs = 0;
    let previous: KeyNode | undefined;
    for (const key in object) {
      const expected = previous === undefined ? parent.firstChild : previous.next;
      const node: KeyNode =
        expected !== undefined && expected.key === key ? expected : this.#find(parent, previous, key);
      const value = object[key];
      previous = node;
      signs |= node.signs;
      if (value === null) continue;
      if (node.targets.length > 0) this.#offer(node, value, object, values);
      if (typeof value !== 'object') continue;
      if (Array.isArray(value)) signs |= value.some((item) => typeof item === 'object') ? ALL_SIGNS : 0;
      else signs |= node.depth < MAX_DEPTH ? this.#walk(node, value as JsonObject, values) : ALL_SIGNS;
    }
    return signs;
  }

  #offer(node: KeyNode, value: unknown, object: JsonObject, values: unknown[]): void {
    const ranks = this.#ranks;
    const { targets } = node;
    if (value !== node.lastValue) judgeValue(node, value);
    for (let index = 0; index < targets.length; index += 1) {
      const target = targets[index] as Target;
      const { slot, rank, beside } = target;
      if (!target.takesLast || (values[slot] !== undefined && rank >= (ranks[slot] as number))) continue;
      if (beside !== undefined && !hasAny(object, beside)) continue;
      values[slot] = value;
      ranks[slot] = rank;
    }
  }

  #find(parent: KeyNode, previous: KeyNode | undefined, key: string): KeyNode {
    let node = parent.children.get(key);
    if (node === undefined) {
      node = this.#explore(parent, key);
      if (this.#keys >= MAX_KEYS) return node;
      this.#keys += Math.ceil((key.length + 1) / KEY_LENGTH);
      parent.children.set(key, node);
    }
    if (previous) previous.next = node;
    else parent.firstChild = node;
    return node;
  }

  #explore(parent: KeyNode, key: string): KeyNode {
    const whole = parent.prefixes.length > 0 ? looseName(key) : '';
    const word = whole.replace(NAMESPACE, '');
    const names = parent.prefixes.flatMap((prefix) =>
      word === whole ? prefix + word : [prefix + word, prefix + whole],
    );
    const isWrapper = word === 'meta' || (WRAPPERS.has(word) && parent.prefixes.includes(''));
    const prefixes = [...names.filter((name) => this.#starts.has(name)), ...(isWrapper ? [''] : [])];
    const targets = names.flatMap((name) =>
      this.#named(name).map((field) => {
        const rank = field.names.indexOf(name) * MAX_DEPTH + parent.depth;
        return { field, slot: slotFor(field), rank, beside: field.onlyBeside[name], takesLast: false };
      }),
    );
    const signs = KEY_SIGNS.reduce((bits, { pattern, bit }) => (pattern.test(key) ? bits | bit : bits), 0);
    return new KeyNode(key, prefixes, parent.depth + 1, targets, signs);
  }
}

function judgeValue(node: KeyNode, value: unknown): void {
  const { targets } = node;
  const isPlain = typeof value === 'string' && isPlainlyAValue(value);
  node.lastValue = value;
  for (let index = 0; index < targets.length; index += 1) {
    const target = targets[index] as Target;
    const { accepts, isEmpty } = target.field;
    // A call that can be inlined is much the faster.
    const fits = accepts === isScalar ? isScalar(value) : accepts(value);
    target.takesLast = fits && (isPlain || (value !== '' && !isEmpty(value)));
  }
}

function hasAny(object: JsonObject, keys: readonly string[]): boolean {
  return keys.some((key) => object[key] !== undefined);
}
