import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { findSecrets } from '../../src/secrets/find.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { findSecretsInText } from '../../src/secrets/text.ts';
import { madeUpKey, scanFiles } from '../support/clients.ts';

const SEEDED = { seed: 20_270_102, numRuns: 300 };
const SCANS = { ...SEEDED, numRuns: 12 };

const name = fc.constantFrom('password', 'DB_PASSWORD', 'apiKey', 'client_secret', 'ACCESS_TOKEN');
const secret = fc.oneof(
  fc.nat().map((seed) => madeUpKey(`property ${seed}`)),
  fc.integer({ min: 1000, max: 9999 }).map((number) => `otter-lamp-${number}`),
);
const noSecret = fc.constantFrom(
  '${TOKEN}',
  '$TOKEN',
  'v2-${TOKEN}',
  '{{ token }}',
  '<your token>',
  'your key here',
  'sk-live1...',
  '',
  '/run/secrets/db2',
  'op://work/db2/token',
  'Bearer',
  'Bearer ${TOKEN}',
  'ENC[AES256_GCM,data:a1b2]',
  true,
  null,
);
const shape = fc.constantFrom(
  (key, value) => ({ [key]: value }),
  (key, value) => ({ outer: { inner: [{ [key]: value }] } }),
  (key, value) => ({ env: [{ name: key, value }] }),
  (key, value) => ({ env: [`${key}=${value}`] }),
  (key, value) => ({ args: [`--${key}`, value] }),
);
const syntax = fc.constantFrom(
  (value) => JSON.stringify(value),
  (value) => JSON.stringify(value, null, 2),
  (value) => stringify(value),
  (value) => stringify(value).replaceAll('\n', '\r\n'),
  (value) => stringify(value, { collectionStyle: 'flow', lineWidth: 0 }),
);
const line = fc.oneof(
  fc.string(),
  fc.constantFrom('"', "'", '"""', '/*', 'token:', 'password = "', '--secret', 'podman run', 'name: api_key', 'key: ['),
);

async function searched(value, text) {
  const parsed = await findSecrets(value);
  return [...parsed, ...(await findSecretsInText(text, 'script', parsed))];
}

test('a secret in a value is reported once, and the text adds nothing to a value that is none', async () => {
  await fc.assert(
    fc.asyncProperty(shape, syntax, name, secret, noSecret, async (place, write, key, value, other) => {
      const [withSecret, without] = [place(key, value), place(key, other)];
      expect(await searched(withSecret, write(withSecret))).toMatchObject([{ certainty: 'confirmed', value }]);
      expect(await searched(without, write(without))).toEqual([]);
    }),
    SEEDED,
  );
});

test('a secret that is commented out is found among any other lines, and hidden', async () => {
  const [lines, mark] = [fc.array(line, { maxLength: 4 }), fc.constantFrom('# ', '#', '// ')];
  const setting = fc.tuple(shape, syntax, name, secret);
  await fc.assert(
    fc.asyncProperty(setting, mark, lines, lines, async ([place, write, key, value], comment, before, after) => {
      const commented = write(place(key, value))
        .split('\n')
        .map((text) => comment + text);
      const text = [...before, ...commented, ...after].join('\n');
      const found = await findSecretsInText(text, 'script');
      expect(found).toContainEqual(expect.objectContaining({ certainty: 'confirmed', value }));
      expect(new Secrets().redactEcho(text)).not.toContain(value);
    }),
    { ...SEEDED, numRuns: 1000 },
  );
});

test('an unknown binary file holds back the pass of an install, and hides no breach', async () => {
  const file = fc.stringMatching(/^(?:lib\/)?[a-f]{1,8}(?:\.[x-z]{1,3})?$/);
  await fc.assert(
    fc.asyncProperty(file, fc.uint8Array(), fc.option(secret), async (path, bytes, value) => {
      const files = { 'app/.env': `API_TOKEN=${value ?? ''}`, [`app/${path}`]: new Uint8Array([1, 0, 0, 0, ...bytes]) };
      const result = await scanFiles('6.2', files, { installDir: 'app' });
      expect(result.assertion('6.2/artifacts-clean')).toMatchObject({
        status: value ? 'non-compliant' : 'undecided',
        items: { judged: 1, unread: 1 },
      });
    }),
    SCANS,
  );
});

test('a secret is found at any depth of an unknown resource', async () => {
  const steps = fc.array(fc.constantFrom('spec', 'template', 'containers', 'backendRef', 'status'), { maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(steps, shape, syntax, name, secret, async (path, place, write, key, value) => {
      const spec = path.reduce((inner, step) => ({ [step]: inner }), place(key, value));
      const resource = { apiVersion: 'tools.example.com/v1', kind: 'Tool', metadata: { name: 'a' }, spec: { a: spec } };
      const result = await scanFiles('6.2', { 'a.yaml': write(resource) }, { manifest: 'a.yaml' });
      expect(result.assertion('6.2/manifests-by-reference')).toMatchObject({
        status: 'non-compliant',
        evidence: [expect.anything()],
      });
      expect(result.stdout).not.toContain(value);
    }),
    SCANS,
  );
});
