import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sharedAuthority } from '../../fixtures/reference-server/certificates.ts';
import { scanWith, scratchFile } from '../support/cli.ts';
import { mockServer, modernServer, sendError, sendJson, sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS, TASK_TOKENS } from '../support/real-servers.ts';
import { bearerOf, jwt, now, refuse, tokenServer } from '../support/tokens.ts';

const KEY = 'k9f3b7c1d5e8a2460f1c7b3d';
const TOKEN = 'opaque-7d41c09be2';

describe('anonymous means anonymous', () => {
  const hasKey = ({ url, headers }) => url.includes(KEY) || Object.values(headers).includes(KEY);

  test.each([
    ['a secret header', '', { headers: { 'x-api-key': KEY } }, 'compliant'],
    ['an auth header', '', { headers: { 'x-auth': KEY } }, 'compliant'],
    ['a secret-named query', `?api_key=${KEY}`, {}, 'compliant'],
    ['a header of any name', '', { headers: { 'x-door': KEY } }, 'undecided'],
    ['a query of any name', `?k=${KEY}`, {}, 'undecided'],
    ['the path', `/${KEY}`, {}, 'undecided'],
  ])('a key in %s does not make the server look open', async (_, suffix, settings, status) => {
    const server = await modernServer((request, response) => !hasKey(request) && refuse(response));
    const result = await scanWith('3.1.2,3.3.1', { url: server.url + suffix, ...settings });
    const assertions = ['3.1.2/anonymous-refused', '3.1.2/invalid-token-refused', '3.3.1/token-required'];
    expect(assertions.map((assertion) => result.assertion(assertion).status)).toEqual(Array(3).fill(status));
    expect(result.stdout).not.toContain(KEY);
  });

  test('a query and a header that open nothing do not hide an open server', async () => {
    const server = await modernServer();
    const result = await scanWith('3.1.2', {
      url: `${server.url}?team=a`,
      headers: { 'x-team': 'a', 'x-api-key': KEY },
    });
    expect(result.assertion('3.1.2/anonymous-refused').status).toBe('non-compliant');
  });

  test('where a key alone gets in, nothing is concluded about tokens', async () => {
    const { url } = await modernServer((request, response) => !hasKey(request) && refuse(response));
    const tokens = { token: jwt({ aud: url }), wrongAudienceToken: jwt({ aud: 'other' }) };
    const result = await scanWith('3.3.1', { url, tokens, headers: { 'x-api-key': KEY } });
    expect(new Set(Object.values(result.statuses('3.3.1')))).toEqual(new Set(['undecided']));
  });

  test("a gateway's key does not hide that the server takes a foreign token", async () => {
    const server = await tokenServer((request, response) => !hasKey(request) && refuse(response));
    const tokens = {
      token: server.accept(jwt({ aud: server.url })),
      wrongAudienceToken: server.accept(jwt({ aud: 'other' })),
    };
    const result = await scanWith('3.3.1', { url: server.url, tokens, headers: { 'x-api-key': KEY } });
    expect(result.assertionsThatAre('non-compliant')).toEqual(['3.3.1/wrong-audience-refused']);
  });

  test.each([
    [true, 'compliant'],
    [false, 'non-compliant'],
  ])('the client certificate is left out (demanded: %s)', async (rejectUnauthorized, status) => {
    const { ca, issue } = await sharedAuthority();
    const server = createServer(
      { ...(await issue()), ca, requestCert: true, rejectUnauthorized },
      (request, response) => {
        const result = { supportedVersions: ['2026-07-28'], capabilities: { tools: {} }, tools: [] };
        json(request).then(
          (message) => sendResult({ message }, response, result),
          () => response.writeHead(404).end(),
        );
      },
    ).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const { cert, key } = await issue({ usage: 'clientAuth' });
    const result = await scanWith('3.1.2,3.3.1,3.3.2', {
      url: `https://127.0.0.1:${server.address().port}/mcp`,
      ca: scratchFile('ca.pem', ca),
      clientCertificate: { cert: scratchFile('cert.pem', cert), key: scratchFile('key.pem', key) },
    });
    expect(result.assertion('3.1.2/anonymous-refused').status).toBe(status);
    expect(result.assertionsThatAre('error')).toEqual([]);
  });

  /** A 2025 server with sessions. `admits` sees the request's token and the token that opened its session. */
  function sessionServer(admits) {
    const openers = new Map();
    return mockServer((request, response) => {
      const { id, method } = request.message;
      const session = request.headers['mcp-session-id'];
      if (!admits(bearerOf(request), openers.has(session) ? { token: openers.get(session) } : undefined))
        return refuse(response);
      if (method === 'tools/list') return sendResult(request, response, { tools: [] });
      if (method !== 'initialize')
        return id ? sendError(request, response, 400, -32000) : response.writeHead(202).end();
      const opened = `session-${openers.size}`;
      openers.set(opened, bearerOf(request));
      const result = { protocolVersion: '2025-11-25', capabilities: { tools: {} } };
      return sendJson(response, 200, { jsonrpc: '2.0', id, result }, { 'mcp-session-id': opened });
    });
  }

  test.each([
    ['checks every request', (token) => token === TOKEN, 'compliant'],
    ['leaves only initialize open', (token, session) => !session || token === TOKEN, 'compliant'],
    ['checks only initialize', (token, session) => session || token === TOKEN, 'non-compliant'],
    [
      'binds sessions to their opener, but opens one for anyone',
      (token, session) => !session || session.token === token,
      'non-compliant',
    ],
  ])('a server with sessions that %s', async (_, admits, status) => {
    const { url } = await sessionServer(admits);
    const result = await scanWith('3.1.2', { url, tokens: { token: TOKEN } });
    expect(result.assertion('3.1.2/anonymous-refused').status).toBe(status);
  });
});

