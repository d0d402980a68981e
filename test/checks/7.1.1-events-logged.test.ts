import { expect, test } from 'vitest';
import { META } from '../../src/protocol/revisions.ts';
import { scanWith, scratchFile } from '../support/cli.ts';
import { auditAssertion, loggingServer } from '../support/logs.ts';
import { modernServer, sendJson, sendResult } from '../support/mock-server.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '7.1.1']);
  expect(new Set(Object.values(result.statuses('7.1.1')))).toEqual(new Set(['compliant']));
});

testFaults('7.1.1');

const good = { time: '2026-07-28T09:30:00Z', event: 'call', server: { name: 'orders' }, correlation_id: 7 };

test.each([
  ['an identity as an object and an id as a number', [good], 'compliant'],
  ["the logger's own name", [{ ...good, server: undefined, name: 'orders', pid: 7 }], 'compliant'],
  ["a tool's name", [{ ...good, server: undefined, name: 'echo' }], 'undecided'],
  ["only the record's own id", [{ ...good, correlation_id: undefined, id: 7 }], 'undecided'],
  ['a request id to correlate by', [{ ...good, correlation_id: undefined, request_id: 7 }], 'compliant'],
  ['a refusal without a timestamp', [good, { ...good, time: undefined, status: 403 }], 'non-compliant'],
  [
    'a start-up record with no correlation id',
    [{ ...good, event: 'server_start', correlation_id: null }, good],
    'compliant',
  ],
  ['an operation with none', [{ ...good, correlation_id: '' }, good], 'non-compliant'],
  [
    'an empty header beside a request id',
    [good, { ...good, correlation_id: undefined, 'X-Correlation-ID': '', request_id: 7 }],
    'non-compliant',
  ],
  ['a trace id of zeros', [good, { ...good, correlation_id: '0'.repeat(32) }], 'non-compliant'],
  ['an id that says there is none', [good, { ...good, correlation_id: 'no-correlation-id' }], 'non-compliant'],
  ['a stand-in beside a request id', [{ ...good, correlation_id: '-', req_id: 'r1' }], 'compliant'],
  ['a stand-in for the identity', [{ ...good, server: 'unknown_service:node' }], 'undecided'],
  ['a time that was never set', [good, { ...good, time: '0001-01-01T00:00:00Z' }], 'non-compliant'],
  ['a masked identity', [good, { ...good, server: '[REDACTED]' }], 'non-compliant'],
  ['an identity that lost its content as text', [good, { ...good, server: '[object Object]' }], 'non-compliant'],
  ['a version without a name', [good, { ...good, server: { name: '', version: '1' } }], 'non-compliant'],
  ['only the time that a request took', [{ ...good, time: 12 }], 'undecided'],
  ['an empty identity', [good, { ...good, server: {} }], 'non-compliant'],
  ['a fixed message as the event type', [good, { ...good, event: null, msg: 'call finished' }], 'compliant'],
  ['a message that changes', [good, { ...good, event: null, msg: 'took 12 ms' }], 'undecided'],
  ['neither an event type nor a message', [good, { ...good, event: null }], 'non-compliant'],
  ["the application's own remark", [good, { time: good.time, name: 'orders', msg: 'Listening on 3000' }], 'undecided'],
  ['a line of plain text', [good, 'all is well'], 'non-compliant'],
  ['unknown field names', [{ ...good, server: undefined, box: 'orders' }], 'undecided'],
])('core-fields with %s', async (_, records, status) => {
  expect((await auditAssertion('7.1.1/core-fields', records)).status).toBe(status);
});

test('map.log.audit leaves out the application log', async () => {
  const map = { log: { audit: 'has("event")' } };
  expect((await auditAssertion('7.1.1/core-fields', [good, { msg: 'all is well' }, 'banner'], { map })).status).toBe(
    'compliant',
  );
});

test('without a log, nothing is read from the server', async () => {
  const server = await modernServer(undefined, { tools: {}, resources: {}, prompts: {} });
  const result = await scanWith('7.1.1', { url: server.url });
  expect(result.check('7.1.1').status).toBe('undecided');
  expect(server.requests.filter(({ message }) => /\/(?:read|get)$/.test(message.method))).toEqual([]);
});

test('a server with no reads and no authentication is not blamed for them', async () => {
  const server = await loggingServer((message) => ({ ...good, request: message }));
  expect((await scanWith('7.1.1', server.settings)).statuses('7.1.1')).toMatchObject({
    'discovery-logged': 'compliant',
    'reads-logged': 'not-applicable',
    'auth-logged': 'not-applicable',
    'tool-call-logged': 'undecided',
    'other-events': 'undecided',
  });
});

