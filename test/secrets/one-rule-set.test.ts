import { generateKeyPairSync } from 'node:crypto';
import { rules } from '@secretlint/secretlint-rule-preset-recommend';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { quote } from '../../src/model/words.ts';
import { findSecrets } from '../../src/secrets/find.ts';
import { loadSecretlint } from '../../src/secrets/secretlint.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { findSecretsInText } from '../../src/secrets/text.ts';

const SEEDED = { seed: 20_261_231, numRuns: 1500 };
const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
const BASE62 = `${LETTERS}0123456789`;
const drawn = (alphabet, minLength, maxLength = minLength) =>
  fc.noShrink(fc.noBias(fc.string({ unit: fc.constantFrom(...alphabet), minLength, maxLength, size: 'max' })));
const joined = (...parts) =>
  fc.tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part))).map((all) => all.join(''));
const base62 = (length) => drawn(BASE62, length);
const encoded = (value, encoding = 'base64url') => Buffer.from(JSON.stringify(value)).toString(encoding);
const pem = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });

/** By the name of secretlint's rule. */
const LINTED = {
  aws: joined('aws_secret_access_key = ', base62(40)),
  npm: joined('npm_', base62(36)),
  slack: fc.oneof(
    joined(fc.constantFrom('xoxb', 'xapp', 'xoxo'), '-1-', base62(11), '-', base62(24)),
    joined('https://hooks.slack.com/services/T', base62(8), '/B', base62(8), '/', base62(24)),
  ),
  openai: joined('sk-', base62(20), 'T3BlbkFJ', base62(20)),
  anthropic: joined('sk-ant-api03-', base62(93), 'AA'),
  linear: joined('lin_api_', base62(40)),
  privatekey: fc.constant(pem),
  sendgrid: joined('SG.', base62(22), '.', base62(43)),
  shopify: joined(fc.constantFrom('shpat_', 'shpss_', 'shpca_', 'shppa_'), base62(32)),
  github: fc.oneof(joined('ghs_', base62(36)), joined('github_pat_', base62(82))),
  '1password': base62(92).map((key) => `ops_${encoded({ k: key }, 'base64')}`),
};

const password = fc.oneof(
  drawn(BASE62, 6, 40),
  drawn(`${BASE62}!#$%&*+,./:;=?@^_~-`, 8, 24),
  drawn('0123456789abcdef', 24, 36),
  fc.constantFrom('swordfish', 'tango-bravo-zulu', 'Winter2031', '73019284', 'open the pod bay'),
);
const token = fc.oneof(
  ...Object.values(LINTED),
  joined('hf_', drawn(LETTERS, 34)),
  joined('glpat-', base62(20)),
  joined(fc.constantFrom('sk_live_', 'rk_live_', 'sk-', 'Bearer '), base62(24)),
  joined('GOCSPX-', base62(28)),
  joined('AIza', base62(35)),
  joined('sbp_', drawn('0123456789abcdef', 40)),
  joined(fc.constantFrom('AKIA', 'ASIA'), drawn(BASE62.slice(26), 16)),
  joined(`${encoded({ alg: 'HS256' })}.${encoded({ sub: 'someone' })}.`, base62(43)),
  password.map((word) => `Basic ${btoa(`app:${word}`)}`),
  password.map((word) => encoded({ password: word }, 'base64')),
  joined(fc.constantFrom('postgres://app:', 'redis://:', 'mongodb+srv://app:'), password, '@db/orders'),
  joined('app:', password, '@tcp(db:3306)/orders'),
  drawn(BASE62, 20, 48),
);
const name = fc.constantFrom(
  'password',
  'DB_PASSWORD',
  'Pwd',
  'pw',
  'requirepass',
  'passphrase',
  'apiKey',
  'X-Api-Key',
  'client_secret',
  'GITHUB_PAT',
  'accessToken',
  'Authorization',
  'Cookie',
  'jwt',
  'STRIPE_KEY',
  'auth',
  'credentials',
  'note',
);
const spelling = fc.constantFrom(
  (_, value) => value,
  (key, value) => `${key}=${value}`,
  (key, value) => `${key}="${value}"`,
  (key, value) => `export ${key}='${value}'`,
  (key, value) => `${key} = ${value}`,
  (key, value) => `${key}: ${value}`,
  (key, value) => `  - ${key}: "${value}"`,
  (key, value) => `run --${key} ${value}`,
  (key, value) => `--env=${key}=${value}`,
  (key, value) => `\${${key}:-${value}}`,
  (key, value) => JSON.stringify({ [key]: value }),
  (key, value) => JSON.stringify(JSON.stringify({ [key]: value })),
  (key, value) => `{'${key}': '${value}'}`,
  (key, value) => `const ${key} = \`${value}\`;`,
  (key, value) => `Server=db;User Id=app;${key}=${value};`,
  (key, value) => `https://api.example.com/v1?${key}=${value}&page=2`,
);
const before = fc.constantFrom('', 'Error: ', 'failed (', 'line one\n', '\t', 'said "', 'got\\n', 'é ', 'a=1, ');
const after = fc.constantFrom('', '.', ') and stopped', '\nline two', '"', ', b=2', '\r\n');
const text = fc
  .tuple(before, spelling, name, fc.oneof(token, password), after)
  .map(([start, spell, key, value, end]) => start + spell(key, value) + end);

