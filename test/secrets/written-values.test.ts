import { expect, test } from 'vitest';
import { findSecrets } from '../../src/secrets/find.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { findSecretsInText, type TextKind } from '../../src/secrets/text.ts';
import { madeUpKey } from '../support/clients.ts';

const word = ['otter', 'lamp', 5821].join('-');
const key = madeUpKey('written');
const certaintiesIn = async (text: string, kind: TextKind) =>
  (await findSecretsInText(text, kind)).map(({ certainty }) => certainty);

const IN_SCRIPTS = [
  '// "DB_PASSWORD": "§"',
  '/* "args": ["--token", "§"] */',
  '// "args": [\n//   "--api-key",\n//   "§"\n// ]',
  '# password: §',
  'level: info # password: §',
  '# old password: §',
  '# DB_PASSWORD=§',
  '; password = §',
  "# client_secret = '§'",
  '# ENV DB_PASSWORD §',
  '#   - DB_PASSWORD=§',
  '#Environment="API_TOKEN=§"',
  '#Environment=API_TOKEN=§',
  '#  - name: DB_PASSWORD\r\n#    value: §\r\n',
  '# args:\n#   - --token\n#   - §',
  'env: [{ name: DB_PASSWORD, value: § }]',
  'login: { user: app, password: § }',
  'password: &shared §',
  'password: |\n  §\n',
  'COPY <<EOF /app/.env\nDB_PASSWORD=§\nEOF',
  'COPY <<EOF /app/app.ini\n[db]\npassword = §\nEOF',
  'COPY <<EOF /etc/redis.conf\nrequirepass §\nEOF',
  'RUN echo "API_TOKEN=§" > /app/.env',
  'export DB_PASSWORD=§',
  'db_password=§',
  'A=1 PGPASSWORD=§ psql',
  'exec server --password § --quiet',
  'podman run -i notes --secret §',
  'spring.datasource.password=§',
  'example.com/api-token: §',
];

const IN_CODE = [
  'DB_PASSWORD = "§"',
  'DB_PASSWORD     = "§"',
  'db_password: str = "§"',
  'api_key: str | None = "§"',
  'PASSWORD = """§"""',
  "DATABASES = {'default': {'PASSWORD': '§'}}",
  'connect(host="db", password="§")',
  'os.environ["API_TOKEN"] = "§"',
  'os.environ.setdefault("DB_PASSWORD", "§")',
  'config("DB_PASSWORD", default="§")',
  'os.getenv("DB_PASSWORD") or "§"',
  "const clientSecret: string = '§';",
  'const apiKey = process.env.API_KEY ?? `§`;',
  "module.exports = { db: { password: '§' } };",
  '// const password = "§";',
  'dbPassword := "§"',
  'var dbPassword string = "§"',
  'var jwtSecret = []byte("§")',
  'Config{Password: "§"}',
  'const API_KEY: &str = "§";',
  'private static final String DB_PASSWORD = "§";',
  "define('DB_PASSWORD', '§');",
  "'password' => '§',",
  '$env:DB_PASSWORD = "§"',
  '<password>§</password>',
  'if (password === "§") allow();',
  'export DB_PASSWORD=§',
  'DB_PASSWORD=§',
];

test.each([
  ...IN_SCRIPTS.flatMap((text) => [['script', text] as const, ['settings', text] as const]),
  ...IN_CODE.map((text) => ['code', text] as const),
])('%s: %j holds one secret, which is also hidden', async (kind, template) => {
  for (const value of [word, key]) {
    const text = template.replace('§', value);
    const line = template.slice(0, template.indexOf('§')).split('\n').length;
    expect(await findSecretsInText(text, kind)).toMatchObject([{ certainty: 'confirmed', value, line }]);
    expect(new Secrets().redactEcho(text)).not.toContain(value);
  }
  for (const value of ['${DB_PASSWORD}', '<password>', 'changeme'])
    expect(await certaintiesIn(template.replace('§', value), kind)).toEqual([]);
});

