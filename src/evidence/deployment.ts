/** Judges a requirement over the running process and the manifests together. */

import {
  type Attempt,
  allOf,
  attempt,
  fail,
  INPUT,
  judgePart,
  optional,
  pass,
  source,
  target,
  undecided,
  type Verdict,
} from '../check.ts';
import type { Target } from '../settings/target.ts';
import type { Confinement, Fact } from './confinement.ts';
import { launch } from './launch.ts';
import {
  gapsIn,
  type Manifests,
  manifests,
  serversAmong,
  type Workload,
  type Written,
  workloads,
} from './manifests.ts';
import { type RunningProcess, runningProcess } from './process.ts';

const PROCESS_OR_MANIFEST = `${INPUT.pid} or ${INPUT.manifest}`;
const CLEARER_SOURCE = `${INPUT.pid}, or a manifest that states it`;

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
    const { containerStartedBy } = await import('./manifests/container-run.ts');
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

export function sentence({ label }: { label: string }, ...facts: Fact<unknown>[]): string {
  return `${label}: ${[...new Set(facts.map(({ evidence }) => evidence.summary))].join('; ')}.`;
}

/** Undecided, for the reason that the fact gives. */
export function untold(subject: { label: string }, fact: Fact<unknown>, decidedBy = CLEARER_SOURCE): Verdict {
  return undecided(sentence(subject, fact), decidedBy, fact);
}

export function judgeFact<Value>(subject: Confinement, fact: Fact<Value>, isGood: (value: Value) => boolean): Verdict {
  if (fact.value === undefined) return untold(subject, fact);
  return (isGood(fact.value) ? pass : fail)(sentence(subject, fact), fact);
}

/** A file can show a breach by itself. It shows compliance only if it is whole, and confirmed to be what runs. */
export function asDeployed(
  verdict: Verdict,
  { target: { settings, citeSetting }, manifests: read, isLaunched }: Deployment,
): Verdict {
  if (verdict.status !== 'compliant' || isLaunched) return verdict;
  const gaps = read.value ? gapsIn(read.value) : [];
  if (gaps.length > 0) return allOf(gaps);
  if (!settings.declare?.manifestsDeployed) {
    const message = `${verdict.message} Nothing confirms that these manifests are what runs.`;
    return undecided(message, INPUT.setting('declare.manifestsDeployed'), ...verdict.evidence);
  }
  const confirmation = citeSetting(['declare', 'manifestsDeployed'], 'the manifests are declared to be what runs');
  return pass(
    `${verdict.message} This rests on the manifests, declared to be what runs.`,
    confirmation,
    ...verdict.evidence,
  );
}

const MAX_NAMED = 4;

/** As `allOf`, without a sentence for each of fifty containers. */
export function worstOf(verdicts: Verdict[]): Verdict {
  const worst = allOf(verdicts);
  const messages = [...new Set(verdicts.filter(({ status }) => status === worst.status).map(({ message }) => message))];
  const more = messages.length - MAX_NAMED;
  return more > 0 ? { ...worst, message: `${messages.slice(0, MAX_NAMED).join(' ')} And ${more} more.` } : worst;
}

/**
 * The verdict on the server alone, for what a gateway or a proxy beside it rightly does: publish a port, reach out.
 * Unless the settings say which workload is the server, it holds only if it holds for all.
 */
export function judgeServerWorkload(
  all: Workload[],
  { settings }: Target,
  judge: (workload: Workload) => Verdict,
): Verdict {
  const names = settings.declare?.workloads ?? [];
  const verdicts = serversAmong(all, names).map((workload) => judgePart(() => judge(workload)));
  const worst = worstOf(verdicts);
  if (names.length > 0 || worst.status !== 'non-compliant' || verdicts.every(({ status }) => status === worst.status))
    return worst;
  return undecided(
    `${worst.message} It is not known which workload is the server.`,
    INPUT.setting('declare.workloads'),
    ...worst.evidence,
  );
}

/** A service behind a Compose profile may never start, so its breach stands only once the operator names it. */
function unlessOptional(
  workload: Workload,
  verdict: Verdict,
  { target: { settings }, workloads: found }: Deployment,
): Verdict {
  const isInDoubt =
    workload.isOptional && !settings.declare?.workloads?.length && found.value?.some(({ isOptional }) => !isOptional);
  if (!isInDoubt || verdict.status !== 'non-compliant') return verdict;
  return undecided(
    `${verdict.message} It starts only with a profile.`,
    INPUT.setting('declare.workloads'),
    ...verdict.evidence,
  );
}

export function nothingToJudge({ target: { settings }, process, workloads: found }: Deployment): Verdict {
  const reason =
    (settings.pid === undefined ? undefined : process.halted) ?? (settings.manifest?.length ? found.halted : undefined);
  return reason ?? undecided('Neither a running process nor a manifest was given.', PROCESS_OR_MANIFEST);
}

/** What the running process shows outranks the manifests. `scope` says whether every container counts. */
export function judgeDeployment(
  evidence: Deployment,
  judge: (subject: Confinement) => Verdict,
  scope: 'every-container' | 'server' = 'every-container',
): Verdict {
  const [running, found] = [evidence.process.value, evidence.workloads.value];
  const live = running && judgePart(() => judge(running));
  if (!found) return live ?? nothingToJudge(evidence);
  const verdicts = found.map((workload) =>
    unlessOptional(
      workload,
      judgePart(() => judge(workload)),
      evidence,
    ),
  );
  const written = scope === 'server' ? judgeServerWorkload(found, evidence.target, judge) : worstOf(verdicts);
  if (!live || live.status === 'undecided') return asDeployed(written, evidence);
  if (live.status !== 'compliant' || written.status !== 'non-compliant') return live;

  // The process is one container at most, and cannot speak for the others.
  const breaches = verdicts.filter(({ status }) => status === 'non-compliant').length;
  if (scope === 'server' || found.length === 1) {
    return pass(
      `${live.message} The manifests say otherwise, but the running process counts.`,
      ...live.evidence,
      ...written.evidence,
    );
  }
  if (breaches > 1) return written;
  const message = `${written.message} Process ${running?.pid} complies, but may be another container.`;
  return undecided(message, 'manifests that agree with the process', ...written.evidence, ...live.evidence);
}
