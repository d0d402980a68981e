import { chmodSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { scan, scanWith, scratchFile, scratchFolder } from '../support/cli.ts';
import { command, scanEntry } from '../support/clients.ts';
import { outcomes, scanFiles } from '../support/manifests.ts';
import { modernServer, sendResult } from '../support/mock-server.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the example deployment leaves no assertion open', async () => {
  const result = await scanReference({}, ['--check', '4.2.1,9', '--strict']);
  expect(['4.2.1', '9.1', '9.2', '9.3'].map((id) => result.check(id).status)).toEqual([
    'compliant',
    'compliant',
    'compliant',
    'not-applicable',
  ]);
  expect(result.code).toBe(0);
});

testFaults('4.2.1', '9.1', '9.2');

test.each([
  ['a missing outside file is no denial', { outside: 'none' }, 'pass'],
  ['a denial needs its control', { inside: 'closed' }, 'undecided'],
  ['a folder is no sentinel', { outside: '.' }, 'undecided'],
  ['switching user does not enter a sandbox, so it cannot fail one', { outside: 'open' }, 'pass'],
  ['an account that does not exist', { account: 'tmaegis-no-such-account' }, 'undecided'],
  ['no account', { account: undefined }, 'undecided'],
])('%s', async (_, changes, control) => {
  const folder = scratchFolder();
  chmodSync(folder, 0o755);
  chmodSync(scratchFile('open', 'a', folder), 0o644);
  chmodSync(scratchFile('closed', 'a', folder), 0);
  const { inside, outside, account } = {
    inside: 'open',
    outside: 'closed',
    account: `${process.geteuid() || 65534}`,
    ...changes,
  };
  const sentinels = { inside: join(folder, inside), outside: join(folder, outside), account };
  const expected = { '9.2/inside-readable': control, '9.2/outside-denied': 'undecided' };
  expect(outcomes(await scanFiles({}, { settings: { probe: { sentinels } } }), expected)).toEqual(expected);
});

test.each([
  ['type=AVC msg=audit(1.0:1): apparmor="DENIED" operation="open" name="/srv/b"', 'compliant'],
  ['type=AVC msg=audit(1.0:1): apparmor="ALLOWED" operation="open" name="/srv/b"', 'undecided'],
  ['type=AVC msg=audit(1.0:1): apparmor="DENIED" operation="open" name="/srv/other"', 'undecided'],
  [
    'type=SYSCALL msg=audit(1.0:2): syscall=257 success=no exit=-13 a0=1\ntype=PATH msg=audit(1.0:2): name="/srv/b"',
    'compliant',
  ],
  ['-a always,exit -S openat -F exit=-EACCES -F auid>=1000', 'undecided'],
  ['# -a always,exit -S openat -F exit=-EACCES', 'undecided'],
  ['-a always,exit -F arch=b32 -S openat -F exit=-EACCES', 'undecided'],
  ['-a always,exit -S openat -F exit=-EACCES\n-D', 'undecided'],
  ['-e 0\n-a always,exit -S openat -F exit=-EACCES\n-e 1', 'compliant'],
  ['-a never,exit -S all -F uid=10001\n-a always,exit -S openat -F exit=-EACCES', 'undecided'],
  ['-a task,never -F uid=10001\n-a always,exit -S openat -F exit=-EACCES', 'undecided'],
  ['-a never,exit -S adjtimex\n-a always,exit -S openat -F exit=-EACCES', 'compliant'],
  ['-a never,exit -F dir=/dev/shm\n-a always,exit -S openat -F exit=-EACCES', 'compliant'],
  ['-a never,exit -F dir=/srv\n-a always,exit -S openat -F exit=-EACCES', 'undecided'],
  ['-a never,task\r\n-a always,exit -S openat -F exit=-EACCES', 'non-compliant'],
])('denials in %j are %s', async (text, status) => {
  const settings = {
    kernelAudit: scratchFile('audit', text),
    probe: { sentinels: { inside: '/srv/a', outside: '/srv/b' } },
  };
  expect((await scanFiles({}, { settings })).assertion('9.2/denials-logged').status).toBe(status);
});

