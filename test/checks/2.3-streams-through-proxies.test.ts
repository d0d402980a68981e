import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scanWith, scratchFile } from '../support/cli.ts';
import { MISSING, reply, testAssertion } from '../support/evidence.ts';
import { isFirst, TWO_TOKENS } from '../support/governance.ts';
import { openStream } from '../support/legacy-server.ts';
import { modernServer, sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '2.3']);
  expect(Object.values(result.statuses('2.3'))).toEqual(Array(5).fill('compliant'));
});

testFaults('2.3');

const tools = { streaming: { name: 'count' } };
const unauthorized = (response) => response.writeHead(401).end();
const isCall = (request) => request.message.method === 'tools/call';
const answersInJson = (request, response) =>
  isFirst(request) ? isCall(request) && sendResult(request, response, { content: [] }) : unauthorized(response);

test('a reply in plain JSON leaves streaming untested', async () => {
  const result = await scanWith('2.3', {
    url: (await modernServer(answersInJson)).url,
    tools,
    args: ['--active'],
    env: TWO_TOKENS,
  });
  expect(result.statuses('2.3')).toMatchObject({
    'stream-needs-auth': 'compliant',
    'stream-with-auth': 'undecided',
    'listen-needs-auth': 'undecided',
  });
});

test('a proxy that drops the token on streams fails, once the backend shows that the token works', async () => {
  const backend = await modernServer(answersInJson);
  const proxy = await modernServer((request, response) => isCall(request) && unauthorized(response));
  const withBackend = await scanWith('2.3', {
    url: proxy.url,
    tools,
    probe: { backendUrl: backend.url },
    args: ['--active'],
    env: TWO_TOKENS,
  });
  expect(withBackend.statuses('2.3')).toMatchObject({
    'stream-needs-auth': 'undecided',
    'stream-with-auth': 'non-compliant',
  });
  const without = await scanWith('2.3', { url: proxy.url, tools, args: ['--active'], env: TWO_TOKENS });
  expect(without.assertion('2.3/stream-with-auth').status).toBe('undecided');
});

test('a call that a key in the URL let in is no finding', async () => {
  const { url } = await modernServer((request, response) =>
    request.url.includes('api_key')
      ? isCall(request) && sendResult(request, response, { content: [] })
      : unauthorized(response),
  );
  const result = await scanWith('2.3', { url: `${url}?api_key=60d1f3a9c8e2`, tools, args: ['--active'] });
  expect(result.assertion('2.3/stream-needs-auth').status).toBe('undecided');
});

test.each(['SDK 2.6', 'SDK 1, stateful', 'SDK 1, stateless'])(
  '%s has no authentication, and fails with no tool run',
  async (name) => {
    const { url, toolRuns } = await REAL_SERVERS[name]();
    expect((await scanWith('2.3', { url })).check('2.3').status).toBe('non-compliant');
    expect(toolRuns).toEqual([]);
  },
);

test.each([
  ['nothing', () => false, []],
  ['GET', ({ method }) => method === 'GET', ['2.3/listen-needs-auth']],
  [
    'legacy calls',
    (request) => isCall(request) && request.headers['mcp-protocol-version'] !== '2026-07-28',
    ['2.3/stream-needs-auth'],
  ],
])('a server of both eras that asks no token for %s', async (_, isOpen, failed) => {
  const { url } = await modernServer((request, response) => {
    if (!isFirst(request) && !isOpen(request)) return unauthorized(response);
    if (request.method === 'GET') return openStream(response).write(': open\n\n') || true;
    if (request.message.method === 'initialize')
      return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } });
    return isCall(request) && sendResult(request, response, { content: [] });
  });
  const result = await scanWith('2.3', { url, tools, args: ['--active'], env: TWO_TOKENS });
  expect(result.assertionsThatAre('non-compliant')).toEqual(failed);
});

const tokenOf = (sub: string) => `e30.${Buffer.from(JSON.stringify({ sub })).toString('base64url')}.c2lnbmF0dXJl`;

test.each([
  ['user-1', {}, 'compliant'],
  ['user-2', {}, 'non-compliant'],
  ['gateway', {}, 'undecided'],
  [undefined, { map: { log: { caller: '.user' } }, probe: { logWait: 0.1 } }, 'non-compliant'],
  [undefined, { probe: { logWait: 0.1 } }, 'undecided'],
  ['anonymous', { declare: { gateway: false } }, 'non-compliant'],
  ['gateway', { declare: { gateway: false } }, 'not-applicable'],
  [
    undefined,
    { declare: { gateway: false }, map: { log: { caller: '.user' } }, probe: { logWait: 0.1 } },
    'not-applicable',
  ],
])('the backend logs the caller as %s, with %j', async (user, settings, status) => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await modernServer(({ message: { id } }) =>
    appendFileSync(auditLog, `${JSON.stringify({ id, user })}\n`),
  );
  const env = { TMAEGIS_TOKEN: tokenOf('user-1'), TMAEGIS_OTHER_TOKEN: tokenOf('user-2') };
  expect(
    (await scanWith('2.3', { url, auditLog, ...settings, env })).assertion('2.3/identity-reaches-backend').status,
  ).toBe(status);
});

