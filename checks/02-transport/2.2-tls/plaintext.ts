import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Exchange, hostOf, mcp, portOf, rethrowIfOutOfDescriptors, secrets } from '../../../src/check.ts';

/** A firewall drops connections in silence. This leaves room for TCP to repeat a lost opening after a second. */
const ACCEPT_MS = 1300;

export interface PlaintextProbe {
  url: URL;
  /** Why no connection was made, as an error code. */
  unreachable?: string;
  /** The POST comes first. */
  exchanges: Exchange[];
  /** The same POST over HTTPS, where only that can tell what a bare refusal is about. */
  control?: Exchange;
}

/** The MCP path on the endpoint's own port, on port 80 beside 443, and where the operator says. */
export function plaintextUrls(endpoint: URL, named: readonly string[] = []): URL[] {
  const port = portOf(endpoint);
  const ports = port === 443 ? [port, 80] : [port];
  // A URL with no path names a port, whose root may say nothing of the MCP path.
  const bare = named.map((href) => new URL(href)).filter(({ pathname }) => pathname === '/');
  const hosts = [...ports.map((each) => `${endpoint.hostname}:${each}`), ...bare.map(({ host }) => host)];
  const urls = [...hosts.map((host) => `http://${host}${endpoint.pathname}`), ...named];
  return [...new Set(urls.map(withoutKeys))].map((href) => new URL(href));
}

/** A key in the query or the path must not cross the network in the clear. */
function withoutKeys(href: string): string {
  const { host, pathname } = new URL(href);
  return `http://${host}${pathname.replace(/[^/]+/g, (segment) => (secrets.looksLikeKey(segment) ? mcp.madeUpName() : segment))}`;
}

/**
 * Tells a port that never accepts from one that accepts and stays silent, which an HTTP timeout does not.
 * Silence counts only once the control has ended, so that a slow network or a busy scanner is not taken for a firewall.
 */
export async function whyUnreachable(url: URL, control: Promise<unknown>): Promise<string | undefined> {
  const socket = connect(portOf(url), hostOf(url)).on('error', () => {});
  const outcome = once(socket, 'connect').then(
    () => undefined,
    (error: NodeJS.ErrnoException) => rethrowIfOutOfDescriptors(error) ?? error.code ?? 'an error',
  );
  const silence = Promise.all([control, sleep(ACCEPT_MS, undefined, { ref: false })]).then(() => 'ETIMEDOUT');
  return Promise.race([outcome, silence]).finally(() => socket.destroy());
}

/** A server that speaks plaintext gives these too, for want of a credential or a session. */
export function isBareRefusal({ status = 0, response }: Exchange): boolean {
  return [400, 403, 404].includes(status) && !response;
}

/** That is how a port that speaks TLS answers plain HTTP. */
export function isRefusalOfTlsPort({ status }: Exchange, url: URL, endpoint: URL): boolean {
  return status === 400 && url.hostname === endpoint.hostname && portOf(url) === portOf(endpoint);
}

export async function sendOverTls(connector: mcp.Connector): Promise<Exchange> {
  const session = await connector.open('streamable-http', { as: 'anonymous' });
  return session.send({ method: 'server/discover', note: 'over HTTPS with no credential' });
}

/** In a session of its own, so that no credential and no session id goes out. */
export async function sendInPlaintext(connector: mcp.Connector, url: URL): Promise<Exchange[]> {
  const session = await connector.open('streamable-http', { as: 'anonymous' });
  const headers = { accept: 'application/json, text/event-stream' };
  return Promise.all([
    session.send({ method: 'server/discover', url, once: true, note: `posted to ${url.href}` }),
    connector.http.send({ verb: 'GET', url, as: 'anonymous', headers, once: true, headersOnly: true }),
  ]);
}