async function reportedIn(written) {
  return [...(await findSecrets([written])), ...(await findSecretsInText(written, 'settings'))];
}

test("whatever the finder reports in a text is gone from a server's echo of it", async () => {
  let reported = 0;
  await fc.assert(
    fc.asyncProperty(text, async (written) => {
      const shown = new Secrets().redactEcho(written);
      // A few characters may also stand elsewhere in the text.
      const secrets = (await reportedIn(written)).filter(({ value }) => value.length > 4);
      reported += secrets.length;
      for (const { value } of secrets) expect(shown).not.toContain(value);
    }),
    SEEDED,
  );
  expect(reported).toBeGreaterThan(SEEDED.numRuns);
});

test('whatever it confirms in a value is gone from a message that quotes that value', async () => {
  await fc.assert(
    fc.asyncProperty(text, async (written) => {
      const shown = new Secrets().show(`The name "${written}" is taken.`);
      for (const { value, certainty } of await findSecrets([written])) {
        if (certainty === 'confirmed' && value.length > 4) expect(shown).not.toContain(value);
      }
    }),
    SEEDED,
  );
});

test('every rule of secretlint that we run has a format in these tests', async () => {
  const matched = new Set();
  for (const format of Object.values(LINTED)) {
    for (const { rule } of (await loadSecretlint())(fc.sample(format, { ...SEEDED, numRuns: 5 }).join('\n'))) {
      matched.add(rule.replace('secretlint ', ''));
    }
  }
  // The first three are left out, and the last goes by a file's name.
  const idle = /filter-comments|basicauth|database-connection-string|gcp/;
  const ids = rules.map(({ meta }) => meta.id.replace(/^.*-rule-/, '')).filter((id) => !idle.test(id));
  expect(matched).toEqual(new Set(ids));
});

test('a token leaves nothing behind where a quotation cuts it short', () => {
  const prefix = fc.constantFrom('ghp_', 'hf_', 'lin_api_', 'postgres://app:', 'password=', 'Bearer ');
  fc.assert(
    fc.property(prefix, base62(36), fc.integer({ min: 70, max: 110 }), (start, rest, padding) => {
      const shown = new Secrets().show(quote(`${'.'.repeat(padding)} ${start}A1${rest}@db`));
      expect(shown).not.toContain(`A1${rest.slice(0, 4)}`);
    }),
    { ...SEEDED, numRuns: 300 },
  );
});
