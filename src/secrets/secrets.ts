import { unescape } from 'node:querystring';
import { printable } from '../model/words.ts';
import { followsSecretName } from './assignments.ts';
import { argumentSecretsIn, isConfirmed, namedSecretsIn } from './find.ts';
import { secretSpans, type Wording } from './hide.ts';
import { KnownValues, STEP } from './known-values.ts';
import { KEY_OF_TABLE_RULE, leavesOf } from './leaves.ts';
import { couldBeName, isSecretName, looksLikeKey } from './literals.ts';
import { isSecretUnder, ownerAt } from './named-values.ts';
import { secretPartOf } from './shapes.ts';
import { loginsIn, withoutClosers } from './shell-lines.ts';
import { type Span, withoutSpans } from './spans.ts';
import { writtenSecretsIn } from './written-values.ts';

const MIN_GUESSED_LENGTH = 6;
const MIN_ECHOED_LENGTH = 4;
const MIN_ENCODED_LENGTH = 8;
const WORD = /^[a-z]{1,10}$/;
/** Words or a date, as in `?transport=streamable-http` or `?version=2026-07-28`. */
const PLAIN_OPTION = /^(?:[a-z]{1,10}(?:[-_,.][a-z]{1,10}){0,20}|\d{4}-\d\d-\d\d)$/;
const FILE_PATH = /^(?:~|\.\.?|[A-Za-z]:)?[/\\]|^[\w./\\ -]+\.[a-z]{2,7}$/;
const COLOUR_CODE = new RegExp(String.raw`\x1b\[[\d;]{0,40}m`, 'g');
const MAX_NAME = 255;
const MAX_REMEMBERED = 5000;
/** The server chooses a handle's length, and each piece of it takes memory. */
const MAX_HANDLE = 2048;
/** Once files have filled the index this far, their further secrets are known only as they are written. */
const MAX_WINDOWS = 200_000;

/** Blanking out a password such as "postgres" wherever that word stands would garble a report, and give it away. */
function isDistinctive(secret: string): boolean {
  return secret.length >= MIN_GUESSED_LENGTH && !WORD.test(secret);
}

function isInWord(text: string, { start, end }: Span): boolean {
  return /\w/.test(text.charAt(start - 1) + text.charAt(end));
}

/** The names of files or folders that a span is a part of. */
function namesAround(text: string, { start, end }: Span): string[] {
  const isInName = (at: number): boolean => /[\w.-]/.test(text.charAt(at));
  let [from, to] = [start, end];
  while (start - from < MAX_NAME && isInName(from - 1)) from -= 1;
  while (to - end < MAX_NAME && isInName(to)) to += 1;
  return namesIn(text.slice(from, to));
}

function namesIn(path: string): string[] {
  return path.match(/\w(?:[\w.-]*\w)?/g) ?? [];
}

/** The secrets that this run has met, and the one place where they and the rules of `secrets/` are applied to text. */
export class Secrets {
  /** The environment variables that hold our credentials; a server that we start gets none of them. */
  readonly variables: Set<string>;
  readonly #known = new KnownValues();
  /** Passwords that could pass for a word of our own. They are hidden after a secret name, and in echoes. */
  readonly #weak = new KnownValues();
  /** Names of files, folders and services. A password that equals one is treated as a weak one. */
  readonly #publicNames: Set<string>;
  /** What the rules make of a text. The servers of a fleet share most of their text, so they share this too. */
  readonly #shown: Map<string, string>;

  constructor(private readonly parent?: Secrets) {
    this.variables = parent?.variables ?? new Set();
    this.#publicNames = parent ? parent.#publicNames : new Set();
    this.#shown = parent ? parent.#shown : new Map();
  }

  /** A credential, also in the encodings in which servers echo one. */
  add(secret: string): void {
    const bytes = Buffer.from(secret);
    // The last digit of Base64 depends on what follows.
    const base64 = [0, 1, 2].map((skip) => bytes.subarray(skip).toString('base64').replace(/.==?$/, ''));
    const escaped = [JSON.stringify(secret).slice(1, -1), encodeURIComponent(bytes.toString())];
    this.#known.add(secret, STEP.fine);
    this.#known.addCutStarts(secret);
    for (const form of [...escaped, bytes.toString('hex'), ...base64]) {
      if (form !== secret && form.length >= MIN_ENCODED_LENGTH) this.#known.add(form, STEP.coarse);
    }
    const afterScheme = /^\w+ +(\S+)$/.exec(secret)?.[1];
    if (afterScheme) this.add(afterScheme);
  }

  /** A credential found in a file. */
  addFound(secret: string): void {
    // A last bracket may be the password's own or the shell's, so it is known both ways.
    for (const reading of new Set([secret, withoutClosers(secret)])) this.#addReading(reading);
  }

  #addReading(secret: string): void {
    if (!isDistinctive(secret)) this.#weak.add(secret, STEP.whole);
    else if (this.#known.size + secret.length < MAX_WINDOWS) this.add(secret);
    else this.#known.add(secret, STEP.whole);
  }

