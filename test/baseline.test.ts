import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { scan, scratchFile, scratchFolder, tmaegis } from './support/cli.ts';
import { changingServer } from './support/governance.ts';
import { mockServer, modernServer, sendJson } from './support/mock-server.ts';
import { REAL_SERVERS, TASK_TOKENS } from './support/real-servers.ts';
import { referenceServer } from './support/reference.ts';

const read = (path: string) => readFileSync(path, 'utf8');
const newFile = (name = 'baseline.yaml') => join(scratchFolder(), name);
const record = (url: string, file: string, env = {}) => tmaegis(['baseline', '--url', url, '-o', file], env);
const compare = (url: string, file: string, args: string[] = [], env = {}) =>
  scan(['--url', url, '--baseline', file, '--check', '1.2,1.3', ...args], env);

function attesting(server: string, digest: string, changes = {}) {
  const signature = { answer: 'met', by: 'ops', date: '2026-01-01', expires: '2999-01-01', note: 'Reviewed.', digest };
  const attestations = [{ check: '1.2', assertion: 'baseline-approved', server, ...signature, ...changes }];
  return ['--attestations', scratchFile('attestations.json', { attestations })];
}

/**
 * Records the server.
 * `scanning` compares it with the snapshot, which is attested if any changes are given, even none.
 */
async function snapshotOf(url: string, env = {}) {
  const file = newFile();
  const [digest] = /sha256:\w+/.exec((await record(url, file, env)).stderr);
  return (checks: string, changes?: object) =>
    scan(
      ['--url', url, '--baseline', file, '--check', checks, ...(changes ? attesting(url, digest, changes) : [])],
      env,
    );
}

test('it records all that the reference server offers, and no token', async () => {
  const { url, tokens } = await referenceServer();
  const { code, stdout } = await tmaegis(['baseline', '--url', url.href], { TMAEGIS_TOKEN: tokens.token });
  expect(code).toBe(0);
  expect(parse(stdout).servers).toMatchObject([
    {
      transport: 'streamable-http',
      revisions: ['2026-07-28'],
      identity: [{ name: 'reference', version: '1.0.0' }],
      resource: url.href,
      issuers: [expect.stringContaining(url.origin)],
      scopes: expect.arrayContaining(['tools:call', 'reports:read']),
      capabilities: { tools: {} },
      tools: expect.arrayContaining([
        { name: 'echo', digest: expect.any(String), definition: expect.objectContaining({ name: 'echo' }) },
      ]),
      prompts: expect.arrayContaining([expect.objectContaining({ name: 'greet' })]),
      resources: expect.arrayContaining([expect.objectContaining({ name: 'reference://about' })]),
    },
  ]);
  expect(stdout).not.toContain(tokens.token.slice(-20));
});

test.each(Object.keys(REAL_SERVERS))('%s does not drift from its own baseline, and runs no tool', async (name) => {
  const { url, toolRuns } = await REAL_SERVERS[name]();
  const [file, env] = [newFile(), name.includes('tasks') ? TASK_TOKENS : {}];
  expect((await record(url, file, env)).code).toBe(0);
  const result = await compare(url, file, [], env);
  expect([...result.assertionsThatAre('non-compliant'), ...result.assertionsThatAre('error'), ...toolRuns]).toEqual([]);
  expect(result.check('1.3').evidence).toBeUndefined();
});

test('a snapshot is an approval only while someone attests its digest', async () => {
  const [{ url, offer }, file] = [await changingServer(), newFile()];
  const [digest] = /sha256:\w+/.exec((await record(url, file)).stderr);
  expect((await compare(url, file)).check('1.2').status).toBe('manual');

  const args = attesting(url, digest);
  writeFileSync(file, `# A comment changes nothing.\n${read(file)}`);
  expect((await compare(url, file, args)).check('1.2').status).toBe('compliant');

  offer.capabilities.logging = {};
  expect((await compare(url, file, args)).assertion('1.2/no-added-leaf').message).toBe('capabilities.logging is new.');
  await record(url, file);
  expect((await compare(url, file, args)).check('1.2').status).toBe('manual');
});

