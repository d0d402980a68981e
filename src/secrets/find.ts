/** The full secret rules, over parsed values and command lines. */
import { unescape } from 'node:querystring';
import { isObject, type JsonPath, parseJson } from '../json.ts';
import { fallbacksIn, isPlaceholder, kindOfName, looksRandom, wordsOf } from './literals.ts';
import { matchSecretlint } from './secretlint.ts';
import { type Certainty, certaintyUnder, matchShapes, NAMED_RULE, withoutScheme } from './shapes.ts';

export interface Secret {
  rule: string;
  /** `possible`: it only looks random, or is too short to tell. That leaves a row undecided. */
  certainty: Certainty;
  /** The key, flag or variable that holds it. */
  name?: string;
  /** For redaction and comparison only. It goes into no message. */
  value: string;
}

export interface SecretAt extends Secret {
  path: JsonPath;
}

/** A text in a document, with the key or flag that it stands under. */
export interface Leaf {
  path: JsonPath;
  name?: string;
  text: string;
}

/** Every text in a value. A word after a flag, and the `value` beside a `name`, stand under that flag or name. */
export function leavesOf(value: unknown, path: JsonPath = [], name?: string): Leaf[] {
  if (Array.isArray(value)) {
    return value.flatMap((item: unknown, index) => {
      const previous: unknown = value[index - 1];
      const isFlag = typeof item === 'string' && /^--?[a-z][\w-]*(?:=|$)/.test(item);
      const flag = typeof previous === 'string' && /^--?[\w.-]+$/.test(previous) ? previous : undefined;
      // Lists under names such as "secrets" or "auth" hold names, not values.
      return leavesOf(item, [...path, index], isFlag ? undefined : flag);
    });
  }
  if (isObject(value)) {
    const label = typeof value.name === 'string' ? value.name : typeof value.id === 'string' ? value.id : undefined;
    return Object.entries(value).flatMap(([key, item]) =>
      leavesOf(item, [...path, key], /^(?:value|default)$/.test(key) ? (label ?? name) : key),
    );
  }
  const isWritten = typeof value === 'string' || (typeof value === 'number' && value > 999);
  return isWritten ? [{ path, name, text: String(value) }] : [];
}

const ASSIGNMENT = /(?<![\w.$/{-])([\w.-]{2,100})=(?:"([^"]*)"|'([^']*)'|(\$\{[^}]*\}|<[^>]*>|[^\s&;,"']+))/g;
const FLAG_IN_TEXT = /(?<=\s)(--[\w-]{2,100}) +(?:"([^"]*)"|'([^']*)'|([^\s"'-]\S*))/g;
const HEADER = /(?:^|["'=])([\w-]{2,100}): ?([^"'\n]+)/g;
const JSON_MEMBER = /"([\w.-]{2,100})\\?" ?: ?\\?"([^"\\]+)/g;

/** The leaf's own name and text, and each pair inside the text: `a=b`, `--a b`, `A: b`, a query, embedded JSON. */
export function pairsIn({ name, text }: Pick<Leaf, 'name' | 'text'>): { name: string; value: string }[] {
  const inner = [ASSIGNMENT, FLAG_IN_TEXT, HEADER, JSON_MEMBER].flatMap((pattern) =>
    [...text.matchAll(pattern)].map(([, key = '', ...values]) => ({ name: key, value: values.find(Boolean) ?? '' })),
  );
  // `--env=TOKEN=x` is one pair within another.
  const nested = inner.flatMap(({ value }) => {
    const [, key, rest = ''] = /^([\w.-]+)=([^=].*)$/.exec(value) ?? [];
    return key ? [{ name: key, value: rest }] : [];
  });
  const pairs = [...(name === undefined ? [] : [{ name, value: text }]), ...inner, ...nested];
  return pairs.flatMap((pair) => [
    pair,
    ...fallbacksIn(pair.value).map((fallback) => (kindOfName(pair.name) ? { ...fallback, name: pair.name } : fallback)),
  ]);
}

const PUBLIC_VALUE =
  /^(?:ids?|uuid|guid|sha\d*|hash|digest|checksum|integrity|commit|rev|ref|version|tenant|project|org|organization|workspace|account|team|profile|public|pub|publishable|anon|fingerprint|address|name|path|dir|cwd|model|image|sid)$/;

