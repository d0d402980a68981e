import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { parseJson } from '../../src/model/json.ts';

/** A loopback HTTP server that stops when the test ends. `requests` holds all that it received. */
export async function mockServer(
  handle: (request: IncomingMessage & { message }, response: ServerResponse) => unknown,
) {
  const requests = [];
  const server = createServer((request, response) => {
    text(request)
      .then((body) => {
        requests.push(Object.assign(request, { body, message: parseJson(body) ?? {} }));
        return handle(requests.at(-1), response);
      })
      .catch(() => response.destroy());
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { origin, url: `${origin}/mcp`, requests, stop };
}

export function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}) {
  return response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

export function sendResult(request, response: ServerResponse, result: object) {
  return sendJson(response, 200, { jsonrpc: '2.0', id: request.message.id, result });
}

export function sendError(request, response: ServerResponse, status: number, code: number, message = 'refused') {
  return sendJson(response, status, { jsonrpc: '2.0', id: request.message.id ?? null, error: { code, message } });
}

/** The least that a 2026-07-28 server with tools answers. `intercept` returns something truthy to answer in its place. */
export function modernServer(
  intercept = (_request, _response): unknown => undefined,
  capabilities: object = { tools: {} },
) {
  return mockServer(async (request, response) => {
    if (await intercept(request, response)) return;
    const { method } = request.message;
    if (request.method !== 'POST') response.writeHead(405).end();
    else if (method === 'server/discover')
      sendResult(request, response, { supportedVersions: ['2026-07-28'], capabilities });
    else if (method === 'tools/list') sendResult(request, response, { tools: [] });
    else sendError(request, response, 404, -32601);
  });
}
