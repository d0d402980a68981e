import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect, createServer as createTcpServer } from 'node:net';
import { Worker } from 'node:worker_threads';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { handshake, offeringOnly } from '../../checks/02-transport/2.2-tls/handshakes.ts';
import { judgeOldVersion } from '../../checks/02-transport/2.2-tls/index.ts';
import { plaintextUrls } from '../../checks/02-transport/2.2-tls/plaintext.ts';
import { createAuthority, sharedAuthority } from '../../fixtures/reference-server/certificates.ts';
import { listenOnLoopback } from '../../fixtures/reference-server/listener.ts';
import { scan, scanWith, scratchFile } from '../support/cli.ts';
import { found, MISSING, reply, stated, testAssertion } from '../support/evidence.ts';
import { mockServer, modernServer, sendError } from '../support/mock-server.ts';
import { referenceServer, testFaults } from '../support/reference.ts';

const deadline = (milliseconds = 5000) => AbortSignal.timeout(milliseconds);

afterEach(() => vi.unstubAllEnvs());

async function start(server, scheme = 'https') {
  const { origin, close } = await listenOnLoopback(server, scheme);
  onTestFinished(close);
  return new URL('/mcp', origin);
}

async function scanOverTls(probe = {}) {
  const { url, caFile, tokens } = await referenceServer({ tls: true });
  return scanWith('2.2', { url: url.href, ca: caFile, probe, timeout: 2, env: { TMAEGIS_TOKEN: tokens.token } });
}

test('the hardened server is compliant', async () => {
  expect(Object.values((await scanOverTls()).statuses('2.2'))).toEqual(Array(6).fill('compliant'));
});

testFaults('2.2');

test('a server that served nothing can fail, and passes nothing', async () => {
  const { url, caFile } = await referenceServer({ tls: true, faults: ['2.2/no-tls-1-0'] });
  const result = await scan(['--url', url.href, '--ca', caFile, '--check', '2.2']);
  expect(result.assertionsThatAre('non-compliant')).toEqual(['2.2/no-tls-1-0']);
  expect(result.assertionsThatAre('compliant')).toEqual([]);
  expect(result.code).toBe(3);
});

test('a certificate that does not verify is still read, and no request is sent', async () => {
  const handle = vi.fn();
  const url = await start(createHttpsServer(await (await sharedAuthority()).issue({ validDays: [2, 9] }), handle));
  const result = await scan(['--url', url.href, '--check', '2.2'], { TMAEGIS_TOKEN: 'token-5be19c0d77a2' });
  expect(result.assertion('2.2/cert-dates')).toMatchObject({
    status: 'non-compliant',
    message: expect.stringContaining('not valid before'),
  });
  expect(result.check('2.2').evidence[0].summary).toContain('does not verify');
  expect(handle).not.toHaveBeenCalled();
});

test('the certificate of an inspecting proxy decides nothing', async () => {
  const { issue } = await createAuthority('mitmproxy');
  const url = await start(createHttpsServer(await issue({ validDays: [-9, -2] })));
  const result = await scan(['--url', url.href, '--check', '2.2']);
  expect(result.assertion('2.2/cert-dates')).toMatchObject({
    status: 'undecided',
    message: expect.stringContaining('inspects TLS'),
  });
});

test('a version that our own library cannot offer is not refused by the server', async () => {
  const { url } = await referenceServer({ tls: true, faults: ['2.2/no-tls-1-0'] });
  const control = await handshake(url, {}, deadline());
  for (const ciphers of ['DEFAULT:@SECLEVEL=2', 'ECDHE-ECDSA-AES128-GCM-SHA256', 'NO-SUCH-CIPHER']) {
    const probe = await handshake(url, { ...offeringOnly('TLSv1'), ciphers }, deadline());
    expect(judgeOldVersion('TLS 1.0', probe, control).status, probe.evidence.summary).not.toBe('compliant');
  }
});

test('a demand for a client certificate is no refusal of TLS 1.0', async () => {
  const { ca, issue } = await sharedAuthority();
  const options = { ...(await issue()), ca, requestCert: true, minVersion: 'TLSv1', ciphers: 'DEFAULT:@SECLEVEL=0' };
  const url = await start(createHttpsServer(options));
  expect((await handshake(url, offeringOnly('TLSv1'), deadline())).outcome).toBe('accepted');
});

test('silence is no refusal', async () => {
  const url = await start(createTcpServer((socket) => socket.resume()));
  const probe = await handshake(url, offeringOnly('TLSv1'), deadline(50));
  expect(judgeOldVersion('TLS 1.0', probe, { outcome: 'accepted' }).status).toBe('error');
});

