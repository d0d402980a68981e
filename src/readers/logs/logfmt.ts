import { type JsonObject, parseJson } from '../../model/json.ts';

const KEY = /[A-Za-z_@][\w.@/-]*=/y;
/** Some loggers put a comma after each pair, which is no part of its value. */
const SEPARATOR = /,?[ \t]*/y;
const BARE_VALUE = /\S*?(?=,?(?:\s|$))/y;
/** Anything else stays text: a long id would lose digits, and `007` its zeros. */
const TYPED = /^(?:true|false|null|-?(?:0|[1-9]\d{0,14})(?:\.\d{1,9})?)$/;

/** Where the match at this place ends, or -1. */
function endOf(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : -1;
}

function endOfQuoted(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at += text[at] === '\\' ? 2 : 1)
    if (text[at] === text[start]) return at + 1;
  return -1;
}

function endOfValue(text: string, start: number): number {
  const end = text[start] === '"' || text[start] === "'" ? endOfQuoted(text, start) : -1;
  // Go does not quote a word that starts with an apostrophe.
  return end >= 0 || text[start] === '"' ? end : endOf(BARE_VALUE, text, start);
}

function valueOf(written: string): unknown {
  // Go writes some escapes that JSON lacks, such as \x1b.
  if (written[0] === '"') return parseJson(written) ?? written.slice(1, -1);
  // As structlog writes text.
  if (written[0] === "'" && written.endsWith("'")) return written.slice(1, -1);
  return TYPED.test(written) || written[0] === '{' ? (parseJson(written) ?? written) : written;
}

/** Two or more `key=value` pairs, and nothing else. The parsers on npm would make a record of any sentence. */
export function parseLogfmt(text: string): JsonObject | undefined {
  const pairs: [string, unknown][] = [];
  for (let at = 0; at < text.length; ) {
    const start = endOf(KEY, text, at);
    if (start < 0) return undefined;
    const end = endOfValue(text, start);
    if (end < 0) return undefined;
    const key = text.slice(at, start - 1);
    // Two records have run together, and the second would cover the first.
    if (key === pairs[0]?.[0]) return undefined;
    pairs.push([key, valueOf(text.slice(start, end))]);
    at = endOf(SEPARATOR, text, end);
  }
  return pairs.length >= 2 ? Object.fromEntries(pairs) : undefined;
}
