import { describe, expect, test } from 'vitest';
import { command, scanEntry, scanFiles } from '../support/clients.ts';

describe('the manifest of a bundle', () => {
  const bundle = (launch: object) => ({
    'manifest.json': {
      manifest_version: '0.3',
      name: 'notes',
      server: { type: 'node', mcp_config: { command: 'node', args: ['${__dirname}/index.js'], ...launch } },
      user_config: { account_name: { type: 'string', sensitive: true }, notes_dir: { type: 'directory' } },
    },
  });

  describe.each(['config', 'clientConfig'])('given as %s', (key) => {
    test.each([
      [{ args: ['${__dirname}/index.js', '${user_config.notes_dir}'] }, ['compliant']],
      [{ args: ['index.js', '--api-key', 'made-up-pw-4417'] }, ['non-compliant']],
      [{ args: ['index.js', '${user_config.account_name}'] }, ['non-compliant']],
      [{ platform_overrides: { win32: { args: ['--api-key', 'made-up-pw-4417'] } } }, ['compliant', 'non-compliant']],
    ])('with %j is %j', async (launch, statuses) => {
      const { names, of, stdout } = await scanFiles('3.1.1', bundle(launch), { [key]: 'manifest.json' });
      expect(names.map((name) => of(name).assertion('3.1.1/no-secret-in-launch').status)).toEqual(statuses);
      expect(stdout).not.toContain('made-up-pw');
    });
  });
});

test.each([
  [{ url: 'http://mcp.example.com/mcp' }, 'non-compliant'],
  [{ serverUrl: 'HTTP://192.0.2.7:8080/mcp?key=made-up-pw-4417' }, 'non-compliant'],
  [{ url: 'http://localhost.example.com/mcp' }, 'non-compliant'],
  [command('npx -y mcp-remote@0.1.0 http://mcp.example.com/mcp --allow-http'), 'non-compliant'],
  [command('cmd /c uvx mcp-proxy http://mcp.example.com/sse'), 'non-compliant'],
  [command('npx supergateway --sse http://mcp.example.com/sse'), 'non-compliant'],
  [command('npx supergateway --cors --streamableHttp=http://mcp.example.com/mcp'), 'non-compliant'],
  [command('python -m mcp_proxy -H Origin https://app.example.com http://mcp.example.com'), 'non-compliant'],
  [command('uvx --from mcp-proxy==0.8.0 mcp-proxy --debug http://mcp.example.com/sse'), 'non-compliant'],
  [command('uvx mcp-proxy-for-aws --profile a b http://mcp.example.com/mcp'), 'non-compliant'],
  [{ command: 'mcp-proxy', env: { SSE_URL: 'http://mcp.example.com/sse' } }, 'non-compliant'],
  [{ command: 'sh', args: ['-c', 'cd /; exec npx mcp-remote http://mcp.example.com/mcp'] }, 'non-compliant'],
  [command('npx supergateway --cors http://app.example.com --sse https://mcp.example.com'), 'undecided'],
  [command('mcp-proxy -H Origin http://app.example.com https://mcp.example.com/sse'), 'undecided'],
  [command('npx mcp-remote --resource http://app.example.com https://mcp.example.com/mcp'), 'undecided'],
  [command('npx mcp-remote ${NOTES_URL}'), 'undecided'],
  [command('npx supergateway --stdio notes --baseUrl http://app.example.com'), 'not-applicable'],
  [command('mcp-proxy --allow-origin http://a.example.com http://b.example.com -- notes'), 'not-applicable'],
  [command('mcp-proxy --port 8080 -- notes http://db.example.com'), 'not-applicable'],
  [command('docker run -i --name mcp-remote notes http://db.example.com'), 'not-applicable'],
  [{ url: 'https://mcp.example.com/mcp' }, 'undecided'],
  [{ url: 'http://127.0.0.1:3000/mcp' }, 'undecided'],
  [{ url: 'http://0.0.0.0:3000/mcp' }, 'undecided'],
  [{ url: 'http://${HOST}/mcp' }, 'undecided'],
  [{ url: 'http://${HOST}:${PORT}/mcp' }, 'undecided'],
  [{ url: 'http://localhost:${PORT}/mcp' }, 'undecided'],
  [{ url: 'http://mcp.example.com:${PORT}/mcp' }, 'non-compliant'],
  [command('npx mcp-remote http://mcp.example.com:${env:PORT}'), 'non-compliant'],
  [command('npx mcp-remote https://mcp.example.com/mcp'), 'undecided'],
  [command('docker run -i ghcr.io/example/mcp-proxy http://host.docker.internal:3000/sse'), 'undecided'],
  [command('npx notes --database http://db.example.com'), 'not-applicable'],
])('2.2 of the entry %j is %s, with nothing contacted', async (entry, status) => {
  const result = await scanEntry('2.2', entry);
  expect(result.check('2.2').status).toBe(status);
  expect(result.stdout).not.toContain('made-up-pw');
});
