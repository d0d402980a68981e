/** What stands where a secret could, and is none: a password's hash, a scheme, a version, or the name of a stored secret. */
import { looksRandom, wordsOf } from './literals.ts';

const HASH_FORMATS = [
  // crypt(3) and PHC strings. Compose doubles each dollar sign.
  String.raw`\$\$?(?:[1567y]|2[abxy]?|gy|apr1|sha1|argon2(?:i|d|id)|(?:pbkdf2|bcrypt|scrypt)[\w-]{0,12})\$[\w./+=,$-]{24}`,
  // LDAP and Spring Security. After `{noop}` and `{PLAIN}` comes the password itself.
  String.raw`\{(?:S?SHA\d{0,3}|S?MD5|CRYPT|bcrypt|scrypt|argon2|pbkdf2)[\w@-]{0,30}\}[\w./+=$]{20}`,
  // Django, Werkzeug and Jupyter.
  String.raw`(?:pbkdf2|scrypt|argon2|bcrypt|sha(?:1|256|512))(?:_sha\d{1,3})?[$:][\w./+=,$:-]{32}`,
  // PostgreSQL, then MySQL.
  String.raw`SCRAM-SHA-\d{1,3}\$`,
  String.raw`md5[\da-f]{32}$`,
  String.raw`\*[\dA-F]{40}$`,
];
/** Also after a user's name, as in an htpasswd file. */
const PASSWORD_HASH = new RegExp(String.raw`^(?:[\w.@-]{1,100}:)?(?:${HASH_FORMATS.join('|')})`, 'i');

export function isPasswordHash(value: string): boolean {
  return PASSWORD_HASH.test(value);
}

/** How a credential is sent, got or granted. Each is written in lower case, without separators. */
const SCHEMES = new Set(
  [
    'basic bearer digest negotiate ntlm kerberos dpop mtls hmac aws4hmacsha256 sigv4 awssigv4 bearertoken basicauth',
    'oauth oauth1 oauth2 oauth20 oauth21 oidc openidconnect saml saml2 ldap jwt opaque x509',
    'clientcredentials authorizationcode devicecode refreshtoken tokenexchange passthrough',
    'clientsecretbasic clientsecretpost clientsecretjwt privatekeyjwt authorization header query cookie read write',
    'hs256 hs384 hs512 rs256 rs384 rs512 es256 es384 ps256 eddsa ed25519',
  ].flatMap((line) => line.split(' ')),
);

const PASSWORD_SCHEME = /^(?:bcrypt|scrypt|argon2(?:id)?|pbkdf2(?:sha256)?|scramsha(?:1|256|512))$/;

/** What the value is a scheme of, if it is one. */
export function schemeOf(value: string): 'password' | 'credential' | undefined {
  const word = value.length <= 24 ? value.toLowerCase().replace(/[\s._-]/g, '') : '';
  if (PASSWORD_SCHEME.test(word)) return 'password';
  return SCHEMES.has(word) ? 'credential' : undefined;
}

/** Three short numbers, so that a date is none. */
const VERSION = /^[~^<>=v]{0,2}\d{1,2}\.\d{1,3}\.\d{1,3}(?:-(?:alpha|beta|rc)[.\d]{0,4})?$/;
/** The identifier of an algorithm or a key's type. */
const OID = /^[12](?:\.\d{1,6}){4,12}$/;

/** As a list of dependencies gives one to a package named `cookie` or `jsonwebtoken`. */
export function isVersion(value: string): boolean {
  return VERSION.test(value) || OID.test(value);
}

