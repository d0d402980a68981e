import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { installedServerFiles } from '../../fixtures/deployment/installed-server.ts';
import { originsOf } from '../../src/readers/commands/packages.ts';
import { scratchFile, scratchFolder } from '../support/cli.ts';
import { command, folderWith, madeUpKey, scanEntry, scanFiles, sha256 } from '../support/clients.ts';
import { scanReference } from '../support/reference.ts';

const DIGEST = sha256('image');
const IMAGE = 'mirror.example.com/mcp/notes';
const installed = installedServerFiles(() => false);
const LISTS = { allowlist: 'allowlist.txt', approvedHashes: 'approved-hashes.txt' };

test.each([
  ['npx -y @example/notes@1.4.2 /data', { channel: 'npm', locator: '@example/notes', version: '1.4.2' }],
  ['cmd /c npx.cmd --registry https://a.example --package=notes@latest serve', { locator: 'notes', version: 'latest' }],
  ['env A=1 pnpm dlx notes', { channel: 'npm', locator: 'notes', version: undefined }],
  ['op run -- bunx notes@^1', { version: '^1' }],
  ['uvx --python 3.12 notes[all]==1.0', { channel: 'pypi', locator: 'notes', version: '1.0', fetcher: 'uv' }],
  [
    'uvx --from git+https://git.example/a/b@v1 serve',
    { channel: 'url', locator: 'git+https://git.example/a/b', version: 'v1' },
  ],
  ['npx owner/repo#main', { channel: 'url', version: 'main' }],
  ['dnx Example.Notes --version 1.0.0 --yes', { channel: 'nuget', version: '1.0.0' }],
  [
    `docker run -i --rm -v a:b --name n localhost:5000/notes:1@sha256:${DIGEST} x`,
    { locator: 'localhost:5000/notes', version: '1', digest: DIGEST },
  ],
  ['npx tsx src/server.ts', { kind: 'local', path: 'src/server.ts' }],
  ['uv --directory /opt/notes run notes', { kind: 'local', path: '/opt/notes' }],
  ['docker run ko://example.com/notes', { kind: 'hidden' }],
  ['npx --pin otter notes', { kind: 'hidden' }],
  ['npx ${PACKAGE}', { kind: 'hidden' }],
  ['npm run start', { kind: 'hidden' }],
  ['bash start.sh', { kind: 'hidden' }],
])('%s runs %j', (line, origin) => {
  expect(originsOf(line.split(' '))).toMatchObject([origin]);
});

test('a command is read past any number of variables', () => {
  expect(originsOf(['env', ...Array(20_000).fill('A=1'), 'npx', 'notes'])).toMatchObject([{ locator: 'notes' }]);
});

describe('the inventory', () => {
  const declare = { thirdPartyServers: false };

  test.each([
    [command('npx notes'), {}, 'non-compliant'],
    [command('npx notes'), { firstParty: 'notes' }, 'not-applicable'],
    [command('npx mcp-remote https://a.example'), { firstParty: 'notes' }, 'non-compliant'],
    [command('node server.js'), {}, 'not-applicable'],
  ])('beside "no third-party servers", %j with %j is %s', async (entry, more, status) => {
    const result = await scanEntry('8.2', entry, { declare: { ...declare, ...more } });
    expect(result.check('8.2').status).toBe(status);
    expect(result.server.notes.join().includes('declare.firstParty')).toBe(status === 'non-compliant');
  });

  test.each([
    [undefined, 'undecided'],
    ['orders', 'undecided'],
    ['notes', 'non-compliant'],
  ])('among several services, with the workload %s named, an unpinned image is %s', async (workloads, status) => {
    const services = { orders: { build: '.' }, notes: { image: 'notes' }, db: { image: 'postgres:17' } };
    const settings = { manifest: 'compose.yaml', declare: { workloads } };
    const result = await scanFiles('8.2', { 'compose.yaml': { services } }, settings);
    expect(result.assertion('8.2/launch-pinned').status).toBe(status);
    expect(result.assertion('8.2/launch-pinned').message).not.toContain('postgres');
  });
});

test.each([
  [{ firstParty: 'orders', workloads: ['orders', 'search'] }, 'non-compliant'],
  [{ firstParty: 'orders' }, 'manual'],
  [{ firstParty: 'orders', workloads: 'orders' }, 'not-applicable'],
  [{ firstParty: 'orders', workloads: 'api' }, 'not-applicable'],
  [{ firstParty: 'orders', workloads: ['api', 'search'] }, 'manual'],
  [{ firstParty: ['orders', 'search'], workloads: ['orders', 'search'] }, 'not-applicable'],
  [{ thirdPartyServers: false, workloads: 'orders' }, 'not-applicable'],
])('under %j, section 8 of a manifest with neighbours is %s', async (declare, status) => {
  const services = { orders: { image: 'a.example/orders' }, api: { image: 'a.example/api' }, search: { image: 'b' } };
  const settings = { name: 'orders', manifest: 'compose.yaml', declare };
  expect((await scanFiles('8.2', { 'compose.yaml': { services } }, settings)).check('8.2').status).toBe(status);
});

test.each([
  ['strict', 'compliant'],
  ['Enforce', 'compliant'],
  ['warn-only', 'non-compliant'],
  ['later', 'undecided'],
  ['${MODE}', 'undecided'],
])('a gate in the mode %j is %s', async (mode, status) => {
  const map = { config: { allowlistEnforced: '.mode', hashEnforced: '.mode' } };
  const result = await scanFiles('8', { 'a.json': { mode } }, { config: 'a.json', map });
  expect(['8.1/enforced', '8.2/mismatch-blocks'].map((name) => result.assertion(name).status)).toEqual([
    status,
    status,
  ]);
});