/** Parts of a text that could be a key although nothing names them: a word, or a piece of a URL. */
export function randomWordsIn(text: string): string[] {
  const candidates = text.split(/[\s"',;]+/).flatMap((word) => {
    const url = /\bhttps?:\/\/(?:([^/@:]+)@)?[^/]+(\/[^?#]*)?/.exec(word);
    const isSource = /\.git\b|\/(?:archive|commit|blob|raw|releases)\//.test(word);
    return url
      ? [url[1] ?? '', ...(isSource ? [] : (url[2] ?? '').split('/'))]
      : [word.replace(/^[\w.-]+=(?=[^=])/, '')];
  });
  return candidates.filter((word) => /^[\w+=-]{20,}$/.test(word) && looksRandom(word) && !isPlaceholder(word));
}

function unnamedKeysIn(leaf: Leaf): string[] {
  const named = pairsIn(leaf).filter(({ name }) => wordsOf(name).some((word) => PUBLIC_VALUE.test(word)));
  return randomWordsIn(leaf.text).filter((word) => !named.some(({ value }) => value.includes(word)));
}

/** Our own rules, which need no library. */
export function secretsInLeaf(leaf: Leaf): Secret[] {
  const named = [...pairsIn(leaf), ...fallbacksIn(leaf.text)].flatMap(({ name, value }): Secret[] => {
    const certainty = certaintyUnder(name, value);
    return certainty ? [{ rule: NAMED_RULE, certainty, name, value: withoutScheme(value) }] : [];
  });
  const shaped = matchShapes(leaf.text).map(({ rule, value }): Secret => {
    const name = named.findLast((secret) => secret.value.includes(value))?.name ?? leaf.name;
    return { rule, certainty: 'confirmed', name, value };
  });
  const unnamed = unnamedKeysIn(leaf).map(
    (value): Secret => ({ rule: 'random-looking text', certainty: 'possible', name: leaf.name, value }),
  );
  return distinct([...shaped, ...named, ...encodedSecretsIn(leaf), ...unnamed]);
}

/** Some launchers and URLs take their settings as Base64 JSON. */
function encodedSecretsIn({ name, text }: Leaf): Secret[] {
  return (text.match(/(?<![\w.+/-])eyJ[\w+/%-]{16,}=*(?![\w.+/%-])/g) ?? []).flatMap((value): Secret[] => {
    const decoded = Buffer.from(unescape(value), 'base64').toString();
    const holdsSecret =
      isObject(parseJson(decoded)) &&
      pairsIn({ text: decoded }).some((pair) => certaintyUnder(pair.name, pair.value) === 'confirmed');
    return holdsSecret ? [{ rule: 'Base64-encoded secret', certainty: 'confirmed', name, value }] : [];
  });
}

/** Two rules may cut one secret out of a text differently. A short value is part of many others by chance. */
export function overlaps(a: string, b: string): boolean {
  return a === b || (Math.min(a.length, b.length) >= 6 && (a.includes(b) || b.includes(a)));
}

function distinct<Found extends Secret>(secrets: Found[]): Found[] {
  const surestFirst = secrets.toSorted((a, b) => a.certainty.localeCompare(b.certainty));
  // Past so many in one text, naming one twice matters less than comparing each with each.
  const compared = surestFirst.slice(0, 200);
  return surestFirst.filter(({ value }, index) => !compared.some((it, at) => at < index && overlaps(it.value, value)));
}

/** Every secret in a parsed document, a block of variables or the words of a command. */
export async function findSecrets(value: unknown, root: JsonPath = []): Promise<SecretAt[]> {
  const leaves = leavesOf(value, root);
  if (leaves.length === 0) return [];
  const linted = await matchSecretlint(leaves.map(({ text }) => text).join('\n'));
  let end = 0;
  return leaves.flatMap((leaf) => {
    const start = end;
    end += leaf.text.length + 1;
    const known = linted
      .filter(({ index }) => index >= start && index < end)
      .map(({ rule, value: found }): Secret => ({ rule, certainty: 'confirmed', name: leaf.name, value: found }));
    return distinct([...secretsInLeaf(leaf), ...known]).map((secret) => ({ ...secret, path: leaf.path }));
  });
}

/** The rule and the name, for a message. */
export function describeSecret({ rule, name }: Pick<Secret, 'rule' | 'name'>): string {
  if (name === undefined) return rule;
  return rule === NAMED_RULE ? `literal in ${name}` : `${rule} in ${name}`;
}