test.each([
  [{}, 'compliant'],
  [{ client_capabilities: undefined, capabilities: { tools: {} } }, 'undecided'],
  [{ client_capabilities: undefined }, 'non-compliant'],
  [{ client: { name: 'unknown', version: 'unknown' } }, 'non-compliant'],
])('a discovery that is logged with %j', async (changes, status) => {
  const server = await loggingServer(({ id, params: { _meta: meta } }) => ({
    rpc_id: id,
    protocol_version: meta[META.protocolVersion],
    client: meta[META.clientInfo],
    client_capabilities: { sampling: false },
    ...changes,
  }));
  expect((await scanWith('7.1.1', server.settings)).assertion('7.1.1/discovery-logged').status).toBe(status);
});

test('a client version without the name is not the client info', async () => {
  const server = await loggingServer(({ params: { _meta: meta } }) => ({
    meta: { ...meta, [META.clientInfo]: meta[META.clientInfo].version },
  }));
  expect((await scanWith('7.1.1', server.settings)).assertion('7.1.1/discovery-logged').status).toBe('non-compliant');
});

test.each([
  [{ event: 'resource_read' }, 'compliant'],
  [{ uri: 'a://b' }, 'compliant'],
  [{ method: 'POST', path: '/mcp' }, 'non-compliant'],
])('a read that is logged as %j', async (record, status) => {
  const answer = (request, response) =>
    request.message.method.startsWith('resources/') && sendResult(request, response, { resources: [{ uri: 'a://b' }] });
  const describe = (_message, { headers }) => ({ ...record, trace: headers.traceparent });
  const server = await loggingServer(describe, answer, { tools: {}, resources: {} });
  expect((await scanWith('7.1.1', server.settings)).assertion('7.1.1/reads-logged').status).toBe(status);
});

test('a read that was refused need not be logged', async () => {
  const offer = (request, response) =>
    request.message.method === 'resources/list' && sendResult(request, response, { resources: [{ uri: 'a://b' }] });
  const server = await loggingServer(() => good, offer, { tools: {}, resources: {} });
  expect((await scanWith('7.1.1', server.settings)).assertion('7.1.1/reads-logged').status).toBe('undecided');
});

test.each([
  ['logged without its marker', { event: 'auth_failed' }, {}, 'compliant'],
  ['logged at its path', { event: 'auth_failed', path: '/mcp', user: 'anonymous' }, {}, 'compliant'],
  ['logged as one without a token', { event: 'auth_failed', reason: 'missing_token' }, {}, 'undecided'],
  ['logged at another path', { status: 401, path: '/metrics' }, {}, 'undecided'],
  ['logged at another path, in a block', { status: 401, req: { url: '/metrics?a=1' } }, {}, 'undecided'],
  ['logged at another URL', { status: 401, 'url.full': 'https://example.com/admin' }, {}, 'undecided'],
  ['logged at its path, in a block', { status: 401, req: { url: '/mcp' } }, {}, 'compliant'],
  ['logged with its line of the source', { event: 'auth_failed', caller: 'auth/verify.go:42' }, {}, 'compliant'],
  ["logged as a user's, by id", { event: 'login_failed', user_id: 'carol' }, {}, 'undecided'],
  ["logged as a user's", { event: 'login_failed', user: 'carol' }, {}, 'undecided'],
  [
    'logged for another time',
    { event: 'auth_failed', time: { toJSON: () => new Date(Date.now() - 20_000).toISOString() } },
    {},
    'undecided',
  ],
  ['logged by a wrong clock', { event: 'auth_failed', time: good.time }, {}, 'compliant'],
  ['not logged', { event: 'auth_succeeded' }, {}, 'non-compliant'],
  ['made by a gateway', good, { gateway: true }, 'undecided'],
])('a refusal of a token that is %s', async (_, record, declare, status) => {
  const server = await loggingServer(
    (_message, { headers }) => (headers.authorization ? record : good),
    ({ headers }, response) => headers.authorization && sendJson(response, 401, {}),
  );
  expect((await scanWith('7.1.1', { ...server.settings, declare })).assertion('7.1.1/auth-logged').status).toBe(status);
});

