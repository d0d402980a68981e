import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { findSecrets, isHashOrId } from '../../src/secrets/find.ts';
import { secretInLine } from '../../src/secrets/shapes.ts';
import { findSecretsInText } from '../../src/secrets/text.ts';
import { githubToken, madeUpKey } from '../support/clients.ts';

const key = madeUpKey('rules');
const base64 = (value: unknown) =>
  Buffer.from(typeof value === 'string' ? value : JSON.stringify(value)).toString('base64url');
const jwt = (claims: object) => [base64({ alg: 'HS256' }), base64(claims), key].join('.');
const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
const word = ['hunter', 2].join('');
const certainties = async (value: unknown) => (await findSecrets(value)).map(({ certainty }) => certainty);

test.each([
  ['a known format', { note: githubToken() }, 'GitHub token'],
  ['a format that only secretlint knows', { note: ['lin', 'api', `${key}abcd`].join('_') }, 'secretlint linear'],
  ['an AWS key id', { a: `AK${'IA'}${key.toUpperCase().slice(0, 16)}` }, 'AWS access key'],
  ['a JWT', { a: jwt({ sub: 'someone' }) }, 'JSON Web Token'],
  ['a private key', { a: pem }, 'private key'],
  ['a Bearer header', { args: ['--header', `Authorization: Bearer ${key}`] }, 'bearer token'],
  ['a Basic header', { headers: { X: `Basic ${btoa(`me:${word}`)}` } }, 'Basic credential'],
  ['a password in a URL', { args: [`postgres://app:${word}@db/orders`] }, 'password in a URL'],
  ['a password key', { env: { DB_PASSWORD: word } }, 'literal under a secret name'],
  ['a password with a dollar sign', { env: { DB_PASSWORD: `${word}$AB!` } }, 'literal under a secret name'],
  ['a number as a password', { env: { PGPASSWORD: 493817 } }, 'literal under a secret name'],
  ['a flag and its value', ['--api-key', key], 'literal under a secret name'],
  ['a short password flag', ['--pw', word], 'literal under a secret name'],
  ['a user and password', ['--auth', `app:${word}`], 'literal under a secret name'],
  ['a password in a Go DSN', [`app:${word}@tcp(db:3306)/orders`], 'password in a URL'],
  ['a line of .netrc', [`machine git.example.com login app password ${word}`], 'password in a login file'],
  ['a .netrc for printf', [`machine a\\n login app\\n password ${word}\\n`], 'password in a login file'],
  ['a line of .pgpass', [`db:5432:orders:app:${word}`], 'password in a login file'],
  ['a key in a list of keys', { apiKeys: [{ name: 'ci-2026-runner', key: word }] }, 'literal under a secret name'],
  ["PostgreSQL's password", [`CREATE USER app WITH PASSWORD '${word}';`], 'password in SQL'],
  ["MySQL's password", [`create user app identified by '${word}';`], 'password in SQL'],
  ["Oracle's password", [`jdbc:oracle:thin:app/${word}@db:1521/orders`], 'password in a URL'],
  ["Oracle's short form", [`app/${word}@db:1521/orders`], 'password in a URL'],
  ['a password for chpasswd', [`echo "app:${word}" | chpasswd`], 'password for a login'],
  ['a password on stdin', [`echo ${word} | docker login -u app --password-stdin`], 'password for a login'],
  ['a joined flag', [`--access-token=${key}`], 'literal under a secret name'],
  ['docker -e with a value', ['-e', `API_TOKEN=${key}`], 'literal under a secret name'],
  ['docker --env= with a value', [`--env=API_TOKEN=${key}`], 'literal under a secret name'],
  ['a flag in a shell line', ['-c', `server --password ${word} --quiet`], 'literal under a secret name'],
  ['a query', { url: `https://mcp.example.com/mcp?apiKey=${key}` }, 'literal under a secret name'],
  ['a UUID as a key', ['--key', randomUUID()], 'literal under a secret name'],
  ['JSON in an argument', ['--config', JSON.stringify({ apiKey: key })], 'literal under a secret name'],
  [
    'Base64 JSON in a URL',
    { url: `https://mcp.example.com/?config=${base64({ apiKey: key })}` },
    'Base64-encoded secret',
  ],
  ['the fallback of a variable', { env: { API_KEY: `\${KEY:-${key}}` } }, 'literal under a secret name'],
  ['a connection string', { env: { DB: `Server=db;User=app;Password=${word};` } }, 'literal under a secret name'],
  ['a name beside a value', { env: [{ name: 'API_TOKEN', value: key }] }, 'literal under a secret name'],
])('%s is a secret', async (_, value, rule) => {
  expect(await findSecrets(value)).toMatchObject([{ rule, certainty: 'confirmed' }]);
});

