import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { command, madeUpKey, scanEntry, scanFiles } from '../support/clients.ts';

const key = madeUpKey('launch');

async function running(args: string[], env: Record<string, string>) {
  const child = spawn(process.execPath, ['-e', 'console.log(1); setInterval(() => {}, 1000)', '--', ...args], { env });
  onTestFinished(() => void child.kill());
  await once(child.stdout, 'data');
  return child.pid;
}

describe('3.1.1', () => {
  test.each([
    ['notes --token-file /etc/notes/token', 'compliant'],
    ['docker run -i -e API_TOKEN notes', 'compliant'],
    ['notes --root ${HOME} --key-id ${KEY_ID}', 'compliant'],
    [`docker run -i -e API_TOKEN=${key} notes`, 'non-compliant'],
    ['docker run -i -e API_TOKEN=${API_TOKEN} notes', 'non-compliant'],
    ['notes --token ${ANYTHING}', 'non-compliant'],
    ['notes postgres://app:${PW}@db/notes', 'non-compliant'],
    [`notes ${key}`, 'undecided'],
    ['./start.sh', 'undecided'],
    ['notes --webhook ${SLACK_WEBHOOK_URL}', 'undecided'],
    ['notes postgres://${LOGIN}@db/notes', 'undecided'],
    ['notes --dsn ${NOTES}', 'undecided'],
    ['notes ${DATABASE_URL_PROD}', 'undecided'],
    ['docker exec -i -e API_TOKEN=${API_TOKEN} notes', 'non-compliant'],
    ['notes api_key=${API_TOKEN}', 'non-compliant'],
    ['notes -u app -p Tr0ub4dor3', 'undecided'],
    ['notes ${DATABASE_URL}', 'undecided'],
    ['podman run --secret gh_token,type=env,target=GITHUB_TOKEN notes', 'compliant'],
    ['podman run --secret=source=github-pat,type=env,target=GITHUB_TOKEN notes', 'compliant'],
    ['notes --sas ${AZURE_SAS}', 'undecided'],
    ['notes ${SUPABASE_SERVICE_ROLE}', 'undecided'],
    ['notes ${workspaceFolder} ${NOTES}/a --port ${NOTES} --log ${LOG_LEVEL}', 'compliant'],
  ])('the launch %s is %s', async (line, status) => {
    expect((await scanEntry('3.1.1', command(line))).assertion('3.1.1/no-secret-in-launch').status).toBe(status);
  });

  test.each([
    ['claude_desktop_config.json', command('notes --header Authorization:${AUTH_TOKEN}'), 'compliant'],
    ['.vscode/mcp.json', command('notes --header Authorization:${input:auth}'), 'non-compliant'],
    ['claude_desktop_config.json', { command: 'sh', args: ['-c', 'notes --token $NOTES_TOKEN'] }, 'non-compliant'],
    ['claude_desktop_config.json', { command: 'sh', args: ['-c', 'API_TOKEN=$(pass show notes) notes'] }, 'compliant'],
    ['.mcp.json', { command: 'sh', args: ['-c', 'A=1 API_TOKEN="$(cat a b)" notes'] }, 'compliant'],
    ['.mcp.json', { command: 'sh', args: ['-c', 'notes --private-key $HOME/.ssh/notes'] }, 'compliant'],
    ['.mcp.json', { command: 'sh', args: ['-c', 'notes --dsn "$(op read op://a/b/c)"'] }, 'undecided'],
    ['.mcp.json', { command: 'sh', args: ['-c', 'notes --uid $(id -u) $(pwd)'] }, 'compliant'],
    ['.cursor/mcp.json', { command: 'sh', args: ['-c', 'API_TOKEN=${env:API_TOKEN} notes'] }, 'non-compliant'],
    ['.cursor/mcp.json', { command: 'sh', args: ['-c', 'API_TOKEN=$NOTES_TOKEN notes'] }, 'compliant'],
    ['a.json', { command: 'op', args: ['run', '--', 'sh', '-c', 'API_TOKEN=$NOTES_TOKEN notes'] }, 'compliant'],
    ['.mcp.json', { command: 'sh', args: ['-c', 'notes --token $(cat ~/.notes)'] }, 'non-compliant'],
    ['.mcp.json', { command: 'sh', args: ['-c', 'notes --token `pass show notes`'] }, 'non-compliant'],
    ['.mcp.json', { command: 'sh', args: ['-c', 'docker run -e A_TOKEN=$(gh auth token) notes'] }, 'non-compliant'],
  ])('in %s, only what is really expanded counts (%j)', async (path, entry, status) => {
    const result = await scanFiles('3.1.1', { [path]: { mcpServers: { entry } } }, { clientConfig: path });
    expect(result.assertion('3.1.1/no-secret-in-launch').status).toBe(status);
  });

  test.each([
    [true, 'non-compliant'],
    [false, 'undecided'],
  ])('an input with password: %s in an argument', async (password, status) => {
    const file = { inputs: [{ id: 'stripe', password }], servers: { entry: command('notes ${input:stripe}') } };
    const result = await scanFiles('3.1.1', { '.vscode/mcp.json': file }, { clientConfig: '.vscode/mcp.json' });
    expect(result.assertion('3.1.1/no-secret-in-launch').status).toBe(status);
  });

  test.each([
    [{}, [], 'undecided'],
    [{ ORDERS: 'eu' }, [], 'compliant'],
    [{}, ['ORDERS'], 'non-compliant'],
    [{ ORDERS: 'postgresql://app:Wint3rIsC0ming@db/orders' }, [], 'non-compliant'],
  ])('a variable in an argument, with the env %j and the credentials %j', async (env, credentials, status) => {
    const settings = { clientEntry: 'notes', declare: { credentials } };
    const result = await scanEntry('3.1.1', command('notes ${ORDERS}', { env }), settings);
    expect(result.assertion('3.1.1/no-secret-in-launch').status).toBe(status);
  });

  test("a literal in the client's env block meets it, and one in the server's config does not", async () => {
    const entry = command('notes', { env: { API_TOKEN: key } });
    expect((await scanEntry('3.1.1', entry)).assertion('3.1.1/credential-source').status).toBe('compliant');
    const result = await scanFiles(
      '3.1.1',
      { 'server.json': { command: 'notes', apiToken: key } },
      { config: 'server.json' },
    );
    expect(result.assertion('3.1.1/credential-source').status).toBe('non-compliant');
  });

  test.each([
    [{}, undefined, 'undecided'],
    [{}, [], 'not-applicable'],
    [{ API_TOKEN_FILE: '/home/me/token' }, [], 'undecided'],
    [{ NOTES_PIN: '${NOTES_PIN}', API_TOKEN_FILE: '/home/me/token' }, ['NOTES_PIN'], 'undecided'],
    [{ NOTES_PIN: '' }, ['NOTES_PIN'], 'undecided'],
    [{ USE_API_KEY: 'true' }, undefined, 'undecided'],
    [{ OTHER: 'x' }, ['NOTES_PIN'], 'undecided'],
    [{ NOTES_PIN: '${NOTES_PIN}' }, ['NOTES_PIN'], 'compliant'],
    [{ API_TOKEN_FILE: '/home/me/token' }, undefined, 'undecided'],
    [{ API_TOKEN_FILE: '/run/secrets/token' }, undefined, 'compliant'],
  ])('with the env %j and the credentials %j, their source is %s', async (env, credentials, status) => {
    const result = await scanEntry('3.1.1', command('notes', { env }), { declare: { credentials }, name: 'notes' });
    expect(result.assertion('3.1.1/credential-source').status).toBe(status);
  });

  test('OAuth variables are open until declared to be for downstream', async () => {
    const entry = command('notes', { env: { OAUTH_REDIRECT_URI: 'http://localhost:1/cb' } });
    expect((await scanEntry('3.1.1', entry)).assertion('3.1.1/no-browser-flow').status).toBe('undecided');
    const declared = await scanEntry('3.1.1', entry, { name: 'notes', declare: { downstreamOAuth: true } });
    expect(declared.assertion('3.1.1/no-browser-flow').status).toBe('compliant');
  });

  test.each([
    ['--transport stdio', undefined, 'non-compliant'],
    ['', 'stdio', 'non-compliant'],
    ['', 'streamable-http', 'not-applicable'],
    ['', undefined, 'undecided'],
  ])('a secret in a unit with the flags "%s" and the recorded transport %s is %s', async (flags, transport, status) => {
    const files = {
      'a.service': `[Service]\nExecStart=/opt/notes ${flags} --token ${key}\n`,
      'baseline.json': { servers: [{ name: 'notes', transport }] },
    };
    const result = await scanFiles('3.1.1', files, { name: 'notes', manifest: 'a.service', baseline: 'baseline.json' });
    expect(result.assertion('3.1.1/no-secret-in-launch').status).toBe(status);
    expect(result.stdout).not.toContain(key);
  });

  test('a remote server is out of scope, also behind a variable', async () => {
    const result = await scanEntry('3.1.1,4.2.2,9.3', { url: '${BASE_URL}/mcp' });
    expect(result.report.summary['not-applicable']).toBe(3);
  });
});

