import { expect, test } from 'vitest';
import { scan, scratchFile } from '../support/cli.ts';
import { probeGot, reply, testAssertion } from '../support/evidence.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { LIMITER_403, refuse, scanScripted } from '../support/scripted-server.ts';

const NO_TOOLS = { 'tools/list': { tools: [] } };
const status = (code: number) => () => (_, response) => response.writeHead(code).end();
const events =
  (...messages) =>
  (_, response) =>
    response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .end(messages.map((message) => `data: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`).join(''));

test.each([
  [200, 'non-compliant'],
  [400, 'non-compliant'],
  [404, 'non-compliant'],
  [401, 'undecided'],
  [302, 'undecided'],
  [500, 'undecided'],
  [503, 'error'],
])('after HTTP %i to GET, no DELETE is sent', async (code, verdict) => {
  const { of, requests } = await scanScripted('5.2.3', { ...NO_TOOLS, GET: status(code) });
  expect([of('get-405').status, of('delete-405').status]).toEqual([
    verdict,
    verdict === 'error' ? 'error' : 'undecided',
  ]);
  expect(requests.map(({ method }) => method)).not.toContain('DELETE');
});

test('GET and DELETE pin the revision, and DELETE follows the other probes, with no session id', async () => {
  const { check, requests } = await scanScripted('5.2.3', NO_TOOLS);
  const others = requests.filter(({ method }) => method !== 'POST');
  expect(others.map(({ headers }) => [headers['mcp-protocol-version'], headers['mcp-session-id']])).toEqual(
    Array(2).fill(['2026-07-28', undefined]),
  );
  // Only the closing base request comes after it.
  expect([requests.at(-2).method, check('5.2.3').status]).toEqual(['DELETE', 'compliant']);
});

test('a replay of an earlier response fails, though the request is served', async () => {
  const list = (_, { headers, message: { id } }) =>
    events(...(headers['last-event-id'] ? [{ id: 'earlier', result: {} }] : []), { id, result: { tools: [] } });
  expect((await scanScripted('5.2.3', { 'tools/list': list })).of('last-event-id-ignored').status).toBe(
    'non-compliant',
  );
});

test('a session id that is refused fails', async () => {
  const list = (_, { headers }) => (headers['mcp-session-id'] ? refuse(-32001, 404) : { tools: [] });
  expect((await scanScripted('5.2.3', { 'tools/list': list })).of('session-id-ignored').status).toBe('non-compliant');
});

test('a session id on the refusal of a request with no version header comes from the legacy side', async () => {
  const legacySide = (request, response) => refuse(-32600, 400)(request, response.setHeader('mcp-session-id', 'old'));
  const list = (_, { headers }) => (headers['mcp-protocol-version'] ? { tools: [] } : legacySide);
  const { check } = await scanScripted('2.4,5.2.3', { 'tools/list': list });
  expect(check('5.2.3').status).toBe('compliant');
});

test('calls that send no progress show nothing about streams', async () => {
  const { of } = await scanScripted(
    '5.2.3',
    { ...NO_TOOLS, 'tools/call': {} },
    { tools: { streaming: { name: 'count' } } },
  );
  expect(of('stream-isolation').status).toBe('undecided');
});

const ASKS = { resultType: 'input_required', requestState: 'sealed-state', inputRequests: { sure: {} } };
const isFirst = ({ headers }) => headers.authorization.includes('first');
test.each([
  ['the answers alone finish the call', (params) => (params.inputResponses ? {} : ASKS), 'undecided'],
  ['nobody can finish it', (params) => (params.requestState ? refuse(-32602) : ASKS), 'undecided'],
  ['it never asks', () => ({}), 'undecided'],
  [
    'another caller is asked afresh',
    (params, request) => (params.requestState && isFirst(request) ? {} : ASKS),
    'compliant',
  ],
])('request-state-bound where %s', async (_, call, verdict) => {
  const { of } = await scanScripted(
    '5.2.3',
    { ...NO_TOOLS, 'tools/call': call },
    { tools: { inputRequired: { name: 'ask' } } },
  );
  expect(of('request-state-bound').status).toBe(verdict);
});

test('declarations drop the assertions about requestState and gateways', async () => {
  const { assertionsThatAre } = await scanScripted('5.2.3', NO_TOOLS, {
    declare: { requestState: false, gateway: false },
  });
  expect(assertionsThatAre('not-applicable')).toEqual(['5.2.3/request-state-bound', '5.2.3/no-gateway-bypass']);
});

test('a requestState that the scan was sent outweighs the declaration', async () => {
  const handlers = { 'prompts/list': { prompts: [{ name: 'ask' }] }, 'prompts/get': ASKS };
  const { assertion } = await scanScripted('5.1.3,5.2.3', handlers, { declare: { requestState: false } });
  expect(assertion('5.2.3/request-state-bound').status).toBe('undecided');
});

test('a legacy-only server is graded in its own era, unless its baseline approves that era', async () => {
  const { url } = await REAL_SERVERS['SDK 1, stateful']();
  const graded = await scan(['--url', url, '--check', '5.2.3']);
  expect(graded.assertionsThatAre('non-compliant')).toEqual([
    '5.2.3/get-405',
    '5.2.3/no-session-minted',
    '5.2.3/session-id-ignored',
  ]);
  const baseline = scratchFile('baseline.json', { servers: [{ name: url, revisions: ['2025-11-25'] }] });
  expect((await scan(['--url', url, '--check', '5.2.3', '--baseline', baseline])).check('5.2.3').status).toBe(
    'not-applicable',
  );
});

const foreignState = (answer, byOwner: object = { result: {} }) => ({
  borrowedState: { ...probeGot(answer), byOwner: reply(byOwner) },
});

testAssertion('5.2.3/request-state-bound', [
  ['the same question again', foreignState({ result: ASKS }), 'compliant', 'the owner then finished'],
  ['a result with 403', foreignState({ status: 403, result: {} }), 'non-compliant', "the other's call"],
  ['a refusal of the owner too', foreignState({ error: -32602 }, { error: -32602 }), 'undecided', 'either'],
  ["a rate limiter's 403", foreignState(LIMITER_403), 'error'],
]);
