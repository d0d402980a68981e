/** Where OAuth metadata may be, for the checks and the sign-in alike. */
import { isSecretName } from '../../secrets/literals.ts';

const RESOURCE_ROOT = '/.well-known/oauth-protected-resource';
/** How many of the URLs that challenges name are fetched. */
export const MAX_CHALLENGED = 4;

/** The URL as a resource's identifier, with the part of its query that may tell tenants apart. */
export function identifierOf({ origin, pathname, search }: URL): URL {
  const url = new URL(origin + pathname + search);
  for (const name of new URLSearchParams(search).keys()) if (isSecretName(name)) url.searchParams.delete(name);
  return url;
}

function distinct(origin: string, paths: string[]): URL[] {
  return [...new Set(paths)].map((path) => new URL(origin + path));
}

export interface ResourcePlaces {
  /** From the most exact form to the root. */
  all: URL[];
  /** The one with the resource's path, but no trailing slash and no query. */
  usual: string;
  root: string;
}

/** RFC 9728 keeps a resource's trailing slash and its query. Some servers do so, and others drop one or both. */
export function resourceMetadataUrls(resource: URL): ResourcePlaces {
  const { origin, pathname, search } = identifierOf(resource);
  const usual = RESOURCE_ROOT + pathname.replace(/\/$/, '');
  const paths = [pathname === '/' ? usual : RESOURCE_ROOT + pathname, usual];
  const all = distinct(origin, [...paths.map((path) => path + search), ...paths, RESOURCE_ROOT]);
  return { all, usual: origin + usual, root: origin + RESOURCE_ROOT };
}

/** In the order of the MCP specification, and then with the trailing slash that some issuers keep. */
export function issuerMetadataUrls({ origin, pathname, search }: URL): URL[] {
  const inserted = (path: string): string[] =>
    ['oauth-authorization-server', 'openid-configuration'].map((name) => `/.well-known/${name}${path}`);
  const trimmed = pathname.replace(/\/$/, '');
  const paths = [
    ...inserted(trimmed),
    `${trimmed}/.well-known/openid-configuration`,
    ...(trimmed === '' ? [] : inserted(pathname)),
  ];
  return distinct(origin, [...paths.map((path) => path + search), ...paths]);
}
