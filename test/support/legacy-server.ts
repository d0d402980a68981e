import { mockServer, sendError, sendResult } from './mock-server.ts';

export const TOOL = { name: 'find', inputSchema: { type: 'object' } };

export const event = (message: object) => `data: ${JSON.stringify(message)}\n\n`;
export const openStream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
export const listOf = ({ message }) => ({ jsonrpc: '2.0', id: message.id, result: { tools: [TOOL] } });

/** The least that a server with sessions answers. `intercept` returns something truthy to answer in its place. */
export async function legacyServer(intercept: (request, response) => unknown, protocolVersion = '2025-11-25') {
  const sessions = new Set<string>();
  let opened = 0;
  const server = await mockServer(async (request, response) => {
    const { id, method } = request.message;
    const session = request.headers['mcp-session-id'];
    if (method === 'initialize') {
      sessions.add(`session-${++opened}`);
      response.setHeader('mcp-session-id', `session-${opened}`);
    } else if (!sessions.has(session)) return response.writeHead(session ? 404 : 400).end();

    if (await intercept(request, response)) return undefined;
    if (request.method !== 'POST') return response.writeHead(405).end();
    if (id === undefined || method === undefined) return response.writeHead(202).end();
    const results = {
      initialize: { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'orders', version: '1' } },
      'tools/list': { tools: [TOOL] },
      ping: {},
    };
    return method in results
      ? sendResult(request, response, results[method])
      : sendError(request, response, 200, -32601);
  });
  return { ...server, sessions };
}
