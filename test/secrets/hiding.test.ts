import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from 'vitest';
import { quote } from '../../src/model/words.ts';
import { findSecrets } from '../../src/secrets/find.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { findSecretsInText } from '../../src/secrets/text.ts';
import { githubToken, madeUpKey, sha256 } from '../support/clients.ts';

const WORD = ['Tq4', 'mZ81', 'vk'].join('');

test.each([
  'Server=db;User Id=app;Pwd=§;Encrypt=yes',
  'Driver=pg;UID=app;PWD=§;',
  'Driver=pg;PWD={§};UID=app',
  'jdbc:sqlserver://db:1433;user=app;password=§;encrypt=true',
  'jdbc:oracle:thin:app/§@//db:1521/orders',
  'host=db password=§ dbname=orders',
  'app:§@tcp(db:3306)/orders',
  'machine db login app password §',
  'db:5432:orders:app:§',
  'app:§@db.internal/orders',
  "connect({'password': '§'}) failed",
  "[(b'x-api-key', b'§')]",
  "spawn ['--password', '§']",
  '{"body":"{\\"client_secret\\":\\"§\\"}"}',
  '{"name":"API_TOKEN","value":"§"}',
  "{ token: '§', user: 'app' }",
  ':password => "§"',
  '{User:app Password:§ Port:5432}',
  'map[X-Api-Key:[§]]',
  'db:\n  password: §\n  host: db',
  'token: |\n  §\nhost: db',
  'sent X-Api-Key: § to the API',
  'sent Authorization: SSWS §',
  'Cookie: §',
  '<password>§</password>',
  '<add key="ApiKey" value="§"/>',
  'server --api-key § --verbose',
  'curl -u app:§ localhost',
  '-Ddb.password=§',
  'body was password%3D§',
  'the password is §.',
  '{"dsn":"postgres:\\/\\/§@db"}',
  'next=postgres%3A%2F%2F§%40db',
  '{\\u0022password\\u0022:\\u0022§\\u0022}',
  'DBPASS=§',
  'redis-cli -h db -a §',
  "CREATE USER app IDENTIFIED BY '§'",
])('%j loses its secret and nothing else', (template) => {
  const secrets = new Secrets();
  const [text, shown] = [WORD, '[redacted]'].map((value) => template.replace('§', value));
  expect([secrets.redactEcho(text), secrets.show(text).replaceAll(' ', '')]).toEqual([shown, shown.replace(/\s/g, '')]);
  expect(secrets.redact(shown)).toBe(shown);
});

test.each([
  'Invalid token: expired',
  'Missing secret: STRIPE_SECRET_KEY',
  'Bearer realm="mcp", error="invalid_token", error_description="The token expired"',
  '{"error":"invalid_token","token_type":"Bearer"}',
  'at verify (/srv/app/auth/token.js:12:5)\n    at Object.getToken (/srv/app/keys2/index.js:1:2)',
  'secrets.yaml:12: open /run/secrets/token: permission denied',
  'PWD=/srv/orders\nTOKEN_URL=https://id.example.com/token\nMAX_TOKENS=4096',
  'request 0b7f6c1e-52d4-4a9b-8e31-6f0d2c9a7b45 failed, trace_id=5c1e9a7b3d2f48e6a0b4c8d2e6f1a3b5',
  `no image orders:1@sha256:${sha256('image')}`,
  'Unknown tool tmaegis-no-such-3f9a1c7e, or hf_download_model_snapshot, or npm_config_global_prefix',
  'No resource secret://vault/item1',
])("a server's %j stays as it is", (text) => {
  expect(new Secrets().redactEcho(text)).toBe(text);
});

test.each([
  '1 value in the config may be secret: random-looking text in args.',
  `onepassword: recorded, digest sha256:${sha256('entry')}`,
  'token: "env" takes the name of a variable, not its value.',
  'Pass --allow-plaintext-token to send it anyway.',
  'The form asks for "password", "token" and "user".',
  'tools/list without a token: HTTP 401',
])('our own %j stays as it is', (text) => {
  expect(new Secrets().redact(text)).toBe(text);
});

