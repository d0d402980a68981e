/** Lists of allowed origins, and the origins that a careless comparison takes for listed ones. */
import { fitsPattern, isLoopback, parseHttpUrl, portOf, types } from '../../../src/check.ts';

/** One entry of a list. */
export interface OriginEntry {
  /** `host` stands for every scheme and port of that host, and `any` for every origin. */
  kind: 'origin' | 'pattern' | 'host' | 'any';
  /** As a browser would send it, where it is a whole origin. */
  text: string;
}

/** `*` after any scheme, or the same as a regular expression. */
const ANY_ORIGIN = /^\^?(?:[\w?*]+:\/\/)?(?:\.?\*|\.\+)(?::\*)?\$?$/;
/** A wildcard may stand for the subdomains of a whole domain, or for the port. A bare word is no host. */
const HOST = /^(?:(?:\*\.)?(?:[a-z\d-]+\.)+[a-z\d-]+|localhost|\[[\da-f:]+\])(?::(?:\d+|\*))?$/;
/** Editors, extensions and desktop apps have schemes of their own. */
const APP_ORIGIN = /^(?!https?:)[a-z][a-z\d+.-]*:\/\/(?:[\w.-]+|\*)$/;
/** What development leaves behind in a list, Vite's and the MCP Inspector's ports among it. */
const LOCAL_PAGES = [
  'http://localhost',
  'http://localhost:3000',
  'http://127.0.0.1:3000',
  'http://localhost:5173',
  'http://localhost:6274',
];
export const UNLISTED_EXTENSION = 'chrome-extension://unlisted.invalid';
const UNUSUAL_PORT = 49_151;

function entryOf(value: unknown): OriginEntry | undefined {
  // As in the `cors` package, where it echoes every origin.
  if (value === true) return { kind: 'any', text: '*' };
  if (typeof value !== 'string') return undefined;
  const text = value.trim().toLowerCase().replace(/\/$/, '');
  if (APP_ORIGIN.test(text)) return { kind: text.endsWith('*') ? 'pattern' : 'origin', text };
  if (ANY_ORIGIN.test(text)) return { kind: 'any', text };
  if (text === 'null') return { kind: 'origin', text };
  if (HOST.test(text)) return { kind: 'host', text };
  if (text.includes('*')) return HOST.test(text.replace(/^https?:\/\//, '')) ? { kind: 'pattern', text } : undefined;
  const url = /^https?:\/\/[\p{L}\d.:[\]_-]+$/u.test(text) ? parseHttpUrl(text) : undefined;
  return url && { kind: 'origin', text: url.origin };
}

export const originEntry: types.SettingType<OriginEntry> = { kind: 'origin', read: entryOf };

const entries = types.listOf(originEntry);

/** Environment variables hold several in one text, with commas or spaces between them. */
export const originList: typeof entries = {
  kind: entries.kind,
  read: (value, key) => entries.read(typeof value === 'string' ? value.replace(/\s+/g, ',') : value, key),
};

/** An entry for every origin is no list, so it allows nothing. */
export function allowsOrigin(list: readonly OriginEntry[], origin: string): boolean {
  const url = parseHttpUrl(origin);
  const spellings = (kind: OriginEntry['kind']): string[] => {
    if (kind === 'any') return [];
    if (!url) return [origin];
    const withPort = `${url.hostname}:${portOf(url)}`;
    return kind === 'host' ? [url.hostname, withPort] : [origin, `${url.protocol}//${withPort}`];
  };
  return list.some(({ kind, text }) => spellings(kind).some((spelling) => fitsPattern(spelling, text, '*')));
}

/** A web origin that the entry allows, if it allows any. */
export function exampleOf({ kind, text }: OriginEntry): URL | undefined {
  if (kind === 'any') return undefined;
  const whole = text.replace('*.', 'www.').replace(/:\*$/, '');
  return parseHttpUrl(kind === 'host' ? `https://${whole}` : whole);
}

/** It starts like the given origin, and no list can mean it. */
export function withForeignEnding({ protocol, hostname, port }: URL): string {
  return `${protocol}//${hostname.startsWith('[') ? 'localhost' : hostname}.invalid${port && `:${port}`}`;
}

/** One origin for each usual mistake in comparing. A list may allow some of them on purpose. */
export function lookAlikesOf(entry: OriginEntry): string[] {
  // A server that trusts the scheme admits every extension or app that uses it.
  if (APP_ORIGIN.test(entry.text)) return [entry.text.replace(/\/\/.*/, '//unlisted.invalid')];
  const url = exampleOf(entry);
  if (!url) return [];
  const { protocol, hostname, port } = url;
  const withHost = (host: string): string => `${protocol}//${host}${port && `:${port}`}`;
  const isName = /[a-z]$/.test(hostname);
  const byName = [
    `not${hostname}`,
    `unlisted.${hostname}`,
    // In a regular expression, a dot that is not escaped matches any character.
    hostname.replace('.', 'x'),
    // A search for the origin in the list's text finds each beginning of an entry.
    hostname.slice(0, -1),
  ];
  const candidates = [
    withForeignEnding(url),
    ...(isName ? byName.map(withHost) : []),
    `${protocol === 'https:' ? 'http:' : 'https:'}//${url.host}`,
    `${protocol}//${hostname}:${UNUSUAL_PORT}`,
  ];
  return candidates.flatMap((candidate) => parseHttpUrl(candidate)?.origin ?? []);
}

/** Pages on the user's own machine, unless the list allows some. */
export function localPagesBeyond(list: readonly OriginEntry[]): string[] {
  return list.map(exampleOf).some((url) => url && isLoopback(url)) ? [] : LOCAL_PAGES;
}

/** Many servers admit their own origin without listing it, on loopback under any of its names. */
export function isOwnOrigin(origin: string, endpoint: URL): boolean {
  const url = parseHttpUrl(origin);
  if (!url || url.protocol !== endpoint.protocol || url.port !== endpoint.port) return false;
  return url.hostname === endpoint.hostname || (isLoopback(url) && isLoopback(endpoint));
}