describe('a sign-off', () => {
  const listing = (version: string, digest = DIGEST) => `notes npm:notes ${version} ${digest}`;
  const digestOf = async (name: string, entry: object, list = listing('1.0.0'), settings = {}, files = {}) =>
    (await scanEntry('8', entry, { allowlist: 'list', ...settings }, { list, ...files })).assertion(name).digest;

  test.each(['8.1/vetted', '8.2/re-vetting', '8.2/covers-dependencies'])(
    'on %s is for this release alone',
    async (name) => {
      const entry = command('npx notes@1.0.0');
      const signed = await digestOf(name, entry);
      expect(signed).toMatch(/^sha256:/);
      const more = [`other npm:other 2.0.0 ${sha256('a')}`, listing('1.0.0'), listing('2.0.0', sha256('b'))].join('\n');
      expect(await digestOf(name, entry, more)).toBe(signed);
      expect(await digestOf(name, command('npx notes@2.0.0'), more)).not.toBe(signed);
      expect(await digestOf(name, entry, listing('1.0.0', sha256('b')))).not.toBe(signed);
    },
  );

  test('on a local server is for its content, wherever it lies', async () => {
    const withCode = (code: string) => digestOf('8.1/vetted', command('node ./a.js'), undefined, {}, { 'a.js': code });
    expect(await withCode('one')).toBe(await withCode('one'));
    expect(await withCode('one')).not.toBe(await withCode('two'));
  });

  test.each([
    ['the text of a script', (version) => ['bash ./start.sh', { 'start.sh': `npx notes@${version}` }]],
    ['the version that a wrapper is given', (version) => [`sh start.sh notes@${version}`, {}]],
    ['the command of a wrapper', (version) => [`make -C /opt/notes-${version}`, {}]],
    ['the path of a file that is not here', (version) => [`node /opt/notes-${version}/index.js`, {}]],
    ['the package of an entry file', (version) => ['node ./a.js', { 'a.js': '', 'package.json': { version } }]],
  ])('is for %s', async (_, release) => {
    const of = ([line, files]) => digestOf('8.1/vetted', command(line), undefined, {}, files);
    const signed = await of(release('1.0.0'));
    expect(await of(release('1.0.0'))).toBe(signed);
    expect(await of(release('2.0.0'))).not.toBe(signed);
  });

  test('on the enforcement is for the managed policy, whatever it lists', async () => {
    const clientConfig = ['.mcp.json', 'managed-settings.json'];
    const under = (policy: object) =>
      digestOf('8.1/enforced', command('npx a'), undefined, { clientConfig }, { 'managed-settings.json': policy });
    const signed = await under({ allowedMcpServers: [] });
    expect(await under({ allowedMcpServers: [{ serverCommand: ['npx', 'a'] }] })).toBe(signed);
    expect(await under({ permissions: {} })).not.toBe(signed);
  });

  test('on a remote server is for its origin and path', async () => {
    const at = (url: string) => digestOf('8.1/vetted', { url });
    expect(await at('https://a.example/one')).not.toBe(await at('https://a.example/two'));
    expect(await at('https://a.example/one?key=1')).toBe(await at('https://a.example/one/?key=2'));
    expect(await at('https://a.example')).not.toBe(await at('https://b.example'));
  });

  test('on the egress rules is for the channels and the mirrors', async () => {
    const of = (line: string, mirrors = 'a.example') =>
      digestOf('8.3/public-blocked', command(line), undefined, { mirrors });
    const signed = await of('npx notes@1.0.0');
    expect(await of('npx notes@2.0.0')).toBe(signed);
    expect([await of('uvx notes'), await of('npx notes@1.0.0', 'b.example')]).not.toContain(signed);
  });
});

