import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Pool } from '../../src/cli/saved-reports/pool.ts';
import { jsonPieces, LazyList } from '../../src/report/json.ts';
import { scratchFile, scratchFolder, spawnTmaegis, tmaegis } from '../support/cli.ts';
import { fleetOf } from './sample.ts';

const fleet = fleetOf(4);
const clean = JSON.stringify(fleet, null, 2);
const { servers, ...outline } = fleet;
const MIB = 2 ** 20;
/** Over the size up to which a report is also kept as text. */
const large = (text: string) => text.replace('{', `{${' '.repeat(8 * MIB)}`);
const report = (content: unknown) => tmaegis(['report', scratchFile('r.json', content), '-f', 'json']);

function pipe() {
  const path = join(scratchFolder(), 'pipe');
  execFileSync('mkfifo', [path]);
  return path;
}

describe('a report too large to keep as text', () => {
  test.each([
    ['a byte order mark and CRLF', `\ufeff${clean.replaceAll('\n', '\r\n')}\r\n`],
    ['one line', JSON.stringify(fleet)],
    ['the servers before the version', JSON.stringify({ servers, ...outline })],
    ['other lists named servers', JSON.stringify({ extra: { servers: [1] }, ...fleet, more: [2] })],
  ])('reads the same with %s', async (_, text) => {
    expect(JSON.parse((await report(large(text))).stdout)).toEqual(fleet);
  });

  test.each(
    [
      [clean.slice(0, -200), /r.json: not valid JSON: it was cut short/],
      [clean.slice(0, -1), /cut short/],
      [clean + clean, /not valid JSON: the mistake is near byte 8\d{6}/],
      [clean.replace('"high"', '"grave"'), /r.json: servers\[0\].results\[0\].severity: must be one of/],
      [clean.replace('"status": "non-compliant"', '"status": "compliant"'), /on "s0", 2.2 is marked compliant/],
      [JSON.stringify({ servers: [{ name: 1 }], ...outline, schemaVersion: 2 }), /must be the number 1/],
      [JSON.stringify({ servers: [{ url: 'https://example.com' }] }), /not a JSON report/],
      [JSON.stringify({ runs: Array(600_000).fill(1) }), /not a JSON report/],
      [`<html>${clean}`, /not a JSON report/],
      [`${clean.slice(0, -1)}, "servers": ${JSON.stringify(servers)}}`, /"servers" is listed twice/],
    ].map(([text, message]) => ({ text, message })),
  )('is refused with $message', async ({ text, message }) => {
    const { code, stdout, stderr } = await report(large(String(text)));
    expect([code, stdout]).toEqual([2, '']);
    expect(stderr).toMatch(message);
  });
});

test.each([
  ['one long text', { notes: ['x'.repeat(33 * MIB)] }],
  ['many small values', { notes: Array(600_000).fill(0) }],
])('a server with %s is over the limit', async (_, more) => {
  const { code, stderr } = await report(JSON.stringify({ ...fleet, servers: [{ ...servers[0], ...more }] }));
  expect([code, stderr]).toEqual([2, expect.stringContaining('over the limit of 32 MiB or 1,000,000 JSON tokens')]);
});

test('an empty list after the servers does not pass for them', async () => {
  const { code, stderr } = await report(`${clean.slice(0, -1)}, "servers": []}`);
  expect([code, stderr]).toEqual([2, expect.stringContaining('"servers" is listed twice')]);
});

describe.skipIf(process.platform === 'win32')('a pipe', () => {
  test('is read once, also for a report with comments', async () => {
    const path = pipe();
    const [{ stdout }] = await Promise.all([
      tmaegis(['report', path, '-f', 'json']),
      writeFile(path, `// "last week's\n${clean}`),
    ]);
    expect(JSON.parse(stdout)).toEqual(fleet);
  });

  test('that stalls does not keep Ctrl-C from ending the command', async () => {
    const path = pipe();
    const { child, finished } = spawnTmaegis(['diff', path, path]);
    const writer = createWriteStream(path);
    await once(writer, 'open');
    child.kill('SIGINT');
    expect((await finished).code).toBe(130);
    writer.destroy();
  });
});

const seeded = { seed: 9, numRuns: 200 };

test('sharing changes no value, and keeps an equal one once', () => {
  const pool = new Pool();
  fc.assert(
    fc.property(fc.json(), (text) => {
      const first = pool.share(JSON.parse(text));
      const { bytes } = pool;
      expect(JSON.stringify(first)).toBe(JSON.stringify(JSON.parse(text)));
      expect(pool.share(JSON.parse(text))).toBe(first);
      expect(pool.bytes).toBe(bytes);
    }),
    seeded,
  );
});

test('sharing tells apart values that have the same members', () => {
  const values = [{ a: 1 }, { b: 1 }, [1], { 0: 1 }, {}, [], { a: '1' }, { a: 1, b: 2 }, { b: 1, a: 2 }];
  expect(new Pool().share(structuredClone(values))).toEqual(values);
});

test('JSON written in pieces is that of JSON.stringify', () => {
  fc.assert(
    fc.property(fc.array(fc.jsonValue()), fc.array(fc.jsonValue()), (first, second) => {
      const lazy = { first: new LazyList(first), runs: [{ second: new LazyList(second), last: 1 }] };
      const whole = { first, runs: [{ second, last: 1 }] };
      expect([...jsonPieces(lazy)].join('')).toBe(`${JSON.stringify(whole, null, 2)}\n`);
    }),
    seeded,
  );
});
