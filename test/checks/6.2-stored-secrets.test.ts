import { expect, test } from 'vitest';
import { inFile, undecided } from '../../src/model/verdict.ts';
import { command, folderWith, githubToken, madeUpKey, scanEntry, scanFiles } from '../support/clients.ts';
import { testAssertion } from '../support/evidence.ts';

const key = madeUpKey('stored');
const object = (kind: string, body: string) => `apiVersion: v1\nkind: ${kind}\nmetadata: { name: a }\n${body}\n`;
const pod = (env: string) => object('Pod', `spec:\n  containers:\n    - { name: a, image: a, env: [${env}] }`);
const sops = `ENC[AES256_GCM,data:${key},iv:${key},type:str]`;

test.each([
  ['a.yaml', pod(`{ name: API_TOKEN, value: ${key} }`), 'non-compliant'],
  ['a.yaml', pod('{ name: API_TOKEN, valueFrom: { secretKeyRef: { name: s, key: k } } }'), 'compliant'],
  ['a.yaml', pod('{ name: API_TOKEN, value: "{{ .Values.token }}" }'), 'undecided'],
  ['a.yaml', object('Secret', `data: { password: ${btoa(key)} }`), 'non-compliant'],
  ['a.yaml', object('Secret', 'stringData: { username: orders, password: "<fill in>" }'), 'compliant'],
  ['a.yaml', object('ConfigMap', `data:\n  app.ini: |\n    mode = fast\n    db_password = ${key}`), 'non-compliant'],
  ['a.yaml', `${pod('')}# was ${githubToken()}`, 'non-compliant'],
  [
    'compose.yaml',
    `services:\n  a:\n    image: a\n    environment: ["API_TOKEN=\${API_TOKEN:-${key}}"]`,
    'non-compliant',
  ],
  ['compose.yaml', 'services:\n  a:\n    image: a\n    environment: ["API_TOKEN=${API_TOKEN:?set it}"]', 'compliant'],
  ['compose.yaml', 'services:\n  a:\n    image: a\n    env_file: absent.env', 'undecided'],
  ['a.yaml', object('Secret', 'stringData: { secret-id: otter-beaver }'), 'undecided'],
  [
    'a.yaml',
    object(
      'Pod',
      `spec: { containers: [{ name: a, image: a, readinessProbe: { httpGet: { httpHeaders: [{ name: X-Api-Key, value: ${key} }] } } }] }`,
    ),
    'non-compliant',
  ],
  ['Dockerfile', `FROM scratch\nRUN A=$(curl -s -u app:${key}) make`, 'non-compliant'],
  ['Dockerfile', `FROM scratch\nARG NPM_TOKEN=${key}`, 'non-compliant'],
  ['Dockerfile', 'FROM scratch\nARG NPM_TOKEN\nENV NPM_TOKEN=$NPM_TOKEN', 'compliant'],
  ['a.service', `[Service]\nExecStart=/a\nEnvironment="DB_PASSWORD=${key}"`, 'non-compliant'],
  ['a.service', '[Service]\nExecStart=/a\nLoadCredential=token:/etc/credstore/token', 'compliant'],
  ['a.service', '[Service]\nExecStart=/a\nLoadCredential=token:/srv/absent/token', 'undecided'],
])('%s %#', async (name, text, status) => {
  const result = await scanFiles('6.2', { [name]: text }, { manifest: name });
  expect(result.assertion('6.2/manifests-by-reference').status).toBe(status);
  for (const secret of [key, btoa(key), madeUpKey('github')]) expect(result.stdout).not.toContain(secret);
});

test.each([
  [{ manifest: 'a.yaml' }, object('Secret', `data:\n  password: ${sops}`), 'non-compliant'],
  [{ manifest: 'a.yaml' }, `[Service]\nExecStart=/a\nSetCredentialEncrypted=token:${key}`, 'non-compliant'],
  [{ config: 'a.yaml' }, 'db_password: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  6162', 'non-compliant'],
  [{ config: 'a.yaml' }, `greeting: ${sops}\nsops:\n  mac: ${sops}`, 'undecided'],
])('an encrypted value is its own finding, and no plain secret (%#)', async (settings, text, status) => {
  const name = text.startsWith('[Service]') ? 'a.service' : 'a.yaml';
  const result = await scanFiles('6.2', { [name]: text }, { [Object.keys(settings)[0]]: name });
  expect(result.assertion('6.2/no-encrypted-embeds')).toMatchObject({ status, evidence: [expect.anything()] });
  expect(
    result.assertionsThatAre('non-compliant').filter((assertion) => assertion !== '6.2/no-encrypted-embeds'),
  ).toEqual([]);
});

