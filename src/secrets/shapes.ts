/** Secrets that their own form gives away. Nothing here loads a library, and all of it runs in linear time. */
import {
  CREDENTIAL_SET,
  isPlaceholder,
  isReference,
  isSentence,
  kindOfName,
  looksRandom,
  mayBeChosen,
  sampleOf,
} from './literals.ts';
import { isPasswordHash, isVersion, namesStoredSecret, schemeOf } from './look-alikes.ts';
import { isLoginPassword, LOGIN_NAME, loginsIn, passwordOfLogin } from './shell-lines.ts';

export interface Match {
  rule: string;
  /** For redaction and comparison only. It goes into no message. */
  value: string;
  index: number;
}

interface Shape {
  rule: string;
  /** Text that every match holds. One search for all the cues rules most texts out. */
  cue: string;
  /** The secret is the first group, or else the whole match. */
  pattern: RegExp;
  isReal?: (value: string) => boolean;
  /** The cue is the start of the secret itself. */
  isPrefixed?: boolean;
}

function token(rule: string, cue: string, rest: string, isReal?: Shape['isReal']): Shape {
  const pattern = new RegExp(`(?<![\\w-])(?:${cue})${rest}(?![A-Za-z\\d])`, 'g');
  return { rule, cue, pattern, isReal, isPrefixed: true };
}

function isWrittenOut(password: string): boolean {
  return !isReference(password) && !isPasswordHash(password) && !/^%[sdv]$/.test(password);
}

const NETRC_WORD = '[^\\s"\'`\\\\]{1,200}';
/** Also as `printf` writes a line break. */
const NETRC_GAP = String.raw`(?:\s|\\[nt]){1,40}`;