describe('8.1', () => {
  const allowlist = [
    '# name, locator, version, digest',
    `com.example/notes, npm:@example/notes, 1.4.2, sha256:${DIGEST}`,
    `com.example/bridge npm:mcp-remote@0.1.0 ${DIGEST}`,
    `com.example/py\tpypi:My_Notes\t2.0\tSHA256:${DIGEST.toUpperCase()}`,
    `com.example/image oci:${IMAGE} 1 sha256:${DIGEST}`,
    `com.example/hub oci:hub 1 sha256:${DIGEST} platform 2026-01-01`,
    'com.example/orders https://mcp.example.com/mcp platform',
  ].join('\r\n');

  test.each([
    [command('npx @example/notes@1.4.2'), 'compliant'],
    [command('uvx my-notes==2.0'), 'compliant'],
    [command(`docker run ${IMAGE}@sha256:${DIGEST}`), 'compliant'],
    [command('npx mcp-remote@0.1.0 https://mcp.example.com/sse'), 'compliant'],
    [{ url: 'https://MCP.example.com:443/other' }, 'compliant'],
    [command(`docker run ${IMAGE}:1`), 'undecided'],
    [command(`docker run docker.io/library/hub@sha256:${DIGEST}`), 'compliant'],
    [command('npx @example/notes'), 'non-compliant'],
    [command('npx @other/notes@1.4.2'), 'non-compliant'],
    [command(`docker run ${IMAGE}:1@sha256:${sha256('other')}`), 'non-compliant'],
    [command('npx mcp-remote@0.1.0 https://other.example.com/sse'), 'non-compliant'],
    [{ url: 'https://mcp.example.com.example.org/mcp' }, 'non-compliant'],
    [{ url: 'https://mcp.example.com:8443/mcp' }, 'non-compliant'],
    [command('./start.sh'), 'undecided'],
    [command('node server.js'), 'undecided'],
  ])('%j is %s', async (entry, status) => {
    const result = await scanEntry('8.1', entry, { allowlist: 'list' }, { list: allowlist });
    expect(result.statuses('8.1')).toMatchObject({
      'entries-complete': 'compliant',
      'inventory-listed': status,
      enforced: 'undecided',
    });
  });

  test.each([
    [`a npm:a ^1.0.0 ${DIGEST}`, 'non-compliant'],
    ['a npm:a 1.0.0', 'non-compliant'],
    ['a https://*.example.com', 'non-compliant'],
    [`a npm:a \${VERSION} ${DIGEST}`, 'undecided'],
    ['servers:\n  - a', 'undecided'],
  ])('the entry %j is %s', async (list, status) => {
    expect(
      (await scanEntry('8.1', command('npx a'), { allowlist: 'list' }, { list })).assertion('8.1/entries-complete')
        .status,
    ).toBe(status);
  });

  test.each([
    [
      { allowedMcpServers: [{ serverUrl: 'https://mcp.example.com/*' }], allowManagedMcpServersOnly: true },
      'compliant',
    ],
    [{ allowedMcpServers: [{ serverUrl: 'https://mcp.example.com/*' }] }, 'undecided'],
    [{ allowedMcpServers: [{ serverUrl: 'https://*.example.com/*' }] }, 'non-compliant'],
    [{ allowedMcpServers: [{ serverName: 'notes' }] }, 'non-compliant'],
  ])('the managed policy %j is %s', async (policy, status) => {
    const result = await scanEntry(
      '8.1',
      command('npx a'),
      { clientConfig: ['.mcp.json', 'managed-settings.json'] },
      { 'managed-settings.json': policy },
    );
    expect(result.assertion('8.1/enforced').status).toBe(status);
  });

  test.each([
    ['a@1.0.0', 'compliant'],
    ['a@latest', 'undecided'],
  ])('a managed rule for %s, beside the allowlist', async (spec, status) => {
    const policy = { allowedMcpServers: [{ serverCommand: ['npx', spec] }], allowManagedMcpServersOnly: true };
    const settings = { clientConfig: ['.mcp.json', 'managed-settings.json'], allowlist: 'list' };
    const files = { 'managed-settings.json': policy, list: `a npm:a 1.0.0 ${DIGEST}` };
    expect((await scanEntry('8.1', command('npx a@1.0.0'), settings, files)).assertion('8.1/enforced').status).toBe(
      status,
    );
  });

  test('an allowed launcher does not speak for the server that it starts', async () => {
    const list = `cli npm:@smithery/cli 1.0.0 ${DIGEST}`;
    const result = await scanEntry('8.1', command('npx @smithery/cli@1.0.0 run exa'), { allowlist: 'list' }, { list });
    expect(result.assertion('8.1/inventory-listed').status).toBe('undecided');
  });

  const extraPrompt = () => ({ register: (server) => server.registerPrompt('extra', {}, () => ({ messages: [] })) });

  test.each([
    ['as recorded', [], 'compliant'],
    ['with one more prompt', [extraPrompt], 'non-compliant'],
  ])('the surface of a third-party server %s', async (_, parts, status) => {
    const result = await scanReference({ inputs: { settings: { declare: { firstParty: 'other' } } }, parts }, [
      '--check',
      '8.1',
    ]);
    expect(result.assertion('8.1/surface-approved').status).toBe(status);
  });

  test("the operator's own server is out of scope", async () => {
    const result = await scanEntry('8', command('npx @example/notes'), { declare: { firstParty: '@example/notes' } });
    expect(result.report.summary['not-applicable']).toBe(3);
  });
});