test.each([
  ['script', 'export DB_PASSWORD=otterlamp', ['confirmed']],
  ['script', '# password: otterlamp', ['possible']],
  ['script', `# the password is ${word}`, ['possible']],
  ['code', 'DB_PASSWORD = "otterlamp"', ['confirmed']],
  ['code', 'DB_PASSWORD = "Password123!"', ['confirmed']],
  ['script', '# DB_PASSWORD=otter.lamp7', ['confirmed']],
  ['code', 'password = "otterLamp7"', ['confirmed']],
  ['code', 'password = "ott3r:l@mp/(x"', ['possible']],
  ['code', 'DB_PASSWORD = "58217734"', ['possible']],
  ['code', `NOTES_TOKEN = "${word}"`, ['possible']],
  ['code', 'JWT_SECRET = "otter-lamp-harbour"', ['possible']],
  ['code', 'connect(password="otterlamp")', ['possible']],
  ['code', `verifier = Static(tokens={\n  "${key}": {"client_id": "ci"}})`, ['possible']],
  ['code', `const API_KEYS = new Set(['${key}']);`, ['possible']],
  ['code', `def f():\n    """Try it:\n    f(password="${word}")\n    """`, ['possible']],
  ['code', `TEXT = """a\n"""\nPASSWORD = "${word}"\nMORE = """b\n"""`, ['confirmed']],
  ['code', `/**\n * f({ password: '${word}' })\n */`, ['possible']],
  ['docs', `Set "password": "${word}".`, ['possible']],
] as const)('%s: %j holds %j', async (kind, text, certainties) => {
  expect(await certaintiesIn(text, kind)).toEqual(certainties);
});

test.each([
  '# password: the one that the database asks for',
  '# Token: optional',
  '# Pass --token to the server, or set a password for it.',
  '# API_KEY=get one from the portal',
  'password: {{ .Values.password | quote }}',
  'password: *shared',
  'password: !secret db',
  'automountServiceAccountToken: false',
  'secretName: orders-db-2026',
  'secretKeyRef: { name: orders-db, key: password }',
  'volumes: ["db-secret:/run/db", "./token:/token2026:ro"]',
  'image: vault-secret:1.2.3-alpine',
  `checksum/secret: ${Buffer.from(key).toString('hex').slice(0, 64)}`,
  'nginx.ingress.kubernetes.io/auth-secret: basic-auth-users',
  'RUN --mount=type=secret,id=npm_token npm ci',
  'Secret=orders-db-2026,type=env,target=DB_PASSWORD',
  'token = request.headers.authorization',
  'password = getpass()',
  'connect(user=name, password=given)',
  'echo "Password:" && read -r answer',
  'id-token: write',
  '    name: {{ .Release.Name }}-gateway-secret\n- configMapRef:',
  '"cookie": "^0.7.1"',
  'docker run -e API_TOKEN orders2026',
  '"args": ["run", "-e", "GREETING=good day", "-v", "/run/a:/b", "--secret", "notes-api-key", "notes"]',
  'ExecStart=/usr/bin/podman run \\\n  --label a="b c" \\\n  --secret notes-api-key notes',
  'token: orders_1a2b3c...',
  'dsn = "password=" + given + ";"',
  'url: https://example.com/?password={given}',
])('the script %j holds no secret', async (text) => {
  expect(await certaintiesIn(text, 'script')).toEqual([]);
});

test.each([
  'password = other_value2',
  'PASSWORD=OTHER_VALUE2',
  'DB_PASSWORD = "db.password"',
  'API_KEY = "x-goog-api-key"',
  'RESET_PASSWORD = "reset-password"',
  'BAD_PASSWORD = "The password is not right."',
  'if (typeof accessToken === "function") return;',
  'token = "identifier2"',
  'fields = ["password", "address2"]',
  'labels = { password: "Passwort" }',
  'password = f"{user}2026"',
])('the code %j holds no secret', async (text) => {
  expect(await certaintiesIn(text, 'code')).toEqual([]);
});

const hex = Buffer.from(key).toString('hex');

test.each([
  `$2b$12$${key}${key.slice(0, 17)}`,
  `$$2y$$05$$${key}${key.slice(0, 17)}`,
  `$argon2id$v=19$m=65536,t=3,p=4$${key.slice(0, 22)}$${key}+${key}`,
  `$6$rounds=5000$${key.slice(0, 8)}$${key}`,
  `admin:$apr1$${key.slice(0, 8)}$${key.slice(0, 22)}`,
  `{SSHA}${key}`,
  `{bcrypt}$2a$10$${key}`,
  `pbkdf2_sha256$600000$${key.slice(0, 12)}$${key}=`,
  `scrypt:32768:8:1$${key.slice(0, 12)}$${hex}`,
  `sha256:${hex.slice(0, 64)}`,
  `SCRAM-SHA-256$4096:${key}==$${key}=:${key}=`,
  `md5${hex.slice(0, 32)}`,
  `*${hex.slice(0, 40).toUpperCase()}`,
  'Bearer',
  'scram-sha-256',
])('the hash or scheme %s is no secret', async (value) => {
  expect(await findSecrets({ password: value, Authorization: value, args: ['--token', value] })).toEqual([]);
  for (const kind of ['settings', 'script', 'code'] as const)
    expect(await certaintiesIn(`DB_PASSWORD=${value}\npassword: "${value}"`, kind)).toEqual([]);
});

