import { chmodSync, readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { inspect, scan, scratchFile, spawnTmaegis, tmaegis } from './support/cli.ts';
import { mockServer, modernServer, sendJson } from './support/mock-server.ts';
import { CLIENT, oidcIssuer, PUBLIC_CLIENT, playBrowser, serverBehind } from './support/oidc.ts';
import { referenceServer } from './support/reference.ts';

const ENV = { CLIENT_SECRET: CLIENT.secret };

function client(issuer, more = {}) {
  return {
    issuer: issuer.origin,
    clientId: CLIENT.id,
    clientSecret: { env: 'CLIENT_SECRET' },
    scopes: ['tools:call'],
    ...more,
  };
}

function withSettings(settings) {
  return ['--settings', scratchFile('settings.json', settings), '--check', '3.1.2,3.3.1,3.3.4'];
}

async function deployment(options = {}, metadata = {}) {
  const issuer = await oidcIssuer(options);
  return { issuer, server: await serverBehind(issuer, metadata) };
}

/** An issuer whose metadata and token endpoint a test controls. */
async function mockIssuer(metadata, onToken = (_request, response) => response.writeHead(500).end()) {
  const issuer = await mockServer((request, response) => {
    if (request.method === 'POST') return onToken(request, response);
    const { origin } = issuer;
    const endpoints = { authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token` };
    return sendJson(response, 200, { issuer: origin, response_types_supported: ['code'], ...endpoints, ...metadata });
  });
  return issuer;
}

test("a real issuer's tokens decide the audience, scope and discovery assertions", async () => {
  const { issuer, server } = await deployment();
  const env = {
    TMAEGIS_TOKEN: await issuer.token(server.url),
    WRONG: await issuer.token(`${server.origin}/another`),
    LOW: await issuer.token(server.url, 'tools:call'),
  };
  const entry = {
    name: server.url,
    issuers: [issuer.origin],
    scopes: ['tools:call', 'reports:read'],
    basicScopes: ['tools:call'],
    tools: [{ name: 'report', risk: 'read-only', scopes: ['reports:read'] }],
  };
  const settings = scratchFile('settings.json', {
    url: server.url,
    wrongAudienceToken: { env: 'WRONG' },
    lowScopeToken: { env: 'LOW' },
    tools: { restricted: { name: 'report' } },
    baseline: scratchFile('baseline.json', { servers: [entry] }),
  });
  const result = await scan(['--settings', settings, '--check', '3', '--include-manual', '--active'], env);
  expect([...result.assertionsThatAre('non-compliant'), ...result.assertionsThatAre('error')]).toEqual([]);
  expect(['3.1.2', '3.3.1', '3.3.4'].map((id) => result.check(id).status)).toEqual(Array(3).fill('compliant'));
  expect(result.assertionsThatAre('compliant')).toEqual(
    expect.arrayContaining([
      '3.1.2/pkce-offered',
      '3.2.1/low-privilege-denied',
      '3.3.2/issuer-matches',
      '3.3.4/challenge-complete',
    ]),
  );
});

describe('client credentials', () => {
  test('get a token for this server, which no output shows', async () => {
    const { issuer, server } = await deployment();
    const result = await scan([...withSettings({ url: server.url, signIn: client(issuer) }), '-v'], ENV);
    expect(issuer.grants).toMatchObject([{ resource: server.url, scope: 'tools:call' }]);
    expect(result.assertion('3.3.1/audience-claim').status).toBe('compliant');
    const sentToServer = JSON.stringify(server.requests.map(({ headers, message }) => [headers, message]));
    expect(result.stdout + result.stderr + sentToServer).not.toContain(CLIENT.secret);
    expect(result.stdout + result.stderr).not.toContain(issuer.grants[0].token.split('.')[2]);
  });

  test("an opaque token is judged by the issuer's answer", async () => {
    const { issuer, server } = await deployment({ accessTokenFormat: 'opaque', lifetime: 7200 });
    const result = await scan(withSettings({ url: server.url, signIn: client(issuer) }), ENV);
    expect(result.assertion('3.1.2/short-lifetime')).toMatchObject({
      status: 'non-compliant',
      message: expect.stringContaining('7200 s'),
    });
    expect(result.assertion('3.3.4/no-wildcard-grant').status).toBe('compliant');
    expect(result.assertion('3.3.1/audience-claim').status).toBe('undecided');
  });

  test('a token that the server echoes is redacted', async () => {
    const issuer = await oidcIssuer({ accessTokenFormat: 'opaque' });
    const server = await mockServer(({ headers }, response) =>
      sendJson(response, 400, {
        jsonrpc: '2.0',
        id: null,
        error: { code: 1, message: headers.authorization?.slice(7) },
      }),
    );
    const result = await scan(withSettings({ url: server.url, signIn: client(issuer) }), ENV);
    expect(result.stdout).toContain('[redacted]');
    expect(result.stdout).not.toContain(issuer.grants[0].token);
  });

  test('the server has no say in where the secret goes, or what the token is for', async () => {
    const bystander = await mockIssuer({});
    const { issuer, server } = await deployment(
      {},
      { authorization_servers: [bystander.origin], resource: bystander.url },
    );
    const settings = withSettings({ url: server.url, signIn: client(issuer) });
    const snapshot = scratchFile('baseline.yaml', '');
    await tmaegis(['baseline', ...settings.slice(0, 2), '-o', snapshot], ENV);
    expect(readFileSync(snapshot, 'utf8')).toContain(`resource: ${bystander.url}`);
    await scan([...settings, '--baseline', snapshot], ENV);
    expect(issuer.grants).toMatchObject([{ resource: server.url }, { resource: server.url }]);
    expect(bystander.requests).toEqual([]);
  });

  test('a token endpoint on another origin gets the secret only once the settings name that origin', async () => {
    const { issuer: real, server } = await deployment();
    const front = await mockIssuer({
      token_endpoint: `${real.origin}/token`,
      token_endpoint_auth_methods_supported: ['client_secret_post'],
    });
    const refused = await scan(withSettings({ url: server.url, signIn: client(front) }), ENV);
    expect(refused.server.problem).toContain('signIn.origins');
    expect([...real.requests, ...server.requests]).toEqual([]);
    const allowed = await scan(
      withSettings({ url: server.url, signIn: client(front, { origins: [real.origin] }) }),
      ENV,
    );
    expect(allowed.server.contact).toBe('answered');
  });

  test('a redirect from the token endpoint is not followed', async () => {
    const [bystander, server] = [await mockIssuer({}), await modernServer()];
    const issuer = await mockIssuer({}, (_, response) => response.writeHead(307, { location: bystander.url }).end());
    const result = await scan(withSettings({ url: server.url, signIn: client(issuer) }), ENV);
    expect(result.server.problem).toBe('The sign-in failed: the issuer answered server_error (HTTP 307).');
    expect(bystander.requests).toEqual([]);
  });

  test.each([
    ['is silent', {}, () => {}, 'timed out'],
    ['answers without end', {}, (_, response) => response.end('x'.repeat(2 ** 21)), 'over the limit'],
    ['answers with a page', {}, (_, response) => response.end('<html>'), 'not valid OAuth'],
    ['gives no token', {}, (_, response) => sendJson(response, 200, {}), 'not valid OAuth'],
    [
      'gives another kind of token',
      {},
      (_, response) => sendJson(response, 200, { access_token: 'abcdefgh', token_type: 'DPoP' }),
      'no bearer token',
    ],
    [
      'echoes the secret',
      {},
      ({ headers }, response) =>
        sendJson(response, 401, { error: 'invalid_client', error_description: atob(headers.authorization.slice(6)) }),
      '[redacted]',
    ],
    ['goes by another name', { issuer: 'urn:another-issuer' }, undefined, 'mismatch'],
  ])('an issuer that %s ends the scan with the reason', async (_, metadata, onToken, reason) => {
    const [issuer, server] = [await mockIssuer(metadata, onToken), await modernServer()];
    const result = await scan(withSettings({ url: server.url, timeout: 1, signIn: client(issuer) }), ENV);
    expect(result.server.problem).toContain(reason);
    expect(result.stdout).not.toContain(CLIENT.secret);
    expect([result.code, server.requests.length]).toEqual([3, 0]);
  });

  test("one server's failed sign-in spoils no other", async () => {
    const { issuer, server } = await deployment();
    const servers = [
      { name: 'first', url: server.url, signIn: client(issuer, { clientSecret: { env: 'STALE' } }) },
      { name: 'second', url: server.url, signIn: client(issuer) },
    ];
    const args = ['--inventory', scratchFile('fleet.json', { servers }), '--check', '3.3.1'];
    const { report, code } = await scan(args, { ...ENV, STALE: 'an-old-secret' });
    expect(report.servers.map(({ contact }) => contact)).toEqual(['failed', 'answered']);
    expect(report.servers[0].problem).toContain('the issuer answered invalid_client');
    expect(code).toBe(3);
  });

  test.each([
    [true, 'the issuer answered server_error (HTTP 401)'],
    [false, 'certificate'],
  ])("the secret crosses TLS only if the issuer's certificate verifies (CA given: %s)", async (isTrusted, reason) => {
    // The reference issuer has metadata but no token endpoint, so a 401 shows that the request arrived.
    const { url, caFile } = await referenceServer({ tls: true });
    const signIn = client({ origin: `${url.origin}/issuer` });
    const result = await scan(withSettings({ url: url.href, ca: isTrusted ? caFile : undefined, signIn }), ENV);
    expect(result.server.problem).toContain(reason);
  });

  test('a given token beats them', async () => {
    const { issuer, server } = await deployment();
    const TMAEGIS_TOKEN = await issuer.token(server.url);
    const result = await scan(withSettings({ url: server.url, signIn: client(issuer) }), { TMAEGIS_TOKEN });
    expect([result.server.contact, issuer.grants.length]).toEqual(['answered', 1]);
  });

  test('tmaegis baseline uses them', async () => {
    const { issuer, server } = await deployment();
    const settings = scratchFile('settings.json', { url: server.url, signIn: client(issuer) });
    const output = `${settings}.baseline.yaml`;
    const { code } = await tmaegis(['baseline', '--settings', settings, '-o', output], ENV);
    expect(code).toBe(0);
    expect(readFileSync(output, 'utf8')).toContain(issuer.origin);
  });

  test.each([
    [{ clientSecret: undefined }, ENV, 'signIn has no clientSecret'],
    [{ clientId: undefined }, ENV, 'needs signIn.clientId'],
    [{ clientSecret: 'pasted-secret' }, ENV, 'never goes in this file'],
    [{}, {}, 'CLIENT_SECRET is not set'],
  ])('bad settings are refused before anything is sent: %#', async (changes, env, message) => {
    const server = await modernServer();
    const result = await tmaegis(['scan', ...withSettings({ url: server.url, signIn: client(server, changes) })], env);
    expect(result.stderr).toContain(message);
    expect([result.code, server.requests.length]).toEqual([2, 0]);
  });
});

describe('--login', () => {
  /** Starts the real command with a "browser" that only notes its address and its environment. */
  async function startLogin(settings, env = {}) {
    const notes = scratchFile('notes', '');
    const script = `#!${process.execPath}
      require('fs').writeFileSync(${JSON.stringify(notes)}, JSON.stringify([process.argv[2], process.env]));`;
    const BROWSER = scratchFile('browser.cjs', script);
    chmodSync(BROWSER, 0o755);
    const { child, finished } = spawnTmaegis(['scan', '--login', '-f', 'json', ...withSettings(settings)], {
      BROWSER,
      ...env,
    });
    onTestFinished(() => void child.kill());
    const [address, inherited] = await vi.waitFor(() => JSON.parse(readFileSync(notes, 'utf8')), 30_000);
    const outcome = async () => {
      const ended = await finished;
      return { ...ended, ...inspect(JSON.parse(ended.stdout)) };
    };
    return { address, inherited, child, finished, outcome };
  }

  test.each([undefined, PUBLIC_CLIENT])('signs in with PKCE, state and resource (client: %s)', async (clientId) => {
    const { issuer, server } = await deployment();
    const login = await startLogin(
      { url: server.url, signIn: { issuer: issuer.origin, clientId } },
      { TMAEGIS_OTHER_TOKEN: 'second-identity' },
    );
    const asked = Object.fromEntries(new URL(login.address).searchParams);
    expect(asked).toMatchObject({ code_challenge_method: 'S256', resource: server.url, scope: 'tools:call' });
    expect(login.inherited).not.toHaveProperty('TMAEGIS_OTHER_TOKEN');

    expect((await fetch(`${asked.redirect_uri}?code=made-up&state=not-ours`)).status).toBe(400);
    expect((await fetch(await playBrowser(login.address))).status).toBe(200);
    const result = await login.outcome();
    expect(result.assertion('3.3.1/audience-claim').status).toBe('compliant');
    expect(result.stderr).toContain(login.address);
    const [{ code, code_verifier, token, resource }] = issuer.grants;
    expect(resource).toBe(server.url);
    for (const secret of [code, code_verifier, token]) expect(result.stdout + result.stderr).not.toContain(secret);
  });

  test("takes the baseline's issuer, and never a foreign resource from the server", async () => {
    const bystander = await modernServer();
    const { issuer, server } = await deployment({}, { resource: bystander.url });
    const baseline = scratchFile('baseline.json', { servers: [{ name: server.url, issuers: [issuer.origin] }] });
    const login = await startLogin({ url: server.url, baseline });
    expect(new URL(login.address).searchParams.get('resource')).toBe(server.url);
    login.child.kill('SIGINT');
    expect((await login.finished).code).toBe(130);
  });

  test('does not redeem a code that comes back under another iss', async () => {
    const { issuer, server } = await deployment();
    const login = await startLogin({ url: server.url, signIn: { issuer: issuer.origin } });
    const back = await playBrowser(login.address);
    back.searchParams.set('iss', server.origin);
    await fetch(back);
    expect((await login.outcome()).server.problem).toMatch(/issuer mismatch/i);
    expect(issuer.requests).not.toContain('/token');
  });

  test('reports that the user declined', async () => {
    const { issuer, server } = await deployment();
    const login = await startLogin({ url: server.url, signIn: { issuer: issuer.origin } });
    await fetch(await playBrowser(login.address, { consents: false }));
    const result = await login.outcome();
    expect([result.code, result.server.problem]).toEqual([
      3,
      'The sign-in failed: the issuer answered "access_denied".',
    ]);
  });

  test('does not contact an issuer that only the server names', async () => {
    const { issuer, server } = await deployment();
    const result = await scan(['--login', ...withSettings({ url: server.url })]);
    expect(result.server.problem).toContain(`"${issuer.origin}". If you trust that issuer, name it as signIn.issuer`);
    expect(issuer.requests).toEqual([]);
  });

  test('does not follow resource_metadata to another origin', async () => {
    const bystander = await mockIssuer({});
    const challenge = { 'www-authenticate': `Bearer resource_metadata="${bystander.url}"` };
    const server = await mockServer((_, response) => response.writeHead(401, challenge).end());
    expect((await scan(['--login', ...withSettings({ url: server.url })])).server.problem).toContain('names no issuer');
    expect(bystander.requests).toEqual([]);
  });

  test('asks for a client id where the issuer registers none', async () => {
    const { issuer, server } = await deployment({ registration: false });
    const result = await scan(['--login', ...withSettings({ url: server.url, signIn: { issuer: issuer.origin } })]);
    expect(result.server.problem).toContain('signIn.clientId');
  });

  test('is wrong usage with a stdio server', async () => {
    const result = await tmaegis(['scan', '--login', '--', process.execPath, '-e', '']);
    expect([result.code, result.stderr]).toEqual([2, expect.stringContaining('--login signs in to an HTTP server')]);
  });
});

test('a 401 says how to authenticate', async () => {
  const { url, tokens } = await referenceServer();
  const problemWith = async (env) => (await scan(['--url', url.href, '--check', '3.3.1'], env)).server.problem;
  expect(await problemWith({})).toMatch(/TMAEGIS_TOKEN.*--login.*signIn/);
  expect(await problemWith({ TMAEGIS_TOKEN: tokens.expiredToken })).toContain('The token has expired');
  expect(await problemWith({ TMAEGIS_TOKEN: tokens.wrongAudienceToken })).toContain('meant for this server');
});

test.each([
  [401, 'Basic realm="Bearer"', {}, 'under headers'],
  [403, 'Bearer error="insufficient_scope", scope="mcp:use"', { TMAEGIS_TOKEN: 'some-token' }, 'asks for "mcp:use"'],
])('HTTP %s with %s says what is missing', async (status, challenge, env, advice) => {
  const server = await mockServer((_, response) => response.writeHead(status, { 'www-authenticate': challenge }).end());
  expect((await scan(['--url', server.url, '--check', '3.3.1'], env)).server.problem).toContain(advice);
});
