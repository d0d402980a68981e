/**
 * What to hide in a text: all that the finder's rules match, and more. A finding must be sure, so the finder passes
 * over a token that is cut short or holds "example". Here a miss is a leak. Everything runs in linear time.
 */
import { PRODUCT } from '../model/product.ts';
import { assignedSpans, isPlain, looksLikePassword } from './assignments.ts';
import { namedSecretsIn, type Pair, randomWordsIn, type Secret } from './find.ts';
import { couldBeName, looksRandom, namesPublicValue } from './literals.ts';
import { SECRETLINT_PREFIXES } from './secretlint.ts';
import { matchShapes, TOKEN_PREFIXES } from './shapes.ts';
import { HIDDEN, type Span, spanOf } from './spans.ts';
import { writtenSecretsIn } from './written-values.ts';

/**
 * - `name`: a path, an address or an identifier. Only what its form gives away is hidden.
 * - `message`: our own sentence, which may quote anything. Values under a secret name are hidden too.
 * - `description`: a server's text that someone has to review. So is whatever only looks random.
 * - `echo`: a server's error or log. So is a plain word under a secret name.
 */
export type Wording = 'name' | 'message' | 'description' | 'echo';

interface Form {
  /** The secret is the first group, which ends the match, or else the whole match. */
  pattern: RegExp;
  isSecret?: (value: string, following: string) => boolean;
}

const PREFIX = [...TOKEN_PREFIXES, ...SECRETLINT_PREFIXES].join('|');
const STARTS_WITH_PREFIX = new RegExp(`^(?:${PREFIX})`);

/** `hf_download_model` and `npm_config_prefix` only start like tokens. */
function isToken(value: string, following: string): boolean {
  const rest = value.replace(STARTS_WITH_PREFIX, '');
  return following === '…' ? /[A-Z\d]/.test(rest.slice(1)) : rest.length >= 16 && !couldBeName(rest);
}

