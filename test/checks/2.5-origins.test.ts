import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scanWith, scratchFile } from '../support/cli.ts';
import { found, MISSING, probeGot, setTo, testAssertion } from '../support/evidence.ts';
import { legacyServer, openStream } from '../support/legacy-server.ts';
import { modernServer, sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '2.5']);
  expect(result.assertionsThatAre('compliant')).toHaveLength(5);
  expect(result.assertionsThatAre('not-applicable')).toEqual(['2.5/rebinding-shape', '2.5/local-bind']);
});

testFaults('2.5');

test.each([
  [[], 'compliant'],
  [['2.5/rebinding-shape'], 'non-compliant'],
])('a local server with the faults %j', async (faults, status) => {
  const result = await scanReference({ faults, inputs: { settings: { declare: { local: true } } } }, [
    '--check',
    '2.5',
  ]);
  expect(result.statuses('2.5')).toMatchObject({ 'foreign-origin': 'compliant', 'rebinding-shape': status });
});

const refusing = (status = 403, isAllowed = (_origin: string) => false) =>
  modernServer(({ headers: { origin } }, response) => origin && !isAllowed(origin) && response.writeHead(status).end());

test.each([
  [403, 'compliant'],
  [400, 'non-compliant'],
  [500, 'undecided'],
  [503, 'error'],
])('a foreign origin that gets %i is %s', async (status, expected) => {
  expect((await scanWith('2.5', { url: (await refusing(status)).url })).assertion('2.5/foreign-origin').status).toBe(
    expected,
  );
});

test.each([401, 403])('a server that answers everything with %i passes nothing', async (status) => {
  const { url } = await modernServer((_, response) => response.writeHead(status).end());
  expect((await scanWith('2.5', { url })).assertionsThatAre('compliant')).toEqual([]);
});

test('discovery that is served to any origin fails', async () => {
  const { url } = await modernServer(
    ({ headers: { origin }, message }, response) =>
      origin && message?.method !== 'server/discover' && response.writeHead(403).end(),
  );
  expect((await scanWith('2.5', { url })).assertion('2.5/foreign-origin').status).toBe('non-compliant');
});

test('a check of Host is no check of Origin', async () => {
  const result = await scanWith('2.5', { url: (await REAL_SERVERS['SDK 1, stateful']()).url });
  expect(result.statuses('2.5')).toMatchObject({ 'foreign-origin': 'non-compliant', 'rebinding-shape': 'compliant' });
});

test.each([
  [undefined, 'undecided', 'undecided'],
  [[], 'not-applicable', 'non-compliant'],
  [['https://app.example/'], 'compliant', 'non-compliant'],
  [['app.example', 'null'], 'compliant', 'compliant'],
  [['https://*.other.example'], 'undecided', 'non-compliant'],
  [['https://app.example', 'null'], 'compliant', 'compliant'],
])('a server that serves the origin null, with the list %j', async (origins, allowed, nearMiss) => {
  const { url } = await refusing(403, (origin) => ['https://app.example', 'null'].includes(origin));
  const result = await scanWith('2.5', { url, baseline: { origins } });
  expect(result.statuses('2.5')).toMatchObject({ 'allowed-origin': allowed, 'near-miss-origin': nearMiss });
});

const APP = 'https://app.example.com';
const onLoopback = (origin) => /^https?:\/\/(?:localhost|127\.0\.0\.1)(?::\d+)?$/.test(origin);

