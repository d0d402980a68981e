import type { buildConnector, Dispatcher } from 'undici';
// The package's index also loads fetch, WebSocket, caches and mocks, which takes longer than a whole scan.
import Pool from 'undici/lib/dispatcher/pool.js';
import { isLoopback } from '../settings/addresses.ts';
import type { Credentials } from '../settings/credentials.ts';

const PROXY_VARIABLES = ['https_proxy', 'HTTPS_PROXY', 'http_proxy', 'HTTP_PROXY'];

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export interface ConnectionOptions extends Pick<Credentials, 'ca' | 'clientCertificate'> {
  /** Ends the sockets that are still connecting, which destroying a dispatcher leaves alone. */
  signal?: AbortSignal;
  connections?: number;
}

/** Kept-alive connections to one origin, through the proxy that the environment names. */
export async function openConnections(
  url: URL,
  { signal, connections, ...trust }: ConnectionOptions,
): Promise<Dispatcher> {
  const isPlain = url.protocol === 'http:';
  // Each flight has its own deadline.
  const socket = { signal, timeout: 0 } as buildConnector.BuildOptions;
  const tls = isPlain ? {} : (await import('./tls-trust.ts')).tlsOptionsFor(hostOf(url), trust);
  const connect = { ...socket, ...tls } as buildConnector.BuildOptions;
  const options = { connect, connections, headersTimeout: 0, bodyTimeout: 0 };
  // Through a proxy, a token meant for loopback would cross the network in the clear.
  const isDirect = (isPlain && isLoopback(url)) || !PROXY_VARIABLES.some((name) => process.env[name]);
  if (isDirect) return new Pool(url.origin, options);
  const { EnvHttpProxyAgent } = await import('./whole-undici.ts');
  return new EnvHttpProxyAgent({ ...options, requestTls: connect, proxyTls: socket });
}
