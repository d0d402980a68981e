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
  [{ url: 'https://mcp.example.com/mcp' }, 'undecided'],
  [{ url: 'http://127.0.0.1:3000/mcp' }, 'undecided'],
  [{ url: 'http://0.0.0.0:3000/mcp' }, 'undecided'],
  [{ url: 'http://${HOST}/mcp' }, 'undecided'],
  [command('npx mcp-remote https://mcp.example.com/mcp'), 'undecided'],
  [command('docker run -i ghcr.io/example/mcp-proxy http://host.docker.internal:3000/sse'), 'undecided'],
  [command('npx notes --database http://db.example.com'), 'not-applicable'],
])('2.2 of the entry %j is %s, with nothing contacted', async (entry, status) => {
  const result = await scanEntry('2.2', entry);
  expect(result.check('2.2').status).toBe(status);
  expect(result.stdout).not.toContain('made-up-pw');
});
