import { setMaxListeners } from 'node:events';
import { closeSync, fstatSync, writeFileSync } from 'node:fs';
import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';
import { setFlagsFromString } from 'node:v8';
import { processInterrupt } from '../readers/pipes.ts';
import type { Commands, Output } from './context.ts';
import { EXIT, run } from './run.ts';

/** Those that would end the process without its exit handlers. A name that the system lacks is never raised. */
const SIGNALS = [
  ...'SIGINT SIGTERM SIGHUP SIGQUIT SIGBREAK SIGUSR2 SIGALRM SIGVTALRM SIGXCPU'.split(' '),
  ...'SIGABRT SIGTRAP SIGSYS SIGIO SIGPWR SIGSTKFLT'.split(' '),
  // Node's profiler takes its samples with this one.
  ...(process.execArgv.some((flag) => /prof|inspect/.test(flag)) ? [] : ['SIGPROF']),
];
/** One Ctrl-C or hangup often arrives twice: from the terminal, and passed on by npm or the shell. */
const SAME_SIGNAL_MS = 500;
const WAIT_FOR_FILES_MS = 300;

/** Ties a command to this process: its streams, its signals and its exit code. */
export async function runInProcess(args: string[], commands: Commands): Promise<void> {
  // Otherwise Node lingers at exit while it optimises the HTTP parser's WebAssembly.
  setFlagsFromString('--liftoff-only');
  // Otherwise garbage may grow to four times the live heap, as it does on a log with new keys on every line.
  setFlagsFromString('--heap-growing-percent=100');
  // A log has more than four shapes of record, and beyond that many V8 looks up each key the slow way.
  setFlagsFromString('--max-valid-polymorphic-map-count=12');
  // Certificates are verified whatever it says, so Node's warning that they are not would be false.
  delete process.env.NODE_TLS_REJECT_UNAUTHORIZED;
  const interrupt = interruptOnSignals();
  releaseClosedTerminalAtExit();
  let hasCrashed = false;
  const crash = new Promise<never>((_, reject) => process.on('uncaughtException', reject));
  crash.catch(() => (hasCrashed = true));

  const { env, stdin, stderr } = process;
  const code = await run(args, { env, stdin, stdout: checkedStdout(), stderr, interrupt, crash }, commands);
  if (interrupt.aborted || hasCrashed) await quit(code);
  process.exitCode = code;
  interrupt.addEventListener('abort', () => void quit(code));
}

/** The first signal lets the command close what it opened and write its files; a second one does not wait. */
function interruptOnSignals(): AbortSignal {
  setMaxListeners(0, processInterrupt.signal);
  let firstAt: number | undefined;
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      firstAt ??= performance.now();
      if (signal !== 'SIGHUP' && performance.now() - firstAt > SAME_SIGNAL_MS) void quit(EXIT.interrupted);
      processInterrupt.abort();
    });
  }
  return processInterrupt.signal;
}

/** Runs the exit handlers, which remove temporary files and end started servers, and waits for nothing else. */
async function quit(code: number): Promise<never> {
  const isInFileCall = (): boolean => process.getActiveResourcesInfo().some((name) => name.startsWith('FSReq'));
  for (let waited = 0; isInFileCall() && waited < WAIT_FOR_FILES_MS; waited += 10) await sleep(10);
  // Node would wait for that call, which may never return. A shell shows death by SIGINT as 130 too.
  if (isInFileCall()) process.on('exit', () => process.removeAllListeners('SIGINT').kill(process.pid, 'SIGINT'));
  process.exit(code);
}

/** At exit Node restores the modes of each terminal that is still open, and aborts if one has hung up. */
function releaseClosedTerminalAtExit(): void {
  const terminals = [0, 1, 2].filter(isatty);
  process.on('exit', () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}

/** Node's own stream for a file ignores a short write, which is how a disk that fills up midway answers. */
function checkedStdout(): Output {
  if (!fstatSync(1).isFile()) return process.stdout;
  return new Writable({
    write(chunk: Buffer, _, done) {
      try {
        writeFileSync(1, chunk);
        done();
      } catch (error) {
        done(error as Error);
      }
    },
  });
}
