import { generateKeyPairSync } from 'node:crypto';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith, madeUpKey, scanFiles } from '../support/clients.ts';

const word = ['otter', 'lamp', 5821].join('-');
const key = madeUpKey('searched');
const binary = new Uint8Array([127, 69, 76, 70, 0, 1]);
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');
const object = (kind: string, body: string, version = 'v1') =>
  `apiVersion: ${version}\nkind: ${kind}\nmetadata: { name: a }\n${body}\n`;
const resource = (spec: string) => object('Gateway', `spec:\n${spec}`, 'tools.example.com/v1');
const pod = object('Pod', 'spec: { containers: [{ name: a, image: a }] }');
const kustomization = (body: string) => object('Kustomization', body, 'kustomize.config.k8s.io/v1beta1');

test.each([
  ['config', 'a.json', `{\n// "password": "${word}"\n"level": "info" }`, 2],
  ['config', 'a.json', `{ "db": { "password": "${word}" },\n"db": {} }`, 1],
  ['config', 'a.json', `{\n"password": "a\\"${word}" }`, 2],
  ['config', 'a.yaml', `db:\n  password: ${word}\n  # password: ${word}`, 2],
  ['config', 'a.toml', `port = 1\n# client_secret = "${word}"`, 2],
  ['clientConfig', 'mcp.json', `{ "mcpServers": {\n// "a": { "args": ["--token", "${word}"] }\n} }`, 2],
  ['clientConfig', 'mcp.json', `{ "mcpServers": { "a": { "env": { "API_KEY": "${word}" } } },\n"mcpServers": {} }`, 1],
  ['manifest', 'Dockerfile', `FROM a\nCOPY <<EOF /a.json\n{ "password": "${word}" }\nEOF`, 2],
  ['manifest', 'Dockerfile', 'FROM a\nRUN cat <<EOF > /a.yaml\npassword: otterlamp\nEOF', 2],
  ['manifest', 'Dockerfile', 'FROM a\nRUN <<EOF\ntee /a.yaml <<"END"\npassword: otterlamp\nEND\nEOF', 2],
  ['manifest', 'Dockerfile', `FROM a\nRUN cat > /a.env <<EOF\nDB_PASSWORD=${word}\nEOF`, 3],
  ['manifest', 'a.service', `[Service]\nExecStart=/a\n#Environment=DB_PASSWORD=${word}`, 3],
  ['manifest', 'compose.yaml', `x-unused:\n  DB_PASSWORD: ${word}\nservices: { a: { image: a } }`, 2],
  ['manifest', 'a.yaml', resource(`  env:\n    - value: ${word}\n      name: DB_PASSWORD`), 6],
  ['manifest', 'a.yaml', resource(`  backends: [{ run: { env: [{ name: API_TOKEN, value: ${word} }] } }]`), 5],
  ['manifest', 'a.yaml', resource('  database:\n    password: otterlamp'), 6],
  ['manifest', 'a.yaml', resource(`  args:\n    - --api-key\n    - ${word}`), 7],
  ['manifest', 'a.yaml', object('Secret', `data:\n  password: ${btoa(`\xff\xfe${key}`)}`), 5],
  ['manifest', 'a.yaml', `{{- if .Values.on }}\n${object('Secret', `stringData:\n  password: ${word}`)}{{- end }}`, 6],
  ['manifest', 'a.yaml', kustomization(`secretGenerator:\n  - name: a\n    literals:\n      - password="${word}"`), 7],
  ['manifest', 'a.yaml', kustomization(`configMapGenerator: [{ name: a, literals: [API_KEY=${word}] }]`), 4],
])('the %s %s has one finding, on its line (%#)', async (input, name, text, line) => {
  const result = await scanFiles('6.2', { [name]: text }, { [input]: name });
  const assertion = result.assertion(input === 'manifest' ? '6.2/manifests-by-reference' : '6.2/config-clean');
  expect(assertion).toMatchObject({ status: 'non-compliant', message: /^1 secret/, evidence: [{ line }] });
  expect(result.stdout).not.toContain(word);
});