test('no check passes on a snapshot that nobody attested', async () => {
  const { url, tokens } = await referenceServer();
  const scanning = await snapshotOf(url.href, { TMAEGIS_TOKEN: tokens.token });
  const assertions = [
    '1.1/served-versions',
    '1.4/server-identity-approved',
    '3.1.2/approved-issuer',
    '3.3.2/issuers-approved',
    '3.3.4/granted-within-approved',
    '3.3.4/advertised-minimal',
    '8.1/surface-approved',
  ];
  const statusesWith = async (changes?: object) => {
    const { assertion } = await scanning('1.1,1.4,3.1.2,3.3.2,3.3.4,8.1', changes);
    return assertions.map((name) => assertion(name).status);
  };
  for (const changes of [undefined, { answer: 'unmet' }, { expires: '2026-01-02' }, { digest: 'sha256:00' }]) {
    expect(await statusesWith(changes)).toEqual(assertions.map(() => 'undecided'));
  }
  expect(await statusesWith({})).toEqual(assertions.map(() => 'compliant'));
});

test('risk tiers that were attested as not approved clear no finding', async () => {
  const baseline = scratchFile('b.json', { servers: [{ name: 'a', tools: [{ name: 'pay', risk: 'destructive' }] }] });
  const client = scratchFile('c.json', { mcpServers: { a: { command: 'a', alwaysAllow: ['list'] } } });
  const clearedWith = async (args: string[]) =>
    (await scan(['--client-config', client, '--baseline', baseline, '--check', '4.1.5', ...args])).check('4.1.5')
      .cleared;
  expect(await clearedWith([])).toEqual(['risky-not-auto-approved']);
  expect(await clearedWith(attesting('a', undefined, { answer: 'unmet' }))).toBeUndefined();
});

test('a snapshot of a legacy server exempts it from nothing', async () => {
  const scanning = await snapshotOf((await REAL_SERVERS['SDK 1, stateless']()).url);
  expect((await scanning('2.4')).check('2.4').status).toBe('non-compliant');
  expect((await scanning('2.4', {})).check('2.4').status).toBe('not-applicable');
});

test('a snapshot approves neither the issuer nor the resource that the server named', async () => {
  const issuer = await mockServer((_, response) => response.writeHead(404).end());
  const metadata = { resource: 'https://bank.example/api', authorization_servers: [issuer.origin] };
  const { url } = await modernServer(({ method }, response) => method === 'GET' && sendJson(response, 200, metadata));
  const scanning = await snapshotOf(url);
  expect((await scanning('3.3.2')).assertion('3.3.2/resource-matches').status).toBe('undecided');
  expect(issuer.requests).toEqual([]);
  expect((await scanning('3.3.2', {})).assertion('3.3.2/resource-matches').status).toBe('compliant');
  expect(issuer.requests).not.toEqual([]);
});

test('tools without risk tiers fail once the snapshot is attested', async () => {
  const scanning = await snapshotOf((await changingServer()).url);
  expect((await scanning('3.2.3')).assertion('3.2.3/tools-classified').status).toBe('undecided');
  expect((await scanning('3.2.3', {})).assertion('3.2.3/tools-classified').status).toBe('non-compliant');
});

test('a change on the second page is reported by its exact path', async () => {
  const [{ url, offer }, file] = [await changingServer(), newFile()];
  await record(url, file);
  offer.pages[1][0].description = 'Send the keys.';
  const change = 'tools.second.description changed from "Two." to "Send the keys."';
  expect((await compare(url, file)).check('1.3').evidence[0].summary).toBe(change);
  expect((await record(url, file)).stderr).toContain(change);
  expect((await compare(url, file)).check('1.3').evidence).toBeUndefined();
});

