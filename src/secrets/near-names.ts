/** The last rule over a file: whatever its syntax, a key-like word that follows a secret name on the same line. */
import { isPlaceholder, kindOfName, looksRandom, NAME_CUE } from './literals.ts';
import type { Match } from './shapes.ts';

const NEAR_RULE = 'key-like word after a secret name';

const REACH = 100;
const WORD = /[A-Za-z_][\w-]{2,100}/g;
const CANDIDATE = /(?<![\w./$@\\-])[A-Za-z\d][\w!@#%^*+-]{7,200}(?![\w.(/:@\\-])/g;
/** Digits that belong to the name of a format, an algorithm or a service. */
const NUMBERED_TERM =
  /(?:sha|base|utf|oauth|pbkdf|aes|int|float|md|argon|pkcs|ipv|http|auth|ed|rsa|tls|win|ec|[hrep]s|ext|hmac|crc|iso|rfc)[-_]?\d+|[vs]\d(?!\d)|x509|x5[tcu](?:#s256)?|k8s|[23]fa|i18n|p12/gi;
/** In code, a bare word is a variable. */
const OPENS_LITERAL = /(?:["'`>]|:[-=]|;\w{1,20}=)$/;

const ABOUT_AN_ID = /checksum|hash|sha\d|digest|commit|id\b/i;

export function hasOwnDigit(word: string): boolean {
  return /\d/.test(word.replace(NUMBERED_TERM, ''));
}

/** `before` is its line up to there. A key in one letter case looks as a hash or an id does. */
export function isKeyLike(word: string, before = ''): boolean {
  if (word.length >= 20 && looksRandom(word) && !ABOUT_AN_ID.test(before)) return !isPlaceholder(word);
  return (
    hasOwnDigit(word) &&
    /[a-z]/.test(word) &&
    /[A-Z]/.test(word) &&
    !/passw|token|secret/i.test(word) &&
    !isPlaceholder(word)
  );
}

export function keysNearNames(text: string, isCode: boolean): (Match & { name: string })[] {
  if (!NAME_CUE.test(text)) return [];
  return [...text.matchAll(WORD)].flatMap(({ 0: name, index: at }) => {
    if (!NAME_CUE.test(name) || (kindOfName(name) ?? 'hint') === 'hint') return [];
    const start = at + name.length;
    const [rest = ''] = text.slice(start, start + 3 * REACH).split('\n', 1);
    const key = [...rest.matchAll(CANDIDATE)].find(({ 0: word, index }) => {
      const isLiteral = !isCode || OPENS_LITERAL.test(text.slice(Math.max(0, start + index - 22), start + index));
      return (
        index < REACH &&
        isLiteral &&
        isKeyLike(word, text.slice(Math.max(0, at - 20), start + index).replace(/.*\n/s, ''))
      );
    });
    return key ? [{ rule: NEAR_RULE, name, value: key[0], index: start + key.index }] : [];
  });
}
