/** What a name and a value are, on their own: the tests that every secret rule shares. */

/** `${VAR}`, `${env:VAR}`, `$VAR`, `%VAR%`, `$(command)` and `{{ template }}`. */
const VARIABLE =
  /\$\{[^{}]*\}|\$\([\w/][^()]*\)|\$?\{\{[^{}]*\}\}|\{(?:env|file):[^{}]+\}|(?<![^\s:=/"'@_-])(?:\$(?:env:)?[A-Z_][A-Z\d_]+|%[A-Z_]{3}\w*%)(?![^\s:/\\"'@.,;-])/g;
/** To OpenSSL, `pass:word` is the password itself, so an address in that store needs a slash. */
const STORE_ADDRESS =
  /^(?:op:\/\/|vault:|ref\+\w+:\/\/|(?:secrets?|keychain|keyring|pass(?=:.*\/)|sm|ssm|infisical|doppler):\/?\/?[\w./-]+$|arn:aws[\w-]*:(?:secretsmanager|ssm|kms):|@Microsoft\.KeyVault\(|projects\/[^/]+\/(?:secrets|locations)\/|alias\/[\w/-]+$)/i;
/** Compose doubles the `$` of what the shell is to expand, and a substitution may be cut short at its first space. */
const OTHER_REFERENCE =
  /^(?:\$\$?(?:[a-z_]+$|\(|\{)|\$\$[A-Z][A-Z\d]*_\w+$|%\(\w+\)s$|(?:env|file):\S+$|process\.env\b|os\.environ\b|`.*`$)/;
const PATH =
  /^(?:(?:~|\.\.?|[A-Za-z]:|%[dt])[/\\]|\/(?:[a-z]+|Users|Library|Applications|Volumes)\/[\w.@ /-]*$)|^[\w./\\ -]+\.(?:json|pem|key|p8|p12|txt|ya?ml|env)$/;

const STAND_IN_WORD =
  /(?:^|[^a-z])(?:your|my|example|sample|placeholder|dummy|fake|mock|insert|enter|paste|put|replace|change|here|todo|tbd|redacted|removed|hidden|masked|optional|required|unused|not[-_ ]?(?:needed|set|used))(?![a-z])/;
const STAND_IN_RUN =
  /your_?[a-z]{0,40}(?:key|token|secret|pass)|example|placeholder|change_?(?:me|it)|replace_?me|(?<![a-z\d])x{4}|x{6}|\*{3}|\.{3}|…|•|0{12}|abcdefgh|1234567890/i;
/** A value made only of these words names the thing that belongs there. */
const NAMING_WORD =
  /^(?:a|the|api|apikey|access|auth|app|bot|bearer|client|db|personal|private|user|secret|token|key|pat|pass|passwd|password|pwd|value|string|some|test|demo|sk|x+|none|null|nil|undefined|empty|true|false|yes|no|on|off|(?:en|dis)abled|n|0|1)$/;

const SAMPLE_LENGTH = 8192;

/** A very long value is judged by its two ends. Over megabytes, a pattern with a repeated group overflows the stack. */
export function sampleOf(value: string): string {
  return value.length > 2 * SAMPLE_LENGTH ? value.slice(0, SAMPLE_LENGTH) + value.slice(-SAMPLE_LENGTH) : value;
}

export function wordsOf(name: string): string[] {
  return name
    .replace(/([a-z\d])([A-Z])|([A-Z])([A-Z][a-z])/g, '$1$3 $2$4')
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean);
}

export function variablesIn(text: string): string[] {
  return text.match(VARIABLE) ?? [];
}

/** The text of `${VAR:-text}`, which is in the file although the rest is a reference. */
export function fallbacksIn(text: string): { name: string; value: string; index: number }[] {
  if (!text.includes('${')) return [];
  return [...text.matchAll(/\$\{(\w+):?[-=]([^{}]+)\}/g)].map(({ 0: whole, 1: name = '', 2: value = '', index }) => ({
    name,
    value,
    index: index + whole.lastIndexOf(value),
  }));
}

/** An address in a keychain or a managed secret store. */
export function isStoreAddress(value: string): boolean {
  return STORE_ADDRESS.test(value);
}

/** It says where the value is found at run time. */
export function isReference(value: string): boolean {
  return variablesIn(value).length > 0 || isStoreAddress(value) || OTHER_REFERENCE.test(value) || PATH.test(value);
}

/** It stands where a user is to put the value. */
export function isPlaceholder(written: string): boolean {
  const value = sampleOf(written);
  if (STAND_IN_RUN.test(value) || /^[\w-]*[<[{(].*[>\]})]$/s.test(value) || /^[^a-z\d]*$/i.test(value)) return true;
  // A long key holds short words such as "my" by chance.
  if (looksRandom(value)) return false;
  const isVariableName = /^_*[A-Z][A-Z\d]*(?:[_-]+[A-Z][A-Z\d]*)+_*$/.test(value);
  const isOtherScript = /[\p{Script=Han}\p{Script=Hangul}\p{Script=Hiragana}\p{Script=Katakana}]/u.test(value);
  const words = wordsOf(value);
  const isWorded = words.every((word) => /^[a-z]+$/.test(word));
  return (
    isVariableName ||
    isOtherScript ||
    (isWorded && STAND_IN_WORD.test(words.join(' '))) ||
    words.includes('your') ||
    words.every((word) => NAMING_WORD.test(word))
  );
}

/** People also choose real passwords such as `my-orders-signing-secret`. */
export function mayBeChosen(placeholder: string): boolean {
  const [first, ...rest] = wordsOf(placeholder);
  return first === 'my' && /^[\w-]+$/.test(placeholder) && !isPlaceholder(rest.join('-'));
}

/** Whether it holds a UUID, or a long run in which letters, capitals and digits alternate as they do in no word. */
export function looksRandom(written: string): boolean {
  const value = sampleOf(written);
  if (/[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i.test(value)) return true;
  return (value.match(/[\w+/-]{16,}/g) ?? []).some((run) => {
    const pieces = run.match(/[A-Z]?[a-z]+|[A-Z]+|\d+/g) ?? [];
    const joints = pieces.length - run.split(/[_+/-]+/).length;
    const isMixedCase = /[a-z]/.test(run) && /[A-Z]/.test(run);
    return joints >= 4 && pieces.join('').length / pieces.length < (isMixedCase ? 3 : 4.2);
  });
}

export function isSentence(value: string): boolean {
  return /^\S+(?: \S+){2,}$/.test(sampleOf(value)) && !looksRandom(value);
}

/** Whether a person could have chosen it as the name of a folder, a service or a tool. */
export function couldBeName(text: string): boolean {
  const isWorded = (part: string): boolean =>
    part.length <= 8 ||
    (part.length <= 64 && /^[a-z]+\d{0,4}$/i.test(part) && wordsOf(part).every((word) => word.length <= 20));
  return text.length <= 255 && text.split(/[\W_]+/).every(isWorded) && !looksRandom(text);
}

const PASSWORD =
  /^(?:[a-z]*(?:password|passwd|passphrase)|(?:require|db|admin|root|user|bind|(?:src|dest)?(?:store|key))?pass|(?:bind|root|db)?pwd?)$/;
const CREDENTIAL =
  /^(?:[a-z]*(?:token|secret|apikey|accesskey|secretkey|privatekey)|pat|authorization|cookie|bearer|jwt)$/;
const KEY_KIND =
  /^(?:api|access|secret|private|signing|encryption|licen[cs]e|master|admin|service|role|app|application|subscription|auth|account|hmac|jwt|webhook|cipher|aes|crypto|shared)$/;
const NOT_A_CREDENTIAL =
  /^(?:public|pub|publishable|anon|site|page|next|continuation|progress|cancel|cancellation|max|min|num|per|eos|bos|pad|sort|cache|partition|idempotency|gpg|no|use|has|is|require|allow|enable|disable|skip|show|hashed)$/;
const ABOUT_A_CREDENTIAL =
  /^(?:ids?|file|path|dir|url|uri|endpoint|name|names|type|arn|ref|var|env|hash|sha\d*|digest|fingerprint|checksum|address|version|prefix|mode|method|helper|command|cmd)$/;

/** A list or a block of this name holds the credentials themselves, one for each client. */
export const CREDENTIAL_SET =
  /(?:(?:api|access)[_-]?keys|passwords|auth[_-]?users|(?:api|auth|bearer|static)[_-]?tokens)$/i;

export function isAboutCredential(name: string): boolean {
  return /^(?:created|expires|updated)/.test(name) || ABOUT_A_CREDENTIAL.test(wordsOf(name).at(-1) ?? '');
}

/**
 * - `password`: any literal is a secret.
 * - `credential`: a literal is one unless it is very short.
 * - `hint`: only a random-looking literal is one.
 */
export function kindOfName(name: string): 'password' | 'credential' | 'hint' | undefined {
  if (name === 'PWD' || name === 'OLDPWD' || name.length > 100) return undefined;
  const words = wordsOf(name).filter((word) => !/^(?:\d+|value|base64|b64)$/.test(word));
  const [last = '', before = ''] = words.toReversed();
  if (NOT_A_CREDENTIAL.test(before) || ABOUT_A_CREDENTIAL.test(last)) return undefined;
  if (PASSWORD.test(last)) return 'password';
  if (CREDENTIAL.test(last) || (last === 'key' && KEY_KIND.test(before))) return 'credential';
  const isHint = (word: string): boolean =>
    PASSWORD.test(word) || CREDENTIAL.test(word) || /^(?:keys?|auth|credentials?|secrets)$/.test(word);
  return words.some(isHint) || CREDENTIAL_SET.test(name) ? 'hint' : undefined;
}

/** For names alone, as in a process's environment: `GITHUB_TOKEN` and `STRIPE_KEY`, but not `TOKEN_URL`. */
export function namesCredential(name: string): boolean {
  const kind = kindOfName(name);
  return kind === 'hint' ? /[_-]KEY$|CREDENTIALS?$/.test(name) : kind !== undefined;
}

/** A name that every rule above knows holds one of these. One search for them rules most texts out. */
export const NAME_CUE = /token|secret|pass|pw|key|auth|cred|cookie|bearer|jwt|pat(?![a-gi-su-z])/i;
const SECRET_WORD = /token$|secret|passw|passphrase|pwd$|credential|cookie|bearer/;
/** `secretName` and `tokenAudience` say something about a secret, and hold none. A Vault `secret_id` is one. */
const DESCRIBES_A_SECRET = /^(?:audience|issuer|lifetime|ttl|expiry|length|count|limit|scopes?)$/;

/** Wider than `namesCredential`, for where a miss would leak: `SECRET_KEY_BASE`, `apiKeys` and a bare `key` count. */
export function isSecretName(name: string): boolean {
  if (!NAME_CUE.test(name) || name.length > 100) return false;
  if (namesCredential(name)) return true;
  const words = wordsOf(name);
  const [last = '', before = ''] = words.toReversed();
  const isAbout = DESCRIBES_A_SECRET.test(last) || (ABOUT_A_CREDENTIAL.test(last) && last !== 'id');
  if (isAbout || NOT_A_CREDENTIAL.test(before) || /^(?:OLD)?PWD$/.test(name)) return false;
  const isKey = last === 'key' || /(?:api|access|private|signing)keys$/.test(before + last);
  return isKey || words.some((word) => SECRET_WORD.test(word));
}

/** A header that an anonymous request must go without. */
export function isCredentialHeader(name: string): boolean {
  return isSecretName(name) || wordsOf(name).some((word) => /^(?:auth|authentication|jwt)$/.test(word));
}

/** Some hosted servers take their key as a path segment. */
export function looksLikeKey(segment: string): boolean {
  return segment.length >= 20 && /\d/.test(segment) && /[a-z]/i.test(segment) && /[a-z\d]{12}/i.test(segment);
}

const PUBLIC_VALUE =
  /^(?:ids?|uuid|guid|sha\d*|hash|digest|checksum|integrity|commit|rev|ref|version|tenant|project|org|organization|workspace|account|team|profile|public|pub|publishable|anon|fingerprint|address|name|path|dir|cwd|model|image|sid)$/;

/** An id or a hash looks random too, and its name says so. */
export function namesPublicValue(name: string): boolean {
  // A vendor's header may hold its key under any name, as `x-honeycomb-team` does.
  if (/^x-/i.test(name)) return /(?:id|version|sha\d*|hash|digest|checksum)$/i.test(name);
  return wordsOf(name).some((word) => PUBLIC_VALUE.test(word));
}