test.each([
  resource('  env: [{ name: API_TOKEN, valueFrom: { secretKeyRef: { name: orders-2026, key: api-token } } }]'),
  resource('  secrets: [{ name: orders-token, key: token, targetEnvName: API_TOKEN }]'),
  resource('  auth: { type: bearer, credentialsSecret: orders-db, clientSecretRef: { name: a, key: client-secret } }'),
  object(
    'ExternalSecret',
    `spec:
  target: { template: { data: { password: "{{ .connection }}" } } }
  data:
    - secretKey: orders-connection
      remoteRef: { key: prod/orders/db, property: password }`,
    'external-secrets.io/v1',
  ),
  object('Secret', `data: { password: ${btoa('changeme')} }`),
  object('Secret', `data: { auth: ${btoa(`admin:$2y$05$${key}\n`)} }`),
])('a manifest that only names secrets passes (%#)', async (text) => {
  const result = await scanFiles('6.2', { 'a.yaml': `${pod}---\n${text}` }, { manifest: 'a.yaml' });
  expect(result.assertion('6.2/manifests-by-reference').status).toBe('compliant');
});

test.each([
  ['MCPServer', 'compliant'],
  ['HelmRelease', 'undecided'],
])('a lone %s with no secret is %s', async (kind, status) => {
  const text = object(kind, 'spec: { source: orders }', 'tools.example.com/v1');
  const result = await scanFiles('6.2', { 'a.yaml': text }, { manifest: 'a.yaml' });
  expect(result.assertion('6.2/manifests-by-reference').status).toBe(status);
});

test.each([
  ['secretGenerator', 'envs: [a.env]', { 'a.env': `DB_PASSWORD=${word}` }, 'non-compliant'],
  ['secretGenerator', 'envs: [a.env]', { 'a.env': 'STRIPE=otterlamp' }, 'undecided'],
  ['secretGenerator', 'envs: [a.env]', { 'a.env': 'DB_USER=orders\nDB_PASSWORD=' }, 'compliant'],
  ['secretGenerator', 'envs: [absent.env]', {}, 'undecided'],
  ['secretGenerator', 'files: [password=db.txt]', { 'db.txt': 'otterlamp\n' }, 'non-compliant'],
  ['secretGenerator', 'files: [token.txt]', { 'token.txt': word }, 'non-compliant'],
  ['secretGenerator', 'files: [a.p12]', { 'a.p12': new Uint8Array([48, 130, 255]) }, 'undecided'],
  ['configMapGenerator', 'files: [a.properties]', { 'a.properties': 'db.password=otterlamp' }, 'non-compliant'],
  ['configMapGenerator', 'files: [a.properties]', { 'a.properties': 'level=info' }, 'compliant'],
])('a %s with %s, beside %j, is %s', async (generator, source, files, status) => {
  const text = `${pod}---\n${kustomization(`${generator}: [{ name: a, ${source} }]`)}`;
  const result = await scanFiles('6.2', { 'a.yaml': text, ...files }, { manifest: 'a.yaml' });
  expect(result.assertion('6.2/manifests-by-reference').status).toBe(status);
  expect(result.stdout).not.toContain('otter');
});

test.each([
  ['.env', utf16(`DB_PASSWORD=${word}\r\n`), 'non-compliant'],
  ['.env', utf16('LEVEL=info\r\n'), 'compliant'],
  ['a.properties', Buffer.from(`# é\ndb.password=${word}`, 'latin1'), 'non-compliant'],
  ['run', '#!/bin/sh\nexport DB_PASSWORD=otterlamp', 'non-compliant'],
  ['a.toml', `db = { password = "${word}" }`, 'non-compliant'],
  ['a.json', { args: ['redis-cli', '-a', word] }, 'non-compliant'],
  ['a.json', { tokens: { ci: {}, [key]: { client: 'desk' } } }, 'undecided'],
  ['a.yaml', `{{ template }}: [\npassword: ${word}`, 'non-compliant'],
  ['server', binary, 'undecided'],
  ['data.gz', binary, 'undecided'],
  ['orders.jar', 'PK', 'undecided'],
  ['__pycache__/gone.cpython-312.pyc', binary, 'undecided'],
  ['__pycache__/main.cpython-312.pyc', binary, 'compliant'],
  ['logo.png', binary, 'compliant'],
  ['node_modules/a/addon.node', binary, 'compliant'],
])('an install with %s (%#)', async (name, content, status) => {
  const result = await scanFiles('6.2', { 'app/main.py': '', [`app/${name}`]: content }, { installDir: 'app' });
  expect(result.assertion('6.2/artifacts-clean').status).toBe(status);
});

test.each([
  ['.env', '../outside/.env', 'undecided'],
  ['conf', '../outside', 'undecided'],
  ['.env', 'absent', 'undecided'],
  ['conf', 'tests', 'undecided'],
  ['.env', 'main.py', 'undecided'],
  ['start', 'main.py', 'compliant'],
  ['.env', '/run/secrets/orders.env', 'compliant'],
  ['bin/python3', '../../outside/python3', 'compliant'],
])('an install whose %s is a link to %s is %s', async (name, target, status) => {
  const secret = `API_TOKEN=${key}`;
  const folder = folderWith({ 'app/main.py': '', 'app/bin/a': '', 'app/tests/.env': secret, 'outside/.env': secret });
  symlinkSync(target, join(folder, 'app', name));
  const result = await scanFiles('6.2', {}, { installDir: 'app' }, folder);
  expect(result.assertion('6.2/artifacts-clean').status).toBe(status);
});

