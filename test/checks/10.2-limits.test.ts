import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { scan, scanWith, scratchFile } from '../support/cli.ts';
import { reply, testAssertion } from '../support/evidence.ts';
import { changingServer, isFirst, TWO_TOKENS } from '../support/governance.ts';
import { modernServer, sendError } from '../support/mock-server.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant, and the load is announced', async () => {
  const result = await scanReference({}, ['--check', '10.2']);
  expect(result.assertionsThatAre('compliant')).toHaveLength(6);
  expect(result.assertionsThatAre('not-applicable')).toEqual(['10.2/stdio-request-cap']);
  expect(result.stderr).toContain('send one request of just over 262144 bytes');
  expect(result.stderr).toContain("use up the first identity's quota with at most 21 calls of the tool metered");
});

testFaults('10.2');

test('a limit that all callers share is no quota', async () => {
  const result = await scanReference({ faults: ['10.2/shared-quota'] }, ['--check', '10.2']);
  expect(result.assertion('10.2/quota-enforced')).toMatchObject({
    status: 'non-compliant',
    message: expect.stringContaining('share one limit'),
  });
});

const sizeOf = ({ headers }) => Number(headers['content-length'] ?? 0);
const capped = (answer) => modernServer((request, response) => sizeOf(request) > 2000 && answer(response));
const tooLarge = (response) => response.writeHead(413).end();

test.each([
  ['without --active', { maxRequestBytes: 2000, quota: { requests: 5, seconds: 60 } }, []],
  ['past our own bounds', { maxRequestBytes: 11 * 2 ** 20, quota: { requests: 101, seconds: 60 } }, ['--active']],
])('no load is sent %s', async (_, probe, args) => {
  const { url, requests } = await modernServer();
  const result = await scanWith('10.2', { url, probe, args, env: TWO_TOKENS });
  expect(result.statuses('10.2')).toMatchObject({ 'request-cap': 'undecided', 'quota-enforced': 'undecided' });
  expect(requests.filter((request) => request.message.method === 'tools/list').length).toBeLessThan(2);
  expect(requests.filter((request) => sizeOf(request) > 2000)).toEqual([]);
});

test.each([
  ['served, with no limit stated', () => false, undefined, 'undecided'],
  ['served, with the limit stated', () => false, 2000, 'non-compliant'],
  ['refused with 413', tooLarge, undefined, 'compliant'],
  ['refused with 400', (response) => response.writeHead(400).end(), 2000, 'undecided'],
  ['cut off', (response) => response.destroy(), 2000, 'undecided'],
])('a large body that is %s', async (_, answer, maxRequestBytes, status) => {
  const { url, requests } = await capped(answer);
  const result = await scanWith('10.2', { url, probe: { maxRequestBytes }, args: ['--active'] });
  expect(result.assertion('10.2/request-cap').status).toBe(status);
  const limit = maxRequestBytes ?? 2 ** 20;
  expect(requests.map(sizeOf).filter((size) => size > limit && size < limit + 1000)).toHaveLength(1);
});

test.each([
  [tooLarge, 'compliant'],
  [() => false, 'undecided'],
  [(response) => response.writeHead(503).end(), 'error'],
])('a backend whose own limit is not known shows it only by refusing the large body', async (answer, status) => {
  const [front, back] = await Promise.all([capped(tooLarge), capped(answer)]);
  const result = await scanWith('10.2', {
    url: front.url,
    probe: { maxRequestBytes: 2000, backendUrl: back.url },
    args: ['--active'],
  });
  expect(result.assertion('10.2/both-layers').status).toBe(status);
});

test.each([
  ['HTTP 429', 5, (request, response) => response.writeHead(429, { 'retry-after': '0' }).end(), 'compliant'],
  ['HTTP 429 only in a second window', 10, (request, response) => response.writeHead(429).end(), 'compliant'],
  [
    'an error that names it',
    5,
    (request, response) => sendError(request, response, 200, -32000, 'Quota exceeded'),
    'compliant',
  ],
  ['an error about something else', 5, (request, response) => sendError(request, response, 200, -32603), 'undecided'],
])('a quota that ends in %s', async (_, allowed, refuse, status) => {
  // The base request and the two of request-cap come first.
  let [left, refusals] = [allowed + 3, 0];
  const { url } = await modernServer(
    (request, response) =>
      isFirst(request) &&
      request.message.method === 'tools/list' &&
      left-- <= 0 &&
      ++refusals &&
      refuse(request, response),
  );
  const result = await scanWith('10.2', {
    url,
    probe: { quota: { requests: 5, seconds: 60 } },
    args: ['--active'],
    env: TWO_TOKENS,
  });
  expect(result.assertion('10.2/quota-enforced').status).toBe(status);
  expect(refusals).toBe(1);
});

