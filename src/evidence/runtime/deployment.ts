/** The running process, the manifests and the launch command together. */

import { type Attempt, attempt, optional, source, target } from '../../define/source.ts';
import type { Verdict } from '../../model/verdict.ts';
import type { Workload, Written } from '../../readers/manifests/model.ts';
import type { RunningProcess } from '../../readers/process/read.ts';
import type { Target } from '../../settings/target.ts';
import { launch } from '../clients/launch.ts';
import { gapsIn, manifests, workloads } from './manifests.ts';
import { runningProcess } from './process.ts';

export interface Deployment {
  target: Target;
  process: Attempt<RunningProcess>;
  workloads: Attempt<Workload[]>;
  /** What could not be read of the manifests. */
  gaps: Verdict[];
  /** The workload is a container that a client config starts, which is how it runs by definition. */
  isLaunched: boolean;
  /** The command that a file starts the server with, unless that is a container or the client sandboxes it. */
  plainLaunch?: Written<string[]>;
}

/** Never halts: each judge says what it lacks. */
export const deployment = source({
  needs: {
    target,
    process: attempt(runningProcess),
    workloads: attempt(workloads),
    read: attempt(manifests),
    launch: optional(launch),
  },
  async collect({ launch: command, read, ...others }): Promise<Deployment> {
    const gathered = { ...others, gaps: read.value ? gapsIn(read.value) : [], isLaunched: false };
    // A command that was handed to the scanner says nothing of how the real host starts the server.
    if (!command || command.from === 'command') return gathered;
    const { words, evidence, block } = command;
    const { containerStartedBy } = await import('../../readers/manifests/container-run.ts');
    const container = containerStartedBy(words, 'The container', evidence);
    // VS Code can put a command in a sandbox of its own.
    const plainLaunch = block?.sandboxEnabled === true ? undefined : { value: words, evidence };
    if (!container) return { ...gathered, plainLaunch };
    const running = gathered.workloads.value?.filter(({ kind }) => kind !== 'dockerfile') ?? [];
    return { ...gathered, isLaunched: running.length === 0, workloads: { value: [container, ...running] } };
  },
});
