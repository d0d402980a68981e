import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect } from 'node:net';
import { onTestFinished, vi } from 'vitest';
import { listenOnLoopback } from '../../fixtures/reference-server/listener.ts';

export async function listen(server, scheme: 'http' | 'https' = 'http') {
  const listener = await listenOnLoopback(server, scheme);
  onTestFinished(() => listener.close());
  return listener.origin;
}

/** Until the test ends, the process has these proxy variables and no others. */
export function useProxy(variables: Record<string, string>) {
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy'])
    for (const spelling of [name, name.toUpperCase()]) vi.stubEnv(spelling, variables[spelling]);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/**
 * A proxy that leads every tunnel to one loopback origin, whatever host is asked for. `intercept` returns something
 * truthy to answer in its place. With `tls`, it is an https proxy.
 */
export async function tunnelProxy(to: string, { intercept = (_request, _client): unknown => false, tls } = {}) {
  const requests = [];
  const server = (tls ? createSecureServer(tls) : createServer()).on('connect', (request, client) => {
    requests.push(request);
    client.on('error', () => {});
    if (intercept(request, client)) return;
    const upstream = connect(Number(new URL(to).port), '127.0.0.1').on('error', () => client.destroy());
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(upstream).pipe(client);
  });
  return { origin: await listen(server, tls ? 'https' : 'http'), requests };
}

export const refuseTunnel = (status: number) => (_request, client) =>
  client.end(`HTTP/1.1 ${status} No\r\nContent-Length: 0\r\n\r\n`);