describe('8.2', () => {
  test.each([
    ['npx notes', {}, 'non-compliant'],
    ['uvx notes>=1', {}, 'non-compliant'],
    [`docker run ${IMAGE}:1.4.2`, {}, 'non-compliant'],
    [`docker run ${IMAGE}@sha256:${sha256('other')}`, {}, 'non-compliant'],
    [`docker run other.example/notes@sha256:${DIGEST}`, {}, 'non-compliant'],
    [`docker run ${IMAGE}@sha256:${DIGEST}`, {}, 'compliant'],
    [`docker run ${IMAGE}@sha256:${DIGEST} npx -y notes`, {}, 'non-compliant'],
    [`docker run -v /srv/patched:/app ${IMAGE}@sha256:${DIGEST} node /app/index.js`, {}, 'undecided'],
    [`docker run -v /srv/data:/data ${IMAGE}@sha256:${DIGEST} /data`, {}, 'compliant'],
    [`docker run -v /srv/bin:/x ${IMAGE}@sha256:${DIGEST} sh /x/start.sh`, {}, 'undecided'],
    [`docker run ${IMAGE}@sha256:${DIGEST} sh /app/start.sh`, {}, 'compliant'],
    ['npx notes@1.4.2', {}, 'non-compliant'],
    ['npx notes', { hashGate: true }, 'undecided'],
  ])('the launch %s with %j is %s', async (line, declare, status) => {
    const result = await scanEntry(
      '8.2',
      command(line),
      { approvedHashes: 'hashes', declare },
      { hashes: `${DIGEST} com.example/notes oci:${IMAGE}` },
    );
    expect(result.assertion('8.2/launch-pinned').status).toBe(status);
  });

  const scanInstall = (files: object, settings = {}) =>
    scanEntry(
      '8',
      command('node servers/notes/index.js'),
      { ...LISTS, serversDir: 'servers', name: 'notes', ...settings },
      { ...installed, ...files },
    );

  test.each([
    [{ ...command('node servers/notes/index.js'), env: { NODE_OPTIONS: '--require /opt/agent.js' } }, true],
    [command('node --import /opt/agent.js servers/notes/index.js'), true],
    [command('node -r dotenv/config servers/notes/index.js'), false],
  ])('whether %j preloads code that no hash covers', async (entry, preloads) => {
    const result = await scanEntry('8.2', entry, { ...LISTS, serversDir: 'servers', name: 'notes' }, installed);
    expect(result.assertion('8.2/launch-pinned').message.includes('preloads')).toBe(preloads);
  });

  test.each([
    ['servers/notes/a.py', '# /// script\n# dependencies = ["mcp"]\n# ///', true],
    ['--directory servers/notes a.py', '# /// script\r\n# ///', true],
    ['servers/notes/a.py', 'import mcp', false],
  ])('whether uv run %s fetches for a script with %j', async (rest, script, fetches) => {
    const files = { ...installed, 'servers/notes/a.py': script };
    const settings = { ...LISTS, serversDir: 'servers', name: 'notes' };
    const result = await scanEntry('8.2', command(`uv run ${rest}`), settings, files);
    expect(JSON.stringify(result.assertion('8.2/launch-pinned')).includes('header')).toBe(fetches);
  });

  test.each([
    ['--project servers/notes patched/a.py', true],
    ['--directory servers/notes ../../patched/a.py', true],
    ['--directory servers/notes a.py', false],
    ['--directory servers/notes src/../../../patched/a.py', true],
    ['--directory servers/notes patched/../a.py', false],
    ['--directory servers/notes --project ../../patched a.py', true],
    ['--project . --directory servers/notes a.py', false],
    ['--directory servers/notes ../../patched/run', true],
    ['--directory servers/notes --project %HOME%/patched a.py', true],
    ['--directory patched --project ../servers/notes python -m notes', true],
    ['--directory ${patched} --project ../servers/notes notes', true],
  ])('whether uv run %s starts a script outside the install', async (rest, isOutside) => {
    const settings = { ...LISTS, serversDir: 'servers', name: 'notes' };
    const result = await scanEntry('8.2', command(`uv run ${rest}`), settings, installed);
    expect(result.assertion('8.2/launch-pinned').message.includes('patched')).toBe(isOutside);
  });

  test('libraries that uv fetches beside a verified script are not pinned by its hash', async () => {
    const entry = command('uv run --with mcp --directory servers/notes index.py');
    const result = await scanEntry('8.2', entry, { ...LISTS, serversDir: 'servers', name: 'notes' }, installed);
    expect(result.assertion('8.2/launch-pinned').message).toContain('--with fetches');
  });

  test.each([
    ['mirror.example.com', 'compliant'],
    ['registry.npmjs.org', 'undecided'],
  ])("an install's own .npmrc that names %s", async (host, status) => {
    const files = {
      '.npmrc': 'registry=https://mirror.example.com/',
      'servers/notes/.npmrc': `registry=https://${host}/`,
    };
    const result = await scanInstall(files, { packageConfig: '.npmrc', mirrors: ['mirror.example.com'] });
    expect(result.assertion('8.3/npm-sources').status).toBe(status);
  });

  test('a bundle that verifies leaves only the gate and the vetting open', async () => {
    const result = await scanInstall({});
    expect(result.check('8.2').status).toBe('manual');
    expect(result.assertionsThatAre('undecided').filter((name) => name.startsWith('8.2'))).toEqual([
      '8.2/mismatch-blocks',
      '8.2/re-vetting',
    ]);
    expect([result.assertion('8.2/launch-pinned').status, result.assertion('8.1/inventory-listed').status]).toEqual([
      'compliant',
      'compliant',
    ]);
  });

  test('each server of a client answers for its own install', async () => {
    const mcpServers = { notes: command('node servers/notes/index.js'), other: command('node servers/other/index.js') };
    const files = {
      ...installed,
      '.mcp.json': { mcpServers },
      'servers/other/server.json': { name: 'com.example/other' },
    };
    const result = await scanFiles('8.2', files, { ...LISTS, clientConfig: '.mcp.json', serversDir: 'servers' });
    expect(['notes', 'other'].map((name) => result.of(name).assertion('8.2/installs-approved').status)).toEqual([
      'compliant',
      'non-compliant',
    ]);
  });

  test('a file that changed after unpacking fails', async () => {
    const result = await scanInstall({ 'servers/notes/node_modules/slug/index.js': 'changed' });
    expect(result.assertionsThatAre('non-compliant')).toEqual([
      '8.2/hashes-match',
      '8.2/installs-approved',
      '8.2/launch-pinned',
    ]);
  });

  test.each([
    ['a loose archive', { 'servers/other.mcpb': 'unknown' }],
    ['a line that cannot be read', { 'approved-hashes.txt': `${installed['approved-hashes.txt']}\nlater` }],
  ])('%s holds back the pass of the installs', async (_, files) => {
    expect((await scanInstall(files)).assertion('8.2/installs-approved').status).toBe('undecided');
  });

  test("another channel's digest approves nothing, and a neighbour's hash covers nothing", async () => {
    const files = { list: `a npm:notes 1.0.0 ${DIGEST}`, hashes: `${DIGEST} a oci:notes` };
    const image = await scanEntry('8.2', command(`docker run notes@sha256:${DIGEST}`), { allowlist: 'list' }, files);
    expect(image.assertion('8.2/launch-pinned').status).toBe('non-compliant');
    const fetched = await scanEntry('8.2', command('npx notes@1.0.0'), { approvedHashes: 'hashes' }, files);
    expect(fetched.assertion('8.2/covers-dependencies').status).toBe('undecided');
  });

  test.each([[{ firstParty: 'notes' }], [{ thirdPartyServers: false }]])(
    '%j hides no changed artifact',
    async (declare) => {
      const statusWith = async (files: object) =>
        (await scanInstall(files, { serversDir: undefined, declare })).check('8.2').status;
      expect(await statusWith({})).toBe('not-applicable');
      expect(await statusWith({ 'archive/notes-1.4.1.mcpb': 'altered' })).toBe('non-compliant');
    },
  );

  test('a second copy is hashed on its own', async () => {
    const result = await scanInstall({
      'servers/copy/package.json': installed['servers/notes/package.json'],
      'servers/copy/SHA256SUMS': 'other',
    });
    expect(result.statuses('8.2')).toMatchObject({ 'hashes-match': 'compliant', 'installs-approved': 'non-compliant' });
  });

  test('the hash of an entry file does not cover what it loads', async () => {
    const result = await scanInstall({
      'approved-hashes.txt': `${sha256(installed['servers/notes/index.js'])} com.example/notes servers/notes/index.js`,
    });
    expect(result.assertion('8.2/covers-dependencies').message).toContain('it loads "slug"');
  });

  test.each(['', `${DIGEST}  file.tgz`, `${DIGEST} com.example/notes absent.tgz`])(
    'the hashes %j decide nothing',
    async (text) => {
      expect((await scanInstall({ 'approved-hashes.txt': text })).assertion('8.2/hashes-match').status).toBe(
        'undecided',
      );
    },
  );

  test.each([
    [['index.js'], 'undecided'],
    [['server.py'], 'undecided'],
    [['server.py', 'requirements.txt', 'env/lib/site-packages/mcp-1.0.dist-info/METADATA'], 'compliant'],
    [['server.py', 'requirements.txt', 'env/lib/site-packages/httpx-1.0.dist-info/METADATA'], 'undecided'],
    [['index.js', 'node_modules/slug/index.js'], 'compliant'],
    [['server'], 'compliant'],
  ])('a bundle of %j, with a link to the interpreter, is %s', async (names, status) => {
    const folder = scratchFolder();
    for (const name of [...names, 'env/bin/activate']) mkdirSync(dirname(join(folder, name)), { recursive: true });
    for (const name of names) scratchFile(name, 'mcp', folder);
    symlinkSync(process.execPath, join(folder, 'env/bin/python3'));
    const sums = names.map((name) => `${sha256('mcp')}  ${name}\n`).join('');
    const hashes = `${sha256(sums)} notes ${scratchFile('SHA256SUMS', sums, folder)}`;
    const entry = { command: join(folder, names[0]) };
    const result = await scanEntry('8.2', entry, { approvedHashes: 'hashes' }, { hashes });
    expect(result.assertion('8.2/covers-dependencies').status).toBe(status);
  });

  test('a remote server has nothing to hash', async () => {
    expect((await scanEntry('8.2', { url: 'https://mcp.example.com' })).check('8.2').status).toBe('not-applicable');
  });
});

