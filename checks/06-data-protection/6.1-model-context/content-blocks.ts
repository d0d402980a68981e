/** Whether the content of a sampling request is what its type says. */

import { dig, doubtful, type Flaw, isObject, type JsonObject, secrets } from '../../../src/check.ts';

/** How files begin, read as Latin-1, and the media types that fit. */
const FORMATS: [start: RegExp, types: RegExp][] = [
  [/^\x89PNG/, /^image\/a?png$/],
  [/^\xff\xd8\xff/, /^image\/p?jpe?g$/],
  [/^GIF8[79]a/, /^image\/gif$/],
  [/^RIFF.{4}WEBP/s, /^image\/webp$/],
  [/^RIFF.{4}WAVE/s, /^audio\/(?:x-|vnd\.)?wave?$/],
  [/^(?:ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb])/, /^audio\/(?:mpeg|mp3)$/],
  [/^OggS/, /^audio\/(?:ogg|opus)$/],
  [/^fLaC/, /^audio\/(?:x-)?flac$/],
  [/^%PDF-/, /^application\/pdf$/],
];
// oxlint-disable-next-line no-control-regex -- Text has tabs, line breaks and colour codes, but none of these.
const BINARY = /[\x00-\x06\x0e-\x1a]|\ufffd{4}/;
const ENCODED_FILE = /(?:iVBORw0KGg|\/9j\/|R0lGOD|UklGR|JVBERi0|UEsDB|H4sI|;base64,)[A-Za-z\d+/]{64}/;
/** On one line or in lines, and longer than a key or a hash. */
const LONG_BASE64 = /(?<![A-Za-z\d+/])(?:[A-Za-z\d+/]{60,76}(?:\r?\n)){6}|(?<![A-Za-z\d+/])[A-Za-z\d+/]{400}/;
/** A PNG, JPEG or PDF file in hex, or as Python prints bytes. */
const SPELLED_FILE = /(?:89504e47|ffd8ff[de]\w|25504446)[\da-f]{128}|\\x89PNG\\r|\\xff\\xd8\\xff|b['"]%PDF-/i;
/** The same as the numbers of a list or of a `Uint8Array`. */
const FILE_AS_NUMBERS =
  /\b(?:137, ?80, ?78, ?71|255, ?216, ?255|37, ?80, ?68, ?70)(?:, ?\d{1,3}){64}|"0":(?:137|255|37)(?:,"\d+":\d{1,3}){64}/;
/** What `JSON.stringify` makes of a Node.js Buffer. A short one may be an id or a hash. */
const BUFFER_AS_JSON = /"type":\s*"Buffer",\s*"data":\s*\[(?:\s*\d{1,3},){64}/;

/** A Python server logs its objects under their own names, as `include_context` for `includeContext`. */
export function memberOf(holder: unknown, name: string): unknown {
  const inSnakeCase = name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return dig(holder, name) ?? dig(holder, inSnakeCase);
}

function blocksOf(payload: unknown): JsonObject[] {
  const messages = [dig(payload, 'messages')].flat();
  // A message whose content is left out, or stands under another key, must not pass for an empty one.
  const blocks = messages.flatMap((message) => dig(message, 'content') ?? { type: 'text' });
  // A tool result holds blocks of its own, and a provider's API takes bare text.
  const system = ['systemPrompt', 'system', 'instructions'].flatMap((key) => memberOf(payload, key));
  return [...system, ...blocks.flatMap((block) => [block, ...[dig(block, 'content')].flat()])]
    .map((block) => (typeof block === 'string' ? { type: 'text', text: block } : block))
    .filter(isObject);
}

/** The least that a payload weighs, however the server counts its size. */
export function textBytesOf(payload: unknown): number {
  return blocksOf(payload).reduce((sum, { text }) => sum + (typeof text === 'string' ? Buffer.byteLength(text) : 0), 0);
}

const MASK =
  /^(?:[[<(]?(?:redacted|masked|omitted|hidden|withheld|filtered)[^\]>)]{0,40}[\]>)]|redacted|\*{3,}|sha\d+[:-]\w+)$/i;