test.each([
  ['1', [{ user: 'gateway', attempt: '1' }], 'undecided'],
  ['1', [{ user: 1 }], 'compliant'],
  ['guest', [{ user: 'guest' }], 'compliant'],
  ['user-1', [{ user: 'user-2', owner: 'user-1' }], 'non-compliant'],
  ['user-1', [{ user: 'anonymous' }, { user: 'user-1' }], 'undecided'],
  ['user-1', [{ user: 'user-1' }, { user: 'gateway' }], 'undecided'],
  ['user-1', [{ user: 'gateway', forwarded_user: 'user-1' }], 'undecided'],
  ['user-1', [{ user: 'user-1' }, { event: 'response' }], 'compliant'],
])('the request of the subject %s is logged as %j', async (subject, records, status) => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await modernServer(({ message: { id } }) =>
    appendFileSync(auditLog, records.map((record) => `${JSON.stringify({ id, ...record })}\n`).join('')),
  );
  const env = { TMAEGIS_TOKEN: tokenOf(subject), TMAEGIS_OTHER_TOKEN: tokenOf('user-2') };
  expect((await scanWith('2.3', { url, auditLog, env })).assertion('2.3/identity-reaches-backend').status).toBe(status);
});

test("the scanner's own client name in a record is not the token's identity", async () => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await modernServer(({ message: { id } }) =>
    appendFileSync(auditLog, `${JSON.stringify({ id, user: 'gateway', client: { name: 'tmaegis' } })}\n`),
  );
  const result = await scanWith('2.3', { url, auditLog, env: { TMAEGIS_TOKEN: tokenOf('tmaegis') } });
  expect(result.assertion('2.3/identity-reaches-backend').status).toBe('undecided');
});

test('a server with no authentication fails also if it never streams', async () => {
  expect((await scanWith('2.3', { url: (await modernServer()).url })).check('2.3').status).toBe('non-compliant');
});

const callAfterToken = (answer, tokenless = {}, good = { result: {} }) => ({
  calls: { after: reply(answer), good: reply(good) },
  tokenless,
});

testAssertion('2.3/no-cached-credential', [
  ['a 401', callAfterToken({ status: 401 }), 'compliant'],
  ['a TLS handshake that it ended', callAfterToken({ failure: 'broken' }, { isRefusedByTls: true }), 'compliant'],
  ['any other reset', callAfterToken({ failure: 'broken' }), 'error'],
  ['an open stream', callAfterToken({ isStream: true }), 'non-compliant'],
  ['a result that a key in the URL may explain', callAfterToken({ result: {} }, { mayCarryKey: true }), 'undecided'],
  [
    'a result from a server that is open without the key',
    callAfterToken({ result: {} }, { mayCarryKey: true, probe: reply({ result: {} }) }),
    'non-compliant',
  ],
  ['a 400', callAfterToken({ status: 400 }), 'undecided', 'not a demand'],
  ['a 401 that the token got too', callAfterToken({ status: 401 }, {}, { status: 401 }), 'undecided', 'The control'],
]);

testAssertion('2.3/stream-needs-auth', [
  ['no tool, and an open list', { calls: MISSING, tokenless: { probe: reply({ result: {} }) } }, 'non-compliant'],
  ['no tool, and a closed list', { calls: MISSING, tokenless: { probe: reply({ status: 401 }) } }, 'undecided'],
]);

test('a route for streams that drops the identity fails, though the list kept it', async () => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await modernServer((request, response) => {
    const { id, method } = request.message;
    appendFileSync(auditLog, `${JSON.stringify({ id, user: method === 'tools/call' ? 'anonymous' : 'user-1' })}\n`);
    return method === 'tools/call' && sendResult(request, response, { content: [] });
  });
  const settings = { url, auditLog, tools: { streaming: { name: 'count' } }, args: ['--active'] };
  const result = await scanWith('2.3', { ...settings, env: { TMAEGIS_TOKEN: tokenOf('user-1') } });
  expect(result.assertion('2.3/identity-reaches-backend').status).toBe('non-compliant');
});
