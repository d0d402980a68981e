/** What keeps the work for one server from growing with the number of servers. */

/** The items that have any of the keys, each once and in their first order. */
export type Lookup<Item> = (...keys: unknown[]) => readonly Item[];

const NONE: readonly never[] = [];

export function indexBy<Item>(items: readonly Item[], keysOf: (item: Item) => unknown[]): Lookup<Item> {
  const byKey = new Map<unknown, { places: number[]; items: Item[] }>();
  for (const [place, item] of items.entries()) {
    for (const key of new Set(keysOf(item))) {
      const found = byKey.get(key) ?? { places: [], items: [] };
      found.places.push(place);
      found.items.push(item);
      byKey.set(key, found);
    }
  }
  return (...keys) => {
    // One key is looked up for each record of a log.
    if (keys.length === 1) return byKey.get(keys[0])?.items ?? NONE;
    const found = keys.flatMap((key) => byKey.get(key) ?? []);
    if (found.length <= 1) return found[0]?.items ?? NONE;
    return [...new Set(found.flatMap(({ places }) => places))].sort((a, b) => a - b).map((at) => items[at] as Item);
  };
}

/** Computes once for each object, which must not change afterwards. */
export function oncePer<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const computed = new WeakMap<Key, Value>();
  return (key) => {
    if (!computed.has(key)) computed.set(key, compute(key));
    return computed.get(key) as Value;
  };
}
