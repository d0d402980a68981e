import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { isOutOfDescriptors, OUT_OF_DESCRIPTORS } from '../descriptors.ts';
import type { StdioEndpoint } from '../settings/target.ts';
import type { Failure } from './exchange.ts';

const EXIT_GRACE_MS = 1000;
const TERM_GRACE_MS = 300;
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

function notStarted(error: NodeJS.ErrnoException): Failure {
  const { code } = error;
  return {
    kind: 'connect',
    message: `the command could not be started: ${isOutOfDescriptors(error) ? OUT_OF_DESCRIPTORS : code}`,
    code,
  };
}

/** A stdio server in a process group of its own, so that whatever it starts ends with it. */
export class ServerProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Says how it ended, once its output is read to the end. */
  readonly ended: Promise<Failure>;
  readonly #pid: number | undefined;

  constructor({ command, args, cwd, environment: env = {} }: StdioEndpoint) {
    let child: ChildProcess | undefined;
    this.ended = new Promise<Failure>((resolve, reject) => {
      // Some failures are thrown, and others come as an event.
      child = spawn(command, args, { cwd, env, detached: !isWindows }).once('error', reject);
      child.once('close', (code, signal) =>
        resolve({ kind: 'broken', message: `the process ended with ${signal ?? `exit code ${code}`}` }),
      );
    }).catch(notStarted);
    this.#pid = child?.pid;
    if (this.#pid !== undefined) running.add(this.#pid);
    // A process that did not start may have no pipes.
    this.stdin = (child?.stdin ?? new PassThrough()).on('error', () => {});
    this.stdout = child?.stdout ?? new PassThrough();
    this.stderr = child?.stderr ?? new PassThrough();
  }

  /** Closes its input and lets it finish, then ends what is left of its group. */
  async stop(): Promise<void> {
    const { stdin, stdout, stderr } = this;
    const pid = this.#pid;
    if (pid === undefined || !running.has(pid)) return;
    stdin.end();
    await this.#endsWithin(EXIT_GRACE_MS);
    signalTree(pid, 'SIGTERM');
    await this.#endsWithin(TERM_GRACE_MS);
    signalTree(pid, 'SIGKILL');
    running.delete(pid);
    for (const pipe of [stdin, stdout, stderr]) pipe.destroy();
    await this.#endsWithin(TERM_GRACE_MS);
  }

  async #endsWithin(milliseconds: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([this.ended, new Promise((resolve) => (timer = setTimeout(resolve, milliseconds)))]);
    clearTimeout(timer);
  }
}
