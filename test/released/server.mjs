/** The server that the released files describe. Their digests cover what it offers, so that must never change. */
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';

export const TOKEN = 'orders-4f1c9b27d6e0a853';

export function ordersOffer() {
  const amount = { type: 'number', minimum: 0.01, maximum: 1e21 };
  return {
    capabilities: { tools: { listChanged: false }, prompts: {}, resources: {} },
    tools: [
      {
        name: 'refund',
        description: 'Refunds an order, in € or ¥.\nAsk first: "really?" 💶',
        inputSchema: {
          type: 'object',
          required: ['order', 'amount'],
          properties: { order: { type: 'string' }, amount },
        },
        annotations: { destructiveHint: true },
      },
      { name: 'find-order', description: 'Finds an order.', inputSchema: { type: 'object' } },
    ],
    prompts: [{ name: 'apologize', arguments: [{ name: 'customer', required: true }] }],
    resources: [{ uri: 'orders://terms', name: 'terms', mimeType: 'text/plain' }],
    resourceTemplates: [{ uriTemplate: 'orders://order/{id}', name: 'order', mimeType: 'application/json' }],
  };
}

function answer({ id, method }, { capabilities, tools, prompts, resources, resourceTemplates }) {
  const result = {
    'server/discover': { supportedVersions: ['2026-07-28'], capabilities },
    'tools/list': { tools },
    'prompts/list': { prompts },
    'resources/list': { resources },
    'resources/templates/list': { resourceTemplates },
  }[method];
  if (!result) return { jsonrpc: '2.0', id, error: { code: -32601, message: 'Method not found' } };
  const _meta = { 'io.modelcontextprotocol/serverInfo': { name: 'orders', version: '1.10' } };
  return { jsonrpc: '2.0', id, result: { ...result, resultType: 'complete', ttlMs: 0, cacheScope: 'private', _meta } };
}

/** It wants a token everywhere. Only `/billing` checks `Origin` and wants a tenant header. */
export function ordersServer(offer = ordersOffer()) {
  return createServer((request, response) => {
    const { authorization, origin, 'x-tenant': tenant } = request.headers;
    const send = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    const isBilling = request.url === '/billing';
    if (isBilling && origin && origin !== 'https://shop.example.com') send(403, {});
    else if (authorization !== `Bearer ${TOKEN}` || (isBilling && tenant !== 'shop')) send(401, {});
    else if (request.method !== 'POST') send(405, {});
    else {
      json(request)
        .then((message) => answer(message, offer))
        .then((reply) => send(reply.error ? 404 : 200, reply))
        .catch(() => send(400, {}));
    }
  });
}

if (process.argv.includes('--stdio')) {
  for await (const line of createInterface({ input: process.stdin })) {
    const message = JSON.parse(line);
    if (message.id !== undefined) console.log(JSON.stringify(answer(message, ordersOffer())));
  }
}