describe.runIf(process.platform === 'linux')('a running server', () => {
  const scanRunning = (pid: number) =>
    scanEntry(
      '3.1.1,4.2.2',
      command('notes'),
      { pid, envAllowlist: 'env.txt' },
      { 'env.txt': '\ufeff# ours\r\nHOME\r\n\r\nAPI_TOKEN # its own\r\n' },
    );

  test('the value of a declared credential is found among the arguments', async () => {
    const pid = await running(['app:Winter2026'], { ORDERS_LOGIN: 'app:Winter2026' });
    const result = await scanEntry('3.1.1', command('notes'), {
      pid,
      clientEntry: 'notes',
      declare: { credentials: ['ORDERS_LOGIN'] },
    });
    expect(result.assertion('3.1.1/no-secret-in-process').status).toBe('non-compliant');
    expect(result.stdout).not.toContain('Winter2026');
  });

  test('passes both checks with a listed environment and clean arguments', async () => {
    const result = await scanRunning(await running([], { HOME: '/', API_TOKEN: key }));
    expect([result.check('3.1.1').status, result.check('4.2.2').status, result.code]).toEqual([
      'compliant',
      'compliant',
      0,
    ]);
  });

  test('fails with a secret argument and an inherited variable, and shows no value', async () => {
    const result = await scanRunning(
      await running(['--api-key', key], { HOME: '/', CLOUD_SECRET: madeUpKey('cloud') }),
    );
    expect(result.assertionsThatAre('non-compliant')).toEqual([
      '3.1.1/no-secret-in-process',
      '4.2.2/env-within-allowlist',
    ]);
    expect(result.assertion('4.2.2/env-within-allowlist').message).toContain('CLOUD_SECRET');
    for (const secret of [key, madeUpKey('cloud')]) expect(result.stdout).not.toContain(secret);
  });
});

