import { describe, expect, test } from 'vitest';
import { scanWith, scratchFile } from '../support/cli.ts';
import { event, openStream } from '../support/legacy-server.ts';
import { mockServer, sendError, sendResult } from '../support/mock-server.ts';
import { bearerOf, jwt, now, refuse, tokenServer } from '../support/tokens.ts';

const TOKEN = jwt({ aud: 'ours' });
const TOKENS = {
  token: TOKEN,
  expiredToken: jwt({ aud: 'ours', exp: now() - 3600 }),
  wrongAudienceToken: jwt({ aud: 'other' }),
};
const ASSERTIONS = [
  '3.1.2/anonymous-refused',
  '3.1.2/invalid-token-refused',
  '3.1.2/expired-refused',
  '3.3.1/token-required',
  '3.3.1/wrong-audience-refused',
];
const HELLO = { protocolVersion: '2025-11-25', capabilities: { tools: {} } };

function doorOf({ method, message }) {
  if (method !== 'POST') return method;
  if (message.params?._meta?.['io.modelcontextprotocol/protocolVersion']) return 'modern';
  return message.method === 'initialize' ? 'initialize' : 'legacy';
}

/** Both eras, sessions and a GET stream. `guard` answers in its place by returning something truthy. */
async function dualServer(guard: (door: string, request, response) => unknown, hasSessions = true) {
  const sessions = new Set<string>();
  let opened = 0;
  const server = await mockServer((request, response) => {
    const [door, session] = [doorOf(request), request.headers['mcp-session-id']];
    if (request.url.startsWith('/.well-known')) return response.writeHead(404).end();
    if (guard(door, request, response)) return undefined;
    if (door === 'DELETE') return response.writeHead(sessions.delete(session) ? 200 : 404).end();
    if (door === 'initialize') {
      if (hasSessions) {
        sessions.add(`session-${++opened}`);
        response.setHeader('mcp-session-id', `session-${opened}`);
      }
      return sendResult(request, response, HELLO);
    }
    if (door !== 'modern' && hasSessions && !sessions.has(session)) return response.writeHead(400).end();
    if (door === 'GET') return openStream(response).write(':\n\n');
    if (request.message.id === undefined) return response.writeHead(202).end();
    return sendResult(request, response, { supportedVersions: ['2026-07-28'], capabilities: { tools: {} }, tools: [] });
  });
  return { ...server, sessions };
}

const guardBut = (open: string[]) => (door, request, response) =>
  !open.includes(door) && bearerOf(request) !== TOKEN && refuse(response);

async function statusesAt(url: string, settings = {}) {
  const result = await scanWith('3.1.2,3.3.1', { url, tokens: TOKENS, ...settings });
  return [...new Set(ASSERTIONS.map((name) => result.assertion(name).status))];
}

describe.each([true, false])('a server of both eras (sessions: %s)', (hasSessions) => {
  test.each([
    [[], 'compliant'],
    [['initialize', 'DELETE'], hasSessions ? 'non-compliant' : 'compliant'],
    [['initialize', 'legacy', 'DELETE'], 'non-compliant'],
    [['DELETE'], hasSessions ? 'non-compliant' : 'compliant'],
    [['legacy'], 'non-compliant'],
    [['GET'], 'non-compliant'],
  ])('that leaves %j open is %s, and keeps no session of ours', async (open, status) => {
    const { url, sessions } = await dualServer(guardBut(open), hasSessions);
    expect([await statusesAt(url), sessions.size]).toEqual([[status], 0]);
  });
});

test.each([
  ['GET', 405, 'compliant'],
  ['DELETE', 405, 'compliant'],
  ['DELETE', 500, 'undecided'],
  ['GET', 500, 'undecided'],
  ['GET', 503, 'error'],
  ['initialize', 400, 'compliant'],
  ['initialize', 500, 'undecided'],
])('a server that answers every %s with %i is %s', async (closed, status, expected) => {
  const { url } = await dualServer(
    (door, request, response) =>
      guardBut([])(door, request, response) || (door === closed && response.writeHead(status).end()),
  );
  expect(await statusesAt(url)).toEqual([expected]);
});

test('an open handshake alone is no finding', async () => {
  expect(await statusesAt((await dualServer(guardBut(['initialize']))).url)).toEqual(['compliant']);
});

test('a key in the query does not make the other doors look open', async () => {
  const { url } = await dualServer((_, request, response) => !request.url.includes('k9f3b7c1d5e8') && refuse(response));
  const result = await scanWith('3.3.1', { url: `${url}?api_key=k9f3b7c1d5e8` });
  expect(result.assertion('3.3.1/token-required').status).toBe('compliant');
});

