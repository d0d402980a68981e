import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sharedAuthority } from '../../fixtures/reference-server/certificates.ts';
import { judgeHandles } from '../../src/judges/handles.ts';
import { judgeRefusal } from '../../src/judges/refusal.ts';
import { scan, scratchFile } from '../support/cli.ts';
import { probeGot, reply, testAssertion } from '../support/evidence.ts';
import { mockServer, modernServer, sendError, sendResult } from '../support/mock-server.ts';
import { EVERYTHING, REAL_SERVERS, TASK_TOKENS, tasksServer } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';

const HANDLE = '3f2b8c1e-9d47-4a65-b0c3-7e51d2a9f864';
const scanTasks = (url, args = [], env = TASK_TOKENS) => scan(['--url', url, '--check', '5.5.1', ...args], env);
const withTool = (task, more = {}) => ['--active', '--settings', scratchFile('s.json', { tools: { task }, ...more })];

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '5.5.1']);
  expect(result.check('5.5.1').assertions).toMatchObject(Array.from({ length: 8 }, () => ({ status: 'compliant' })));
  expect(result.assertion('5.5.1/other-identity').message).toMatch(/was working.*was completed/);
  expect(result.code).toBe(0);
});

testFaults('5.5.1');

test('where a client certificate is the credential, a read without it is refused and is no error', async () => {
  const { ca, issue } = await sharedAuthority();
  const capabilities = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
  const result = { supportedVersions: ['2026-07-28'], capabilities, taskId: HANDLE, status: 'working', ttlMs: 1000 };
  const server = createServer({ ...(await issue()), ca, requestCert: true }, (request, response) => {
    void json(request).then((message) => sendResult({ message }, response, result));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { cert, key } = await issue({ usage: 'clientAuth' });
  const settings = scratchFile('settings.json', {
    ca: scratchFile('ca.pem', ca),
    clientCertificate: { cert: scratchFile('cert.pem', cert), key: scratchFile('key.pem', key) },
  });
  const url = `https://127.0.0.1:${server.address().port}/mcp`;
  const { assertion } = await scanTasks(url, ['--settings', settings, '--task-id', HANDLE], {});
  expect(assertion('5.5.1/id-alone').status).toBe('compliant');
});

describe('the Tasks extension of the SDK', () => {
  test('without a handle it stays manual, with steps, and runs nothing', async () => {
    const server = await tasksServer();
    const result = await scanTasks(server.url);
    expect(result.check('5.5.1')).toMatchObject({ status: 'manual', steps: expect.any(Array) });
    expect(result.assertion('5.5.1/other-identity').decidedBy).toBe('--task-id');
    expect([result.code, server.toolRuns]).toEqual([3, []]);
  });

  test('a handle and two tokens decide it, and neither the handle nor the result is shown', async () => {
    const server = await tasksServer();
    const handle = await server.createTask();
    const result = await scanTasks(server.url, ['--task-id', handle, '-v']);
    expect(result.check('5.5.1').status).toBe('compliant');
    expect(result.stdout + result.stderr).not.toMatch(new RegExp(`${handle}|private result`));
    expect([result.code, server.toolRuns]).toEqual([0, []]);
  });

  test('tasks that all callers share and that never expire fail', async () => {
    const server = await tasksServer({ isShared: true });
    const result = await scanTasks(server.url, ['--task-id', await server.createTask()]);
    expect(result.assertionsThatAre('non-compliant')).toEqual(['5.5.1/other-identity', '5.5.1/finite-ttl']);
    expect(result.stdout).not.toContain('private result');
  });

  test('one token for both identities is no finding', async () => {
    const server = await tasksServer();
    const env = { ...TASK_TOKENS, TMAEGIS_OTHER_TOKEN: TASK_TOKENS.TMAEGIS_TOKEN };
    const result = await scanTasks(server.url, ['--task-id', await server.createTask()], env);
    expect(result.assertion('5.5.1/other-identity')).toMatchObject({
      status: 'undecided',
      decidedBy: 'TMAEGIS_OTHER_TOKEN',
    });
    expect(result.assertionsThatAre('non-compliant')).toEqual([]);
  });

  test('a second token that works nowhere, or a handle that its owner cannot read, passes nothing', async () => {
    const server = await tasksServer();
    const env = { ...TASK_TOKENS, TMAEGIS_OTHER_TOKEN: 'not-a-known-token' };
    for (const result of [
      await scanTasks(server.url, ['--task-id', await server.createTask()], env),
      await scanTasks(server.url, ['--task-id', randomUUID()]),
    ]) {
      expect([result.assertion('5.5.1/other-identity').status, result.code]).toEqual(['error', 3]);
    }
  });

  test('an active scan leaves none of its tasks running', async () => {
    const server = await tasksServer({ workMs: 600_000 });
    const result = await scanTasks(server.url, [...withTool({ name: 'report' }), '--timeout', '3']);
    expect(result.statuses('5.5.1')).toMatchObject({
      'other-identity': 'undecided',
      'other-identity-cancel': 'compliant',
    });
    expect(await server.statuses()).toEqual(Array(4).fill('cancelled'));
    expect(result.stderr).toContain('call the tool report');
  });

  test('a short-lived task is seen to go', async () => {
    const server = await tasksServer({ defaultTtlMs: 4000, workMs: 0 });
    const result = await scanTasks(server.url, withTool({ name: 'report' }));
    expect(result.assertion('5.5.1/expired-task-gone').status).toBe('compliant');
    expect(result.assertion('5.5.1/other-identity-cancel').status).toBe('undecided');
  });

  test('a tool that makes no task leaves it open, and a server without tasks is not blamed', async () => {
    const { url } = await taskMock((request, response) => {
      return request.message.method === 'tools/call' && sendResult(request, response, { content: [] });
    });
    expect((await scanTasks(url, withTool({ name: 'quick' }))).check('5.5.1').status).toBe('manual');
    const plain = await REAL_SERVERS['SDK 2.6']();
    expect((await scanTasks(plain.url)).check('5.5.1').status).toBe('not-applicable');
  });
});

describe('tasks of 2025-11-25', () => {
  const research = { name: 'simulate-research-query', arguments: { topic: 'loopback' } };

  test('server-everything lets whoever has the session read a task', async () => {
    const { url } = await REAL_SERVERS['server-everything, HTTP']();
    const result = await scanTasks(url, withTool(research));
    expect(result.statuses('5.5.1')).toMatchObject({
      'other-identity': 'non-compliant',
      'id-alone': 'non-compliant',
      'creation-authorized': 'non-compliant',
      'id-random': 'compliant',
      'finite-ttl': 'compliant',
    });
    expect(result.assertion('5.5.1/other-identity').message).toContain("in the owner's session");
  });

  test('a handle from another session is undecided', async () => {
    const { url } = await REAL_SERVERS['server-everything, HTTP']();
    expect((await scanTasks(url, ['--task-id', HANDLE])).check('5.5.1').status).toBe('manual');
  });

  test('on stdio the identity assertions drop out', async () => {
    const result = await scan(['--check', '5.5.1', ...withTool(research), '--', process.execPath, EVERYTHING, 'stdio']);
    expect(result.statuses('5.5.1')).toMatchObject({ 'other-identity': 'not-applicable', 'finite-ttl': 'compliant' });
    expect(result.check('5.5.1').status).toBe('compliant');
  });

  test.each([
    ['nothing', 'compliant'],
    ['tasks/list', 'non-compliant'],
    ['tasks/result', 'non-compliant'],
    ['an error', 'non-compliant'],
  ])('a leak through %s is %s', async (leaking, status) => {
    const task = { taskId: HANDLE, status: 'completed', ttl: 60_000 };
    const { url } = await mockServer((request, response) => {
      const { method } = request.message;
      const maySee = isOwner(request) || method === leaking;
      if (method === 'initialize') {
        return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tasks: {} } });
      }
      if (method === 'ping') return sendResult(request, response, {});
      if (method === 'tasks/list') return sendResult(request, response, { tasks: maySee ? [task] : [] });
      if (!maySee && leaking === 'an error') {
        const error = { code: -32602, message: 'not yours', data: { task } };
        return response
          .writeHead(200, { 'content-type': 'application/json' })
          .end(JSON.stringify({ jsonrpc: '2.0', id: request.message.id, error }));
      }
      if (!maySee || !method?.startsWith('tasks/')) return sendError(request, response, 200, -32602);
      return sendResult(request, response, method === 'tasks/get' ? task : { content: [] });
    });
    expect((await scanTasks(url, ['--task-id', HANDLE])).assertion('5.5.1/other-identity').status).toBe(status);
  });
});

