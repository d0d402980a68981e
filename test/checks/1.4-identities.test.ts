import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { META } from '../../src/protocol/revisions.ts';
import { scanWith, scratchFile } from '../support/cli.ts';
import { MISSING, probeGot, reply, stated, testAssertion } from '../support/evidence.ts';
import { changingServer } from '../support/governance.ts';
import { modernServer, sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '1.4']);
  expect(Object.values(result.statuses('1.4'))).toEqual(Array(6).fill('compliant'));
});

testFaults('1.4');

const server = { name: 'orders', version: '1.0.0' };
const client = { name: 'desk', version: '2.0' };
const baseline = { identity: [server], clients: [client] };
const request = (more = {}) => ({ method: 'tools/list', status: 200, correlation_id: 'c1', client, server, ...more });

test.each([
  [server, 'compliant', 'compliant'],
  [{ ...server, version: '1.0.1' }, 'compliant', 'non-compliant'],
  [{ name: 'orders|1.0.0', version: 'x' }, 'non-compliant', 'non-compliant'],
  [{ name: 'orders', version: 1 }, 'non-compliant', 'non-compliant'],
  [undefined, 'non-compliant', 'undecided'],
])('the identity %j', async (identity, sent, approved) => {
  const result = await scanWith('1.4', { url: (await changingServer({ identity })).url, baseline });
  expect(result.statuses('1.4')).toMatchObject({ 'server-identity-sent': sent, 'server-identity-approved': approved });
});

test('a record that is cut short holds back the approval of the logged identities', async () => {
  const auditLog = scratchFile('audit.log', `${JSON.stringify(request())}\n{"method":"tools/call","client":{"na\n`);
  expect((await scanWith('1.4', { baseline, auditLog })).assertion('1.4/logged-identities-approved').status).toBe(
    'undecided',
  );
});

test('the identity on the legacy side of a dual-era server counts too', async () => {
  const hello = { protocolVersion: '2025-11-25', serverInfo: { ...server, version: '0.1.0' } };
  const { url } = await modernServer(
    (sent, response) => sent.message.method === 'initialize' && sendResult(sent, response, hello),
  );
  expect((await scanWith('1.4', { url, baseline })).assertion('1.4/server-identity-approved').message).toContain(
    '"orders 0.1.0" is not',
  );
});

test('a legacy server names itself once, in the handshake', async () => {
  const result = await scanWith('1.4', { url: (await REAL_SERVERS['SDK 1, stateful']()).url });
  expect(result.assertion('1.4/server-identity-sent').status).toBe('compliant');
});

test('legacy requests after the handshake need no identity in the log', async () => {
  const log = [
    request({ method: 'initialize' }),
    { method: 'tools/list', status: 200, protocol_version: '2025-11-25' },
  ];
  const result = await scanWith('1.4', { baseline, log });
  expect(result.assertionsThatAre('compliant')).toEqual([
    '1.4/server-identity-logged',
    '1.4/logged-identities-approved',
  ]);
  expect(result.assertionsThatAre('non-compliant')).toEqual([]);
});

test.each([
  ['only our own traffic', [request({ client: { name: 'tmaegis', version: '0.1.0' } })], baseline, 'undecided'],
  ['no client list', [request()], { identity: [server] }, 'undecided'],
  [
    'an unlisted server and no client list',
    [request()],
    { identity: [{ ...server, version: '0.9' }] },
    'non-compliant',
  ],
  ['a server that no baseline knows', [request(), request({ server: client })], baseline, 'non-compliant'],
  ["only another server's records", [request({ server: client })], baseline, 'undecided'],
  [
    'a newer client',
    [request(), request({ client: { ...client, version: '2.1-private' } })],
    baseline,
    'non-compliant',
  ],
  ['a server posing as a client', [request({ client: server })], baseline, 'non-compliant'],
  ['a malformed client and no baseline', [request({ client: { name: 7, version: '1' } })], undefined, 'non-compliant'],
  ['a stranger whose call failed', [request(), request({ status: 500, client: server })], baseline, 'undecided'],
  ...[-32000, -32002, -32602].map((code) => [
    `a stranger whose call got ${code}`,
    [request(), request({ error_code: code, client: server })],
    baseline,
    'undecided',
  ]),
  [
    'a stranger who was denied one tool',
    [request(), request({ status: 403, tool: 'pay', client: server })],
    baseline,
    'undecided',
  ],
  [
    'a stranger whose tool said no',
    [request(), request({ status: 200, outcome: 'denied', tool: 'pay', client: server })],
    baseline,
    'undecided',
  ],
  ['a stranger who was throttled', [request(), request({ status: 429, client: server })], baseline, 'undecided'],
  ['a stranger with no version', [request(), request({ client: { name: 'other' } })], baseline, 'undecided'],
  ['a version with no name', [request(), request({ client: { version: '9' } })], baseline, 'undecided'],
  ['a client in one text', [request(), request({ client: 'curl/8.1' })], baseline, 'undecided'],
  ['a stranger that was refused', [request(), request({ status: 401, client: server })], baseline, 'compliant'],
])('a log with %s', async (_, log, entry, status) => {
  const result = await scanWith('1.4', { baseline: entry, log });
  expect(result.assertion('1.4/logged-identities-approved').status).toBe(status);
  expect(result.stdout).not.toContain('2.1-private');
});

