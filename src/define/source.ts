import type { Evidence, InputFile, ServerReport } from '../model/report.ts';
import { Halt, type Verdict } from '../model/verdict.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Target } from '../settings/target.ts';

/**
 * The order of a scan.
 * - `start`: before any request, such as noting where a log ends.
 * - `probe`: harmless requests and file reads, all at once.
 * - `active`: runs the operator's tools, one source at a time.
 * - `disruptive`: may upset the server, one at a time.
 * - `exhausting`: uses up a quota, so no request can follow it.
 * - `after`: reads what the probes left behind, such as logs.
 */
export const PHASES = ['start', 'probe', 'active', 'disruptive', 'exhausting', 'after'] as const;
export type Phase = (typeof PHASES)[number];

/** What a source can reach while it collects. */
export interface Scan {
  readonly target: Target;
  readonly secrets: Secrets;
  /** Aborts on Ctrl-C and at the server's deadline. */
  readonly signal: AbortSignal;
  /** The server's deadline, in milliseconds since the epoch. */
  readonly endsAt: number;
  /** Aborts on Ctrl-C alone, for work on files, which has no deadline. */
  readonly interrupt: AbortSignal;
  /** Every source that the selected checks declare, directly or through others. */
  readonly planned: ReadonlySet<Source<unknown>>;
  /** What the report says of the server as a whole. */
  readonly facts: Pick<ServerReport, 'transport' | 'revisions' | 'software' | 'contact' | 'problem'>;
  /** Collects a source at most once. Declare it in `needs` instead, unless it is wanted only sometimes. */
  get<T>(source: Source<T>): Promise<T>;
  gather<N extends Needs>(needs: N): Promise<Gathered<N>>;
  /** Runs when the scan ends, however it ends; the last one added runs first. */
  onEnd(cleanUp: () => unknown): void;
  /** Runs after each phase, and after each source of a phase that takes them one at a time. */
  afterProbes(confirm: () => Promise<void>): void;
  /** An assertion that cites this gets the given verdict instead. */
  distrust(evidence: Evidence, verdict: Verdict): void;
  /** As `distrust`, for a pass alone: a breach that cites this stands. */
  holdBack(evidence: Evidence, verdict: Verdict): void;
  /** As `holdBack`, for a pass that also cites something else from the same origin: one fact does not count twice. */
  countOnce(evidence: Evidence, origin: string, ifTwice: Verdict): void;
  addInput(input: InputFile): void;
  /** A named input gave a selected check nothing, so the scan cannot be trusted: "audit.log has no record". */
  gaveNothing(clause: string): void;
  note(text: string): void;
  /** A line for `-v`. It is built only when asked for. */
  trace(line: () => string): void;
}

/** What a person signs for, such as a version or a mapped value. */
export interface Subject {
  digest: string;
  /** What the person is shown of it. */
  evidence: Evidence[];
}

/** One piece of evidence. Only sources touch sockets, processes, files and the clock. */
export interface Source<T> {
  readonly phase: Phase;
  readonly needs: readonly Source<unknown>[];
  /** For the list of side effects shown before an active scan; undefined if this target rules them out. */
  readonly announce?: (target: Target) => string | undefined;
  /** An attestation of any assertion that needs this source, even through others, must carry the subject's digest. */
  subject?(this: void, value: T): Subject | undefined;
  /** Runs once every need has an outcome. */
  collect(scan: Scan & Settled): Outcome<T> | Promise<Outcome<T>>;
}

/** Most sources halt for want of an input, so a halt is passed on as a value: a throw per source is slow. */
export type Outcome<T> = { isFailed: false; value: T } | { isFailed: true; error: unknown };

export interface Settled {
  /** Of a source that has been collected. */
  outcomeOf<T>(source: Source<T>): Outcome<T>;
}

function succeeded<T>(value: T): Outcome<T> {
  return { isFailed: false, value };
}

function failed(error: unknown): Outcome<never> {
  return { isFailed: true, error };
}

/** The values of collected sources, or the first failure among them. */
export function outcomeOfAll<N extends Needs>(needs: N, settled: Settled): Outcome<Gathered<N>> {
  const gathered: Record<string, unknown> = {};
  for (const name in needs) {
    const outcome = settled.outcomeOf(needs[name] as Source<unknown>);
    if (outcome.isFailed) return outcome;
    gathered[name] = outcome.value;
  }
  return succeeded(gathered as Gathered<N>);
}

export type Needs = Record<string, Source<unknown>>;
export type Gathered<N extends Needs> = { [Name in keyof N]: N[Name] extends Source<infer T> ? T : never };

interface SourceDefinition<N extends Needs, T> {
  /** If some of these halt, the first of them settles this source, and `collect` does not run. */
  needs?: N;
  /** Default `probe`. A source never runs in an earlier phase than something it needs. */
  phase?: Phase;
  announce?: Source<T>['announce'];
  subject?: Source<NoInfer<T>>['subject'];
  collect(this: void, gathered: Gathered<N>, scan: Scan): T | Promise<T>;
}

export function source<T, N extends Needs = Record<never, never>>(definition: SourceDefinition<N, T>): Source<T> {
  const { needs = {} as N, phase = 'probe', announce, subject, collect } = definition;
  return {
    phase: latestPhase([phase, ...Object.values(needs).map((need) => need.phase)]),
    needs: Object.values(needs),
    announce,
    subject,
    collect(scan) {
      const gathered = outcomeOfAll(needs, scan);
      if (gathered.isFailed) return gathered;
      try {
        const value = collect(gathered.value, scan);
        return value instanceof Promise ? value.then(succeeded, failed) : succeeded(value);
      } catch (error) {
        return failed(error);
      }
    },
  };
}

function latestPhase(phases: Phase[]): Phase {
  return PHASES.findLast((phase) => phases.includes(phase)) ?? 'probe';
}

export type Attempt<T> = { value: T; halted?: undefined } | { value?: undefined; halted: Verdict };

/** For `catch`: a halt is an answer, and anything else is thrown on. */
export function haltedBy(error: unknown): Attempt<never> {
  if (error instanceof Halt) return { halted: error.verdict };
  throw error;
}

/** The source's value, or the verdict that it halted with: for assertions that can fall back on other evidence. */
export function attempt<T>(inner: Source<T>): Source<Attempt<T>> {
  return {
    phase: inner.phase,
    needs: [inner],
    collect(scan) {
      const outcome = scan.outcomeOf(inner);
      if (!outcome.isFailed) return succeeded({ value: outcome.value });
      return outcome.error instanceof Halt ? succeeded({ halted: outcome.error.verdict }) : outcome;
    },
  };
}

/** The source's value, or undefined when its input is missing or it does not apply. An error stays an error. */
export function optional<T>(inner: Source<T>): Source<T | undefined> {
  return source({
    needs: { outcome: attempt(inner) },
    phase: inner.phase,
    collect: ({ outcome }) => {
      if (outcome.halted?.status === 'error') throw new Halt(outcome.halted);
      return outcome.value;
    },
  });
}

/** One source per key, so that every check that asks for the same key shares it. */
export function sourcePerKey<Key, T>(create: (key: Key) => Source<T>): (key: Key) => Source<T> {
  const created = new Map<Key, Source<T>>();
  return (key) => {
    const found = created.get(key) ?? create(key);
    created.set(key, found);
    return found;
  };
}

/** The scanned server as the operator described it, for judges that read settings. */
export const target: Source<Target> = source({ phase: 'start', collect: (_, scan) => scan.target });
