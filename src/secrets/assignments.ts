/** Values under a secret name in running text, in every spelling that programs print. */

import type { Wording } from './hide.ts';
import { couldBeName, isPlaceholder, isReference, isSecretName, isSentence, kindOfName, NAME_CUE } from './literals.ts';
import { certaintyUnder } from './shapes.ts';
import { HIDDEN, type Span } from './spans.ts';

/**
 * - `assigned`: `a=b`, `"a": "b"`, `'a' => 'b'`, `<a>b</a>`, `name="a" value="b"`.
 * - `labelled`: `a: b`, as in YAML and headers, but also in any sentence.
 * - `flag`: `--a b`, `'--a', 'b'`.
 * - `listed`: `('a', 'b')` and `a || 'b'`, which may also be a list of names.
 * - `prose`: `a b`, `a is b`.
 */
type Spelling = 'assigned' | 'labelled' | 'flag' | 'listed' | 'prose';

const QUOTE = String.raw`(?:\\{0,7}["'\`]|&quot;|&#3[49];|%22|\\u002[27])`;
const GAP = String.raw`(?:\s|\\[nrt]){0,40}`;
/** Between the lines of one setting, which may all be comments. */
const LINES_GAP = String.raw`(?:[\s#]|\\[nrt]|\/\/){0,80}`;
/** As Python, TypeScript, Go, Rust and Kotlin declare a text. */
const TEXT_TYPE = String.raw`(?:(?:Optional|Final)\[)?(?:&'static |&)?(?:[Ss]tr(?:ing)?|SecretStr|bytes)\]?(?: \| \w{4,9})?`;
const NEXT_LINE = String.raw`\r?\n[ \t]{1,40}`;
/** What may stand between a name and its value. The first that fits counts. */
const JOINTS: [Spelling, RegExp][] = (
  [
    ['assigned', String.raw`${QUOTE}?[,:]?${LINES_GAP}${QUOTE}?[Vv]alue${QUOTE}?[ \t]{0,8}[:=][ \t]{0,8}`],
    ['assigned', String.raw`${QUOTE}\]?${GAP}(?:=>|[:=]|%3A)${GAP}`],
    ['assigned', String.raw`(?:: ?| )${TEXT_TYPE} ?= ?`],
    ['assigned', String.raw`\]?[ \t]{0,40}(?:=>|:=|={1,3}|%3D)[ \t]{0,40}`],
    ['assigned', String.raw`${QUOTE}?(?: [^<>]{0,200})?>${GAP}(?:<!\[CDATA\[)?(?=[^<]{1,4000}<\/)`],
    ['listed', String.raw`${QUOTE},${LINES_GAP}(?:default=)?(?=[bu]?${QUOTE})`],
    ['listed', String.raw`${QUOTE}?[\])]? ?(?:\|\||\?\?|\bor) ?(?=${QUOTE})`],
    ['listed', String.raw`, (?<=--[\w-]{1,100}, )(?=[^\s,]{0,100}\d)`],
    ['listed', String.raw`${QUOTE}?\r?\n[ \t#/]{0,40}- `],
    [
      'labelled',
      String.raw`[ \t]{0,40}:(?!\/\/)[ \t]{0,40}(?:&[\w-]{1,40} )?(?:[|>][+-]?${NEXT_LINE}|${NEXT_LINE}(?![\s-]|\S{1,100}:))?`,
    ],
    ['prose', String.raw`(?:[ \t]{1,40}(?:is|was|provided|given|used):?)?[ \t]{1,40}`],
  ] as const
).map(([spelling, source]) => [spelling, new RegExp(source, 'y')]);

