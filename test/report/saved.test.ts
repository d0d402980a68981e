import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scan, scratchFile, scratchFolder, tmaegis } from '../support/cli.ts';
import { modernServer } from '../support/mock-server.ts';
import { referenceServer, scanReference } from '../support/reference.ts';
import { assertion, mixedServer, rendered, reportOf, reportWith, result, server } from './sample.ts';

const mixed = reportOf([mixedServer()]);
const clean = JSON.stringify(mixed, null, 2);

function report(contents: unknown[], args: string[] = []) {
  return tmaegis(['report', ...contents.map((content, index) => scratchFile(`r${index}.json`, content)), ...args]);
}

test('a real report is read back with nothing lost', async () => {
  const { report: scanned } = await scanReference({ faults: ['2.4/missing-name'] });
  expect(JSON.parse(await rendered(scanned, 'json'))).toEqual(scanned);
});

test.each([
  ['a byte order mark', `\ufeff${clean}`],
  ['CRLF', clean.replaceAll('\n', '\r\n')],
  ['no white space', JSON.stringify(mixed)],
  ['a comment', `// release 1.4\n${clean}`],
  ['a field of a later version', { ...mixed, signature: 'x' }],
  ['a false summary and exit code', { ...mixed, summary: { ...mixed.summary, 'non-compliant': 0 }, exitCode: 0 }],
])('a report with %s reads the same', async (_, content) => {
  const { code, stdout } = await report([content], ['-f', 'json']);
  expect([code, JSON.parse(stdout)]).toEqual([1, mixed]);
});

