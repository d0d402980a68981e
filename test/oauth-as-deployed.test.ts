import { readFileSync } from 'node:fs';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { COMMANDS } from '../src/cli/commands.ts';
import { run } from '../src/cli/run.ts';
import { inspect, scan, scanWith, scratchFile, tmaegis } from './support/cli.ts';
import { sendJson } from './support/mock-server.ts';
import { bearerOf, jwt, now, refuse, tokenServer } from './support/tokens.ts';

const RESOURCE = '/.well-known/oauth-protected-resource';
const ISSUER = '/.well-known/oauth-authorization-server';
const TOKEN = 'made-up-access-token';

/** A server that is its own issuer. A test fills `documents`, by path and query, and may replace the other fields. */
async function deployment() {
  const site = {
    documents: {},
    challenges: ['Bearer'],
    isClient: (_request) => true,
    grant: () => ({ access_token: TOKEN }),
    intercept: (_request, _response): unknown => undefined,
  };
  let granted = TOKEN;
  const server = await tokenServer((request, response) => {
    if (site.intercept(request, response)) return true;
    const document = site.documents[request.url];
    if (document)
      return typeof document === 'number' ? response.writeHead(document).end() : sendJson(response, 200, document);
    if (request.url === '/token') {
      if (!site.isClient(request)) return sendJson(response, 401, { error: 'invalid_client' });
      const grant = site.grant();
      granted = server.accept(grant.access_token);
      return sendJson(response, 200, { token_type: 'Bearer', ...grant });
    }
    return request.method === 'POST' && bearerOf(request) !== granted && refuse(response, 401, site.challenges);
  });
  server.accept(TOKEN);
  const { origin } = server;
  const issuerMetadata = {
    issuer: origin,
    token_endpoint: `${origin}/token`,
    authorization_endpoint: `${origin}/authorize`,
  };
  site.documents[ISSUER] = issuerMetadata;
  const metadataFor = (resource: string) => ({ resource, authorization_servers: [origin] });
  const sentTo = (path: string) => server.requests.filter(({ url }) => url === path);
  return Object.assign(site, server, { issuerMetadata, metadataFor, sentTo });
}

function signInArgs({ url, origin }, { secret = 'made-up-secret', ...more } = {}) {
  const clientSecret = { file: scratchFile('secret', secret) };
  const signIn = { issuer: origin, clientId: 'scanner', clientSecret, ...more };
  return ['--settings', scratchFile('settings.json', { url, signIn }), '--check', '3.1.2'];
}

/** Runs `--login`, and plays a user who consents at once. */
async function login(args: string[]) {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  let asked: Record<string, string>;
  stderr.on('data', (chunk) => {
    const address = /^http\S+/m.exec(String(chunk))?.[0];
    if (!address) return;
    asked = Object.fromEntries(new URL(address).searchParams);
    void fetch(`${asked.redirect_uri}?code=made-up-code&state=${asked.state}`);
  });
  const report = text(stdout);
  const terminal = { env: {}, stdin: Readable.from([]), stdout, stderr, interrupt: new AbortController().signal };
  await run(['scan', '--login', '-f', 'json', ...args], terminal, COMMANDS);
  stdout.end();
  return { asked, ...inspect(JSON.parse(await report)) };
}

const WAYS = [
  ['client credentials', scan],
  ['--login', login],
] as const;

describe.each(WAYS)('with %s', (_, signIn) => {
  const client = { clientId: 'https://ci.example/scanner 1', secret: 'a+b/c%41:d=&' };
  const basicOf = ({ headers }) => atob(headers.authorization?.slice('Basic '.length) ?? '');

  test('the id and the secret are form-encoded in a Basic header', async () => {
    const site = await deployment();
    expect((await signIn(signInArgs(site, client))).server.contact).toBe('answered');
    expect(site.sentTo('/token').map(basicOf)).toEqual([
      'https%3A%2F%2Fci.example%2Fscanner+1:a%2Bb%2Fc%2541%3Ad%3D%26',
    ]);
  });

  test.each([
    [undefined, (request) => basicOf(request) === `scanner:${client.secret}`],
    [['client_secret_basic', 'client_secret_post'], (request) => basicOf(request) === ''],
    [['client_secret_basic', 'client_secret_post'], (request) => basicOf(request) === `scanner:${client.secret}`],
  ])('an issuer that does not decode them still signs in (methods: %j)', async (methods, isClient) => {
    const site = Object.assign(await deployment(), { isClient });
    Object.assign(site.issuerMetadata, { token_endpoint_auth_methods_supported: methods });
    expect((await signIn(signInArgs(site, { secret: client.secret }))).server.contact).toBe('answered');
  });

  test.each(['unauthorized', 'access_denied'])('so does one that calls its refusal %s', async (error) => {
    const site = await deployment();
    site.intercept = (request, response) =>
      request.url === '/token' && basicOf(request).includes('%2B') && sendJson(response, 401, { error });
    expect((await signIn(signInArgs(site, { secret: client.secret }))).server.contact).toBe('answered');
  });

  test.each([
    ['/tenant/', `${ISSUER}/tenant/`],
    ['/tenant/', '/tenant/.well-known/openid-configuration'],
    ['/v2?p=staff', '/v2/.well-known/openid-configuration?p=staff'],
  ])('the issuer %s is found at %s', async (path, place) => {
    const site = await deployment();
    const issuer = site.origin + path;
    site.documents = { [place]: { ...site.issuerMetadata, issuer } };
    expect((await signIn(signInArgs(site, { issuer }))).server.contact).toBe('answered');
  });
});

