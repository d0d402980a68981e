/** Reads the raw stdout of one run of a stdio server. A line is described and never quoted: a log may hold anything. */
import { count, dig, isObject, type JsonObject, listSome, mcp, quote } from '../../../src/check.ts';

const BATCHING_REVISION = '2025-03-26';

interface Request {
  id: unknown;
  method: string;
}

export class Transcript implements mcp.ProcessWatcher {
  readonly startedAt = Date.now();
  lines = 0;
  /** How many lines came before the first answer to a request of ours. */
  linesBeforeAnswer = 0;
  /** When that answer came, in milliseconds since the epoch; 0 until then. */
  answeredAt = 0;
  /** Lines that are no JSON-RPC message. */
  readonly foreign: string[] = [];
  /** Why a line, or all that followed one, was not read. */
  readonly gaps: string[] = [];

  readonly #open: Request[] = [];
  readonly #progressTokens = new Set<unknown>();
  #hasSubscription = false;
  /** It has accepted a handshake, so it may speak first. */
  #isLegacy = false;
  #mayBatch = false;
  /** Responses that match no request by their id. */
  readonly #unmatched: { line: string; isErrorWithoutId: boolean }[] = [];
  /** The server's own messages that are out of place, by the newest era that it turns out to speak. */
  readonly #unprompted: Record<mcp.Era, string[]> = { legacy: [], modern: [] };
  #hasMetBadId = false;

  /** `run` counts the scan's processes from 1. */
  constructor(readonly run: number) {}

  onSent(message: JsonObject): void {
    const { id, method } = message;
    if (typeof method !== 'string' || (id === undefined && method.startsWith('notifications/'))) return;
    this.#open.push({ id, method });
    this.#hasMetBadId ||= !mcp.isValidId(id);
    this.#hasSubscription ||= method === 'subscriptions/listen';
    const token = dig(message, 'params', '_meta', 'progressToken');
    if (token !== undefined) this.#progressTokens.add(token);
  }

  onLine(line: string, isComplete: boolean): void {
    this.lines += 1;
    if (isComplete) this.#read(line);
    else this.foreign.push(`${this.#place} has no line end`);
    if (this.answeredAt === 0) this.linesBeforeAnswer += 1;
  }

  onCutOff(reason: string): void {
    this.gaps.push(`Run ${this.run} was not read past line ${this.lines}: ${reason}.`);
  }

  /** Messages that belong to no request of ours. */
  strayIn(era: mcp.Era): string[] {
    // Each request that is left open explains one error without an id. One with a bad id explains any response.
    const left = this.#open.toSorted((a, b) => Number(mcp.isValidId(b.id)) - Number(mcp.isValidId(a.id)));
    const unexplained = this.#unmatched.filter(({ isErrorWithoutId }) => {
      const index = left.findIndex(({ id }) => isErrorWithoutId || !mcp.isValidId(id));
      return index < 0 || left.splice(index, 1).length === 0;
    });
    return [...unexplained.map(({ line }) => `${line} is a response to no open request`), ...this.#unprompted[era]];
  }

  get #place(): string {
    return `line ${this.lines} of run ${this.run}`;
  }

  #read(line: string): void {
    let value: unknown;
    try {
      value = mcp.parseBounded(line);
    } catch (error) {
      if (!(error instanceof mcp.LimitError)) throw error;
      this.gaps.push(`On ${this.#place}, ${error.message}.`);
      return;
    }
    const messages: unknown[] = this.#mayBatch && Array.isArray(value) && value.length > 0 ? value : [value];
    if (messages.every((message) => isMessage(message, this.#hasMetBadId))) {
      for (const message of messages) {
        if (mcp.isServerMessage(message)) this.#takeUnprompted(message);
        else this.#takeResponse(message);
      }
      return;
    }
    const methods = [...new Set(this.#open.map(({ method }) => method))].reverse();
    const when = methods.length > 0 ? `, during ${listSome(methods, 3)},` : '';
    this.foreign.push(`${this.#place}${when} is ${describe(line, value)}`);
  }

  #takeResponse(response: JsonObject): void {
    const index = this.#open.findIndex(({ id }) => mcp.isSameId(id, response.id));
    if (index < 0) {
      this.#unmatched.push({ line: this.#place, isErrorWithoutId: 'error' in response && !mcp.isValidId(response.id) });
      return;
    }
    const [request] = this.#open.splice(index, 1);
    this.answeredAt ||= Date.now();
    if (request?.method !== 'initialize' || !isObject(response.result)) return;
    this.#isLegacy = true;
    this.#mayBatch ||= response.result.protocolVersion === BATCHING_REVISION;
  }

  #takeUnprompted(message: JsonObject & { method: string }): void {
    const { method, id } = message;
    // A legacy server may log or ping before its handshake is done.
    const mayComeEarly = method === 'ping' || method === 'notifications/message';
    const isGreeted = this.#open.some((request) => request.method === 'initialize');
    if (this.#isLegacy || (mayComeEarly && isGreeted)) return;
    const { legacy, modern } = this.#unprompted;
    const what = `${this.#place} is ${quote(method)}`;
    if (!mayComeEarly && this.answeredAt === 0) legacy.push(`${what}, before the handshake`);
    if (id !== undefined) modern.push(`${what}, a request, which a server may no longer send`);
    else if (!this.#wasAskedFor(message)) modern.push(`${what}, for no request or subscription`);
  }

  #wasAskedFor({ method, params }: JsonObject): boolean {
    if (method === 'notifications/progress') return this.#progressTokens.has(dig(params, 'progressToken'));
    return method === 'notifications/message' ? this.#open.length > 0 : this.#hasSubscription;
  }
}

/** What a server answers to a bad id is the business of 7.1.2. */
function isMessage(value: unknown, hasMetBadId: boolean): value is JsonObject {
  if (!isObject(value) || value.jsonrpc !== '2.0') return false;
  if (mcp.isServerMessage(value)) return value.id === undefined || mcp.isValidId(value.id);
  // An error for a request that could not be read has no id to give.
  if (!('result' in value)) return mcp.errorOf(value) !== undefined;
  return !('error' in value) && (hasMetBadId || mcp.isValidId(value.id));
}

function describe(line: string, value: unknown): string {
  if (line.trim() === '') return 'empty';
  return `${value === undefined ? 'plain text' : 'JSON, but no JSON-RPC message'} (${count(line.length, 'character')})`;
}
