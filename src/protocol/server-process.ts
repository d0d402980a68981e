import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from 'node:child_process';
import type { StdioEndpoint } from '../settings/target.ts';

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

/** A stdio server in a process group of its own, so that whatever it starts ends with it. */
export class ServerProcess {
  readonly child: ChildProcessWithoutNullStreams;
  /** Says how it ended, once its output is read to the end. */
  readonly ended: Promise<string>;

  constructor({ command, args, cwd, environment: env = {} }: StdioEndpoint) {
    this.child = spawn(command, args, { cwd, env, detached: !isWindows });
    const { child } = this;
    // Node makes no pipes when it has no descriptors for them. That is no failure of the server.
    if (!child.stdin) {
      child.on('error', () => {});
      throw Object.assign(new Error('spawn'), { code: 'EMFILE' });
    }
    if (child.pid !== undefined) running.add(child.pid);
    child.stdin.on('error', () => {});
    this.ended = new Promise((resolve) => {
      child.once('error', ({ code }: NodeJS.ErrnoException) => resolve(`the command could not be started: ${code}`));
      child.once('close', (code, signal) => resolve(`the process ended with ${signal ?? `exit code ${code}`}`));
    });
  }

  /** Closes its input and lets it finish, then ends what is left of its group. */
  async stop(): Promise<void> {
    const { pid, stdin, stdout, stderr } = this.child;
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
