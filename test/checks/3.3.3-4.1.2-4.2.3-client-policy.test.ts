import { describe, expect, test } from 'vitest';
import { today } from '../../src/readers/dates.ts';
import { command, madeUpKey, scanEntry, scanFiles } from '../support/clients.ts';

describe('3.3.3', () => {
  const withKey = (line: string, value: string) => command(line, { env: { API_KEY: value } });
  const [key, other] = [madeUpKey('one'), madeUpKey('two')];

  test.each([
    ['two servers with one key', { b: withKey('b', key) }, 'non-compliant'],
    ['two servers with their own keys', { b: withKey('b', other) }, 'compliant'],
    ['one server in two clients', { a: withKey('a --verbose', key) }, 'undecided'],
    ['one launch in two clients', { a: withKey('a', key), b: withKey('b', other) }, 'compliant'],
    ['one name for two commands', { a: withKey('c', key), b: withKey('b', other) }, 'undecided'],
    [
      'the key in a Basic header',
      { b: command('b', { env: { HEADER: `Basic ${btoa(`bot:${key}`)}` } }) },
      'non-compliant',
    ],
    ['the key after a user', { b: command('b', { env: { NEO4J_AUTH: `neo4j/${key}` } }) }, 'non-compliant'],
    ['a reference', { b: withKey('b', '${API_KEY}') }, 'undecided'],
  ])('%s: %j', async (_, mcpServers, status) => {
    const files = { '.mcp.json': { mcpServers: { a: withKey('a', key) } }, '.cursor/mcp.json': { mcpServers } };
    const result = await scanFiles('3.3.3', files, { clientConfig: Object.keys(files) });
    expect(result.assertion('3.3.3/no-reused-secret').status).toBe(status);
  });

  const use = (tools: string) => [{ tools, system: 'db', identity: 'reader', permissions: 'select' }];
  const scanBaseline = (servers: object[]) =>
    scanFiles(
      '3.3.3',
      { 'baseline.json': { servers }, 'server.json': {} },
      { name: 'a', config: 'server.json', baseline: 'baseline.json' },
    );

  test('an identity that another server has too is shared', async () => {
    const result = await scanBaseline([
      { name: 'a', downstream: use('read') },
      { name: 'b', downstream: use('list') },
    ]);
    expect(result.assertion('3.3.3/identities-distinct').message).toBe('"reader" is shared by read, the server b.');
  });

  test('an exception needs all its fields and a recent review', async () => {
    const exception = { identity: 'reader', reason: 'r', controls: 'c', expires: today(), reviewed: '2020-01-01' };
    const result = await scanBaseline([{ name: 'a', downstream: use('read'), sharedIdentities: [exception] }]);
    expect(result.assertion('3.3.3/exceptions-valid').message).toMatch(
      /has no owner, was last reviewed on 2020-01-01\.$/,
    );
  });

  test.each([
    [{}, 'compliant'],
    [{ controls: 'none' }, 'non-compliant'],
    [{ reviewed: '2999-01-01' }, 'non-compliant'],
  ])('an exception with %j is %s', async (fields, status) => {
    const whole = { identity: 'reader', reason: 'r', owner: 'o', controls: 'c', expires: today(), reviewed: today() };
    const result = await scanBaseline([
      { name: 'a', downstream: use('read'), sharedIdentities: [{ ...whole, ...fields }] },
    ]);
    expect(result.assertion('3.3.3/exceptions-valid').status).toBe(status);
  });

  test.each([
    ['orders', true, 'non-compliant'],
    ['orders', undefined, 'undecided'],
    ['billing', true, 'compliant'],
  ])('a second unit that runs as %s, with callsDownstream %s, is %s', async (user, callsDownstream, status) => {
    const unit = (name: string) => `[Service]\nExecStart=/opt/server\nUser=${name}\n`;
    const files = { 'a.service': unit('orders'), 'b.service': unit(user) };
    const result = await scanFiles('3.3.3', files, { manifest: Object.keys(files), declare: { callsDownstream } });
    expect(result.assertion('3.3.3/no-shared-workload-identity').status).toBe(status);
  });

  test.each([
    [undefined, 'compliant'],
    ['2026-01-01', 'undecided'],
  ])('an exception for a shared account, in a baseline recorded on %s, is %s', async (recorded, status) => {
    const unit = '[Service]\nExecStart=/opt/server\nUser=orders\n';
    const servers = [{ name: 'a', recorded, sharedIdentities: [{ identity: 'orders' }] }];
    const files = { 'a.service': unit, 'b.service': unit, 'baseline.json': { servers } };
    const settings = { name: 'a', manifest: ['a.service', 'b.service'], baseline: 'baseline.json' };
    const result = await scanFiles('3.3.3', files, settings);
    expect(result.assertion('3.3.3/no-shared-workload-identity').status).toBe(status);
  });

  test.each([
    ['db', 'undecided'],
    ['billing', 'non-compliant'],
  ])('a stored secret that the service %s gets too is %s', async (name, status) => {
    const service = { image: 'a', secrets: ['db_password'] };
    const files = {
      'compose.yaml': { services: { orders: service, [name]: service } },
      'baseline.json': { servers: [{ name: 'orders' }, { name: 'billing' }] },
    };
    const declare = { callsDownstream: true, workloads: 'orders' };
    const settings = { name: 'orders', manifest: 'compose.yaml', baseline: 'baseline.json', declare };
    const result = await scanFiles('3.3.3', files, settings);
    expect(result.assertion('3.3.3/no-shared-workload-identity').status).toBe(status);
  });
});

