import { chmodSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tokenChallenges } from '../../src/protocol/challenge.ts';
import { scanWith, scratchFile, scratchFolder } from '../support/cli.ts';
import { mockServer, modernServer, sendJson } from '../support/mock-server.ts';
import { bearerOf, refuse, tokenServer } from '../support/tokens.ts';

const ROOT = '/.well-known/oauth-protected-resource';
const PATH = `${ROOT}/mcp`;

/** `pages` gives the documents or handlers by path; `*` is the catch-all. */
async function scanPages(pages, { challenge = 'Bearer', check = '3.3.2', ...settings } = {}) {
  const server = await tokenServer((request, response) => {
    if (request.method !== 'GET') return !bearerOf(request) && refuse(response, 401, challenge);
    const all = pages(server);
    const page = all[request.url] ?? all['*'];
    return page && (typeof page === 'function' ? page(response) : sendJson(response, 200, page));
  });
  const result = await scanWith(check, {
    url: server.url,
    tokens: { token: server.accept('opaque-token') },
    ...settings,
  });
  return { ...result, assertions: result.statuses(check), requests: server.requests };
}

const bystander = () => mockServer((_, response) => sendJson(response, 200, { resource: 'x', issuer: 'x' }));

describe('a URL that the server supplies', () => {
  test('as resource_metadata on another origin gets no request', async () => {
    const other = await bystander();
    const { assertions } = await scanPages(() => ({}), { challenge: `Bearer resource_metadata="${other.url}"` });
    expect([assertions['prm-found'], other.requests]).toEqual(['undecided', []]);
  });

  test.each([301, 302, 307, 308])('in a %s to another origin gets no request', async (status) => {
    const other = await bystander();
    const { assertions } = await scanPages(() => ({
      '*': (response) => response.writeHead(status, { location: other.url }).end(),
    }));
    expect([assertions['prm-found'], other.requests]).toEqual(['undecided', []]);
  });

  test.each([
    [undefined, 'undecided'],
    [(origin) => [`${origin}/`], 'non-compliant'],
    [(origin) => [`${origin}/tenant`], 'non-compliant'],
  ])('as an issuer that is not approved to the letter gets no request (%#)', async (approve, status) => {
    const other = await bystander();
    const pages = ({ url }) => ({ [PATH]: { resource: url, authorization_servers: [other.origin] } });
    const { assertions } = await scanPages(pages, { baseline: { issuers: approve?.(other.origin) } });
    expect([assertions['issuers-approved'], assertions['issuer-matches'], other.requests]).toEqual([
      status,
      'undecided',
      [],
    ]);
  });

  test('is fetched without credentials, and an issuer path is tried in the specified order', async () => {
    const issuer = await mockServer(({ url }, response) =>
      url.startsWith('/tenant')
        ? sendJson(response, 200, { issuer: `${issuer.origin}/tenant` })
        : response.writeHead(404).end(),
    );
    const issuers = [`${issuer.origin}/tenant`];
    const pages = ({ url }) => ({ [PATH]: { resource: url, authorization_servers: issuers } });
    const { assertions, requests } = await scanPages(pages, {
      baseline: { issuers },
      headers: { 'x-api-key': 'our-own-key' },
    });
    expect(assertions['issuer-matches']).toBe('compliant');
    expect(issuer.requests.map(({ url }) => url)).toEqual([
      '/.well-known/oauth-authorization-server/tenant',
      '/.well-known/openid-configuration/tenant',
      '/tenant/.well-known/openid-configuration',
    ]);
    const fetches = [...issuer.requests, ...requests.filter(({ method }) => method === 'GET')];
    expect(fetches.filter(({ headers }) => headers.authorization ?? headers['x-api-key'])).toEqual([]);
  });
});

