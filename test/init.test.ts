import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { CHECKS } from '../checks/index.ts';
import { settingsSchemaFor } from '../src/settings/schema.ts';
import { scan, scratchFile, scratchFolder, spawnTmaegis, tmaegis } from './support/cli.ts';
import { referenceServer } from './support/reference.ts';

const SERVER_URL = 'https://mcp.example.com/mcp';
const CANARY = 'canary7f3a9c21b6e04d58aa';

async function init(args: string[], path = join(scratchFolder(), 'settings.yaml')) {
  const outcome = await tmaegis(['init', '-o', path, ...args]);
  return { ...outcome, path, text: existsSync(path) ? readFileSync(path, 'utf8') : undefined };
}

test('a scan works with what init wrote', async () => {
  const server = await referenceServer();
  const { code, path } = await init(['--url', server.url.href, '--name', 'orders: #1']);
  const result = await scan(['--settings', path, '--check', '2.4'], { TMAEGIS_TOKEN: server.tokens.token });
  expect([code, result.code, result.server.name]).toEqual([0, 0, 'orders: #1']);
});

test.each([
  [['--url', SERVER_URL], { url: SERVER_URL }],
  [['--', 'node', 'a, b.js', '--port', '03', 'true'], { command: ['node', 'a, b.js', '--port', '03', 'true'] }],
])('%j sets the server alone, and every commented example is valid', async (args, settings) => {
  const { text } = await init(args);
  expect(parse(text)).toEqual(settings);
  const uncommented = parse(text.replace(/^# (?= *[a-z]\w*:)/gm, ''));
  expect(uncommented).toHaveProperty('tools.safe.name');
  expect(settingsSchemaFor(CHECKS).safeParse(uncommented).error).toBeUndefined();
});

test('paths are written relative to the file', async () => {
  const folder = scratchFolder();
  scratchFile('ci/keep', '', folder);
  await spawnTmaegis(['init', '--config', 'server.json', '-o', 'ci/s.yaml'], {}, folder).finished;
  expect(parse(readFileSync(join(folder, 'ci/s.yaml'), 'utf8'))).toEqual({ config: '../server.json' });
});

test.each([
  [['--url', `https://user:${CANARY}@mcp.example.com/mcp`]],
  [['--url', `${SERVER_URL}?k=${CANARY}`]],
  [['--url', `https://mcp.example.com/${CANARY}/mcp`]],
  [['--', 'node', 'server.js', '--api-key', 'canary-word']],
  [['--', 'node', 'server.js', CANARY]],
  [['--', 'node', 'server.js', 'postgres://app:canary-word@db/orders']],
])('the credential in %j is neither written nor shown', async (args) => {
  const { code, text, stderr } = await init(args);
  expect(code).toBe(0);
  expect(text + stderr).not.toContain('canary');
  expect(stderr).toContain('may hold a credential');
});

test('it overwrites no file, and writes through no link', async () => {
  const kept = await init(['--url', SERVER_URL], scratchFile('settings.yaml', '# mine\n'));
  expect(kept).toMatchObject({ code: 2, text: '# mine\n', stderr: expect.stringContaining('never overwritten') });
  const link = join(scratchFolder(), 'link.yaml');
  symlinkSync(`${link}.elsewhere`, link);
  expect(await init(['--url', SERVER_URL], link)).toMatchObject({ code: 2, text: undefined });
});

test.each([
  [[], 'Name the server'],
  [[SERVER_URL], 'Unexpected argument'],
  [['--url', 'mcp.example.com'], 'must be a whole URL'],
  [['--url', SERVER_URL, '--', 'node'], 'not both'],
])('init %j is a usage error', async (args, message) => {
  expect(await init(args)).toMatchObject({ code: 2, text: undefined, stderr: expect.stringContaining(message) });
});