describe('4.1.2', () => {
  const [on, off] = [{ enableAllProjectMcpServers: true }, { enableAllProjectMcpServers: false }];
  const user = 'home/me/.claude/settings.json';
  const scanClient = (files: object) => scanFiles('4.1.2', files, { clientConfig: Object.keys(files) });

  test.each([
    [{ [user]: '// "enableAllProjectMcpServers": true\n{}' }, 'compliant'],
    [{ [user]: { enabledMcpjsonServers: ['notes'] } }, 'compliant'],
    [{ [user]: on, 'managed-settings.json': off }, 'compliant'],
    [{ [user]: on, 'shop/.claude/settings.json': off }, 'non-compliant'],
    [{ [user]: off, 'shop/.claude/settings.local.json': on }, 'non-compliant'],
    [{ '.claude.json': { projects: { '/shop': on } } }, 'non-compliant'],
    [{ '.gemini/settings.json': { security: { folderTrust: { enabled: false } } } }, 'non-compliant'],
    [{ '.mcp.json': { mcpServers: {} } }, 'undecided'],
    [{ 'other.json': { mcpServers: {} } }, 'undecided'],
    [{ 'claude_desktop_config.json': { mcpServers: {} } }, 'not-applicable'],
  ])('automatic trust in %j is %s', async (files, status) => {
    const result = await scanClient(files);
    expect(result.assertion('4.1.2/auto-trust-off').status).toBe(status);
    expect(result.check('4.1.2').status).not.toBe('compliant');
  });

  test("a list in the user's own file for a project is no self-approval", async () => {
    const result = await scanClient({ 'shop/.claude/settings.local.json': { enabledMcpjsonServers: ['notes'] } });
    expect(result.assertion('4.1.2/no-self-approval')).toBeUndefined();
  });
});

describe('4.2.3', () => {
  test.each([
    [['*.example.com'], 'compliant'],
    [[], 'undecided'],
    [['docs.example.com', 'https://*'], 'non-compliant'],
    [['*.com'], 'non-compliant'],
    [['*.internal'], 'undecided'],
    [undefined, 'non-compliant'],
    [true, 'undecided'],
  ])('the destinations %j are %s, for each server of the client', async (hosts, status) => {
    const files = { '.mcp.json': { mcpServers: { a: command('a'), b: command('b') }, schemes: ['https'], hosts } };
    const config = {
      uriSchemes: { file: '.mcp.json', jq: '.schemes' },
      uriDestinations: { file: '.mcp.json', jq: '.hosts' },
    };
    const result = await scanFiles('4.2.3', files, { clientConfig: '.mcp.json', map: { config } });
    expect(result.of('b').assertion('4.2.3/policy-set').status).toBe(status);
  });
});

test('one package under two names and versions is not two servers', async () => {
  const env = { API_TOKEN: madeUpKey('shared') };
  const mcpServers = { a: command('npx -y orders', { env }), b: command('npx orders@latest', { env }) };
  const result = await scanFiles('3.3.3', { '.mcp.json': { mcpServers } }, { clientConfig: '.mcp.json' });
  expect(result.of('a').assertion('3.3.3/no-reused-secret').status).toBe('undecided');
});

test.each([
  ['npx files /srv/orders --mode fast', 'compliant'],
  ['npx files /srv/orders docs', 'undecided'],
  ['npx files /srv/orders --data-dir docs', 'undecided'],
])('the folders of %s', async (line, status) => {
  const baseline = { servers: [{ name: 'notes', paths: ['/srv/orders'] }] };
  const result = await scanEntry('4.2.1', command(line), { baseline: 'b.json' }, { 'b.json': baseline });
  expect(result.assertion('4.2.1/grants-in-scope').status).toBe(status);
});

test.each([
  ['op://prod/db/password', 'non-compliant'],
  ['op://prod/other/password', 'compliant'],
])('a password from a store, beside one from %s', async (address, status) => {
  const mcpServers = {
    a: command('a', { env: { CLIENT_ID: 'orders-app', DB_PASSWORD: 'op://prod/db/password' } }),
    b: command('b', { env: { CLIENT_ID: 'billing-app', DB_PASSWORD: address } }),
  };
  const result = await scanFiles('3.3.3', { '.mcp.json': { mcpServers } }, { clientConfig: '.mcp.json' });
  expect(result.of('a').assertion('3.3.3/no-reused-secret').status).toBe(status);
});