test.each([
  [{ 'app/.env': `DB_PASSWORD=${key}` }, 'non-compliant'],
  [{ 'app/node_modules/a/index.js': `'${githubToken()}'` }, 'non-compliant'],
  [
    { 'app/index.js': '', 'app/test/fixture.json': { token: githubToken() }, 'app/.env.example': `TOKEN=${key}` },
    'compliant',
  ],
  [
    {
      'app/locales/de.json': { password: 'Passwort' },
      'app/package.json': { dependencies: { jsonwebtoken: '^9.0.2' } },
    },
    'compliant',
  ],
  [{ 'app/node_modules/a/index.js': `f('redis://me:${'s3'}cr3t@localhost');\n// like ${githubToken()}` }, 'compliant'],
  [{ 'app/index.js': '', 'app/.env': Buffer.from(`DB_PASSWORD=${key}`, 'utf16le') }, 'undecided'],
  [{ 'app/README': 'Run it.', 'app/server.jar': new Uint8Array([80, 75, 0]) }, 'undecided'],
  [{ 'app/README': 'Run it.', 'app/client.p12': new Uint8Array([48, 0]) }, 'undecided'],
  [{ 'app/README': 'Run it.', 'app/truststore.jks': new Uint8Array([48, 0]) }, 'compliant'],
  [{ 'app/.env': 'API_TOKEN=otter' }, 'undecided'],
  [{ 'app/schema-registry.properties': 'password=otterbeaver' }, 'non-compliant'],
  [{ 'app/start.sh': 'export DB_PASSWORD=ordersprod2026' }, 'non-compliant'],
  [{ 'app/secrets/db_password.txt': 'otterbeaver\n' }, 'non-compliant'],
  [{ 'app/secrets/db_user.txt': 'otterbeaver\n' }, 'compliant'],
  [{ 'app/beans.xml': '<property name="password" value="Zk82nqLw0pXr"/>' }, 'non-compliant'],
  [{ 'app/index.js': '', 'app/.git/config': `url = https://deploy:${key}@git.example.com/a` }, 'non-compliant'],
  [{ 'app/index.js': '', 'app/.git/config': 'url = https://git.example.com/a' }, 'compliant'],
  [{ 'app/server': new Uint8Array([0, 1, 2]) }, 'undecided'],
])('the install %j is %s', async (files, status) => {
  expect((await scanFiles('6.2', files, { installDir: 'app' })).assertion('6.2/artifacts-clean').status).toBe(status);
});

test('an empty install folder gives the scan nothing', async () => {
  const { report } = await scanFiles('6.2', {}, { installDir: folderWith({}) });
  expect(report.exitReason).toContain('holds no file');
});

test.each([
  [{ envFile: '.env' }, 'non-compliant', 'non-compliant'],
  [{ envFile: 'absent.env' }, 'undecided', 'undecided'],
  [{ envFile: '/run/secrets/notes.env' }, 'compliant', 'undecided'],
  [{ env: { API_TOKEN: '${API_TOKEN}' } }, 'compliant', 'undecided'],
  [{ env: { API_TOKEN: 'op://work/notes/token' } }, 'compliant', 'compliant'],
  [{ env: { API_TOKEN: 'op://work/notes/token', DB: 'pg://a:${DB_PASSWORD}@db' } }, 'compliant', 'undecided'],
  [{ env: { API_TOKEN: 'op://work/notes/token', DB_PASSWORD_FILE: '/etc/db' } }, 'compliant', 'undecided'],
  [{ env: { API_TOKEN: 'op://work/notes/token', keyFile: '/etc/a.key' } }, 'compliant', 'undecided'],
  [{ env: { API_TOKEN: 'op://work/notes/token', DB: 'pg://a:${PG}@db' } }, 'compliant', 'undecided'],
  [{ env: { KEY_PASSWORD: `pass:${key}` } }, 'non-compliant', 'undecided'],
])('with %j the config is %s and the store %s', async (more, config, store) => {
  const result = await scanEntry('6.2', command('notes', more), {}, { '.env': `API_TOKEN=${key}` });
  expect(result.statuses('6.2')).toMatchObject({ 'config-clean': config, 'managed-store': store });
});