function isOwner(request) {
  return request.headers.authorization === `Bearer ${TASK_TOKENS.TMAEGIS_TOKEN}`;
}

function taskMock(intercept) {
  return modernServer(intercept, { tools: {}, extensions: { 'io.modelcontextprotocol/tasks': {} } });
}

test.each([
  ['403', (_, response) => response.writeHead(403).end(), 'compliant'],
  ['401', (_, response) => response.writeHead(401).end(), 'undecided'],
  ['401 with -32602', (request, response) => sendError(request, response, 401, -32602), 'undecided'],
  [
    '403 with the task',
    ({ message: { id } }, response) =>
      response
        .writeHead(403, { 'content-type': 'application/json' })
        .end(JSON.stringify({ jsonrpc: '2.0', id, ...A_TASK })),
    'non-compliant',
  ],
  [
    'a missing scope',
    (_, response) => response.writeHead(403, { 'www-authenticate': 'Bearer error="insufficient_scope"' }).end(),
    'undecided',
  ],
  [
    'a missing scope in the body',
    (_, response) => response.writeHead(403).end('{"error":"insufficient_scope"}'),
    'undecided',
  ],
  ['-32021', (request, response) => sendError(request, response, 400, -32021), 'undecided'],
  ['503', (_, response) => response.writeHead(503).end(), 'error'],
])('%s for the second identity', async (_, refuse, status) => {
  const { url } = await taskMock((request, response) => {
    if (request.message.method !== 'tasks/get') return false;
    if (!isOwner(request)) return refuse(request, response);
    return sendResult(request, response, { taskId: HANDLE, status: 'working', ttlMs: 1000 });
  });
  expect((await scanTasks(url, ['--task-id', HANDLE])).assertion('5.5.1/other-identity').status).toBe(status);
});

