import { describe, expect, test } from 'vitest';
import { META } from '../../src/protocol/revisions.ts';
import { scan, scanWith, scratchFile } from '../support/cli.ts';
import { probeGot, testAssertion } from '../support/evidence.ts';
import { auditAssertion, loggingServer } from '../support/logs.ts';
import { mockServer, modernServer, sendError, sendJson, sendResult } from '../support/mock-server.ts';
import { EVERYTHING } from '../support/real-servers.ts';
import { scanReference, testFaults } from '../support/reference.ts';
import { refuse } from '../support/scripted-server.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '7.1.2']);
  expect(new Set(Object.values(result.statuses('7.1.2')))).toEqual(new Set(['compliant']));
  expect(result.code).toBe(0);
});

testFaults('7.1.2');

const IN_FLIGHT = '7.1.2/in-flight-id';
const TOKEN = { TMAEGIS_TOKEN: 'first-0a1b2c3d4e5f' };
const scanIds = (settings: object, env = {}, ...args: string[]) =>
  scan(['--settings', scratchFile('settings.json', settings), '--check', '7.1.2', ...args], env);
const bare = (status: number) => (_request, response) => response.writeHead(status).end();
const serve = (request, response) => sendResult(request, response, { tools: [] });

describe('a bad id on HTTP', () => {
  const withoutId = (_request, response) => sendJson(response, 400, { jsonrpc: '2.0', error: { code: -32600 } });
  test.each([
    ['an error whose own id is absent', withoutId, 'compliant', 'compliant', 'compliant'],
    ['the right code under status 200', refuse(-32600), 'compliant', 'non-compliant', 'compliant'],
    ['another code', refuse(-32700, 400), 'compliant', 'non-compliant', 'compliant'],
    ['a bare 400', bare(400), 'compliant', 'non-compliant', 'undecided'],
    ['a bare 403', bare(403), 'undecided', 'non-compliant', 'undecided'],
    ['202, as a notification would', bare(202), 'non-compliant', 'undecided', 'non-compliant'],
    ['a result', serve, 'non-compliant', 'undecided', 'non-compliant'],
    ['a header mismatch', refuse(-32020, 400), 'undecided', 'undecided', 'undecided'],
    ['an unsupported version', refuse(-32022, 400), 'undecided', 'undecided', 'undecided'],
    ["a gateway's 502", bare(502), 'error', 'error', 'error'],
  ])('that gets %s', async (_, answer, ...statuses) => {
    const { url } = await modernServer(
      (request, response) => typeof request.message.id !== 'string' && answer(request, response),
    );
    const assertions = (await scanIds({ url })).statuses('7.1.2');
    expect([assertions['null-id'], assertions['null-id-code'], assertions['id-type']]).toEqual(statuses);
  });
});

describe('a collision on 2026-07-28 HTTP', () => {
  /** Holds `subscriptions/listen` open. `onDuplicate` answers a request with that id. */
  async function listeningServer(onDuplicate, acknowledge = (id) => id) {
    const open = new Map();
    const server = await modernServer((request, response) => {
      const { id, method } = request.message;
      if (open.has(id)) return onDuplicate(request, response, open.get(id));
      if (method !== 'subscriptions/listen') return false;
      open.set(
        id,
        response.on('close', () => open.delete(id)),
      );
      const params = { _meta: { [META.subscriptionId]: acknowledge(id) } };
      const message = { jsonrpc: '2.0', method: 'notifications/subscriptions/acknowledged', params };
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(`data: ${JSON.stringify(message)}\n\n`);
      return true;
    });
    return { ...server, open };
  }
  const endsFirst = (request, response, held) => held.end(() => setTimeout(serve, 50, request, response));
  const replicas = { declare: { replicas: 2 } };

  test.each([
    ['refused', refuse(-32600, 400), TOKEN, {}, 'compliant'],
    ['refused, with no credential', refuse(-32600, 400), {}, {}, 'compliant'],
    ['refused under status 200', refuse(-32600), TOKEN, {}, 'non-compliant'],
    ['refused with 409', bare(409), TOKEN, {}, 'non-compliant'],
    ['served', serve, TOKEN, {}, 'non-compliant'],
    ['served by one of several replicas', serve, TOKEN, replicas, 'undecided'],
    ['served, with no credential', serve, {}, {}, 'undecided'],
    ['served after the first has ended', endsFirst, TOKEN, {}, 'undecided'],
    ['turned away for its token', bare(401), TOKEN, {}, 'undecided'],
  ])('that is %s', async (_, onDuplicate, env, settings, status) => {
    const { url, open } = await listeningServer(onDuplicate);
    expect((await scanIds({ url, ...settings }, env)).assertion(IN_FLIGHT).status).toBe(status);
    await expect.poll(() => open.size).toBe(0);
  });

  test('the finding says what it rests on, and names the waiver', async () => {
    const result = await scanIds({ url: (await listeningServer(serve)).url }, TOKEN);
    expect(result.assertion(IN_FLIGHT).message).toContain("the benchmark's text");
    expect(result.check('7.1.2').remediation).toContain('waive the assertion in-flight-id');
  });

  test('nothing is held by a listen that is refused, or acknowledged under another id', async () => {
    for (const { url, requests } of [await modernServer(), await listeningServer(serve, () => 'other')]) {
      expect((await scanIds({ url, timeout: 1 }, TOKEN)).assertion(IN_FLIGHT).status).toBe('undecided');
      const { id } = requests.find(({ message }) => message.method === 'subscriptions/listen').message;
      expect(requests.filter(({ message }) => message.id === id)).toHaveLength(1);
    }
  });
});

