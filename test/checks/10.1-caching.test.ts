import { expect, test } from 'vitest';
import { errored } from '../../src/model/verdict.ts';
import { scanWith } from '../support/cli.ts';
import { found, MISSING, reply, testAssertion } from '../support/evidence.ts';
import { CACHE_FIELDS, changingServer, isFirst, TWO_TOKENS } from '../support/governance.ts';
import { mockServer, modernServer, sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '10.1']);
  expect(Object.values(result.statuses('10.1'))).toEqual(Array(5).fill('compliant'));
});

testFaults('10.1');

test.each([
  [200, ['Public', 'MAX-AGE=60'], 'compliant', 'non-compliant'],
  [304, 'max-age=0', 'compliant', 'non-compliant'],
  [200, 's-maxage=60', 'non-compliant', 'non-compliant'],
  [200, 'no-cache, no-transform', 'non-compliant', 'non-compliant'],
  [200, ['max-age=60', 'Private'], 'non-compliant', 'compliant'],
  [200, 'max-age=60, private="set-cookie, no-store, x"', 'compliant', 'non-compliant'],
  [302, 'no-store', 'undecided', 'undecided'],
  [404, 'no-store', 'undecided', 'undecided'],
])('HTTP %i with Cache-Control %j, as static and as per-user content', async (status, policy, asStatic, asPerUser) => {
  const { url } = await modernServer(
    (request, response) =>
      request.url === '/page' && response.writeHead(status, { etag: '"1"', 'cache-control': policy }).end(),
  );
  const result = await scanWith('10.1', { url, probe: { staticPath: '/page', perUserPath: '/page' } });
  expect(result.statuses('10.1')).toMatchObject({ 'static-cached': asStatic, 'dynamic-not-shared': asPerUser });
});

test.each([
  ['no-store', 200, 'undecided'],
  ['no-store', 302, 'compliant'],
  ['no-store', 401, 'compliant'],
  ['max-age=60', 200, 'non-compliant'],
])('a web page with %s that gets HTTP %i without the token', async (policy, withoutToken, status) => {
  const headers = { 'content-type': 'text/html', 'cache-control': policy };
  const { url } = await modernServer(
    (request, response) =>
      request.url === '/page' && response.writeHead(isFirst(request) ? 200 : withoutToken, headers).end(),
  );
  const result = await scanWith('10.1', { url, probe: { perUserPath: '/page' }, env: TWO_TOKENS });
  expect(result.assertion('10.1/dynamic-not-shared').status).toBe(status);
});

test('static content needs a validator', async () => {
  const { url } = await modernServer(
    (request, response) => request.url === '/page' && response.writeHead(200, { 'cache-control': 'max-age=9' }).end(),
  );
  expect(
    (await scanWith('10.1', { url, probe: { staticPath: '/page' } })).assertion('10.1/static-cached').message,
  ).toContain('neither ETag');
});

test('no path is guessed, and none is fetched from another origin', async () => {
  const [{ url, requests }, other] = await Promise.all([changingServer(), mockServer(() => {})]);
  const result = await scanWith('10.1', { url, probe: { perUserPath: other.url }, env: TWO_TOKENS });
  expect(result.statuses('10.1')).toMatchObject({
    'static-cached': 'undecided',
    'dynamic-not-shared': 'undecided',
    'cache-fields': 'compliant',
  });
  expect([...other.requests, ...requests.filter(({ method }) => method === 'GET')]).toEqual([]);
});

function listing(answer) {
  return modernServer((request, response) => {
    const results = {
      'server/discover': () => ({ supportedVersions: ['2026-07-28'], capabilities: { tools: {} } }),
      'tools/list': () => ({ tools: [], ...answer(request) }),
    };
    const result = results[request.message.method]?.();
    return result && sendResult(request, response, { ...CACHE_FIELDS, ...result });
  });
}

test.each([
  [{ ttlMs: 60_000 }, 'compliant'],
  [{ ttlMs: -1 }, 'non-compliant'],
  [{ ttlMs: '60' }, 'non-compliant'],
  [{ resultType: undefined }, 'non-compliant'],
  [{ cacheScope: 'public' }, 'non-compliant'],
  [{ nextCursor: 'next' }, 'error'],
])('a second page with %j is %s', async (fields, status) => {
  const { url } = await listing(({ message }) => (message.params.cursor ? fields : { nextCursor: 'next' }));
  expect((await scanWith('10.1', { url })).assertion('10.1/cache-fields').status).toBe(status);
});

