import dns from 'node:dns';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { sharedAuthority } from '../../fixtures/reference-server/certificates.ts';
import { proxyFor } from '../../src/protocol/proxy.ts';
import { scan, scratchFile, spawnTmaegis } from '../support/cli.ts';
import { mockServer, modernServer } from '../support/mock-server.ts';
import { refuseTunnel, tunnelProxy, useProxy } from '../support/proxy.ts';

const PASSWORD = 'pr0xy-pa55word';
const withLogin = (origin: string) => origin.replace('//', `//scanner:${PASSWORD}@`);
/** Only the test's proxy ever sees this name. */
const REMOTE = 'mcp.invalid/mcp';

test.each([
  [{ NO_PROXY: '' }, 'HTTPS_PROXY'],
  [{ NO_PROXY: '*' }, undefined],
  [{ NO_PROXY: 'other.example, .corp.example' }, undefined],
  [{ NO_PROXY: 'mcp.corp.example:8443' }, 'HTTPS_PROXY'],
  [{ NO_PROXY: 'orp.example' }, 'HTTPS_PROXY'],
  [{ https_proxy: 'proxy.example:3128' }, 'https_proxy'],
  [{ HTTPS_PROXY: '', HTTP_PROXY: 'http://proxy.example' }, 'HTTP_PROXY'],
])('with %j, the proxy is that of %s', (env, variable) => {
  const proxy = proxyFor(new URL('https://mcp.corp.example/mcp'), { HTTPS_PROXY: 'http://proxy.example', ...env });
  expect([proxy?.variable, proxy?.url.hostname]).toEqual([variable, variable && 'proxy.example']);
});

test('the proxy gets its password, and the server does not', async () => {
  const server = await modernServer();
  const proxy = await tunnelProxy(server.origin);
  useProxy({ HTTP_PROXY: proxy.origin.replace('//', '//scanner:a%40b%@') });
  expect((await scan(['--url', `http://${REMOTE}`, '--check', '5.1.1'])).server.contact).toBe('answered');
  expect(proxy.requests[0]).toMatchObject({
    url: 'mcp.invalid:80',
    headers: { 'proxy-authorization': `Basic ${btoa('scanner:a@b%')}` },
  });
  expect(server.requests.filter(({ headers }) => headers['proxy-authorization'])).toEqual([]);
});

test.each([
  ['a 503', refuseTunnel(503)],
  ['a reset', (_request, client) => client.resetAndDestroy()],
])('%s of the proxy is ridden out', async (_, hiccup) => {
  const intercept = (request, client) => proxy.requests.length <= 2 && hiccup(request, client);
  const proxy = await tunnelProxy((await modernServer()).origin, { intercept });
  useProxy({ HTTP_PROXY: proxy.origin });
  expect((await scan(['--url', `http://${REMOTE}`, '--check', '5.1.1'])).server.contact).toBe('answered');
});

describe('a failure of the proxy is named', () => {
  async function problemWith(variable: string, value: string, url: string, args: string[] = []) {
    useProxy({ [variable]: value });
    const result = await scan(['--url', url, '--check', '2.2,3.1.2', '-v', ...args]);
    expect(result.stdout + result.stderr).not.toContain(PASSWORD.slice(0, 8));
    expect([result.code, result.assertionsThatAre('compliant'), result.assertionsThatAre('non-compliant')]).toEqual([
      3,
      [],
      [],
    ]);
    expect(result.server.problem).toContain(variable);
    expect(result.server.problem).not.toMatch(/credential|Check the URL/);
    return result.server.problem;
  }

  test.each([
    ['HTTPS_PROXY', 'https', 407, 'user and password'],
    ['HTTPS_PROXY', 'https', 502, 'NO_PROXY'],
    ['http_proxy', 'http', 403, 'NO_PROXY'],
    ['HTTP_PROXY', 'http', 401, 'NO_PROXY'],
  ])('%s refuses a tunnel for %s with %s', async (variable, scheme, status, fix) => {
    const proxy = await tunnelProxy('', { intercept: refuseTunnel(status) });
    const problem = await problemWith(variable, withLogin(proxy.origin), `${scheme}://${REMOTE}`);
    expect(problem).toMatch(new RegExp(`refused a tunnel .* HTTP ${status}.*${fix}`));
  });

  test('it is down', async () => {
    const { origin, stop } = await mockServer(() => {});
    stop();
    expect(await problemWith('HTTPS_PROXY', withLogin(origin), `https://${REMOTE}`)).toContain('connection refused');
  });

  test('it hangs up', async () => {
    const proxy = await tunnelProxy('', { intercept: (_, client) => client.destroy() });
    expect(await problemWith('HTTP_PROXY', proxy.origin, `http://${REMOTE}`)).toContain('failed: connection reset');
  });

  test('its name is unknown', async () => {
    const notFound = Object.assign(new Error('getaddrinfo'), { code: 'ENOTFOUND' });
    const lookup = vi.spyOn(dns, 'lookup').mockImplementation((...args) => process.nextTick(args.at(-1), notFound));
    onTestFinished(() => lookup.mockRestore());
    const problem = await problemWith('HTTPS_PROXY', withLogin('http://proxy.invalid:3128'), `https://${REMOTE}`);
    expect(problem).toContain('the proxy proxy.invalid:3128 from HTTPS_PROXY failed: host name not found');
  });

  test.each([
    `http://scanner:${PASSWORD}@127.0.0.1:port`,
    `socks5://scanner:${PASSWORD}@127.0.0.1:1`,
    `http://127.0.0.1:1/${PASSWORD}@127.0.0.1:1`,
  ])('its variable is malformed: %#', async (value) => {
    expect(await problemWith('HTTPS_PROXY', value, `https://${REMOTE}`)).toContain('Write it as http://HOST:PORT');
  });

  test('it stays silent, which does not keep the process alive', async () => {
    const { origin } = await tunnelProxy('', { intercept: () => true });
    const args = ['scan', '--url', `https://${REMOTE}`, '--check', '5.1.1', '--timeout', '0.3', '-f', 'json'];
    const { stdout } = await spawnTmaegis(args, { HTTPS_PROXY: origin }).finished;
    expect(JSON.parse(stdout).servers[0].problem).toMatch(/timed out.*through the proxy .* from HTTPS_PROXY/);
  });

  test.each([[[]], [['--login']]])('at the sign-in %j', async (args) => {
    const proxy = await tunnelProxy('', { intercept: refuseTunnel(407) });
    const signIn = {
      issuer: 'https://auth.invalid',
      clientId: 'scanner',
      clientSecret: { file: scratchFile('secret', 'made-up') },
    };
    const settings = ['--settings', scratchFile('settings.json', { signIn }), ...args];
    const problem = await problemWith('HTTPS_PROXY', withLogin(proxy.origin), `https://${REMOTE}`, settings);
    expect(problem).toMatch(/sign-in failed.*HTTP 407.*user and password/);
  });
});

test('an https proxy must have a certificate that verifies, whatever the environment says', async () => {
  const { ca, issue } = await sharedAuthority();
  const proxy = await tunnelProxy((await modernServer()).origin, { tls: await issue() });
  useProxy({ HTTP_PROXY: withLogin(proxy.origin) });
  vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
  const args = ['--url', `http://${REMOTE}`, '--check', '5.1.1'];
  expect((await scan(args)).server.problem).toContain("The proxy's own certificate must verify");
  expect(proxy.requests).toEqual([]);
  expect((await scan([...args, '--ca', scratchFile('ca.pem', ca)])).server.contact).toBe('answered');
});