test.each([
  [{ event: 'invalid_client_info' }, 'compliant'],
  [{ identity_status: 'malformed' }, 'compliant'],
  [{ event: 'identity is not invalid' }, 'undecided'],
  [{ event: 'cache_validation_error' }, 'undecided'],
  [{ client }, 'non-compliant'],
  [{}, 'undecided'],
])('a malformed identity that is served, and logged with %j', async (fields, status) => {
  const auditLog = scratchFile('audit.log', '');
  const { url } = await modernServer(({ message: { id, params } }) => {
    const info = params._meta?.[META.clientInfo];
    appendFileSync(
      auditLog,
      `${JSON.stringify({ id, client: info, ...(typeof info?.name === 'number' && fields) })}\n`,
    );
  });
  expect((await scanWith('1.4', { url, baseline, auditLog })).assertion('1.4/malformed-identity').status).toBe(status);
});

const arrival = request({ status: undefined, server: undefined });
const response = { event: 'mcp.response', status: 200, server };

test.each([
  ['arrivals and responses', [arrival, response], 'compliant'],
  ['a response without the server', [request(), { ...response, server: undefined }], 'non-compliant'],
  [
    'a stand-in for the server',
    [request(), { ...response, server: { name: 'unknown', version: '0' } }],
    'non-compliant',
  ],
  ['the server on one method only', [request({ method: 'server/discover' }), arrival], 'undecided'],
])('the server in a log with %s', async (_, log, status) => {
  expect((await scanWith('1.4', { log })).assertion('1.4/server-identity-logged').status).toBe(status);
});

const clientOf = ({ _meta, clientInfo }) => _meta?.[META.clientInfo] ?? clientInfo;

test.each([
  ['the client of each era', clientOf, [], 'compliant'],
  [
    'a response that does not repeat it',
    clientOf,
    [{ ...response, method: 'ping', protocol_version: '2026-07-28' }],
    'compliant',
  ],
  [
    'a stand-in for a client',
    clientOf,
    [request({ protocol_version: '2026-07-28', client: { name: 'unknown', version: '0' } })],
    'non-compliant',
  ],
  ['only the client in _meta', ({ _meta }) => _meta?.[META.clientInfo], [], 'non-compliant'],
  ['a request with no client and no revision', clientOf, [request({ client: undefined })], 'undecided'],
])('a server of both eras that logs %s', async (_, logged, earlier, status) => {
  const auditLog = scratchFile('audit.log', earlier.map((record) => `${JSON.stringify(record)}\n`).join(''));
  const { url } = await modernServer((sent, outgoing) => {
    const { id, method, params } = sent.message;
    const record = { id, method, correlation_id: id, client: logged(params), server };
    appendFileSync(auditLog, `${JSON.stringify(record)}\n`);
    return method === 'initialize' && sendResult(sent, outgoing, { protocolVersion: '2025-11-25', serverInfo: server });
  });
  const result = await scanWith('1.4', { url, auditLog, probe: { logWait: 0.1 } });
  expect(result.assertion('1.4/client-identity-logged').status).toBe(status);
});

const stating = (...infos) => ({
  list: stated([{ name: 'orders', version: '1' }]),
  statedIdentities: infos.map((info) => ({ exchange: reply({ result: {} }), info })),
});

testAssertion('1.4/server-identity-approved', [
  ['an approved pair, and a result without one', stating({ name: 'orders', version: '1' }, undefined), 'compliant'],
  ['a second version', stating({ name: 'orders', version: '1' }, { name: 'orders', version: '2' }), 'non-compliant'],
  ['a malformed pair', stating({ name: 'orders', version: 1 }), 'non-compliant', 'malformed'],
  ['a lost page', { ...stating(), statedIdentities: [{ exchange: reply({ status: 503 }) }] }, 'error'],
  ['no identity', stating(undefined), 'undecided'],
]);

const numericNameGot = (answer) => ({ sent: probeGot(answer), logged: MISSING, clients: undefined });

testAssertion('1.4/malformed-identity', [
  ['an error', numericNameGot({ status: 400, error: -32602 }), 'compliant'],
  ['an error about the envelope', numericNameGot({ status: 400, error: -32020 }), 'compliant'],
  ['a crash', numericNameGot({ status: 500, error: -32603 }), 'undecided'],
  ["a gateway's 400", numericNameGot({ status: 400 }), 'undecided'],
  ['a tool error', numericNameGot({ result: { isError: true } }), 'undecided', 'no finding'],
  ['a rate limit', numericNameGot({ status: 429, error: -32602 }), 'error'],
]);

test("a field that the server no longer logs is missed in the scanner's own records too", async () => {
  const ours = request({ id: 'tmaegis-1', client: { name: 'tmaegis', version: '1' }, server: { name: server.name } });
  const result = await scanWith('1.4', { baseline, log: [request(), ours] });
  expect(result.assertion('1.4/server-identity-logged').status).toBe('non-compliant');
});

test.each([
  ['no method', 'compliant'],
  ['prompts/get', 'non-compliant'],
])('a server that names itself in the result of all but %s is %s', async (bare, status) => {
  const { url } = await modernServer((sent, response) => {
    const { method, params } = sent.message;
    if (!params?._meta) return false;
    const _meta = method === bare ? {} : { 'io.modelcontextprotocol/serverInfo': server };
    const offer = { supportedVersions: ['2026-07-28'], capabilities: { prompts: {} }, prompts: [{ name: 'a' }] };
    sendResult(sent, response, { ...offer, messages: [], _meta });
    return true;
  });
  expect((await scanWith('1.4,5.1.3', { url })).assertion('1.4/server-identity-sent').status).toBe(status);
});
