import { setFlagsFromString } from 'node:v8';
import { run } from './run.ts';

const INTERRUPTED = 130;

/** Ties a command to this process: its streams, its signals and its exit code. */
export async function runInProcess(args: string[]): Promise<void> {
  // Otherwise Node lingers at exit while it optimises the HTTP parser's WebAssembly.
  setFlagsFromString('--liftoff-only');
  // Otherwise garbage may grow to four times the live heap, as it does on a log with new keys on every line.
  setFlagsFromString('--heap-growing-percent=100');
  // Certificates are verified whatever it says, so Node's warning that they are not would be false.
  delete process.env.NODE_TLS_REJECT_UNAUTHORIZED;
  const interrupt = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    // The first signal lets the scan close what it opened; a second one does not wait.
    process.on(signal, () => (interrupt.signal.aborted ? process.exit(INTERRUPTED) : interrupt.abort()));
  }
  // A reader that has seen enough, such as `head`, must not change the exit code.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    });
  }
  const { env, stdin, stdout, stderr } = process;
  process.exitCode = await run(args, { env, stdin, stdout, stderr, interrupt: interrupt.signal });
}
