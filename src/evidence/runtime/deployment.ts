/** The running process, the manifests and the launch command together. */
import { type Attempt, attempt, optional, source, target } from '../../define/source.ts';
import type { Manifests, Workload, Written } from '../../readers/manifests/model.ts';
import type { RunningProcess } from '../../readers/process/read.ts';
import type { Target } from '../../settings/target.ts';
import { launch } from '../clients/launch.ts';
import { manifests, workloads } from './manifests.ts';
import { runningProcess } from './process.ts';

export interface Deployment {
  target: Target;
  process: Attempt<RunningProcess>;
  workloads: Attempt<Workload[]>;
  manifests: Attempt<Manifests>;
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
    manifests: attempt(manifests),
    launch: optional(launch),
  },
  async collect({ launch: command, ...gathered }): Promise<Deployment> {
    // A command that was handed to the scanner says nothing of how the real host starts the server.
    if (!command || command.from === 'command') return { ...gathered, isLaunched: false };
    const { containerStartedBy } = await import('../../readers/manifests/container-run.ts');
    const container = containerStartedBy(command.words, 'The container', command.evidence);
    if (!container) {
      // VS Code can put a command in a sandbox of its own.
      const isPlain = command.block?.sandboxEnabled !== true;
      const plainLaunch = isPlain ? { value: command.words, evidence: command.evidence } : undefined;
      return { ...gathered, isLaunched: false, plainLaunch };
    }
    const others = gathered.workloads.value ?? [];
    const running = others.filter(({ kind }) => kind !== 'dockerfile');
    return { ...gathered, isLaunched: running.length === 0, workloads: { value: [container, ...running] } };
  },
});
