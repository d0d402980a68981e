/** What the operator calls the server and its issuers, and when two such names are the same. */

import { parseHttpUrl } from '../../readers/urls.ts';
import { approvedEntry } from '../../settings/approval.ts';
import type { Target } from '../../settings/target.ts';

/** The server's canonical URI, if the operator stated it. The scanned URL may be a backend's. */
export function canonicalUri(target: Target): string | undefined {
  return approvedEntry(target)?.resource ?? target.settings.signIn?.resource;
}

/** The issuers that the operator named: the only places beyond the target that discovery may contact. */
export function approvedIssuers(target: Target): string[] {
  const { signIn } = target.settings;
  return [...(approvedEntry(target)?.issuers ?? []), ...(signIn ? [signIn.issuer] : [])];
}

/** A URL as a resource indicator: its query may hold a key, so it is left out. */
export function resourceOf({ origin, pathname }: URL): string {
  return pathname === '/' ? origin : origin + pathname;
}

function normalized(uri: string): string {
  return uri
    .replace(/^https?:\/\/[^/?#@]+/i, (origin) => parseHttpUrl(origin)?.origin ?? origin)
    .replace(/\/(?=\?|$)/, '');
}

/** Equal but for the case of scheme and host, a default port and one trailing slash. */
export function isSameResource(one: string, other: string): boolean {
  return normalized(one) === normalized(other);
}

export function isParentResource(parent: string, child: string): boolean {
  return normalized(child).startsWith(`${normalized(parent)}/`);
}

/** The canonical URI and its aliases. Until the operator states one, the scanned URL stands in. */
export function isThisServer(name: string, scanned: Target): boolean {
  const { endpoint } = scanned;
  const canonical = canonicalUri(scanned) ?? (endpoint?.kind === 'http' ? resourceOf(endpoint.url) : '');
  return [canonical, ...(approvedEntry(scanned)?.resourceAliases ?? [])].some((ours) => isSameResource(ours, name));
}