test.each([
  [426, {}, 'compliant'],
  [308, { location: 'https://mcp.example/mcp' }, 'compliant'],
  [404, {}, 'compliant'],
  [403, {}, 'compliant'],
  [301, { location: '/other' }, 'non-compliant'],
  [200, {}, 'non-compliant'],
  [401, { 'www-authenticate': 'Bearer' }, 'non-compliant'],
  [502, {}, 'undecided'],
])('plaintext that gets %i with %j is %s, and carries no credential', async (status, headers, expected) => {
  const plain = await mockServer((_, response) => response.writeHead(status, headers).end());
  const result = await scanOverTls({ plaintextUrls: [`${plain.url}?key=71c2d9e04b6a`] });
  expect(result.assertion('2.2/no-plaintext').status).toBe(expected);
  expect(plain.requests.map(({ url, headers: sent }) => [url, sent.authorization])).toEqual(
    Array(2).fill(['/mcp', undefined]),
  );
});

test('a 404 for a path whose key was held back shows nothing', async () => {
  const plain = await mockServer((_, response) => response.writeHead(404).end());
  const result = await scanOverTls({ plaintextUrls: [`${plain.origin}/k3y0123456789abcdefghij/mcp`] });
  expect(result.assertion('2.2/no-plaintext').status).toBe('undecided');
});

test('a JSON-RPC error in plaintext shows that MCP answers there', async () => {
  const plain = await mockServer((request, response) => sendError(request, response, 400, -32000));
  expect((await scanOverTls({ plaintextUrls: [plain.url] })).assertion('2.2/no-plaintext').status).toBe(
    'non-compliant',
  );
});

test('a closed plaintext port passes, and one that accepts and stays silent does not', async () => {
  const [closed, silent] = await Promise.all([mockServer(() => {}), mockServer(() => {})]);
  expect((await scanOverTls({ plaintextUrls: [silent.url] })).assertion('2.2/no-plaintext').status).toBe('undecided');
  closed.stop();
  expect((await scanOverTls({ plaintextUrls: [closed.url] })).assertion('2.2/no-plaintext').status).toBe('compliant');
});

test.runIf(process.platform === 'linux')('a port that drops connections in silence passes', async () => {
  // Linux drops them once the queue of a listener that never accepts is full.
  const listener = new Worker(
    `const server = require('node:net').createServer().listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
      require('node:worker_threads').parentPort.postMessage(server.address().port);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    });`,
    { eval: true },
  );
  const [port] = await once(listener, 'message');
  const queued = [connect(port, '127.0.0.1'), connect(port, '127.0.0.1')];
  onTestFinished(async () => {
    for (const socket of queued) socket.destroy();
    await listener.terminate();
  });
  await Promise.all(queued.map((socket) => once(socket, 'connect')));
  const { assertion } = await scanOverTls({ plaintextUrls: [`http://127.0.0.1:${port}/mcp`] });
  expect(assertion('2.2/no-plaintext').status).toBe('compliant');
  expect(assertion('2.2/no-plaintext').evidence.at(-1).summary).toContain('ETIMEDOUT');
});

test('a named port with no path is also tried with the MCP path', () => {
  const urls = plaintextUrls(new URL('https://mcp.example:8443/mcp'), ['http://mcp.example:8080']);
  expect(urls.map(({ href }) => href)).toContain('http://mcp.example:8080/mcp');
});

test('port 80 is tried only beside 443, and never with a key from the URL', () => {
  const hrefs = (url: string) => plaintextUrls(new URL(url)).map(({ href }) => href);
  expect(hrefs('https://mcp.example/mcp?key=1')).toEqual(['http://mcp.example:443/mcp', 'http://mcp.example/mcp']);
  expect(hrefs('https://mcp.example:8443/k3y0123456789abcdefghij/mcp')).toEqual([
    expect.stringMatching(/^http:\/\/mcp\.example:8443\/tmaegis-no-such-\w+\/mcp$/),
  ]);
});

test('plain HTTP on loopback is undecided', async () => {
  const result = await scanWith('2.2', { url: (await modernServer()).url });
  expect(Object.values(result.statuses('2.2'))).toEqual(Array(6).fill('undecided'));
});

/** A name beyond loopback for a server of the test's own: a proxy of the test's own tunnels every request to it. */
async function remoteUrlOf({ origin }) {
  const proxy = createHttpServer().on('connect', (_, client) => {
    const upstream = connect(Number(new URL(origin).port), '127.0.0.1');
    for (const socket of [client, upstream]) socket.on('error', () => {});
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(upstream).pipe(client);
  });
  const { origin: proxyUrl } = await start(proxy, 'http');
  for (const name of ['http_proxy', 'https_proxy']) vi.stubEnv(name, proxyUrl);
  vi.stubEnv('no_proxy', '');
  return 'mcp.invalid/mcp';
}

