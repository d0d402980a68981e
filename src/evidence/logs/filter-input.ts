/** What a filter sees: the record, and any key of its envelope that the record lacks. So a path may start at either. */
import { dig, isTooDeep, type JsonPath } from '../../model/json.ts';
import { LINE_KEYS } from '../../readers/logs/envelopes.ts';
import type { FilterText } from '../../readers/logs/filter-text.ts';
import type { Entry } from '../../readers/logs/unwrapper.ts';

function inEnvelope({ envelope }: Entry, key: string): unknown {
  return envelope?.objects?.find((object) => Object.hasOwn(object, key))?.[key];
}

export function readerOfPath(path: JsonPath): (entry: Entry) => unknown {
  const [first, ...rest] = path;
  // The whole record does not stand in for a `message` that it lacks.
  if (typeof first !== 'string' || (rest.length === 0 && LINE_KEYS.includes(first))) {
    return ({ data }) => dig(data, ...path);
  }
  return (entry) =>
    entry.envelope && !Object.hasOwn(entry.data, first)
      ? dig(inEnvelope(entry, first), ...rest)
      : dig(entry.data, ...path);
}

function firstKeysIn(filters: { text: FilterText }[]): Set<string> {
  return new Set(filters.flatMap(({ text }) => text.paths.map(([key]) => String(key))));
}

/** For jq, which gets only those keys of the envelope that these filters name. */
export function viewFor(filters: { filter: string; text: FilterText }[]): (entry: Entry) => Entry {
  const named = [...firstKeysIn(filters)];
  // Both may have a `message`, and the one to parse is the envelope's.
  const parsed = firstKeysIn(filters.filter(({ filter }) => filter.includes('fromjson')));
  const isOutside = (entry: Entry, key: string): boolean =>
    (!Object.hasOwn(entry.data, key) || (parsed.has(key) && LINE_KEYS.includes(key))) &&
    inEnvelope(entry, key) !== undefined;
  return (entry) => {
    const keys = entry.envelope?.objects && named.filter((key) => isOutside(entry, key));
    if (!keys?.length) return entry;
    const data = { ...entry.data, ...Object.fromEntries(keys.map((key) => [key, inEnvelope(entry, key)])) };
    return isTooDeep(data) ? entry : { ...entry, data, text: JSON.stringify(data) };
  };
}