let counter = 0;
const personal = (request) => (isFirst(request) ? ['a', 'b'] : ['a']);

test.each([
  ['differs by caller', personal, 'public', 'non-compliant'],
  ['differs by caller', personal, 'private', 'compliant'],
  [
    'is the same for all, in any order',
    (request) => (isFirst(request) ? ['a', 'b'] : ['b', 'a']),
    'public',
    'undecided',
  ],
  ['changes on every request', () => [String(counter++)], 'public', 'undecided'],
])('a list that %s', async (_, namesFor, cacheScope, status) => {
  const { url } = await listing((request) => ({ tools: namesFor(request).map((name) => ({ name })), cacheScope }));
  expect((await scanWith('10.1', { url, env: TWO_TOKENS })).assertion('10.1/per-user-private').status).toBe(status);
});

test.each([
  ['differ by caller', personal, 'public', 'non-compliant'],
  ['differ by caller', personal, 'private', 'undecided'],
  ['are the same for all', () => ['a'], 'public', 'undecided'],
  ['change on every request', () => [String(counter++)], 'public', 'undecided'],
])('instructions that %s', async (_, wordsFor, cacheScope, status) => {
  const { url } = await modernServer(
    (request, response) =>
      request.message.method === 'server/discover' &&
      sendResult(request, response, {
        ...CACHE_FIELDS,
        cacheScope,
        supportedVersions: ['2026-07-28'],
        capabilities: {},
        instructions: wordsFor(request).join(),
      }),
  );
  expect((await scanWith('10.1', { url, env: TWO_TOKENS })).assertion('10.1/per-user-private').status).toBe(status);
});

test('a list that differs by caller outweighs the word that nothing does', async () => {
  const { url } = await listing((request) => ({
    tools: personal(request).map((name) => ({ name })),
    cacheScope: 'public',
  }));
  const result = await scanWith('10.1', { url, env: TWO_TOKENS, declare: { perUserContent: false } });
  expect(result.statuses('10.1')).toMatchObject({
    'dynamic-not-shared': 'non-compliant',
    'per-user-private': 'non-compliant',
  });
});

test('the per-user resource stands in for a path, and its content is never shown', async () => {
  const { url } = await modernServer(
    (request, response) =>
      request.message.method === 'resources/read' &&
      sendResult(request, response, { ...CACHE_FIELDS, contents: [{ text: 'salary 90000' }] }),
  );
  const result = await scanWith('10.1', { url, probe: { perUserResource: 'app://me' }, env: TWO_TOKENS });
  expect(result.statuses('10.1')).toMatchObject({
    'dynamic-not-shared': 'non-compliant',
    'no-cross-user-hit': 'non-compliant',
  });
  expect(result.stdout).not.toContain('salary');
});

test('a legacy server with no static or per-user content has only the attestation left', async () => {
  const { url } = await REAL_SERVERS['SDK 1, stateless']();
  const result = await scanWith('10.1', { url, declare: { staticContent: false, perUserContent: false } });
  expect(result.assertionsThatAre('not-applicable')).toHaveLength(4);
  expect(result.check('10.1').status).toBe('manual');
});

const scoped = (cacheScope) => found(reply({ result: { cacheScope } }));
const LOST = { halted: errored('No answer came.') };

testAssertion('10.1/per-user-private', [
  ['private', { read: scoped('private'), lists: MISSING }, 'compliant'],
  ['private, but a list was lost', { read: scoped('private'), lists: LOST }, 'error'],
  ['public, though a list was lost', { read: scoped('public'), lists: LOST }, 'non-compliant'],
  ['nothing personal was found', { read: MISSING, lists: found({ pages: [], unread: [] }) }, 'undecided'],
]);

const privateWith = (headers) => ({
  page: found(reply({ headers: { 'cache-control': 'private', ...headers } })),
  withoutToken: found(undefined),
  read: MISSING,
  lists: MISSING,
});