const OBJECT_NAME = /^[a-z]+\d{0,2}(?:[._-](?:[a-z]+\d{0,2}|\d{1,2})){0,12}$/;
const PATH_IN_STORE = /^\/?[a-z-]{1,30}(?:\/[a-z_-]{1,40}\d{0,2}){1,6}(?:[#:][a-z_-]{1,40})?$/i;
/** As people choose a password: `winter_26`, `Blue/Moon42`. */
const ENDS_AS_CHOSEN = /^[a-z]+[._-]\d+$|^[A-Z][^/]*\/[^/]*\d$/;
/** A `resetPasswordSecret` signs the links that reset one. */
const SIGNS = /\b(?:reset|forgot|jwt|signing|hash|encryption)\b/;
/** As Helm charts and operators name the Secret that holds a value, word by word. A `clientSecret` holds it itself. */
const NAMES_STORED = /(?:^| )(?:password|credentials?|creds|tls|ssl|pull|cert|ca|api key) secret(?: key)?$/;
const MAY_NAME_STORED = /(?:token|auth|key|registry) ?secret$/;
const ENDS_AS_STORED = /[._-](?:secrets?|credentials?|creds|tls|certs?)$/;
/** As `secretKey: postgres-password` names one value of such a Secret. */
const KEY_IN_SECRET = /^[a-z]{1,30}[._-](?:[a-z]{1,30}[._-])?(?:password|token|ur[il])$/;
/** What Podman and BuildKit take: a stored secret's name, and where to put it. */
const SECRET_MOUNT = /^(?:[\w.-]+,)?(?:(?:type|target|source|src|env|[ug]?id|mode)=[\w./~-]+(?:,|$)){1,8}$/;

/** Whether a value under this name tells which stored secret is meant. `maybe`: it could be a chosen secret too. */
export function namesStoredSecret(name: string, value: string): 'yes' | 'maybe' | undefined {
  if (!/secret/i.test(name) || value.length > 253) return undefined;
  if (/^(?:--)?secret$/i.test(name) && SECRET_MOUNT.test(value)) return 'yes';
  if (looksRandom(value)) return undefined;
  const words = wordsOf(name).join(' ');
  // A variable such as `PASSWORD_SECRET` may hold a pepper.
  const isSure = NAMES_STORED.test(words) && /[a-z]/.test(name) && !SIGNS.test(words) && !ENDS_AS_CHOSEN.test(value);
  if (words.endsWith('secret') && PATH_IN_STORE.test(value)) return isSure ? 'yes' : 'maybe';
  const hasParts = /[._-]/.test(value);
  if (OBJECT_NAME.test(value)) {
    if (words.startsWith('existing')) return 'yes';
    if (hasParts && NAMES_STORED.test(words)) return isSure ? 'yes' : 'maybe';
    if (hasParts && (MAY_NAME_STORED.test(words) || (words === 'secret' && ENDS_AS_STORED.test(value)))) return 'maybe';
  }
  return /secret ?key$/.test(words) && KEY_IN_SECRET.test(value) ? 'maybe' : undefined;
}

/** The keys beside which `secretKey` says which value of a stored secret is meant. */
export const BESIDE_KEY_IN_SECRET = /\b(?:remoteRef|secretName)\b/;

export function isObjectName(value: string): boolean {
  return value.length <= 253 && OBJECT_NAME.test(value.toLowerCase()) && !looksRandom(value);
}

const ENGINE_COMMANDS = ['run', 'create', 'build', 'bud'];
/** A client config keeps the program apart from its `args`. */
const BEFORE_ENGINE_COMMAND =
  /(?:podman|docker|nerdctl|buildah)(?:-remote|\.exe)?$|^(?:container|service|buildx|args)$/;
const WORD = /(?:"[^"\n]*"|'[^'\n]*'|[^\s"',[\]\\])+/g;
const ENGINE_SWITCH = /^(?:-[ditqP]+|--(?:rm|init|interactive|tty|detach|quiet|read-only|privileged|replace))$/;

/**
 * Whether a `--secret` after these words is the option of Podman or Docker, which takes a stored secret's name.
 * After the image, it is the server's own.
 */
function isEngineOption(before: string[]): boolean {
  const start = Math.max(...ENGINE_COMMANDS.map((command) => before.lastIndexOf(command)));
  if (start < 0 || !BEFORE_ENGINE_COMMAND.test(before[start - 1] ?? 'args')) return false;
  const takesValue = (word = ''): boolean => /^-[\w-]+$/.test(word) && !ENGINE_SWITCH.test(word);
  return before.slice(start + 1).every((word, index) => word.startsWith('-') || takesValue(before[start + index]));
}

/** The name of a stored secret, if this word of a command gives one to `--secret`. */
export function storedNameAt(words: string[], index: number): string | undefined {
  const [, joined] = /^--secret=(.*)/.exec(words[index] ?? '') ?? [];
  const option = joined === undefined ? index - 1 : index;
  const isOption = joined !== undefined || words[option] === '--secret';
  return isOption && isEngineOption(words.slice(Math.max(0, option - 200), option))
    ? (joined ?? words[index])
    : undefined;
}

/** As `isEngineOption`, for the text before it: a shell line, or a list in JSON or YAML. */
export function isEngineOptionAt(text: string, index: number): boolean {
  const before = text.slice(Math.max(0, index - 2000), index);
  const command = [...before.matchAll(/(?<![\w/.-])(run|create|build|bud)["']?(?=[\s,])/g)].at(-1);
  if (!command) return false;
  const program =
    before
      .slice(0, command.index)
      .match(/\w[\w.-]*/g)
      ?.at(-1) ?? '';
  const options = (before.slice(command.index + command[0].length).match(WORD) ?? [])
    .map((word) => word.replace(/["']/g, ''))
    // The marks of a list or a comment are no words.
    .filter((word) => /\w/.test(word));
  return isEngineOption([program, command[1] ?? '', ...options]);
}