test.each([
  ['a burst that misses its window', () => sleep(30), 0.05],
  [
    'a second identity that is never served',
    (request, response) => !isFirst(request) && response.writeHead(401).end(),
    60,
  ],
])('%s decides nothing', async (_, intercept, seconds) => {
  const { url } = await modernServer(intercept);
  const result = await scanWith('10.2', {
    url,
    probe: { quota: { requests: 5, seconds } },
    args: ['--active'],
    env: TWO_TOKENS,
  });
  expect(result.assertion('10.2/quota-enforced').status).toBe('undecided');
});

test.each([
  ['1kb', 'non-compliant'],
  ['8 KiB', 'compliant'],
  [4, 'compliant'],
  ['2000 tokens', 'compliant'],
  [{ max: 0 }, 'undecided'],
])('a reply of 3000 bytes against the cap %j is %s', async (cap, status) => {
  const { url } = await changingServer({ pages: [[{ name: 'long', description: 'x'.repeat(3000) }]] });
  const map = { config: { responseLimit: '.cap', streamMessageLimit: '.each' } };
  expect(
    (await scanWith('10.1,10.2', { url, config: { cap, each: cap }, map })).assertion('10.2/response-caps').status,
  ).toBe(status);
});

test.each([
  [undefined, 'undecided'],
  [false, 'compliant'],
  [true, 'undecided'],
])('a quota per principal alone, with tenants declared as %s', async (tenants, status) => {
  const inputs = { config: { quota: '100/min' }, map: { config: { principalQuota: '.quota' } }, declare: { tenants } };
  expect((await scanWith('10.2', { ...inputs })).assertion('10.2/quotas-set').status).toBe(status);
});

test('a stdio server is judged on its config, and not started', async () => {
  const map = { config: { bodyLimit: '.cap', responseLimit: '.cap', streamMessageLimit: '.each' } };
  const result = await scanWith('10.2', {
    config: { command: 'no-such-server', cap: '1mb', each: '1mb' },
    map,
    declare: { callsModel: false },
  });
  expect(result.assertionsThatAre('compliant')).toEqual([
    '10.2/stdio-request-cap',
    '10.2/both-layers',
    '10.2/response-caps',
  ]);
  expect(result.code).toBe(0);
});

test.each([
  [undefined, 'manual'],
  ['.none', 'non-compliant'],
])('a stdio server with its request limit mapped to %s is %s', async (bodyLimit, status) => {
  const map = { config: { bodyLimit, responseLimit: '.cap', streamMessageLimit: '.cap' } };
  const result = await scanWith('10.2', { config: { command: 'no-such-server', cap: '1mb' }, map });
  expect(result.check('10.2').status).toBe(status);
});

test.each([
  ['not set', {}, ['compliant', 'not-applicable', 'compliant']],
  ['switched off', { limit: 0 }, Array(3).fill('non-compliant')],
])('limits that are declared needless, and %s', async (_, more, statuses) => {
  const needless = ['proxyBodyLimit', 'requestTokenBudget', 'tenantQuota'].map((key) => [key, '.limit']);
  const result = await scanWith('10.2', {
    config: { cap: 5000, ...more },
    map: { config: { bodyLimit: '.cap', principalQuota: '.cap', ...Object.fromEntries(needless) } },
    declare: { gateway: false, callsModel: false, tenants: false },
  });
  expect(['both-layers', 'token-budgets', 'quotas-set'].map((id) => result.statuses('10.2')[id])).toEqual(statuses);
});

test.each([{ perIp: 100 }, { perUser: 2 ** 31 - 1 }, { perUser: true }])('%j shows no quota', async (config) => {
  const map = { config: { principalQuota: `.${Object.keys(config)[0]}` } };
  const result = await scanWith('10.2', { config, map, declare: { tenants: false } });
  expect(result.assertion('10.2/quotas-set').status).toBe('undecided');
});