describe('8.3', () => {
  const [ours, theirs] = ['https://mirror.example.com/a', 'https://packages.example.org/a'];
  const secret = madeUpKey('mirror');

  test.each([
    [
      'npx a',
      { '.npmrc': `registry = "https://me:${secret}@MIRROR.example.com:8443/npm/"\r\n; registry=${theirs}` },
      'npm',
      'compliant',
    ],
    ['npx a', { '.npmrc': `registry=${theirs}`, 'project.npmrc': `registry=${ours}` }, 'npm', 'compliant'],
    ['npx a', { '.npmrc': 'registry=https://mirror.example.com.example.org/' }, 'npm', 'non-compliant'],
    ['npx a', { '.npmrc': 'fund=false' }, 'npm', 'non-compliant'],
    [`npx --registry ${theirs} a`, { '.npmrc': `registry=${ours}` }, 'npm', 'non-compliant'],
    ['npx a', { '.npmrc': 'registry=${REGISTRY}' }, 'npm', 'undecided'],
    ['npx a', {}, 'npm', 'undecided'],
    ['npx a', { '.npmrc': 'registry=ask the team' }, 'npm', 'undecided'],
    ['pipx run a', { 'pip.conf': '[global]\nindex-url = TODO' }, 'pip', 'undecided'],
    ['docker run node npx a', { '.npmrc': `registry=${ours}` }, 'npm', 'undecided'],
    ['npx a', {}, 'pip', 'not-applicable'],
    ['pipx run a', { 'pip.conf': `[global]\nindex-url = ${ours}\nfind-links = /opt/wheels` }, 'pip', 'compliant'],
    ['pipx run a', { 'pip.conf': '[global]\nno-index = true\nfind-links = file:///opt/wheels' }, 'pip', 'compliant'],
    [
      'pipx run a',
      { 'pip.conf': `[global]\nindex-url = ${ours}\nextra-index-url =\n    ${ours}\n    ${theirs}` },
      'pip',
      'non-compliant',
    ],
    [
      'pipx run a',
      { 'pip.conf': `[install]\nindex_url = ${theirs}\n[global]\nindex-url = ${ours}` },
      'pip',
      'non-compliant',
    ],
    ['uvx a', { 'pip.conf': `[global]\nindex-url = ${ours}` }, 'other', 'undecided'],
    ['uvx a', { 'uv.toml': `[[index]]\nurl = "${ours}"\ndefault = true` }, 'other', 'compliant'],
    ['uvx a', { 'uv.toml': `[[index]]\nurl = "${ours}"` }, 'other', 'non-compliant'],
    [
      'dnx a',
      { 'NuGet.Config': `<packageSources><clear /><add key="a" value="${ours}" /></packageSources>` },
      'other',
      'compliant',
    ],
    [
      'dnx a',
      { 'NuGet.Config': `<packageSources><!-- <clear /> --><add key="a" value="${ours}" /></packageSources>` },
      'other',
      'non-compliant',
    ],
    [
      'dnx a',
      {
        'NuGet.Config': `<packageSources><clear /><add key="a" value="${ours}" /><add key="b" value="${theirs}" /></packageSources><disabledPackageSources><add key="b" value="true" /></disabledPackageSources>`,
      },
      'other',
      'compliant',
    ],
    ['docker run --entrypoint npx node a', { '.npmrc': `registry=${ours}` }, 'npm', 'undecided'],
    ['npx --userconfig /other/npmrc a', { '.npmrc': `registry=${ours}` }, 'npm', 'undecided'],
    ['npx a', { '.npmrc': `registry=${ours}\r@a:registry=${theirs}\r` }, 'npm', 'non-compliant'],
    [
      'pipx run a',
      { 'site-pip.conf': `[install]\nindex-url = ${theirs}`, 'pip.conf': `[global]\nindex-url = ${ours}` },
      'pip',
      'non-compliant',
    ],
    [
      `pipx run --pip-args=--index-url=${theirs} a`,
      { 'pip.conf': `[global]\nindex-url = ${ours}` },
      'pip',
      'non-compliant',
    ],
    ['uvx --no-config a', { 'uv.toml': `index-url = "${ours}"` }, 'other', 'undecided'],
    ['uvx --with-requirements more.txt a', { 'uv.toml': `index-url = "${ours}"` }, 'other', 'undecided'],
    ['uvx --with git+https://git.example.org/b a', { 'uv.toml': `index-url = "${ours}"` }, 'other', 'non-compliant'],
    ['uvx a', { 'uv.toml': `index = [{ url = "${ours}", default = true }]` }, 'other', 'compliant'],
    [
      'uvx a',
      {
        'system-uv.toml': `extra-index-url = ["${theirs}"]`,
        'uv.toml': `index-url = "${ours}"\nextra-index-url = ["${ours}"]`,
      },
      'other',
      'non-compliant',
    ],
    ['uvx a', { 'pyproject.toml': `[tool.uv]\nindex-url = "${ours}"` }, 'other', 'undecided'],
    ['uv run a.py', { 'pyproject.toml': `[tool.uv]\nindex-url = "${ours}"` }, 'other', 'compliant'],
    [
      'dnx a',
      {
        'user/NuGet.Config': `<packageSources><add key="a" value="${theirs}" /></packageSources>`,
        'NuGet.Config': `<packageSources><clear /><add key="a" value="${ours}" /></packageSources>`,
      },
      'other',
      'compliant',
    ],
    [`docker run ${IMAGE}`, {}, 'other', 'compliant'],
    ['docker run mcp/notes', {}, 'other', 'non-compliant'],
    ['uvx --from git+https://git.example.org/a/b a', {}, 'other', 'non-compliant'],
  ])('%s with %j: %s-sources is %s', async (line, files, channel, status) => {
    const result = await scanEntry(
      '8.3',
      command(line),
      { mirrors: 'Mirror.example.com', packageConfig: Object.keys(files) },
      files,
    );
    expect(result.assertion(`8.3/${channel}-sources`).status).toBe(status);
    expect(result.stdout).not.toContain(secret);
  });

  test.each([
    ['mirror.example.com', 'manual'],
    ['registry.npmjs.org', 'non-compliant'],
  ])('with only an .npmrc that names the listed mirror %s, the check is %s', async (mirrors, status) => {
    const files = { '.npmrc': `registry=https://${mirrors}/` };
    const result = await scanEntry('8.3', command('npx a'), { mirrors, packageConfig: '.npmrc' }, files);
    expect(result.check('8.3').status).toBe(status);
  });

  test('a public host that is listed as a mirror passes nothing', async () => {
    const result = await scanEntry('8.3', command('docker run ghcr.io/example/notes'), { mirrors: 'ghcr.io' });
    expect(result.assertion('8.3/other-sources').status).toBe('undecided');
  });

  test("the entry's variables override the files", async () => {
    const entry = command('npx a', { env: { NPM_CONFIG_REGISTRY: theirs } });
    const result = await scanEntry(
      '8.3',
      entry,
      { mirrors: ours, packageConfig: '.npmrc' },
      { '.npmrc': `registry=${ours}` },
    );
    expect(result.assertion('8.3/npm-sources').message).toContain('packages.example.org');
  });

  test.each([
    [['mcp.example.com'], 'compliant'],
    [[], 'undecided'],
  ])('an approved remote with the gateways %j is %s', async (gateways, status) => {
    const result = await scanEntry(
      '8.3',
      { url: 'https://mcp.example.com/a' },
      { allowlist: 'list', gateways },
      { list: 'a https://mcp.example.com' },
    );
    expect(result.assertion('8.3/remotes-routed').status).toBe(status);
    expect(result.check('8.3').status).toBe(status === 'compliant' ? status : 'manual');
  });
});