testAssertion('10.1/dynamic-not-shared', [
  ...[
    [{ 'cdn-cache-control': 'max-age=600' }, 'non-compliant'],
    [{ 'vercel-cdn-cache-control': 'Public' }, 'non-compliant'],
    [{ 'surrogate-control': 'content="ESI/1.0", max-age=60+30' }, 'non-compliant'],
    [{ 'edge-control': '!no-store, cache-maxage=1d' }, 'non-compliant'],
    [{ 'cdn-cache-control': 'no-cache' }, 'undecided'],
    [{ 'x-origin-cache-control': 'max-age=600' }, 'undecided'],
    [{ 'x-accel-expires': '600' }, 'undecided'],
    [{ 'x-accel-expires': '0' }, 'compliant'],
    [{ age: '12' }, 'undecided'],
    [{ 'cdn-cache-control': 'no-store', age: '0' }, 'compliant'],
    [{ 'surrogate-control': 'content="ESI/1.0"' }, 'compliant'],
  ].map(([headers, status]) => [JSON.stringify(headers), privateWith(headers), status]),
  [
    'a personal list stands in for a path',
    { page: MISSING, withoutToken: MISSING, read: MISSING, lists: found({ pages: [reply()], unread: [] }) },
    'non-compliant',
  ],
  ...[
    ['public, s-maxage=300', 'non-compliant'],
    ['no-cache, no-transform', 'compliant'],
  ].map(([policy, status]) => [
    `a private page beside a per-user read with ${policy}`,
    { ...privateWith({}), read: found(reply({ headers: { 'cache-control': policy } })) },
    status,
  ]),
  ['a lost read', { page: MISSING, withoutToken: MISSING, read: LOST, lists: MISSING }, 'error'],
]);

const holding = (text, more = {}) => ({ result: { contents: [{ text, ...more }] } });
const secondGot = (answer, again = holding('mine')) => ({
  readByOther: { mine: reply(holding('mine')), theirs: reply(answer), again: reply(again) },
});

testAssertion('10.1/no-cross-user-hit', [
  ['the same text, wrapped otherwise', secondGot(holding('mine', { _meta: { at: 2 } })), 'non-compliant'],
  ['its own', secondGot(holding('theirs')), 'not-applicable'],
  ['other text, as the first does on each read', secondGot(holding('mine 2'), holding('mine 3')), 'undecided'],
  ['other text, and the first no answer', secondGot(holding('theirs'), { status: 503 }), 'error'],
  ['a denial', secondGot({ status: 403 }), 'not-applicable'],
  ['no answer', secondGot({ status: 503 }), 'error'],
  ['a refusal of its token', secondGot({ status: 401 }), 'undecided'],
]);

const CACHEABLE = { etag: '"1"', 'cache-control': 'max-age=60' };

testAssertion('10.1/static-cached', [
  ['a validator and an age', { reply: reply({ headers: CACHEABLE }) }, 'compliant'],
  ['neither', { reply: reply() }, 'non-compliant', 'no max-age'],
  ['those on a redirect', { reply: reply({ status: 302, headers: CACHEABLE }) }, 'undecided'],
]);

test.each([
  ['text/javascript', 'compliant'],
  ['text/html', 'undecided'],
])('a script that comes as %s', async (type, status) => {
  const headers = { etag: '"1"', 'cache-control': 'max-age=9', 'content-type': type };
  const { url } = await modernServer(
    (request, response) => request.url === '/app.js' && response.writeHead(200, headers).end(),
  );
  const result = await scanWith('10.1', { url, probe: { staticPath: '/app.js' } });
  expect(result.assertion('10.1/static-cached').status).toBe(status);
});

test('a second token that the server refuses is an error, and does not switch the comparison off', async () => {
  const { url } = await modernServer((request, response) => {
    if (!isFirst(request)) return response.writeHead(401).end();
    const isRead = request.message.method === 'resources/read';
    return isRead && sendResult(request, response, { ...CACHE_FIELDS, contents: [{ text: 'mine' }] });
  });
  const result = await scanWith('10.1', { url, probe: { perUserResource: 'app://me' }, env: TWO_TOKENS });
  expect(result.assertion('10.1/no-cross-user-hit').status).toBe('error');
});

test('a path that tells everyone to sign in, with HTTP 200, shows no per-user content', async () => {
  const { url } = await modernServer(
    (request, response) =>
      request.url === '/me' && response.writeHead(200, { 'cache-control': 'no-store' }).end('{"error":"not_authed"}'),
  );
  const result = await scanWith('10.1', { url, probe: { perUserPath: '/me' }, env: TWO_TOKENS });
  expect(result.assertion('10.1/dynamic-not-shared').status).toBe('undecided');
  expect(result.stdout).not.toContain('not_authed');
});
