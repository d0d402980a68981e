import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { managedPlaces, userPlaces } from '../../src/cli/discover.ts';
import { scan, scratchFile, scratchFolder, tmaegis } from '../support/cli.ts';
import { command, folderWith, githubToken, madeUpKey } from '../support/clients.ts';

async function discover(inHome: object, inProject: object = {}, output = join(scratchFolder(), 'inventory.yaml')) {
  const outcome = await tmaegis(['discover', '--home', folderWith(inHome), folderWith(inProject), '-o', output]);
  return { ...outcome, output, text: existsSync(output) ? readFileSync(output, 'utf8') : undefined };
}

test("it finds every client's files, and the inventory scans from files alone", async () => {
  const mark = join(scratchFolder(), 'started');
  const one = (name: string, entry: object = command(`touch ${mark}`)) => ({ mcpServers: { [name]: entry } });
  const found = await discover(
    {
      'Library/Application Support/Claude/claude_desktop_config.json': one('desktop'),
      '.claude.json': one('code'),
      '.claude/settings.json': { enableAllProjectMcpServers: true },
      '.cursor/mcp.json': one('same'),
      '.config/Code/User/mcp.json': { servers: { same: { url: 'http://127.0.0.1:9/mcp' } } },
      '.config/Code/User/settings.json': { 'editor.tabSize': 2 },
      '.codeium/windsurf/mcp_config.json': one('windsurf'),
      '.gemini/settings.json': one('gemini'),
      '.codex/config.toml': '[mcp_servers.codex]\ncommand = "codex-notes"',
    },
    { '.mcp.json': one('project') },
  );
  const { report } = await scan(['--inventory', found.output, '--include-manual', '--launch', '--active']);
  const names = [
    'Claude Code settings',
    'code',
    'codex',
    'desktop',
    'gemini',
    'project',
    'same',
    'same (Cursor)',
    'windsurf',
  ];
  expect(report.servers.map(({ name }) => name).sort()).toEqual(names);
  expect(new Set(report.servers.map(({ contact }) => contact))).toEqual(new Set(['not-tried']));
  expect(existsSync(mark)).toBe(false);
  const project = report.servers.find(({ name }) => name === 'project');
  expect(project.results.find(({ id }) => id === '4.1.2').status).toBe('non-compliant');
});

test('no secret and no line of an entry name gets into the inventory', async () => {
  const key = madeUpKey('discover');
  const mcpServers = {
    [githubToken()]: command(`notes ${key}`),
    'a\n    url: http://127.0.0.1:9/\u2028': { url: `https://me:${key}@mcp.example.com/${key}?k=${key}` },
    ' ': command('notes'),
  };
  const { text, stderr, output } = await discover({ '.cursor/mcp.json': { mcpServers } });
  for (const secret of [key, madeUpKey('github')]) expect(text + stderr).not.toContain(secret);
  const { report } = await scan(['--inventory', output]);
  expect(report.servers.map(({ contact }) => contact)).toEqual(Array(4).fill('not-tried'));
});

test('it never overwrites', async () => {
  const { code, text, stderr } = await discover(
    { '.cursor/mcp.json': { mcpServers: { a: command('a') } } },
    {},
    scratchFile('inventory.yaml', 'mine'),
  );
  expect([code, text]).toEqual([2, 'mine']);
  expect(stderr).toContain('never overwritten');
});

test('a broken file is named, and hides no other', async () => {
  const { text, stderr } = await discover({
    '.claude.json': '{ "mcpServers": ',
    '.cursor/mcp.json': { mcpServers: { a: command('a') } },
  });
  expect(stderr).toMatch(/Not read: .*\.claude\.json:1: not valid JSON/);
  expect(text).toMatch(/# Not read: .*\.claude\.json[^]*name: "a"/);
});

test('with nothing to find, it writes nothing', async () => {
  const { text, stderr } = await discover({});
  expect([text, stderr]).toEqual([undefined, expect.stringContaining('Found no MCP client config')]);
});

test('variables move the places, and each system has its managed ones', () => {
  const places = userPlaces('/h', { CLAUDE_CONFIG_DIR: '/c', CODEX_HOME: '/x', APPDATA: '/a' });
  expect(places).toEqual(
    expect.arrayContaining(['/c/.claude.json', '/x/config.toml', '/a/Claude/claude_desktop_config.json']),
  );
  expect(managedPlaces('darwin', {})).toContain('/Library/Application Support/ClaudeCode/managed-mcp.json');
});
