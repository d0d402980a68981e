/** What the specification asks of a client, so that a server which relies on it can be scanned. */
import { randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { InMemoryEventStore } from '@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { EmptyResultSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, test } from 'vitest';
import { scan } from '../support/cli.ts';
import { gatewayTo } from '../support/gateway.ts';
import { event, legacyServer, listOf, openStream, TOOL } from '../support/legacy-server.ts';
import { mockServer, sendError, sendJson, sendResult } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';
import { paged, scanScripted, scriptedServer } from '../support/scripted-server.ts';

const isList = ({ message }) => message.method === 'tools/list';
const schemasOf = async ({ url }) =>
  (await scan(['--url', url, '--check', '5.1.1', '--timeout', '5'])).assertion('5.1.1/schemas-compile');
const COMPLIANT = { status: 'compliant' };

/** SDK 1 with resumable streams, which does `beforeListing` in each `tools/list`. */
function sdkServer(beforeListing: (extra) => unknown) {
  const sessions = new Map();
  return mockServer(async (request, response) => {
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
        eventStore: new InMemoryEventStore(),
        retryInterval: 20,
      });
      const { server } = new McpServer({ name: 'real', version: '1' }, { capabilities: { tools: {} } });
      server.setRequestHandler(
        ListToolsRequestSchema,
        async (_, extra) => (await beforeListing(extra), { tools: [TOOL] }),
      );
      await server.connect(transport);
    }
    await transport.handleRequest(request, response, request.message);
  });
}

describe('a request on the stream of a reply', () => {
  test("is answered: the SDK's ping", async () => {
    const server = await sdkServer((extra) => extra.sendRequest({ method: 'ping' }, EmptyResultSchema));
    expect(await schemasOf(server)).toMatchObject(COMPLIANT);
  });

  test.each(['roots/list', 'sampling/createMessage', 'elicitation/create'])('is refused: %s', async (method) => {
    const waiting = new Map();
    const server = await legacyServer((request, response) => {
      if (!request.message.method) waiting.get(request.message.id)?.();
      if (!isList(request)) return false;
      const id = waiting.size;
      waiting.set(id, () => response.end(event(listOf(request))));
      return openStream(response).write(event({ jsonrpc: '2.0', id, method })) || true;
    });
    expect(await schemasOf(server)).toMatchObject(COMPLIANT);
    expect(server.requests.find(({ message }) => message.id === 0).message.error.code).toBe(-32601);
  });
});

describe('a stream that ends before its response', () => {
  test('is resumed where the SDK closes it', async () => {
    const server = await sdkServer((extra) => (extra.closeSSEStream(), new Promise((done) => setTimeout(done, 5))));
    expect(await schemasOf(server)).toMatchObject(COMPLIANT);
    expect(server.requests.some(({ headers }) => headers['last-event-id'])).toBe(true);
  });

  test('is resumed from its latest event, after the wait that it names, also after a reset', async () => {
    const [lists, waits] = [new Map(), []];
    const server = await legacyServer((request, response) => {
      const [id, round] = request.headers['last-event-id']?.split(' ') ?? [request.message.id];
      if (isList(request)) lists.set(id, { request, at: Date.now() });
      if (!lists.has(id)) return false;
      if (round === 'one') waits.push(Date.now() - lists.get(id).at);
      if (round === 'two') return openStream(response).end(event(listOf(lists.get(id).request)));
      if (round) return openStream(response).write(`id: ${id} two\ndata:\n\n`, () => response.destroy()) || true;
      return openStream(response).end(`id: ${id} one\nretry: 250\n\n`);
    });
    expect(await schemasOf(server)).toMatchObject(COMPLIANT);
    expect([waits.length, waits.filter((waited) => waited < 240)]).toEqual([lists.size, []]);
  });
});

