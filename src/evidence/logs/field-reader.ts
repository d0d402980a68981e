import { isObject, type JsonObject } from '../../json.ts';
import { ALL_FIELDS, type LogField, looseName } from './fields.ts';

/** Blocks in which loggers put their fields. Their own name says nothing. */
const WRAPPERS = new Set(
  'attributes fields extra context data details properties mcp audit record request body message msg jsonpayload'.split(
    ' ',
  ),
);
const NAMESPACE = /^(?:iomodelcontextprotocol|mcp)(?=.)/;
const MAX_DEPTH = 5;
/** A log can have keys without end, such as ids. Past this many, they are worked out anew each time. */
const MAX_KEYS = 20_000;

/** What one key means, at one place in a record. */
interface Place {
  /** The loose names that the path to here may be the start of. */
  prefixes: string[];
  depth: number;
  targets: { field: LogField; rank: number }[];
  children: Map<string, Place>;
}

/** Finds every known field in one walk over a record, so that the cost does not grow with the number of checks. */
export class FieldReader {
  readonly #root: Place = { prefixes: [''], depth: 0, targets: [], children: new Map() };
  readonly #blank: unknown[] = ALL_FIELDS.map(() => undefined);
  readonly #ranks = new Uint16Array(ALL_FIELDS.length);
  readonly #byName = new Map<string, Place['targets']>();
  readonly #starts = new Set<string>();
  #keys = 0;

  /** `fields` are those to find by name. */
  constructor(fields: readonly LogField[]) {
    for (const field of fields) {
      for (const [rank, name] of field.names.entries()) {
        this.#byName.set(name, [...(this.#byName.get(name) ?? []), { field, rank }]);
        for (let end = 1; end < name.length; end += 1) this.#starts.add(name.slice(0, end));
      }
    }
  }

  /** The values by slot. Null and empty text count as absent. */
  read(data: JsonObject): unknown[] {
    const values = this.#blank.slice();
    this.#walk(this.#root, data, values);
    return values;
  }

  #walk(parent: Place, object: JsonObject, values: unknown[]): void {
    for (const key in object) {
      const value = object[key];
      if (value === null || value === '') continue;
      const place = parent.children.get(key) ?? this.#explore(parent, key);
      for (const { field, rank } of place.targets) {
        const isBetter = values[field.slot] === undefined || rank < (this.#ranks[field.slot] ?? 0);
        if (isBetter && field.accepts(value)) {
          values[field.slot] = value;
          this.#ranks[field.slot] = rank;
        }
      }
      if (place.prefixes.length > 0 && isObject(value)) this.#walk(place, value, values);
    }
  }

  #explore(parent: Place, key: string): Place {
    const word = looseName(key).replace(NAMESPACE, '');
    const names = parent.prefixes.map((prefix) => prefix + word);
    const isWrapper = word === 'meta' || (WRAPPERS.has(word) && parent.prefixes.includes(''));
    const depth = parent.depth + 1;
    const prefixes = [...names.filter((name) => this.#starts.has(name)), ...(isWrapper ? [''] : [])];
    const place: Place = {
      prefixes: depth < MAX_DEPTH ? prefixes : [],
      depth,
      targets: names
        .flatMap((name) => this.#byName.get(name) ?? [])
        .map(({ field, rank }) => ({ field, rank: rank * MAX_DEPTH + parent.depth })),
      children: new Map(),
    };
    if (this.#keys < MAX_KEYS && key.length <= 200) {
      this.#keys += 1;
      parent.children.set(key, place);
    }
    return place;
  }
}