const FORMS: Form[] = [
  // A token may follow an escape, whose last character is a letter.
  {
    pattern: new RegExp(String.raw`(?:${PREFIX})(?<=(?:^|[^A-Za-z]|\\[nrt]|%\w\w)(?:${PREFIX}))[\w.-]*\w`, 'g'),
    isSecret: isToken,
  },
  { pattern: /(?:ops_)?eyJ(?<![A-Za-z]{2}eyJ)[\w+%-]{8}[\w+/%.-]*(?<!\.)=*/g },
  { pattern: /sk-[\w-]{20,90}T3BlbkFJ[\w-]*/g },
  { pattern: /hooks\.slack\.com\/services\/([\w/]+)/gi },
  {
    pattern: /\b(?:Bearer|Basic)(?: +|%20)([\w.~+/-]*[\w~+/-]=*)/gi,
    isSecret: (value, following) => (value.length >= 12 || following === '…') && /[\d._~+/-]./.test(value),
  },
  // The user of a URL, and a password that holds a slash or is cut short.
  { pattern: /:\\?\/\\?\/([^\s/"]+)(?=@)/g },
  { pattern: /%3A%2F%2F((?:(?!%2F|%40)[\w%.~!*-]){1,400})(?=%40)/gi },
  { pattern: /:\/\/([^\s/@:"]{0,200}:(?!\d+[/?#…])[^\s:@"]{1,200})(?=[@…])/g, isSecret: (value) => value[0] !== '[' },
  // Connection strings without a scheme: Go's, Oracle's, and a proxy's.
  { pattern: /\w:(?!\/\/)([^\s:"']{1,200})(?=@(?:tcp|unix)\()/g },
  { pattern: /:(?:thin|oci):[^\s/@:]{1,100}\/([^\s@]{1,200})(?=@)/g },
  { pattern: /\w:([^\s:/"']{1,200})(?=@(?!sha\d)[\w.-]{1,200}:\d{2,5}\b)/g },
  { pattern: /\w(?<!mailto):([^\s:/"']{1,200})(?=@[a-z][\w-]{0,62}\.[a-z])/gi, isSecret: looksLikePassword },
  { pattern: /\/bot(\d{6,12}:[\w-]{20,})/g },
  // The options of curl, mysql, redis-cli and docker, and SQL.
  { pattern: /\b(?:redis-cli[^\n]{0,100}? -a|docker login[^\n]{0,100}? -p) ["']?([^\s"']+)/g },
  { pattern: /\bIDENTIFIED BY '([^']+)/g },
  { pattern: /\s(?:-u ?|--user[ =])["']?[\w.@-]{1,100}:([^\s"']*[^\s"')])/g, isSecret: looksLikePassword },
  { pattern: /\bmysql[^\n]{0,100}? -p([^\s"']+)/g },
  { pattern: /[?&][\w.-]{1,64}=([^\s&"')]+)/g, isSecret: (value) => !value.startsWith(HIDDEN.slice(0, 4)) },
];
const FORM_CUE = new RegExp(
  `${PREFIX}|[@?&]|://|[Bb](?:earer|asic|EARER|ASIC)|hooks\\.|-u|mysql|%40|/bot|redis-cli|docker login|IDENTIFIED`,
);

function formSpans(text: string): Span[] {
  const spans = matchShapes(text).map(spanOf);
  if (!FORM_CUE.test(text)) return spans;
  for (const { pattern, isSecret } of FORMS) {
    for (const { 0: whole, 1: value = whole, index } of text.matchAll(pattern)) {
      const end = index + whole.length;
      if (isSecret?.(value, text.charAt(end)) ?? true) spans.push({ start: end - value.length, end });
    }
  }
  return spans;
}

const KEY_ARMOR = /-----(?:BEGIN|END) ?[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/;
const KEY_LINE = /[A-Za-z\d+/]{20}[A-Za-z\d+/=]*/g;

/** Its lines may carry a logger's prefix, and the start or the end of the block may be cut off. */
function privateKeySpans(text: string): Span[] {
  if (!text.includes('PRIVATE KEY')) return [];
  const armors = [...text.matchAll(new RegExp(KEY_ARMOR, 'g'))];
  return [undefined, ...armors].flatMap((armor, at): Span[] => {
    const next = armors[at];
    const [isOpened, isClosed] = [armor?.[0].includes('BEGIN'), next?.[0].includes('END')];
    if (!isOpened && !isClosed) return [];
    const [from, to] = [armor ? armor.index + armor[0].length : 0, next?.index ?? text.length];
    const body = text.slice(from, to);
    const lines = [...body.matchAll(KEY_LINE)].filter(([line]) => /[A-Z]/.test(line));
    const [first, last] = [lines[0], lines.at(-1)];
    if (isOpened && isClosed) return first ? [{ start: from, end: to }] : [];
    const spans = lines.map(({ 0: value, index }) => spanOf({ value, index: from + index }));
    // The last line of a key is often a short one.
    return isClosed && last ? [...spans, { start: from + last.index, end: to }] : spans;
  });
}

const ID_OR_DIGEST = new RegExp(
  String.raw`^${PRODUCT.name}|^(?:req|request|trace)[_-]|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$|^(?:[\da-f]{40}|[\da-f]{64}|sha\d+-.*)$`,
  'i',
);

function isBase64Key(word: string): boolean {
  return word.length >= 32 && /^[A-Za-z\d+][A-Za-z\d+/]*=*$/.test(word) && looksRandom(word);
}

/** Ids and digests stay: an operator needs them to find the server's own record. */
function randomSpans(text: string): Span[] {
  const words = [...text.matchAll(/[^\s"'`,;()[\]{}<>\\…]+/g)].filter(([word]) => word.length >= 20);
  return words.flatMap(({ 0: written, index }) => {
    const isUrl = written.includes('://');
    const before = text.slice(Math.max(0, index - 40), index);
    const label = /^[\w.-]+(?=[:=][^=])/.exec(written) ?? /(?<![\w.-])[\w.-]+(?=\W{1,4}$)/.exec(before);
    const isPublic =
      !isUrl && /[:=]/.test(before.slice(-4) + written.slice(0, 40)) && namesPublicValue(label?.[0] ?? '');
    if (isPublic) return [];
    const pieces = isUrl ? [written] : written.replace(/[.!?]$/, '').split(':');
    let from = 0;
    return pieces
      .flatMap((piece) => (isBase64Key(piece) ? [piece] : randomWordsIn(piece)))
      .filter((value) => !ID_OR_DIGEST.test(value))
      .map((value) => {
        from = written.indexOf(value, from) + value.length;
        return spanOf({ value, index: index + from - value.length });
      });
  });
}

/** Our lines start with a server's name or a setting's, which may be `onepassword` or `token`. */
function couldBeOurs({ value, index, certainty }: Secret & Pair, text: string): boolean {
  const isQuoted = /["'\\]/.test(text.charAt(index + value.length));
  return (/\s/.test(value) && !isQuoted) || (certainty === 'possible' && isPlain(value));
}

export function secretSpans(text: string, wording: Wording): Span[] {
  const byForm = [...formSpans(text), ...privateKeySpans(text)];
  if (wording === 'name') return byForm;
  const isEcho = wording === 'echo';
  const found = namedSecretsIn({ text })
    // In `secret://vault/orders` the name is a scheme.
    .filter(({ value, index }) => !value.includes(HIDDEN) && !text.startsWith('://', index - 1))
    .filter((secret) => isEcho || !couldBeOurs(secret, text));
  const random = wording === 'message' ? [] : randomSpans(text);
  const written = isEcho ? writtenSecretsIn(text, false) : [];
  return [...byForm, ...[...found, ...written].map(spanOf), ...assignedSpans(text, wording), ...random];
}