test.each([400, 403, 500])('HTTP %s is not the 401 that is asked for', async (status) => {
  const server = await tokenServer((request, response) => !bearerOf(request) && refuse(response, status));
  const result = await scanWith('3.1.2', { url: server.url, tokens: { token: server.accept(TOKEN) } });
  expect(result.assertion('3.1.2/anonymous-refused').status).toBe('undecided');
});

test('a probe that goes unanswered is an error', async () => {
  const server = await tokenServer((request, response) => !bearerOf(request) && response.destroy());
  const result = await scanWith('3.1.2', { url: server.url, tokens: { token: server.accept(TOKEN) } });
  expect(result.assertion('3.1.2/anonymous-refused').status).toBe('error');
});

test('a server that refuses everything passes nothing', async () => {
  const { url } = await tokenServer();
  const tokens = { token: jwt({ aud: url }), expiredToken: jwt({ exp: 1 }), wrongAudienceToken: jwt({ aud: 'other' }) };
  const result = await scanWith('3,7.2.1', { url, tokens });
  expect([result.code, result.assertionsThatAre('compliant')]).toEqual([3, []]);
});

test('an open server/discover does not show that the rest is open', async () => {
  const isClosed = (request) => request.message.method !== 'server/discover' && bearerOf(request) !== TOKEN;
  const { url } = await modernServer((request, response) => isClosed(request) && refuse(response), {});
  expect((await scanWith('3.1.2', { url, tokens: { token: TOKEN } })).assertion('3.1.2/anonymous-refused').status).toBe(
    'compliant',
  );
});

const startedAt = now();

