import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '../model/errors.ts';
import type { JsonObject } from '../model/json.ts';
import { clip, mebibytes } from '../model/words.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { StdioEndpoint } from '../settings/target.ts';
import { Channel } from './channel.ts';
import type { Exchange } from './exchange.ts';
import { LIMITS } from './limits.ts';
import { LimitError } from './message.ts';
import { agreedRevision } from './revisions.ts';
import { ServerProcess } from './server-process.ts';
import type { ConnectionContext, PendingCall, Transport } from './transport.ts';

const MAX_LINES = 100_000;
const MAX_UNREAD_INPUT = 2 ** 20;
const KEPT_CHARACTERS = 2 ** 15;
const SHOWN_LINES = 6;
const SHOWN_LINE_LENGTH = 200;
/** What Node prints around an error would push the error itself out of view. */
const NODE_FILLER = /^\s+at |^Node\.js v\d|^[\s^{}[\],]*$/;

/** The end of what a started server wrote to stderr, which is where it says why it cannot run. */
class StderrTail {
  #text = '';
  #isCut = false;

  add(text: string): void {
    this.#text += text;
    if (this.#text.length <= 2 * KEPT_CHARACTERS) return;
    this.#text = this.#text.slice(-KEPT_CHARACTERS);
    this.#isCut = true;
  }

  lastLines(secrets: Secrets): string[] {
    // A cut line may start in the middle of a secret. The rest is redacted whole, since a key spans many lines.
    const whole = this.#isCut ? this.#text.replace(/^[^\n]*/, '') : this.#text;
    return secrets
      .redactEcho(stripVTControlCharacters(whole))
      .split(/[\r\n]+/)
      .filter((line) => !NODE_FILLER.test(line))
      .slice(-SHOWN_LINES)
      .map((line) => clip(line.trim(), SHOWN_LINE_LENGTH));
  }
}

/** Sees every line of stdout as it was written. Text left without a line end at exit is not `isComplete`. */
export type LineListener = (line: string, isComplete: boolean) => void;

/** Follows one process from its launch to its exit, whichever sessions use it. */
export interface ProcessWatcher {
  onSent(message: JsonObject): void;
  onLine: LineListener;
  /** Its output passed a limit, so the rest is not read. */
  onCutOff(reason: string): void;
}

/** One run of a stdio server. */
export class StdioProcess implements Transport {
  readonly name = 'stdio';
  readonly watcher: ProcessWatcher | undefined;
  /** For the session that has borrowed it. */
  onLine: LineListener | undefined;
  /** From its launch to its first response. */
  startMs: number | undefined;
  /** It has given a result, so it may have settled on an era. */
  hasServed = false;
  /** Of the last handshake that it accepted. */
  revision: string | undefined;
  readonly #launchedAt = Date.now();
  readonly #process: ServerProcess;
  readonly #channel = new Channel((message) => this.#write(message));
  readonly #stderr = new StderrTail();
  #unfinishedLine = '';
  #bytes = 0;
  #lines = 0;
  #closing: Promise<void> | undefined;

  /** No request times out in the `startLimitMs` before its first response. */
  constructor(
    endpoint: StdioEndpoint,
    private readonly context: ConnectionContext,
    private readonly startLimitMs: number,
  ) {
    this.watcher = context.watchProcess?.();
    this.#process = new ServerProcess(endpoint);
    const { stdout, stderr } = this.#process;
    stdout.setEncoding('utf8').on('data', (text: string) => this.#guard(text.length, () => this.#take(text)));
    stderr.setEncoding('utf8').on('data', (text: string) => this.#guard(text.length, () => this.#stderr.add(text)));
    void this.#process.ended.then((failure) => {
      if (!this.#closing) this.#channel.fail({ ...failure, stderr: this.#stderr.lastLines(context.secrets) });
    });
  }

  get isUsable(): boolean {
    return !this.#channel.failure && !this.#closing;
  }

  send(pending: PendingCall): void {
    const { message, outlivesScan } = pending.request;
    const isStarting = this.startMs === undefined && !outlivesScan;
    pending.onEnd(() => this.#learnFrom(pending.exchange));
    if (this.#channel.add(pending, isStarting ? this.startLimitMs : 0)) this.#write(message);
    if (!('id' in message)) pending.end();
  }

  #learnFrom(exchange: Exchange): void {
    const { response, result, failure } = exchange;
    if (this.startMs === undefined && response) {
      this.startMs = Date.now() - this.#launchedAt;
      this.#channel.restartClocks();
    } else if (this.startMs === undefined && failure?.kind === 'timeout') {
      failure.stderr = this.#stderr.lastLines(this.context.secrets);
    }
    this.hasServed ||= result !== undefined;
    this.revision = agreedRevision(exchange) ?? this.revision;
  }

  close(): Promise<void> {
    this.#closing ??= this.#process.stop(this.context.signal).then(() => {
      if (this.#unfinishedLine !== '') this.#show(this.#unfinishedLine, false);
      this.#channel.fail({ kind: 'broken', message: 'the process was stopped' });
    });
    return this.#closing;
  }

  #write(message: JsonObject): void {
    const { stdin } = this.#process;
    if (!stdin.writable || stdin.writableLength >= MAX_UNREAD_INPUT) return;
    this.watcher?.onSent(message);
    stdin.write(`${JSON.stringify(message)}\n`);
  }

  #show(line: string, isComplete: boolean): void {
    this.watcher?.onLine(line, isComplete);
    this.onLine?.(line, isComplete);
  }

  #guard(bytes: number, read: () => void): void {
    try {
      this.#bytes += bytes;
      if (this.#bytes > LIMITS.channelBytes)
        throw new LimitError(`its output passed ${mebibytes(LIMITS.channelBytes)}`);
      read();
    } catch (error) {
      this.#channel.fail({ kind: 'limit', message: messageOf(error) });
      this.watcher?.onCutOff(messageOf(error));
      this.#unfinishedLine = '';
      this.#process.stdout.destroy();
      this.#process.stderr.destroy();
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
      this.#show(line, true);
      this.#channel.take(line);
    }
  }
}
