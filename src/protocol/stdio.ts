import type { JsonObject } from '../json.ts';
import type { StdioEndpoint } from '../settings/target.ts';
import { messageOf } from '../words.ts';
import { Channel } from './channel.ts';
import { Exchange } from './exchange.ts';
import { Flight } from './flight.ts';
import { LIMITS, mebibytes } from './limits.ts';
import { LimitError } from './message.ts';
import { ServerProcess } from './server-process.ts';
import type { Outgoing, Transport } from './transport.ts';
import type { Wire } from './wire.ts';

const MAX_LINES = 100_000;
const MAX_UNREAD_INPUT = 2 ** 20;

/** Sees every line of stdout as it was written. Text left without a line end at exit is not `isComplete`. */
export type LineListener = (line: string, isComplete: boolean) => void;

export class StdioTransport implements Transport {
  readonly name = 'stdio';
  readonly #process: ServerProcess;
  readonly #channel = new Channel((message) => this.#write(message));
  #unfinishedLine = '';
  #bytes = 0;
  #lines = 0;

  constructor(
    endpoint: StdioEndpoint,
    private readonly wire: Wire,
    private readonly onLine?: LineListener,
  ) {
    this.#process = new ServerProcess(endpoint, wire.secrets);
    const { stdout, stderr } = this.#process.child;
    stdout.setEncoding('utf8').on('data', (text: string) => this.#guard(text.length, () => this.#take(text)));
    // stderr may hold anything, secrets too: it is drained, never kept.
    stderr.on('data', (chunk: Buffer) => this.#guard(chunk.length, () => {}));
    void this.#process.ended.then((message) => this.#channel.fail({ kind: 'broken', message }));
  }

  open(outgoing: Outgoing): Flight {
    const { label, message, marker } = outgoing;
    const flight = new Flight(new Exchange(label, this.wire.secrets, message, marker), this.wire, outgoing);
    if (this.#channel.add(flight, outgoing)) this.#write(message);
    if (!('id' in message)) flight.end();
    return flight;
  }

  async close(): Promise<void> {
    await this.#process.stop();
    if (this.#unfinishedLine !== '') this.onLine?.(this.#unfinishedLine, false);
    this.#unfinishedLine = '';
    this.#channel.fail({ kind: 'broken', message: 'the process was stopped' });
  }

  #write(message: JsonObject): void {
    const { stdin } = this.#process.child;
    if (stdin.writable && stdin.writableLength < MAX_UNREAD_INPUT) stdin.write(`${JSON.stringify(message)}\n`);
  }

  #guard(bytes: number, read: () => void): void {
    try {
      this.#bytes += bytes;
      if (this.#bytes > LIMITS.channelBytes)
        throw new LimitError(`its output passed ${mebibytes(LIMITS.channelBytes)}`);
      read();
    } catch (error) {
      this.#channel.fail({ kind: 'limit', message: messageOf(error) });
      this.#unfinishedLine = '';
      this.#process.child.stdout.destroy();
      this.#process.child.stderr.destroy();
    }
  }

  #take(text: string): void {
    const [continuation = '', ...others] = text.split('\n');
    const lines = [this.#unfinishedLine + continuation, ...others];
    if ((lines[0]?.length ?? 0) > LIMITS.replyBytes)
      throw new LimitError(`a line is over ${mebibytes(LIMITS.replyBytes)}`);
    this.#unfinishedLine = lines.pop() ?? '';
    for (const line of lines) {
      if (++this.#lines > MAX_LINES) throw new LimitError(`its output passed ${MAX_LINES} lines`);
      this.onLine?.(line, true);
      this.#channel.take(line);
    }
  }
}
