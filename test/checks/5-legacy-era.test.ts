import { expect, test } from 'vitest';
import { scan, scratchFile } from '../support/cli.ts';
import { mockServer, sendError, sendResult } from '../support/mock-server.ts';
import { EVERYTHING, REAL_SERVERS } from '../support/real-servers.ts';

test('a 2025-06-18 server may say -32002 for a missing resource, but not -32602 for bad arguments', async () => {
  const { url } = await mockServer((request, response) => {
    const { id, method, params } = request.message;
    if (id === undefined) return response.writeHead(202).end();
    const result = {
      initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {}, resources: {} } },
      'tools/list': { tools: [{ name: 'echo', inputSchema: { type: 'object', required: ['text'] } }] },
      'tools/call': params.arguments?.text && { content: [] },
      'resources/list': { resources: [{ uri: 'docs://a' }] },
      'resources/read': params.uri === 'docs://a' && { contents: [{ text: 'a' }] },
    }[method];
    const code = { 'tools/call': -32602, 'resources/read': -32002 }[method] ?? -32601;
    return result ? sendResult(request, response, result) : sendError(request, response, 200, code);
  });
  const settings = scratchFile('settings.json', { url, tools: { safe: { name: 'echo', arguments: { text: 'a' } } } });
  const { assertion } = await scan(['--settings', settings, '--check', '5.1.1,5.1.2', '--active']);
  expect(assertion('5.1.2/missing-resource').status).toBe('compliant');
  expect(assertion('5.1.1/bad-args-form')).toMatchObject({
    status: 'non-compliant',
    message: expect.stringContaining('2025-06-18 allows'),
  });
});

test.each([
  ['HTTP', async () => ['--url', (await REAL_SERVERS['server-everything, HTTP']()).url]],
  ['stdio', async () => ['--', process.execPath, EVERYTHING, 'stdio']],
])('server-everything over %s crashes under a template, and throttles nothing', async (_, endpoint) => {
  const settings = scratchFile('settings.json', {
    config: scratchFile('server.json', { intervalMs: 5000 }),
    map: { config: { listChangedInterval: '.intervalMs' } },
    tools: {
      safe: { name: 'get-structured-content', arguments: { location: 'Chicago' } },
      // Without a data: URI, this tool would fetch a file from the web.
      listChanging: { name: 'gzip-file-as-resource', arguments: { name: 'a.gz', data: 'data:text/plain,a' } },
    },
  });
  const result = await scan([
    '--settings',
    settings,
    '--check',
    '5.1.1,5.1.2,5.1.3,5.2.1',
    '--active',
    ...(await endpoint()),
  ]);
  expect([result.assertionsThatAre('non-compliant'), result.assertionsThatAre('error')]).toEqual([
    ['5.1.2/missing-resource', '5.2.1/live-spacing'],
    [],
  ]);
  expect(result.assertionsThatAre('compliant')).toHaveLength(13);
});