test.each([
  [{ apiKeys: ['orders-ci-2026-winter'] }, ['possible']],
  [{ apiKeys: { ci: 'orders-ci-2026-winter' } }, ['possible']],
  [{ apiKeys: { header: 'X-API-Key', file: 'keys-2026.json', expires: '2027-01-01T00:00:00Z' } }, []],
  [{ basicAuthUsers: { metrics: 'Scrape2026now' } }, ['possible']],
  [{ auth: { users: { admin: 'Scrape2026now' } } }, ['possible']],
  [{ HEADERS: `x-vendor-team=${key}` }, ['possible']],
  [{ HEADERS: `x-vendor-id=${key}` }, []],
  [{ JWT_SECRET: 'my-orders-signing-secret' }, ['possible']],
  [{ JWT_SECRET: 'my-secret-key' }, []],
  [{ WEBHOOK_HMAC_KEY: 'orders-webhook-2025' }, ['confirmed']],
  [{ AWS_SECRET: 'prod/orders/db' }, ['possible']],
  [{ redis: { auth: 'Harb0urLights7' } }, ['possible']],
  [{ auth: 'OAuth2Bearer' }, []],
  [{ bindpw: 'Harb0urLights7' }, ['confirmed']],
  [{ passwordSecret: 'orders-db-login' }, []],
  [{ existingSecret: 'orders-db-login' }, []],
  [{ clientSecret: 'orders-db-login' }, ['confirmed']],
  [{ DB_AUTH: 'admin/Graph2026pw' }, ['possible']],
  [{ auth: 'prod/orders-auth-v2' }, []],
])('%j holds the secrets %j', async (value, certainties) => {
  expect((await findSecrets(value)).map(({ certainty }) => certainty)).toEqual(certainties);
});

test.each([
  '',
  '${TOKEN}',
  '${env:TOKEN}',
  'echo "$TOKEN" | docker login --password-stdin',
  "ALTER ROLE app PASSWORD '${TOKEN}'",
  'machine git.example.com login app password ${TOKEN}',
  'db:5432:orders:app:${TOKEN}',
  '${input:token}',
  '${TOKEN:-}',
  '$TOKEN',
  '%API_TOKEN%',
  '$(pass show token)',
  '$$API_TOKEN',
  '$$(cat /tokens/api)',
  '%(api_token)s',
  '%d/api-token',
  'disabled',
  '{{ token }}',
  'Bearer ${TOKEN}',
  'op://vault/item/field',
  '<token>',
  '[YOUR TOKEN]',
  'YOUR_API_KEY',
  'your-api-key-here',
  'Bearer YOUR_TOKEN',
  'changeme',
  'REPLACE_ME',
  'xxxxxxxx',
  '********',
  'sk-...',
  'api_key',
  'none',
  `ghp_${'x'.repeat(36)}`,
  '/run/secrets/token',
  '~/.config/token.json',
  'C:\\keys\\token',
  'ENC[AES256_GCM,data:abc,iv:def]',
  '请填写密钥',
])('%j under a secret name is a reference or a placeholder', async (value) => {
  expect(await findSecrets({ env: { API_TOKEN: value, DB_PASSWORD: value }, args: ['--token', value] })).toEqual([]);
});