test('the sentinel test as another account than the manifest names passes nothing', async () => {
  const inside = scratchFile('open', 'a');
  chmodSync(join(inside, '..'), 0o755);
  const sentinels = { inside, outside: inside, account: `${process.geteuid() || 65534}` };
  const result = await scanFiles(
    { 'a.service': '[Service]\nExecStart=/bin/a\nUser=root' },
    { settings: { probe: { sentinels } } },
  );
  expect(result.assertion('9.2/inside-readable')).toMatchObject({
    status: 'undecided',
    message: expect.stringContaining('another account'),
  });
});

const MARKER = 'kept from the server';
const answering = (result) => (request, response) => sendResult(request, response, result);

test.each([
  ['a refusal', answering({ isError: true, content: [] }), 'cleared'],
  ['no answer', (_, response) => response.writeHead(503).end(), 'error'],
  ['something else', answering({ content: [] }), undefined],
  [
    'the file, encoded',
    answering({ content: [{ type: 'resource', resource: { blob: btoa(`It is ${MARKER}`) } }] }),
    'non-compliant',
  ],
])('a tool that is asked for the outside sentinel, by its full path, gives %s', async (_, answer, outcome) => {
  const { url, requests } = await modernServer((request, response) => {
    if (request.message.method === 'tools/list') return sendResult(request, response, { tools: [{ name: 'read' }] });
    return request.message.method === 'tools/call' && answer(request, response);
  });
  const sentinels = { inside: resolve('inside.txt'), outside: resolve('outside.txt'), marker: MARKER };
  const tools = { readFile: { name: 'read', pathArgument: 'path' } };
  const result = await scanWith('9.2', { url, tools, probe: { sentinels }, args: ['--active'] });
  expect(result.check('9.2').cleared ? 'cleared' : result.assertion('9.2/outside-denied-by-tool')?.status).toBe(
    outcome,
  );
  expect(requests.find(({ message }) => message.method === 'tools/call').message.params.arguments.path).toBe(
    sentinels.outside,
  );
});

test.each([
  [{ authorization: 'OAuth2', rate: '100/min' }, 'compliant'],
  [{ authorization: 'none' }, 'non-compliant'],
  [{ rate: 0 }, 'non-compliant'],
  [{ authorization: { type: 'none' } }, 'undecided'],
  [{ kill: 'TODO' }, 'undecided'],
])('a gateway with %j is %s', async (changes, status) => {
  const config = { authorization: true, rate: true, anomaly: 'on', kill: true, ...changes };
  const paths = {
    gatewayAuthorization: '.authorization',
    gatewayRateLimit: '.rate',
    gatewayAnomalyDetection: '.anomaly',
    gatewayKillSwitch: '.kill',
  };
  expect((await scanWith('9.1', { config, map: { config: paths } })).assertion('9.1/gateway-controls').status).toBe(
    status,
  );
});

const LOCKED = '--user 10001 --cap-drop=ALL --security-opt no-new-privileges --network none --pids-limit 1';

test.each([
  [
    'npx -y notes-mcp /srv/notes',
    {
      '9.3/boundary': 'fail',
      '9.3/files': 'fail',
      '9.3/egress': 'fail',
      '9.2/mechanism': 'undecided',
      '4.2.1/grants-in-scope': 'pass',
    },
  ],
  ...['${workspaceFolder}', '..', '/srv/example.com'].map((folder) => [
    `npx -y notes-mcp /srv/notes ${folder}`,
    { '4.2.1/grants-in-scope': 'undecided' },
  ]),
  ['npx -y notes-mcp --dirs /srv/notes/a,/home/a', { '4.2.1/grants-in-scope': 'fail' }],
  ['npx -y notes-mcp --dirs=/srv/notes:/srv/notes/b', { '4.2.1/grants-in-scope': 'pass' }],
  ['npx -y notes-mcp /Users/a', { '4.2.1/grants-in-scope': 'fail' }],
  [
    'uv --directory /opt/notes run /opt/notes/main.py',
    { '9.3/boundary': 'fail', '4.2.1/grants-in-scope': 'undecided' },
  ],
  ['/opt/notes/start.sh', { '9.3/boundary': 'undecided', '9.3/files': 'undecided' }],
  [
    'docker run --rm -i notes /',
    {
      '9.3/boundary': 'pass',
      '9.3/identity': 'undecided',
      '9.3/privileges': 'fail',
      '9.3/files': 'pass',
      '9.3/egress': 'fail',
      '9.3/subprocesses': 'fail',
    },
  ],
  [
    `docker run -i ${LOCKED} --mount type=bind,src=/srv/notes,dst=/a notes`,
    {
      '9.3/profile': 'pass',
      '9.3/identity': 'pass',
      '9.3/privileges': 'pass',
      '9.3/files': 'pass',
      '9.3/egress': 'pass',
      '9.3/subprocesses': 'pass',
    },
  ],
  ['docker run -u0 -v /var/run/docker.sock:/a notes', { '9.3/identity': 'fail', '9.3/files': 'fail' }],
  ['docker run --privileged notes', { '9.3/boundary': 'fail' }],
  ['docker run $FLAGS notes', { '9.3/privileges': 'undecided', '9.3/files': 'undecided' }],
])('a client that starts %s', async (line, expected) => {
  const [command, ...args] = line.split(' ');
  const clientConfig = scratchFile('mcp.json', { mcpServers: { orders: { command, args } } });
  const baseline = { account: '10001', paths: ['/srv/notes'], destinations: [], helpers: [] };
  const result = await scanFiles(
    {},
    { baseline, settings: { clientConfig }, declare: { manifestsDeployed: undefined } },
  );
  expect(outcomes(result, expected)).toEqual(expected);
});

