/** How a connection to an origin is made: directly or through a proxy, and whom it trusts. */
import { checkServerIdentity, createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import type { buildConnector, Dispatcher } from 'undici';
// The package's index also loads fetch, WebSocket, caches and mocks, which takes longer than a whole scan.
import Pool from 'undici/lib/dispatcher/pool.js';
import { isLoopback } from '../settings/addresses.ts';
import type { Credentials } from '../settings/credentials.ts';

const PROXY_VARIABLES = ['https_proxy', 'HTTPS_PROXY', 'http_proxy', 'HTTP_PROXY'];

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

// Parsing the built-in CAs is slow, and a fleet often shares one private CA.
const contexts = new Map<string, SecureContext>();

export function secureContextFor(ca: string | undefined, client?: Credentials['clientCertificate']): SecureContext {
  const key = [ca, client?.cert, client?.key].join();
  const context = contexts.get(key) ?? createSecureContext({ ca: ca && [...rootCertificates, ca], ...client });
  contexts.set(key, context);
  return context;
}

export interface ConnectionOptions extends Pick<Credentials, 'ca' | 'clientCertificate'> {
  /** Ends the sockets that are still connecting, which destroying a dispatcher leaves alone. */
  signal?: AbortSignal;
  connections?: number;
}

/** Kept-alive connections to one origin, through the proxy that the environment names. */
export async function openConnections(
  url: URL,
  { ca, clientCertificate, signal, connections }: ConnectionOptions,
): Promise<Dispatcher> {
  const isPlain = url.protocol === 'http:';
  // Each flight has its own deadline.
  const socket = { signal, timeout: 0 } as buildConnector.BuildOptions;
  const connect: buildConnector.BuildOptions = isPlain
    ? socket
    : {
        ...socket,
        secureContext: secureContextFor(ca, clientCertificate),
        // A probe's foreign Host header must not change the name that the certificate is checked against.
        checkServerIdentity: (_, certificate) => checkServerIdentity(hostOf(url), certificate),
      };
  const options = { connect, connections, headersTimeout: 0, bodyTimeout: 0 };
  // Through a proxy, a token meant for loopback would cross the network in the clear.
  const isDirect = (isPlain && isLoopback(url)) || !PROXY_VARIABLES.some((name) => process.env[name]);
  if (isDirect) return new Pool(url.origin, options);
  const { EnvHttpProxyAgent } = await import('./whole-undici.ts');
  return new EnvHttpProxyAgent({ ...options, requestTls: connect, proxyTls: socket });
}
