import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readClientConfig } from '../../src/readers/clients/config.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { scan, scratchFile, scratchFolder, tmaegis } from '../support/cli.ts';
import { command, folderWith, githubToken, madeUpKey, scanEntry, scanFiles } from '../support/clients.ts';

const URL_ = 'https://mcp.example.com/mcp';
const local = command('node server.js');

async function countingServer() {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers);
    response.writeHead(404).end();
  });
  server.on('connection', () => seen.push({}));
  await new Promise((done) => server.listen(0, '127.0.0.1', done));
  onTestFinished(() => void server.close());
  return { seen, url: `http://127.0.0.1:${server.address().port}/mcp` };
}

test.each([
  ['Claude/claude_desktop_config.json', { mcpServers: { a: local } }, 'Claude Desktop', 'user'],
  ['.claude.json', { projects: { '/src/shop': { mcpServers: { a: local } } } }, 'Claude Code', 'user'],
  ['.mcp.json', { a: local }, 'Claude Code', 'project'],
  ['managed-mcp.json', { mcpServers: { a: local } }, 'Claude Code', 'managed'],
  ['.cursor/mcp.json', { mcpServers: { a: { command: 'node server.js' } } }, 'Cursor', 'project'],
  ['.vscode/mcp.json', `\ufeff// ours\r\n{ "servers": { "a": ${JSON.stringify(local)}, }, }`, 'VS Code', 'project'],
  ['Code/User/settings.json', { mcp: { servers: { a: local } } }, 'VS Code', 'user'],
  ['.codeium/windsurf/mcp_config.json', { mcpServers: { a: { serverUrl: URL_ } } }, 'Windsurf', 'user'],
  ['.gemini/settings.json', { mcpServers: { a: { httpUrl: URL_ } } }, 'Gemini CLI', 'project'],
  ['.codex/config.toml', '[mcp_servers."a"]\ncommand = "node"\nargs = [\n  "server.js",\n]\n', 'Codex', 'project'],
  ['copy.json', { servers: { a: { url: URL_ } } }, 'VS Code', undefined],
  ['copy.json', { mcpServers: { a: local } }, undefined, undefined],
])('%s is read', async (path, content, client, scope) => {
  const config = await readClientConfig(scratchFile(path, content), new Secrets(), '/nowhere');
  expect([config.client?.name, config.scope]).toEqual([client, scope]);
  expect(config.entries.map(({ name, words, url }) => [name, words?.join('|') ?? url])).toEqual([
    ['a', expect.toBeOneOf(['node|server.js', URL_])],
  ]);
});

test('a finding in TOML has its line', async () => {
  const toml = `model = "m"\n\n[mcp_servers.a]\ncommand = "x"\n\n[mcp_servers.a.env]\nLEVEL = "1"\nAPI_TOKEN = "${githubToken()}"\n`;
  const result = await scanFiles('6.2', { 'config.toml': toml }, { clientConfig: 'config.toml' });
  expect(result.assertion('6.2/config-clean').evidence).toMatchObject([
    { line: 8, summary: 'GitHub token in API_TOKEN' },
  ]);
});

test('odd entries hide no other, and each name is its own', async () => {
  const mcpServers = {
    '// a note': 'text',
    gone: null,
    odd: { command: 7, args: {} },
    socket: { url: 'unix:///run/a.sock' },
    a: local,
  };
  const files = {
    '.claude.json': { mcpServers, projects: { '/src/shop': { mcpServers: { a: local } } } },
    '.cursor/mcp.json': { mcpServers: { a: local } },
  };
  const result = await scanFiles('6.2', files, { clientConfig: Object.keys(files) });
  expect(result.names).toEqual(['gone', 'odd', 'socket', 'a', 'a (/src/shop)', 'a (Cursor)']);
  expect(result.of('odd').server.notes).toEqual([expect.stringContaining('neither a command nor a URL')]);
});

