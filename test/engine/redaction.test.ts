import fc from 'fast-check';
import { expect, test } from 'vitest';
import { printable } from '../../src/model/words.ts';
import { Secrets } from '../../src/secrets/secrets.ts';

const SEEDED = { seed: 20_260_728, numRuns: 300 };
const secret = fc.stringMatching(/^[!-~]{12,60}$/).filter((text) => new Set(text).size > 6);
const anyText = fc.string({ unit: 'binary' });

function knowing(...values) {
  const secrets = new Secrets();
  for (const value of values) secrets.add(value);
  return secrets;
}

test('a secret is removed from any text, as it is and as servers encode it', () => {
  const encoding = fc.constantFrom(
    String,
    encodeURIComponent,
    (text) => JSON.stringify(text).slice(1, -1),
    (text) => Buffer.from(text).toString('hex'),
    (text) => btoa(text).replace(/=+$/, ''),
  );
  fc.assert(
    fc.property(secret, secret, encoding, anyText, anyText, (first, second, encode, before, after) => {
      const output = knowing(first, second).redact(`${before}${encode(first)}${second}${after}${encode(first)}`);
      expect(output).not.toContain(encode(first));
      expect(output).not.toContain(second);
    }),
    SEEDED,
  );
});

test('so is any 16 characters of it', () => {
  fc.assert(
    fc.property(fc.stringMatching(/^\w{40,60}$/), fc.nat(24), anyText, (token, start, before) => {
      const part = token.slice(start, start + 16);
      expect(knowing(token).redact(`${before} ${part}...`)).not.toContain(part);
    }),
    SEEDED,
  );
});

test('ordinary words stay as they are', () => {
  fc.assert(
    fc.property(fc.lorem({ maxCount: 20 }), (words) => {
      expect(knowing('Zq7Lm2Zt9Rw4Xy83').redact(words)).toBe(words);
    }),
    SEEDED,
  );
});

test('printable text has no control character or CI command, and does not change again', () => {
  fc.assert(
    fc.property(anyText, fc.constantFrom('##[error]', '##vso[task', '\u001b[2J', '\u202e'), (text, trick) => {
      const shown = printable(text + trick + text);
      expect(shown).not.toMatch(/[\p{Cc}\p{Cf}]|##(?:vso)?\[/u);
      expect(printable(shown)).toBe(shown);
    }),
    SEEDED,
  );
});

test('handles and text made of one letter do not stall the search', () => {
  const secrets = new Secrets();
  for (let index = 0; index < 200; index += 1) secrets.shorten(`${index}${'a'.repeat(2048)}`);
  expect(secrets.redact('a'.repeat(4096))).not.toContain('a'.repeat(14));
});

test.each([
  [['--password', 'postgres'], 'postgres-mcp --password postgres', 'postgres-mcp --password [redacted]'],
  [['--pass', 'ab1'], 'run --pass ab1 ab1', 'run --pass [redacted] ab1'],
  [['DB_PWD=server'], 'The server got DB_PWD=server', 'The server got DB_PWD=[redacted]'],
  [{ secret: 'server' }, 'The server said {"secret": "server"}', 'The server said {"secret": "[redacted]"}'],
  ['postgres://app:postgres@db/x', 'postgres://app:postgres@db/x', 'postgres://[redacted]@db/x'],
  [{ apiKeys: ['Zq7Lm2Zt'] }, 'not Zq7Lm2Zt', 'not [redacted]'],
  [
    'http://localhost/?k=Zq7Lm2Zt&v=2026-07-28&t=event-stream',
    '2026-07-28 event-stream Zq7Lm2Zt',
    '2026-07-28 event-stream [redacted]',
  ],
  [{ tokenAudience: 'orders-api', secretName: 'orders-db' }, 'orders-api orders-db', 'orders-api orders-db'],
])('from %j, only what is secret is hidden, and a plain word only in its place', (learned, text, shown) => {
  const secrets = new Secrets(new Secrets());
  secrets.learn(learned);
  expect([secrets.redact(text), secrets.show(text)]).toEqual([shown, shown]);
});