describe('4.2.2', () => {
  test.each(['', 'AWS_*', `API_TOKEN=${key}`])('the allowlist %j decides nothing', async (text) => {
    const result = await scanEntry('4.2.2', command('notes'), { envAllowlist: 'env.txt' }, { 'env.txt': text });
    expect(result.assertion('4.2.2/allowlist-valid').status).toBe('undecided');
    expect(result.stdout).not.toContain(key);
  });

  test('a clean env block is no pass', async () => {
    const result = await scanEntry(
      '4.2.2',
      command('notes', { env: { HOME: '/' } }),
      { envAllowlist: 'lists' },
      { 'lists/notes.txt': 'HOME' },
    );
    expect(result.statuses('4.2.2')).toEqual({ 'allowlist-valid': 'compliant', 'env-within-allowlist': 'undecided' });
  });

  test.each([
    command('notes', { envFile: '${workspaceFolder}/.env' }),
    command('docker run -i -e EXTRA notes', { env: { DOCKER_HOST: 'x' } }),
    command('env EXTRA=1 notes'),
  ])('%j passes an unlisted variable', async (entry) => {
    const result = await scanEntry(
      '4.2.2',
      entry,
      { envAllowlist: 'env.txt' },
      { 'env.txt': 'HOME', '.env': 'HOME=/\nEXTRA=1' },
    );
    expect(result.assertion('4.2.2/config-within-allowlist').message).toBe(
      'The launch passes EXTRA, which the allowlist lacks.',
    );
  });
});

test.each([
  [{ env: { API_TOKEN: key } }, 'compliant'],
  [{ env: { production: { apiToken: key } } }, 'non-compliant'],
])("a literal in a config's %j is %s", async (more, status) => {
  const result = await scanFiles('3.1.1', { 'server.json': { command: 'notes', ...more } }, { config: 'server.json' });
  expect(result.assertion('3.1.1/credential-source').status).toBe(status);
});

test.each([
  [command('notes --auth-type token'), 'compliant'],
  [command('notes --auth-type oauth'), 'undecided'],
  [command('notes', { env: { AUTH_MODE: 'OAuth2' } }), 'undecided'],
])('no-browser-flow for %j is %s', async (entry, status) => {
  expect((await scanEntry('3.1.1', entry)).assertion('3.1.1/no-browser-flow').status).toBe(status);
});
