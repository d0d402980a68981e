/** The servers of a fleet say much the same, so what they have in common is kept in memory once. */
import type { JsonObject } from '../../model/json.ts';

/** A value is forgotten after this many others, and twice as many at most, unless it comes up again. */
const GENERATION = 50_000;

/** What V8 takes, roughly. */
const BYTES = { string: 24, object: 48, slot: 10 };
const WIDE_CHARACTER = /[\u0100-\uffff]/;

interface Known {
  value: unknown;
  id: number;
}

export class Pool {
  /** The memory that the values take which `share` has returned. */
  bytes = 0;
  /** A plain value by itself; a list or an object by a hash of its members' ids. */
  #recent = new Map<unknown, Known>();
  #older = new Map<unknown, Known>();
  #lastId = 0;

  /** An equal JSON value, made of earlier ones where they are equal. It takes `value` over; neither may be changed. */
  share<Value>(value: Value): Value {
    return this.#share(value).value as Value;
  }

  #share(value: unknown): Known {
    if (typeof value !== 'object' || value === null) return this.#find(value, value);
    const isList = Array.isArray(value);
    let hash = isList ? 1 : 2;
    const shared = (member: unknown): unknown => {
      const known = this.#share(member);
      hash = Math.imul(hash ^ (hash >>> 15) ^ known.id, 0x9e3779b1);
      return known.value;
    };
    if (isList) for (let index = 0; index < value.length; index += 1) value[index] = shared(value[index]);
    else for (const key in value) (value as JsonObject)[key] = shared((value as JsonObject)[key]);
    return this.#find(hash >> 1, value);
  }

  #find(key: unknown, value: unknown): Known {
    const recent = this.#recent.get(key);
    if (recent && isEqual(recent.value, value)) return recent;
    let known = this.#older.get(key);
    if (!known || !isEqual(known.value, value)) {
      known = { value, id: (this.#lastId += 1) };
      this.bytes += sizeOf(value);
    }
    if (this.#recent.size >= GENERATION) [this.#older, this.#recent] = [this.#recent, new Map()];
    this.#recent.set(key, known);
    return known;
  }
}

/** Members are shared before their container is, so it is enough that they are the very same. */
function isEqual(known: unknown, value: unknown): boolean {
  if (known === value) return true;
  if (typeof known !== 'object' || typeof value !== 'object' || known === null || value === null) return false;
  if (Array.isArray(known) !== Array.isArray(value)) return false;
  if (Array.isArray(known) && Array.isArray(value)) {
    return known.length === value.length && known.every((member, index) => member === value[index]);
  }
  const [keys, otherKeys] = [Object.keys(known), Object.keys(value)];
  return (
    keys.length === otherKeys.length &&
    keys.every((key, index) => key === otherKeys[index] && (known as JsonObject)[key] === (value as JsonObject)[key])
  );
}

function sizeOf(value: unknown): number {
  if (typeof value === 'string') return BYTES.string + value.length * (WIDE_CHARACTER.test(value) ? 2 : 1);
  if (typeof value !== 'object' || value === null) return 0;
  return BYTES.object + BYTES.slot * (Array.isArray(value) ? value : Object.keys(value)).length;
}