test.each([
  ['compares the whole value', [APP], (origin) => origin === APP, 'compliant'],
  [
    'compares the ending',
    [APP],
    (origin) => origin.endsWith('app.example.com') && origin.startsWith('https'),
    'non-compliant',
  ],
  ['admits subdomains', [APP], (origin) => /^https:\/\/(?:\w+\.)?app\.example\.com$/.test(origin), 'non-compliant'],
  ['leaves a dot unescaped', [APP], (origin) => /^https:\/\/app.example.com$/.test(origin), 'non-compliant'],
  ['searches the text of its list', [APP], (origin) => APP.includes(origin), 'non-compliant'],
  ['ignores the scheme', [APP], (origin) => origin.endsWith('://app.example.com'), 'non-compliant'],
  ['ignores the port', [APP], (origin) => origin.replace(/:\d+$/, '') === APP, 'non-compliant'],
  [
    'is lax about its fifth entry',
    ['a', 'b', 'c', 'd'].map((name) => `https://${name}.test`).concat(APP),
    (origin) => origin.startsWith(APP),
    'non-compliant',
  ],
  [
    'looks for localhost anywhere',
    ['http://127.0.0.1:5173'],
    (origin) => origin.includes('localhost'),
    'non-compliant',
  ],
  ['trusts the scheme of an app', ['app://notes'], (origin) => origin.startsWith('app://'), 'non-compliant'],
  ["admits Vite's port", [APP], (origin) => origin === APP || origin === 'http://localhost:5173', 'non-compliant'],
  ['admits every extension', [APP], (origin) => origin === APP || origin.startsWith('chrome-'), 'non-compliant'],
  ['admits every app, as listed', ['app://*'], (origin) => origin.startsWith('app://'), 'compliant'],
  ['admits localhost', [], onLoopback, 'non-compliant'],
  ['admits localhost, which is listed by name', ['localhost'], onLoopback, 'compliant'],
  [
    'follows a pattern',
    ['https://*.example.com'],
    (origin) => /^https:\/\/[\w.]+\.example\.com$/.test(origin),
    'compliant',
  ],
  [
    'forgets the dot of a pattern',
    ['https://*.example.com'],
    (origin) => /^https:.*example\.com$/.test(origin),
    'non-compliant',
  ],
  [
    'admits any port of a pattern',
    ['http://localhost:*'],
    (origin) => /^http:\/\/localhost(?::\d+)?$/.test(origin),
    'compliant',
  ],
  ['admits what an unread entry may allow', [APP, '^http://localhost.*'], (origin) => onLoopback(origin), 'undecided'],
  [
    'has more entries than are tried',
    Array.from({ length: 13 }, (_, index) => `app://${index}`),
    () => false,
    'undecided',
  ],
])('a server that %s', async (_, origins, isAllowed, status) => {
  const result = await scanWith('2.5', { url: (await refusing(403, isAllowed)).url, baseline: { origins } });
  expect(result.assertion('2.5/near-miss-origin').status).toBe(status);
});

test.each([
  ['nothing', () => false, 'compliant', 'Judged 5 of 5 ways in'],
  ['GET', ({ method }) => method === 'GET', 'non-compliant', 'GET'],
  ['DELETE', ({ method }) => method === 'DELETE', 'non-compliant', 'DELETE'],
  ['the handshake', ({ message }) => message.method === 'initialize', 'non-compliant', 'initialize'],
  ['requests in a session', ({ message }) => message.method === 'tools/list', 'non-compliant', 'tools/list'],
])('a server with sessions whose check of Origin skips %s', async (_, isSkipped, status, named) => {
  const { url } = await legacyServer((request, response) => {
    if (request.headers.origin && !isSkipped(request)) return response.writeHead(403).end();
    if (request.method === 'GET') return openStream(response).write(': open\n\n') || true;
    return request.method === 'DELETE' && response.writeHead(200).end();
  });
  const result = await scanWith('2.5', { url });
  expect(result.assertion('2.5/foreign-origin')).toMatchObject({ status, message: expect.stringContaining(named) });
});

test('a dual-era server that checks Origin in one era fails', async () => {
  const { url } = await modernServer((request, response) => {
    const { headers, message } = request;
    if (headers.origin && headers['mcp-protocol-version'] === '2026-07-28') return response.writeHead(403).end();
    return (
      message.method === 'initialize' &&
      sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } })
    );
  });
  expect((await scanWith('2.5', { url })).assertion('2.5/foreign-origin').status).toBe('non-compliant');
});