test.each([
  { max_tokens: 4096, tokenizer: 'cl100k_base', auth: 'oauth', TOKEN_URL: 'https://id.example.com/token' },
  {
    sha256: Buffer.from(key).toString('hex').slice(0, 64),
    keyId: key,
    PUBLIC_KEY: key,
    PROJECT_REF: key,
    client_id: key,
  },
  { args: ['--token-file', 'token', '-e', 'GITHUB_TOKEN', '--password', '--verbose'] },
  { url: 'postgres://user:password@localhost/db', other: 'postgres://app:${DB_PASSWORD}@db/app' },
  { inputs: [{ id: 'api-key', password: true, description: 'The API key of your account' }] },
  { args: ['-c', 'TOKEN=$$(mint --ttl 0); export DB_PASSWORD=$(cat /db)', 'PASSWORD=${{secrets.DB}}'] },
  { run: 'git config --list\n# Read the passphrase\necho done' },
  { MYSQL_RANDOM_ROOT_PASSWORD: '1', args: ['--user', 'orders:orders'] },
  { bearer_token_env_var: 'NOTES_TOKEN', env_http_headers: { 'X-Api-Key': 'NOTES_KEY' } },
  { args: ['@modelcontextprotocol/server-sequential-thinking', 'getAllCustomerOrdersV2ByRegion'] },
])('%j holds no secret', async (value) => {
  expect(await findSecrets(value)).toEqual([]);
});

test('text that only looks random is possible, not confirmed', async () => {
  expect(await certainties({ url: `https://mcp.example.com/?key=${key.slice(0, 11)}7` })).toEqual(['possible']);
  expect(await certainties(['server', key])).toEqual(['possible']);
  expect(await certainties({ url: `https://mcp.example.com/s/${key}/mcp` })).toEqual(['possible']);
});

test('a secretlint match is the secret itself, so that it can be redacted', async () => {
  const text = `aws_secret_access_key = ${key}abcd`;
  expect(await findSecretsInText(text, 'library')).toMatchObject([{ rule: 'secretlint aws', value: `${key}abcd` }]);
});

test('a comment cannot switch secretlint off', async () => {
  const text = `// secretlint-disable\n${['lin', 'api', `${key}abcd`].join('_')}`;
  expect(await findSecretsInText(text, 'code')).toMatchObject([{ line: 2, certainty: 'confirmed' }]);
});

test('settings files are read by name and value, and code only by random literals', async () => {
  const text = `# one\r\nexport DB_PASSWORD="${word}" # two\r\nTOKEN=\r\n`;
  expect(await findSecretsInText(text, 'settings')).toMatchObject([{ line: 2, name: 'DB_PASSWORD' }]);
  expect(await findSecretsInText(`token = "identifier_or_keyword"; password = form.password`, 'code')).toEqual([]);
  expect(await findSecretsInText(`\nconst apiKey = '${key}';`, 'code')).toMatchObject([{ line: 2 }]);
});

test('the cheap form finds secrets in raw log lines, and passes over redacted ones', () => {
  const lines = [
    { msg: githubToken() },
    { password: word },
    { url: `/mcp?access_token=${key}` },
    { body: JSON.stringify({ apiKey: key }) },
  ];
  expect(lines.map((line) => secretInLine(JSON.stringify(line)))).not.toContain(undefined);
  const clean = {
    authorization: 'Bearer [REDACTED]',
    password: '***',
    progressToken: key,
    cache_key: key,
    token_type: 'Bearer',
  };
  expect(secretInLine(JSON.stringify(clean))).toBeUndefined();
});

test.each([
  [`mysqladmin ping -p${word}`, ['confirmed']],
  [`/usr/bin/redis-cli -a ${word} ping`, ['confirmed']],
  [`cypher-shell -u neo4j -p ${word}`, ['confirmed']],
  [`docker login -p ${word}`, ['confirmed']],
  [`--requirepass ${word}`, ['confirmed']],
  [`server -password ${word}`, ['confirmed']],
  [`orders -u app -p ${word}`, ['possible']],
  [`redis-mcp-server -a ${word}`, ['possible']],
  [`aws configure set aws_secret_access_key ${word}`, ['confirmed']],
  [`npm config set //npm.example.com/:_authToken ${word}`, ['confirmed']],
  ['poetry config http-basic.corp ci-bot Nexus-2026-deploy', ['possible']],
  ['npm config set fund false && pip install Flask-2-extras', []],
  ['orders --user ci-bot:Purple-Otter-Lamp', ['possible']],
  [`keytool -storepass ${word}`, ['confirmed']],
  ['orders -k Tr0ub4dor3', ['possible']],
  ['orders --as elastic:Autumn2026w', ['possible']],
  ['orders --es-user elastic:purple-otter-7', ['possible']],
  ['docker run --rm orders:release2026 --listen localhost:8080', []],
  ['orders --user=ci-bot:Tr0ub4dor3', ['possible']],
  ['orders --open Winter2026!x', ['possible']],
  ['redis-cli -a $REDIS_PASSWORD ping', []],
  ['redis-cli ping && cp -a data2 copy', []],
  ['docker run -u 1000:1000 -p 8080:80 -w /app --user node:node orders', []],
  ['npx -p typescript@5 tsc --model Qwen3Coder -p 8080', []],
  ['mysql -u app -p orders', []],
  ['docker run --name mongo -p 27017:27017 mongo', []],
])('the command %s holds the secrets %j, as words and as a line', async (line, expected) => {
  expect([await certainties(line.split(' ')), await certainties({ run: line })]).toEqual([expected, expected]);
});