test('earlier records stand in for a tool call', async () => {
  expect(
    (await auditAssertion('7.1.1/tool-call-logged', [{ method: 'tools/call', params: { name: 'echo' } }])).status,
  ).toBe('compliant');
});

test.each([
  ['health checks', { event: 'health_check' }, 'undecided'],
  ['a tool call', { event: 'tool_call', tool: 'echo' }, 'compliant'],
])('the check, on a log of %s', async (_, record, status) => {
  const config = { to: 'https://logs.example.com', lock: true };
  const map = { config: { logShipping: '.to', logProtection: '.lock' } };
  expect((await scanWith('7.1.1', { log: [{ ...good, ...record }], config, map })).check('7.1.1').status).toBe(status);
});

test.each([
  ['logged', (message) => ({ ...good, request: message }), 'not-applicable'],
  ['not known to be logged', () => undefined, 'undecided'],
])('a server without tools whose reads are %s', async (_, describe, status) => {
  const answer = (request, response) =>
    request.message.method.startsWith('resources/') && sendResult(request, response, { resources: [{ uri: 'a://b' }] });
  const server = await loggingServer(describe, answer, { resources: {} });
  expect((await scanWith('7.1.1', server.settings)).assertion('7.1.1/tool-call-logged').status).toBe(status);
});

test.each([
  [{ body: '<p>Hello</p>', tags: ['[draft]'] }, 'non-compliant'],
  [{ note: 'The hidden fee was omitted', text: '***Now***' }, 'non-compliant'],
  [{ user: 'ann', card: { number: '****1111' } }, undefined],
  [{ card: 'string' }, undefined],
  [{ keys: ['card'], bytes: 12 }, undefined],
  [{ card: '4111' }, 'non-compliant'],
  ['{"card":"4111"}', 'non-compliant'],
  [{ card: '[REDACTED]' }, undefined],
  [['card'], undefined],
  [{}, undefined],
])('the arguments %j of a sensitive tool', async (values, status) => {
  const baseline = scratchFile('baseline.json', {
    servers: [{ name: 'a', tools: [{ name: 'pay', sensitive: true }] }],
  });
  const records = [
    { tool: 'pay', arguments: values },
    { tool: 'echo', arguments: { text: 'hello' } },
  ];
  expect((await auditAssertion('7.1.1/arguments-withheld', records, { name: 'a', baseline }))?.status).toBe(status);
});

test.each([
  [{ to: 'otlp', lock: 'object-lock' }, 'compliant'],
  [{ to: '/var/log/audit.log', lock: true }, 'non-compliant'],
  [{ to: [{ type: 'file' }], lock: true }, 'non-compliant'],
  [{ to: { filename: 'audit.txt' }, lock: true }, 'non-compliant'],
  [{ to: { destination: 'stdout' }, lock: true }, 'non-compliant'],
  [{ to: 'otlp', lock: { enabled: false } }, 'non-compliant'],
  [{ to: ['stdout', 'tcp://logs.example.com:514'], lock: { enabled: true } }, 'compliant'],
  [{ to: { type: 'http', host: 'loki:3100' }, lock: { objectLock: false, signing: { enabled: true } } }, 'compliant'],
  [{ to: { type: 'dailyRotateFile', filename: 'a.log' }, lock: true }, 'non-compliant'],
  [{ to: { url: 'https://logs.example.com', enabled: false }, lock: true }, 'non-compliant'],
  [{ to: 's3://audit-logs', lock: { objectLock: false, signBatches: 'off' } }, 'non-compliant'],
  [{ to: { type: 's3', bucket: 'audit', secretKey: '${KEY}' }, lock: true }, 'compliant'],
  [{ to: 's3://audit-logs', lock: { enabled: true, retentionDays: 0 } }, 'undecided'],
  ...['0d', '${DAYS}', { enabled: false }, { days: 0 }].map((retention) => [
    { to: 's3://audit-logs', lock: { enabled: true, retention } },
    'undecided',
  ]),
  ...['90d', '7y', '1 year', 365, { mode: 'COMPLIANCE', days: 365 }].map((retention) => [
    { to: 's3://audit-logs', lock: { enabled: true, retention } },
    'compliant',
  ]),
  [{ to: { driver: 'splunk', options: { 'splunk-url': 'https://localhost:8088' } }, lock: true }, 'undecided'],
  [{ to: { type: 's3', bucket: '' }, lock: true }, 'undecided'],
  [{ to: { type: 'kafka', options: { topic: '${TOPIC:-}' } }, lock: true }, 'undecided'],
  [{ to: 's3://audit-logs', lock: { objectLock: true, mode: 'COMPLIANCE' } }, 'compliant'],
  [{ to: 's3://audit-logs', lock: { objectLock: false, mode: 'COMPLIANCE' } }, 'undecided'],
  [{ to: 's3://audit-logs', lock: { ObjectLockEnabled: 'Disabled', Mode: 'COMPLIANCE' } }, 'undecided'],
  [{ to: 'http://host.docker.internal:4318', lock: true }, 'undecided'],
  [{ to: 'http://localhost:4318', lock: true }, 'undecided'],
  [{ to: { type: 'splunk', url: '$SPLUNK_URL' }, lock: true }, 'undecided'],
  [{ to: { type: 'elasticsearch', node: 'http://localhost:9200' }, lock: true }, 'undecided'],
  [{ to: { type: 'splunk', hecUrl: '' }, lock: true }, 'undecided'],
  [{ to: 'audit.log.gz', lock: true }, 'non-compliant'],
  [{ to: 'splunk', lock: true, enabled: false }, 'undecided'],
  [{ to: 'stdout', lock: true, enabled: false }, 'non-compliant'],
  [{ to: 'TODO', lock: true }, 'undecided'],
  [{ to: { url: 'https://logs.example.com', silent: true }, lock: true }, 'undecided'],
  [{ to: true, lock: true }, 'undecided'],
  [{ to: 'splunk', lock: 'planned' }, 'undecided'],
  [{ to: 'splunk', lock: { retentionDays: 30 } }, 'undecided'],
])('the store %j', async (store, status) => {
  const settings = {
    config: scratchFile('server.json', store),
    map: { config: { logShipping: '.to', logProtection: '.lock' } },
  };
  expect((await auditAssertion('7.1.1/central-store', [], settings)).status).toBe(status);
});