describe('a hiccup at the issuer', () => {
  const HICCUPS = [
    ['503', (response) => response.writeHead(503).end()],
    ['reset', (response) => response.destroy()],
  ] as const;

  test.each(HICCUPS)('does not cost client credentials their token: one %s at each door', async (_, hiccup) => {
    const site = await deployment();
    site.intercept = ({ url }, response) => url !== '/mcp' && site.sentTo(url).length === 1 && hiccup(response);
    expect((await scan(signInArgs(site))).server.contact).toBe('answered');
    expect(site.sentTo('/token').map(({ headers }) => headers['accept-encoding'])).toEqual(['identity', 'identity']);
  });

  test.each(HICCUPS)('never makes --login use its code twice: a %s', async (_, hiccup) => {
    const site = await deployment();
    site.intercept = ({ url }, response) => url === '/token' && hiccup(response);
    expect([(await login(signInArgs(site))).server.contact, site.sentTo('/token').length]).toEqual(['failed', 1]);
  });
});

describe('an issuer with no authorization endpoint', () => {
  async function forServicesOnly() {
    const site = await deployment();
    site.documents = {
      '/.well-known/openid-configuration': { issuer: site.origin, token_endpoint: `${site.origin}/token` },
      [RESOURCE]: site.metadataFor(site.url),
    };
    return site;
  }

  test('grants client credentials, and is not asked for PKCE', async () => {
    const result = await scan([...signInArgs(await forServicesOnly()).slice(0, -1), '3.1.2,3.3.2']);
    expect(result.assertion('3.1.2/pkce-offered').status).toBe('not-applicable');
    expect(result.assertion('3.3.2/issuer-matches').status).toBe('compliant');
  });

  test('is named as such by --login', async () => {
    expect((await login(signInArgs(await forServicesOnly()))).server.problem).toContain(
      'has no authorization endpoint',
    );
  });
});