test.each(['Negotiate', 'OAuth2', 'client_credentials', 'ldap'])('the scheme %s may be a password', async (value) => {
  expect(await findSecrets({ Authorization: value, args: ['--token', value] })).toEqual([]);
  expect(await findSecrets({ password: value })).toMatchObject([{ certainty: 'possible' }]);
});

test.each([`{noop}${word}`, `$1$${word}`, `md5${word}`])('%s only starts like a hash', async (password) => {
  expect(await findSecrets({ password })).toMatchObject([{ certainty: 'confirmed' }]);
});

test.each([
  ['podman run -i --secret notes-api-key notes', []],
  ['/usr/bin/podman run --rm -v /a:/b --secret=notes-api-key --secret db2026 notes', []],
  ['docker service create --name a --secret notes-api-key notes', []],
  ['docker buildx build --secret id=npm,src=.npmrc .', []],
  ['podman run -i notes --secret notes-api-key', ['confirmed']],
  ['uv run --secret notes-api-key notes', ['confirmed']],
  ['notes --token-file token2026 --password-file=db.pass --secret-name notes-api-key', []],
])('the command %s holds %j, as words and as a line', async (line, expected) => {
  for (const value of [line.split(' '), { run: line }])
    expect((await findSecrets(value)).map(({ certainty }) => certainty)).toEqual(expected);
  expect(await certaintiesIn(line, 'script')).toHaveLength(expected.length);
});

test.each([
  [{ existingSecret: 'orders' }, []],
  [{ cookie: '0.18.1', 'generate-password': '^1.7.1-beta.2' }, []],
  [{ password: '12.11.1987' }, ['confirmed']],
  [{ resetPasswordSecret: 'otter-lamp' }, ['possible']],
  [{ passwordSecret: 'winter_26', apiKeySecret: 'Otter/Lamp42' }, ['possible', 'possible']],
  [{ tokens: { 'otter-lamp': { client_id: 'desk' } } }, ['possible']],
  [{ tokens: { 'front-desk': { scopes: ['read'], env: 'DESK_TOKEN' }, lifetimes: { access: 60 } } }, []],
  [{ Cookie: 'session=readiness-probe' }, ['possible']],
  [{ Cookie: `session=${key}` }, ['confirmed']],
  [{ user_config: { login: { sensitive: true, default: word }, level: { default: word } } }, ['confirmed']],
  [{ credentialsSecret: 'orders-db', tlsSecret: 'orders-tls', passwordSecretKey: 'admin-login' }, []],
  [{ secretRef: 'orders-db-2026', secretName: 'orders-db-2026', secretId: 'prod/orders/db' }, []],
  [{ apiKeySecret: 'prod/orders/api-key', secretName: 'orders', secretKey: 'connectionString' }, []],
  [{ secretName: 'orders', secretKey: key }, ['confirmed']],
  [{ tokenSecret: 'orders-openai' }, ['possible']],
  [{ secret: 'orders-db-credentials' }, ['possible']],
  [{ PASSWORD_SECRET: 'otter-lamp' }, ['possible']],
  [{ passwordSecret: key }, ['confirmed']],
  [{ AUTH_SECRET_KEY: 'otter-lamp-harbour' }, ['confirmed']],
  [{ tokens: { 'dev-alice-token': { client_id: 'alice' } } }, ['possible']],
  [{ bearerTokens: { [word]: 'alice' } }, ['possible']],
  [{ tokens: { 'runner-2026-eu': { token: '${CI_TOKEN}' }, 'runner-2026-us': '${US_TOKEN}' } }, []],
  [{ secrets: { 'orders-db-2026': { external: true } } }, []],
])('%j holds %j', async (value, certainties) => {
  expect((await findSecrets(value)).map(({ certainty }) => certainty)).toEqual(certainties);
});

test('the key of a table of tokens is hidden, whichever check shows it', () => {
  const secrets = new Secrets();
  secrets.learn({ auth: { tokens: { [key]: { clientId: 'desk' } } } });
  expect(secrets.show(`The setting ${key}.clientId is "desk".`)).not.toContain(key);
});