test('switching off the block of a setting changes what is signed for', async () => {
  const map = { config: { logShipping: '.to' } };
  const digestWith = async (enabled) =>
    (await auditAssertion('7.1.1/central-store', [], { config: { to: 'vector', enabled }, map })).digest;
  expect(await digestWith(false)).not.toBe(await digestWith(true));
});

test('an empty list under a mapped name is no name', async () => {
  const log = [
    { method: 'tools/call', names: ['a'] },
    { method: 'tools/call', names: [] },
  ];
  const result = await scanWith('7.1.1', { log, map: { log: { tool: '.names' } } });
  expect(result.stdout).toContain("has no tool's name");
});

const payment = { params: { arguments: { card: '4111' } } };
test.each([payment, JSON.stringify(payment)])('masked arguments do not excuse their copy in %j', async (body) => {
  const baseline = scratchFile('baseline.json', {
    servers: [{ name: 'a', tools: [{ name: 'pay', sensitive: true }] }],
  });
  const record = { tool: 'pay', arguments: '[REDACTED]', http: { body } };
  expect((await auditAssertion('7.1.1/arguments-withheld', [record], { name: 'a', baseline })).status).toBe(
    'non-compliant',
  );
});

test.each([
  [{ params: { name: 'pay', card: '4111' } }, 'non-compliant'],
  [{ tool: 'pay', 'arguments.card': '4111' }, 'non-compliant'],
  [{ body: '{"method":"tools/call","params":{"name":"pay","arguments":{"card":"4111"}}}' }, 'non-compliant'],
  [{ body: '{"method":"tools/call","params":{"name":"echo","arguments":{"text":"hi"}}}' }, undefined],
  [{ tool: 'pay', kwargs: { card: '4111' } }, 'non-compliant'],
  [{ params: { name: 'pay', _meta: { progressToken: 1 } } }, undefined],
])('a sensitive call that is logged as %j', async (record, status) => {
  const baseline = scratchFile('baseline.json', {
    servers: [{ name: 'a', tools: [{ name: 'pay', sensitive: true }] }],
  });
  expect((await auditAssertion('7.1.1/arguments-withheld', [record], { name: 'a', baseline }))?.status).toBe(status);
});

test.each([
  ['c-1', true],
  ['', false],
])('a request id beside the correlation id %j meets core-fields: %s', async (id, passes) => {
  const record = { time: '2026-07-28T09:00:00Z', event: 'request', server: 'a', method: 'ping', jsonrpc_id: 1 };
  const { status } = await auditAssertion('7.1.1/core-fields', [{ ...record, correlation_id: id }]);
  expect(status === 'compliant').toBe(passes);
});
