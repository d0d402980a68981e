/** The full secret rules, over parsed values and command lines. */
import { unescape } from 'node:querystring';
import { isObject, type JsonPath, parseJson } from '../model/json.ts';
import { type ArgumentSecret, passwordsInText } from './arguments.ts';
import { type Leaf, leavesOf } from './leaves.ts';
import { fallbacksIn, isPlaceholder, kindOfName, looksRandom, NAME_CUE, namesPublicValue } from './literals.ts';
import { isEngineOptionAt, isPasswordHash } from './look-alikes.ts';
import { loadSecretlint } from './secretlint.ts';
import { type Certainty, certaintyUnder, type Match, matchShapes, NAMED_RULE, secretPartOf } from './shapes.ts';
import { withinSubstitution } from './shell-lines.ts';

export interface Secret {
  rule: string;
  /** `possible`: it only looks random, or is too short to tell. That leaves an assertion undecided. */
  certainty: Certainty;
  /** The key, flag or variable that holds it. */
  name?: string;
  /** For redaction and comparison only. It goes into no message. */
  value: string;
}

export function isConfirmed({ certainty }: Pick<Secret, 'certainty'>): boolean {
  return certainty === 'confirmed';
}

const ASSIGNMENT =
  /(?<![\w.$/{-])([\w.-]{2,100})=(?:"([^"]*)"|'([^']*)'|(\$\{[^}]{0,256}\}|<[^<>]*>|ENC\[[\w,:+/=]*\]|[^\s&;,"']+))/g;
const FLAG_IN_TEXT = /(?<![^\s"'=])(-[\w-]{3,100}) +(?:"([^"]*)"|'([^']*)'|([^\s"'-]\S*))/g;
const HEADER = /(?:^|["'=])([\w-]{2,100}): ?([^"'\n]+)/g;
const JSON_MEMBER = /"([\w.-]{2,100})\\?" ?: ?\\?"([^"\\]+)/g;

export interface Pair {
  name: string;
  value: string;
  /** Where the value starts in the text. */
  index: number;
}

/** The leaf's own name and text, and each pair inside the text: `a=b`, `--a b`, `A: b`, a query, embedded JSON. */
export function pairsIn({ name, text }: Pick<Leaf, 'name' | 'text'>): Pair[] {
  const inner = [ASSIGNMENT, FLAG_IN_TEXT, HEADER, JSON_MEMBER].flatMap((pattern) =>
    Array.from(text.matchAll(pattern), (match): Pair => {
      const [whole, key = '', ...values] = match;
      const written = values.find(Boolean) ?? '';
      const [index, isBare] = [match.index + whole.lastIndexOf(written), values[2] !== undefined];
      return { name: key, value: isBare ? withinSubstitution(written, text, index) : written, index };
    }),
  );
  // `--env=TOKEN=x` is one pair within another.
  const nested = inner.flatMap(({ value, index }): Pair[] => {
    const [, key, rest = ''] = /^([\w.-]+)=([^=].*)$/.exec(value) ?? [];
    return key ? [{ name: key, value: rest, index: index + key.length + 1 }] : [];
  });
  const pairs = [...(name === undefined ? [] : [{ name, value: text, index: 0 }]), ...inner, ...nested];
  return pairs.flatMap((pair) => [
    pair,
    ...fallbacksIn(pair.value).map((fallback) => ({
      name: kindOfName(pair.name) ? pair.name : fallback.name,
      value: fallback.value,
      index: pair.index + fallback.index,
    })),
  ]);
}

/** The literals that stand under a secret name. */
export function namedSecretsIn(leaf: Pick<Leaf, 'name' | 'text'>): (Secret & Pair)[] {
  if (!NAME_CUE.test(leaf.name ?? '') && !NAME_CUE.test(leaf.text)) return [];
  return [...pairsIn(leaf), ...fallbacksIn(leaf.text)].flatMap(({ name, value: written, index }) => {
    const certainty = certaintyUnder(name, written);
    if (!certainty) return [];
    if (name === '--secret' && isEngineOptionAt(leaf.text, leaf.text.lastIndexOf(name, index))) return [];
    const value = secretPartOf(name, written);
    return [{ rule: NAMED_RULE, certainty, name, value, index: index + written.lastIndexOf(value) }];
  });
}