// Not `{60,}`: V8 keeps a stack entry for each character of such a run, and overflows on megabytes.
const SHAPES: Shape[] = [
  token('GitHub token', 'gh[pousr]_', '[A-Za-z\\d]{36,255}'),
  token('GitHub token', 'github_pat_', '\\w{50,255}'),
  token('GitLab token', 'glpat-', '[\\w.-]{20,255}'),
  token('Slack token', 'xox[abeprs]-', '\\d[A-Za-z\\d-]{18,255}'),
  token('Anthropic key', 'sk-ant-', '[\\w-]{32,255}'),
  token('sk- API key', 'sk-', '[\\w-]{20,255}', looksRandom),
  token('Stripe key', '[sr]k_live_', '[A-Za-z\\d]{16,255}'),
  token('npm token', 'npm_', '[A-Za-z\\d]{36}'),
  token('AWS access key', 'A[KS]IA', '[A-Z\\d]{16}'),
  token('Google API key', 'AIza', '[\\w-]{35}'),
  token('Google client secret', 'GOCSPX-', '[\\w-]{28}'),
  token('Hugging Face token', 'hf_', '[A-Za-z]{34}'),
  token('Supabase token', 'sbp_', '[\\da-f]{40}'),
  token('JSON Web Token', 'eyJ', '[\\w-]{8,2000}\\.eyJ[\\w-]{8,8000}\\.[\\w-]{16,2000}'),
  {
    rule: 'private key',
    cue: 'PRIVATE KEY',
    pattern: /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){0,40}([A-Za-z\d+/]{60}[A-Za-z\d+/]*)/g,
  },
  {
    rule: 'bearer token',
    cue: 'earer ',
    pattern: /\b[Bb]earer +([\w.~+/-]{16}[\w.~+/-]*=*)/g,
    isReal: looksRandom,
  },
  {
    rule: 'Basic credential',
    cue: 'Basic ',
    pattern: /\bBasic +([A-Za-z\d+/]{8}[A-Za-z\d+/]*=*)/g,
    isReal(value) {
      const password = /^[ -9;-~]*:([ -~]+)$/.exec(Buffer.from(value, 'base64').toString('latin1'))?.[1];
      return password !== undefined && !isPlaceholder(password);
    },
  },
  {
    rule: 'password in a URL',
    cue: '://[^\\s/@:"]{0,200}:[^\\s/@"]{1,200}@',
    pattern: /:\/\/[^\s/@:"'`]{0,200}:([^\s/"'`]{1,200})@[\w[$<{]/g,
    isReal: isWrittenOut,
  },
  {
    rule: 'password in a URL',
    cue: '@tcp\\(',
    pattern: /\w:([^\s:"'`]{1,200})@tcp\(/g,
    isReal: isWrittenOut,
  },
  {
    rule: 'password in a URL',
    cue: ':(?:thin|oci):',
    pattern: /:(?:thin|oci):[^\s/@:]{1,100}\/([^\s@]{1,200})@/g,
    isReal: isWrittenOut,
  },
  {
    rule: 'password in a URL',
    cue: ':\\d{4}/',
    pattern: /(?<![^\s="'])\w{1,100}\/([^\s@/]{1,200})@(?:\/\/)?[\w.-]{1,200}:\d{4}\/\w/g,
    isReal: isWrittenOut,
  },
  {
    rule: 'password for a login',
    cue: 'chpasswd|--password-stdin',
    pattern:
      /\b(?:echo|printf) (?:-n )?["']?(?:[\w.-]{1,32}:)?([^\s"'|]{1,200})["']? ?\|[^|;&\n]{0,200}(?:chpasswd|--password-stdin)/g,
    isReal: isWrittenOut,
  },
  {
    rule: 'password in SQL',
    cue: "(?:PASSWORD|password| BY| by) '",
    pattern:
      /\b(?:(?:create|alter) (?:user|role)\s[^;]{1,200}?\bpassword|identified (?:with \w{1,40} )?by) '([^\s']{1,200})'/gi,
    isReal: (value) => isWrittenOut(value) && !/^%[LI]$/.test(value),
  },
  {
    rule: 'password in a login file',
    cue: 'machine\\s',
    pattern: new RegExp(
      ['machine', NETRC_WORD, 'login', NETRC_WORD, 'password', `(${NETRC_WORD})`].join(NETRC_GAP),
      'g',
    ),
    isReal: isWrittenOut,
  },
  {
    rule: 'password in a login file',
    cue: ':[56]432:',
    pattern: /[a-z\d*]:[56]432:[\w*-]{1,63}:[\w*.@-]{1,63}:([^\s"'`\\]{1,200})/g,
    isReal: isWrittenOut,
  },
];

export const TOKEN_PREFIXES = SHAPES.filter(({ isPrefixed }) => isPrefixed).map(({ cue }) => cue);
const ANY_CUE = new RegExp([...SHAPES.map(({ cue }) => cue), 'curl'].join('|'));

export function matchShapes(text: string): Match[] {
  if (!ANY_CUE.test(text)) return [];
  const matches = SHAPES.flatMap(({ rule, pattern, isReal }) =>
    [...text.matchAll(pattern)]
      .map(({ 0: whole, 1: value = whole, index }) => ({ rule, value, index: index + whole.lastIndexOf(value) }))
      .filter(({ value }) => !isPlaceholder(value) && (isReal?.(value) ?? true)),
  );
  return withoutOverlaps([...matches, ...loginsIn(text).map((login) => ({ ...login, rule: 'password for curl' }))]);
}

/** Several rules may match one secret; the first of them names it. */
export function withoutOverlaps<Found extends Match>(matches: Found[]): Found[] {
  let end = 0;
  return matches
    .toSorted((a, b) => a.index - b.index)
    .filter(({ index, value }) => {
      if (index < end) return false;
      end = index + value.length;
      return true;
    });
}

export type Certainty = 'confirmed' | 'possible';

/** Whether a value is a secret, going by the name that it is stored under. */
export function certaintyUnder(name: string, written: string): Certainty | undefined {
  if (name === LOGIN_NAME) return isLoginPassword(passwordOfLogin(written)) ? 'confirmed' : undefined;
  const kind = kindOfName(name);
  const value = sampleOf(withoutScheme(written));
  if (kind && kind !== 'hint' && isPlaceholder(value) && mayBeChosen(value)) return 'possible';
  if (!kind || isReference(value) || isPlaceholder(value) || /^[a-z][\w+.-]*:\/\//i.test(value)) return undefined;
  if (isPasswordHash(value) || isVersion(value)) return undefined;
  const scheme = schemeOf(value);
  // `LDAP_ADMIN_PASSWORD=ldap` may be just what it says.
  if (scheme) return kind === 'password' && scheme !== kind ? 'possible' : undefined;
  if (kind === 'password') return isSentence(value) ? 'possible' : 'confirmed';
  if (kind === 'hint') return certaintyUnderHint(name, value);
  if (isSentence(value) || /^\d{1,7}$/.test(value)) return undefined;
  // A health check sends a cookie of plain words, such as `session=readiness-probe`.
  if (/cookie$/i.test(name) && /^[a-z_-]+=[a-z_-]+$/.test(value)) return 'possible';
  const isStoredName = namesStoredSecret(name, value);
  if (isStoredName) return isStoredName === 'yes' ? undefined : 'possible';
  return value.length >= (/\d/.test(value) ? 6 : 12) ? 'confirmed' : 'possible';
}

function certaintyUnderHint(name: string, value: string): Certainty | undefined {
  const isLogin = /(?:auth|credentials?)$/i.test(name);
  const [, separator] = (isLogin && /^[\w.@-]+([:/])(?=\S*\d)(?=\S*[a-z])[^\s/]{6,}$/i.exec(value)) || [];
  if (separator === ':' || (looksRandom(value) && !/\s/.test(value))) return 'confirmed';
  // `user/password` is also how a stored secret is named within its namespace.
  if (separator && !/^[a-z\d-]+\/[a-z\d]+(?:[.-][a-z\d]+)+$/.test(value)) return 'possible';
  if (
    isLogin &&
    /^(?=[A-Za-z\d]{8,64}$)(?!(?:oauth|auth0|aws|sig|x509|[her]s\d)\w*$)(?=.*\d)(?=.*[a-z].*[a-z])/i.test(value)
  )
    return 'possible';
  const chosen = CREDENTIAL_SET.test(name) ? /^\S{10,}$/ : /keys?$/i.test(name) ? /^[a-z\d]{10,}$/i : undefined;
  return chosen?.test(value) && /\d/.test(value) && /[a-z]/i.test(value) ? 'possible' : undefined;
}

/** Without the user or the scheme that stands before it. */
export function secretPartOf(name: string, written: string): string {
  return name === LOGIN_NAME ? passwordOfLogin(written) : withoutScheme(written);
}

export function withoutScheme(value: string): string {
  return value.trim().replace(/^(?:bearer|basic|token|apikey)(?: +|$)/i, '');
}

const FIELD_CUE =
  '(?:[Tt]oken|TOKEN|[Ss]ecret|SECRET|[Pp]assw(?:or)?d|PASSWORD|[Kk]ey|KEY|uthorization|ookie)\\\\?["=]';
const LINE_CUE = new RegExp(`${ANY_CUE.source}|${FIELD_CUE}`);
const NAMED_IN_LINE = /(?<![\w.-])([\w.-]{3,64})(?:\\?": ?\\?"([^"\\]{1,4000})|=([^\s"'\\&,;]{1,4000}))/g;

/** The rule that finds a confirmed secret in a raw log line, if any. A line without a cue costs one search. */
export function secretInLine(line: string): string | undefined {
  if (!LINE_CUE.test(line)) return undefined;
  const [match] = matchShapes(line);
  if (match) return match.rule;
  for (const [, name = '', quoted, bare = ''] of line.matchAll(NAMED_IN_LINE)) {
    if (quoted?.includes('=') && secretInLine(quoted)) return NAMED_RULE;
    // Logs are full of keys and tokens that open nothing, so a mere hint in the name is not enough here.
    if (isCredentialField(name) && certaintyUnder(name, quoted ?? bare) === 'confirmed') return NAMED_RULE;
  }
  return undefined;
}

export const NAMED_RULE = 'literal under a secret name';

const MAX_REMEMBERED_NAMES = 2000;
const credentialFields = new Map<string, boolean>();

function isCredentialField(name: string): boolean {
  let known = credentialFields.get(name);
  if (known === undefined) {
    known = (kindOfName(name) ?? 'hint') !== 'hint';
    if (credentialFields.size < MAX_REMEMBERED_NAMES) credentialFields.set(name, known);
  }
  return known;
}