describe('protected-resource metadata', () => {
  const scanDiscovery = (url: string, baseline?) => scanWith('3.3.2', { url, tokens: { token: TOKEN }, baseline });

  test.each([
    ['/mcp/', '/mcp/'],
    ['/mcp/', '/mcp'],
    ['/mcp?tenant=north', '/mcp?tenant=north'],
    ['/?tenant=north', '?tenant=north'],
  ])('of %s is found under %s by the check, the sign-in and the baseline', async (path, place) => {
    const site = await deployment();
    const url = site.origin + path;
    site.documents[RESOURCE + place] = site.metadataFor(url);
    const expected = { 'prm-found': 'compliant', 'resource-matches': 'compliant', 'prm-consistent': 'compliant' };
    expect((await scanDiscovery(url)).statuses('3.3.2')).toMatchObject(expected);
    expect((await login(signInArgs({ ...site, url }))).asked.resource).toBe(url);

    const output = scratchFile('baseline.yaml', '');
    await tmaegis(['baseline', '--url', url, '-o', output], { TMAEGIS_TOKEN: TOKEN });
    const recorded = readFileSync(output, 'utf8');
    expect(recorded).toMatch(/issuers:/);
    expect(recorded).not.toMatch(/resource:.*redacted/);
  });

  test('is asked for without a key that the query holds', async () => {
    const site = await deployment();
    await scanDiscovery(`${site.url}?api_key=made-up-key&tenant=north`);
    const asked = site.requests.map(({ url }) => url).filter((url) => url.startsWith(RESOURCE));
    expect(asked.sort((a, b) => a.length - b.length)).toEqual([
      RESOURCE,
      `${RESOURCE}/mcp`,
      `${RESOURCE}/mcp?tenant=north`,
    ]);
  });

  test.each([
    ['only spells the slash as it was asked', '/mcp/', (site) => site.metadataFor(site.url), 'compliant'],
    ["is another tenant's", '/mcp?tenant=north', (site) => ({ resource: site.url }), 'compliant'],
    ['names other issuers', '/mcp/', (site) => ({ resource: site.url }), 'non-compliant'],
  ])('beside a document that %s', async (_, path, other, status) => {
    const site = await deployment();
    site.documents[RESOURCE + path] = site.metadataFor(site.origin + path);
    site.documents[`${RESOURCE}/mcp`] = other(site);
    expect((await scanDiscovery(site.origin + path)).assertion('3.3.2/prm-consistent').status).toBe(status);
  });

  test('is consistent although a gateway refuses the other spelling of its path', async () => {
    const site = await deployment();
    Object.assign(site.documents, { [`${RESOURCE}/mcp`]: site.metadataFor(site.url), [`${RESOURCE}/mcp/`]: 401 });
    expect((await scanDiscovery(`${site.url}/`)).assertion('3.3.2/prm-consistent').status).toBe('compliant');
  });

  test("leads to an issuer's metadata under a path that keeps its slash", async () => {
    const site = await deployment();
    const issuer = `${site.origin}/tenant/`;
    site.documents = {
      [RESOURCE]: { resource: site.url, authorization_servers: [issuer] },
      [`${ISSUER}/tenant/`]: { issuer },
    };
    expect((await scanDiscovery(site.url)).assertion('3.3.2/issuer-matches').status).toBe('compliant');
  });

  test.each(['Bearer', 'DPoP algs="ES256",'])('is found through a later %s challenge', async (start) => {
    const site = await deployment();
    site.challenges = [
      'Negotiate YQ==',
      'Bearer realm="edge"',
      `${start} resource_metadata="${site.origin}/meta", scope="read"`,
    ];
    site.documents['/meta'] = site.metadataFor(`${site.url}/`);
    expect((await scanDiscovery(site.url)).assertion('3.3.2/prm-found').status).toBe('compliant');
    expect((await login(signInArgs(site))).asked).toMatchObject({ scope: 'read', resource: `${site.url}/` });
  });

  test('is compared across all challenges that name it', async () => {
    const site = await deployment();
    site.challenges = ['/one', '/two'].map((path) => `Bearer resource_metadata="${site.origin}${path}"`);
    Object.assign(site.documents, { '/one': site.metadataFor(site.url), '/two': { resource: site.url } });
    expect((await scanDiscovery(site.url)).assertion('3.3.2/prm-consistent').status).toBe('non-compliant');
  });
});

describe('short-lifetime', () => {
  const ENTRA = 'https://login.microsoftonline.com/tenant/v2.0';
  const issued = (ago: number, left: number, iss = 'issuer') => jwt({ iss, iat: now() - ago, exp: now() + left });

  test.each([
    [3600, 300, 3600, 'compliant'],
    [3600, 30, 3600, 'compliant'],
    [3600, 0, 3900, 'non-compliant'],
    [3600, 300, 86_400, 'non-compliant'],
    [5400, 300, 5400, 'non-compliant'],
    [400, 86_000, 400, 'undecided'],
  ])('of a token granted for %i s, with iat %i s ago and %i s left, is %s', async (granted, ago, left, status) => {
    const site = await deployment();
    site.grant = () => ({ access_token: issued(ago, left), expires_in: granted });
    expect((await scan(signInArgs(site))).assertion('3.1.2/short-lifetime').status).toBe(status);
  });

  test.each([
    [ENTRA, 300, 3600, 'compliant'],
    [ENTRA, 3000, 1500, 'non-compliant'],
    ['issuer', 300, 3600, 'non-compliant'],
    ['issuer', 0, 3660, 'non-compliant'],
    ['issuer', 3000, 1000, 'non-compliant'],
  ])('of a given token from %s, with iat %i s ago and %i s left, is %s', async (iss, ago, left, status) => {
    const server = await tokenServer();
    const result = await scanWith('3.1.2', {
      url: server.url,
      tokens: { token: server.accept(issued(ago, left, iss)) },
    });
    expect(result.assertion('3.1.2/short-lifetime').status).toBe(status);
  });
});