test.each([
  ['mirror.example.com/data:1', 'compliant'],
  ['ghcr.io/other/data:1', 'non-compliant'],
])('8.3 judges the mounted image %s', async (reference, status) => {
  const image = 'mirror.example.com/a:1';
  const spec = {
    containers: [{ name: 'a', image, volumeMounts: [{ name: 'data', mountPath: '/data' }] }],
    volumes: [{ name: 'data', image: { reference } }],
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec };
  const compose = { services: { a: { image, volumes: [{ type: 'image', source: reference, target: '/data' }] } } };
  for (const manifest of [pod, compose]) {
    const result = await scanFiles(
      '8.3',
      { 'a.yaml': manifest },
      { manifest: 'a.yaml', mirrors: ['mirror.example.com'] },
    );
    expect(result.assertion('8.3/other-sources').status).toBe(status);
  }
});

test("a sign-off and a pinned launch cover the init container's image", async () => {
  const withInit = (image: string) => {
    const spec = {
      containers: [{ name: 'a', image: `mirror.example.com/a@sha256:${DIGEST}` }],
      initContainers: [{ name: 'b', image }],
    };
    const files = { 'pod.yaml': { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec } };
    return scanFiles(
      '8.2',
      { ...files, list: `a oci:mirror.example.com/a 1 ${DIGEST}\nb oci:b 1 ${DIGEST}` },
      { manifest: 'pod.yaml', allowlist: 'list' },
    );
  };
  const [pinned, loose] = [await withInit(`b@sha256:${DIGEST}`), await withInit('b:latest')];
  expect([pinned, loose].map((it) => it.assertion('8.2/launch-pinned').status)).toEqual(['compliant', 'undecided']);
  expect(pinned.assertion('8.2/re-vetting').digest).not.toBe(loose.assertion('8.2/re-vetting').digest);
});