describe('a collision on 2025 HTTP', () => {
  const tools = { slow: { name: 'slow' } };
  /** Its tool never ends, and it serves a duplicate. */
  function legacyServer({ hasSessions = false, isQuick = false }) {
    let sessions = 0;
    return mockServer((request, response) => {
      const { id, method } = request.message;
      if (id === undefined) return response.writeHead(202).end();
      if (method === 'tools/list') return sendResult(request, response, { tools: [tools.slow] });
      if (method === 'tools/call') return isQuick && sendResult(request, response, { content: [] });
      if (method !== 'initialize') return sendError(request, response, 400, -32601);
      sessions += 1;
      if (hasSessions) response.setHeader('mcp-session-id', `session-${sessions}`);
      return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } });
    });
  }

  test.each([
    ['a credential alone', {}, {}, 'non-compliant'],
    ['a credential and replicas', {}, { declare: { replicas: 2 } }, 'undecided'],
    ['a session and replicas', { hasSessions: true }, { declare: { replicas: 2 } }, 'non-compliant'],
    ['a tool that ends at once', { isQuick: true }, {}, 'undecided'],
  ])('with %s', async (_, options, settings, status) => {
    const { url } = await legacyServer(options);
    expect((await scanIds({ url, tools, ...settings }, TOKEN, '--active')).assertion(IN_FLIGHT).status).toBe(status);
  });

  test('it has a session of its own, in which the call is cancelled and which is then deleted', async () => {
    const { url, requests } = await legacyServer({ hasSessions: true });
    await scanIds({ url, tools }, TOKEN, '--active');
    const call = requests.find(({ message }) => message.method === 'tools/call');
    const own = requests.filter(({ headers }) => headers['mcp-session-id'] === call.headers['mcp-session-id']);
    expect(own.some(({ headers }) => headers.traceparent)).toBe(false);
    expect(own.filter(({ message }) => message.method !== 'tools/list').slice(-2)).toMatchObject([
      { message: { method: 'notifications/cancelled', params: { requestId: call.message.id } } },
      { method: 'DELETE' },
    ]);
  });

  test('without --active no tool holds it, and no id is used again', async () => {
    const { url, requests } = await legacyServer({});
    const assertions = (await scanIds({ url, tools }, TOKEN)).statuses('7.1.2');
    expect(assertions).toMatchObject({ 'in-flight-id': 'undecided', 'id-reuse': 'not-applicable' });
    expect(requests.filter(({ message }) => message.method === 'tools/call')).toEqual([]);
  });
});

describe('on stdio', () => {
  /** Refuses bad ids and duplicates. Both answers to a collision carry one id, and errors may carry none. */
  const STRICT_SERVER = `
    const held = new Set();
    const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
    require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
      const { id, method } = JSON.parse(line);
      const error = { code: -32600, message: 'bad id' };
      if (id === undefined) return;
      if (typeof id !== 'string') return send({ id: null, error });
      if (held.has(id)) return send({ id: process.argv[2] === 'null' ? null : id, error });
      if (method === 'server/discover') return send({ id, result: { supportedVersions: ['2026-07-28'], capabilities: { tools: {} } } });
      if (method === 'tools/list') return send({ id, result: { tools: [] } });
      if (method !== 'subscriptions/listen') return send({ id, error: { code: -32601, message: 'no' } });
      held.add(id);
      send({ method: 'notifications/subscriptions/acknowledged', params: { _meta: { '${META.subscriptionId}': id } } });
    });`;

  test.each(['the id', 'null'])('a server that refuses a duplicate under %s passes every probe', async (errorId) => {
    const result = await scanIds({}, {}, '--', process.execPath, scratchFile('server.cjs', STRICT_SERVER), errorId);
    expect(result.assertionsThatAre('compliant')).toEqual(
      ['null-id', 'null-id-code', 'id-type', 'in-flight-id', 'id-reuse'].map((assertion) => `7.1.2/${assertion}`),
    );
  });

  test('a 2025 server serves the id of a slow tool', async () => {
    const tools = { slow: { name: 'trigger-long-running-operation', arguments: { duration: 9 } } };
    const result = await scanIds({ tools }, {}, '--active', '--', process.execPath, EVERYTHING, 'stdio');
    expect(result.assertion(IN_FLIGHT).status).toBe('non-compliant');
  });
});

