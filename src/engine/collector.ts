import { setMaxListeners } from 'node:events';
import type { InputFile } from '../report/model.ts';
import type { Secrets } from '../settings/secrets.ts';
import type { Target } from '../settings/target.ts';
import { printable } from '../words.ts';
import { type Gathered, type Needs, PHASES, type Phase, type Scan, type Source } from './source.ts';

const DEFAULT_DEADLINE_SECONDS = 120;
const ONE_AT_A_TIME: readonly Phase[] = ['active', 'disruptive', 'exhausting'];

export interface CollectorOptions {
  interrupt: AbortSignal;
  trace?: (line: string) => void;
}

/** Every source that the given ones need, themselves included, each after its needs. */
export function withNeeds(
  sources: Iterable<Source<unknown>>,
  found = new Set<Source<unknown>>(),
): Set<Source<unknown>> {
  for (const item of sources) {
    if (!found.has(item)) withNeeds(item.needs, found).add(item);
  }
  return found;
}

/** Gathers one server's evidence: each source once, phase by phase. */
export class Collector implements Scan {
  readonly secrets: Secrets;
  readonly interrupt: AbortSignal;
  readonly signal: AbortSignal;
  readonly planned = new Set<Source<unknown>>();
  readonly facts: Scan['facts'] = { transport: null, revisions: [], contact: 'not-tried' };
  readonly inputs: InputFile[] = [];
  readonly notes = new Set<string>();

  readonly #collected = new Map<Source<unknown>, Promise<unknown>>();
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
    this.signal = this.#startDeadline(target.settings.deadline ?? DEFAULT_DEADLINE_SECONDS);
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
      this.interrupt.removeEventListener('abort', onInterrupt);
    });
    return stop.signal;
  }

  get<T>(wanted: Source<T>): Promise<T> {
    let collected = this.#collected.get(wanted);
    if (!collected) {
      if (PHASES.indexOf(wanted.phase) > PHASES.indexOf(this.#phase)) {
        throw new Error(`a source of phase ${wanted.phase} was asked for in phase ${this.#phase}`);
      }
      collected = wanted.collect(this);
      this.#collected.set(wanted, collected);
    }
    return collected as Promise<T>;
  }

  async gather<N extends Needs>(needs: N): Promise<Gathered<N>> {
    const entries = Object.entries(needs);
    const outcomes = await Promise.allSettled(entries.map(([, need]) => this.get(need)));
    const gathered: Record<string, unknown> = {};
    for (const [index, outcome] of outcomes.entries()) {
      if (outcome.status === 'rejected') throw outcome.reason;
      gathered[entries[index]?.[0] ?? ''] = outcome.value;
    }
    return gathered as Gathered<N>;
  }

  /** Collects the sources in their phases. Failures stay with each source, for the rows that need it. */
  async run(sources: Iterable<Source<unknown>>): Promise<void> {
    const planned = [...withNeeds(sources, this.planned)];
    for (const phase of PHASES) {
      if (phase !== 'start') this.#phase = phase;
      const due = planned.filter((item) => item.phase === phase);
      const batches = ONE_AT_A_TIME.includes(phase) ? due.map((item) => [item]) : [due];
      for (const batch of batches) await Promise.allSettled(batch.map((item) => this.get(item)));
    }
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
    if (!this.inputs.some((input) => input.path === path)) this.inputs.push({ role, path, sha256 });
  }

  note(text: string): void {
    this.notes.add(text);
  }

  trace(line: () => string): void {
    this.#trace?.(printable(this.secrets.redact(`${this.target.name}: ${line()}`)));
  }
}