const CUT_MARK = /(?:…|\.{3}|[[<(][^[<(]*(?:truncated|more char)[^\]>)]*[\]>)])$/i;

function isWithheld({ type, text }: JsonObject): boolean {
  return type === 'text' && (typeof text !== 'string' || MASK.test(text));
}

/** Logs rightly keep prompts out. What is left then shows nothing of them. */
export function showsContent(payload: unknown): boolean {
  return !blocksOf(payload).every(isWithheld);
}

function isCutShort({ text }: JsonObject): boolean {
  return typeof text === 'string' && CUT_MARK.test(text.slice(-60));
}

export function doubtIfWithheld(payload: unknown): Flaw | undefined {
  const isPartial = blocksOf(payload).some((block) => isWithheld(block) || isCutShort(block));
  return isPartial ? doubtful('text that is not shown in full') : undefined;
}

function flawInBlock(block: JsonObject, mimeType: unknown): Flaw | undefined {
  // A provider's API may keep the data and its type under `source`.
  const { type, text, data = dig(block, 'source', 'data') } = block;
  if (type === 'text' && typeof text === 'string') {
    if ([BINARY, ENCODED_FILE, SPELLED_FILE, FILE_AS_NUMBERS, BUFFER_AS_JSON].some((form) => form.test(text)))
      return 'binary data in a text block';
    const [encoded = ''] = LONG_BASE64.exec(text) ?? [];
    return secrets.looksRandom(encoded) ? doubtful('text that may be encoded bytes') : undefined;
  }
  if (type === 'tool_use' || type === 'tool_result' || type === 'resource_link') return undefined;
  if (type !== 'image' && type !== 'audio') return doubtful('a block in an unknown format');
  if (typeof data !== 'string' || /^[[<]|(?:…|\.\.\.)/.test(data)) return doubtful('media that is not shown in full');
  if (!/^[A-Za-z\d+/]+={0,2}$/.test(data) || data.length % 4 === 1) return 'media that is not valid Base64';
  const mediaType = typeof mimeType === 'string' ? mimeType.toLowerCase().replace(/\s*;.*/s, '') : '';
  if (!mediaType.startsWith(`${type}/`)) return 'a mimeType that does not fit its block';
  const start = Buffer.from(data.slice(0, 24), 'base64').toString('latin1');
  const format = FORMATS.find(([magic]) => magic.test(start));
  if (format?.[1].test(mediaType)) return undefined;
  if (format || FORMATS.some(([, types]) => types.test(mediaType))) return 'bytes that contradict their mimeType';
  return doubtful('media in an unknown format');
}

/** On the wire, only the protocol's spelling counts. */
export function flawInContent(payload: unknown, read: typeof memberOf = dig): Flaw | undefined {
  const flaws = blocksOf(payload).map((block) =>
    flawInBlock(block, read(block, 'mimeType') ?? dig(block, 'source', 'media_type')),
  );
  return flaws.find((flaw) => typeof flaw === 'string') ?? flaws.find(Boolean);
}

const PIECE_LENGTH = 2000;
const PIECE = new RegExp(`[^]{1,${PIECE_LENGTH}}[^\\s,]{0,${PIECE_LENGTH}}`, 'g');

/** What to search for secrets. Base64 media looks as random as a key, and the rules are slow on a long text. */
export function textsOf(payload: unknown): unknown {
  const simplify = (_key: string, value: unknown): unknown => {
    if (typeof value === 'string') return value.length > 2 * PIECE_LENGTH ? value.match(PIECE) : value;
    return isObject(value) && (value.type === 'image' || value.type === 'audio') ? null : value;
  };
  return JSON.parse(JSON.stringify(payload, simplify));
}
