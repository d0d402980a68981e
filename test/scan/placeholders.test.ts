import { describe, expect, test } from 'vitest';
import { variableIn } from '../../src/readers/placeholders.ts';
import { scan, scratchFile, tmaegis } from '../support/cli.ts';
import { modernServer } from '../support/mock-server.ts';

const ENV = { API_KEY: 'value-of-the-variable' };
const SPELLINGS = [
  '${API_KEY}',
  '${env:API_KEY}',
  '${input:API_KEY}',
  '${API_KEY:-fallback}',
  '$API_KEY',
  '$env:API_KEY',
  '$(API_KEY)',
  '{{API_KEY}}',
  '${{ API_KEY }}',
  '{env:API_KEY}',
  '%API_KEY%',
  '{API_KEY}',
  '<API_KEY>',
];

test.each(SPELLINGS)('%s is a variable wherever it stands', (written) => {
  for (const text of [written, `Bearer ${written}`, `https://${written}/mcp`, `https://mcp.example/?a=${written}&b=1`])
    expect(variableIn(text)).toBe('API_KEY');
});

test.each([
  'https://mcp.example/$metadata?$filter=a&$TOP=1',
  'https://mcp.example/caf%C3%A9/%EF%BB%BF?q=%22a%22',
  'pa$$WORD',
  '$2b$10$abc',
  '{"plan":"$5"}',
  '100% of 5%',
  '<https://mcp.example>; rel=next',
])('%s holds none', (text) => {
  expect(variableIn(text)).toBeUndefined();
});

test.each([
  [
    'a secret header',
    () => ({ headers: { 'X-Api-Key': '${API_KEY:-fallback}' } }),
    /json:\d+: headers.*\{ env: API_KEY \}/,
  ],
  ['a plain header', () => ({ headers: { 'X-Tenant': 'eu $tenant' } }), /holds the variable tenant/],
  ['a query', (url) => ({ url: `${url}?key=%API_KEY%` }), /url: holds the variable API_KEY/],
  ['a whole URL', () => ({ url: '${API_KEY}' }), /url: holds the variable API_KEY/],
  ['a client id', (issuer) => ({ signIn: { issuer, clientId: '{{client}}' } }), /clientId: holds the variable client/],
  ["a credential's name", () => ({ token: { env: '${API_KEY}' } }), /\{ env: API_KEY \}/],
  ["a credential's value", () => ({ token: { file: scratchFile('token', '$(API_KEY)\n') } }), /never filled in/],
])('a variable in %s of the settings is refused before anything is sent', async (_, settingsFor, message) => {
  const { url, requests } = await modernServer();
  const settings = scratchFile('settings.json', { url, ...settingsFor(url) });
  const { code, stderr } = await tmaegis(['scan', '--settings', settings], ENV);
  expect([code, stderr, requests]).toEqual([2, expect.stringMatching(message), []]);
  expect(stderr).not.toMatch(/fallback|value-of/);
});

test('so is one in --url', async () => {
  const { url, requests } = await modernServer();
  const { code, stderr } = await tmaegis(['scan', '--url', `${url}/$TENANT`]);
  expect([code, stderr, requests]).toEqual([2, expect.stringContaining('--url holds the variable TENANT'), []]);
});

describe("a variable in the server's config", () => {
  test.each([
    ['endpoint', (url) => ({ url: `${url}?key=\${API_KEY}` })],
    ['endpoint', () => ({ remotes: [{ url: '{API_KEY}/mcp' }] })],
    ['host', (url) => ({ host: '$API_KEY', port: new URL(url).port })],
    ['port', () => ({ host: '127.0.0.1', port: '${API_KEY:-1}' })],
    ['path', (url) => ({ host: '127.0.0.1', port: new URL(url).port, path: '/{{API_KEY}}' })],
    ['command', () => ({ mcpServers: { one: { command: 'node', args: ['${env:API_KEY}/server.js'] } } })],
    ['audit log', () => ({ audit: { path: '%API_KEY%/audit.jsonl' } })],
  ])('is named for its %s, and never filled in (%#)', async (part, configFor) => {
    const { url, requests } = await modernServer();
    const result = await scan(['--config', scratchFile('server.json', configFor(url)), '--check', '5.1.1'], ENV);
    expect(result.server.notes).toEqual([expect.stringContaining(`config's ${part} holds the variable API_KEY`)]);
    expect([result.code, requests]).toEqual([3, []]);
  });

  test('is named where the settings map it', async () => {
    const config = scratchFile('server.json', { public: '${PUBLIC_URL}' });
    const settings = scratchFile('settings.json', { config, map: { config: { endpoint: '.public' } } });
    expect((await tmaegis(['scan', '--settings', settings, '--check', '5.1.1'])).stdout).toContain('PUBLIC_URL');
  });

  test('does not hide an endpoint beside it', async () => {
    const config = scratchFile('server.json', { url: '${PUBLIC_URL}', endpoint: (await modernServer()).url });
    expect((await scan(['--config', config, '--check', '5.1.1'])).server.contact).toBe('answered');
  });
});
