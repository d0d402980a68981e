import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { scan, scratchFile, tmaegis } from '../support/cli.ts';
import { mockServer } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';

/** Starts nginx with the example that `rules show 2.4` prints, and nothing changed but its two ports. */
async function nginxBefore(backend) {
  const [example] = /^ +map "[^]*proxy_set_header[^}]*\}\s*\}/m.exec((await tmaegis(['rules', 'show', '2.4'])).stdout);
  const { url, stop } = await mockServer(() => {});
  stop();
  const http = example.replace('127.0.0.1:8080', new URL(url).host).replace('127.0.0.1:3000', new URL(backend).host);
  const tempPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);
  const config = scratchFile(
    'nginx.conf',
    `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${tempPaths.join(' ')} ${http} }`,
  );
  const nginx = spawn('nginx', ['-e', 'stderr', '-p', dirname(config), '-c', config], { stdio: 'inherit' });
  onTestFinished(() => void nginx.kill());
  await once(nginx, 'spawn');
  await vi.waitFor(() => fetch(url), 20_000);
  return url;
}

test('2.4 stays compliant behind nginx with the documented presence checks', async () => {
  const sdk = await REAL_SERVERS['SDK 2.6']();
  const result = await scan(['--url', await nginxBefore(sdk.url), '--include-manual']);
  expect(result.check('2.4').status).toBe('compliant');
  for (const assertion of ['missing-version-header', 'missing-method', 'missing-name']) {
    expect(result.assertion(`2.4/${assertion}`).message).toContain('bare HTTP 400');
  }
  expect([result.assertionsThatAre('error'), sdk.toolRuns]).toEqual([[], []]);
});

test('nginx does not make a server compliant that does not compare', async () => {
  const sdk = await REAL_SERVERS['SDK 1, stateless']();
  const result = await scan(['--url', await nginxBefore(sdk.url), '--check', '2.4']);
  expect(result.check('2.4').status).not.toBe('compliant');
  expect(result.code).not.toBe(0);
});