/** Parts of a text that could be a key although nothing names them: a word, or a piece of a URL. */
export function randomWordsIn(text: string): string[] {
  const candidates = text.split(/[\s"',;]+/).flatMap((word) => {
    const url = /\bhttps?:\/\/(?:([^/@:]+)@)?[^/]+(\/[^?#]*)?/.exec(word);
    const isSource = /\.git\b|\/(?:archive|commit|blob|raw|releases)\//.test(word);
    return url
      ? [url[1] ?? '', ...(isSource ? [] : (url[2] ?? '').split('/'))]
      : [word.replace(/^[\w.-]+=(?=[^=])/, '')];
  });
  return candidates.filter(
    (word) =>
      word.length >= 20 &&
      /^[\w+=-]+$/.test(word) &&
      looksRandom(word) &&
      !isPlaceholder(word) &&
      !isPasswordHash(word),
  );
}

function unnamedKeysIn(leaf: Leaf): string[] {
  const words = randomWordsIn(leaf.text);
  if (words.length === 0) return [];
  const publicValues = new SeenValues(pairsIn(leaf).filter(({ name }) => namesPublicValue(name)));
  return words.filter((word) => !publicValues.has(word, (seen) => seen.includes(word)));
}

/** Past so many tokens in one text, the name of each is not worth a search through all pairs. */
const MAX_NAMED_SHAPES = 200;

export function argumentSecretsIn({ text, byPlace }: Leaf): ArgumentSecret[] {
  return byPlace ? [byPlace] : passwordsInText(text);
}

export const RANDOM_RULE = 'random-looking text';

/** Builds, hooks and process lists are full of hashes and ids, so to look like one means nothing there. */
export function isHashOrId({ rule, value }: Secret): boolean {
  return rule === RANDOM_RULE && /^sha\d+-|[\da-f-]{16}$/i.test(value);
}

/** Our own rules, which need no library. */
export function secretsInLeaf(leaf: Leaf): Secret[] {
  const named = namedSecretsIn(leaf);
  const shaped = matchShapes(leaf.text).map(({ rule, value, index }, at): Secret => {
    const isAround = (pair: Pair): boolean => pair.index <= index && index < pair.index + pair.value.length;
    const name = (at < MAX_NAMED_SHAPES ? named.findLast(isAround)?.name : undefined) ?? leaf.name;
    return { rule, certainty: 'confirmed', name, value };
  });
  const unnamed = unnamedKeysIn(leaf).map(
    (value): Secret => ({ rule: RANDOM_RULE, certainty: 'possible', name: leaf.name, value }),
  );
  const unmarked = argumentSecretsIn(leaf).map((secret): Secret => ({ ...secret, name: leaf.name }));
  return distinct([...shaped, ...named, ...encodedSecretsIn(leaf), ...unmarked, ...unnamed]);
}

/** Some launchers and URLs take their settings as Base64 JSON. */
function encodedSecretsIn({ name, text }: Leaf): Secret[] {
  return (text.match(/(?<![\w.+/-])eyJ[\w+/%-]{16}[\w+/%-]*=*(?![\w.+/%-])/g) ?? []).flatMap((value): Secret[] => {
    const decoded = Buffer.from(unescape(value), 'base64').toString();
    const holdsSecret =
      isObject(parseJson(decoded)) &&
      pairsIn({ text: decoded }).some((pair) => certaintyUnder(pair.name, pair.value) === 'confirmed');
    return holdsSecret ? [{ rule: 'Base64-encoded secret', certainty: 'confirmed', name, value }] : [];
  });
}

/** Two rules may cut one secret out of a text differently. A short value is part of many others by chance. */
function overlaps(a: string, b: string): boolean {
  return a === b || (Math.min(a.length, b.length) >= 6 && (a.includes(b) || b.includes(a)));
}

/**
 * Tells whether a value overlaps one that was added. Past a budget only equal values count: naming a secret twice
 * matters less than the time that comparing each with each would take.
 */
export class SeenValues {
  readonly #values: Set<string>;
  #charactersLeft = 20_000_000;

  constructor(secrets: readonly Pick<Secret, 'value'>[] = []) {
    this.#values = new Set(secrets.map(({ value }) => value));
  }

  add(value: string): void {
    this.#values.add(value);
  }

  has(value: string, matches: (seen: string, value: string) => boolean = overlaps): boolean {
    if (this.#values.has(value)) return true;
    for (const seen of this.#values) {
      if (this.#charactersLeft < 0) break;
      this.#charactersLeft -= seen.length + value.length;
      if (matches(seen, value)) return true;
    }
    return false;
  }
}

function distinct(secrets: Secret[]): Secret[] {
  if (secrets.length < 2) return secrets;
  const seen = new SeenValues();
  const confirmedFirst = [...secrets.filter(isConfirmed), ...secrets.filter((secret) => !isConfirmed(secret))];
  return confirmedFirst.filter(({ value }) => {
    const isNew = !seen.has(value);
    seen.add(value);
    return isNew;
  });
}

type PlacedSecret = Secret & { path: JsonPath };

/** Every secret in a parsed document, a block of variables or the words of a command. */
export async function findSecrets(value: unknown): Promise<PlacedSecret[]> {
  const leaves = leavesOf(value);
  return leaves.length === 0 ? [] : secretsInLeaves(leaves, await loadSecretlint());
}

/** `findSecrets` for a fold over a log, which cannot wait. */
export async function loadFinder(): Promise<(value: unknown) => PlacedSecret[]> {
  const matchSecretlint = await loadSecretlint();
  return (value) => secretsInLeaves(leavesOf(value), matchSecretlint);
}

function secretsInLeaves(leaves: Leaf[], matchSecretlint: (content: string) => Match[]): PlacedSecret[] {
  const linted = matchSecretlint(leaves.map(({ text }) => text).join('\n'));
  linted.sort((a, b) => a.index - b.index);
  let [end, next] = [0, 0];
  return leaves.flatMap((leaf) => {
    const first = next;
    end += leaf.text.length + 1;
    while ((linted[next]?.index ?? end) < end) next += 1;
    const known = linted
      .slice(first, next)
      .map(({ rule, value: found }): Secret => ({ rule, certainty: 'confirmed', name: leaf.name, value: found }));
    return distinct([...secretsInLeaf(leaf), ...known]).map((secret) => ({ ...secret, path: leaf.path }));
  });
}

/** The rule and the name, for a message. */
export function describeSecret({ rule, name }: Pick<Secret, 'rule' | 'name'>): string {
  if (name === undefined) return rule;
  return rule === NAMED_RULE ? `literal in ${name}` : `${rule} in ${name}`;
}
