/** Reports that are larger than the heap of the command that reads them. */
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeLargeReport } from '../../scripts/bench/large-report.ts';
import { FORMAT_NAMES } from '../../src/report/formats.ts';
import { fleetOf } from '../report/sample.ts';
import { scan, scratchFile, scratchFolder, spawnTmaegis } from '../support/cli.ts';
import { modernServer } from '../support/mock-server.ts';

const HEAP_MB = 96;
const SERVERS = 500;
const indexes = Array.from({ length: SERVERS }, (_, index) => index);

const inSmallHeap = (...args: string[]) =>
  spawnTmaegis(args, { NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` }).finished;

async function scanOne() {
  return (await scan(['--url', (await modernServer()).url, '--include-manual'])).report;
}

test('shards are merged into every format', async () => {
  const [scanned, folder] = [await scanOne(), scratchFolder()];
  const shards = [1, 2].map((index) => join(folder, `${index}.json`));
  for (const [at, path] of shards.entries()) {
    const own = indexes.filter((index) => index % 2 === at);
    await writeLargeReport(path, { ...scanned, shard: { index: at + 1, total: 2, fleet: 'f' } }, own, 0);
  }
  const outputs = FORMAT_NAMES.flatMap((format) => ['-o', `${format}=${join(folder, format)}`]);
  const { code, stderr } = await inSmallHeap('report', ...shards, ...outputs, '-q');
  expect([code, stderr]).toEqual([1, '']);
  expect(statSync(join(folder, 'json')).size).toBeGreaterThan(HEAP_MB * 2 ** 20);
  for (const format of ['json', 'sarif', 'junit', 'html', 'csv']) {
    const names = readFileSync(join(folder, format), 'latin1').match(/\bserver-\d+\b/g);
    expect(new Set(names).size, format).toBe(SERVERS);
  }
});

test('two reports are compared', async () => {
  const [scanned, folder] = [await scanOne(), scratchFolder()];
  const paths = [0, 1].map((run) => join(folder, `${run}.json`));
  for (const [run, path] of paths.entries()) await writeLargeReport(path, scanned, indexes, run);
  const { code, stdout } = await inSmallHeap('diff', ...paths, '-f', 'json');
  const changes = JSON.parse(stdout);
  expect(code).toBe(1);
  expect(Math.min(changes.new.length, changes.fixed.length)).toBeGreaterThan(SERVERS);
});

const fleet = fleetOf(2);
const [server] = fleet.servers;

test.each([
  [
    'servers with nothing in common',
    () => indexes.map((index) => ({ ...server, notes: [String(index).padEnd(250_000, '.')] })),
    /memory limit is reached after \d+ servers.*--max-old-space-size/,
  ],
  [
    'very many mistakes',
    () => [{ ...server, results: Array(300_000).fill({}) }],
    /servers\[0\].results\[0\].id: is required/,
  ],
])('a report of %s is refused before the heap is full', async (_, servers, message) => {
  const path = scratchFile('r.json', JSON.stringify({ ...fleet, servers: servers() }) + ' '.repeat(2 ** 23));
  const { code, stderr } = await inSmallHeap('report', path);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
});