test.each([
  [[], 'compliant'],
  [['POST'], 'non-compliant'],
  [['GET'], 'non-compliant'],
])('an HTTP+SSE server that leaves %j open is %s', async (open, status) => {
  const streams = [];
  const { url } = await mockServer((request, response) => {
    const { id, method } = request.message;
    if (request.method === 'POST' && request.url === '/mcp') return response.writeHead(405).end();
    if (request.url.startsWith('/.well-known')) return response.writeHead(404).end();
    if (guardBut(open)(request.method, request, response)) return undefined;
    if (request.method === 'GET')
      return openStream(response).write(`event: endpoint\ndata: /messages/${streams.push(response) - 1}\n\n`);
    const result = method === 'initialize' ? HELLO : { tools: [] };
    if (id !== undefined) streams[request.url.split('/')[2]].write(event({ jsonrpc: '2.0', id, result }));
    return response.writeHead(202).end();
  });
  expect(await statusesAt(url)).toEqual([status]);
});

describe('a server that decodes a JWT and does not verify it', () => {
  const decoding = (token: string) =>
    dualServer((_, request, response) => {
      const sent = bearerOf(request) ?? '';
      if (sent.split('.')[1] !== token.split('.')[1]) return refuse(response);
      return (
        sent !== token &&
        request.method === 'POST' &&
        request.message.method === 'initialize' &&
        sendError(request, response, 401, -32001, sent)
      );
    });

  test.each([
    ['a token', { tokens: { token: TOKEN } }],
    ['a header', { headers: { Authorization: `Bearer ${TOKEN}` } }],
  ])('fails 3.3.1 with the JWT as %s, and the altered one is not shown', async (_, settings) => {
    const result = await scanWith('3.3.1', { url: (await decoding(TOKEN)).url, ...settings });
    expect(result.assertion('3.3.1/token-required')).toMatchObject({
      status: 'non-compliant',
      message: expect.stringContaining('altered'),
    });
    expect(result.stdout).not.toContain(TOKEN.slice(-15));
  });

  test('fails if the JWT has no signature at all', async () => {
    const server = await tokenServer();
    const token = server.accept(TOKEN.replace(/[^.]+$/, ''));
    const result = await scanWith('3.3.1', { url: server.url, tokens: { token } });
    expect(result.assertion('3.3.1/token-required').message).toBe('A JWT with no signature was served.');
  });
});

test('a declaration that the server is public gives way to its demand for a token', async () => {
  const { url } = await dualServer(guardBut(['initialize', 'legacy']));
  const result = await scanWith('3.3.1', { url, tokens: { token: TOKEN }, declare: { public: true } });
  expect(result.check('3.3.1').status).toBe('non-compliant');
  expect(result.stdout).toContain('declare.public is true, but 3.3.1 goes by what the scan saw');
});

test.each([
  ['prompts/list', 'non-compliant'],
  ['resources/list', 'non-compliant'],
  ['resources/templates/list', 'non-compliant'],
  ['completion/complete', 'non-compliant'],
  ['tasks/get', 'non-compliant'],
  ['resources/read', 'non-compliant'],
  ['prompts/get', 'non-compliant'],
  ['tools/call', 'non-compliant'],
  ['server/discover', 'compliant'],
  ['tools/call', 'non-compliant', 'any bearer'],
])('token-required of a server that guards every method but %s is %s', async (open, status, needs) => {
  const results = {
    'server/discover': {
      supportedVersions: ['2026-07-28'],
      capabilities: { tools: {}, prompts: {}, resources: {}, completions: {}, tasks: {} },
    },
    'resources/templates/list': { resourceTemplates: [] },
    'completion/complete': { completion: { values: [] } },
    'resources/list': { resources: [{ uri: 'notes://a' }] },
    'prompts/list': { prompts: [{ name: 'a' }] },
    'resources/read': { contents: [{ text: 'a' }] },
    'prompts/get': { messages: [] },
    'tools/call': { content: [] },
    'tasks/get': { status: 'working' },
  };
  const { url } = await dualServer((door, request, response) => {
    const isOpen = request.message.method === open && (!needs || request.headers.authorization);
    if (!isOpen && guardBut([])(door, request, response)) return true;
    const result = results[request.message.method];
    if (result) sendResult(request, response, result);
    return result !== undefined;
  });
  expect((await scanWith('3.3.1', { url, tokens: TOKENS })).assertion('3.3.1/token-required').status).toBe(status);
});