test.each([
  ['', /r0.json:1: not a JSON report/],
  ['tmaegis 0.1.0\n┌──', /r0.json:1: not a JSON report/],
  [{ version: '2.1.0', runs: [] }, /r0.json:1: not a JSON report/],
  [clean.slice(0, 900), /r0.json:\d\d: not valid JSON/],
  [{ ...mixed, schemaVersion: 2 }, /r0.json:2: .*must be the number 1/],
  [clean.replace('"high"', '"grave"'), /r0.json:\d\d: servers\[0\].results\[0\].severity: must be one of/],
  [clean.replace('"id": "1.1"', '"id": "<b>"'), /must be a check id/],
  [clean.replace('2027-01-04T09:00:00.000Z', 'Monday'), /startedAt: must be a time/],
  [clean.replace('"status": "non-compliant"', '"status": "compliant"'), /2.2 is marked compliant, but its assertions/],
  [reportOf([mixedServer('a', [result('1.1', [])])]), /1.1 is listed twice/],
  [`{"schemaVersion":1,"servers":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, /nested more than/],
])('bad report %# is a usage error that names the cause', async (content, message) => {
  const { code, stdout, stderr } = await report([content]);
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toMatch(message);
});

test.each([0, 9])('a report that PowerShell saved as UTF-16 reads the same, with %i MiB more', async (mib) => {
  const saved = await report([Buffer.from(`\ufeff${' '.repeat(mib * 2 ** 20)}${clean}`, 'utf16le')]);
  expect([saved.stderr, saved.stdout]).toEqual(['', (await report([clean])).stdout]);
});

test('a report is not overwritten by its own rendering', async () => {
  const path = scratchFile('r.json', clean);
  expect((await tmaegis(['report', path, '-f', 'sarif', '-o', path])).code).toBe(2);
  expect(readFileSync(path, 'utf8')).toBe(clean);
});

test("the gate is the scan's, unless an option changes it", async () => {
  const results = [
    result('2.2', [assertion('a', 'non-compliant')], { severity: 'low' }),
    result('2.4', [assertion('b', 'undecided')]),
  ];
  const lenient = reportOf([server('orders', results)], { gate: { failOn: 'high', strict: false, required: [] } });
  const strict = { ...lenient, gate: { ...lenient.gate, strict: true } };
  const codeOf = async (saved: object, ...args: string[]) => (await report([saved], args)).code;
  expect([await codeOf(lenient), await codeOf(lenient, '--fail-on', 'low'), await codeOf(lenient, '--strict')]).toEqual(
    [0, 1, 1],
  );
  expect([await codeOf(strict), await codeOf(strict, '--no-strict')]).toEqual([1, 0]);
});

describe('merging', () => {
  test('four merged shards equal one whole scan', async () => {
    const [hardened, careless] = [await referenceServer(), await modernServer()];
    const token = hardened.tokens.token && { env: 'FLEET_TOKEN' };
    const servers = Array.from({ length: 14 }, (_, index) =>
      index % 3 === 0
        ? { name: `server-${index}`, url: careless.url }
        : { name: `server-${index}`, url: hardened.url.href, token },
    );
    const args = ['--inventory', scratchFile('fleet.json', { servers }), '--check', '2.4'];
    const env = { FLEET_TOKEN: hardened.tokens.token };
    const folder = scratchFolder();
    const shards = [3, 1, 4, 2].map((index) => [`${index}/4`, join(folder, `${index}.json`)]);
    for (const [shard, path] of shards) await tmaegis(['scan', ...args, '--shard', shard, '-o', path], env);
    const whole = await scan(args, env);
    const merged = await tmaegis(['report', ...shards.map(([, path]) => path), '-f', 'json']);

    // Times, request ids and made-up names differ between any two scans.
    const comparable = (json: string) =>
      JSON.parse(json.replace(/no-such-\w+/g, ''), (key, value) =>
        /^(?:at|\w+edAt|requestId)$/.test(key) ? undefined : value,
      );
    expect(whole.report.summary).toMatchObject({ compliant: 9, 'non-compliant': 5 });
    expect(comparable(merged.stdout)).toEqual(comparable(whole.stdout));
    expect([merged.code, whole.code]).toEqual([1, 1]);
  });

  const passing = (name: string) => server(name, [result('2.4', [assertion('a', 'compliant')])]);
  const shard = (index: number, more = {}, total = 2, fleet = 'f') =>
    reportOf([passing(`s${index}`)], { shard: { index, total, fleet }, ...more });
  const { selection, gate } = mixed;

  test.each([
    [[shard(1)], 'Missing shard 2/2'],
    [[shard(2, {}, 4), shard(4, {}, 4)], 'Missing shards 1/4, 3/4'],
    [[shard(1), shard(2), shard(1)], 'Shard 1/2 is given twice'],
    [[shard(1), shard(2, {}, 2, 'other')], 'shards of different inventories'],
    [[shard(1), shard(2, {}, 3)], 'different numbers of shards'],
    [[shard(1), shard(3)], 'its index is above its total'],
    [[mixed, shard(1)], 'only one of them is a shard'],
    [[shard(1), shard(2, { selection: { ...selection, leftOut: [] } })], 'selected different checks'],
    [[shard(1), shard(2, { gate: { ...gate, failOn: 'high' } })], 'Choose with --fail-on'],
    [[shard(1), shard(2, { tool: { name: 'tmaegis', version: '9' } })], 'different versions'],
    [[mixed, mixed], 'both report on "orders"'],
  ])('set %# is refused', async (reports, message) => {
    const { code, stderr } = await report(reports);
    expect(code).toBe(2);
    expect(stderr).toContain(message);
  });

  test('an empty shard is fine, and an interrupted one is not a pass', async () => {
    expect((await report([shard(1), shard(2, { servers: [] })])).code).toBe(0);
    expect((await report([shard(1), shard(2, { unfinished: ['late'] })])).code).toBe(130);
  });

  test('scans of different servers make a fleet, from the first start to the last finish', async () => {
    const later = { ...reportWith([assertion('a', 'non-compliant')]), finishedAt: '2027-01-05T00:00:00.000Z' };
    const { stdout } = await report([reportOf([passing('billing')]), later], ['-f', 'json']);
    expect(JSON.parse(stdout)).toMatchObject({
      servers: [{ name: 'billing' }, { name: 'orders' }],
      startedAt: mixed.startedAt,
      finishedAt: later.finishedAt,
      exitCode: 1,
    });
  });
});