test('nothing is started or contacted, and open wire checks cause no exit 3', async () => {
  const { seen, url } = await countingServer();
  const mark = join(scratchFolder(), 'started');
  const mcpServers = {
    remote: { url },
    secure: { url: url.replace('http', 'https') },
    local: { command: 'touch', args: [mark], env: { API_TOKEN: githubToken() } },
  };
  const args = ['--client-config', scratchFile('mcp.json', { mcpServers }), '--launch', '--active', '--include-manual'];
  const { report, code } = await scan(args, { TMAEGIS_TOKEN: madeUpKey('ours') });
  expect([seen, existsSync(mark), code]).toEqual([[], false, 1]);
  expect(
    report.servers.map(({ name, contact, results }) => [
      name,
      contact,
      results.find(({ id }) => id === '7.1.2').status,
    ]),
  ).toEqual([
    ['remote', 'not-tried', 'undecided'],
    ['secure', 'not-tried', 'undecided'],
    ['local', 'not-tried', 'undecided'],
  ]);
});

test.each([
  ['${API_TOKEN}', 0],
  [githubToken(), 1],
])('a default scan of a client config alone exits by its findings (%#)', async (token, code) => {
  const file = scratchFile('.mcp.json', {
    mcpServers: { a: command('npx a', { env: { API_TOKEN: token } }), b: { url: URL_ } },
  });
  expect((await scan(['--client-config', file])).code).toBe(code);
});

test.for([
  ['mcp.json', { mcpServers: {} }, 3],
  ['.vscode/mcp.json', { servers: {} }, 3],
  ['.claude/settings.json', { model: 'any' }, 3],
  ['.claude/settings.json', { env: { GITHUB_TOKEN: githubToken() } }, 1],
])('%s with no server is judged as the client itself, and cannot pass the gate (%#)', async ([name, content, exit]) => {
  const { server, code } = await scan(['--client-config', scratchFile(name, content)]);
  expect([server.name, code]).toEqual([expect.stringContaining(name), exit]);
  expect(server.notes).toContain('No client config names a server.');
});

test("a live server is joined with its entry, and gets none of the entry's headers", async () => {
  const [live, other] = [await countingServer(), await countingServer()];
  const mcpServers = {
    other: { url: other.url },
    live: { url: `${live.url}/`, headers: { 'X-Api-Key': madeUpKey('entry') } },
  };
  const file = scratchFile('mcp.json', { mcpServers });
  const result = await scan(['--url', live.url, '--client-config', file, '--check', '2.4,6.2'], {
    TMAEGIS_TOKEN: madeUpKey('ours'),
  });
  expect(result.report.servers).toHaveLength(2);
  expect(result.assertion('6.2/config-clean').status).toBe('non-compliant');
  expect(live.seen.map((headers) => headers['x-api-key'])).toEqual(expect.arrayContaining([undefined]));
  expect(JSON.stringify(live.seen)).not.toContain(madeUpKey('entry'));
  expect(other.seen).toEqual([]);
});

test.each(['text', 'json', 'sarif', 'junit', 'html', 'md', 'csv'])(
  'no secret of a client config reaches the %s report',
  async (format) => {
    const keys = Array.from({ length: 8 }, (_, index) => madeUpKey(`leak ${index}`));
    const mcpServers = {
      [`named-${githubToken()}`]: command(
        `npx -y notes --token ${keys[0]} ${keys[1]} --password tiger --pass=my-example-pw redis://:zebra@cache -p otter -qbadger heron`,
      ),
      remote: {
        url: `https://me:${keys[2]}@mcp.example.com/${keys[3]}/mcp?k=${keys[4]}`,
        headers: { Cookie: keys[5] },
      },
      shell: { command: 'sh', args: ['-c', `API_KEY=${keys[6]} notes -p ${keys[7]}`] },
    };
    const { stdout, stderr, code } = await tmaegis([
      'scan',
      '--client-config',
      scratchFile('mcp.json', { mcpServers }),
      '--include-manual',
      '-v',
      '-f',
      format,
    ]);
    expect(code).toBe(1);
    for (const secret of [...keys, madeUpKey('github'), 'tiger', 'zebra', 'my-example-pw', 'otter', 'badger', 'heron'])
      expect(stdout + stderr).not.toContain(secret.slice(0, 14));
  },
);