test.each([
  ['.perIp.max', 'undecided'],
  ['.global.max', 'undecided'],
  ['.global.perUser', 'compliant'],
  ['.edge.max', 'undecided'],
  ['.edge.perUser', 'compliant'],
  ['.api.max', 'compliant'],
  ['.proxy.max', 'undecided'],
  ['.traefik.average', 'undecided'],
  ['.kong.minute', 'undecided'],
  ['.advanced.limit[0]', 'undecided'],
  ['.envoy.limit.requests', 'undecided'],
  ['.apisix.count', 'undecided'],
  ['.timed.max', 'compliant'],
  ['.own.max', 'compliant'],
  ['.edge.perClient', 'undecided'],
  ['.fastmcp.max', 'undecided'],
  ['.fastapi.max', 'undecided'],
  ['.plain.perSession', 'undecided'],
  ['.express.max', 'undecided'],
  ['.plain.average', 'undecided'],
  ['.notOwn.max', 'undecided'],
  ['.all.max', 'undecided'],
  ['.named.max', 'undecided'],
])('a quota at %s is %s', async (principalQuota, status) => {
  const config = {
    perIp: { max: 100 },
    global: { max: 1000, perUser: 10 },
    edge: { max: 100, limit_by: 'ip', perUser: 10, perClient: 10 },
    api: { max: 100, keyBy: 'sub' },
    proxy: { max: 100, key: 'client_ip' },
    traefik: { average: 20, sourceCriterion: { ipStrategy: { depth: 2 } } },
    kong: { minute: 20, limit_by: 'service' },
    advanced: { limit: [100], identifier: 'ip' },
    envoy: { clientSelectors: [{ sourceCIDR: { type: 'Distinct' } }], limit: { requests: 100 } },
    apisix: { _meta: { disable: true }, count: 100 },
    timed: { max: 20, per: 'minute' },
    own: { max: 20, perUser: true, global: false, strategy: 'token-bucket' },
    plain: { average: 20, perSession: 5 },
    express: { windowMs: 60_000, max: 20 },
    fastapi: { max: 20, key: 'request.client.host' },
    fastmcp: { max: 20, global_limit: true },
    notOwn: { max: 20, perUser: false },
    all: { max: 20, global: true },
    named: { max: 20, strategy: 'ip' },
  };
  const result = await scanWith('10.2', { config, map: { config: { principalQuota } }, declare: { tenants: false } });
  expect(result.assertion('10.2/quotas-set').status).toBe(status);
});

test('a quota that its neighbour puts in doubt is not called unreadable', async () => {
  const settings = { config: { max: 5, limit_by: 'ip' }, map: { config: { principalQuota: '.max' } } };
  expect((await scanWith('10.2', settings)).assertion('10.2/quotas-set').message).toContain('the keys around it');
});

test('one URL cannot stand for both layers', async () => {
  const { url } = await capped(tooLarge);
  const result = await scanWith('10.2', { url, probe: { backendUrl: url }, args: ['--active'] });
  expect(result.assertion('10.2/both-layers').status).toBe('undecided');
});

test.each([
  ['1mb', 'compliant'],
  [2000, 'non-compliant'],
])('a backend that serves the large body, with its own limit at %s', async (app, status) => {
  const [front, back] = await Promise.all([capped(tooLarge), modernServer()]);
  const map = { config: { proxyBodyLimit: '.proxy', bodyLimit: '.app' } };
  const inputs = { probe: { maxRequestBytes: 2000, backendUrl: back.url }, config: { proxy: 2000, app }, map };
  expect(
    (await scanWith('10.2', { url: front.url, ...inputs, args: ['--active'] })).assertion('10.2/both-layers').status,
  ).toBe(status);
});

test.each([
  ['no gateway is declared', undefined, { gateway: false }, 'undecided'],
  ["the proxy's limit is not enforced", '.proxy', {}, 'non-compliant'],
])('a Via header shows a proxy where %s', async (_, proxyBodyLimit, declare, status) => {
  const { url } = await modernServer((request, response) => void response.setHeader('via', '1.1 proxy'));
  const map = { config: { proxyBodyLimit, bodyLimit: '.app' } };
  const result = await scanWith('10.2', {
    url,
    config: { proxy: '2kb', app: '4mb' },
    map,
    declare,
    args: ['--active'],
  });
  expect(result.assertion('10.2/both-layers').status).toBe(status);
});

const SERVED = { result: {} };
const burstEndingIn = (last, otherAfter: Record<string, unknown> = SERVED) => ({
  burst: {
    quota: { requests: 1, seconds: 60 },
    sent: [reply(SERVED), reply(SERVED), reply(last)],
    isMetered: true,
    isInWindow: true,
    otherBefore: reply(SERVED),
    otherAfter: reply(otherAfter),
  },
});