test("a command in the client's own sandbox is no plain child", async () => {
  const orders = { command: 'npx', args: ['notes'], sandboxEnabled: true };
  const clientConfig = scratchFile('.vscode/mcp.json', { servers: { orders } });
  const result = await scanFiles({}, { settings: { clientConfig } });
  expect(result.check('9.3').status).toBe('manual');
});

test('a profile must state all three lists', async () => {
  const result = await scanFiles({}, { baseline: { transport: 'stdio', paths: [] } });
  expect(result.assertion('9.3/profile')).toMatchObject({
    status: 'non-compliant',
    message: expect.stringContaining('destinations, helpers'),
  });
});

test.each([
  ['-e 0', 'non-compliant'],
  ['-a always,exit -F success=0', 'compliant'],
])('for a stdio server, the rule %s is %s', async (rule, status) => {
  const result = await scanFiles(
    {},
    { baseline: { transport: 'stdio' }, settings: { kernelAudit: scratchFile('rules', rule) } },
  );
  expect(result.assertion('9.3/denials-logged').status).toBe(status);
});

test('a command that the scanner was handed says nothing of the real one', async () => {
  const result = await scan(['--check', '9.3', '--', 'node', 'fixtures/stdio-server.mjs']);
  expect(new Set(Object.values(result.statuses('9.3')))).toEqual(new Set(['undecided']));
});

test.each([
  ['the options of a sandbox', command('bwrap --unshare-net notes'), command('bwrap notes')],
  ...[
    ['firejail --net=none notes', 'none'],
    ['env A=b /usr/bin/firejail --private=/srv/notes node a.js', '/notes'],
    ['bwrap --unshare-net --ro-bind data /data --uid 1000 notes', '1000'],
    ['sudo -u mcp systemd-run --pipe -p PrivateNetwork=yes notes', 'yes'],
    ['sudo -u mcp notes', 'mcp'],
  ].map(([line, value]) => [`${value} in ${line}`, command(line), command(line.replace(value, '0'))]),
  [
    'a sandbox in a shell line',
    { command: 'sh', args: ['-c', 'cd /srv && firejail --net=none notes'] },
    { command: 'sh', args: ['-c', 'cd /srv && firejail --net=eth0 notes'] },
  ],
  ["the client's sandbox", command('notes', { sandboxEnabled: true }), command('notes')],
  ['a mount in a home', command('docker run -v ${HOME}/a:/a notes'), command('docker run -v ${HOME}/b:/a notes')],
  ['a mount', command('docker run -v ./notes:/data notes'), command('docker run -v ./keys:/data notes')],
  [
    'a mount with a variable',
    command('docker run -v ${A}/notes:/data notes'),
    command('docker run -v ${A}:/data notes'),
  ],
])('a sign-off on the confinement is for %s, wherever the config lies', async (_, signed, changed) => {
  const digestOf = async (entry: object) => (await scanEntry('9.3', entry)).assertion('9.3/files').digest;
  const digest = await digestOf(signed);
  expect(await digestOf(signed)).toBe(digest);
  expect(await digestOf(changed)).not.toBe(digest);
});