test.each([
  ['node /app/index.js', '/app', 'undecided'],
  ['node index.js', '/app', 'undecided'],
  ['node /app/index.js', '/data', 'compliant'],
  ['/data', '/data', 'compliant'],
  ['npm install notes', '/data', 'non-compliant'],
  ['pip install notes', '/data', 'non-compliant'],
  ['curl -O https://example.com/notes.mcpb', '/data', 'undecided'],
  ['curl -o /app/notes.js http://files/notes.js', '/data', 'undecided'],
  ['curl -fso /dev/null http://db:8080', '/data', 'compliant'],
  ['wget -qO- http://db:8080', '/data', 'compliant'],
  ['node --require /agent/hook.js index.js', '/agent', 'undecided'],
  ['node --require /agent/hook.js index.js', '/data', 'compliant'],
  ['wget --spider http://db:8080', '/data', 'compliant'],
])('an approved image that runs %s beside a mount at %s', async (line, mountPath, status) => {
  const image = `${IMAGE}@sha256:${DIGEST}`;
  const container = { name: 'a', image, args: line.split(' '), workingDir: '/app' };
  const spec = { containers: [{ ...container, volumeMounts: [{ name: 'v', mountPath }] }], volumes: [{ name: 'v' }] };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec };
  const compose = { services: { a: { image, command: line, working_dir: '/app', volumes: [`./v:${mountPath}:ro`] } } };
  for (const manifest of [pod, compose]) {
    const files = { 'a.yaml': manifest, list: `a oci:${IMAGE} 1 ${DIGEST}` };
    const result = await scanFiles('8.2', files, { manifest: 'a.yaml', allowlist: 'list' });
    expect(result.assertion('8.2/launch-pinned').status).toBe(status);
  }
});

test('npm-sources applies to what an init container fetches', async () => {
  const env = [{ name: 'NPM_CONFIG_REGISTRY', value: 'https://other.example.com' }];
  const spec = {
    containers: [{ name: 'a', image: IMAGE }],
    initContainers: [{ name: 'b', image: IMAGE, command: ['npx', 'notes@1.0.0'], env }],
  };
  const files = { 'pod.yaml': { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec } };
  const result = await scanFiles('8.3', files, { manifest: 'pod.yaml', mirrors: ['mirror.example.com'] });
  expect(result.assertion('8.3/npm-sources').status).toBe('non-compliant');
});

test.each([
  ['approved', 'compliant'],
  ['revoked', 'non-compliant'],
  ['revoked 2026-11-03', 'non-compliant'],
  ['not approved', 'non-compliant'],
  ['replaces the revoked one', 'compliant'],
])('an allowlist entry with the column %j', async (remark, status) => {
  const list = `a,npm:a,1.0.0,${DIGEST},${remark},ops\nb,npm:b,1.0.0,${DIGEST}`;
  const result = await scanEntry('8.1', command('npx a@1.0.0'), { allowlist: 'list' }, { list });
  expect(result.assertion('8.1/inventory-listed').status).toBe(status);
});

test('public-blocked goes by the egress policy', async () => {
  const under = async (egress: object[], declare = {}) => {
    const spec = { containers: [{ name: 'a', image: 'mirror.example.com/a:1' }] };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec };
    const rules = { podSelector: {}, policyTypes: ['Egress'], egress };
    const policy = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'a' }, spec: rules };
    const files = { 'a.yaml': { apiVersion: 'v1', kind: 'List', items: [pod, policy] } };
    return (await scanFiles('8.3', files, { manifest: 'a.yaml', declare })).assertion('8.3/public-blocked');
  };
  const to = (cidr: string) => [{ to: [{ ipBlock: { cidr } }] }];
  expect((await under(to('0.0.0.0/0'))).status).toBe('non-compliant');
  expect((await under(to('0.0.0.0/0'), { egressFirewall: true })).status).toBe('undecided');
  expect((await under(to('198.51.100.0/24'))).digest).not.toBe((await under([])).digest);
});

test("8.3 judges the image of the server's init container", async () => {
  const spec = {
    containers: [{ name: 'a', image: 'mirror.example.com/a:1' }],
    initContainers: [{ name: 'b', image: 'busybox:1' }],
  };
  const files = { 'pod.yaml': { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec } };
  const result = await scanFiles('8.3', files, { manifest: 'pod.yaml', mirrors: ['mirror.example.com'] });
  expect(result.assertion('8.3/other-sources').status).toBe('non-compliant');
});

test.each([
  [{}, 'compliant'],
  [{ 'servers/a/dist/index.js': '' }, 'undecided'],
])('an approved archive beside %j', async (unpacked, status) => {
  const files = {
    'servers/a/server.json': { name: 'a' },
    'servers/a/a.tgz': 'x',
    hashes: `${sha256('x')} a servers/a/a.tgz`,
    ...unpacked,
  };
  const result = await scanFiles('8.2', files, { serversDir: 'servers', approvedHashes: 'hashes' });
  expect(result.assertion('8.2/installs-approved').status).toBe(status);
});

