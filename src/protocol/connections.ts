import type { buildConnector, Dispatcher } from 'undici';
// The package's index also loads fetch, WebSocket, caches and mocks, which takes longer than a whole scan.
import Pool from 'undici/lib/dispatcher/pool.js';
import { hostOf } from '../readers/urls.ts';
import type { Credentials } from '../settings/credentials.ts';
import { proxyFor } from './proxy.ts';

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
  const tls = url.protocol === 'http:' ? {} : (await import('./tls-trust.ts')).tlsOptionsFor(hostOf(url), trust);
  // Each request has its own deadline.
  const direct = { signal, timeout: 0, ...tls } as buildConnector.BuildOptions;
  const proxy = proxyFor(url);
  const connect = proxy
    ? (await import('./tunnel.ts')).connectorThrough(proxy, url, direct, { ca: trust.ca, signal })
    : direct;
  return new Pool(url.origin, { connect, connections, headersTimeout: 0, bodyTimeout: 0 });
}
