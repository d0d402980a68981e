import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { isOutOfDescriptors, OUT_OF_DESCRIPTORS } from '../model/errors.ts';
import type { StdioEndpoint } from '../settings/target.ts';
import type { Failure } from './exchange.ts';

const EXIT_GRACE_MS = 1000;
/** A server that is killed in the middle of its shutdown may leave a lock that stops its next start. */
const TERM_GRACE_MS = 4000;
const DRAIN_MS = 300;
const isWindows = process.platform === 'win32';

const running = new Set<number>();
process.on('exit', () => {
  for (const pid of running) signalTree(pid, 'SIGKILL');
});

function signalTree(pid: number, signal: NodeJS.Signals): void {
  try {
    if (isWindows) spawnSync('taskkill', ['/pid', String(pid), '/t', '/f']);
    else process.kill(-pid, signal);
  } catch {
    // The whole group has gone already.
  }
}

function endedWith(code: number | null, signal: NodeJS.Signals | null): Failure {
  return { kind: 'broken', message: `the process ended with ${signal ?? `exit code ${code}`}` };
}

function notStarted(error: NodeJS.ErrnoException): Failure {
  const cause = isOutOfDescriptors(error) ? OUT_OF_DESCRIPTORS : error.code;
  return { kind: 'connect', message: `the command could not be started: ${cause}`, code: error.code };
}

/** A stdio server in a process group of its own, so that whatever it starts ends with it. */
export class ServerProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Says how it ended, once its output is read to the end. */
  readonly ended: Promise<Failure>;
  /** Nothing holds its pipes any more. */
  readonly #closed: Promise<Failure>;
  readonly #pid: number | undefined;

  constructor({ command, args, cwd, environment: env = {} }: StdioEndpoint) {
    let child: ChildProcess | undefined;
    this.#closed = new Promise<Failure>((resolve, reject) => {
      // Some failures are thrown, and others come as an event.
      child = spawn(command, args, { cwd, env, detached: !isWindows }).once('error', reject);
      child.once('close', (code, signal) => resolve(endedWith(code, signal)));
    }).catch(notStarted);
    // A helper of a dead server may keep the pipes open. A launcher that exits with 0 may have handed them on.
    const failed = new Promise<Failure>((resolve) => {
      child?.once('exit', (code, signal) => {
        if (code !== 0) setTimeout(resolve, DRAIN_MS, endedWith(code, signal)).unref();
      });
    });
    this.ended = Promise.race([this.#closed, failed]);
    this.#pid = child?.pid;
    if (this.#pid !== undefined) running.add(this.#pid);
    // A process that did not start may have no pipes.
    this.stdin = (child?.stdin ?? new PassThrough()).on('error', () => {});
    this.stdout = child?.stdout ?? new PassThrough();
    this.stderr = child?.stderr ?? new PassThrough();
  }

  /** Closes its input and lets it finish, then ends what is left of its group. `hurry` cuts that short. */
  async stop(hurry: AbortSignal): Promise<void> {
    const { stdin, stdout, stderr } = this;
    const pid = this.#pid;
    if (pid === undefined || !running.has(pid)) return;
    stdin.end();
    await this.#endsWithin(EXIT_GRACE_MS);
    signalTree(pid, 'SIGTERM');
    await this.#endsWithin(DRAIN_MS);
    await this.#endsWithin(TERM_GRACE_MS - DRAIN_MS, hurry);
    signalTree(pid, 'SIGKILL');
    running.delete(pid);
    for (const pipe of [stdin, stdout, stderr]) pipe.destroy();
    await this.#endsWithin(DRAIN_MS);
  }

  async #endsWithin(milliseconds: number, signal?: AbortSignal): Promise<void> {
    // The open pipes keep Node running for as long as this matters.
    await Promise.race([this.#closed, sleep(milliseconds, undefined, { signal, ref: false }).catch(() => {})]);
  }
}