test.each([
  ['.mcp.json', { PGPASSWORD: 'Tr0ub4dor3' }, 'non-compliant'],
  ['.mcp.json', { GOOGLE_APPLICATION_CREDENTIALS: '/etc/orders/account.json' }, 'non-compliant'],
  ['.mcp.json', { SERVICE_ACCOUNT_EMAIL: 'orders@shop.test' }, 'non-compliant'],
  ['.cursor/mcp.json', { PGPASSWORD: 'Tr0ub4dor3' }, 'undecided'],
])('a second server from the same package in %s, which shares %j, is %s', async (file, shared, status) => {
  const entry = (PGDATABASE) => command('npx pg-mcp', { env: { PGDATABASE, ...shared } });
  const files = {
    '.mcp.json': { mcpServers: { a: entry('a'), c: command('c', { env: { CLIENT_ID: 'notes-app' } }) } },
  };
  files[file] = { mcpServers: { ...files[file]?.mcpServers, b: entry('b') } };
  const result = await scanFiles('3.3.3', files, { clientConfig: Object.keys(files) });
  expect(result.of('a').assertion('3.3.3/no-reused-secret').status).toBe(status);
});

describe('what two workloads share', () => {
  const pod = (name, container, volume?) => ({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name },
    spec: {
      serviceAccountName: name,
      containers: [{ name, image: name, volumeMounts: [{ name: 'v' }], ...container }],
      volumes: volume && [{ name: 'v', ...volume }],
    },
  });
  const both = (make) => ({ 'k8s.json': { apiVersion: 'v1', kind: 'List', items: ['a', 'b'].flatMap(make) } });
  const withKey = (name, key) => pod(name, { env: [{ name: 'K', valueFrom: { secretKeyRef: { name: 'all', key } } }] });
  const account = (name, role) => ({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name, annotations: { 'eks.amazonaws.com/role-arn': role } },
  });
  const compose = (second) => ({
    'compose.yaml': {
      services: { a: { image: 'a', secrets: ['one'] }, b: { image: 'b', secrets: ['two'] } },
      secrets: { one: { file: './a.json' }, two: { file: second } },
    },
  });
  const unit = (name) => `[Service]\nExecStart=/opt/server\nUser=${name}\nEnvironmentFile=/etc/mcp/env\n`;

  test.each([
    ['nothing of one Secret', both((name) => withKey(name, name)), 'compliant'],
    ['one key', both((name) => withKey(name, 'key')), 'non-compliant'],
    ['a CA', both((name) => pod(name, {}, { secret: { secretName: 'ca', items: [{ key: 'ca.crt' }] } })), 'compliant'],
    [
      'a class',
      both((name) => pod(name, {}, { csi: { volumeAttributes: { secretProviderClass: 'c' } } })),
      'non-compliant',
    ],
    ['no role', both((name) => [pod(name, {}), account(name, name)]), 'compliant'],
    ['a role', both((name) => [pod(name, {}), account(name, 'mcp')]), 'non-compliant'],
    ['no file', compose('./b.json'), 'compliant'],
    ['a file under two names', compose('a.json'), 'non-compliant'],
    ['an env file', { 'a.service': unit('a'), 'b.service': unit('b') }, 'undecided'],
  ])('%s', async (_, manifests, status) => {
    const files = { ...manifests, 'baseline.json': { servers: [{ name: 'a' }, { name: 'b' }] } };
    const settings = {
      name: 'a',
      manifest: Object.keys(manifests),
      baseline: 'baseline.json',
      declare: { callsDownstream: true },
    };
    expect((await scanFiles('3.3.3', files, settings)).assertion('3.3.3/no-shared-workload-identity').status).toBe(
      status,
    );
  });
});

test.each([
  [{}, 'compliant'],
  [{ envFile: '.env' }, 'undecided'],
])('no-reused-secret beside a server with %j is %s', async (more, status) => {
  const mcpServers = {
    a: command('a', { env: { CLIENT_ID: 'orders-app' } }),
    b: command('b', { env: { CLIENT_ID: 'billing-app' }, ...more }),
  };
  const result = await scanFiles('3.3.3', { '.mcp.json': { mcpServers } }, { clientConfig: '.mcp.json' });
  expect(result.of('a').assertion('3.3.3/no-reused-secret').status).toBe(status);
});

test('one command in two folders is two servers', async () => {
  const entry = (cwd) => command('node index.js', { cwd, env: { CLIENT_ID: 'orders-app' } });
  const files = { '.mcp.json': { mcpServers: { a: entry('/srv/a'), b: entry('/srv/b') } } };
  const result = await scanFiles('3.3.3', files, { clientConfig: '.mcp.json' });
  expect(result.of('a').assertion('3.3.3/no-reused-secret').status).toBe('non-compliant');
});

test.each([
  ['-p Wint3rFj0rd7', '-p Wint3rFj0rd7', 'undecided'],
  ['--password Wint3r@Fj0rd', 'postgres://b:Wint3r%40Fj0rd@db/b', 'non-compliant'],
])('one password as %s and as %s is %s', async (first, second, status) => {
  const mcpServers = { a: command(`a ${first}`), b: command(`b ${second}`) };
  const result = await scanFiles('3.3.3', { '.mcp.json': { mcpServers } }, { clientConfig: '.mcp.json' });
  expect(result.of('a').assertion('3.3.3/no-reused-secret').status).toBe(status);
});