describe('a session that the server has ended', () => {
  test.each([1, 2])('is opened again, after list %i', async (nth) => {
    let lists = 0;
    const server = await legacyServer((request, response) => {
      if (!isList(request) || ++lists !== nth) return false;
      server.sessions.clear();
      return sendError(request, response, 404, -32001, 'Session not found');
    });
    expect(await schemasOf(server)).toMatchObject(COMPLIANT);
  });

  test('every time is an error', async () => {
    const server = await legacyServer(
      (request, response) => isList(request) && (server.sessions.clear(), response.writeHead(404).end()),
    );
    expect(await schemasOf(server)).toMatchObject({ status: 'error' });
  });
});

test.each([
  ['a JSON body', (response, batch) => sendJson(response, 200, batch)],
  ['an event', (response, batch) => openStream(response).end(event(batch))],
])('a response is found in a batch in %s', async (_, reply) => {
  const notice = { jsonrpc: '2.0', method: 'notifications/message' };
  const server = await legacyServer(
    (request, response) => isList(request) && reply(response, [notice, listOf(request)]),
    '2025-03-26',
  );
  expect(await schemasOf(server)).toMatchObject(COMPLIANT);
});

test.each([
  [405, -32000, 'http+sse'],
  [404, -32601, 'http+sse'],
  [400, -32022, undefined],
])('after HTTP %i with error %i to a POST, the transport is %s', async (status, code, transport) => {
  const { url } = await gatewayTo(
    (await REAL_SERVERS['server-everything, SSE']()).url,
    (request, response) =>
      request.url === '/sse' && request.method === 'POST' && sendError(request, response, status, code),
  );
  const { server } = await scan(['--url', url, '--check', '5.1.1']);
  expect(server.contact === 'answered' ? server.transport : undefined).toBe(transport);
});

describe('an empty cursor', () => {
  const broken = { name: 'broken', inputSchema: { type: 'nonsense' } };

  test.each([
    [
      'leads back to the start',
      'compliant',
      (request, response) => sendResult(request, response, { tools: [TOOL], nextCursor: '' }),
    ],
    ['gets a bare 400', 'compliant', (_request, response) => response.writeHead(400).end()],
    ['is refused', 'compliant', (request, response) => sendError(request, response, 200, -32602)],
    [
      'leads to a broken tool',
      'non-compliant',
      (request, response) => sendResult(request, response, { tools: [broken] }),
    ],
  ])('that %s leaves the list %s', async (_, status, nextPage) => {
    const server = await legacyServer((request, response) => {
      if (request.message.params?.cursor === '') return nextPage(request, response);
      return isList(request) && sendResult(request, response, { tools: [TOOL], nextCursor: '' });
    });
    expect(await schemasOf(server)).toMatchObject({ status });
  });
});

describe('a list', () => {
  const pages = Array.from({ length: 250 }, (_, index) => [{ ...TOOL, name: `t${index}` }]);

  test.each([
    ['compliant', []],
    ['non-compliant', [{ name: 'last', inputSchema: { type: 'nonsense' } }]],
  ])('of 250 pages is read to its end, and is %s', async (status, last) => {
    const { of } = await scanScripted('5.1.1', { 'tools/list': paged('tools', ...pages, last) });
    expect(of('schemas-compile').status).toBe(status);
  });

  test('of endless empty pages is an error', async () => {
    const server = await scriptedServer({
      'tools/list': ({ cursor = '' }) => ({ tools: [], nextCursor: `${cursor}x` }),
    });
    expect(await schemasOf(server)).toMatchObject({ status: 'error', message: expect.stringContaining('empty pages') });
  });
});

test('a server that compresses unless it is told not to can be scanned, and every request tells it', async () => {
  const server = await legacyServer(
    (request, response) =>
      request.headers['accept-encoding'] !== 'identity' &&
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify(listOf(request)))),
  );
  const { assertion } = await scan(['--url', server.url, '--include-manual']);
  expect(assertion('5.1.1/schemas-compile')).toMatchObject(COMPLIANT);
  expect(new Set(server.requests.map(({ headers }) => headers['accept-encoding']))).toEqual(new Set(['identity']));
});
