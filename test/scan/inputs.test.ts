import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scan, scratchFile, spawnTmaegis, tmaegis } from '../support/cli.ts';
import { modernServer } from '../support/mock-server.ts';
import { REAL_SERVERS } from '../support/real-servers.ts';

const HEADERS_CHECK = ['--check', '2.4'];

describe("the server's config", () => {
  test.each([
    ['server.json', ({ href }) => ({ url: href })],
    ['server.json', ({ href }) => ({ endpoint: href })],
    ['server.json', ({ href }) => ({ remotes: [{ type: 'streamable-http', url: href }] })],
    ['server.json', ({ port }) => ({ host: '0.0.0.0', port: Number(port), path: '/mcp' })],
    ['server.json', ({ href }) => ({ mcpServers: { only: { url: href } } })],
    ['server.json', ({ href }) => `\uFEFF// ours\r\n{\r\n  "url": "${href}", /* here */\r\n}\r\n`],
    ['server.yaml', ({ href }) => `# ours\nurl: ${href}\n`],
  ])('gives the endpoint: %s %#', async (name, contentFor) => {
    const { url } = await modernServer();
    const { server } = await scan(HEADERS_CHECK, { MCP_CONFIG: scratchFile(name, contentFor(new URL(url))) });
    expect(server).toMatchObject({ endpoint: url, contact: 'answered' });
  });

  test('a mapped jq path overrides the built-in ones', async () => {
    const { url } = await modernServer();
    const config = scratchFile('server.json', { url: 'http://127.0.0.1:1/', listen: { at: url } });
    const settings = scratchFile('settings.json', { config, map: { config: { endpoint: '.listen.at' } } });
    expect((await scan(['--settings', settings, ...HEADERS_CHECK])).server.endpoint).toBe(url);
  });

  test('can fail a check, with its file and line', async () => {
    const config = scratchFile('server.yaml', 'name: old\nprotocolVersion: [2025-06-18]\n');
    const result = await scan(['--config', config, ...HEADERS_CHECK]);
    expect(result.assertion('2.4/config-revision').evidence).toMatchObject([{ file: config, line: 2 }]);
    expect(result.code).toBe(1);
  });

  test('loses to an observation, and the disagreement is noted', async () => {
    const { url } = await REAL_SERVERS['SDK 2.6']();
    const config = scratchFile('server.json', { url, protocolVersion: '2025-06-18' });
    const check = (await scan(['--config', config, ...HEADERS_CHECK])).check('2.4');
    expect([check.status, check.evidence.at(-1).summary]).toEqual(['compliant', expect.stringContaining('leaves out')]);
  });

  test('gives the audit log, relative to itself; one that is not on this machine leaves a note', async () => {
    const config = scratchFile('server.json', { audit: { path: 'logs/audit.jsonl' } });
    const without = await scan(['--config', config, '--check', '7.1.2']);
    expect([without.code, without.server.notes]).toEqual([3, [expect.stringContaining('audit.jsonl')]]);
    const log = scratchFile('logs/audit.jsonl', '{"method":"ping","id":1}\n', dirname(config));
    expect((await scan(['--config', config, '--check', '7.1.2'])).server.inputs.map(({ path }) => path)).toContain(log);
  });

  test('is reported missing by its path', async () => {
    const { code, stderr } = await tmaegis(['scan', '--target', 'mcp-server'], { MCP_CONFIG: '/no/such/server.json' });
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/missing \/no\/such\/server.json \(set MCP_CONFIG\)\n.*--url/),
    ]);
  });

  test.skipIf(existsSync('/etc/mcp/server.json'))('defaults to /etc/mcp/server.json', async () => {
    expect((await tmaegis(['scan'])).stderr).toContain('missing /etc/mcp/server.json (set MCP_CONFIG)');
  });
});

test('a flag beats the environment, which beats the settings, which beat the config', async () => {
  const [inConfig, inSettings, inFlag] = await Promise.all([modernServer(), modernServer(), modernServer()]);
  const config = scratchFile('server.json', { url: inConfig.url });
  const env = {
    TMAEGIS_SETTINGS: scratchFile('settings.json', { config, url: inSettings.url, token: { env: 'IN_SETTINGS' } }),
    IN_SETTINGS: 'from-the-settings',
    TMAEGIS_TOKEN: 'from-the-environment',
  };
  expect((await scan(HEADERS_CHECK, env)).server.endpoint).toBe(inSettings.url);
  expect((await scan(['--url', inFlag.url, ...HEADERS_CHECK], env)).server.endpoint).toBe(inFlag.url);
  expect([inConfig.requests, inFlag.requests[0].headers.authorization]).toEqual([[], 'Bearer from-the-environment']);
});

test('settings in the working folder are not picked up', async () => {
  const { url, requests } = await modernServer();
  const folder = dirname(scratchFile('tmaegis.yaml', `url: ${url}`));
  const { code } = await spawnTmaegis(['scan'], { MCP_CONFIG: 'absent.json' }, folder).finished;
  expect([code, requests]).toEqual([2, []]);
});

test.each([
  [['--url', ''], {}, /empty/],
  [['--check', '11.1'], {}, /no check or section "11.1"/],
  [['--check', '2.4', '--skip', '2'], {}, /No check is selected/],
  [['--target', 'linux'], {}, /mcp-server/],
  [['--timeout', 'soon'], {}, /--timeout/],
  [['--shard', '1/2'], {}, /--inventory/],
  [['--', 'node'], {}, /either a URL or a command/],
  [[], { TMAEGIS_TOKEN: '' }, /TMAEGIS_TOKEN is empty/],
  ...[
    '--audit-log',
    '--host-log',
    '--client-config',
    '--manifest',
    '--baseline',
    '--waivers',
    '--attestations',
    '--ca',
  ].map((option) => [[...HEADERS_CHECK, option, 'absent.file'], {}, /absent\.file/]),
])('%j %j is a usage error, and nothing is sent', async (args, env, message) => {
  const { url, requests } = await modernServer();
  const { code, stdout, stderr } = await tmaegis(['scan', '--url', url, ...args], env);
  expect([code, stdout, stderr, requests.length]).toEqual([2, '', expect.stringMatching(message), 0]);
  expect(stderr).not.toMatch(/^\s+at /m);
});

describe('selection', () => {
  const idsFor = async (...args) =>
    (await scan(['--config', scratchFile('server.json', {}), ...args])).server.results.map(({ id }) => id);

  test('takes ids, rule ids and sections, and 1 is not 10', async () => {
    expect(await idsFor('--check', 'TMA-MCP-7.1.2,2.4')).toEqual(['2.4', '7.1.2']);
    expect(await idsFor('--check', '1', '--include-manual', '--skip', '1.2')).toEqual(['1.1', '1.3', '1.4']);
  });

  test('includes a Manual check only by its full id or --include-manual', async () => {
    expect(await idsFor('--check', '5')).not.toContain('5.5.1');
    expect(await idsFor('--check', '5.5.1')).toEqual(['5.5.1']);
    expect(await idsFor('--include-manual')).toContain('5.5.1');
    expect(await idsFor('--include-manual', '--level', '1')).not.toContain('5.5.1');
  });
});
