import { isIPv4 } from 'node:net';
import { looksLikeKey, variablesIn } from '../secrets/literals.ts';
import { HIDDEN } from '../secrets/spans.ts';

export function parseHttpUrl(text: string, base?: URL): URL | undefined {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url : undefined;
}

/** As a socket takes it: an IPv6 address has no brackets. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

export function portOf({ port, protocol }: URL): number {
  return Number(port || (protocol === 'https:' ? 443 : 80));
}

export function isLoopback({ hostname }: URL): boolean {
  return hostname === 'localhost' || hostname === '[::1]' || (isIPv4(hostname) && hostname.startsWith('127.'));
}

export function showPath({ pathname }: URL): string {
  return pathname.replace(/[^/]+/g, (segment) => (looksLikeKey(segment) ? HIDDEN : segment));
}

/** The URL without its user, query values, fragment and key-like path segments. */
export function showUrl(url: URL): string {
  const query = url.search.replace(/([?&])([^&=]*=)?[^&]*/g, `$1$2${HIDDEN}`);
  return `${url.protocol}//${url.host}${showPath(url)}${query}`;
}

/** A variable in the user, the password or the path leaves the host known. */
export function hasVariableHost(url: string): boolean {
  const start = url.split('/', 3).join('/');
  return variablesIn(start.replace(/\/\/.*@/, '//')).length > 0;
}

/** A URL as a config writes it. Undefined for a socket, or when a variable stands for the host. */
export function parseWrittenUrl(url = ''): URL | undefined {
  return hasVariableHost(url) ? undefined : parseHttpUrl(url);
}

/** The scheme and the host of a URL in which a variable stands for the port. */
export function originBeforeVariablePort(url: string): string | undefined {
  const start = url.split('/', 3).join('/');
  const port = variablesIn(start).at(-1);
  return port && start.endsWith(`:${port}`) ? parseWrittenUrl(start.slice(0, -port.length - 1))?.origin : undefined;
}
