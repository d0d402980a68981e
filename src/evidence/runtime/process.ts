/** What `--pid` shows of the running server. */

import { source } from '../../define/source.ts';
import { halt, INPUT, observed, undecided } from '../../model/verdict.ts';
import type { Fact } from '../../readers/confinement/model.ts';
import type { RunningProcess } from '../../readers/process/read.ts';

export const PROCESS_RIGHTS = `${INPUT.pid}, scanning as the server's account or as root`;

/** Undecided without `--pid`, elsewhere than on Linux, and for a process that has ended. */
export const runningProcess = source({
  // Read before the first request, so that it shows the server as we found it.
  phase: 'start',
  async collect(_, scan): Promise<RunningProcess> {
    const { pid } = scan.target.settings;
    if (pid === undefined) halt(undecided('No running process was named.', INPUT.pid));
    if (process.platform !== 'linux') {
      const platform = observed(`this is ${process.platform}`);
      halt(undecided('A running process can be inspected only on Linux.', `${INPUT.pid} on Linux`, platform));
    }
    const found = await (await import('../../readers/process/read.ts')).readProcess(pid);
    if (typeof found === 'string') halt(undecided(`Process ${pid} ${found}.`, PROCESS_RIGHTS));
    for (const { value } of found.commandLines) scan.secrets.learn(value);
    return found;
  },
});

/** The value of a fact about the process; undecided, with the reason, if it could not be read. */
export function seen<Value>({ value, evidence }: Fact<Value>): Value {
  return value ?? halt(undecided(`Of the process, ${evidence.summary}.`, PROCESS_RIGHTS, evidence));
}
