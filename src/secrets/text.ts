/** The secret rules over raw text: installed files, env files and comments. */
import { hasPasswordForm, PASSWORD_LIKE_RULE } from './arguments.ts';
import { type Secret, secretsInLeaf } from './find.ts';
import { kindOfName, looksRandom, namesCredential } from './literals.ts';
import { keysNearNames } from './near-names.ts';
import { loadSecretlint } from './secretlint.ts';
import { certaintyUnder, type Match, matchShapes, NAMED_RULE, withoutOverlaps } from './shapes.ts';

export interface SecretOnLine extends Secret {
  line: number;
}

const SETTING_LINE = /^[ \t]*(?:export |ENV |ARG |- |\/\/\S*:)?["']?([\w.-]{2,100})["']?[ \t]*[=:][ \t]*(\S.*)$/gm;
/** Also the default of a lookup, as in `get("NAME", "…")` and `env.NAME || "…"`. */
const QUOTED_ASSIGNMENT =
  /(?<![\w.-])([\w.-]{3,100})(?:["']?[\])]? ?(?::=|[=:]|\|\||\?\?|\bor)|(?<=\(["'][A-Z\d_]{3,100})["'],) ?["'`]([^\s"'`]{8,500})["'`]/g;

/** As a shell script writes it. */
const BARE_ASSIGNMENT =
  /^[ \t]*(?:(?:export|set|local|readonly) )?([A-Z][A-Z\d_]{2,100})=([^\s"'`$;]{8,500})(?=\s|;|$)/gm;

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
  return [...text.matchAll(SETTING_LINE)].flatMap(({ 0: whole, 1: name, 2: written = '', index }) =>
    secretsInLeaf({ path: [], name, text: unquote(written) }).map((secret) => ({
      ...secret,
      index: index + whole.lastIndexOf(secret.value),
    })),
  );
}

/** As people choose one: a digit, and a capital or a sign. A field's id, a format or a path is none. */
const CHOSEN_PASSWORD = /^(?!.*[/\\{}()<>%$])(?=.*\d)(?=.*[a-z])(?=.*[A-Z!@#&*+])/;

/** In code, `token = "word"` is mostly a parser's business, so the literal must also look like a secret. */
function isSecretLiteral(name: string, value: string): boolean {
  const isPassword = /pass|pwd/i.test(name) && kindOfName(name) === 'password';
  if (!isPassword && !/token|secret|passw|api_?key/i.test(name)) return false;
  if (value.length >= 16 && looksRandom(value)) return true;
  return isPassword && !/passw/i.test(value) && CHOSEN_PASSWORD.test(value);
}

function literalsIn(text: string): Found[] {
  const quoted = [...text.matchAll(QUOTED_ASSIGNMENT)].filter(({ 1: name = '', 2: value = '' }) =>
    isSecretLiteral(name, value),
  );
  // In a program, a bare word with a dot or a bracket is an expression.
  const bare = [...text.matchAll(BARE_ASSIGNMENT)].filter(
    ({ 1: name = '', 2: value = '' }) => namesCredential(name) && /\d/.test(value) && !/[.([]/.test(value),
  );
  return [...quoted, ...bare].flatMap(({ 0: whole, 1: name = '', 2: value = '', index }) => {
    const certainty = certaintyUnder(name, value);
    return certainty ? [{ rule: NAMED_RULE, certainty, name, value, index: index + whole.lastIndexOf(value) }] : [];
  });
}

function loginPairsIn(text: string): Found[] {
  return [...text.matchAll(LOGIN_PAIR)].flatMap(({ 0: whole, 1: value = '', index }) => {
    const certainty = isSecretLiteral('password', value) && certaintyUnder('password', value);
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
 * - `settings`: lines of names and values.
 * - `code`: any other text of the operator's.
 * - `library`: someone else's, with made-up credentials in its comments and docs. Only token formats in code count.
 */
export type TextKind = 'settings' | 'code' | 'library';

const SEEN_IN_DOCS =
  /^(?:password in a URL|password in a login file|password in SQL|password for a login|password for curl|Basic credential|bearer token|JSON Web Token)$/;

const MAX_COMMENT_LINE = 2000;

function isInComment(text: string, index: number): boolean {
  // A longer line is minified code, and going back to its start for each match would take quadratic time.
  const before = text.slice(Math.max(0, index - MAX_COMMENT_LINE), index + 1);
  return /^\s*(?:\*|\/\/|#) /.test(before.slice(before.lastIndexOf('\n') + 1));
}

export async function findSecretsInText(text: string, kind: TextKind): Promise<SecretOnLine[]> {
  const shaped = [...matchShapes(text), ...(await loadSecretlint())(text)].map(
    (match): Found => ({ ...match, certainty: 'confirmed' }),
  );
  let [line, counted] = [1, 0];
  const found = withoutOverlaps(
    kind === 'library'
      ? shaped.filter(({ rule, index }) => !SEEN_IN_DOCS.test(rule) && !isInComment(text, index))
      : [
          ...(kind === 'settings' ? settingsIn(text) : []),
          ...shaped,
          ...literalsIn(text),
          ...loginPairsIn(text),
          ...passwordsInCalls(text),
          ...keysNearNames(text, kind === 'code').map((match): Found => ({ ...match, certainty: 'possible' })),
        ],
  );
  return found.map(({ index, ...secret }) => {
    line += text.slice(counted, index).split('\n').length - 1;
    counted = index;
    return { ...secret, line };
  });
}