test.each([
  [
    'a catch-all page',
    (response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<html>'),
    'non-compliant',
  ],
  ['catch-all JSON', { status: 'ok' }, 'non-compliant'],
  [
    'a silent stream',
    (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).write(':\n'),
    'non-compliant',
  ],
  ['a 401', (response) => refuse(response), 'undecided'],
  ['a reset', (response) => response.destroy(), 'error'],
])('%s is no metadata', async (_, page, status) => {
  const result = await scanPages(() => ({ '*': page }));
  expect([result.assertions['prm-found'], result.assertionsThatAre('compliant')]).toEqual([status, []]);
});

test.each([
  [undefined, 'undecided'],
  [true, 'non-compliant'],
  [false, 'not-applicable'],
])('a server with no sign of OAuth, declared as %s', async (oauth, status) => {
  const { url } = await modernServer((request, response) => request.method === 'GET' && response.writeHead(404).end());
  expect((await scanWith('3.3.2', { url, declare: { oauth } })).check('3.3.2').status).toBe(status);
});

test('a declaration does not outweigh a Bearer challenge', async () => {
  expect((await scanPages(() => ({}), { declare: { oauth: false } })).assertions['prm-found']).toBe('non-compliant');
});

test('a declaration does not outweigh a path that went unanswered', async () => {
  const { url } = await modernServer((request, response) => request.method === 'GET' && response.destroy());
  expect((await scanWith('3.3.2', { url, declare: { oauth: false } })).check('3.3.2').status).toBe('error');
});

test('a ninth issuer holds back a pass, and is named', async () => {
  const pages = ({ url, origin }) => {
    const paths = Array.from({ length: 9 }, (_, index) => `/tenant${index + 1}`);
    const own = paths.map((path) => [`/.well-known/oauth-authorization-server${path}`, { issuer: origin + path }]);
    return {
      [PATH]: { resource: url, authorization_servers: paths.map((path) => origin + path) },
      ...Object.fromEntries(own),
    };
  };
  const { status, message } = (await scanPages(pages)).assertion('3.3.2/issuer-matches');
  expect([status, message]).toEqual(['undecided', expect.stringMatching(/tenant9.*limit is 8.*Judged 8 of 9/)]);
});

test('a root document about another resource is left out', async () => {
  const { assertions } = await scanPages(({ url, origin }) => ({
    [PATH]: { resource: url, authorization_servers: [origin] },
    [ROOT]: { resource: `${origin}/other`, authorization_servers: [] },
  }));
  expect(assertions).toMatchObject({
    'prm-consistent': 'compliant',
    'resource-matches': 'compliant',
    'issuers-listed': 'compliant',
  });
  expect(assertions['issuer-matches']).toBe('non-compliant');
});

describe('a client uses the first document that it gets', () => {
  const answers = (status) => (response) => response.writeHead(status).end();
  const ISSUER = '/.well-known/oauth-authorization-server';
  const OPENID = '/.well-known/openid-configuration';

  test.each([
    [PATH, 503, 'error'],
    [PATH, 500, 'undecided'],
    [PATH, 403, 'compliant'],
    [ROOT, 503, 'compliant'],
  ])('so with %s at %i, prm-found is %s', async (path, status, expected) => {
    const { assertions } = await scanPages(({ url }) => ({
      [PATH]: { resource: url },
      [ROOT]: { resource: url },
      [path]: answers(status),
    }));
    expect(assertions['prm-found']).toBe(expected);
  });

  test('so a challenge that never came holds back a pass', async () => {
    const server = await tokenServer((request, response) => {
      if (request.url === PATH) return sendJson(response, 200, { resource: server.url });
      return request.method === 'POST' && !bearerOf(request) && answers(503)(response);
    });
    const result = await scanWith('3.3.2', { url: server.url, tokens: { token: server.accept('opaque-token') } });
    expect(result.assertion('3.3.2/prm-found').status).toBe('error');
  });

  test.each([
    [503, 'error'],
    [500, 'undecided'],
    [403, 'compliant'],
  ])("so with the issuer's first place at %i, what its second says is %s", async (status, expected) => {
    const pages = ({ url, origin }) => ({
      [PATH]: { resource: url, authorization_servers: [origin] },
      [ISSUER]: answers(status),
      [OPENID]: { issuer: origin, authorization_endpoint: origin, code_challenge_methods_supported: ['S256'] },
    });
    const [discovery, tokens] = await Promise.all([scanPages(pages), scanPages(pages, { check: '3.1.2' })]);
    expect([discovery.assertions['issuer-matches'], tokens.assertions['pkce-offered']]).toEqual([expected, expected]);
  });
});

test('a challenge that points to no document leaves consistency open', async () => {
  const server = await tokenServer((request, response) => {
    if (request.url === PATH) return sendJson(response, 200, { resource: server.url });
    const challenge = `Bearer resource_metadata="${server.url}${ROOT}"`;
    return request.method === 'POST' && !bearerOf(request) && refuse(response, 401, challenge);
  });
  const result = await scanWith('3.3.2', { url: server.url, tokens: { token: server.accept('opaque-token') } });
  expect(result.statuses('3.3.2')).toMatchObject({ 'prm-found': 'compliant', 'prm-consistent': 'undecided' });
});

test('a path that fails leaves consistency open', async () => {
  const { assertions } = await scanPages(({ url }) => ({
    [PATH]: { resource: url },
    [ROOT]: (response) => response.writeHead(500).end(),
  }));
  expect(assertions['prm-consistent']).toBe('undecided');
});

test.each([
  ['a trailing slash', ({ url }) => `${url}/`, 'compliant'],
  ['a parent path', ({ origin }) => origin, 'undecided'],
  ['a public name for a backend', () => 'https://mcp.example.com/mcp', 'undecided'],
  ['a prefix', ({ origin }) => `${origin}/m`, 'non-compliant'],
  ['no URI', () => 'orders', 'non-compliant'],
  ['nothing', () => undefined, 'non-compliant'],
])('a resource that is %s', async (_, resource, status) => {
  const { assertions } = await scanPages((server) => ({
    [ROOT]: { resource: resource(server), authorization_servers: [] },
  }));
  expect(assertions['resource-matches']).toBe(status);
});

test.each([
  [{ token_endpoint_auth_methods_supported: ['none'] }, 'non-compliant'],
  [{}, 'undecided'],
  [{ grant_types_supported: ['client_credentials'] }, 'not-applicable'],
])('an issuer without S256 that says %j', async (more, status) => {
  const pages = ({ url, origin }) => ({
    [PATH]: { resource: url, authorization_servers: [origin] },
    '/.well-known/openid-configuration': { issuer: origin, authorization_endpoint: `${origin}/authorize`, ...more },
  });
  expect((await scanPages(pages, { check: '3.1.2' })).assertions['pkce-offered']).toBe(status);
});

test.each([
  [['files:*'], { basicScopes: ['read'] }, 'non-compliant'],
  [['files:*'], { basicScopes: ['files:*'] }, 'undecided'],
  [['write'], { scopes: ['read'] }, 'non-compliant'],
  [['read'], { scopes: ['read'] }, 'undecided'],
  [['issues:read'], { basicScopes: ['issues:read', 'user'] }, 'compliant'],
  [undefined, { basicScopes: ['read'] }, 'undecided'],
])('advertising %j with the baseline %j', async (scopes_supported, baseline, status) => {
  const { assertions } = await scanPages(({ url }) => ({ [PATH]: { resource: url, scopes_supported } }), {
    check: '3.3.4',
    baseline,
  });
  expect(assertions['advertised-minimal']).toBe(status);
});

describe.skipIf(process.platform === 'win32')("the metadata's file", () => {
  const statusOf = async (path) => {
    const probe = { metadataFile: { path, owner: process.getuid() } };
    return (await scanWith('3.3.2', { config: { name: 'x' }, probe })).assertion('3.3.2/metadata-write-access').status;
  };

  test.each([
    [0o755, 'compliant'],
    [0o775, 'undecided'],
    [0o777, 'non-compliant'],
    [0o1777, 'compliant'],
  ])('in a folder of mode %i', async (mode, status) => {
    const path = scratchFile('metadata.json', {});
    chmodSync(path, 0o644);
    chmodSync(dirname(path), mode);
    expect(await statusOf(path)).toBe(status);
  });

  test('is judged behind a link', async () => {
    const [path, link] = [scratchFile('metadata.json', {}), join(scratchFolder(), 'link.json')];
    chmodSync(dirname(path), 0o777);
    symlinkSync(path, link);
    expect(await statusOf(link)).toBe('non-compliant');
  });

  test.each([
    [0o755, 'compliant'],
    [0o777, 'non-compliant'],
  ])('behind a linked folder, which lies in one of mode %i', async (mode, status) => {
    const [path, www] = [scratchFile('metadata.json', {}), scratchFolder()];
    chmodSync(path, 0o644);
    symlinkSync(dirname(path), join(www, 'current'));
    chmodSync(www, mode);
    expect(await statusOf(join(www, 'current/metadata.json'))).toBe(status);
  });

  test('must exist', async () => {
    await expect(statusOf(join(scratchFolder(), 'absent.json'))).rejects.toThrow(/exit 2.*absent\.json/);
  });
});

test.each([
  ['bearer Scope=read,error="a \\"b\\", c"', { scope: 'read', error: 'a "b", c' }],
  ['Basic realm="x", Bearer scope="a b", DPoP scope="c"', { scope: 'a b' }],
  ['Basic realm="Bearer"', undefined],
])('the challenge %s', (header, parameters) => {
  const [challenge] = tokenChallenges({ headers: { 'www-authenticate': header } });
  expect(challenge && Object.fromEntries(challenge.parameters)).toEqual(parameters);
});
