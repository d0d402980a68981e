import { type JsonObject, parseJson } from '../../model/json.ts';

const KEY = /[A-Za-z_@][\w.@/-]*=/y;
const SPACE = /[ \t]*/y;
const BARE_VALUE = /\S*/y;
/** Anything else stays text: a long id would lose digits, and `007` its zeros. */
const TYPED = /^(?:true|false|null|-?(?:0|[1-9]\d{0,14})(?:\.\d{1,9})?)$/;

/** Where the match at this place ends, or -1. */
function endOf(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : -1;
}

function endOfQuoted(text: string, start: number): number {
  for (let at = start + 1; at < text.length; at += text[at] === '\\' ? 2 : 1) if (text[at] === '"') return at + 1;
  return -1;
}

function valueOf(written: string): unknown {
  // Go writes some escapes that JSON lacks, such as \x1b.
  if (written[0] === '"') return parseJson(written) ?? written.slice(1, -1);
  return TYPED.test(written) || written[0] === '{' ? (parseJson(written) ?? written) : written;
}

/** Two or more `key=value` pairs, and nothing else. The parsers on npm would make a record of any sentence. */
export function parseLogfmt(text: string): JsonObject | undefined {
  const pairs: [string, unknown][] = [];
  for (let at = 0; at < text.length; ) {
    const start = endOf(KEY, text, at);
    if (start < 0) return undefined;
    const end = text[start] === '"' ? endOfQuoted(text, start) : endOf(BARE_VALUE, text, start);
    if (end < 0) return undefined;
    const key = text.slice(at, start - 1);
    // Two records have run together, and the second would cover the first.
    if (key === pairs[0]?.[0]) return undefined;
    pairs.push([key, valueOf(text.slice(start, end))]);
    at = endOf(SPACE, text, end);
  }
  return pairs.length >= 2 ? Object.fromEntries(pairs) : undefined;
}