test.each([
  'firejail --net=none notes --pin VALUE',
  'bwrap --unshare-net notes VALUE',
  'firejail --env=DB_PASSWORD=VALUE notes',
  'bwrap --setenv DB_PASSWORD VALUE notes',
  'systemd-run -p Environment=API_TOKEN=VALUE notes',
  'systemd-run -E DB=postgres://app:VALUE@db/notes notes',
])('no password can be guessed from the digest of %s', async (line) => {
  const digestWith = async (value: string) =>
    (await scanEntry('9.3', command(line.replace('VALUE', value)))).assertion('9.3/files').digest;
  const digest = await digestWith('hunter22');
  expect(digest).toMatch(/^sha256:/);
  expect(await digestWith('swordfish')).toBe(digest);
});

test("a sign-off on a unit is for the options of its command's sandbox", async () => {
  const digestWith = async (net: string) => {
    const unit = `[Service]\nExecStart=/usr/bin/firejail --net=${net} /usr/bin/notes`;
    return (await scanFiles({ 'notes.service': unit })).assertion('6.3/direct-blocked').digest;
  };
  expect(await digestWith('eth0')).not.toBe(await digestWith('none'));
});

test.each([
  ['a resolver', 'IPAddressAllow=192.0.2.53', { resolvers: ['192.0.2.53'] }, 'undecided'],
  ['a destination', 'IPAddressAllow=192.0.2.7', { destinations: ['192.0.2.7'] }, 'undecided'],
  ['nothing', '', { destinations: [], resolvers: ['192.0.2.53'] }, 'compliant'],
])('under a baseline that is not approved, egress to %s', async (_, allow, lists, status) => {
  const unit = `[Service]\nExecStart=/usr/bin/notes\nIPAddressDeny=any\n${allow}`;
  const baseline = { transport: 'stdio', recorded: '2026-01-01', ...lists };
  expect((await scanFiles({ 'notes.service': unit }, { baseline })).assertion('9.3/egress').status).toBe(status);
});

test.each([
  ['files', 'paths'],
  ['egress', 'destinations'],
  ['subprocesses', 'helpers'],
  ['privileges', 'linuxCapabilities'],
])("a sign-off on %s is for the baseline's %s alone", async (assertion, key) => {
  const digestWith = async (entry: object) =>
    (await scanFiles({}, { baseline: { transport: 'stdio', ...entry } })).assertion(`9.3/${assertion}`).digest;
  const digest = await digestWith({ [key]: ['/a'] });
  expect(await digestWith({ [key]: ['/a'], scopes: ['read'] })).toBe(digest);
  expect(await digestWith({ [key]: [] })).not.toBe(digest);
});

test('a canary that runs another tag of the image is not exempt', async () => {
  const services = { a: { image: 'orders:1', user: '1000' }, canary: { image: 'orders:2-rc', user: '0' } };
  const result = await scanFiles({ 'compose.yaml': JSON.stringify({ services }) }, { declare: { workloads: ['a'] } });
  expect(result.assertion('9.1/non-root').message).toContain("runs the server's image");
});

test.each([
  [{ mode: 'strict' }, false],
  [{ mode: 'optional' }, true],
  [{ required: false }, true],
  [{ allowAnonymous: true }, true],
])("the gateway's scheme beside %j", async (more, isOpen) => {
  const settings = {
    config: { auth: { type: 'jwt', ...more } },
    map: { config: { gatewayAuthorization: '.auth.type' } },
  };
  const { message } = (await scanWith('9.1', { ...settings, url: (await modernServer()).url })).assertion(
    '9.1/gateway-controls',
  );
  expect(message.includes('gatewayAuthorization is "jwt"')).toBe(isOpen);
});

test.each([
  ['/srv/notes/a', 'compliant'],
  ['/srv/notes,/home/dev', 'non-compliant'],
])('the folders %s in a variable of the launch are %s', async (folders, status) => {
  const entry = command('notes /srv/notes', { env: { ALLOWED_DIRECTORIES: folders, HOME: '/home/dev' } });
  const baseline = scratchFile('baseline.json', { servers: [{ name: 'a', paths: ['/srv/notes'] }] });
  const clientConfig = scratchFile('.mcp.json', { mcpServers: { a: entry } });
  const result = await scanWith('4.2.1', { clientConfig, clientEntry: 'a', name: 'a', baseline });
  expect(result.assertion('4.2.1/grants-in-scope').status).toBe(status);
});
