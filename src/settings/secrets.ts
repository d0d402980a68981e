import { unescape } from 'node:querystring';
import { isObject } from '../json.ts';
import { printable } from '../words.ts';
import { HIDDEN, looksLikeKey } from './addresses.ts';

const SECRET_NAME =
  /token(?!s|iz|_?(?:url|uri|endpoint|file|path|type))|secret|passw|passphrase|pwd$|credential|authorization$|cookie|bearer|(?:^|[-_.]|api|access|private|signing)key$/i;
/** Shorter values from files are words like "true", which would blank out our own text. */
const MIN_GUESSED_LENGTH = 6;
/** A server may echo only part of a secret. Any run of two pieces holds one whole piece, by which it is found. */
const PIECE = 8;
const MIN_FRAGMENT = 14;
const MAX_REMEMBERED = 5000;
/** The server chooses a handle's length, and each piece of it costs time in every later search. */
const MAX_HANDLE = 2048;

const SECRET_SHAPES: [RegExp, string][] = [
  [/\beyJ[\w-]{8,}(?:\.[\w-]*){0,4}/g, HIDDEN],
  [/\b(Bearer|Basic) +(?=[\w.~+/-]*[\d._~+/-][\w.~+/-])[\w.~+/-]{12,}=*/gi, `$1 ${HIDDEN}`],
  [/(:\/\/)[^\s/@"]+@/g, `$1${HIDDEN}@`],
  [/([?&][\w.-]{1,64}=)(?!\[redacted\])[^\s&"')]+/g, `$1${HIDDEN}`],
  [/\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|[sr]k_live_|npm_|AKIA|AIza)[\w-]{16,}/g, HIDDEN],
  [/((?:token|secret|password|passwd|api[-_]?key)["']?(?:=|": ?"))(?!\[redacted\])[^\s"'&,]{6,}/gi, `$1${HIDDEN}`],
];

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name) && name !== 'PWD' && name !== 'OLDPWD';
}

interface Fragment {
  start: number;
  end: number;
  replacement: string;
}

function hashOfPiece(text: string, start: number): number {
  let hash = 0;
  for (let index = start; index < start + PIECE; index += 1) hash = (hash * 131 + text.charCodeAt(index)) & 0x3fffffff;
  return hash;
}

/** Everything that must not be printed, and the one function that removes it from text. */
export class Secrets {
  /** The environment variables that hold our credentials; a server that we start gets none of them. */
  readonly variables: Set<string>;
  /** Each secret, and what is shown in its place. */
  readonly #replacements = new Map<string, string>();
  /** The secrets that hold a piece, by its hash. One pattern of all pieces would take longer to compile than a scan. */
  readonly #byPiece = new Map<number, string[]>();
  /** Those shorter than a piece. */
  readonly #short: string[] = [];
  readonly #shown = new Map<string, string>();

  constructor(private readonly parent?: Secrets) {
    this.variables = parent?.variables ?? new Set();
  }

  /** A credential, also in the encodings in which servers echo one. */
  add(secret: string): void {
    const bytes = Buffer.from(secret);
    const encoded = [0, 1, 2].map((skip) => bytes.subarray(skip).toString('base64').replace(/=+$/, ''));
    const forms = [JSON.stringify(secret).slice(1, -1), encodeURIComponent(bytes.toString()), bytes.toString('hex')];
    this.#register(secret, HIDDEN);
    for (const form of [...forms, ...encoded]) if (form.length >= PIECE) this.#register(form, HIDDEN);
    const afterScheme = /^\w+ +(\S+)$/.exec(secret)?.[1];
    if (afterScheme) this.add(afterScheme);
  }

  /** A task handle or session id: its start is enough to tell it from others. */
  shorten(handle: string): void {
    if (handle.length < PIECE) return;
    this.#register(handle.slice(0, MAX_HANDLE), `${handle.slice(0, handle.length < 16 ? 2 : 6)}…`);
  }

  /** Whatever looks like a credential in a config, a command line, an environment or a URL. */
  learn(value: unknown, isUnderSecretName = false): void {
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) {
        const previous: unknown = value[index - 1];
        const isFlagValue = typeof previous === 'string' && /^-[^=]+$/.test(previous) && isSecretName(previous);
        this.learn(item, isUnderSecretName || isFlagValue);
      }
    } else if (isObject(value)) {
      for (const [key, item] of Object.entries(value)) this.learn(item, isSecretName(key));
    } else if (typeof value === 'string') {
      this.#learnText(value, isUnderSecretName);
    }
  }

  #learnText(text: string, isSecret: boolean): void {
    const [, name = '', assigned] = /^([\w.-]+)(?:=|: ?)(.+)$/s.exec(text) ?? [];
    const url = /\w+:\/\/\S+/.exec(text)?.[0];
    const found = [isSecretName(name) ? assigned : undefined];
    if (url && URL.canParse(url)) {
      const { username, password, pathname, searchParams } = new URL(url);
      const keysInPath = url.startsWith('http') ? pathname.split('/').filter(looksLikeKey) : [];
      found.push(unescape(password || username), ...searchParams.values(), ...keysInPath);
    } else if (isSecret && !/^[$~/]|^\.\.?\//.test(text)) {
      found.push(text);
    }
    for (const secret of found) if (secret && secret.length >= MIN_GUESSED_LENGTH) this.add(secret);
  }

  #register(secret: string, replacement: string): void {
    if (secret === '' || this.#replacements.has(secret)) return;
    this.#replacements.set(secret, replacement);
    if (secret.length < PIECE) this.#short.push(secret);
    for (let start = 0; start + PIECE <= secret.length; start += PIECE) {
      const hash = hashOfPiece(secret, start);
      const holders = this.#byPiece.get(hash) ?? [];
      if (holders.at(-1) !== secret) this.#byPiece.set(hash, [...holders, secret]);
    }
    this.#shown.clear();
  }

  /** Redacted and printable. The servers of a fleet share most of their text, so the root remembers its answers. */
  show(text: string): string {
    if (this.parent) return this.parent.show(this.#removeKnown(text));
    let shown = this.#shown.get(text);
    if (shown === undefined) {
      shown = printable(this.redact(text));
      if (this.#shown.size < MAX_REMEMBERED && text.length < 1000) this.#shown.set(text, shown);
    }
    return shown;
  }

  redact(text: string): string {
    const known = this.#removeKnown(text);
    if (this.parent) return this.parent.redact(known);
    return SECRET_SHAPES.reduce((rest, [shape, replacement]) => rest.replace(shape, replacement), known);
  }

  #removeKnown(text: string): string {
    if (this.#replacements.size === 0) return text;
    let output = '';
    let done = 0;
    for (let at = 0; at < text.length; at += 1) {
      const holders = at + PIECE <= text.length ? this.#byPiece.get(hashOfPiece(text, at)) : undefined;
      const fragment = (holders && this.#fragmentAround(text, at, holders)) ?? this.#shortSecretAt(text, at);
      if (fragment && fragment.end > done) {
        output += text.slice(done, Math.max(done, fragment.start)) + fragment.replacement;
        done = fragment.end;
      }
    }
    return output + text.slice(done);
  }

  #shortSecretAt(text: string, start: number): Fragment | undefined {
    let longest: Fragment | undefined;
    for (const secret of this.#short) {
      const end = start + secret.length;
      if (!text.startsWith(secret, start) || end <= (longest?.end ?? 0)) continue;
      // A very short secret is also a part of ordinary words.
      const isInWord = /\w/.test(text.charAt(start - 1) + text.charAt(end));
      if (secret.length >= MIN_GUESSED_LENGTH || !isInWord) longest = { start, end, replacement: HIDDEN };
    }
    return longest;
  }

  /** Grows a piece found in the text to the longest run that it shares with a secret. */
  #fragmentAround(text: string, at: number, holders: string[]): Fragment | undefined {
    const piece = text.slice(at, at + PIECE);
    const fragments = holders.flatMap((secret) => {
      const found = [];
      for (let index = secret.indexOf(piece); index >= 0; index = secret.indexOf(piece, index + 1)) {
        const shift = at - index;
        let [start, end] = [at, at + piece.length];
        while (start > Math.max(0, shift) && text[start - 1] === secret[start - 1 - shift]) start -= 1;
        while (end < text.length && text[end] === secret[end - shift]) end += 1;
        const isEnough = end - start >= Math.min(secret.length, MIN_FRAGMENT) || text[end] === '…';
        if (isEnough) found.push({ start, end, replacement: this.#replacements.get(secret) ?? HIDDEN });
      }
      return found;
    });
    return fragments.sort((a, b) => b.end - b.start - (a.end - a.start))[0];
  }
}