test("a logger's colours do not part a name from its value", () => {
  expect(new Secrets().redactEcho(`\x1b[36mpassword\x1b[0m=\x1b[35m${WORD}`)).toBe('password=[redacted]');
});

test('a dump of variables loses whole values, spaces included', () => {
  const dump = 'HOME=/root\nDB_PASSWORD=open the door\nSECRET_KEY_BASE=abcdefgh\nPORT=80';
  expect(new Secrets().redactEcho(dump)).toBe(
    'HOME=/root\nDB_PASSWORD=[redacted]\nSECRET_KEY_BASE=[redacted]\nPORT=80',
  );
});

test('no line of a private key is left, wherever its block is cut', () => {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const lines = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString().trim().split('\n');
  for (const part of [lines, lines.slice(2), lines.slice(0, -1), lines.map((line) => `[app] ${line}`)]) {
    const shown = new Secrets().redact(`${part.join('\n')}\nIt stopped.`);
    for (const line of lines.slice(1, -1)) expect(shown).not.toContain(line.slice(0, 12));
    expect(shown).toContain('It stopped.');
  }
});

test('a token that starts like a known one is hidden to its end', () => {
  const secrets = new Secrets();
  const [start, ours, theirs] = ['sk-ant-api03-shared', madeUpKey('ours'), madeUpKey('theirs')];
  secrets.add(start + ours);
  expect(secrets.redact(`got ${start}${theirs} instead`)).toBe('got [redacted] instead');
});

test('a known password leaves nothing behind where a quotation cuts it short', () => {
  const secrets = new Secrets();
  secrets.addFound(WORD);
  expect(secrets.show(quote(`${'.'.repeat(112)}${WORD}`))).toMatch(/\.\[redacted\]"$/);
});

test('a password that is also a folder name is hidden only after its name or in an echo', () => {
  const secrets = new Secrets();
  secrets.learn({ PWD: '/srv/billing-api2', DB_PASSWORD: 'billing-api2' });
  expect(secrets.redact('billing-api2/app.env sets DB_PASSWORD=billing-api2')).toBe(
    'billing-api2/app.env sets DB_PASSWORD=[redacted]',
  );
  expect(secrets.redactEcho('billing-api2 is wrong, at /srv/billing-api2/db.js')).toBe(
    '[redacted] is wrong, at /srv/billing-api2/db.js',
  );
});

test('a token is hidden in a path too', () => {
  const secrets = new Secrets();
  const [key, token] = [madeUpKey('path'), githubToken()];
  secrets.learn({ apiKey: key, cache: `/var/cache/${key}/${token}/index` });
  expect(secrets.redact(`/var/cache/${key}/${token}/index`, 'name')).toBe('/var/cache/[redacted]/[redacted]/index');
});

// In quadratic time, any of these would outlast the test by far.
test.each([
  ['hex', '89abcdef01234567'.repeat(30_000)],
  ['one word', 'your'.repeat(100_000)],
  ['backslashes', `password: ${'\\'.repeat(400_000)}`],
  ['unclosed placeholders', 'key=<'.repeat(60_000)],
])('a long value of %s is searched, learned and hidden', async (_, long) => {
  const token = githubToken();
  const text = `${token} ${long}`;
  const secrets = new Secrets();
  secrets.learn({ icon: text });
  expect(secrets.redactEcho(text)).not.toContain(token);
  expect(await findSecrets({ icon: text })).toContainEqual(expect.objectContaining({ value: token }));
  expect(await findSecretsInText(text, 'settings')).toContainEqual(expect.objectContaining({ value: token }));
});

test('a value as long as the largest config overflows no stack', async () => {
  const long = 'aB3x'.repeat(2_000_000);
  expect(await findSecrets({ password: long })).toMatchObject([{ certainty: 'confirmed' }]);
});

test('thousands of secrets that start alike are all hidden', () => {
  const passwords = Array.from({ length: 10_000 }, (_, index) => `Shared-start-${index}-end`);
  const secrets = new Secrets();
  secrets.learn({ password: passwords });
  expect(secrets.redact(passwords.join(' '))).toBe(passwords.map(() => '[redacted]').join(' '));
});
