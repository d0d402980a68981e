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

/** Everything that must not be printed, and the one function that removes it from text. */
export class Secrets {
  /** The environment variables that hold our credentials; a server that we start gets none of them. */
  readonly variables: Set<string>;
  /** Each secret, and what is shown in its place. */
  readonly #replacements = new Map<string, string>();
  readonly #byPiece = new Map<string, string[]>();
  readonly #shown = new Map<string, string>();
  #pieces: RegExp | undefined;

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
    for (let start = 0; start === 0 || start + PIECE <= secret.length; start += PIECE) {
      const piece = secret.slice(start, start + PIECE);
      this.#byPiece.set(piece, [...new Set(this.#byPiece.get(piece)).add(secret)]);
    }
    this.#pieces = undefined;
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
    if (this.#byPiece.size === 0) return text;
    const pieces = this.#pattern();
    let output = '';
    let done = 0;
    pieces.lastIndex = 0;
    for (let match = pieces.exec(text); match; match = pieces.exec(text)) {
      const fragment = this.#fragmentAround(text, match.index, match[0]);
      if (fragment && fragment.end > done) {
        output += text.slice(done, Math.max(done, fragment.start)) + fragment.replacement;
        done = fragment.end;
      }
      pieces.lastIndex = match.index + 1;
    }
    return output + text.slice(done);
  }

  #pattern(): RegExp {
    this.#pieces ??= new RegExp(
      [...this.#byPiece.keys()]
        .sort((a, b) => b.length - a.length)
        .map((piece) => {
          const literal = piece.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
          // A very short secret is also a part of ordinary words.
          return piece.length < MIN_GUESSED_LENGTH ? `(?<!\\w)${literal}(?!\\w)` : literal;
        })
        .join('|'),
      'g',
    );
    return this.#pieces;
  }

  /** Grows a piece found in the text to the longest run that it shares with a secret. */
  #fragmentAround(
    text: string,
    at: number,
    piece: string,
  ): { start: number; end: number; replacement: string } | undefined {
    const fragments = (this.#byPiece.get(piece) ?? []).flatMap((secret) => {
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
