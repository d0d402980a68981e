import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { judgeHandles } from '../../src/judges/handles.ts';
import { scan } from '../support/cli.ts';
import { found, MISSING, probeGot, reply, setTo, testAssertion } from '../support/evidence.ts';
import { sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { scanReference } from '../support/reference.ts';
import { LIMITER_403, refuse, scanConfig, scanScripted, TWO_TOKENS, toolError } from '../support/scripted-server.ts';

const SETTINGS = {
  tools: { createHandle: { name: 'open' }, useHandle: { name: 'view', handleArgument: 'cart' } },
  map: { reply: { handle: '.result.cart', denied: '.result.unknown' } },
};

/** `onForeign` answers a caller who uses another's handle, and may end that handle. */
function scanHandles(
  onForeign,
  { create = randomUUID, settings = SETTINGS as object, mayCall = (_token) => true } = {},
) {
  const owners = new Map();
  const call = ({ name, arguments: { cart } }, { headers: { authorization } }) => {
    if (!authorization) return refuse(-32000, 401);
    if (!mayCall(authorization)) return refuse(-32000, 403);
    if (name === 'view') return owners.get(cart) === authorization ? {} : onForeign(() => owners.delete(cart));
    const created = create();
    owners.set(created, authorization);
    return { cart: created };
  };
  return scanScripted('5.2.2', { 'tools/list': { tools: [] }, 'tools/call': call }, settings);
}

test.each([
  ['a tool error', () => toolError(), 'compliant'],
  ['HTTP 403', () => refuse(-32000, 403), 'compliant'],
  ["a reply that the operator's filter calls a denial", () => ({ unknown: true }), 'compliant'],
  ['HTTP 401', () => refuse(-32000, 401), 'undecided'],
  ['a refusal that ends the handle for its owner too', (end) => (end(), toolError()), 'undecided'],
])("another's handle answered with %s", async (_, onForeign, status) => {
  expect((await scanHandles(onForeign)).of('handle-other-identity').status).toBe(status);
});

test('a second identity that may not use the tools at all shows nothing', async () => {
  const { of } = await scanHandles(toolError, { mayCall: (token) => token.includes('first') });
  expect(of('handle-other-identity').status).toBe('undecided');
});

let ticks = 0;
test.each([
  ['random handles', randomUUID, 'undecided'],
  ['one handle', () => 'f81d4fae-7dec-41d0-a765-00a0c91e6bf6', 'non-compliant'],
  ['times', () => 1_798_000_000_000 + ++ticks, 'non-compliant'],
])('samples can show a weak generator, never a strong one: %s', async (_, create, status) => {
  expect((await scanHandles(toolError, { create })).of('handle-random').status).toBe(status);
});

test('a filter that finds no handle is named', async () => {
  const { of } = await scanHandles(toolError, {
    settings: { ...SETTINGS, map: { reply: { handle: '.result.basket' } } },
  });
  expect(of('handle-alone')).toMatchObject({ status: 'undecided', decidedBy: 'map.reply.handle in the settings' });
});

test.each([
  ['15m', 'compliant'],
  [0, 'non-compliant'],
  [null, 'non-compliant'],
  ['never', 'non-compliant'],
  ['$HANDLE_TTL', 'undecided'],
  ['soon', 'undecided'],
])('a lifetime of %s is read without --active', async (handleLifetime, status) => {
  expect((await scanConfig('5.2.2', { handleLifetime })).assertion('5.2.2/handle-expires').status).toBe(status);
});

test.each([
  ['refuses', refuse(-32000, 401), { status: 'compliant', declared: true }],
  ['serves', { tools: [] }, { status: 'non-compliant' }],
])('with neither handles nor sessions, it decides that the server %s a stranger', async (_, answer, expected) => {
  const list = (_params, { headers }) => (headers.authorization ? { tools: [] } : answer);
  const handlers = { 'tools/list': list, 'tools/call': list };
  const { of, check } = await scanScripted('5.2.2', handlers, { declare: { handles: false } });
  expect(of('handle-alone')).toMatchObject(expected);
  expect(check('5.2.2').status).toBe(expected.status);
});

test('with neither, a legacy side that serves a stranger fails too', async () => {
  const initialize = { protocolVersion: '2025-11-25', capabilities: { tools: {} } };
  const list = (_, { headers }) =>
    headers.authorization || headers['mcp-protocol-version'] !== '2026-07-28' ? { tools: [] } : refuse(-32000, 401);
  const { of } = await scanScripted('5.2.2', { initialize, 'tools/list': list }, { declare: { handles: false } });
  expect(of('handle-alone').status).toBe('non-compliant');
});

test("a session's stream is tried with no token and with another's", async () => {
  const initialize = () => (request, response) => {
    response.setHeader('mcp-session-id', randomUUID());
    return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } });
  };
  const owners = new Map();
  const list = (_, { headers: { authorization, 'mcp-session-id': id } }) => {
    if (!authorization) return refuse(-32000, 401);
    if (id && !owners.has(id)) owners.set(id, authorization);
    return !id || owners.get(id) === authorization ? { tools: [] } : refuse(-32000, 403);
  };
  const GET = () => (_, response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  const { of } = await scanScripted('5.2.2', { initialize, 'tools/list': list, GET });
  const breach = { status: 'non-compliant', message: expect.stringMatching(/^GET of the event stream/) };
  expect([of('session-alone'), of('session-other-identity')]).toMatchObject([breach, breach]);
});

test('a declaration that there are no handles yields to the tools that have some', async () => {
  const { of } = await scanHandles(() => ({}), { settings: { ...SETTINGS, declare: { handles: false } } });
  expect([of('handle-other-identity').status, of('handle-random').status]).toEqual(['non-compliant', 'undecided']);
});

