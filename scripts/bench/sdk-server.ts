/** The SDK 2.6 server that the benchmarks scan, with a delay before each reply. */
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { localhostOriginValidation, toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { type Listener, listenOnLoopback } from '../../fixtures/reference-server/listener.ts';
import { parseJson } from '../../src/model/json.ts';

export interface Sent {
  method: string;
  path: string;
  headers: Record<string, string>;
  body: string;
}

export type Answer = (sent: Sent, request: IncomingMessage, response: ServerResponse) => unknown;

const isOriginAllowed = localhostOriginValidation();
const handle = toNodeHandler(
  createMcpHandler(() => {
    const server = new McpServer({ name: 'bench', version: '1' });
    server.registerTool('t', {}, () => ({ content: [] }));
    return server;
  }),
);

export const answerBySdk: Answer = ({ path, body }, request, response) => {
  if (!path.startsWith('/mcp')) return response.writeHead(404).end();
  return isOriginAllowed(request, response) && handle(request, response, parseJson(body));
};

export function serve(answer: Answer, delayMs: number): Promise<Listener> {
  const respond = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { method = '', url: path = '', headers } = request;
    const [body] = await Promise.all([text(request), delayMs > 0 && sleep(delayMs)]);
    await answer({ method, path, headers: headers as Sent['headers'], body }, request, response);
  };
  return listenOnLoopback(
    createServer((request, response) => void respond(request, response).catch(() => response.destroy())),
    'http',
  );
}