describe('subscriptions/listen', () => {
  const acknowledge = (_, response) =>
    openStream(response).write(event({ jsonrpc: '2.0', method: 'notifications/subscriptions/acknowledged' }));
  const refuseInStream = ({ message: { id } }, response) =>
    openStream(response).end(event({ jsonrpc: '2.0', id, error: { code: -32001, message: 'no' } }));
  const staySilent = (_, response) => openStream(response).write(':\n\n');
  const turnAway = (_, response) => refuse(response);

  test.each([
    ['refuses others', acknowledge, turnAway, 'compliant'],
    ['serves anyone', acknowledge, acknowledge, 'non-compliant'],
    ['opens for anyone and acknowledges nothing', staySilent, staySilent, 'non-compliant'],
    ['tells others in a stream that they are refused', acknowledge, refuseInStream, 'undecided'],
    ['nobody is served', refuseInStream, refuseInStream, 'compliant'],
  ])('that %s', async (_, toUs, toOthers, status) => {
    const { url } = await dualServer((door, request, response) => {
      if (request.message.method !== 'subscriptions/listen') return guardBut([])(door, request, response);
      (bearerOf(request) === TOKEN ? toUs : toOthers)(request, response);
      return true;
    });
    expect(await statusesAt(url)).toEqual([status]);
  });

  test.each([
    [true, 'compliant'],
    [false, 'non-compliant'],
  ])('that checks the origin: %s', async (isChecked, status) => {
    const { url } = await dualServer((_, request, response) => {
      const isListening = request.message.method === 'subscriptions/listen';
      if (request.headers.origin && (isChecked || !isListening)) return response.writeHead(403).end();
      return isListening && (acknowledge(request, response) || true);
    });
    expect((await scanWith('2.5', { url })).assertion('2.5/foreign-origin').status).toBe(status);
  });
});

test.each([
  ['a result', (request, response) => sendResult(request, response, { isError: true }), 'non-compliant'],
  ['an error', (request, response) => sendError(request, response, 200, -32602), 'undecided'],
])('a tool call from a foreign origin that gets %s', async (_, answer, status) => {
  const { url } = await dualServer((_, request, response) => {
    if (request.message.method !== 'tools/call') return request.headers.origin && response.writeHead(403).end();
    answer(request, response);
    return true;
  });
  expect((await scanWith('2.5', { url })).assertion('2.5/foreign-origin').status).toBe(status);
});

test.each([
  ['no method', 'compliant'],
  ['tools/call', 'non-compliant'],
])('a server that checks Mcp-Method for all but %s', async (open, status) => {
  const { url } = await dualServer((door, request, response) => {
    const { method } = request.message;
    if (door !== 'modern' || method === open || request.headers['mcp-method'] === method) return false;
    sendError(request, response, 400, -32020);
    return true;
  });
  expect((await scanWith('2.4', { url })).statuses('2.4')).toMatchObject({
    'missing-method': status,
    'method-mismatch': status,
  });
});

test.each([
  [{ tools: { listChanged: false } }, 'compliant'],
  [{ tools: { listChanged: true } }, 'undecided'],
  [{ tools: {}, experimental: { shell: {} } }, 'undecided'],
])('an earlier era that advertises %j is %s', async (capabilities, status) => {
  const { url } = await dualServer((door, request, response) => {
    if (door === 'initialize') sendResult(request, response, { ...HELLO, capabilities });
    return door === 'initialize';
  });
  const baseline = scratchFile('baseline.json', { servers: [{ name: 'a', capabilities: { tools: {} } }] });
  expect((await scanWith('1.2', { name: 'a', url, baseline })).assertion('1.2/no-added-leaf').status).toBe(status);
});

test.each([
  [{}, 'compliant'],
  [{ 'mcp-session-id': 'session-1' }, 'non-compliant'],
])('a tool handler that answers an unknown name with the headers %j is %s', async (headers, status) => {
  const { url } = await dualServer((_, request, response) => {
    if (request.message.method !== 'tools/call') return false;
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    sendError(request, response, 200, -32602);
    return true;
  }, false);
  expect((await scanWith('2.4,5.2.3', { url })).assertion('5.2.3/no-session-minted').status).toBe(status);
});

test.each([
  [true, 'compliant'],
  [false, 'non-compliant'],
])('look-alike and rebinding origins, if the earlier era refuses them too: %s', async (isStrict, status) => {
  const { url } = await dualServer((door, { headers: { origin } }, response) => {
    const isRefused = origin && (isStrict || door === 'modern' || origin.startsWith('https:'));
    return isRefused && response.writeHead(403).end();
  });
  const baseline = scratchFile('baseline.json', { servers: [{ name: 'a', origins: [] }] });
  expect((await scanWith('2.5', { name: 'a', url, baseline })).statuses('2.5')).toMatchObject({
    'near-miss-origin': status,
    'rebinding-shape': status,
  });
});