test.each([
  [{}, 'not-applicable'],
  [{ via: '1.1 gateway' }, 'undecided'],
])('a gateway that is declared away, before a server whose replies have %j', async (added, status) => {
  const { url } = await modernServer((_, response) => void response.setHeaders(new Headers(added)));
  const result = await scanWith('2.5', { url, declare: { gateway: false } });
  expect(result.assertion('2.5/server-side-check').status).toBe(status);
});

test('what the backend does outweighs its config', async () => {
  const [gateway, open, strict] = await Promise.all([refusing(), modernServer(), refusing()]);
  const statusWith = async ({ url: backendUrl }) => {
    const inputs = { probe: { backendUrl }, config: { origins: [] }, map: { config: { allowedOrigins: '.origins' } } };
    return (await scanWith('2.5', { url: gateway.url, ...inputs })).assertion('2.5/server-side-check').status;
  };
  expect([await statusWith(open), await statusWith(strict)]).toEqual(['non-compliant', 'compliant']);
});

test.each([
  [(origin) => ({ msg: `refused ${origin}` }), 'compliant'],
  [(origin) => ({ event: 'invalid_origin', origin }), 'compliant'],
  [(origin) => ({ event: 'http_access', origin, status: 403 }), 'undecided'],
  [(origin) => ({ msg: `POST /mcp from ${origin}` }), 'undecided'],
  [() => ({ event: 'request_refused' }), 'non-compliant'],
])('an early refusal that is logged as %s is %s', async (record, status) => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await modernServer(({ headers: { origin } }, response) => {
    if (origin) appendFileSync(auditLog, `${JSON.stringify(record(origin))}\n`);
    return origin && response.writeHead(403).end();
  });
  expect(
    (await scanWith('2.5', { url, auditLog, probe: { logWait: 0.05 } })).assertion('2.5/refusal-logged').status,
  ).toBe(status);
});

test.each([
  [APP, true, 'non-compliant'],
  [APP, undefined, 'compliant'],
  ['http://localhost:6274', true, 'compliant'],
  ['app://notes', true, 'compliant'],
])('serving the listed origin %s, with local %s, is %s', async (listed, local, status) => {
  const { url } = await refusing(403, (origin) => origin === listed);
  const result = await scanWith('2.5', { url, baseline: { origins: [listed] }, declare: { local } });
  expect(result.assertion('2.5/allowed-origin').status).toBe(status);
});

test.each([
  [[APP, 'https://old.test'], 'non-compliant'],
  [[APP], 'compliant'],
])('an origin that the config has beyond the baseline is tried (served: %j)', async (served, status) => {
  const { url } = await refusing(403, (origin) => served.includes(origin));
  const mapped = { config: { origins: [APP, 'https://old.test'] }, map: { config: { allowedOrigins: '.origins' } } };
  const result = await scanWith('2.5', { url, baseline: { origins: [APP] }, ...mapped });
  expect(result.assertion('2.5/near-miss-origin').status).toBe(status);
});

test('a local server may bind wide only inside a container that is published on loopback', async () => {
  const { url } = await refusing();
  const inputs = { declare: { local: true }, config: { bind: '0.0.0.0' }, map: { config: { bindAddress: '.bind' } } };
  expect((await scanWith('2.5', { url, ...inputs })).assertion('2.5/local-bind').status).toBe('non-compliant');
  const manifest = scratchFile(
    'compose.yaml',
    'services:\n  mcp:\n    image: mcp\n    ports: ["127.0.0.1:3000:3000"]\n',
  );
  const published = { ...inputs, manifest, declare: { local: true, manifestsDeployed: true } };
  expect((await scanWith('2.5', { url, ...published })).assertion('2.5/local-bind').status).toBe('compliant');
});