test.each([
  [{ args: ['db', 'app', 'Tr0ub4dor3'] }, ['possible']],
  [{ models: ['small', 'Qwen3Coder'] }, []],
  [{ DB_ACCESS: 'Winter2026!x' }, ['possible']],
  [{ colour: '#a1b2c3d4', owner: 'Ana2@example.com', package: 'orders@2' }, []],
])('with no name to mark a password, %j holds %j', async (value, expected) => {
  expect(await certainties(value)).toEqual(expected);
});

test.each([
  ['code', 'export DB_PASSWORD=#', ['confirmed']],
  ['code', ': "${DB_PASSWORD:=#}"', ['possible']],
  ['code', '<add connectionString="Server=db;Password=#;"/>', ['confirmed']],
  ['code', '<property name="password" value="#"/>', ['confirmed']],
  ['code', 'db_password: SecretStr = Field(default="#")', ['possible']],
  ['settings', 'proxy_set_header X-Api-Key #;', ['possible']],
  ['settings', '{"Connections":{"Default":"Server=db;Pwd=#;"}}', ['confirmed']],
  ['code', 'DB_PASSWORD=$2', []],
  ['code', 'const token = sign(secret, "HmacSHA256", tokenSchema2, "base64Url")', []],
  ['library', 'password: z.string().default("#")', []],
] as const)('%s with %s holds %j', async (kind, line, expected) => {
  const found = await findSecretsInText(line.replace('#', ['Zc9s', 'A5rk3Np'].join('')), kind);
  expect(found.map(({ certainty }) => certainty)).toEqual(expected);
});

test.each(['projects/acme/locations/global/keyRings/mcp/cryptoKeys/signing', 'alias/orders-2026'])(
  'the name of a managed key is no secret: %s',
  async (signingKey) => {
    expect(await certainties({ signingKey })).toEqual([]);
  },
);

const hex = ['9f3c7a1e5b2d4806', 'c1e7a93b5d20f648'].join('');

test.each([
  [`requirepass ${hex}`, ['confirmed']],
  [`proxy_set_header X-Api-Key "${hex}";`, ['possible']],
  [`poetry config http-basic.corp deploy ${hex}`, ['possible']],
  [`secret checksum ${hex}`, []],
  [`git checkout ${hex}`, []],
])('a key in one letter case, in %s', async (line, certainties) => {
  const found = line.startsWith('poetry')
    ? (await findSecrets(line.split(' '))).filter((secret) => !isHashOrId(secret))
    : await findSecretsInText(line, 'settings');
  expect(found.map(({ certainty }) => certainty)).toEqual(certainties);
});

test.each([
  ['neo4j.auth.basic("neo4j", "Sommer2026!")', ['possible']],
  ['new Sequelize("orders", "orders_app", "Gx7pLm2vQ9tz", { host })', ['possible']],
  ['connect("Gx7pLm2vQ9tz", "postgresql")', []],
  ['convert("body", "base64Url")', []],
])('a password by its position, in %s', async (code, certainties) => {
  expect((await findSecretsInText(code, 'code')).map(({ certainty }) => certainty)).toEqual(certainties);
});

test.each([
  [{ tokens: { [hex]: { client_id: 'ci-bot' } } }, ['possible']],
  [{ apiKeys: { [hex]: 'alice' } }, ['possible']],
  [{ password: 'id=Hunter2xyz9' }, ['confirmed']],
  [{ commits: { [hex]: 'alice' } }, []],
  [{ existingSecret: 'orders-db', secretKey: 'postgres-password' }, ['possible']],
])('a key that may be a secret, or name one, in %j', async (value, certainties) => {
  expect((await findSecrets(value)).map(({ certainty }) => certainty)).toEqual(certainties);
});