testAssertion('10.2/quota-enforced', [
  ['429', burstEndingIn({ status: 429 }), 'compliant'],
  ['429 with the result', burstEndingIn({ status: 429, ...SERVED }), 'non-compliant', 'were served'],
  ['list requests that are all served', { burst: { ...burstEndingIn(SERVED).burst, isMetered: false } }, 'undecided'],
  ['429 for both identities', burstEndingIn({ status: 429 }, { status: 429 }), 'non-compliant', 'share one limit'],
  ['an error that names no quota', burstEndingIn({ error: -32603 }), 'undecided'],
  ...[
    ['an early 429 that lasts', SERVED, { status: 429 }, 'compliant'],
    ['an early 429 that ends at once', SERVED, SERVED, 'undecided'],
    ['an early 429 that reaches the second identity next', { status: 429 }, { status: 429 }, 'undecided'],
  ].map(([how, other, own, status]) => [
    how,
    { burst: { ...burstEndingIn({ status: 429 }).burst, again: { other: reply(other), own: reply(own) } } },
    status,
  ]),
  ['no answer', burstEndingIn({ status: 503 }), 'error'],
  ...[
    ['RATE_LIMIT_EXCEEDED', 'compliant'],
    ['You exceeded your daily quota', 'compliant'],
    ['Too many open files', 'undecided'],
    ['Disk quota exceeded', 'undecided'],
    ['The rate limiter is unavailable', 'undecided'],
  ].map(([text, status]) => [text, burstEndingIn({ result: { isError: true, content: [{ text }] } }), status]),
]);

test('a streamed list is measured with its items, also by a probe that keeps none', async () => {
  const tools = [{ name: 'long', description: 'é'.repeat(1500) }];
  const { url } = await modernServer(({ message: { id, method } }, response) => {
    const event = `data: ${JSON.stringify({ jsonrpc: '2.0', id, result: { tools } })}\n\n`;
    return method === 'tools/list' && response.writeHead(200, { 'content-type': 'text/event-stream' }).end(event);
  });
  const map = { config: { responseLimit: '.whole', streamMessageLimit: '.one' } };
  const settings = { url, config: { whole: '1mb', one: '2kb' }, map, probe: { maxRequestBytes: 2048 } };
  const result = await scanWith('10.2', { ...settings, args: ['--active'] });
  expect(result.assertion('10.2/response-caps').status).toBe('non-compliant');
});

test.each([
  ['.perDay', 'compliant'],
  ['.perCall', 'undecided'],
])('token budgets, with that of a workload at %s', async (workloadTokenBudget, status) => {
  const map = { config: { requestTokenBudget: '.perCall', workloadTokenBudget } };
  const result = await scanWith('10.2', { config: { perCall: 4096, perDay: 900_000 }, map });
  expect(result.assertion('10.2/token-budgets').status).toBe(status);
});

test.each([
  [{ a: { max: 5, keyBy: 'user' }, b: { max: 5, keyBy: 'tenant' } }, 'compliant'],
  [{ a: { max: 5, keyBy: 'tenant' }, b: { max: 9, keyBy: 'tenant' } }, 'undecided'],
  [{ a: { max: 5, keyBy: 'user' }, b: { max: 9, keyBy: 'user' } }, 'undecided'],
])('the quotas per principal and per tenant in %j are %s', async (config, status) => {
  const map = { config: { principalQuota: '.a.max', tenantQuota: '.b.max' } };
  expect((await scanWith('10.2', { config, map })).assertion('10.2/quotas-set').status).toBe(status);
});

test.each([
  ['.a', '.b', 'compliant'],
  ['.a', '.a', 'undecided'],
  ['.a', '.["a"] // .b', 'undecided'],
  ['.a * 2', '.a * 2', 'undecided'],
])('one value does not stand for two settings: %s and %s are %s', async (principalQuota, tenantQuota, status) => {
  const result = await scanWith('10.2', { config: { a: 5, b: 5 }, map: { config: { principalQuota, tenantQuota } } });
  expect(result.assertion('10.2/quotas-set').status).toBe(status);
});

test.each([
  ['1mb', 'compliant'],
  ['64kb', 'undecided'],
])('a 413 for the default size, beside a mapped limit of %s, is %s', async (body, status) => {
  const { url } = await capped(tooLarge);
  const result = await scanWith('10.2', {
    url,
    config: { body },
    map: { config: { bodyLimit: '.body' } },
    args: ['--active'],
  });
  expect(result.assertion('10.2/request-cap').status).toBe(status);
});

test("YAML's .inf is shown as endless, not as null", async () => {
  const config = scratchFile('server.yaml', 'cap: .inf');
  const settings = scratchFile('settings.json', { config, map: { config: { bodyLimit: '.cap' } } });
  const result = await scan(['--settings', settings, '--check', '10.2']);
  expect(result.assertion('10.2/both-layers').message).toContain('to Infinity, which is no limit');
});
