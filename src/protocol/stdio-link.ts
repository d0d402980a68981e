import type { ConnectionContext } from './context.ts';
import type { Failure } from './exchange.ts';
import { LIMITS } from './limits.ts';
import type { PendingRequest } from './pending-request.ts';
import type { ProcessQueue, Turn } from './process-queue.ts';
import type { StdioProcess } from './stdio.ts';
import { flightOf, type Outgoing, type Reopen, type Transport } from './transport.ts';

/**
 * The transport of a lasting session on stdio. It holds the process only while requests are open. If that process has
 * died or made way for another, the next request starts a new one.
 */
export class StdioLink implements Transport {
  readonly name = 'stdio';
  readonly #openFlights = new Set<PendingRequest>();
  #reopen: Reopen | undefined;
  #process: StdioProcess | undefined;
  #turn: Promise<Turn | undefined> | undefined;
  #crashes = 0;
  /** Why there will be no further process. */
  #failure: Failure | undefined;

  constructor(
    private readonly queue: ProcessQueue,
    private readonly wire: ConnectionContext,
  ) {}

  onRestart(reopen: Reopen): void {
    this.#reopen = reopen;
  }

  open(outgoing: Outgoing): PendingRequest {
    const flight = flightOf(outgoing, this.wire);
    this.#openFlights.add(flight);
    flight.onEnd(() => this.#afterFlight(flight));
    this.#turn ??= this.#takeTurn();
    void this.#turn.then((turn) =>
      turn && !this.#failure
        ? turn.process.send(flight, outgoing)
        : flight.end(
            this.#failure ?? { kind: 'timeout', message: String(this.wire.signal.reason ?? 'the scan has ended') },
          ),
    );
    return flight;
  }

  /** The queue stops the process when it needs the room, or when the scan ends. */
  async close(): Promise<void> {
    this.#failure ??= { kind: 'broken', message: 'the session was closed' };
    for (const flight of this.#openFlights) flight.end(this.#failure);
  }

  async #takeTurn(): Promise<Turn | undefined> {
    const turn = this.#failure ? undefined : await this.queue.take('own', this);
    if (turn?.isNew && this.#process) this.#failure ??= await this.#reopen?.(turn.process);
    this.#process = turn?.process;
    return turn;
  }

  #afterFlight(flight: PendingRequest): void {
    this.#openFlights.delete(flight);
    if (this.#openFlights.size > 0) return;
    const { failure } = flight.exchange;
    const hasCrashed = failure && this.#process?.isUsable === false;
    if (hasCrashed && (failure.kind === 'limit' || ++this.#crashes > LIMITS.restartsAfterCrash))
      this.#failure ??= failure;
    void this.#turn?.then((turn) => turn?.end());
    this.#turn = undefined;
  }
}
