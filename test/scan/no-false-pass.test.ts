import { describe, expect, test } from 'vitest';
import { scan, scratchFile, tmaegis } from '../support/cli.ts';
import { mockServer, modernServer, sendError, sendJson, sendResult } from '../support/mock-server.ts';
import { referenceServer } from '../support/reference.ts';

async function closedPort() {
  const { url, stop } = await mockServer(() => {});
  stop();
  return url;
}

const urlOf = async (starting) => String((await starting).url);
const loginPage = (_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<h1>Sign in</h1>');

test.each([
  ['a closed port', closedPort, {}, /connection refused/],
  ['a missing token', () => urlOf(referenceServer()), {}, /TMAEGIS_TOKEN/],
  ['a rejected token', () => urlOf(referenceServer()), { TMAEGIS_TOKEN: 'not-the-token' }, /refused the credential/],
  ['a login page', () => urlOf(mockServer(loginPage)), {}, /web page/],
  [
    'a server that refuses everything with -32600',
    () => urlOf(mockServer((request, response) => sendError(request, response, 400, -32600))),
    {},
    /-32600/,
  ],
  [
    'a server that refuses everything with -32020',
    () => urlOf(mockServer((request, response) => sendError(request, response, 400, -32020))),
    {},
    /-32020/,
  ],
  [
    'a gateway with nothing behind it',
    () => urlOf(mockServer((_, response) => response.writeHead(502).end())),
    {},
    /502/,
  ],
  [
    'an API that is not MCP',
    () => urlOf(mockServer((_, response) => sendJson(response, 200, { ok: true }))),
    {},
    /MCP/,
  ],
  [
    'a server that answers everything with an empty result',
    () => urlOf(mockServer((request, response) => sendResult(request, response, {}))),
    {},
    /MCP/,
  ],
])('%s passes nothing and exits 3', async (_, start, env, problem) => {
  const result = await scan(['--url', await start(), '--include-manual'], env);
  expect(result.assertionsThatAre('compliant')).toEqual([]);
  expect(result.server.problem).toMatch(problem);
  expect(result.code).toBe(3);
});

test('a command that does not exist, or exits at once, passes nothing and exits 3', async () => {
  for (const command of [['tmaegis-no-such-program'], [process.execPath, '-e', '0']]) {
    const result = await scan(['--include-manual', '--', ...command]);
    expect([result.assertionsThatAre('compliant'), result.code]).toEqual([[], 3]);
  }
});

test('a waiver does not lift an unreachable server', async () => {
  const waivers = [{ check: '2.4', reason: 'down', owner: 'platform', expires: '2999-01-01' }];
  const args = ['--url', await closedPort(), '--check', '2.4', '--waivers', scratchFile('w.json', { waivers })];
  expect((await scan(args)).code).toBe(3);
});

describe("the keys that the benchmark's shell audit looks for", () => {
  test.each([[{ auth: false }], [{ cis_7_1_2: true, cis_2_4: true, protocolVersion: '2026-07-28', capabilities: {} }]])(
    '%j passes nothing',
    async (config) => {
      const result = await scan(['--include-manual'], { MCP_CONFIG: scratchFile('server.json', config) });
      expect(result.server.results.filter(({ status }) => status === 'compliant')).toEqual([]);
      expect(result.check('2.4').evidence[0].summary).toContain('proves nothing');
      expect(result.code).not.toBe(0);
    },
  );

  test('with nothing decided, the exit is 3 and the hint is --url', async () => {
    const config = scratchFile('server.json', { auth: false });
    const { code, stdout } = await tmaegis(['scan', '--check', '2,7.1', '--config', config]);
    expect([code, stdout]).toEqual([3, expect.stringContaining('--url')]);
  });
});

describe('2.4', () => {
  const isNamed = ({ message }) => message.method === 'tools/call';

  test('a not-found for a false name got past the header check', async () => {
    const { url } = await modernServer(
      (request, response) => isNamed(request) && sendError(request, response, 200, -32602),
    );
    const result = await scan(['--url', url, '--check', '2.4']);
    expect(result.statuses('2.4')).toMatchObject({ 'name-mismatch': 'non-compliant', 'encoded-match': 'undecided' });
  });

  test('a refusal that the control also gets shows nothing', async () => {
    const { url } = await modernServer(
      (request, response) => isNamed(request) && sendError(request, response, 400, -32020),
    );
    const result = await scan(['--url', url, '--check', '2.4']);
    expect(result.statuses('2.4')).toMatchObject({ 'missing-name': 'undecided', 'name-mismatch': 'undecided' });
  });

  test("a gateway's bare 400 is no pass unless the server compares", async () => {
    const { url } = await modernServer(
      ({ headers }, response) => !headers['mcp-method'] && response.writeHead(400).end(),
    );
    const result = await scan(['--url', url, '--check', '2.4']);
    expect(result.statuses('2.4')).toMatchObject({ 'missing-method': 'undecided', 'method-mismatch': 'non-compliant' });
  });

  test('a probe that is reset is an error, not a refusal', async () => {
    const { url } = await modernServer(({ headers }, response) => !headers['mcp-method'] && response.destroy());
    const result = await scan(['--url', url, '--check', '2.4']);
    expect([result.assertion('2.4/missing-method').status, result.code]).toEqual(['error', 3]);
  });
});
