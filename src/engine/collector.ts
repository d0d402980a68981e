import { setMaxListeners } from 'node:events';
import {
  type Gathered,
  type Needs,
  type Outcome,
  outcomeOfAll,
  PHASES,
  type Phase,
  type Scan,
  type Settled,
  type Source,
} from '../define/source.ts';
import type { Evidence, InputFile } from '../model/report.ts';
import type { Verdict } from '../model/verdict.ts';
import { printable } from '../model/words.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Target } from '../settings/target.ts';
import type { Plan } from './plan.ts';

const DEFAULT_DEADLINE_SECONDS = 120;
const ONE_AT_A_TIME: readonly Phase[] = ['active', 'disruptive', 'exhausting'];

export interface CollectorOptions {
  interrupt: AbortSignal;
  trace?: (line: string) => void;
}

/** Gathers one server's evidence: each source once, phase by phase. */
export class Collector implements Scan, Settled {
  readonly secrets: Secrets;
  readonly interrupt: AbortSignal;
  readonly signal: AbortSignal;
  readonly endsAt: number;
  planned: Plan['sources'] = new Set();
  readonly facts: Scan['facts'] = { transport: null, revisions: [], contact: 'not-tried' };
  /** By path. */
  readonly inputs = new Map<string, InputFile>();
  readonly emptyInputs = new Set<string>();
  readonly notes = new Set<string>();

  readonly #outcomes = new Map<Source<unknown>, Outcome<unknown> | Promise<void>>();
  readonly #heldBack = new Map<Evidence, Verdict>();
  readonly #origins = new Map<Evidence, { origin: string; ifTwice: Verdict }>();
  readonly #distrusted = new Map<Evidence, Verdict>();
  readonly #confirmations: (() => Promise<void>)[] = [];
  readonly #cleanUps: (() => unknown)[] = [];
  readonly #trace: CollectorOptions['trace'];
  #phase: Phase = 'probe';

  constructor(
    readonly target: Target,
    options: CollectorOptions,
  ) {
    this.secrets = target.secrets;
    this.interrupt = options.interrupt;
    this.#trace = options.trace;
    const { deadline = DEFAULT_DEADLINE_SECONDS } = target.settings;
    this.endsAt = Date.now() + deadline * 1000;
    this.signal = this.#startDeadline(deadline);
    for (const input of target.inputs) this.addInput(input);
  }

  #startDeadline(seconds: number): AbortSignal {
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const onInterrupt = (): void => stop.abort('the scan was interrupted');
    const timer = setTimeout(() => stop.abort(`the server's deadline of ${seconds} s passed`), seconds * 1000);
    this.interrupt.addEventListener('abort', onInterrupt);
    this.onEnd(() => {
      clearTimeout(timer);
      stop.abort('the scan has ended');
      this.interrupt.removeEventListener('abort', onInterrupt);
    });
    return stop.signal;
  }

  async get<T>(wanted: Source<T>): Promise<T> {
    await this.settle([wanted]);
    return valueOf(this.outcomeOf(wanted));
  }

  async gather<N extends Needs>(needs: N): Promise<Gathered<N>> {
    await this.settle(Object.values(needs));
    return valueOf(outcomeOfAll(needs, this));
  }

  outcomeOf<T>(wanted: Source<T>): Outcome<T> {
    const outcome = this.#outcomes.get(wanted);
    if (!outcome || outcome instanceof Promise) throw new Error('a source was read before it was collected');
    return outcome as Outcome<T>;
  }

  /** Gives each source an outcome. Undefined if nothing had to be waited for, as with most of them. */
  settle(sources: readonly Source<unknown>[]): Promise<unknown> | undefined {
    const pending: Promise<void>[] = [];
    for (const item of sources) {
      const state = this.#outcomes.get(item) ?? this.#start(item);
      if (state instanceof Promise) pending.push(state);
    }
    return pending.length > 1 ? Promise.all(pending) : pending[0];
  }

  #start(wanted: Source<unknown>): Outcome<unknown> | Promise<void> {
    if (PHASES.indexOf(wanted.phase) > PHASES.indexOf(this.#phase)) {
      throw new Error(`a source of phase ${wanted.phase} was asked for in phase ${this.#phase}`);
    }
    const collected = this.settle(wanted.needs)?.then(() => wanted.collect(this)) ?? wanted.collect(this);
    const state =
      collected instanceof Promise ? collected.then((outcome) => void this.#outcomes.set(wanted, outcome)) : collected;
    this.#outcomes.set(wanted, state);
    return state;
  }

  /** Collects the sources in their phases. Failures stay with each source, for the assertions that need it. */
  async run({ sources, phases }: Plan): Promise<void> {
    this.planned = sources;
    for (const phase of PHASES) {
      if (phase !== 'start') this.#phase = phase;
      for (const step of ONE_AT_A_TIME.includes(phase) ? phases[phase].map((item) => [item]) : [phases[phase]]) {
        const pending = this.settle(step);
        // The harmless probes may have ended before the run began.
        if (!pending && phase !== 'probe') continue;
        await pending;
        for (const confirm of this.#confirmations) await confirm();
      }
    }
  }

  afterProbes(confirm: () => Promise<void>): void {
    this.#confirmations.push(confirm);
  }

  distrust(evidence: Evidence, verdict: Verdict): void {
    this.#distrusted.set(evidence, verdict);
  }

  holdBack(evidence: Evidence, verdict: Verdict): void {
    this.#heldBack.set(evidence, verdict);
  }

  countOnce(evidence: Evidence, origin: string, ifTwice: Verdict): void {
    this.#origins.set(evidence, { origin, ifTwice });
  }

  #countedTwice({ evidence }: Verdict): Verdict | undefined {
    const known = [...new Set(evidence)].flatMap((item) => this.#origins.get(item) ?? []);
    return known.find(({ origin }, index) => known.findIndex((other) => other.origin === origin) < index)?.ifTwice;
  }

  /** The verdict, unless it rests on evidence that is no longer trusted. */
  vet(verdict: Verdict): Verdict {
    if (verdict.status === 'error') return verdict;
    const foundIn = (doubts: Map<Evidence, Verdict>): Verdict | undefined =>
      doubts.size > 0 ? verdict.evidence.map((evidence) => doubts.get(evidence)).find(Boolean) : undefined;
    const held = verdict.status === 'compliant' ? (foundIn(this.#heldBack) ?? this.#countedTwice(verdict)) : undefined;
    return foundIn(this.#distrusted) ?? held ?? verdict;
  }

  onEnd(cleanUp: () => unknown): void {
    this.#cleanUps.push(cleanUp);
  }

  async end(): Promise<void> {
    for (let cleanUp = this.#cleanUps.pop(); cleanUp; cleanUp = this.#cleanUps.pop()) {
      // A clean-up that fails must not keep the others from closing their streams and processes.
      await Promise.allSettled([Promise.resolve().then(cleanUp)]);
    }
  }

  addInput({ role, path, sha256 }: InputFile): void {
    if (!this.inputs.has(path)) this.inputs.set(path, { role, path, sha256 });
  }

  gaveNothing(clause: string): void {
    this.emptyInputs.add(clause);
  }

  note(text: string): void {
    this.notes.add(text);
  }

  trace(line: () => string): void {
    this.#trace?.(printable(this.secrets.redact(`${this.target.name}: ${line()}`)));
  }
}

function valueOf<T>(outcome: Outcome<T>): T {
  if (outcome.isFailed) throw outcome.error;
  return outcome.value;
}
