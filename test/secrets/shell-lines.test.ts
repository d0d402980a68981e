import { expect, test } from 'vitest';
import { findSecrets } from '../../src/secrets/find.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { findSecretsInText } from '../../src/secrets/text.ts';

const WORD = ['Tq4', 'mZ81', 'vk'].join('');
const valuesIn = async (value: unknown) => (await findSecrets(value)).map((secret) => secret.value);

test.each([
  'curl -u app:§ https://a.example',
  'curl -fsSu app:§',
  'curl -uapp:§; echo done',
  'curl --user=app:§',
  'curl --proxy-user "app:§" -s',
  "curl -u app:'§'",
  'curl -u "$USER":"§"',
  'curl -u ${USER:-app}:§',
  'curl -H "Accept: a; q=1" "https://a.example/?a&b" \\\n  --user app:§',
  'sh -c \\"curl -u \\"app:§\\"\\"',
  'X=$(curl -s https://a.example --user app:§)',
  'X="$(curl -u app:§)" serve',
  '{"run":"curl -u app:§","then":"exit"}',
  'X=`curl -u app:§`',
])('the password in %j is found and hidden', async (template) => {
  for (const password of [WORD, 'swordfish']) {
    const line = template.replace('§', password);
    expect(await valuesIn([line])).toEqual([password]);
    expect(await findSecretsInText(line, 'code')).toMatchObject([{ value: password, certainty: 'confirmed' }]);
    expect(new Secrets().redact(line, 'name')).not.toContain(password);
  }
});

test.each([
  'curl -u app:$PASSWORD',
  'curl -u "app:${PASSWORD}"',
  'curl -u ${USER:-app}:${PASSWORD}',
  'X=$(curl -u app:$PASSWORD)',
  'curl -u app:$(cat /run/secrets/a)',
  'curl -u user:password',
  'curl -u $TOKEN:x-oauth-basic',
  'curl -u app https://a.example',
  'curl -s https://a.example | docker run -u app:staff a',
  'apk add curl && docker run --user app:staff a',
  'docker run -e A=$(curl a.example) -u app:staff a',
])('%j holds no password, as a line or as words', async (line) => {
  expect([await valuesIn([line]), await valuesIn(line.split(' '))]).toEqual([[], []]);
});

test.each([
  [['CMD', 'curl', '-f', '-u', `app:${WORD}`]],
  [['X=$(curl', '--user', `app:${WORD})`]],
  [['CMD', '/usr/bin/curl', `--user=app:${WORD}`]],
  [[`X=$(curl -u app:${WORD})`]],
  [[`X=$(login --password ${WORD})`]],
  [[`echo "$(API_TOKEN=${WORD})"`]],
])('%j gives its secret alone, which is then hidden wherever it stands', async (words) => {
  expect(await valuesIn(words)).toEqual([WORD]);
  const secrets = new Secrets();
  secrets.learn(words);
  expect(secrets.show(`It said ${WORD}.`)).toBe('It said [redacted].');
});

test.each([[['X=$(login', '--password', `${WORD})`]], [[`X=$(get https://a.example/?key=${WORD})`]]])(
  'the secret that ends %j is learned without the bracket',
  (words) => {
    const secrets = new Secrets();
    secrets.learn(words);
    expect(secrets.show(`It said ${WORD}.`)).toBe('It said [redacted].');
  },
);

test('a bracket outside a substitution is part of the password', async () => {
  expect(await valuesIn([`login --password ${WORD})`])).toEqual([`${WORD})`]);
  expect(await valuesIn([`curl -u 'app:${WORD} a)'`])).toEqual([`${WORD} a)`]);
});
