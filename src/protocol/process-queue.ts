import type { StdioEndpoint } from '../settings/target.ts';
import { StdioProcess } from './stdio.ts';
import type { ConnectionContext } from './transport.ts';

/** A later start may take this many times as long as the quickest one, plus a request's time. */
const START_MARGIN = 3;

/**
 * Which process will do, from the need that leaves it fittest for the next user to the need that leaves it least so.
 * - `own`: the one that this session opened, as it left it.
 * - `opened`: the same, also after probes that could have upset it.
 * - `any`: whichever is running.
 * - `new`: one that has heard nothing yet.
 */
const NEEDS = ['own', 'opened', 'any', 'new'] as const;
export type ProcessNeed = (typeof NEEDS)[number];

/** The sole use of the process, until `end`. */
export interface Turn {
  process: StdioProcess;
  isNew: boolean;
  end(this: void): void;
}

interface Waiter {
  need: ProcessNeed;
  owner?: object;
  admit(turn: Turn | undefined): void;
}

/**
 * Runs one copy of a stdio server at a time, since many hold a lock or a port, and starts as few as the waiting work
 * allows: whatever the running one can serve goes first.
 */
export class ProcessQueue {
  /** The quickest start so far. */
  startMs: number | undefined;
  readonly #waiting: Waiter[] = [];
  #running: { process: StdioProcess; owner?: object; isUpset: boolean } | undefined;
  #isTaken = false;
  #isClosed = false;

  constructor(
    private readonly endpoint: StdioEndpoint,
    private readonly context: ConnectionContext,
  ) {}

  /** `owner` is the session that `own` and `opened` refer to. Undefined once the scan is over. */
  take(need: ProcessNeed, owner?: object): Promise<Turn | undefined> {
    return new Promise((admit) => {
      this.#waiting.push({ need, owner, admit });
      if (!this.#isTaken) this.#passOn();
    });
  }

  /** The next turn, if there is one, gets a new process. */
  async stopRunning(): Promise<void> {
    await this.#running?.process.close();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.stopRunning();
  }

  /** A moment later, so that the work which the last answer has set off is among the waiting. */
  #passOn(): void {
    this.#isTaken = true;
    setImmediate(() => void this.#admitNext());
  }

  async #admitNext(): Promise<void> {
    const startMs = this.#running?.process.startMs;
    if (startMs !== undefined) this.startMs = Math.min(startMs, this.startMs ?? Infinity);
    const waiting = this.#waiting.toSorted((a, b) => NEEDS.indexOf(a.need) - NEEDS.indexOf(b.need));
    const served = waiting.find((waiter) => this.#canServe(waiter));
    const next = served ?? waiting[0];
    this.#isTaken = next !== undefined;
    if (!next) return;
    this.#waiting.splice(this.#waiting.indexOf(next), 1);

    const process = served ? this.#running?.process : await this.#replace();
    if (process) {
      this.#running = { process, owner: next.owner, isUpset: next.need !== 'own' };
      next.admit({ process, isNew: !served, end: () => this.#passOn() });
    } else {
      next.admit(undefined);
      this.#passOn();
    }
  }

  #canServe({ need, owner }: Waiter): boolean {
    const running = this.#running;
    if (!running?.process.isUsable || need === 'new') return false;
    return need === 'any' || (running.owner === owner && (need === 'opened' || !running.isUpset));
  }

  async #replace(): Promise<StdioProcess | undefined> {
    const { endpoint, context, startMs } = this;
    await this.stopRunning();
    if (this.#isClosed || context.signal.aborted) return undefined;
    // A first start may download a package or an image, so only the server's deadline bounds it.
    const limitMs = startMs === undefined ? context.retries.endsAt - Date.now() : START_MARGIN * startMs;
    return new StdioProcess(endpoint, context, limitMs);
  }
}