test('plain HTTP beyond loopback fails, unless it is the declared backend', async () => {
  const url = `http://${await remoteUrlOf(await modernServer())}`;
  expect((await scanWith('2.2', { url })).assertionsThatAre('non-compliant')).toEqual([
    '2.2/https-endpoint',
    '2.2/no-plaintext',
  ]);
  expect((await scanWith('2.2', { url, probe: { backendUrl: url } })).check('2.2').status).toBe('undecided');
});

// The fault of https-endpoint is the address, which a reference server on loopback cannot have by itself.
test('the reference server without TLS, reached beyond loopback, fails https-endpoint', async () => {
  const result = await scanWith('2.2', { url: `http://${await remoteUrlOf((await referenceServer()).url)}` });
  expect(result.assertion('2.2/https-endpoint')).toMatchObject({
    status: 'non-compliant',
    message: 'The endpoint asks for a credential over plain HTTP.',
  });
});

test('behind a proxy of our own, the TLS assertions are undecided', async () => {
  const { ca, issue } = await sharedAuthority();
  const secure = await start(
    createHttpsServer(await issue({ names: ['mcp.invalid'] }), (_, response) => response.end()),
  );
  const result = await scanWith('2.2', { url: `https://${await remoteUrlOf(secure)}`, ca: scratchFile('ca.pem', ca) });
  expect(result.assertionsThatAre('undecided')).toHaveLength(5);
});

const shaken = (outcome, fields = {}) => ({ outcome, evidence: stated(outcome).evidence, ...fields });
const CERTIFICATE = { valid_from: 'Jan  1 00:00:00 2026 GMT', valid_to: 'Feb  1 00:00:00 2026 GMT' };
const tlsWith = (changes, live = found({})) => ({
  handshakes: {
    normal: shaken('accepted', { protocol: 'TLSv1.3', certificate: CERTIFICATE }),
    tls10: shaken('refused'),
    tls11: shaken('refused'),
    now: Date.parse('2026-01-15'),
    ...changes,
  },
  live,
});

testAssertion('2.2/no-tls-1-1', [
  ['a refusal', tlsWith({}), 'compliant'],
  ['a refusal by a server that served nothing', tlsWith({}, MISSING), 'undecided'],
  ['acceptance by such a server', tlsWith({ tls11: shaken('accepted') }, MISSING), 'non-compliant'],
  ['a refusal of every handshake', tlsWith({ normal: shaken('refused') }), 'error'],
]);

testAssertion('2.2/modern-tls', [
  ['TLS 1.3', tlsWith({}), 'compliant'],
  ['old versions alone', tlsWith({ normal: shaken('refused'), tls10: shaken('accepted') }), 'non-compliant'],
  ['silence', tlsWith({ normal: shaken('unanswered'), tls10: shaken('accepted') }), 'error'],
]);

testAssertion('2.2/cert-dates', [
  ['a day between them', tlsWith({}), 'compliant', 'until 2026-02-01'],
  ['a day too early', tlsWith({ now: Date.parse('2025-12-31') }), 'non-compliant', 'before 2026-01-01'],
  ['a day too late', tlsWith({ now: Date.parse('2026-02-02') }), 'non-compliant', 'expired on 2026-02-01'],
  ['no certificate', tlsWith({ normal: shaken('refused') }), 'error'],
]);

const bare = (status, control, scanned = 'https://mcp.example/mcp') => ({
  plaintext: [{ url: new URL('http://mcp.example/mcp'), exchanges: [reply({ status })], control: reply(control) }],
  live: found({ url: new URL(scanned), base: reply({ result: {} }) }),
});

testAssertion('2.2/no-plaintext', [
  ['a 403, where HTTPS asks for a token', bare(403, { status: 401 }), 'compliant', 'bare 403'],
  ['a 403 that HTTPS gives too', bare(403, { status: 403 }), 'undecided', 'may be served'],
  ['a 400 that HTTPS gives too', bare(400, { status: 400 }), 'undecided'],
  ['a 404, where HTTPS asks for a certificate', bare(404, { failure: 'broken' }), 'compliant'],
  ['a 403 beside a lost control', bare(403, { status: 503 }), 'error'],
  ['a 403 where the token was served', bare(403, {}, 'http://mcp.example/mcp'), 'non-compliant'],
]);