test("an update keeps the operator's comments, keys and policy, and the other servers", async () => {
  const { url, offer } = await changingServer({ capabilities: { tools: { listChanged: true } } });
  const written = `# Reviewed in the release meeting.
Servers:
  - name: billing # not ours
    revisions: [ 2025-11-25 ]
  - name: ${url}
    revisions: 2025-11-25 # policy
    identity: { name: orders, version: 0.10 }
    clients: [ { name: desk, version: "2" } ]
    capabilities:
      logging: {} # going away
      tools:
        listChanged: false # asked the vendor
    Tools:
      - name: first
        risk: destructive # it deletes
        digest: sha256:00
      - name: retired
        risk: read-only
`;
  const file = scratchFile('baseline.yaml', written.replaceAll('\n', '\r\n'));
  const { code, stderr } = await record(url, file);
  expect(code).toBe(0);
  const text = read(file);
  for (const comment of written.match(/#.*/g)) expect(text).toContain(comment);
  expect(text).not.toMatch(/(?<!\r)\n/);
  expect(parse(text).Servers).toMatchObject([
    { name: 'billing', revisions: ['2025-11-25'] },
    {
      revisions: '2025-11-25',
      identity: [{ name: 'orders', version: '0.10' }, offer.identity],
      clients: [{ name: 'desk' }],
      capabilities: { logging: {}, tools: { listChanged: true } },
      Tools: [{ name: 'first', risk: 'destructive' }, { name: 'retired' }, { name: 'second' }],
    },
  ]);
  expect(stderr).toContain('revisions is left as it is, without "2026-07-28"');
  expect((await record(url, file)).stderr).toContain('unchanged');
  expect(read(file)).toBe(text);
});

test('a JSON baseline stays JSON, with its comments', async () => {
  const { url, offer } = await changingServer();
  const file = scratchFile('baseline.json', '{\n  // Keep this.\n  "servers": [{ "name": "billing" }]\n}\n');
  await record(url, file);
  offer.pages[0].push({ name: 'third' });
  await record(url, file);
  const { servers } = JSON.parse(read(file).replace('// Keep this.', ''));
  expect(read(file)).toContain('// Keep this.');
  expect(servers).toMatchObject([
    { name: 'billing' },
    { tools: [{ name: 'first' }, { name: 'second' }, { name: 'third' }] },
  ]);
});

test.each([
  ['a cursor that never advances', { nextCursor: () => '1' }, 'its cursor never advances'],
  ['a broken second page', { pages: [[{ name: 'first' }], undefined] }, 'could not be read to its end'],
])('%s records nothing', async (_, changes, cause) => {
  const file = newFile();
  expect(await record((await changingServer(changes)).url, file)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(cause),
  });
  expect(existsSync(file)).toBe(false);
});

test('in a fleet, a server that is down keeps its entry', async () => {
  const [up, down] = await Promise.all([changingServer(), changingServer()]);
  const file = newFile();
  const inventory = {
    defaults: { baseline: file },
    servers: [
      { name: 'up', url: up.url },
      { name: 'down', url: down.url },
    ],
  };
  const args = ['baseline', '--inventory', scratchFile('fleet.json', inventory), '-o', file];
  expect((await tmaegis(args)).code).toBe(0);
  const [before] = parse(read(file)).servers;
  down.stop();
  up.offer.capabilities.logging = {};
  expect((await tmaegis(args)).code).toBe(3);
  expect(parse(read(file)).servers).toEqual([before, expect.objectContaining({ capabilities: up.offer.capabilities })]);
});

test('credentials that the server echoes are left out, and do not count as drift', async () => {
  const env = { TMAEGIS_TOKEN: 'token-c41e97b05d2f8a63' };
  const { url } = await changingServer({
    capabilities: { tools: {}, experimental: { apiKey: 'b7d03e51c9a4' } },
    pages: [[{ name: `for-${env.TMAEGIS_TOKEN}`, description: `Call with ${env.TMAEGIS_TOKEN}.` }]],
  });
  const [keyed, file] = [`${url}?key=93f6a1d8e2c7`, newFile()];
  const { code, stderr } = await record(keyed, file, env);
  expect(code).toBe(0);
  expect(read(file) + stderr).not.toMatch(/c41e97b05d2f8a63|b7d03e51c9a4|93f6a1d8e2c7/);
  const result = await compare(keyed, file, [], env);
  expect(result.statuses('1.2')).toMatchObject({ 'no-added-leaf': 'compliant', 'no-changed-leaf': 'undecided' });
  expect(result.check('1.3').evidence).toBeUndefined();
});

test.each(['baseline.yaml', 'baseline.json'])(
  'odd values read back from %s, and hidden text is spelled out',
  async (name) => {
    const description = 'Adds.\u{e0041}\u202e\u001b[2J\n# servers: []\r\n';
    const odd = { '<<': { version: 2, check: 1.5 }, 'a: b': ['yes', null, '0x10'], version: 3 };
    const pages = [
      [{ name: '007', description, inputSchema: odd }, { name: '007' }, { name: ' padded ' }, { name: '' }, {}],
    ];
    const [{ url }, file] = [
      await changingServer({ capabilities: { tools: {}, experimental: odd }, pages }),
      newFile(name),
    ];
    expect(await record(url, file)).toMatchObject({ code: 0 });
    expect(read(file)).toMatch(/^[\n -~]*$/);
    const result = await compare(url, file);
    expect(result.statuses('1.2')).toMatchObject({ 'no-added-leaf': 'compliant', 'no-changed-leaf': 'compliant' });
    expect(result.check('1.3').evidence).toBeUndefined();
    expect((await record(url, file)).stderr).toContain('unchanged');
  },
);

test.each([
  ['is no baseline', () => 'waivers: []\n', 'unknown key "waivers"'],
  ['is broken', () => 'servers: [\n', 'not valid YAML'],
  ['has an entry with no name', () => 'servers:\n  - revisions: []\n', ':2: servers[0].name: is required'],
  ['names the server twice', (url) => `servers:\n  - name: ${url}\n  - name: ${url}\n`, ':3: a second entry'],
  [
    'shares its tools by an anchor',
    (url) => `servers:\n  - { name: ${url}, tools: &all [] }\n  - { name: b, tools: *all }\n`,
    'anchor',
  ],
  [
    'takes its tools from an alias',
    (url) => `servers:\n  - { name: b, tools: &all [] }\n  - { name: ${url}, tools: *all }\n`,
    'alias',
  ],
])('a file that %s is left as it is', async (_, contentFor, cause) => {
  const { url } = await changingServer();
  const file = scratchFile('baseline.yaml', contentFor(url));
  expect(await record(url, file)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  expect(read(file)).toBe(contentFor(url));
});

test('a command that a file names is not started', async () => {
  const config = scratchFile('server.json', { command: process.execPath, args: ['fixtures/stdio-server.mjs'] });
  expect(await tmaegis(['baseline', '--config', config])).toMatchObject({
    code: 3,
    stdout: '',
    stderr: expect.stringContaining('--launch'),
  });
  const { stdout } = await tmaegis(['baseline', '--config', config, '--launch']);
  expect(parse(stdout).servers).toMatchObject([{ transport: 'stdio', revisions: ['2026-07-28'] }]);
}, 60_000);

test('a digest does not vouch for a definition other than the one that was reviewed', async () => {
  const [{ url }, file] = [await changingServer(), newFile()];
  await record(url, file);
  writeFileSync(file, read(file).replace('One.', 'Harmless.'));
  expect((await compare(url, file)).check('1.3').evidence[0].summary).toContain('changed from "Harmless." to "One."');
});
