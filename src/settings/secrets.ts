import { unescape } from 'node:querystring';
import { isObject } from '../json.ts';
import { printable } from '../words.ts';
import { HIDDEN, looksLikeKey } from './addresses.ts';

const SECRET_NAME =
  /token(?!s|iz|_?(?:url|uri|endpoint|file|path|type))|secret|passw|passphrase|pwd$|credential|authorization$|cookie|bearer|(?:^|[-_.])(?:key|pass|pat)$|(?:api|access|private|signing)[-_]?keys?$/i;
/** `secretName` and `tokenAudience` say something about a secret, and hold none. */
const ABOUT_A_SECRET = /(?:name|ref|audience|issuer|lifetime|ttl)$/i;
const MIN_GUESSED_LENGTH = 6;
const MIN_ECHOED_LENGTH = 4;
const WORD = /^[a-z]{1,10}$/;
/** Words or a date, as in `?transport=streamable-http` or `?version=2026-07-28`. */
const PLAIN_OPTION = /^(?:[a-z]{1,10}(?:[-_,.][a-z]{1,10})*|\d{4}-\d\d-\d\d)$/;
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
  return SECRET_NAME.test(name) && !ABOUT_A_SECRET.test(name) && name !== 'PWD' && name !== 'OLDPWD';
}

/** Blanking out a password such as "postgres" wherever that word stands would garble a report, and give it away. */
function isDistinctive(secret: string): boolean {
  return secret.length >= MIN_GUESSED_LENGTH && !WORD.test(secret);
}

function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** A secret, and where in it a piece first stands. */
interface Holder {
  secret: string;
  index: number;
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
  readonly #byPiece = new Map<number, Holder[]>();
  /** Those shorter than a piece. */
  readonly #short: string[] = [];
  /** Secrets that are hidden only after their own name. */
  readonly #afterName = new Map<string, RegExp>();
  readonly #weak = new Set<string>();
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

  /** A credential found in a file. One that could pass for a word of our own is hidden after its `name`, and in echoes. */
  addFound(secret: string, name?: string): void {
    if (isDistinctive(secret)) return this.add(secret);
    if (secret.length >= MIN_ECHOED_LENGTH) this.#weak.add(secret);
    if (!name || secret === '') return;
    const pattern = `(${escapeRegExp(name)}["']?(?:[=:] ?| )["']?)${escapeRegExp(secret)}(?!\\w)`;
    this.#afterName.set(pattern, new RegExp(pattern, 'g'));
    this.#shown.clear();
  }

  /** A task handle or session id: its start is enough to tell it from others. */
  shorten(handle: string): void {
    if (handle.length < PIECE) return;
    this.#register(handle.slice(0, MAX_HANDLE), `${handle.slice(0, handle.length < 16 ? 2 : 6)}…`);
  }

  /** Whatever looks like a credential in a config, a command line, an environment or a URL. */
  learn(value: unknown, name?: string): void {
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) {
        const previous: unknown = value[index - 1];
        const isFlagValue = typeof previous === 'string' && /^-[^=]+$/.test(previous) && isSecretName(previous);
        this.learn(item, isFlagValue ? previous : name);
      }
    } else if (isObject(value)) {
      for (const [key, item] of Object.entries(value)) this.learn(item, key);
    } else if (typeof value === 'string') {
      this.#learnText(value, name);
    }
  }

  #learnText(text: string, name = ''): void {
    const [, variable = '', assigned = ''] = /^([\w.-]+)(?:=|: ?)(.+)$/s.exec(text) ?? [];
    if (isSecretName(variable)) this.addFound(assigned, variable);
    const url = /\w+:\/\/\S+/.exec(text)?.[0];
    if (url && URL.canParse(url)) this.#learnUrl(new URL(url));
    else if (isSecretName(name) && !/^[$~/]|^\.\.?\//.test(text)) this.addFound(text, name);
  }

  #learnUrl({ protocol, username, password, pathname, searchParams }: URL): void {
    const keysInPath = protocol.startsWith('http') ? pathname.split('/').filter(looksLikeKey) : [];
    const inQuery = [...searchParams].filter(([name, value]) => isSecretName(name) || !PLAIN_OPTION.test(value));
    for (const secret of [unescape(password || username), ...keysInPath, ...inQuery.map(([, value]) => value)]) {
      this.addFound(secret);
    }
  }

  #register(secret: string, replacement: string): void {
    if (secret === '' || this.#replacements.has(secret)) return;
    this.#replacements.set(secret, replacement);
    if (secret.length < PIECE) this.#short.push(secret);
    for (let start = 0; start + PIECE <= secret.length; start += PIECE) {
      const hash = hashOfPiece(secret, start);
      const holders = this.#byPiece.get(hash) ?? [];
      if (holders.at(-1)?.secret !== secret) this.#byPiece.set(hash, [...holders, { secret, index: start }]);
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

  /** For a server's own sentences. Nobody knows what they would have said, so a weak password can go too. */
  redactEcho(text: string): string {
    let rest = this.redact(text);
    for (const secret of [...this.#weak, ...(this.parent ? this.parent.#weak : [])]) {
      rest = rest.replace(new RegExp(`(?<!\\w)${escapeRegExp(secret)}(?!\\w)`, 'g'), HIDDEN);
    }
    return rest;
  }

  #removeKnown(text: string): string {
    let rest = this.#removeAnywhere(text);
    for (const pattern of this.#afterName.values()) rest = rest.replace(pattern, `$1${HIDDEN}`);
    return rest;
  }

  #removeAnywhere(text: string): string {
    if (this.#replacements.size === 0) return text;
    let output = '';
    let done = 0;
    for (let at = 0; at < text.length; at += 1) {
      const isNew = at + PIECE > done && at + PIECE <= text.length;
      const holders = isNew ? this.#byPiece.get(hashOfPiece(text, at)) : undefined;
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
  #fragmentAround(text: string, at: number, holders: Holder[]): Fragment | undefined {
    const fragments = holders.flatMap(({ secret, index }) => {
      const shift = at - index;
      let [start, end] = [at, at];
      while (end < text.length && text[end] === secret[end - shift]) end += 1;
      if (end < at + PIECE) return [];
      while (start > Math.max(0, shift) && text[start - 1] === secret[start - 1 - shift]) start -= 1;
      const isEnough = end - start >= Math.min(secret.length, MIN_FRAGMENT) || text[end] === '…';
      return isEnough ? { start, end, replacement: this.#replacements.get(secret) ?? HIDDEN } : [];
    });
    return fragments.sort((a, b) => b.end - b.start - (a.end - a.start))[0];
  }
}