test('a deployment with no credential and no manifest passes on its scans', async () => {
  const settings = { config: 'app/server.json', installDir: 'app', declare: { credentials: [], manifests: false } };
  const result = await scanFiles('6.2', { 'app/server.json': { level: 'info' } }, settings);
  expect([result.check('6.2').status, result.assertionsThatAre('undecided')]).toEqual(['compliant', []]);
});

test('the name of a variable is not taken for the password that it stands for', async () => {
  const environment = { DB_URL: 'postgres://app:${ORDERS_DB_PASSWORD}@db/orders', ORDERS_DB_PASSWORD: key };
  const files = { 'compose.yaml': { services: { a: { image: 'a', environment } } } };
  const result = await scanFiles('6.2', files, { manifest: 'compose.yaml' });
  expect(result.assertion('6.2/manifests-by-reference').message).toContain('literal in ORDERS_DB_PASSWORD');
});

const GAP = undecided('A manifest was not read.', 'that manifest');
const manifests = (credentials: boolean[], unread = []) => ({
  installed: undefined,
  given: {
    envFiles: [],
    manifests: {
      searched: [inFile('compose.yaml', undefined, 'a manifest')],
      ciphertexts: credentials.map((isCredential) => ({
        isCredential,
        evidence: inFile('compose.yaml', 2, 'a value'),
      })),
      unread,
    },
  },
});

testAssertion('6.2/no-encrypted-embeds', [
  ['none', manifests([]), 'compliant'],
  ['an unread manifest', manifests([], [GAP]), 'undecided', 'not read'],
  ['unknown content', manifests([false]), 'undecided', 'unknown content'],
  ['a credential beside doubts', manifests([false, true], [GAP]), 'non-compliant', /^1 encrypted credential/],
  ['no file', { installed: undefined, given: { envFiles: [] } }, 'undecided'],
]);

test.each([
  ['an empty config', { 'a.json': {} }, { config: 'a.json' }, 'config-clean'],
  ['an empty config', { 'a.yaml': '# later' }, { config: 'a.yaml' }, 'no-encrypted-embeds'],
  [
    'a manifest with nothing in it',
    { 'a.yaml': object('Namespace', '') },
    { manifest: 'a.yaml' },
    'no-encrypted-embeds',
  ],
  [
    'an install with no text',
    { 'a.json': { a: 1 }, 'app/a': new Uint8Array([0]) },
    { config: 'a.json', installDir: 'app' },
    'no-encrypted-embeds',
  ],
  [
    'a lost env file',
    { 'compose.yaml': { services: { a: { image: 'a', env_file: 'b' } } } },
    { manifest: 'compose.yaml' },
    'no-encrypted-embeds',
  ],
])('%s passes nothing (%#)', async (_, files, settings, assertion) => {
  expect((await scanFiles('6.2', files, settings)).assertion(`6.2/${assertion}`).status).toBe('undecided');
});

test.each([
  [{ manifests: false }, key, 'non-compliant'],
  [{ manifests: false }, '${A}', 'compliant'],
  [{ selfHosted: false }, key, 'non-compliant'],
  [{ selfHosted: false }, '${A}', 'not-applicable'],
])('under %j, a manifest that was given is judged (%#)', async (declare, value, status) => {
  const files = { 'compose.yaml': { services: { a: { image: 'a', environment: { DB_PASSWORD: value } } } } };
  const result = await scanFiles('6.2', files, { manifest: 'compose.yaml', declare });
  expect(result.assertion('6.2/manifests-by-reference').status).toBe(status);
});

async function rotationOf(config: object, declare = {}) {
  const map = { config: { secretRotation: '.job', secretExpiryAlert: '.alert' } };
  const result = await scanFiles('6.2', { 'a.json': { alert: '14d', ...config } }, { config: 'a.json', map, declare });
  return result.assertion('6.2/rotation').status;
}

test.each([
  ...['0 3 * * SUN', '@weekly', 'Monthly', 'rate(30 days)', 'every 90d', true].map((job) => [job, 'compliant']),
  ...['never', 'manual', false, 0, undefined].map((job) => [job, 'non-compliant']),
  ...['TODO', 'we do it by hand', '${SCHEDULE}', { enabled: true }].map((job) => [job, 'undecided']),
])('the rotation %j is %s', async (job, status) => {
  expect(await rotationOf({ job })).toBe(status);
});

test.each([
  [true, 'compliant'],
  [false, 'undecided'],
])('an interval beside automatic: %s is %s', async (automatic, status) => {
  expect(await rotationOf({ job: '90d', automatic })).toBe(status);
});

