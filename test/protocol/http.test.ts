import { once } from 'node:events';
import { createServer as createPlainServer, request as forward } from 'node:http';
import { createServer } from 'node:https';
import { connect, createServer as createSocketServer } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { sharedAuthority } from '../../fixtures/reference-server/certificates.ts';
import { listenOnLoopback } from '../../fixtures/reference-server/listener.ts';
import { scan, scratchFile, spawnTmaegis } from '../support/cli.ts';
import { mockServer, modernServer, sendError, sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';

const HEADERS_CHECK = ['--check', '2.4'];

/** Hands a request to the SDK server, and its answer to `reply`. */
async function sdkBehind(reply) {
  const sdk = await REAL_SERVERS['SDK 2.6']();
  return async (request, response) => {
    const { host: _host, 'content-length': _length, ...headers } = request.headers;
    const answer = await fetch(sdk.url, { method: 'POST', headers, body: JSON.stringify(request.message) });
    reply(answer, await answer.text(), response);
  };
}

const asItIs = (answer, body, response) =>
  response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') ?? 'text/plain' }).end(body);

test('a reply on a stream that never closes is read, and the stream is closed', async () => {
  const { url, requests } = await mockServer(
    await sdkBehind((answer, body, response) => {
      if (!body.startsWith('{')) return asItIs(answer, body, response);
      response.writeHead(answer.status, { 'content-type': 'text/event-stream' });
      return response.write(`: hello\r\n\r\ndata:\r\n\r\nevent: message\r\ndata: ${body}\r\n\r\n`);
    }),
  );
  expect((await scan(['--url', url, ...HEADERS_CHECK])).check('2.4').status).toBe('compliant');
  await vi.waitFor(() => expect(requests.filter(({ socket }) => socket && !socket.destroyed)).toEqual([]), 10_000);
});

test('a 307 to /mcp/ is followed, with the token', async () => {
  const serve = await sdkBehind(asItIs);
  const { url, requests } = await mockServer((request, response) =>
    request.url === '/mcp' ? response.writeHead(307, { location: '/mcp/' }).end() : serve(request, response),
  );
  const result = await scan(['--url', url, ...HEADERS_CHECK], { TMAEGIS_TOKEN: 'opaque-token' });
  expect(result.check('2.4').status).toBe('compliant');
  expect(requests.at(-1)).toMatchObject({ url: '/mcp/', headers: { authorization: 'Bearer opaque-token' } });
});

test('a 429 is tried again after its Retry-After', async () => {
  const serve = await sdkBehind(asItIs);
  const seen = new Set();
  const { url } = await mockServer((request, response) => {
    if (seen.has(request.message.id)) return serve(request, response);
    seen.add(request.message.id);
    return response.writeHead(429, { 'retry-after': '0' }).end();
  });
  expect((await scan(['--url', url, ...HEADERS_CHECK])).code).toBe(0);
});

test('extra headers are sent', async () => {
  const { url, requests } = await modernServer();
  const settings = scratchFile('settings.yaml', 'headers:\n  X-Tenant: blue\n  X-Key: { env: KEY }\n');
  await scan(['--url', url, '--settings', settings, ...HEADERS_CHECK], { KEY: 'a-secret-value' });
  expect(requests[0].headers).toMatchObject({ 'x-tenant': 'blue', 'x-key': 'a-secret-value' });
});

describe('sessions', () => {
  async function legacyServer(intercept = (_request) => false) {
    const open = new Set();
    let opened = 0;
    const server = await mockServer((request, response) => {
      const { method, message, headers } = request;
      if (method === 'DELETE') return open.delete(headers['mcp-session-id']) && response.end();
      if (message.method === 'initialize') {
        open.add(`session-number-${++opened}`);
        response.setHeader('mcp-session-id', `session-number-${opened}`);
        return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } });
      }
      if (!open.has(headers['mcp-session-id'])) return sendError(request, response, 400, -32000);
      if (message.id === undefined) return response.writeHead(202).end();
      return intercept(request) || sendResult(request, response, { tools: [] });
    });
    return { ...server, open, opened: () => opened };
  }

  test('each one that a scan opens is deleted', async () => {
    const server = await legacyServer();
    const { stdout } = await scan(['--url', server.url, '--include-manual']);
    expect(server.opened()).toBeGreaterThan(1);
    expect([...server.open]).toEqual([]);
    expect(stdout).not.toContain('session-number');
  });

  test('also on Ctrl-C, which exits 130', async () => {
    let isWaiting = false;
    const server = await legacyServer(() => (isWaiting = true));
    const { child, finished } = spawnTmaegis(['scan', '--url', server.url, '--timeout', '50', ...HEADERS_CHECK]);
    await vi.waitFor(() => expect(isWaiting).toBe(true), 30_000);
    child.kill('SIGINT');
    expect((await finished).code).toBe(130);
    expect([...server.open]).toEqual([]);
  });
});

