import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { parseConfig } from '../src/readers/config-formats.ts';
import { parseDocument, parseDocuments } from '../src/readers/document.ts';
import { scan, scratchFile, tmaegis } from './support/cli.ts';
import { command, scanEntry } from './support/clients.ts';

const file = (path: string, text: string) => ({ path, text, role: 'file', sha256: '' });

describe('YAML aliases', () => {
  test('thousands that stay small are read', () => {
    const text = `base: &base { a: 1 }\nitems:\n${'  - { <<: *base, b: 2 }\n'.repeat(3000)}`;
    expect(parseDocument(file('a.yaml', text)).value.items).toEqual(Array(3000).fill({ a: 1, b: 2 }));
  });

  const doubling = Array.from({ length: 60 }, (_, at) => `k${at + 1}: &k${at + 1} [*k${at}, *k${at}]\n`).join('');
  const large = `a: &a ${'x'.repeat(100_000)}\nb: [${'*a,'.repeat(50)}]\n`;
  test.each([
    ['a few that multiply', `k0: &k0 x\n${doubling}`],
    ['merges that multiply', `k0: &k0 { a: 1 }\n${doubling.replace(/\[.*\]/g, '{ <<: $& }')}`],
    ['several documents that are each within the limit', `${large}---\n${large}`],
  ])('%s are refused by their size', (_, text) => {
    expect(() => parseDocuments(file('a.yaml', text))).toThrow(/aliases expand to over the limit of 8 MiB/);
  });

  test('they give the values that the parser gives, also where an anchor is named twice', () => {
    const name = fc.constantFrom('a', 'b');
    const value = fc.oneof(
      fc.tuple(name, fc.nat(9)).map(([anchor, number]) => `&${anchor} { n${number}: ${number}, same: ${number} }`),
      name.map((anchor) => `*${anchor}`),
      fc.tuple(name, name).map(([first, second]) => `{ same: own, <<: [*${first}, *${second}] }`),
      name.map((anchor) => `&${anchor} { inner: *${anchor === 'a' ? 'b' : 'a'} }`),
    );
    const holds = (values: string[]) => {
      const text = ['&a { x: 1 }', '&b { y: 2 }', ...values].map((item) => `- ${item}\n`).join('');
      expect(parseDocument(file('a.yaml', text)).value).toEqual(parse(text, { merge: true, maxAliasCount: -1 }));
    };
    fc.assert(fc.property(fc.array(value, { maxLength: 8 }), holds), { seed: 1, numRuns: 200 });
  });
});

describe('a config in TOML', () => {
  test.each([
    ['a.toml', '[auth]\nrequired = true\n'],
    ['server.conf', '# ours\r\n\r\n[auth] # who may call\r\nrequired = true\r\n'],
    ['server', 'auth.required = true\n'],
  ])('is known in %s', async (path, text) => {
    expect((await parseConfig(file(path, text))).value).toEqual({ auth: { required: true } });
  });

  test.each([
    ['["a"]', ['a']],
    ['query: a = b', { query: 'a = b' }],
  ])('%s is none', async (text, value) => {
    expect((await parseConfig(file('server', text))).value).toEqual(value);
  });

  test('has the values of JSON, and a line for each', async () => {
    const text =
      'most = 9223372036854775807\nsince = 2026-01-25\n[[remotes]]\nurl = "a"\n[[remotes]]\n[remotes.tls]\non = true\n';
    const { value, lineOf } = await parseConfig(file('a.toml', text));
    expect(value).toEqual({ most: 2 ** 63, since: '2026-01-25', remotes: [{ url: 'a' }, { tls: { on: true } }] });
    expect([lineOf(['remotes', 0, 'url']), lineOf(['remotes', 1, 'tls', 'on'])]).toEqual([4, 7]);
  });

  test.each([
    ['"made-up-pw-4417"', 'non-compliant'],
    ['"${CLIENT_SECRET}"', 'compliant'],
  ])('with the client secret %s is %s', async (secret, status) => {
    const config = scratchFile('config.toml', `port = 8080\n\n[oauth]\nclient_secret = ${secret}\n`);
    const result = await scan(['--config', config, '--check', '6.2']);
    expect(result.assertion('6.2/config-clean').status).toBe(status);
    expect(result.stdout).not.toContain('made-up-pw');
  });
});

test.each([
  ['server.conf', 'listen 8080;\npassword made-up-pw-4417;\n', /server\.conf: .*Give it as JSON, YAML or TOML/],
  ['server.env', 'PASSWORD=made-up-pw-4417\n', /server\.env:1: not valid TOML/],
])('the config %s is refused, and not quoted', async (name, text, message) => {
  const { code, stderr } = await tmaegis(['scan', '--config', scratchFile(name, text), '--check', '6.2']);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(message) });
  expect(stderr).not.toContain('made-up-pw');
});

test('an INI file is refused with the formats that are read', async () => {
  const reading = parseConfig(file('a.ini', '[db]\nhost = localhost\n'));
  await expect(reading).rejects.toThrow(/a\.ini:2: not valid TOML: .* as JSON, YAML or TOML/);
});

test('an .npmrc counts with a byte order mark, but not in UTF-16, which npm cannot read', async () => {
  const settings = { packageConfig: '.npmrc', mirrors: ['npm.example.com'] };
  const savedAs = (encoding: BufferEncoding) =>
    scanEntry('8.3', command('npx orders@1.0.0'), settings, {
      '.npmrc': Buffer.from('\uFEFFregistry=https://npm.example.com/\n', encoding),
    });
  expect((await savedAs('utf8')).assertion('8.3/npm-sources').status).toBe('compliant');
  await expect(savedAs('utf16le')).rejects.toThrow(/npm reads no setting from a file in UTF-16/);
});
