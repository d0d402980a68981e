import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { run } from '../../src/cli/run.ts';
import type { Report } from '../../src/model/report.ts';

export const BIN = resolve(import.meta.dirname, '../../bin/tmaegis.js');

/** Runs a command in this process, with only the given environment. */
export async function tmaegis(args: string[], env: Record<string, string | undefined> = {}) {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const output = Promise.all([text(stdout), text(stderr)]);
  const code = await run(args, {
    env,
    stdin: Readable.from([]),
    stdout,
    stderr,
    interrupt: new AbortController().signal,
  });
  stdout.end();
  stderr.end();
  const [out, err] = await output;
  return { code, stdout: out, stderr: err };
}

/** Starts the real, bundled command. */
export function spawnTmaegis(args: string[], env = {}, cwd?: string) {
  const child = spawn(process.execPath, [BIN, ...args], { env: { PATH: process.env.PATH, ...env }, cwd });
  const finished = Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]).then(
    ([[code], stdout, stderr]) => ({ code, stdout, stderr }),
  );
  return { child, finished };
}

/** Ways to look into a report. Rows are named `check/assertion`. */
export function inspect(report: Report) {
  const [server] = report.servers;
  const rows = server.results.flatMap((result) =>
    result.assertions.map((row) => [`${result.id}/${row.id}`, row] as const),
  );
  return {
    report,
    server,
    check: (id: string) => server.results.find((result) => result.id === id),
    row: (name: string) => rows.find(([candidate]) => candidate === name)?.[1],
    rowsThatAre: (status: string) => rows.filter(([, row]) => row.status === status).map(([name]) => name),
    statuses: (id: string) =>
      Object.fromEntries(
        server.results.find((result) => result.id === id).assertions.map((row) => [row.id, row.status]),
      ),
  };
}

export async function scan(args: string[], env = {}) {
  const outcome = await tmaegis(['scan', '-f', 'json', ...args], env);
  if (outcome.stdout === '') throw new Error(`exit ${outcome.code} with no report: ${outcome.stderr}`);
  return { ...outcome, ...inspect(JSON.parse(outcome.stdout)) };
}

/** A folder that is removed when the test ends. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'tmaegis-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Writes text or bytes as they are, and anything else as JSON. */
export function scratchFile(name: string, content: unknown, folder = scratchFolder()) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(
    path,
    typeof content === 'string' || content instanceof Uint8Array ? content : JSON.stringify(content, null, 2),
  );
  return path;
}