describe('in the log', () => {
  const call = (fields) => ({ method: 'tools/call', ...fields });
  test.each([
    ['a tool call with neither method nor id', [call({ rpc_id: 1 }), { event: 'tool_call', tool: 'a' }], 'undecided'],
    ['a tool call with only an id', [call({ rpc_id: 1 }), { event: 'tool_call', rpc_id: 1 }], 'compliant'],
    ['the id 0', [call({ rpc_id: 0 })], 'compliant'],
    ['the id of a whole message', [{ id: 'assertion-1', message: call({ jsonrpc: '2.0', id: 1 }) }], 'compliant'],
    ['a request_id, which may be that of HTTP', [call({ request_id: 'req-1' })], 'undecided'],
    ["an id, which may be the record's", [call({ id: 1 })], 'undecided'],
    ['a request with no id of any kind', [call({ request_id: 1 }), call({})], 'non-compliant'],
    ['another id beside a null one', [call({ id: 1, rpc_id: null }), call({ id: 2, rpc_id: 1 })], 'non-compliant'],
    ['a null that was made text', [call({ rpc_id: '1' }), call({ rpc_id: 'None' })], 'non-compliant'],
  ])('a copy with %s', async (_, records, status) => {
    expect((await auditAssertion('7.1.2/id-on-every-record', records)).status).toBe(status);
  });

  test('a mapping confirms a request_id', async () => {
    const map = { log: { id: '.request_id' } };
    expect((await auditAssertion('7.1.2/id-on-every-record', [call({ request_id: 1 })], { map })).status).toBe(
      'compliant',
    );
  });

  test("a mapping yields to what the scan's own records show", async () => {
    const server = await loggingServer(({ method }, { headers }) => ({
      method,
      trace: headers.traceparent,
      request_id: 'http-1',
    }));
    const result = await scanWith('7.1.2', { ...server.settings, map: { log: { id: '.request_id' } } });
    expect(result.assertion('7.1.2/id-on-every-record').status).toBe('undecided');
  });

  test('the id of one marked request does not make up for the other', async () => {
    const server = await loggingServer(({ id, method }, { headers }) => ({
      method,
      trace: headers.traceparent,
      request_id: method === 'server/discover' ? id : null,
    }));
    expect((await scanWith('7.1.2', server.settings)).assertion('7.1.2/id-logged').status).toBe('non-compliant');
  });
});

const badIdGot = (answer) => ({ badIds: { nullId: probeGot(answer), illTyped: [probeGot(answer)] } });

testAssertion('7.1.2/null-id', [
  ['an error', badIdGot({ status: 400, error: -32600 }), 'compliant'],
  ['a bare HTTP 400', badIdGot({ status: 400 }), 'compliant'],
  ['a result', badIdGot({ result: {} }), 'non-compliant', /with a result\.$/],
  ['a result under HTTP 401', badIdGot({ status: 401, result: {} }), 'non-compliant'],
  ['silence', badIdGot({ status: 202 }), 'non-compliant', 'swallowed'],
  ['HTTP 401', badIdGot({ status: 401 }), 'undecided'],
  ['a bare HTTP 500', badIdGot({ status: 500 }), 'undecided'],
  ['a bare HTTP 404', badIdGot({ status: 404 }), 'undecided'],
  ['an internal error', badIdGot({ error: -32603 }), 'undecided'],
  ['a redirect', badIdGot({ status: 307 }), 'undecided'],
  ['an error about the headers', badIdGot({ status: 400, error: -32020 }), 'undecided'],
  ['no answer', badIdGot({ failure: 'timeout' }), 'error'],
]);

testAssertion('7.1.2/null-id-code', [
  ['the right code and status', badIdGot({ status: 400, error: -32600 }), 'compliant'],
  ['another code', badIdGot({ status: 400, error: -32700 }), 'non-compliant'],
  ['no refusal', badIdGot({ result: {} }), 'undecided'],
  ['no answer', badIdGot({ failure: 'timeout' }), 'error'],
]);

testAssertion('7.1.2/id-type', [
  ['an error', badIdGot({ error: -32600 }), 'compliant'],
  ['a result', badIdGot({ result: {} }), 'non-compliant'],
  ['a refusal that is not JSON-RPC', badIdGot({ status: 400 }), 'undecided'],
]);

test.each([
  [{ event: 'request' }, 'compliant'],
  [{ event: 'tool_error' }, 'undecided'],
  [{ event: 'request', outcome: 'tool_error' }, 'undecided'],
])('a record of the kind %j with status 404 and no id', async (kind, status) => {
  const log = [
    { method: 'tools/list', rpc_id: 1 },
    { ...kind, method: 'tools/call', status: 404 },
  ];
  expect((await scanWith('7.1.2', { log })).assertion('7.1.2/id-on-every-record').status).toBe(status);
});