test.each([
  ['b', 'compliant'],
  ['hoisted', 'undecided'],
])('a bundle with a package that depends on %s', async (name, status) => {
  const bundled = {
    'index.js': '',
    'node_modules/a/package.json': JSON.stringify({ dependencies: { [name]: '1' } }),
    'node_modules/b/index.js': '',
  };
  const sums = Object.entries(bundled)
    .map(([path, text]) => `${sha256(text)}  ${path}\n`)
    .join('');
  const folder = folderWith({ ...bundled, SHA256SUMS: sums });
  const hashes = `${sha256(sums)} notes ${join(folder, 'SHA256SUMS')}`;
  const result = await scanEntry('8.2', command(`node ${folder}/index.js`), { approvedHashes: 'hashes' }, { hashes });
  expect(result.assertion('8.2/covers-dependencies').status).toBe(status);
});

test.each([
  [{ onMismatch: 'block' }, 'compliant'],
  [{ onMismatch: 'warn' }, 'undecided'],
  [{ onHashMismatch: 'log' }, 'undecided'],
  [{ mode: 'monitor' }, 'undecided'],
  [{ allowUnknown: true }, 'undecided'],
  [{ failOpen: true }, 'undecided'],
  [{ failOnMismatch: false }, 'undecided'],
  [{ failOnMismatch: true }, 'compliant'],
  [{ blockUnknown: false }, 'undecided'],
  [{ allowOnlyListed: true }, 'compliant'],
  [{ continueOnError: true }, 'undecided'],
  [{ allowUnknown: false }, 'compliant'],
])('a hash gate that is enabled beside %j', async (more, status) => {
  const settings = { config: 'a.json', map: { config: { hashEnforced: '.gate.enabled' } } };
  const result = await scanFiles('8.2', { 'a.json': { gate: { enabled: true, ...more } } }, settings);
  expect(result.assertion('8.2/mismatch-blocks').status).toBe(status);
});

test.each([
  ['LOG_LEVEL=info', 'compliant'],
  ['NPM_CONFIG_REGISTRY="https://registry.npmjs.org/"', 'non-compliant'],
  [undefined, 'undecided'],
])("a mirror in .npmrc, beside the client's env file with %s, is %s", async (text, status) => {
  const files = {
    '.npmrc': 'registry=https://mirror.example.com/npm/',
    ...(text && { '.env': text }),
  };
  const entry = command('npx a', { envFile: '${workspaceFolder}/.env' });
  const result = await scanEntry('8.3', entry, { packageConfig: '.npmrc', mirrors: 'mirror.example.com' }, files);
  expect(result.assertion('8.3/npm-sources').status).toBe(status);
});

test.each([
  [{}, { 'notes.md': '' }, 'compliant'],
  [{}, { 'lib/tools.rb': '' }, 'non-compliant'],
  [{}, { 'lib/checksums.groovy': '' }, 'undecided'],
  [{ 'pyproject.toml': '[project' }, {}, 'undecided'],
  [{ 'pyproject.toml': '[tool.poetry.dependencies]\npython = "^3"\npip = "*"' }, {}, 'compliant'],
  [{ 'pyproject.toml': '[tool.poetry.dependencies]\npip = "*"\nmcp = "*"' }, {}, 'undecided'],
  [{ 'package.json': '{"peerDependencies":{"sdk":"1"}}' }, {}, 'undecided'],
  [{ 'pyproject.toml': '[project]\ndependencies = ["pip[x]>=1"]' }, {}, 'compliant'],
  [{ 'pyproject.toml': '[project]\ndependencies = [\n"pip[x]",\n"mcp>=1"]' }, {}, 'undecided'],
])('a bundle that also lists %j, and leaves out %j, is %s', async (more, leftOut, status) => {
  const listed = { server: '', 'site-packages/pip-1.dist-info/METADATA': '', ...more };
  const sums = Object.entries(listed)
    .map(([name, text]) => `${sha256(text)}  ${name}\n`)
    .join('');
  const inFolder = Object.entries({ ...listed, ...leftOut, SHA256SUMS: sums }).map(([name, text]) => [
    `a/${name}`,
    text,
  ]);
  const files = { ...Object.fromEntries(inFolder), hashes: `${sha256(sums)} notes a/SHA256SUMS` };
  const result = await scanEntry('8.2', command('./a/server'), { approvedHashes: 'hashes' }, files);
  expect(result.assertion('8.2/covers-dependencies').status).toBe(status);
});

test.each([
  ['pip install -U notes && exec notes', 'non-compliant'],
  ['cd /app && npx -y notes', 'non-compliant'],
  ['cd /app && exec notes', 'compliant'],
])('an approved image whose shell runs %j is %s', async (line, status) => {
  const entry = { command: 'docker', args: ['run', '--entrypoint', 'sh', `${IMAGE}@sha256:${DIGEST}`, '-c', line] };
  const hashes = `${DIGEST} com.example/notes oci:${IMAGE}`;
  const result = await scanEntry('8.2', entry, { approvedHashes: 'hashes' }, { hashes });
  expect(result.assertion('8.2/launch-pinned').status).toBe(status);
});

test.each([
  [`${IMAGE}@sha256:${DIGEST}`, 'compliant'],
  [`other.example/plugins@sha256:${sha256('other')}`, 'undecided'],
  ['other.example/plugins:latest', 'undecided'],
])('an approved image after an init container of %s is %s', async (image, status) => {
  const spec = {
    containers: [{ name: 'a', image: `${IMAGE}@sha256:${DIGEST}` }],
    initContainers: [{ name: 'b', image }],
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec };
  const files = { 'pod.yaml': pod, hashes: `${DIGEST} com.example/notes oci:${IMAGE}` };
  const result = await scanFiles('8.2', files, { manifest: 'pod.yaml', approvedHashes: 'hashes' });
  expect(result.statuses('8.2')).toMatchObject({ 'launch-pinned': status, 'covers-dependencies': status });
});