test.each([
  [null, 'not-applicable'],
  ['never', 'non-compliant'],
])('under that declaration, a lifetime of %s is %s', async (handleLifetime, status) => {
  const { assertion } = await scanConfig('5.2.2', { handleLifetime }, { declare: { handles: false } });
  expect(assertion('5.2.2/handle-expires').status).toBe(status);
});

test.each([
  ['5.2.2/session-alone', 'session-other-identity'],
  ['5.2.2/session-other-identity', 'session-alone'],
])('under %s, the other session assertion passes', async (fault, other) => {
  const { assertion } = await scanReference({ faults: [fault] }, ['--check', '5.2.2']);
  expect(assertion(`5.2.2/${other}`).status).toBe('compliant');
});

test('a key in the query may be what lets a session id in', async () => {
  const { url } = await REAL_SERVERS['SDK 1, stateful']();
  const { assertion } = await scan(['--url', `${url}?api_key=Zq7Lm2Zt9Rw4`, '--check', '5.2.2']);
  expect(assertion('5.2.2/session-alone').status).toBe('undecided');
});

test('a session that is lost for its owner too shows nothing about another identity', async () => {
  const ended = new Set();
  const initialize = () => (request, response) => {
    response.setHeader('mcp-session-id', randomUUID());
    return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } });
  };
  const list = (_, { headers: { 'mcp-session-id': id } }) =>
    id && ended.has(id) ? refuse(-32001, 404) : (ended.add(id), { tools: [] });
  const { of } = await scanScripted('5.2.2', { initialize, 'tools/list': list });
  expect(of('session-other-identity').status).toBe('undecided');
});

test.each(['SDK 1, stateful', 'server-everything, SSE'])('%s takes a session id for a login', async (name) => {
  const { url } = await REAL_SERVERS[name]();
  const { assertionsThatAre } = await scan(['--url', url, '--check', '5.2.2'], TWO_TOKENS);
  expect(assertionsThatAre('non-compliant')).toEqual(['5.2.2/session-alone', '5.2.2/session-other-identity']);
});

const isDenial = ({ status }) => status === 403;
const foreignUse = (answer, again: object = { result: {} }) => ({
  useByOther: { ...probeGot(answer), again: reply(again) },
  isDenial,
  denialFilter: undefined,
});
const saying = (text: string) => ({ result: { content: [{ type: 'text', text }] } });

testAssertion('5.2.2/handle-other-identity', [
  ['a denial', foreignUse({ status: 403 }), 'compliant', 'still works'],
  ['a result', foreignUse({ result: {} }), 'non-compliant', 'took the handle'],
  ['other words', foreignUse(saying('Cart 7 not found'), saying('Cart 7: 0 items')), 'undecided', 'unknown'],
  ["the owner's words", foreignUse(saying('Cart 7: view 2'), saying('Cart 7: view 3')), 'non-compliant'],
  [
    'other words that the filter does not match',
    { ...foreignUse(saying('Page two')), denialFilter: () => false },
    'non-compliant',
  ],
  ['a result with 403', foreignUse({ status: 403, result: {} }), 'non-compliant'],
  ['a refusal of the owner too', foreignUse({ status: 403 }, { result: toolError() }), 'undecided', 'owner'],
  ["a rate limiter's 403", foreignUse(LIMITER_403), 'error'],
]);

const lasting = (value, used?) => ({
  lifetime: found(setTo(value)),
  used: used ? found(probeGot(used)) : MISSING,
  isDenial,
});

testAssertion('5.2.2/handle-expires', [
  ['a lifetime', lasting(60), 'compliant', 'set to 60'],
  ['no limit', lasting(Infinity), 'non-compliant'],
  ['a lifetime, and no answer', lasting(60, { status: 503 }), 'error'],
  ['no limit, though one handle lapsed', lasting(0, { result: toolError() }), 'non-compliant', 'no finite'],
  ['no limit, and a rate limiter', lasting(0, LIMITER_403), 'non-compliant', 'no finite'],
  ['a lifetime, though a lapsed handle works', lasting(60, { result: {} }), 'non-compliant', 'took the handle'],
]);

const A_STREAM = {
  control: reply({ status: 200 }),
  probe: Object.assign(reply({ status: 200 }), { isStream: true, request: undefined }),
};
const foreignSession = (answer, ...sent) => ({
  posted: found({ ...probeGot(answer), own: reply({ result: {} }) }),
  others: { sent, unread: [] },
});

testAssertion('5.2.2/session-other-identity', [
  ['404', foreignSession({ status: 404 }), 'compliant'],
  ['a result with 403', foreignSession({ status: 403, result: {} }), 'non-compliant'],
  ['404, but its stream opens', foreignSession({ status: 404 }, A_STREAM), 'non-compliant'],
  ['400', foreignSession({ status: 400 }), 'undecided'],
  ["a rate limiter's 403", foreignSession(LIMITER_403), 'error'],
]);

test.each([
  [3600, 'compliant'],
  [2 ** 31 - 1, 'undecided'],
  [Number.MAX_SAFE_INTEGER, 'undecided'],
])('a handle lifetime of %i seconds is %s', async (handleLifetime, status) => {
  expect((await scanConfig('5.2.2', { handleLifetime })).assertion('5.2.2/handle-expires').status).toBe(status);
});

test('a counter behind a time and a constant is found, also when the time moves on', () => {
  const handles = ['67a1b2c35f8e9d4a7c000001', '67a1b2c35f8e9d4a7c000002', '67a1b2c45f8e9d4a7c000003'];
  expect(judgeHandles(handles).status).toBe('non-compliant');
});
