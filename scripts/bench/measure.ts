/** Times whole processes, in turns, so that a busy machine slows all of them alike. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';

export const TMAEGIS = resolve(import.meta.dirname, '../../bin/tmaegis.js');
export const scratch = mkdtempSync(join(tmpdir(), 'tmaegis-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));
// A signal would otherwise skip that, and leave gigabytes behind.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));

export interface Job {
  /** Arguments of `node`. */
  args: string[];
  env?: Record<string, string>;
  /** A run that ends otherwise did not do the work. Default 0 and 1. */
  exitCodes?: number[];
}

export interface Cost {
  milliseconds: number;
  megabytes: number;
}

/** One line of the results: what was measured, and the target that it is held to. */
export interface Figure {
  work: string;
  value: number;
  unit: string;
  atMost: number;
  detail: string;
}

export async function runOnce({ args, env, exitCodes = [0, 1] }: Job): Promise<Cost> {
  const memoryFile = join(scratch, 'memory');
  writeFileSync(memoryFile, '');
  const preload = `--require ${JSON.stringify(resolve(import.meta.dirname, 'peak-memory.cjs'))}`;
  const start = performance.now();
  const child = spawn(process.execPath, args, {
    env: { PATH: process.env.PATH, HOME: scratch, NODE_OPTIONS: preload, BENCH_MEMORY_FILE: memoryFile, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const stderr = text(child.stderr);
  const [code] = (await once(child, 'exit')) as [number];
  const milliseconds = performance.now() - start;
  if (!exitCodes.includes(code)) throw new Error(`node ${args.join(' ')} ended with ${code}\n${await stderr}`);
  const kilobytes = readFileSync(memoryFile, 'utf8').split('\n').map(Number);
  return { milliseconds, megabytes: Math.max(...kilobytes) / 1024 };
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

/** The median cost of each job. */
export async function sideBySide<Name extends string>(
  jobs: Record<Name, Job>,
  rounds: number,
): Promise<Record<Name, Cost>> {
  const runs = Object.entries<Job>(jobs).map(([name, job]) => ({ name, job, costs: [] as Cost[] }));
  for (let round = 0; round < rounds; round += 1) {
    for (const { job, costs } of runs) costs.push(await runOnce(job));
  }
  const medians = runs.map(({ name, costs }) => [
    name,
    {
      milliseconds: median(costs.map(({ milliseconds }) => milliseconds)),
      megabytes: median(costs.map(({ megabytes }) => megabytes)),
    },
  ]);
  return Object.fromEntries(medians) as Record<Name, Cost>;
}

export function timeRatio(work: string, ours: Cost, theirs: Cost, atMost: number): Figure {
  const detail = `${Math.round(ours.milliseconds)} ms against ${Math.round(theirs.milliseconds)} ms`;
  return { work, value: ours.milliseconds / theirs.milliseconds, unit: 'x', atMost, detail };
}
