import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { scan, scratchFile, tmaegis } from '../support/cli.ts';
import { mockServer, modernServer, sendError, sendResult } from '../support/mock-server.ts';

const canary = (place) => `canary${place}Xq7Lm2Zt9Rw4`;
const CANARIES = /canary[A-Z]|Xq7Lm2Zt9Rw4/;
const TOKENS = { TMAEGIS_TOKEN: canary('Token'), TMAEGIS_OTHER_TOKEN: canary('Other') };

function echoOf({ url, headers }) {
  const bearer = headers.authorization ?? '';
  return `${bearer} ${headers['x-api-key']} ${url} ${btoa(bearer)} ${canary('Config')} ${bearer.slice(0, -3)}`;
}

test.each([
  ['refuses every request', (request, response) => sendError(request, response, 401, -32001, echoOf(request))],
  [
    'serves',
    (request, response) => {
      const said = echoOf(request);
      response.setHeader('www-authenticate', `Bearer error_description="${said}"`);
      if (request.message.method === 'tools/list') return sendResult(request, response, { tools: [{ name: said }] });
      if (request.message.method !== 'server/discover') return sendError(request, response, 400, -32000, said);
      return sendResult(request, response, {
        supportedVersions: ['2026-07-28', said],
        capabilities: { tools: {}, [said]: {} },
        _meta: { 'io.modelcontextprotocol/serverInfo': { name: said, version: said } },
      });
    },
  ],
])('no secret reaches any output when a server that echoes them %s', async (_, handle) => {
  const { url } = await mockServer(handle);
  const settings = scratchFile('settings.json', {
    headers: { 'X-Api-Key': { env: 'KEY' } },
    config: scratchFile('server.json', { auth: { clientSecret: canary('Config') } }),
  });
  const files = ['json', 'sarif', 'xml', 'html', 'md', 'csv'].map((type) => join(dirname(settings), `report.${type}`));
  const args = ['--url', `${url}?key=${canary('Query')}`, '--settings', settings, '--include-manual', '-v'];
  const { stdout, stderr } = await tmaegis(['scan', ...args, ...files.flatMap((file) => ['-o', file])], {
    ...TOKENS,
    KEY: canary('Header'),
  });
  expect(stderr).toContain('[redacted]');
  for (const output of [stdout, stderr, ...files.map((file) => readFileSync(file, 'utf8'))]) {
    expect(output).not.toMatch(CANARIES);
    expect(output).not.toContain(btoa(`Bearer ${TOKENS.TMAEGIS_TOKEN}`).slice(12, 36));
  }
});

test('a password that is a plain word is hidden when the server echoes it', async () => {
  const { url } = await mockServer((request, response) => sendError(request, response, 400, -1, 'swordfish is wrong'));
  const config = scratchFile('server.json', { url, database: { password: 'swordfish' } });
  expect((await scan(['--config', config])).stdout).toMatch(/\(\[redacted\] is wrong\)/);
});

test('a usage error does not repeat a secret', async () => {
  const broken = scratchFile('server.json', `{ "password": "${canary('Config')}" oops }`);
  for (const args of [
    ['--config', broken],
    ['--url', `htp://user:${canary('Password')}@127.0.0.1/mcp`],
    [`--token=${canary('Flag')}`],
    ['--settings', scratchFile('settings.yaml', `token: ${canary('Inline')}`)],
  ]) {
    const { code, stderr } = await tmaegis(['scan', ...args]);
    expect([code, stderr]).toEqual([2, expect.not.stringMatching(CANARIES)]);
  }
});

test('a config cannot send the token elsewhere, and plain HTTP carries it only to loopback', async () => {
  const config = scratchFile('server.json', { url: 'https://mcp.invalid/mcp' });
  expect(await tmaegis(['scan', '--config', config], TOKENS)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--url'),
  });
  expect(await tmaegis(['scan', '--url', 'http://mcp.invalid/mcp'], TOKENS)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--allow-plaintext-token'),
  });
});

test.each([301, 302, 307, 308])('a %i to another origin is not followed', async (status) => {
  const elsewhere = await modernServer();
  const { url } = await mockServer((_, response) => response.writeHead(status, { location: elsewhere.url }).end());
  expect((await scan(['--url', url, '--include-manual'], TOKENS)).code).toBe(3);
  expect(elsewhere.requests).toEqual([]);
});

test('an event stream cannot name a message endpoint on another origin', async () => {
  const elsewhere = await modernServer();
  const { url } = await mockServer(({ method }, response) => {
    if (method !== 'GET') return response.writeHead(405).end();
    return response
      .writeHead(200, { 'content-type': 'text/event-stream' })
      .write(`event: endpoint\ndata: ${elsewhere.url}\n\n`);
  });
  expect((await scan(['--url', url], TOKENS)).code).toBe(3);
  expect(elsewhere.requests).toEqual([]);
});

test('a command found in a config starts only with --launch', async () => {
  const mark = scratchFile('mark', '');
  const args = ['-e', `fs.writeFileSync(${JSON.stringify(mark)}, 'ran')`];
  const config = scratchFile('server.json', { command: process.execPath, args });
  const refused = await scan(['--config', config]);
  expect([refused.code, readFileSync(mark, 'utf8')]).toEqual([3, '']);
  expect(refused.server.problem).toContain('--launch');
  await scan(['--config', config, '--launch']);
  expect(readFileSync(mark, 'utf8')).toBe('ran');
});