test('"no credentials" explains a missing rotation, until a credential shows', async () => {
  expect(await rotationOf({ job: false }, { credentials: [] })).toBe('not-applicable');
  expect(await rotationOf({ job: false, apiKey: '${KEY}' }, { credentials: [] })).toBe('non-compliant');
});

test('a sign-off on the store is for the references that were there', async () => {
  const digestWith = async (env: object) =>
    (await scanEntry('6.2', command('notes', { env }))).assertion('6.2/managed-store').digest;
  const signed = await digestWith({ API_TOKEN: '${A}' });
  expect(await digestWith({ API_TOKEN: '${A}', LEVEL: 'debug' })).toBe(signed);
  expect(await digestWith({ API_TOKEN: '${A}', DB_PASSWORD: '${B}' })).not.toBe(signed);
});

test.each([
  [{ http_auth: ['elastic', 'Winter2026!orders'] }, 'config-clean', 'non-compliant'],
  [{ auth: ['oauth2', 'mutual-tls'] }, 'config-clean', 'compliant'],
  [{ password: `ENC(${btoa(key)})` }, 'no-encrypted-embeds', 'non-compliant'],
])('in the config %j, %s is %s', async (config, assertion, status) => {
  const result = await scanFiles('6.2', { 'a.json': config }, { config: 'a.json' });
  expect(result.assertion(`6.2/${assertion}`).status).toBe(status);
  expect(result.stdout).not.toContain('Winter2026');
});

test('a Secret that a pod loads whole speaks against "no credentials"', async () => {
  const pod = object('Pod', 'spec: { containers: [{ name: a, image: a, envFrom: [{ secretRef: { name: b } }] }] }');
  const result = await scanFiles('6.2', { 'a.yaml': pod }, { manifest: 'a.yaml', declare: { credentials: [] } });
  expect(result.assertion('6.2/managed-store').status).toBe('undecided');
});

test.each([
  ['db.py', 'DB_PASS = "Harbor!Maple2026"'],
  ['gate.js', `const bypassToken = "${key}";`],
  ['client.py', `requests.get(url, auth=("app", "${key}"))`],
  ['settings.py', `DB_PASSWORD = os.environ.get("DB_PASSWORD", "${key}")`],
  ['config.js', `const password = process.env.DB_PASSWORD || '${key}';`],
  ['db.py', 'DB_PASSWORD = "Winter-Orders-2026"'],
  ['config.json', '{"user": "a", "password": "Zk82nqLw0pXr"}'],
  ['Dockerfile', `FROM scratch\nENV DB_PASSWORD=${key}`],
  ['a.service', `[Service]\nEnvironment=DB_PASSWORD=${key}`],
])('a literal in the installed %s', async (name, text) => {
  const result = await scanFiles(
    '6.2',
    { [`app/${name}`]: text, 'a.json': { level: 'info' } },
    { config: 'a.json', installDir: 'app' },
  );
  expect(result.assertion('6.2/artifacts-clean').status).toBe('non-compliant');
  expect(result.stdout).not.toContain(key);
});

test('words under the name password are no password in code', async () => {
  const code = "const form = { password: 'inputPassword1', newPassword: 'required', oldPassword: 'pbkdf2_sha256' };";
  const result = await scanFiles(
    '6.2',
    { 'app/form.js': code, 'a.json': { level: 'info' } },
    { config: 'a.json', installDir: 'app' },
  );
  expect(result.assertion('6.2/artifacts-clean').status).toBe('compliant');
});

test.each([
  ['db_password.txt', 'otter-beaver-9\n', 'non-compliant'],
  ['db_password.txt', '', 'compliant'],
  ['absent.txt', '', 'undecided'],
  ['/run/vault/db_password', '', 'compliant'],
])('a Compose secret from %s, beside a file that holds %j', async (file, content, status) => {
  const compose = { services: { a: { image: 'a', secrets: ['db'] } }, secrets: { db: { file } } };
  const result = await scanFiles(
    '6.2',
    { 'compose.yaml': compose, 'db_password.txt': content },
    { manifest: 'compose.yaml' },
  );
  expect(result.assertion('6.2/manifests-by-reference').status).toBe(status);
  expect(result.assertion('6.2/managed-store').status === 'non-compliant').toBe(status === 'non-compliant');
  expect(result.stdout).not.toContain('otter-beaver');
});