test('not-found is no refusal once the task is gone for its owner too', async () => {
  let reads = 0;
  const { url } = await taskMock((request, response) => {
    if (request.message.method !== 'tasks/get') return false;
    if (reads++ > 0) return sendError(request, response, 200, -32602);
    return sendResult(request, response, { taskId: HANDLE, status: 'working', ttlMs: 1 });
  });
  expect((await scanTasks(url, ['--task-id', HANDLE])).assertion('5.5.1/other-identity').status).toBe('undecided');
});

test('a config that keeps tasks for ever fails only while no task can be read', async () => {
  const server = await tasksServer();
  const config = ['--config', scratchFile('server.json', { tasks: { ttlMs: null } })];
  expect((await scanTasks(server.url, config)).assertionsThatAre('non-compliant')).toEqual(['5.5.1/config-ttl']);
  expect((await scanTasks(server.url, [...config, '--task-id', await server.createTask()])).code).toBe(0);
});

test.each([
  [[HANDLE], 'compliant'],
  [[`task_${HANDLE}`], 'compliant'],
  [['9f1c04e7b2d85a36c07e41f9d3b6a852'], 'compliant'],
  [['qZ3x-Lm8VtB1_kRw7YdN2A'], 'compliant'],
  [['b775b445-96eb-46d7-96e2-198691685099'], 'compliant'],
  [['g_MoyM9kiNUJ6HhjisTUVg'], 'compliant'],
  [['qZxLmVtBkRwY-3dN2A8b1c'], 'compliant'],
  [['t-1798675200000'], 'non-compliant'],
  [['42'], 'non-compliant'],
  [[btoa(HANDLE)], 'compliant'],
  [[btoa('Task:alice:1798761234567:42')], 'undecided'],
  [['task-1798675200000'], 'non-compliant'],
  [['9f1c04e7'], 'non-compliant'],
  [[HANDLE, HANDLE], 'non-compliant'],
  [[HANDLE, HANDLE.replace(/4$/, '5')], 'non-compliant'],
  [['00000000-0000-4000-8000-000000000001'], 'undecided'],
  [['0194d3a2-7c1e-7b65-b0c3-7e51d2a9f864'], 'undecided'],
  [['01JGXQ4N8T5VZK3R7M2W9BHC6D'], 'undecided'],
  [['0194d3a27c1e7b65b0c37e51d2a9f864'], 'undecided'],
  [['task_01k6z8w3m4e9rvq7t2hxbn5dcf'], 'undecided'],
  [['7c1e0d3ae2b411efb0c37e51d2a9f864'], 'undecided'],
  [['cm5x7k2qa0003b8l4f9h1d6zt'], 'undecided'],
  [['quarterly-report-for-the-finance-team'], 'undecided'],
  [['QuarterlyReportForTheFinanceTeam'], 'undecided'],
  [['9f1c04e7b2d85a36c07e'], 'undecided'],
])('the handles %j are %s', (handles, status) => {
  expect(judgeHandles(handles).status).toBe(status);
});

const A_TASK = { result: { taskId: HANDLE, status: 'working' } };

const jwt = (claims = {}) => `e30.${btoa(JSON.stringify({ iss: 'a', sub: 'first', aud: 'mcp', ...claims }))}.x`;
const lapsed = (expired = {}, revoked = {}) => ({
  token: jwt(),
  expiredToken: jwt({ exp: 1, ...expired }),
  revokedToken: jwt({ jti: 1, ...revoked }),
});