describe('TLS', () => {
  async function tlsServer(options = {}) {
    const { ca, issue } = await sharedAuthority();
    const sdk = await REAL_SERVERS['SDK 2.6']();
    const server = createServer({ ...(await issue()), ca, ...options }, (request, response) => {
      const upstream = forward(sdk.url, { method: request.method, headers: request.headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      );
      request.pipe(upstream.on('error', () => response.destroy()));
    });
    const listener = await listenOnLoopback(server, 'https');
    onTestFinished(() => listener.close());
    return { url: `${listener.origin}/mcp`, ca: scratchFile('ca.pem', ca), issue };
  }

  test('a private CA is trusted only when it is named', async () => {
    const { url, ca } = await tlsServer();
    expect((await scan(['--url', url, '--ca', ca, ...HEADERS_CHECK])).code).toBe(0);
    const refused = await scan(['--url', url, ...HEADERS_CHECK]);
    expect([refused.code, refused.server.problem]).toEqual([3, expect.stringContaining('--ca')]);
  });

  test('a handshake that never ends does not keep the process alive', async () => {
    const listener = await listenOnLoopback(createSocketServer(), 'https');
    onTestFinished(() => listener.close());
    const { code, stdout } = await spawnTmaegis(['scan', '--url', listener.origin, '--timeout', '0.5']).finished;
    expect([code, stdout]).toEqual([3, expect.stringContaining('timed out')]);
  });

  test('a client certificate is presented', async () => {
    const { url, ca, issue } = await tlsServer({ requestCert: true, rejectUnauthorized: true });
    const { cert, key } = await issue({ usage: 'clientAuth' });
    const clientCertificate = { cert: scratchFile('cert.pem', cert), key: scratchFile('key.pem', key) };
    const settings = scratchFile('settings.json', { url, ca, clientCertificate });
    expect((await scan(['--settings', settings, ...HEADERS_CHECK])).code).toBe(0);
    expect((await scan(['--url', url, '--ca', ca, ...HEADERS_CHECK])).code).toBe(3);
  });

  test('HTTPS_PROXY is used, unless NO_PROXY names the host', async () => {
    const { url, ca } = await tlsServer();
    const tunnels = [];
    const proxy = createPlainServer().on('connect', (request, client) => {
      tunnels.push(request.url);
      const upstream = connect(Number(new URL(url).port), '127.0.0.1');
      for (const socket of [client, upstream]) socket.on('error', () => {});
      void once(upstream, 'connect').then(() => {
        client.write('HTTP/1.1 200 OK\r\n\r\n');
        return client.pipe(upstream).pipe(client);
      });
    });
    const listener = await listenOnLoopback(proxy, 'http');
    onTestFinished(() => listener.close());
    const run = (env) => spawnTmaegis(['scan', '--url', url, '--ca', ca, ...HEADERS_CHECK], env).finished;

    expect((await run({ HTTPS_PROXY: listener.origin, NO_PROXY: '127.0.0.1' })).code).toBe(0);
    expect(tunnels).toEqual([]);
    expect((await run({ HTTPS_PROXY: listener.origin })).code).toBe(0);
    expect(new Set(tunnels)).toEqual(new Set([new URL(url).host]));
  });
});