const compose = (rest = '') => `services:\n  a:\n    image: a\n${rest}`;
const mountsConfig = compose('    configs: [app]\nconfigs: { app: { file: app.ini } }');
const password = `DB_PASSWORD=${word}\n`;
const privateKey = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });

test.each([
  ['compose.yaml', '.env', { 'compose.yaml': compose(), '.env': password }],
  ['compose.yaml', '.env', { 'compose.yaml': compose('    env_file: .env'), '.env': password }],
  ['compose.yaml', 'db/.env', { 'compose.yaml': 'include: [db/a.yaml]', 'db/a.yaml': compose(), 'db/.env': password }],
  ['compose.yaml', 'app.ini', { 'compose.yaml': mountsConfig, 'app.ini': password }],
  ['deploy', 'deploy/.env', { 'deploy/compose.yaml': compose(), 'deploy/.env': password }],
  ['deploy', 'deploy/prod.env', { 'deploy/a.yaml': pod, 'deploy/prod.env': password }],
  ['deploy', 'deploy/tls/a.pem', { 'deploy/a.yaml': pod, 'deploy/tls/a.pem': privateKey }],
  ['deploy', 'deploy/db_password.txt', { 'deploy/a.yaml': pod, 'deploy/db_password.txt': word }],
])('with the manifest %s, a secret in %s is one finding (%#)', async (manifest, file, files) => {
  const result = await scanFiles('6.2', files, { manifest });
  const { status, evidence } = result.assertion('6.2/manifests-by-reference');
  expect([status, evidence.map((place) => place.file.endsWith(file))]).toEqual(['non-compliant', [true]]);
  expect(result.stdout).not.toContain(word);
});

test.each([
  ['compliant', { 'deploy/.env': 'TAG=1', 'deploy/.env.example': password, 'deploy/a.png': binary }],
  ['compliant', { 'deploy/README.md': 'Set a password.' }],
  ['undecided', { 'deploy/README.md': `Set SECRET_KEY_BASE="${key}".` }],
  ['undecided', { 'deploy/keys.pdf': binary }],
  ['undecided', { 'deploy/compose.yaml': mountsConfig }],
])('a folder of manifests is %s with other files in it (%#)', async (status, files) => {
  const result = await scanFiles('6.2', { 'deploy/compose.yaml': compose(), ...files }, { manifest: 'deploy' });
  expect(result.assertion('6.2/manifests-by-reference').status).toBe(status);
});

test('a secret that services merge in is one finding, where it is written', async () => {
  const service = '{ image: a, environment: { <<: *shared } }';
  const text = `x-shared: &shared\n  DB_PASSWORD: ${word}\nservices:\n  a: ${service}\n  b: ${service}`;
  const result = await scanFiles('6.2', { 'compose.yaml': text }, { manifest: 'compose.yaml' });
  expect(result.assertion('6.2/manifests-by-reference').evidence).toMatchObject([{ line: 2 }]);
});

test.each([
  ['Makefile', `API_TOKEN := ${key}`, 'non-compliant'],
  ['notes.txt', `password: ${word}`, 'non-compliant'],
  ['Db.cs', `var text = "Server=db;Password=${key.toLowerCase()};";`, 'non-compliant'],
  ['Makefile', 'API_TOKEN ?= $(shell cat token)', 'compliant'],
  ['requirements.txt', 'tiktoken==0.7.0\nextension-token>=2024.1\n', 'compliant'],
  ['Db.cs', 'var text = $"Server=db;Password={password};";', 'compliant'],
])('an installed %s with %j is %s', async (name, text, status) => {
  const result = await scanFiles('6.2', { [`app/${name}`]: text }, { installDir: 'app' });
  expect(result.assertion('6.2/artifacts-clean').status).toBe(status);
});

test('a secret that only the text shows is hidden also where 6.2 does not run', async () => {
  const text = compose(`    user: '1000'\n    security_opt: [${word}]\n# password: ${word}`);
  const { stdout } = await scanFiles('9', { 'compose.yaml': text }, { manifest: 'compose.yaml' });
  expect(stdout).toContain('[redacted]');
  expect(stdout).not.toContain(word);
});