test.each([
  ['an hour', { exp: startedAt + 3600, iat: startedAt }, {}, 'compliant'],
  ['an hour, by a clock two minutes ahead', { exp: startedAt + 3720, iat: startedAt + 120 }, {}, 'compliant'],
  ['an hour, added to milliseconds', { exp: startedAt * 1000 + 3600, iat: startedAt * 1000 }, {}, 'undecided'],
  ['a day, nearly over', { iat: now() - 86_000, exp: now() + 400 }, {}, 'non-compliant'],
  ['a day, which the baseline approves', { exp: now() + 86_000 }, { maxTokenLifetime: 86_400 }, 'compliant'],
  ['a minute, written as text', { exp: String(startedAt + 60), iat: String(startedAt) }, {}, 'compliant'],
  ['ten minutes, over since yesterday', { iat: now() - 87_000, exp: now() - 86_400 }, {}, 'non-compliant'],
  ['ten minutes, over within the leeway', { iat: now() - 610, exp: now() - 10 }, {}, 'compliant'],
  ['no expiry', { exp: undefined }, {}, 'non-compliant'],
  ['no iat, and little time left', { iat: undefined }, {}, 'undecided'],
  ['no iat, and a day left', { iat: undefined, exp: now() + 86_400 }, {}, 'non-compliant'],
])('a lifetime of %s', async (_, claims, baseline, status) => {
  const server = await tokenServer();
  const result = await scanWith('3.1.2', { url: server.url, baseline, tokens: { token: server.accept(jwt(claims)) } });
  expect(result.assertion('3.1.2/short-lifetime').status).toBe(status);
});

test.each([
  ['refused', { exp: now() - 3600 }, false, 'compliant'],
  ['served within the leeway', { exp: now() - 1 }, true, 'undecided'],
  ['still current', {}, true, 'undecided'],
  ['from another issuer', { exp: 1, iss: 'other' }, false, 'undecided'],
  ['short of a scope', { exp: 1, scope: 'openid' }, false, 'undecided'],
  ['for another audience', { exp: 1, aud: 'other' }, false, 'undecided'],
])('an expired token that is %s', async (_, claims, isServed, status) => {
  const ours = { aud: 'ours', scope: 'read' };
  const server = await tokenServer();
  const tokens = { token: server.accept(jwt(ours)), expiredToken: jwt({ ...ours, ...claims }) };
  if (isServed) server.accept(tokens.expiredToken);
  expect((await scanWith('3.1.2', { url: server.url, tokens })).assertion('3.1.2/expired-refused').status).toBe(status);
});

describe('an opaque token', () => {
  async function scanOpaque(result?: (url: string) => unknown) {
    const server = await tokenServer();
    const introspection = result && scratchFile('introspection.json', result(server.url));
    return scanWith('3.1.2,3.3.1', {
      url: server.url,
      introspection,
      baseline: { issuers: ['issuer'] },
      tokens: { token: server.accept(TOKEN) },
    });
  }
  const claimRows = (result) =>
    ['3.1.2/short-lifetime', '3.1.2/approved-issuer', '3.3.1/audience-claim'].map(
      (assertion) => result.assertion(assertion).status,
    );

  test.each([
    ['no introspection result', undefined, 'undecided'],
    ['a full one', (aud) => ({ active: true, aud, iss: 'issuer', iat: now(), exp: now() + 60 }), 'compliant'],
    ['one for an earlier token', (aud) => ({ active: true, aud, iss: 'issuer', iat: 1, exp: 61 }), 'undecided'],
    ['one with only the time left', () => ({ active: true, expires_in: 60 }), 'undecided'],
    ['one that leaves claims out', () => ({ active: true }), 'undecided'],
    ['one for an inactive token', (aud) => ({ active: false, aud, iss: 'issuer' }), 'undecided'],
  ])('with %s', async (_, result, status) => {
    expect(claimRows(await scanOpaque(result))).toEqual(Array(3).fill(status));
  });

  test('with another kind of file is wrong usage', async () => {
    await expect(scanOpaque(() => ({ access_token: 'x' }))).rejects.toThrow(/exit 2.*no introspection result/);
  });
});

