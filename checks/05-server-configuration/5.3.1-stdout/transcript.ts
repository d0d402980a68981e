/** Reads the raw stdout of a stdio server. A line is described and never quoted: a log may hold anything. */
import { count, isObject, type JsonObject, mcp, quote } from '../../../src/check.ts';

const BATCHING_REVISION = '2025-03-26';

export class Transcript {
  lines = 0;
  /** How many lines came before the first answer to a request of ours. */
  linesBeforeAnswer = 0;
  /** When that answer came, in milliseconds since the epoch; 0 until then. */
  answeredAt = 0;
  /** Lines that are no JSON-RPC message. */
  readonly foreign: string[] = [];
  /** Messages that belong to no request of ours. */
  readonly stray: string[] = [];
  readonly #pending = new Set<unknown>();

  constructor(
    private readonly era: mcp.Era,
    private readonly revision: string,
  ) {}

  /** The id for a request that is about to be sent. */
  expect(): string {
    const id = mcp.newId();
    this.#pending.add(id);
    return id;
  }

  readonly take = (line: string, isComplete: boolean): void => {
    this.lines += 1;
    const value = mcp.parseBounded(line);
    const isBatch = this.revision === BATCHING_REVISION && Array.isArray(value) && value.length > 0;
    const messages: unknown[] = isBatch ? value : [value];
    if (!isComplete) this.foreign.push(`line ${this.lines} has no line end`);
    else if (!messages.every(isMessage)) this.foreign.push(`line ${this.lines} is ${describe(line, value)}`);
    else {
      const oddity = messages.map((message) => this.#oddityOf(message)).find(Boolean);
      if (oddity) this.stray.push(`line ${this.lines} is ${oddity}`);
    }
    if (this.answeredAt === 0) this.linesBeforeAnswer += 1;
  };

  /** Why a message is out of place, if it is. A response also closes its request. */
  #oddityOf(message: JsonObject): string | undefined {
    if (!mcp.isServerMessage(message)) {
      if (!this.#pending.delete(message.id)) return 'a response to no open request';
      this.answeredAt ||= Date.now();
      return undefined;
    }
    const { method, id } = message;
    if (this.era === 'legacy') {
      // A legacy server may speak first once the handshake is done, and log or ping before that.
      const isAllowed = this.answeredAt > 0 || method === 'ping' || method === 'notifications/message';
      return isAllowed ? undefined : `${quote(method)}, before the handshake`;
    }
    if (id !== undefined) return `the request ${quote(method)}, which a server may no longer send`;
    // We open no subscription and ask for no progress here, so only a log message can belong to a request.
    const isRelated = method === 'notifications/message' && this.#pending.size > 0;
    return isRelated ? undefined : `${quote(method)}, for no request or subscription`;
  }
}

function isMessage(value: unknown): value is JsonObject {
  if (!isObject(value) || value.jsonrpc !== '2.0') return false;
  if (mcp.isServerMessage(value)) return value.id === undefined || mcp.isValidId(value.id);
  // An error for a request that could not be read has no id to give.
  return 'result' in value ? !('error' in value) && mcp.isValidId(value.id) : mcp.errorOf(value) !== undefined;
}

function describe(line: string, value: unknown): string {
  if (line.trim() === '') return 'empty';
  return `${value === undefined ? 'plain text' : 'JSON, but no JSON-RPC message'} (${count(line.length, 'character')})`;
}
