/** Servers as the official SDKs' own instructions wire them, on loopback, for the length of one test. */
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  localhostHostValidation,
  localhostOriginValidation,
  NodeStreamableHTTPServerTransport,
  toNodeHandler,
} from '@modelcontextprotocol/node';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { McpServer as LegacyServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import * as sdk from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import * as firstRelease from 'mcp-server-2.0.0';
import { onTestFinished } from 'vitest';

export const EVERYTHING = resolve(
  import.meta.dirname,
  '../../node_modules/@modelcontextprotocol/server-everything/dist/index.js',
);
export const TASK_TOKENS = { TMAEGIS_TOKEN: 'first-8c41d07be2a95f36', TMAEGIS_OTHER_TOKEN: 'second-5e97a3c1f04b68d2' };

/** `toolRuns` names every tool that ran. */
async function serve(createListener) {
  const toolRuns: string[] = [];
  const withTools = (server) => {
    server.registerTool('delete-everything', { annotations: { readOnlyHint: true } }, () => {
      toolRuns.push('delete-everything');
      return { content: [] };
    });
    server.registerTool('slow', {}, async () => {
      toolRuns.push('slow');
      await sleep(2000, undefined, { ref: false });
      return { content: [] };
    });
    return server;
  };
  const http = createServer(createListener(withTools, toolRuns)).listen(0, '127.0.0.1');
  await once(http, 'listening');
  onTestFinished(() => http.close().closeAllConnections());
  return { url: `http://127.0.0.1:${http.address().port}/mcp`, toolRuns };
}

const INFO = { name: 'real', version: '1' };

function guarded(handler) {
  const [handle, isOriginOk] = [toNodeHandler(handler), localhostOriginValidation()];
  return (request, response) => isOriginOk(request, response) && handle(request, response);
}

function modern({ McpServer, createMcpHandler }, options?) {
  return serve((withTools) => guarded(createMcpHandler(() => withTools(new McpServer(INFO)), options)));
}

function legacy(sessionIdGenerator) {
  return serve((withTools) => {
    const sessions = new Map();
    return createMcpExpressApp().all('/mcp', async (request, response) => {
      let transport = sessions.get(request.headers['mcp-session-id']);
      if (!transport) {
        const onsessioninitialized = (id) => void sessions.set(id, transport);
        transport = new StreamableHTTPServerTransport({ sessionIdGenerator, onsessioninitialized });
        await withTools(new LegacyServer(INFO)).connect(transport);
      }
      await transport.handleRequest(request, response, request.body);
    });
  });
}

/** Its tool `report` makes a task that completes after `workMs`. `createTask` makes one for the first identity. */
export async function tasksServer({
  isShared = false,
  defaultTtlMs = isShared ? null : undefined,
  workMs = 1000,
} = {}) {
  const store = new InMemoryTaskStore();
  onTestFinished(() => store.close());
  const tasks = new TasksExtension(store, { defaultTtlMs, defaultPollIntervalMs: 50 });
  const handles: string[] = [];
  const running = await serve((_, toolRuns) => {
    const handler = sdk.createMcpHandler(() => {
      const server = new sdk.McpServer(INFO, { extensions: [tasks] });
      server.registerTool('report', {}, async (context) => {
        toolRuns.push('report');
        const task = await tasks.create(context);
        handles.push(task.taskId);
        const handle = store.handle(task.taskId);
        setTimeout(() => void handle.complete({ content: [{ type: 'text', text: 'private result' }] }), workMs).unref();
        return task;
      });
      return server;
    });
    const verifyAccessToken = async (token) => {
      if (!Object.values(TASK_TOKENS).includes(token)) throw new sdk.OAuthError(sdk.OAuthErrorCode.InvalidToken, 'no');
      const extra = isShared ? {} : { sub: token.split('-')[0] };
      return { token, clientId: 'app', scopes: [], expiresAt: Date.now() / 1000 + 600, extra };
    };
    const authenticate = sdk.requireBearerAuth({ verifier: { verifyAccessToken } });
    return guarded({
      async fetch(request) {
        const authInfo = await authenticate(request);
        return authInfo instanceof Response ? authInfo : handler.fetch(request, { authInfo });
      },
    });
  });
  const principal = isShared ? 'app' : JSON.stringify(['app', 'first']);
  const createTask = async () => {
    const { taskId } = await store.create({ ttlMs: defaultTtlMs === undefined ? 86_400_000 : defaultTtlMs, principal });
    await store.handle(taskId).complete({ content: [{ type: 'text', text: 'private result' }] });
    return taskId;
  };
  const statuses = () => Promise.all(handles.map(async (handle) => (await store.get(handle, { principal }))?.status));
  return { ...running, createTask, statuses };
}

async function everything(mode, path) {
  const execArgv = ['-r', resolve(import.meta.dirname, 'loopback.cjs')];
  const child = fork(EVERYTHING, [mode], { env: {}, execArgv, stdio: ['ignore', 'ignore', 'ignore', 'ipc'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [port] = await once(child, 'message');
  return { url: `http://127.0.0.1:${port}${path}`, toolRuns: [] };
}

export const REAL_SERVERS = {
  'SDK 2.6': () => modern(sdk),
  'SDK 2.6, modern only': () => modern(sdk, { legacy: 'reject' }),
  'SDK 2.6, bare': () => serve(() => toNodeHandler(sdk.createMcpHandler(() => new sdk.McpServer(INFO)))),
  'SDK 2.6, legacy transport': () =>
    serve((withTools) => async (request, response) => {
      if (!localhostHostValidation()(request, response) || !localhostOriginValidation()(request, response)) return;
      const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: undefined });
      await withTools(new sdk.McpServer(INFO)).connect(transport);
      await transport.handleRequest(request, response);
    }),
  'SDK 2.6, tasks': () => tasksServer(),
  'SDK 2.6, shared tasks': () => tasksServer({ isShared: true }),
  'SDK 2.0.0': () => modern(firstRelease),
  'SDK 1, stateful': () => legacy(() => randomUUID()),
  'SDK 1, stateless': () => legacy(undefined),
  'server-everything, HTTP': () => everything('streamableHttp', '/mcp'),
  'server-everything, SSE': () => everything('sse', '/sse'),
};
