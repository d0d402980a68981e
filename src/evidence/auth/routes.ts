/** What goes along with a request besides its token, and the ways to reach the server without that. */

import { type Source, source } from '../../define/source.ts';
import type { Connector } from '../../protocol/connector.ts';
import { looksLikeKey } from '../../secrets/literals.ts';
import type { Credentials } from '../../settings/credentials.ts';
import { connect } from '../server/connection.ts';
import { httpServer } from '../server/server.ts';
import { identifierOf } from './metadata-urls.ts';

interface Address {
  url: URL;
  credentials: Credentials;
}

export interface Route extends Address {
  /** Each thing that goes along and might be what lets a request in, in words. */
  extras: string[];
  /** Undefined where the usual one serves. */
  connector?: Connector;
}

export function hasKeyInPath({ pathname }: URL): boolean {
  return pathname.split('/').some(looksLikeKey);
}

function extrasOf({ url, credentials }: Address): string[] {
  const headers = Object.keys({ ...credentials.plainHeaders, ...credentials.secretHeaders });
  return [
    ...(hasKeyInPath(url) ? ['a key-like part of the path'] : []),
    ...(url.search ? ["the URL's query"] : []),
    ...headers.map((name) => `the header ${name}`),
    ...(credentials.clientCertificate ? ['the client certificate'] : []),
  ];
}

function route(strip: (given: Address) => Address): Source<Route> {
  return source({
    needs: { httpServer },
    async collect({ httpServer: { url } }, scan): Promise<Route> {
      const given = { url, credentials: scan.target.credentials };
      const address = strip(given);
      const extras = extrasOf(address);
      if (address === given || extrasOf(given).length === 0) return { ...address, extras };
      const { connector } = await connect({ kind: 'http', url: address.url }, scan, address.credentials);
      return { ...address, extras, connector };
    },
  });
}

export const givenRoute = route((given) => given);

export const routeWithoutKnownSecrets = route(({ url, credentials }) => ({
  url: identifierOf(url),
  credentials: { ...credentials, secretHeaders: {}, clientCertificate: undefined },
}));

export const routeWithoutExtras = route(({ url, credentials: { tokens, ca } }) => ({
  url: new URL(url.origin + url.pathname),
  credentials: { tokens, ca, secretHeaders: {}, plainHeaders: {} },
}));
