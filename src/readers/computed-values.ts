/**
 * Tells what a filter computes from a file from what it makes up: `.mode == "enforce"` from `true` or `.limit // 100`.
 * jq keeps no account of that, so the filter runs again on altered copies. What never changes did not come from the file.
 */
import { dig, isObject, type JsonPath, parseJson } from '../model/json.ts';
import type { Jq } from './jq.ts';
import { variableIn } from './placeholders.ts';

export type Doubt = 'supplied by the filter' | 'computed from a variable';

const MAX_LITERALS = 8;
const LITERAL = /"(?:[^"\\]|\\.)*"|(?<![\w.])\d+(?:\.\d+)?(?:e\d+)?/g;

type Alteration = (leaf: unknown, place: number) => unknown;

function altered(value: unknown, alter: Alteration, counter = { place: 0 }): unknown {
  if (Array.isArray(value) && value.length > 0) return value.map((item) => altered(item, alter, counter));
  if (!isObject(value)) return alter(value, counter.place++);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, altered(item, alter, counter)]));
}

/** An empty list or block is a leaf too, or a constant `[]` would have no part that could be made up. */
function leavesOf(value: unknown, path: JsonPath = []): [JsonPath, unknown][] {
  const members = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return members.length > 0 ? members.flatMap(([key, item]) => leavesOf(item, [...path, key])) : [[path, value]];
}

const toAnother: Alteration = (leaf, place) => {
  if (typeof leaf === 'string') return `${place + 1}${leaf}`;
  return typeof leaf === 'number' ? leaf * 2 + place + 1 : typeof leaf === 'boolean' ? !leaf : leaf;
};

const toFilled: Alteration = (leaf) => (Array.isArray(leaf) ? ['x'] : leaf);

function toFixed(fixed: unknown): Alteration {
  return (leaf) => (typeof leaf === typeof fixed ? fixed : leaf);
}

/** Undefined if every part of the outputs depends on a value that the document really holds. */
export function doubtAbout(filter: string, outputs: unknown[], document: unknown, jq: Jq): Doubt | undefined {
  const literals = [...new Set((filter.match(LITERAL) ?? []).map(parseJson))];
  const leaves = leavesOf(outputs);
  // A number that stands in the filter is the operator's, whatever in the file chose it.
  if (leaves.some(([, leaf]) => typeof leaf === 'number' && literals.includes(leaf) && !holds(document, leaf))) {
    return 'supplied by the filter';
  }
  const outputsFor = (copies: unknown[]): unknown[] =>
    jq.run(`try [${filter}\n]`, copies.map((copy) => JSON.stringify(copy)).join('\n'));
  const changes = ([path, leaf]: [JsonPath, unknown], others: unknown[]): boolean =>
    others.some((other) => JSON.stringify(dig(other, ...path)) !== JSON.stringify(leaf));

  const fixed = [true, false, '', 0, ...literals.slice(0, MAX_LITERALS)];
  const others = outputsFor([toAnother, toFilled, ...fixed.map(toFixed)].map((alter) => altered(document, alter)));
  const keys = new Set(leavesOf(document).flatMap(([path]) => path));
  const isKey = ([, leaf]: [JsonPath, unknown]): boolean =>
    typeof leaf === 'string' && keys.has(leaf) && !literals.includes(leaf);
  if (!leaves.every((leaf) => isKey(leaf) || changes(leaf, others))) return 'supplied by the filter';

  // A variable that is passed on is the type's to notice. One that went into a comparison is not seen again.
  const filledIn = outputsFor(fixed.map((value) => altered(document, (leaf) => (holdsVariable(leaf) ? value : leaf))));
  const isPassedOn = leaves.some(([, leaf]) => holdsVariable(leaf));
  return !isPassedOn && leaves.some((leaf) => changes(leaf, filledIn)) ? 'computed from a variable' : undefined;
}

function holds(document: unknown, wanted: unknown): boolean {
  return leavesOf(document).some(([, leaf]) => leaf === wanted);
}

function holdsVariable(leaf: unknown): boolean {
  return typeof leaf === 'string' && variableIn(leaf) !== undefined;
}