test.each([
  [['https://app.example'], 'compliant'],
  [['^https?://.*$'], 'non-compliant'],
  [[], 'undecided'],
  ['https://a.example https://b.example', 'compliant'],
  [['localhost', 'vscode-webview://*', 'https://*.app.example'], 'compliant'],
  [['https://a.example', 'https://*'], 'non-compliant'],
  [['TODO', '*'], 'non-compliant'],
  [true, 'non-compliant'],
  ['TODO', 'undecided'],
  ['$ORIGINS', 'undecided'],
  [['https://a.example', 'https://*.com'], 'undecided'],
  ['', 'undecided'],
  [[{ any: true }], 'undecided'],
])("the server's own list %j", async (origins, status) => {
  const result = await scanWith('2.5', { config: { origins }, map: { config: { allowedOrigins: '.origins' } } });
  expect(result.assertion('2.5/server-side-check').status).toBe(status);
});

const foreignGot = (answer, unread = []) => ({
  probe: probeGot(answer),
  others: { sent: [], unread },
});

testAssertion('2.5/foreign-origin', [
  ['a 403', foreignGot({ status: 403 }), 'compliant'],
  ['a 403 beside a door that may be open', foreignGot({ status: 403 }, [MISSING.halted]), 'undecided'],
  ['a result beside it', foreignGot({ result: {} }, [MISSING.halted]), 'non-compliant'],
  ['a 403 with a result', foreignGot({ status: 403, result: {} }), 'non-compliant'],
  ['a 400', foreignGot({ status: 400 }), 'non-compliant', 'must be HTTP 403'],
  ['a conflict of streams', foreignGot({ status: 409 }), 'undecided'],
  ['a 500', foreignGot({ status: 500 }), 'undecided'],
  ['no answer', foreignGot({ failure: 'timeout' }), 'error'],
  ["a limiter's 403", foreignGot({ status: 403, headers: { 'retry-after': '1' } }), 'error'],
]);

testAssertion('2.5/rebinding-shape', [
  ['a 421', { probe: probeGot({ status: 421 }) }, 'compliant'],
  ['a result', { probe: probeGot({ result: {} }) }, 'non-compliant'],
  ['an error with HTTP 200', { probe: probeGot({ error: -32600 }) }, 'undecided'],
]);

const atBackend = (main, ...others) => found({ main: probeGot(main), sent: others.map(probeGot), unread: [] });
const listed = found(setTo([{ kind: 'origin', text: APP }]));

testAssertion('2.5/server-side-check', [
  ['a list', { direct: MISSING, setTo: listed }, 'compliant'],
  ['no mapping', { direct: MISSING, setTo: MISSING }, 'undecided'],
  ['a backend that belies the list', { direct: atBackend({ result: {} }), setTo: listed }, 'non-compliant'],
  [
    'a backend that guards each door',
    { direct: atBackend({ status: 403 }, { status: 403 }), setTo: MISSING },
    'compliant',
  ],
  [
    'one that guards only the first',
    { direct: atBackend({ status: 403 }, { result: {} }), setTo: listed },
    'non-compliant',
  ],
  ['one that lacks the second', { direct: atBackend({ status: 403 }, { status: 404 }), setTo: listed }, 'undecided'],
]);

test.each([
  ['near-miss-origin', ({ origin }) => origin.startsWith(APP), 'non-compliant'],
  ['rebinding-shape', ({ origin, host }) => origin.endsWith(`//${host}`), 'non-compliant'],
  ['near-miss-origin', () => false, 'compliant'],
  ['rebinding-shape', () => false, 'compliant'],
])('%s, where GET has a comparison of its own (%#)', async (name, admits, status) => {
  const { url } = await legacyServer(({ method, headers }, response) => {
    const isAdmitted = !headers.origin || headers.origin === APP || (method === 'GET' && admits(headers));
    if (!isAdmitted) return response.writeHead(403).end();
    return method === 'GET' && (openStream(response).write(': open\n\n') || true);
  });
  const result = await scanWith('2.5', { url, baseline: { origins: [APP] } });
  expect(result.assertion(`2.5/${name}`).status).toBe(status);
});
