/** What `--pid` shows of the running server. */
import { halt, INPUT, observed, source, undecided } from '../check.ts';
import { UsageError } from '../usage-error.ts';
import type { Fact } from './confinement.ts';
import type { RunningProcess } from './process/read.ts';

export type { Listener } from './process/listeners.ts';
export type { RunningProcess } from './process/read.ts';

export const PROCESS_RIGHTS = `${INPUT.pid}, scanning as the server's account or as root`;

export function requireProcess(pid: number): void {
  try {
    // Signal 0 only asks whether the process exists.
    process.kill(pid, 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EPERM') return;
    throw new UsageError(
      `no process has the id ${pid}. Give --pid the id of the running server, as this machine sees it.`,
    );
  }
}

/** Undecided without `--pid`, elsewhere than on Linux, and for a process that has ended. */
export const runningProcess = source({
  // Read before the first request, so that it shows the server as we found it.
  phase: 'start',
  async collect(_, scan): Promise<RunningProcess> {
    const { pid } = scan.target.settings;
    if (pid === undefined) halt(undecided('No running process was named.', INPUT.pid));
    if (process.platform !== 'linux') {
      halt(
        undecided(
          'A running process can be inspected only on Linux.',
          `${INPUT.pid} on Linux`,
          observed(`this is ${process.platform}`),
        ),
      );
    }
    const found = await (await import('./process/read.ts')).readProcess(pid);
    if (typeof found === 'string') halt(undecided(`Process ${pid} ${found}.`, PROCESS_RIGHTS));
    for (const { value } of found.commandLines) scan.secrets.learn(value);
    return found;
  },
});

/** The value of a fact about the process; undecided, with the reason, if it could not be read. */
export function seen<Value>({ value, evidence }: Fact<Value>): Value {
  return value ?? halt(undecided(`Of the process, ${evidence.summary}.`, PROCESS_RIGHTS, evidence));
}
