import { expect, test } from 'vitest';
import { rpcError } from '../../fixtures/reference-server/replies.ts';
import { scan } from '../support/cli.ts';
import { modernServer, sendError } from '../support/mock-server.ts';
import { referenceServer } from '../support/reference.ts';

async function scanBehind(edge, faults = [], args = []) {
  const server = await referenceServer({ tls: true, faults, parts: [() => ({ middleware: { edge } })] });
  return scan(['--url', server.url.href, '--ca', server.caFile, ...args], { TMAEGIS_TOKEN: server.tokens.token });
}

test.each([
  ['a firewall shuts us out', () => new Response('no', { status: 403 })],
  ['the token expires', () => new Response(null, { status: 401 })],
  ['the session is lost', (call) => rpcError(call, 404, -32001, 'Gone')],
  ['it calls every request invalid', (call) => rpcError(call, 400, -32600, 'No')],
  ['it calls every header wrong', (call) => rpcError(call, 400, -32020, 'No')],
])('no refusal passes once %s', async (_, refuse) => {
  let isLockedOut = false;
  const edge = (call, next) => {
    if (isLockedOut) return refuse(call);
    isLockedOut = call.message?.method === 'tools/list';
    return next();
  };
  const faults = ['2.4/missing-method', '2.5/foreign-origin', '7.1.2/null-id', '3.1.2/anonymous-refused'];
  const result = await scanBehind(edge, faults, ['--include-manual']);
  expect(faults.map((assertion) => result.assertion(assertion).status)).toEqual(Array(4).fill('error'));
  // TLS rests on handshakes, which still work.
  expect(result.server.results.filter(({ status }) => status === 'compliant').map(({ id }) => id)).toEqual(['2.2']);
  expect(result.code).toBe(3);
});

test.each([
  ['HTTP 429', () => new Response(null, { status: 429 })],
  ['a JSON-RPC error', (call) => rpcError(call, 200, -32000, 'Rate limit exceeded for client: global')],
])('a limiter that answers with %s is waited out, and is no finding', async (_, refuse) => {
  let requests = 0;
  const edge = (call, next) => {
    const isLimited = ++requests > 6 && requests < 20 && call.message?.method === 'tools/list';
    return isLimited ? refuse(call) : next();
  };
  const result = await scanBehind(edge);
  expect([result.check('2.4').status, result.code]).toEqual(['compliant', 0]);
});

test('a session that a probe opened by the way is deleted', async () => {
  const { url, requests } = await modernServer((request, response) => {
    if (request.message.method !== 'tools/list' || request.headers['mcp-protocol-version']) return false;
    return sendError(request, response.setHeader('mcp-session-id', 'opened-by-the-way'), 400, -32600);
  });
  await scan(['--url', url, '--check', '2.4']);
  const deletions = requests.filter(({ method }) => method === 'DELETE');
  expect(deletions.map(({ headers }) => headers['mcp-session-id'])).toEqual(['opened-by-the-way']);
});
