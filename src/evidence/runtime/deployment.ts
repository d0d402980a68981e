/** What `--pid` shows of the running server, alone and together with the manifests and the launch command. */

import { type Attempt, attempt, optional, type Source, source, target } from '../../define/source.ts';
import { oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, observed, undecided, type Verdict } from '../../model/verdict.ts';
import type { Confinement, Fact } from '../../readers/confinement/model.ts';
import type { Workload, Written } from '../../readers/manifests/model.ts';
import type { RunningProcess } from '../../readers/process/read.ts';
import type { Target } from '../../settings/target.ts';
import { type Launch, launch } from '../clients/launch.ts';
import { gapsIn, manifests, serverWorkloads, workloads } from './manifests.ts';
import { subjectOfDeployment, subjectOfImages, subjectOfProcess, subjectOfWaysOut } from './subject.ts';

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

export interface Deployment {
  target: Target;
  process: Attempt<RunningProcess>;
  workloads: Attempt<Workload[]>;
  /** The other workloads of the manifests: images that are run elsewhere, and those that the operator did not name. */
  leftOut: Workload[];
  /** What shows that the running process is none of the workloads, so that the manifests are not what runs. */
  mismatch?: Evidence;
  /** What could not be read of the manifests. What is unread within a workload stays with that workload. */
  gaps: Verdict[];
  /** What the manifests hold that never runs with the server. Each summary is the reason. */
  exempt: Evidence[];
  /** The kinds of their other objects, which are known to make no pod. */
  podlessKinds: string[];
  /** The objects of the manifests that no reader knows. They count only for what an attestation is bound to. */
  extensions: Written<unknown>[];
  /**
   * The workload is a container that a client config starts, which is how it runs unless the process shows otherwise.
   */
  isLaunched: boolean;
  /** The command that a file starts the server with, unless that is a container or the client sandboxes it. */
  plainLaunch?: Written<string[]>;
  /** How a file starts the server outside a container, with the client's sandbox or without. */
  hostLaunch?: Launch;
}

/** A protection that the workload promises, and the process plainly lacks. */
function shortfallOf(running: Confinement, written: Confinement): Evidence | undefined {
  const { account, readOnlyRoot, noNewPrivileges, seccomp, fileView, hasNetwork, egress } = running;
  const shortfalls = [
    account.value?.isRoot && written.account.value?.isRoot === false && account,
    readOnlyRoot.value === false && written.readOnlyRoot.value && readOnlyRoot,
    noNewPrivileges.value === false && written.noNewPrivileges.value && noNewPrivileges,
    seccomp.value === 'off' && (written.seccomp.value ?? 'off') !== 'off' && seccomp,
    fileView.value === 'host' && (written.fileView.value ?? 'host') !== 'host' && fileView,
    hasNetwork && written.hasNetwork === false && egress,
  ];
  return shortfalls.flatMap((fact) => (fact ? [fact.evidence] : []))[0];
}

function mismatchOf(running: Confinement | undefined, found: Workload[]): Evidence | undefined {
  const shortfalls = running ? found.map((workload) => shortfallOf(running, workload)) : [];
  return shortfalls.every(Boolean) ? shortfalls[0] : undefined;
}

/**
 * Never halts: each judge says what it lacks.
 * An attestation that rests on it is bound to the workloads and the launch, or else the process.
 */
export const deployment: Source<Deployment> = source({
  needs: {
    target,
    process: attempt(runningProcess),
    workloads: attempt(workloads),
    read: attempt(manifests),
    launch: optional(launch),
  },
  subject: oncePer(
    ({ workloads: { value: found }, extensions, hostLaunch, process: { value: running } }: Deployment) =>
      subjectOfDeployment(found, extensions, hostLaunch) ?? (running && subjectOfProcess(running)),
  ),
  async collect({ launch: command, read, ...others }, scan): Promise<Deployment> {
    const found = new Set(others.workloads.value);
    const leftOut = read.value?.workloads.filter((workload) => !found.has(workload)) ?? [];
    const mismatch = mismatchOf(others.process.value, [...found]);
    if (mismatch && others.target.settings.declare?.manifestsDeployed) {
      scan.note(
        `declare.manifestsDeployed is true, but the process does not match the manifests: ${mismatch.summary}.`,
      );
    }
    const gathered = {
      ...others,
      leftOut,
      mismatch,
      gaps: read.value ? gapsIn(read.value, []) : [],
      exempt: read.value?.exempt ?? [],
      podlessKinds: read.value?.podlessKinds ?? [],
      extensions: read.value?.extensions ?? [],
      isLaunched: false,
    };
    // A command that was handed to the scanner says nothing of how the real host starts the server.
    if (!command || command.from === 'command') return gathered;
    const { words, evidence, block } = command;
    const { containerStartedBy } = await import('../../readers/manifests/container-run.ts');
    const container = containerStartedBy(words, 'The container', evidence);
    // VS Code can put a command in a sandbox of its own.
    const plainLaunch = block?.sandboxEnabled === true ? undefined : { value: words, evidence };
    if (!container) return { ...gathered, plainLaunch, hostLaunch: command };
    const running = gathered.workloads.value?.filter(({ kind }) => kind !== 'dockerfile') ?? [];
    const value = [{ ...container, isLaunched: true }, ...running];
    const isLaunched = running.length === 0;
    return { ...gathered, isLaunched, workloads: { value }, mismatch: mismatchOf(others.process.value, value) };
  },
});

/** For a sign-off on the server's own code. */
export const serverImages = source({
  needs: { serverWorkloads },
  collect: (gathered) => gathered.serverWorkloads,
  subject: subjectOfImages,
});

/** For a sign-off on the proxy, which may be a workload that the operator did not name. */
export const waysOut = source({
  needs: { deployment },
  collect: (gathered) => gathered.deployment,
  subject: ({ workloads: own, leftOut }) => subjectOfWaysOut(own.value ?? [], leftOut),
});