test.each([
  [['OAuth 2', 'OIDC'], 'compliant'],
  [{ oauth: {}, api_keys: [], basic: false }, 'compliant'],
  [{ oauth: {}, apiKeys: [KEY] }, 'non-compliant'],
  [{ oauth: '${USE_OAUTH}' }, 'undecided'],
  [{ oauth: { enabled: true }, apiKey: { enabled: false } }, 'compliant'],
  [{ oauth: {}, apiKey: { active: false } }, 'compliant'],
  [{ oauth: {}, apiKeys: {} }, 'undecided'],
  [['oauth', 'TODO'], 'undecided'],
  [KEY, 'undecided'],
  ['bearer', 'undecided'],
  [[], 'undecided'],
])('the credential kinds %j', async (accept, status) => {
  const result = await scanWith('3.1.2', { config: { accept }, map: { config: { credentialKinds: '.accept' } } });
  expect(result.assertion('3.1.2/no-static-keys').status).toBe(status);
  expect(result.stdout).not.toContain(KEY);
});

test.each(Object.entries(REAL_SERVERS))('%s gets no error, and a finding only if it is open', async (name, start) => {
  const { url, toolRuns } = await start();
  const isGuarded = name.includes('tasks');
  const result = await scanWith('3,7.2.1', { url, tokens: isGuarded ? { token: TASK_TOKENS.TMAEGIS_TOKEN } : {} });
  const open = ['3.1.2/anonymous-refused', '3.1.2/invalid-token-refused', '3.3.1/token-required'];
  expect(result.assertionsThatAre('non-compliant')).toEqual(isGuarded ? [] : open);
  expect([...result.assertionsThatAre('error'), ...toolRuns]).toEqual([]);
});

test.each([
  ['3.1.2/short-lifetime', { exp: now() + 86_400 }],
  ['3.1.2/approved-issuer', { iss: 'staging' }],
  ['3.3.1/audience-claim', { aud: 'https://other.test' }],
  ['3.2.2/inbound-audience', { aud: 'https://other.test' }],
])("%s judges another identity's token only if it is accepted", async (name, flaw) => {
  const server = await tokenServer();
  const token = server.accept(jwt({ aud: server.url }));
  const inputs = { url: server.url, baseline: { resource: server.url, issuers: ['issuer'] } };
  const statusWith = async (otherToken) =>
    (await scanWith(name.split('/')[0], { ...inputs, tokens: { token, otherToken } })).assertion(name).status;
  const flawed = jwt({ aud: server.url, ...flaw });
  expect(await statusWith(flawed)).toBe('compliant');
  expect(await statusWith(server.accept(flawed))).toBe('non-compliant');
});

test.each([
  ['3.1.2/short-lifetime', { exp: now() + 7200 }, 'undecided'],
  ['3.1.2/short-lifetime', {}, 'compliant'],
  ['3.3.1/audience-claim', { aud: 'api://orders' }, 'undecided'],
])('%s of a token with %j, under a baseline that is not approved, is %s', async (name, claims, status) => {
  const server = await tokenServer();
  const baseline = { recorded: '2026-01-01', maxTokenLifetime: 86_400, resourceAliases: ['api://orders'] };
  const tokens = { token: server.accept(jwt(claims)) };
  expect((await scanWith(name.split('/')[0], { url: server.url, baseline, tokens })).assertion(name).status).toBe(
    status,
  );
});

test.each([
  ['the key alone', () => true, 'undecided'],
  ['the key with a token', (request) => bearerOf(request) === TOKEN, 'compliant'],
])('a config that takes only OAuth, on a server that serves %s', async (_, admits, status) => {
  const { url } = await modernServer(
    (request, response) => !(request.headers['x-api-key'] === KEY && admits(request)) && refuse(response),
  );
  const mapped = { config: { kinds: ['oauth'] }, map: { config: { credentialKinds: '.kinds' } } };
  const result = await scanWith('3.1.2', { url, tokens: { token: TOKEN }, headers: { 'x-api-key': KEY }, ...mapped });
  expect(result.assertion('3.1.2/no-static-keys').status).toBe(status);
});
