/**
 * Connections through a proxy. Plain HTTP is tunnelled too, so whatever answers a request is the server. undici's own
 * agent reports a proxy's failure in the same words as the server's.
 */
import { once } from 'node:events';
import { type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import { isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import type { buildConnector } from 'undici';
import connectorWith from 'undici/lib/core/connect.js';
import { isOutOfDescriptors } from '../model/errors.ts';
import { hostOf, portOf } from '../readers/urls.ts';
import type { ConnectionOptions } from './connections.ts';
import { failureOf, isUntrustedCertificate, ProxyError } from './failure.ts';
import { describeProxy, type Proxy } from './proxy.ts';
import { hiccupOf } from './retry.ts';
import { tlsOptionsFor } from './tls-trust.ts';

type TunnelOptions = Pick<ConnectionOptions, 'ca' | 'signal'>;
type Connected = [answer: IncomingMessage, socket: Socket];

/** `toTarget` holds the options of a direct connection, which apply inside the tunnel. */
export function connectorThrough(
  proxy: Proxy,
  target: URL,
  toTarget: buildConnector.BuildOptions,
  options: TunnelOptions,
): buildConnector.connector {
  const startTls = connectorWith(toTarget);
  return (address, callback) =>
    void openTunnel(proxy, target, options)
      .then((httpSocket) =>
        target.protocol === 'https:' ? startTls({ ...address, httpSocket }, callback) : callback(null, httpSocket),
      )
      .catch((error: Error) => callback(error, null));
}

async function openTunnel(proxy: Proxy, target: URL, options: TunnelOptions): Promise<Socket> {
  const { url, variable } = proxy;
  const name = describeProxy(proxy);
  if (!url) {
    const fix = 'Write it as http://HOST:PORT or https://HOST:PORT, with any user and password percent-encoded.';
    throw new ProxyError({ message: `${name} is not the URL of an HTTP proxy`, fix });
  }
  const bypass = 'or list the host in NO_PROXY to go without it';
  const authority = `${target.hostname}:${portOf(target)}`;
  const [{ statusCode = 0 }, socket] = await askForTunnel(url, authority, options).catch((error: unknown) => {
    if (isOutOfDescriptors(error)) throw error;
    const failure = failureOf(error, false);
    const fix = isUntrustedCertificate(failure)
      ? "The proxy's own certificate must verify; for a private CA, use --ca."
      : `Check ${variable} and that the proxy is up, ${bypass}.`;
    const hiccup = failure.kind === 'broken' ? 'reset' : undefined;
    throw new ProxyError({ message: `${name} failed: ${failure.message}`, fix, hiccup });
  });
  if (statusCode >= 200 && statusCode < 300) return socket;
  socket.destroy();
  const fix =
    statusCode === 407
      ? `The proxy wants a valid user and password: put them, percent-encoded, before its host in ${variable}.`
      : `Check that the proxy may and can reach that host, ${bypass}.`;
  const message = `${name} refused a tunnel to ${authority} with HTTP ${statusCode}`;
  throw new ProxyError({ message, fix, hiccup: hiccupOf(statusCode) && 'fault' });
}

async function askForTunnel(proxy: URL, authority: string, { ca, signal }: TunnelOptions): Promise<Connected> {
  const host = hostOf(proxy);
  const login = Buffer.from(unescape(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = { host: authority, ...(proxy.username && { 'proxy-authorization': `Basic ${login}` }) };
  const options = { host, port: portOf(proxy), method: 'CONNECT', path: authority, headers, signal, agent: false };
  const request =
    proxy.protocol === 'https:'
      ? secureRequest({ ...options, ...tlsOptionsFor(host, { ca }), servername: isIP(host) ? '' : host })
      : plainRequest(options);
  request.setHeader('connection', 'keep-alive').on('error', () => {});
  const [answer, socket] = (await once(request.end(), 'connect')) as Connected;
  return [answer, socket.setNoDelay().on('error', () => {})];
}
