import type { Exchange } from './exchange.ts';

/** A scheme, or a parameter with its quoted or bare value. */
const ITEM = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** The parameters of the Bearer challenge in `WWW-Authenticate`, by lower-case name; undefined if there is none. */
export function bearerChallenge({ headers }: Pick<Exchange, 'headers'>): Map<string, string> | undefined {
  let parameters: Map<string, string> | undefined;
  for (const [, name = '', quoted, bare] of (headers['www-authenticate'] ?? '').matchAll(ITEM)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value !== undefined) parameters?.set(name.toLowerCase(), value);
    else if (parameters) break;
    else if (name.toLowerCase() === 'bearer') parameters = new Map();
  }
  return parameters;
}
