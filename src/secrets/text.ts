/** The secret rules over a file's text. */
import { hasPasswordForm, PASSWORD_LIKE_RULE } from './arguments.ts';
import { isConfirmed, type Secret, SeenValues, secretsInLeaf } from './find.ts';
import { CREDENTIAL_TABLE, mayBeSecretKey } from './leaves.ts';
import { looksRandom } from './literals.ts';
import { isPasswordHash } from './look-alikes.ts';
import { hasOwnDigit, keysNearNames } from './near-names.ts';
import { loadSecretlint } from './secretlint.ts';
import { certaintyUnder, type Match, matchShapes, NAMED_RULE, withoutOverlaps } from './shapes.ts';
import { writtenSecretsIn } from './written-values.ts';

const MEMBER_RULE = 'key-like text';
const EXAMPLE_RULE = 'secret or example';

export type ParsedSecret = Omit<Secret, 'rule'> & { line?: number };

export interface SecretOnLine extends Secret {
  line: number;
}

const SETTING_LINE = /^[ \t]*(?:export |ENV |ARG |- |\/\/\S*:)?["']?([\w.-]{2,100})["']?[ \t]*[=:][ \t]*(\S.*)$/gm;

/** The start of a list or a table in a program, up to its first text: `API_KEYS = ["…`, `tokens={"…`. */
const FIRST_MEMBER =
  /(?<![\w-])([\w-]{4,100})["']?(?:: [^=\n]{1,60})? ?[:=] ?(?:new Set\()?[[{(][\s#/]{0,80}["']([^\s"']{12,200})["']/g;

/** A user and a password as two literals: `auth=("app", "…")`, `HTTPBasicAuth("app", "…")`. */
const LOGIN_PAIR =
  /(?:auth|credentials?|login)["']? ?[=:]? ?[([]\s{0,40}["'][\w.@-]{1,100}["'],\s{0,40}["']([^\s"']{8,200})["']/gi;

/** A call that starts with two or more literals. */
const TEXT_ARGUMENTS = /\((?:\s{0,40}["'][^"'\n]{1,200}["'],){1,3}\s{0,40}["'][^\s"']{8,64}["']/g;

/** A value as an env, INI or YAML line writes it, without its quotes and its comment. */
export function unquote(written: string): string {
  return /^(["'])(.*?)\1(?:\s*[,#;].*)?\s*$/.exec(written)?.[2] ?? written.replace(/\s#.*/, '').trim();
}

type Found = Match & Secret;

function settingsIn(text: string): Found[] {
  return [...text.matchAll(SETTING_LINE)].flatMap(({ 0: whole, 1: name, 2: written = '', index }) => {
    // In YAML, these open an anchor, an alias or a tag.
    const isMarkup = /^[&*!]/.test(written) && whole.endsWith(`: ${written}`);
    const found = isMarkup ? [] : secretsInLeaf({ path: [], name, text: unquote(written) });
    return found.map((secret) => ({ ...secret, index: index + whole.lastIndexOf(secret.value) }));
  });
}

function membersIn(text: string): Found[] {
  return [...text.matchAll(FIRST_MEMBER)].flatMap(({ 0: whole, 1: name = '', 2: value = '', index }): Found[] => {
    const isSecret =
      CREDENTIAL_TABLE.test(name) && (looksRandom(value) || hasOwnDigit(value)) && mayBeSecretKey(name, value);
    const at = index + whole.lastIndexOf(value);
    return isSecret ? [{ rule: MEMBER_RULE, certainty: 'possible', name, value, index: at }] : [];
  });
}

function loginPairsIn(text: string): Found[] {
  return [...text.matchAll(LOGIN_PAIR)].flatMap(({ 0: whole, 1: value = '', index }) => {
    const certainty = (looksRandom(value) || hasPasswordForm(value)) && certaintyUnder('password', value);
    return certainty ? [{ rule: NAMED_RULE, certainty, value, index: index + whole.lastIndexOf(value) }] : [];
  });
}

function passwordsInCalls(text: string): Found[] {
  return [...text.matchAll(TEXT_ARGUMENTS)].flatMap(({ 0: call, index }) =>
    [...call.matchAll(/["']([^"']+)["']/g)]
      .slice(1)
      .filter(({ 1: value = '' }) => hasPasswordForm(value))
      .map(
        ({ 1: value = '', index: at }): Found => ({
          rule: PASSWORD_LIKE_RULE,
          certainty: 'possible',
          value,
          index: index + at + 1,
        }),
      ),
  );
}

/**
 * - `settings`: lines of names and values, each of which is judged as a parsed value is.
 * - `script`: a bare word may be a literal. So it is in a shell script, and in a file whose values were parsed.
 * - `code`: any other text of the operator's.
 * - `docs`: a manual of the operator's.
 * - `library`: someone else's, with made-up credentials in its comments and docs. Only token formats in code count.
 */
export type TextKind = 'settings' | 'script' | 'code' | 'docs' | 'library';

const SEEN_IN_DOCS =
  /^(?:password in a URL|password in a login file|password in SQL|password for a login|password for curl|Basic credential|bearer token|JSON Web Token)$/;

const MAX_LINE = 2000;

function lineUpTo(text: string, index: number): string {
  // A longer line is minified code, and going back to its start for each match would take quadratic time.
  const before = text.slice(Math.max(0, index - MAX_LINE), index);
  return before.slice(before.lastIndexOf('\n') + 1);
}

function isInComment(text: string, index: number): boolean {
  return /^\s*(?:\*|\/\/|#) /.test(lineUpTo(text, index));
}

/** Tells whether a place is in a Python docstring or a JSDoc comment. */
function docsIn(text: string): (index: number) => boolean {
  const isDocstring = new Uint8Array(text.length);
  const quotes = Array.from(text.matchAll(/"""/g), ({ index }) => index);
  for (let at = 0; at + 1 < quotes.length; at += 2) {
    const [start = 0, end] = [quotes[at], quotes[at + 1]];
    // Any other text in triple quotes is a value.
    if (/^\s*r?$/.test(lineUpTo(text, start))) isDocstring.fill(1, start, end);
  }
  return (index) => isDocstring[index] === 1 || /^\s*\* /.test(lineUpTo(text, index));
}

/** Documentation shows made-up credentials, so there only a token's own format is sure. The rest stays as a doubt. */
function doubtedInDocs(matches: Found[], isInDocs: (index: number) => boolean): Found[] {
  return matches.flatMap((match): Found[] => {
    if (!isInDocs(match.index)) return [match];
    if (!isConfirmed(match)) return [];
    const mayBeMadeUp = match.rule === NAMED_RULE || SEEN_IN_DOCS.test(match.rule);
    return [mayBeMadeUp ? { ...match, rule: EXAMPLE_RULE, certainty: 'possible' } : match];
  });
}

/** A part of a password's hash looks like a key. */
function isInHash(text: string, { index, value }: Match): boolean {
  const start =
    text
      .slice(Math.max(0, index - 200), index)
      .split(/[\s"']/)
      .at(-1) ?? '';
  const [rest = ''] = text.slice(index, index + value.length + 200).split(/[\s"']/, 1);
  return isPasswordHash(start.replace(/^[\w.-]+=/, '') + rest);
}

function matchesIn(text: string, kind: TextKind, shaped: Found[]): Found[] {
  if (kind === 'library')
    return shaped.filter(({ rule, index }) => !SEEN_IN_DOCS.test(rule) && !isInComment(text, index));
  const isCode = kind === 'code' || kind === 'docs';
  const matches = [
    ...(kind === 'settings' ? settingsIn(text) : []),
    ...shaped,
    ...writtenSecretsIn(text, isCode),
    ...loginPairsIn(text),
    ...membersIn(text),
    ...passwordsInCalls(text),
    ...keysNearNames(text, kind !== 'settings').map((match): Found => ({ ...match, certainty: 'possible' })),
  ];
  if (!isCode || matches.length === 0) return matches;
  return doubtedInDocs(matches, kind === 'docs' ? () => true : docsIn(text));
}

/**
 * The one search of a file's text. It adds what a parser drops, such as comments and repeated keys, and reports nothing
 * that is among `parsed`, the secrets in the file's values. A doubt never stands in for a finding.
 */
export async function findSecretsInText(
  text: string,
  kind: TextKind,
  parsed: readonly ParsedSecret[] = [],
): Promise<SecretOnLine[]> {
  const shaped = [...matchShapes(text), ...(await loadSecretlint())(text)].map(
    (match): Found => ({ ...match, certainty: 'confirmed' }),
  );
  const matches = matchesIn(text, kind, shaped);
  const confirmed = withoutOverlaps(matches.filter(isConfirmed));
  const sure = new SeenValues(confirmed);
  const doubts = matches.filter((match) => !isConfirmed(match) && !sure.has(match.value) && !isInHash(text, match));
  const inOrder = [...confirmed, ...withoutOverlaps(doubts)].sort((a, b) => a.index - b.index);
  let [line, counted] = [1, 0];
  const found = inOrder.map(({ index, ...secret }) => {
    line += text.slice(counted, index).split('\n').length - 1;
    counted = index;
    return { ...secret, line };
  });
  const [isConfirmedAlready, isKnown] = [among(parsed.filter(isConfirmed)), among(parsed)];
  return found.filter((secret) => !(isConfirmed(secret) ? isConfirmedAlready : isKnown)(secret));
}

/** Escapes change how a value is spelled, but not its name and its line. */
function among(known: readonly ParsedSecret[]): (secret: SecretOnLine) => boolean {
  const placeOf = ({ line, name }: ParsedSecret): string => `${line} ${name}`;
  const places = new Set(known.filter(({ name }) => name).map(placeOf));
  const values = new SeenValues(known);
  const isRespelled = (secret: SecretOnLine): boolean => /\\|''/.test(secret.value) && places.has(placeOf(secret));
  return (secret) => isRespelled(secret) || values.has(secret.value);
}
