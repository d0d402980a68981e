import type { Failure } from './exchange.ts';
import { LIMITS } from './limits.ts';
import type { ProcessQueue, Turn } from './process-queue.ts';
import type { StdioProcess } from './stdio.ts';
import type { ConnectionContext, PendingCall, Reopen, Transport } from './transport.ts';

/**
 * The transport of a lasting session on stdio. It holds the process only while requests are open. If that process has
 * died or made way for another, the next request starts a new one.
 */
export class StdioLink implements Transport {
  readonly name = 'stdio';
  readonly #pending = new Set<PendingCall>();
  #reopen: Reopen | undefined;
  #process: StdioProcess | undefined;
  #turn: Promise<Turn | undefined> | undefined;
  #crashes = 0;
  /** Why there will be no further process. */
  #failure: Failure | undefined;

  constructor(
    private readonly queue: ProcessQueue,
    private readonly context: ConnectionContext,
  ) {}

  onRestart(reopen: Reopen): void {
    this.#reopen = reopen;
  }

  send(pending: PendingCall): void {
    this.#pending.add(pending);
    pending.onEnd(() => this.#afterRequest(pending));
    this.#turn ??= this.#takeTurn();
    void this.#turn.then((turn) => {
      if (this.#failure) pending.end(this.#failure);
      else if (turn) turn.process.send(pending);
      else pending.end({ kind: 'timeout', message: String(this.context.signal.reason ?? 'the scan has ended') });
    });
  }

  /** The queue stops the process when it needs the room, or when the scan ends. */
  async close(): Promise<void> {
    this.#failure ??= { kind: 'broken', message: 'the session was closed' };
    for (const pending of this.#pending) pending.end(this.#failure);
  }

  async #takeTurn(): Promise<Turn | undefined> {
    const turn = this.#failure ? undefined : await this.queue.take('own', this);
    if (turn?.isNew && this.#process) this.#failure ??= await this.#reopen?.(turn.process);
    this.#process = turn?.process;
    return turn;
  }

  #afterRequest(pending: PendingCall): void {
    this.#pending.delete(pending);
    if (this.#pending.size > 0) return;
    const { failure } = pending.exchange;
    const hasCrashed = failure && this.#process?.isUsable === false;
    if (hasCrashed && (failure.kind === 'limit' || ++this.#crashes > LIMITS.restartsAfterCrash))
      this.#failure ??= failure;
    void this.#turn?.then((turn) => turn?.end());
    this.#turn = undefined;
  }
}