test('a clean client config passes nothing for a server that it does not name', async () => {
  const { url } = await countingServer();
  const result = await scanFiles(
    '6.2',
    { '.mcp.json': { mcpServers: { a: local } } },
    { url, clientConfig: '.mcp.json' },
  );
  expect(result.assertionsThatAre('compliant')).toEqual([]);
});

test("a secret outside the entries is the client's own finding", async () => {
  const text = `{\n"env": { "API_TOKEN": "${madeUpKey('own')}" },\n// "old": "${githubToken()}",\n"mcpServers": { "a": { "command": "x" } } }`;
  const result = await scanFiles('6.2', { '.claude.json': text }, { clientConfig: '.claude.json' });
  expect(result.assertion('6.2/config-clean').evidence.map(({ line }) => line)).toEqual([2, 3]);
  expect(result.of('a').assertion('6.2/config-clean').status).toBe('compliant');
});

test.each([
  ['absent.json', undefined, /missing .*absent\.json \(the client config\)/],
  ['mcp.json', '{\n"mcpServers": {\n"a": }', /mcp\.json:3: not valid JSON/],
  ['config.toml', `[mcp_servers.a]\ntoken = ${madeUpKey('toml')}`, /config\.toml:2: not valid TOML/],
  ['package.json', { name: 'x' }, /this is no MCP client config/],
  ['.codex/config.toml', '', /the client config is empty/],
  ['pyproject.toml', '[project]', /this is no MCP client config/],
  ['mcp.json', { mcpServers: 'a' }, /"mcpServers" must hold one block for each server/],
])('a bad %s is exit 2 before any request', async (name, content, message) => {
  const { seen, url } = await countingServer();
  const file = join(folderWith(content === undefined ? {} : { [name]: content }), name);
  const { code, stderr } = await tmaegis(['scan', '--url', url, '--client-config', file]);
  expect([code, seen]).toEqual([2, []]);
  expect(stderr).toMatch(message);
  expect(stderr).not.toContain(madeUpKey('toml'));
});

test.each([
  { allowlist: 'absent' },
  { installDir: 'tmaegis.json' },
  { packageConfig: 'tmaegis.json' },
  { clientConfig: 'mcp.json', clientEntry: 'b' },
])('the setting %j is exit 2 before any request', async (settings) => {
  const { seen, url } = await countingServer();
  const folder = folderWith({ 'tmaegis.json': { url, ...settings }, 'mcp.json': { mcpServers: { a: local } } });
  const { code } = await tmaegis(['scan', '--settings', join(folder, 'tmaegis.json')]);
  expect([code, seen]).toEqual([2, []]);
});

test('the scope declarations reach every server of the client', async () => {
  const files = { '.mcp.json': { mcpServers: { a: command('node a.js'), b: command('node b.js') } } };
  const declare = { hostApplication: false, thirdPartyServers: false };
  const { report } = await scanFiles('4.1.2,4.2.2,4.2.3,8', files, { clientConfig: '.mcp.json', declare });
  expect(report.summary['not-applicable']).toBe(12);
});

test.each([
  ['npx -y @example/notes@1.4.2 --pin otter /srv/notes', 'npx -y @example/notes@1.4.2 --pin … /srv/notes'],
  ['docker run -i -e A=otter --name=otter notes:1 otter otter', 'docker run -i -e … --name=… notes:1 …'],
  [
    'cmd /c npx mcp-remote https://mcp.example.com/a?k=otter',
    'cmd /c npx mcp-remote https://mcp.example.com/a?k=[redacted]',
  ],
  ['notes --password /otter', 'notes --password …'],
])('the command %s is shown as %s', async (line, shown) => {
  const named = await scanFiles('6.2', {}, { command: line.split(' ') });
  const listed = await scanEntry('6.2', command(line));
  expect([named.server.name, named.server.endpoint, listed.server.endpoint]).toEqual([shown, shown, shown]);
});
