/** Each entry of a client config costs the same. The cost is counted in calls, by V8's coverage, and not in time. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jsonLines, scratchFolder, spawnTmaegis } from '../support/cli.ts';
import { folderWith, githubToken, madeUpKey, sha256 } from '../support/clients.ts';

const [FEW, MANY] = [60, 240];
/** Four times the entries: a linear cost grows 4 times, a sort under 6 times, and a quadratic cost 16 times. */
const MAX_GROWTH = 9;
/** Fewer calls than one for every eighth pair of entries. */
const NEGLIGIBLE = MANY ** 2 / 8;

/** Remote, fetched and installed servers, each with a line in every file of the operator's. */
function hostWith(size: number) {
  const folder = scratchFolder();
  const names = Array.from({ length: size }, (_, index) => `s${index}`);
  const each = (make: (name: string, index: number) => unknown) => names.map(make);
  const entryOf = (name: string, index: number) =>
    [
      { url: `https://${name}.example.com/mcp`, headers: { Authorization: `Bearer ${madeUpKey(name)}` } },
      { command: 'npx', args: ['-y', `@example/${name}@1.0.0`], env: { GITHUB_TOKEN: githubToken(name) } },
      { command: 'node', args: [join(folder, 'servers', name, 'index.js')], env: { API_KEY: madeUpKey('shared') } },
    ][index % 3];
  const signed = { answer: 'met', by: 'security', date: '2026-01-01', expires: '2999-01-01', note: 'Read' };
  const files = {
    ...Object.fromEntries(each((name) => [`servers/${name}/index.js`, name])),
    'home/.claude.json': {
      mcpServers: Object.fromEntries(each((name, index) => [name, entryOf(name, index)])),
      projects: Object.fromEntries(each((name) => [`/${name}`, {}])),
      permissions: { allow: each((name) => `mcp__${name}__read`) },
    },
    'allowlist.txt': each((name) => `${name} npm:@example/${name} 1.0.0 sha256:${sha256(name)}`).join('\n'),
    'hashes.txt': each((name) => `${sha256(name)} ${name} servers/${name}/index.js`).join('\n'),
    'waivers.json': {
      waivers: each((server) => ({ check: '6.2', server, reason: 'Planned', owner: 'us', expires: '2999-01-01' })),
    },
    'attestations.json': { attestations: each((server) => ({ check: '8.1', assertion: 'vetted', server, ...signed })) },
    'baseline.json': {
      servers: each((name) => ({
        name,
        downstream: [{ tools: ['read'], system: 'db', identity: name, permissions: ['select'] }],
      })),
    },
    'host.log': jsonLines(each((server) => ({ event: 'tool_call', server, tool: 'read' }))),
    'settings.json': {
      allowlist: 'allowlist.txt',
      approvedHashes: 'hashes.txt',
      serversDir: 'servers',
      waivers: 'waivers.json',
      attestations: 'attestations.json',
      baseline: 'baseline.json',
      hostLog: 'host.log',
      map: { config: { allowlistEnforced: { file: 'home/.claude.json', jq: '.enforced' } } },
    },
  };
  return folderWith(files, folder);
}

/** How often each function ran, by its place and the start of its text. */
async function callsOf(args: string[], folder: string) {
  const coverage = scratchFolder();
  const { code, stderr } = await spawnTmaegis(args, { NODE_V8_COVERAGE: coverage }, folder).finished;
  expect(code, stderr).toBeLessThan(2);
  const { result } = JSON.parse(readFileSync(join(coverage, readdirSync(coverage)[0]), 'utf8'));
  const calls = new Map<string, number>();
  for (const { url, functions } of result.filter((script) => script.url.includes('/dist/'))) {
    const text = readFileSync(new URL(url), 'utf8');
    for (const { startOffset, count } of functions.map(({ ranges }) => ranges[0])) {
      calls.set(`${url}:${startOffset} ${text.slice(startOffset, startOffset + 120)}`, count);
    }
  }
  return calls;
}

const DISCOVER = ['discover', '--home', 'home'];
const SCAN = ['scan', '--settings', 'settings.json', '--include-manual', '-q'];

test.each([
  ['discover', DISCOVER],
  ['a scan of the config', [...SCAN, '--client-config', 'home/.claude.json']],
  ['a scan of the inventory that discover wrote', [...SCAN, '--inventory', 'inventory.yaml']],
])('no function of %s runs for each pair of entries', async (_, args) => {
  const measure = async (size: number) => {
    const folder = hostWith(size);
    if (args !== DISCOVER) await spawnTmaegis(DISCOVER, {}, folder).finished;
    return callsOf(args, folder);
  };
  const [few, many] = [await measure(FEW), await measure(MANY)];
  const busy = [...many].filter(([, calls]) => calls > NEGLIGIBLE);
  expect(busy.length).toBeGreaterThan(0);
  expect(busy.filter(([place, calls]) => calls > MAX_GROWTH * (few.get(place) ?? 0))).toEqual([]);
});