const OPENING_QUOTE = new RegExp(`(?:[bur]|Secret(?:Str)?\\(|\\[]byte\\()?(?:""(?="\\w))?(${QUOTE})`, 'y');
const SCHEME = /(?:bearer|basic|token|apikey) +(?=\S)/iy;
const OTHER_SCHEME = /[A-Za-z-]{2,20} (?=[\w.~+/-]{0,20}\d|[\w.~+/-]{20})/y;
/** `Digest username="…", response="…"` */
const SIGNED_CREDENTIAL = /[\w-]{2,30} \w{1,30}=[^=\s]/y;
const LINE_BREAK = /[\r\n]/g;
/** A password may hold `&`, `;` or `,`. They end it only before a space or the next name. */
const END_OF_BARE = /\s|\\[nr]|\\{0,7}["'`](?![\w!@#$%^&*+])|<\/|\]\]>|[&;,](?=\s|$|[\w .-]{1,40}=)/g;
const END_OF_LINE = /[\r\n]|\\n|[ \t][\w.-]{1,40}=/g;
const END_OF_COOKIES = /[\r\n"']|\\[nr"]|(?<!;)\s/g;
const END_OF_LIST = /[\]\r\n]/g;
const END_OF_ELEMENT = /<\/|\]\]>/g;
const END_OF_BRACES = /\}(?!\})|[\r\n]/g;
/** In an ADO or ODBC string a value may hold spaces. */
const REST_OF_SETTING = /[^;="'\r\n]{1,100}(?=;)/y;
const ASSIGNED_FOLDER = /[\s"'=:]{1,8}(?:[/~]|[A-Za-z]:\\)/y;
const STARTS_LINE = /(?:^|\n|\\n)[ \t]*(?:export |- |[<>] |\w+: )?$/;
/** Anything longer is hidden unseen, so that no text is read over and over. */
const MAX_JUDGED = 256;
/** How much of the text before a name tells what it is. */
const REACH = 120;
const NO_VALUE = /^(?:true|false|null|nil|none|undefined|[\W_]*|<[^<>]*>|[{[].*|https?:\/\/[^@]*)$/is;
const VARIABLE_NAME = /^[A-Z][A-Z\d]*(?:_[A-Z][A-Z\d]*)+$/;
const PLAIN_WORDS = /^\(?(?:[A-Za-z][a-z]{0,14}|[A-Z]{2,5}|\d{1,4})(?:[ /][a-z]{1,14}){0,40}$/;

/** Words that a sentence could go on with. */
export function isPlain(value: string): boolean {
  return value.length <= MAX_JUDGED && PLAIN_WORDS.test(value);
}

function matchAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

function jointAt(text: string, index: number, name: string): { spelling: Spelling; end: number } | undefined {
  for (const [spelling, pattern] of JOINTS) {
    const joint = matchAt(pattern, text, index)?.[0];
    if (joint === undefined) continue;
    const isFlag = name.startsWith('-') && (spelling === 'prose' || spelling === 'listed');
    return { spelling: isFlag ? 'flag' : spelling, end: index + joint.length };
  }
  return undefined;
}

export interface Assignment {
  name: string;
  nameStart: number;
  /** The text that leads up to the name. */
  before: string;
  /** What stands between the name and the value. */
  joint: string;
  spelling: Spelling;
  /** Nothing but indentation or a label stands before the name. */
  startsLine: boolean;
  /** In a dump of variables or settings, a value runs to the end of its line. */
  isInDump: boolean;
  isQuoted: boolean;
  /** The value, without its quotes and its scheme. */
  span: Span;
}

/** In escaped JSON the quote is `\"`, and a quote within the value is `\\\"`. */
function endOfQuoted(text: string, start: number, quote: string): number {
  const mark = quote.replace(/^\\+/, '');
  const escapes = quote.length - mark.length;
  let [end, backslashes] = [start, 0];
  for (; end < text.length && text[end] !== '\n'; end += 1) {
    if (backslashes % (2 * escapes + 2) === escapes && text.startsWith(mark, end)) return end - escapes;
    backslashes = text[end] === '\\' ? backslashes + 1 : 0;
  }
  return end;
}

function valueAt(text: string, at: number, { name, spelling, isInDump }: Omit<Assignment, 'span'>): Span {
  const opening = matchAt(OPENING_QUOTE, text, at);
  const inside = at + (opening?.[0].length ?? 0);
  const start = inside + (matchAt(SCHEME, text, inside)?.[0].length ?? 0);
  const until = (pattern: RegExp, from = start): Span => ({
    start: from,
    end: matchAt(pattern, text, from)?.index ?? text.length,
  });
  if (opening) return { start, end: endOfQuoted(text, start, opening[1] ?? '') };
  if (/(?:[^=]>|CDATA\[)$/.test(text.slice(Math.max(0, at - 6), at))) return until(END_OF_ELEMENT);
  if (text.startsWith(HIDDEN.slice(0, 4), start)) return { start, end: start };
  if (text[start] === '[' && spelling !== 'flag' && spelling !== 'prose') return until(END_OF_LIST, start + 1);
  if (/^=\{[^{"'\s]/.test(text.slice(start - 1, start + 2))) return until(END_OF_BRACES, start + 1);
  if (/cookie$/i.test(name)) return until(END_OF_COOKIES);
  if (/authorization$/i.test(name) && spelling !== 'prose') {
    if (matchAt(SIGNED_CREDENTIAL, text, at)) return until(LINE_BREAK, at);
    const scheme = matchAt(OTHER_SCHEME, text, start)?.[0];
    if (scheme) return until(END_OF_BARE, start + scheme.length);
  }
  const isWholeLine = spelling === 'assigned' || (spelling === 'labelled' && kindOfName(name) === 'password');
  if (isInDump && isWholeLine) return until(END_OF_LINE);
  const setting = text[start - 1] === '=' ? matchAt(REST_OF_SETTING, text, start)?.[0] : undefined;
  // After `a = `, a comma is the first character of the value. After `a=`, the value is empty.
  let { end } = until(END_OF_BARE, /^ [&;,]$/.test(text.slice(start - 1, start + 1)) ? start + 1 : start);
  if (setting && start + setting.length >= end) return { start, end: start + setting.length };
  while (end > start && '.,:)]}'.includes(text.charAt(end - 1))) end -= 1;
  return { start, end };
}

/** Letters with digits or signs, or capitals strewn in as in no word. */
export function looksLikePassword(value: string): boolean {
  const isMixed = /[a-z]/i.test(value) && /[\d!@#$%^&*+]/.test(value);
  return value.length >= 6 && (isMixed || !couldBeName(value));
}

function isToBeHidden(text: string, assignment: Assignment, wording: Wording): boolean {
  const { name, before, spelling, startsLine, isQuoted } = assignment;
  if (spelling !== 'assigned' && isFileName(name, before)) return false;
  const { start, end } = assignment.span;
  const value = text.slice(start, end);
  const isEcho = wording === 'echo';
  const kind = kindOfName(name) ?? 'hint';
  // An instruction to the model must not get past its reviewer by posing as a token.
  if (wording === 'description' && kind !== 'password' && isSentence(value)) return false;
  if (value.length > MAX_JUDGED) return spelling !== 'prose' || isSecretName(name);
  // "Missing secret: STRIPE_KEY" names what the operator has to pass.
  if (spelling !== 'assigned' && VARIABLE_NAME.test(value) && isPlaceholder(value)) return false;
  if (HIDDEN.startsWith(value.replace(/…$/, '')) || (!isQuoted && value.startsWith('-') && spelling === 'flag'))
    return false;
  const isMentioned = spelling === 'prose' || spelling === 'listed';
  const isQuotedPassword = isEcho && isQuoted && kind === 'password' && spelling === 'prose';
  // First, since most of our own sentences about tokens end here.
  if (isMentioned && !isQuotedPassword && !(/^\w\S{7}/.test(value) && looksLikePassword(value))) return false;
  const certainty = certaintyUnder(name, value);
  if (!certainty && (!isSecretName(name) || NO_VALUE.test(value) || isReference(value))) return false;
  if (isMentioned) return isEcho || certainty === 'confirmed';
  if (kind === 'hint') {
    const isSetting = spelling === 'assigned' && !/^keys?$/i.test(name);
    return certainty !== undefined || looksLikePassword(value) || (isSetting && value.length >= 6);
  }
  if (spelling === 'assigned' || looksLikePassword(value)) return true;
  const endsLine = /^[\r\n]?$/.test(text.charAt(end));
  if (wording === 'description' && endsLine && certainty === 'confirmed') return true;
  const isSetApart = isQuoted || spelling === 'flag';
  if (kind === 'password') return isEcho || isSetApart || !isPlain(value);
  return isPlain(value)
    ? isEcho && certainty !== undefined && (startsLine || isSetApart || name.includes('-'))
    : isEcho || isSetApart;
}

/** `secrets.yaml:12` and `/run/secrets/token: denied` name a file. */
function isFileName(name: string, before: string): boolean {
  return /\S\/$/.test(before) || /\.(?:jsonl?|ya?ml|toml|env|txt|pem|[cm]?[jt]s|py|go|rs|rb|java)$/.test(name);
}

/** In an echo, which is a server's own text, a plain word goes too. In our sentences it would be one of our words. */
export function assignedSpans(text: string, wording: Wording): Span[] {
  return [...assignmentsIn(text, wording === 'echo' && text.includes('\n'))]
    .filter((assignment) => isToBeHidden(text, assignment, wording))
    .map(({ span }) => span);
}

/** Each secret name that is given a value. `mayBeDump`: a line may hold one name and all of its value. */
export function* assignmentsIn(text: string, mayBeDump: boolean): Generator<Assignment> {
  if (!NAME_CUE.test(text)) return;
  const words = /(?:\\[nrt]|%[\dA-F]{2})?([\w.-]+)/g;
  for (let word = words.exec(text); word; word = words.exec(text)) {
    const written = (word[1] ?? '').slice(-100);
    if (!NAME_CUE.test(written) || written.endsWith('.')) continue;
    // In a connection string `PWD` is the password, and elsewhere the working folder.
    const name = written === 'PWD' && !matchAt(ASSIGNED_FOLDER, text, words.lastIndex) ? 'pwd' : written;
    const joint = jointAt(text, words.lastIndex, name);
    if (!joint || !(kindOfName(name) || isSecretName(name))) continue;
    const nameStart = words.lastIndex - name.length;
    const before = text.slice(Math.max(0, nameStart - REACH), nameStart);
    const startsLine = STARTS_LINE.test(before.slice(-40));
    const assignment = {
      name,
      nameStart,
      before,
      joint: text.slice(words.lastIndex, joint.end),
      spelling: joint.spelling,
      startsLine,
      isInDump: startsLine && mayBeDump,
      isQuoted: matchAt(OPENING_QUOTE, text, joint.end) !== null,
    };
    const span = valueAt(text, joint.end, assignment);
    yield { ...assignment, span };
    // The end of a value is read again, since it may be the next name.
    words.lastIndex = Math.max(words.lastIndex, span.end - MAX_JUDGED);
  }
}

/** Whether a value that starts here is given a secret name. A sentence that only mentions one does not count. */
export function followsSecretName(text: string, start: number): boolean {
  const before = text.slice(Math.max(0, start - 120), start);
  const [, name = '', joint = ''] = /(?<![\w.-])([\w.-]+)(["']?(?:[=:] ?| )["']?)$/.exec(before) ?? [];
  return isSecretName(name) && (joint !== ' ' || /^-|^Bearer$/.test(name));
}
