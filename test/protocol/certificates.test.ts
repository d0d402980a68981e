import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createServer } from 'node:https';
import { describe, expect, test, vi } from 'vitest';
import { createAuthority, sharedAuthority } from '../../fixtures/reference-server/certificates.ts';
import { scan, scratchFile, spawnTmaegis, tmaegis } from '../support/cli.ts';
import { listen, tunnelProxy, useProxy } from '../support/proxy.ts';

const { ca, issue } = await sharedAuthority();
const client = await issue({ usage: 'clientAuth' });
const asDer = (pem: string) => new X509Certificate(pem).raw;
const keyAs = (options) => createPrivateKey(client.key).export({ type: 'pkcs8', ...options });

/** It answers 404 to whatever gets through the handshake. */
async function tlsServer(options = {}) {
  const requests = [];
  const server = createServer({ ...(await issue()), ca, ...options }, (request, response) => {
    requests.push(request);
    response.writeHead(404).end();
  });
  return { url: await listen(server, 'https'), requests };
}

function settingsWith(url: string, files, more = {}) {
  const [caFile, cert, key] = ['ca', 'cert', 'key'].map((name) => files[name] && scratchFile(name, files[name]));
  const settings = { url, ca: caFile, clientCertificate: cert && { cert, key }, ...more };
  return ['--settings', scratchFile('settings.json', settings), '--check', '5.1.1'];
}

describe('with NODE_TLS_REJECT_UNAUTHORIZED=0', () => {
  const ENV = { TMAEGIS_TOKEN: 'made-up-token', SECRET: 'made-up-secret' };

  test('an unknown CA gets nothing, passes nothing, and Node does not warn that it would', async () => {
    const { url, requests } = await tlsServer();
    const env = { ...ENV, NODE_TLS_REJECT_UNAUTHORIZED: '0' };
    const { code, stdout, stderr } = await spawnTmaegis(['scan', '--url', url, '--check', '2.2', '-f', 'json'], env)
      .finished;
    expect([code, stderr, requests]).toEqual([3, '', []]);
    expect(JSON.parse(stdout).summary.compliant).toBe(0);
  });

  test.each(['directly', 'through a proxy'])('a certificate for another name gets nothing %s', async (way) => {
    const { url, requests } = await tlsServer(await issue({ names: ['other.invalid'] }));
    useProxy(way === 'directly' ? {} : { HTTPS_PROXY: (await tunnelProxy(url)).origin });
    vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
    const signIn = { issuer: url, clientId: 'scanner', clientSecret: { env: 'SECRET' } };
    const probed = await scan(settingsWith(url, { ca }), ENV);
    const signedIn = await scan(settingsWith(url, { ca }, { signIn }), { SECRET: ENV.SECRET });
    for (const { server } of [probed, signedIn]) expect(server.problem).toContain('unless the certificate verifies');
    expect(requests).toEqual([]);
  });
});

test.each([
  ['DER', async () => ({ ca: asDer(ca), cert: asDer(client.cert), key: keyAs({ format: 'der' }) })],
  [
    'PEM in UTF-16',
    async () => {
      const saved = (text: string) => Buffer.from(`\uFEFF${text}`.replaceAll('\n', '\r\n'), 'utf16le');
      return { ca: saved(ca), cert: saved(client.cert), key: saved(client.key) };
    },
  ],
  [
    'PEM with a BOM, CRLF, comments and other blocks',
    async () => {
      const saved = (text: string) => `\uFEFF${text}\n`.replaceAll('\n', '\r\n');
      const bundle = `${(await createAuthority('another')).ca}\n# Főtanúsítvány\n${ca}`;
      const both = saved(`${client.key}\n${client.cert}`);
      return { ca: saved(bundle), cert: both, key: both };
    },
  ],
])('a CA and a client certificate are read as %s', async (_, files) => {
  const { url, requests } = await tlsServer({ requestCert: true, rejectUnauthorized: true });
  expect((await scan(settingsWith(url, await files()))).server.problem).toContain('HTTP 404');
  expect(requests).not.toEqual([]);
});

const ENCRYPTED = { cipher: 'aes-128-cbc', passphrase: 'made-up' };
const START_OF_PKCS_12 = Buffer.from('308209a10201033082096706092a864886f70d010701', 'hex');

test.each([
  ['a PKCS#12 CA', { ca: START_OF_PKCS_12 }, 'PKCS#12 archive, and PEM is wanted'],
  ['a PKCS#12 key', { ...client, key: START_OF_PKCS_12 }, 'PKCS#12 archive, and PEM is wanted'],
  ['a key in place of the CA', { ca: client.key }, 'holds no certificate in PEM or DER'],
  ['DER that was cut short', { ca: asDer(ca).subarray(0, 99) }, 'holds no certificate in PEM or DER'],
  [
    'a bundle that was cut short',
    { ca: `\n${ca.slice(0, 200)}\n${ca}` },
    'ca:2: this PEM certificate of the CA file is damaged',
  ],
  ['an encrypted PEM key', { ...client, key: keyAs({ format: 'pem', ...ENCRYPTED }) }, 'key is encrypted'],
  ['an encrypted DER key', { ...client, key: keyAs({ format: 'der', ...ENCRYPTED }) }, 'key is encrypted'],
  ['a damaged key', { ...client, key: client.key.slice(0, 80) }, 'key is damaged'],
  ["another certificate's key", { ...client, cert: ca }, 'does not belong to the first certificate'],
])('%s is refused by name', async (_, files, message) => {
  const { url } = await tlsServer();
  const { code, stderr } = await tmaegis(['scan', ...settingsWith(url, files)]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
