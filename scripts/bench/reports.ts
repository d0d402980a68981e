/** `report` and `diff` on the reports of a large fleet, in a small heap. A run that does not fit ends the benchmark. */
import { mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Report } from '../../src/model/report.ts';
import { FORMAT_NAMES } from '../../src/report/formats.ts';
import { writeLargeReport } from './large-report.ts';
import { type Cost, type Figure, runOnce, scratch, TMAEGIS, timeRatio } from './measure.ts';
import { answerBySdk, serve } from './sdk-server.ts';

const SERVERS = 5000;
const SHARDS = 10;
const HEAP_MB = 512;
/** The whole process also holds Node itself, its new objects and its buffers. */
const PROCESS_MB = 700;

const folder = join(scratch, 'reports');

function inSmallHeap(...args: string[]): Promise<Cost> {
  return runOnce({ args: [`--max-old-space-size=${HEAP_MB}`, TMAEGIS, ...args] });
}

function memory(work: string, { megabytes, milliseconds }: Cost): Figure {
  const detail = `${Math.round(milliseconds / 1000)} s`;
  return { work: `${work}, in a heap of ${HEAP_MB} MB`, value: megabytes, unit: ' MB', atMost: PROCESS_MB, detail };
}

async function scanOneServer(): Promise<Report> {
  const path = join(folder, 'one.json');
  const server = await serve(answerBySdk, 0);
  await inSmallHeap('scan', '--url', `${server.origin}/mcp`, '--include-manual', '-q', '-o', path);
  await server.close();
  return JSON.parse(readFileSync(path, 'utf8')) as Report;
}

/** Leaves the merged report at `path`. */
async function mergeIntoEveryFormat(scanned: Report, indexes: number[], path: string): Promise<Cost> {
  const shards = Array.from({ length: SHARDS }, (_, at) => join(folder, `shard-${at}.json`));
  for (const [at, file] of shards.entries()) {
    const shard = { index: at + 1, total: SHARDS, fleet: 'bench' };
    const own = indexes.filter((index) => index % SHARDS === at);
    await writeLargeReport(file, { ...scanned, shard }, own, 0);
  }
  const others = FORMAT_NAMES.filter((format) => format !== 'json').map(
    (format) => [format, join(folder, format)] as const,
  );
  const outputs = [['json', path], ...others].flatMap(([format, file]) => ['-o', `${format}=${file}`]);
  const cost = await inSmallHeap('report', ...shards, ...outputs, '-q');
  for (const file of [...shards, ...others.map(([, other]) => other)]) rmSync(file);
  return cost;
}

export async function benchReports(): Promise<Figure[]> {
  mkdirSync(folder);
  const [older, newer, tenth] = [join(folder, 'old.json'), join(folder, 'new.json'), join(folder, 'tenth.json')];
  try {
    const scanned = await scanOneServer();
    const indexes = Array.from({ length: SERVERS }, (_, index) => index);
    const merging = await mergeIntoEveryFormat(scanned, indexes, older);
    await writeLargeReport(newer, scanned, indexes, 1);
    await writeLargeReport(tenth, scanned, indexes.slice(0, SERVERS / 10), 1);
    const whole = await inSmallHeap('report', newer);
    return [
      memory(`report on 5,000 servers (${(statSync(newer).size / 1e9).toFixed(2)} GB) as text`, whole),
      timeRatio('The same, against 500 servers', whole, await inSmallHeap('report', tenth), 12),
      memory(`report on ${SHARDS} shards of them, into every format at once`, merging),
      memory('diff of two such reports as text', await inSmallHeap('diff', older, newer)),
      memory('The same as JSON', await inSmallHeap('diff', older, newer, '-f', 'json')),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}