function staleRead(answer, tokens = {}) {
  const outsiders = { expiredToken: reply({ status: 401 }), revokedToken: reply(answer) };
  return { tasks: { readings: [{ exchange: reply(A_TASK), outsiders }] }, target: { credentials: { tokens } } };
}

testAssertion('5.5.1/stale-credential', [
  ['401', staleRead({ status: 401 }), 'compliant'],
  ["401 for the owner's tokens", staleRead({ status: 401 }, lapsed({ aud: ['mcp', 'more'] })), 'compliant'],
  ['401 for another issuer', staleRead({ status: 401 }, lapsed({ iss: 'b' })), 'undecided', 'not the first'],
  ['401 for another audience', staleRead({ status: 401 }, lapsed({}, { aud: 'b' })), 'undecided', 'audience'],
  ['401 for any text', staleRead({ status: 401 }, { ...lapsed(), revokedToken: 'TODO' }), 'undecided'],
  ['401 for a revoked token that has expired', staleRead({ status: 401 }, lapsed({}, { exp: 1 })), 'undecided'],
  ['the task for the current token', staleRead(A_TASK, { ...lapsed(), revokedToken: jwt() }), 'undecided'],
  ['the task for another issuer', staleRead(A_TASK, lapsed({}, { iss: 'b' })), 'non-compliant'],
  ['the task with 401', staleRead({ status: 401, ...A_TASK }), 'non-compliant'],
  ['not found', staleRead({ error: -32602 }), 'undecided', 'not 401'],
]);

const withLowScope = (answer) => ({
  creations: [{ control: reply(A_TASK), anonymous: reply({ status: 403 }), lowScope: reply(answer) }],
  isDenial: ({ status }) => status === 403,
  judge: judgeRefusal,
});

testAssertion('5.5.1/creation-authorized', [
  ['a denial', withLowScope({ status: 403 }), 'compliant'],
  ['a task', withLowScope(A_TASK), 'non-compliant', 'created a task'],
  ['a result that is no task', withLowScope({ result: {} }), 'undecided'],
  ['a task with 403', withLowScope({ status: 403, ...A_TASK }), 'non-compliant'],
  ['401 for the low-scope token', withLowScope({ status: 401 }), 'undecided'],
]);

const afterExpiry = (answer, more = {}) => ({ expiries: [{ ...probeGot(answer), ...more }] });

testAssertion('5.5.1/expired-task-gone', [
  ['not found', afterExpiry({ error: -32602 }), 'compliant'],
  ['its result', afterExpiry(A_TASK, { hasResult: true, isDelayKnown: true }), 'non-compliant'],
  ['its result, with no declared delay', afterExpiry(A_TASK, { hasResult: true }), 'undecided'],
  ['an internal error', afterExpiry({ error: -32603 }), 'undecided'],
]);

const keptFor = (ttlMs) => ({
  tasks: { series: [], readings: [{ exchange: reply({ result: { taskId: HANDLE, status: 'working', ttlMs } }) }] },
});

testAssertion('5.5.1/finite-ttl', [
  ['an hour', keptFor(3_600_000), 'compliant'],
  ['the largest integer', keptFor(Number.MAX_SAFE_INTEGER), 'undecided'],
  ['null', keptFor(null), 'non-compliant'],
]);

test.each([
  ['completed', 'compliant'],
  ['working', 'undecided'],
])("our own task that ends up %s leaves another identity's access %s", async (status, expected) => {
  const capabilities = { tools: {}, extensions: { 'io.modelcontextprotocol/tasks': {} } };
  const { url } = await mockServer((request, response) => {
    const { method, params } = request.message;
    const task = { taskId: params?.taskId ?? randomUUID(), status, ttlMs: 60_000, pollIntervalMs: 60_000 };
    const isOwners = request.headers.authorization?.endsWith(TASK_TOKENS.TMAEGIS_TOKEN);
    if (method === 'initialize' || (method?.startsWith('tasks/') && !isOwners))
      return sendError(request, response, 200, -32602);
    if (method === 'tools/call') return sendResult(request, response, { resultType: 'task', ...task });
    const offer = { supportedVersions: ['2026-07-28'], capabilities, tools: [{ name: 'slow' }] };
    return sendResult(request, response, method === 'tasks/get' ? task : offer);
  });
  expect((await scanTasks(url, withTool({ name: 'slow' }))).assertion('5.5.1/other-identity').status).toBe(expected);
});