  /** A task handle or session id: its start is enough to tell it from others. */
  shorten(handle: string): void {
    if (handle.length < MIN_ENCODED_LENGTH) return;
    this.#known.add(handle.slice(0, MAX_HANDLE), STEP.fine, `${handle.slice(0, handle.length < 16 ? 2 : 6)}…`);
  }

  /** A path or a name that a report has to show. To blank a password out of it would give the password away. */
  spare(path: string): void {
    for (const name of namesIn(path)) this.#publicNames.add(name);
  }

  /** Whatever looks like a credential in a config, a command line, an environment or a URL. */
  learn(value: unknown, name = ''): void {
    for (const leaf of leavesOf(value, [], name)) {
      const { text, path, isNumber } = leaf;
      const names = [leaf.name ?? '', ownerAt(path) ?? name];
      const secretName = names.find((one) => isSecretUnder(one, isNumber ? Number(text) : text));
      if (secretName === undefined) this.#learnText(text);
      else for (const secret of new Set([text, secretPartOf(secretName, text)])) this.addFound(secret);
      for (const secret of argumentSecretsIn(leaf))
        if (isConfirmed(secret) || secret.rule === KEY_OF_TABLE_RULE) this.addFound(secret.value);
    }
  }

  /** What the parser of a file drops, such as its comments and repeated keys. */
  learnWritten(text: string): void {
    for (const secret of writtenSecretsIn(text, false)) if (isConfirmed(secret)) this.addFound(secret.value);
  }

  #learnText(text: string): void {
    if (text.length < 4096 && FILE_PATH.test(text) && !/=| -/.test(text)) this.spare(text);
    const [, variable = '', assigned = ''] = /^([\w.-]+)(?:=|: ?)(.+)$/s.exec(text) ?? [];
    if (isSecretUnder(variable, assigned)) this.addFound(assigned);
    for (const { value, certainty } of namedSecretsIn({ text })) if (certainty === 'confirmed') this.addFound(value);
    for (const { value } of loginsIn(text)) this.addFound(value);
    const url = text.includes('://') ? /(?<!\w)\w+:\/\/\S+/.exec(text)?.[0] : undefined;
    if (url && URL.canParse(url)) this.#learnUrl(new URL(url));
  }

  #learnUrl({ protocol, username, password, pathname, searchParams }: URL): void {
    const keysInPath = protocol.startsWith('http') ? pathname.split('/').filter(looksLikeKey) : [];
    const inQuery = [...searchParams].filter(([name, value]) => isSecretName(name) || !PLAIN_OPTION.test(value));
    for (const secret of [unescape(password || username), ...keysInPath, ...inQuery.map(([, value]) => value)]) {
      this.addFound(secret);
    }
  }

  /** Redacted and printable. */
  show(text: string): string {
    const known = this.#knownSpans(text, false);
    const isShared = known.length === 0 && text.length < 1000;
    let shown = isShared ? this.#shown.get(text) : undefined;
    if (shown === undefined) {
      shown = printable(withoutSpans(text, [...known, ...secretSpans(text, 'message')]));
      if (isShared && this.#shown.size < MAX_REMEMBERED) this.#shown.set(text, shown);
    }
    return shown;
  }

  /** `wording` says whose text it is, and so how much of it may go. */
  redact(text: string, wording: Wording = 'message'): string {
    return withoutSpans(text, [...this.#knownSpans(text, wording === 'echo'), ...secretSpans(text, wording)]);
  }

  /** For a server's own sentences. Nobody knows what they would have said, so a weak password can go too. */
  redactEcho(written: string): string {
    // A logger's colours would stand between a name and its value.
    return this.redact(written.replace(COLOUR_CODE, ''), 'echo');
  }

  #knownSpans(text: string, isEcho: boolean): Span[] {
    const isWeakHidden = (span: Span): boolean => {
      if (isInWord(text, span)) return false;
      const isInPath = /[/\\]/.test(text.charAt(span.start - 1) + text.charAt(span.end)) && this.#isPublic(text, span);
      const isEchoed = isEcho && span.end - span.start >= MIN_ECHOED_LENGTH && !isInPath;
      return isEchoed || followsSecretName(text, span.start);
    };
    const known = this.#known.spansIn(text).filter((span) => {
      // A very short secret is also a part of ordinary words.
      if (span.end - span.start < MIN_GUESSED_LENGTH && isInWord(text, span)) return false;
      return !this.#isPublic(text, span) || isWeakHidden(span);
    });
    const inherited = this.parent ? this.parent.#knownSpans(text, isEcho) : [];
    return [...known, ...this.#weak.spansIn(text).filter(isWeakHidden), ...inherited];
  }

  #isPublic(text: string, span: Span): boolean {
    if (!couldBeName(text.slice(span.start, span.end))) return false;
    const names = namesAround(text, span);
    return names.length > 0 && names.every((name) => this.#publicNames.has(name));
  }
}
