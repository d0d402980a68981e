import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { COMMANDS } from '../../src/cli/commands.ts';
import { run } from '../../src/cli/run.ts';
import { isObject } from '../../src/model/json.ts';
import type { Report } from '../../src/model/report.ts';
import { checkWithId, definitionOf } from './assertions.ts';

export const BIN = resolve(import.meta.dirname, '../../bin/tmaegis.js');

/** Runs a command in this process, with only the given environment. */
export async function tmaegis(args: string[], env: Record<string, string | undefined> = {}) {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const output = Promise.all([text(stdout), text(stderr)]);
  const code = await run(
    args,
    {
      env,
      stdin: Readable.from([]),
      stdout,
      stderr,
      interrupt: new AbortController().signal,
    },
    COMMANDS,
  );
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

/** Ways to look into a report. Assertions are named `check/assertion`, and a name that no check has is an error. */
export function inspect(report: Report) {
  const [server] = report.servers;
  const named = new Map(
    server.results.flatMap(({ id, assertions }) => assertions.map((item) => [`${id}/${item.id}`, item])),
  );
  const check = (id: string) => checkWithId(id) && server.results.find((result) => result.id === id);
  const statuses = (id: string) => Object.fromEntries(check(id).assertions.map((item) => [item.id, item.status]));
  return {
    report,
    server,
    check,
    assertion: (name: string) => definitionOf(name) && named.get(name),
    assertionsThatAre: (status: string) => [...named.keys()].filter((name) => named.get(name).status === status),
    statuses,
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

/** Text stands as it is; anything else becomes a JSON line. */
export function jsonLines(records: unknown[]) {
  return records.map((record) => `${typeof record === 'string' ? record : JSON.stringify(record)}\n`).join('');
}

/**
 * Scans these checks, Manual ones too, with these settings. `tokens` go in by the environment, and `log` is a list of audit records.
 * An object as `config` or `baseline` is written to a file; the latter is the entry of the server, named `test`.
 */
export function scanWith(checks: string, { tokens = {}, log, args = [], env = {}, ...settings } = {}) {
  const { baseline, config } = settings;
  const file = scratchFile('settings.json', {
    ...Object.fromEntries(Object.keys(tokens).map((key) => [key, { env: key }])),
    ...(log && { auditLog: scratchFile('audit.log', jsonLines(log)) }),
    ...settings,
    ...(isObject(config) && { config: scratchFile('server.json', config) }),
    ...(isObject(baseline) && {
      name: 'test',
      baseline: scratchFile('baseline.json', { servers: [{ name: 'test', ...baseline }] }),
    }),
  });
  return scan(['--settings', file, '--check', checks, '--include-manual', ...args], { ...tokens, ...env });
}
