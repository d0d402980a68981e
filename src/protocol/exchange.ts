import type { JsonObject } from '../model/json.ts';
import type { Evidence } from '../model/report.ts';
import { clip, listSome } from '../model/words.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { RpcError } from './message.ts';
import { classifyReply, type ReplyKind } from './replies.ts';
import type { Hiccup } from './retry.ts';
import type { Session } from './session.ts';

export interface Failure {
  /** `connect`: no connection was made. `broken`: it ended without an answer. `limit`: we stopped reading. */
  kind: 'timeout' | 'connect' | 'broken' | 'limit';
  message: string;
  /** The system's error code, such as ECONNREFUSED. */
  code?: string;
  /** What the operator can do, where the cause is known. */
  fix?: string;
  /** For a proxy's failure that may pass. */
  hiccup?: Hiccup;
  /** The last lines that a started server wrote to stderr, redacted. */
  stderr?: string[];
}

export interface Received {
  method: string;
  message: JsonObject;
  /** Milliseconds since the epoch. */
  at: number;
}

/** One request and all that came back for it. */
export class Exchange {
  /** Milliseconds since the epoch. */
  sentAt = Date.now();
  endedAt = Infinity;
  /** Of an HTTP request that carries no JSON-RPC message. */
  verb?: string;
  /** Absent on stdio. */
  status?: number;
  /** Names in lower case; repeated headers are joined with commas. */
  headers: Record<string, string> = {};
  isStream = false;
  /** The whole JSON-RPC response. */
  response?: JsonObject;
  result?: JsonObject;
  error?: RpcError;
  /** Notifications and requests that the server sent meanwhile. */
  readonly messages: Received[] = [];
  lastEventId?: string;
  /** The body, if it was not a JSON-RPC response. */
  text?: string;
  bytes = 0;
  /** Of a streamed response, as it was before a list lost its items. */
  responseBytes = 0;
  failure?: Failure;
  isOpen = true;
  /** An earlier try met a hiccup. */
  wasSentAgain = false;
  /** Where it came from. Absent if its refusal needs no control: it is a control itself, or housekeeping. */
  origin?: {
    session?: Session;
    /** Sends the same request anew. Absent if that could change something. */
    repeat?: () => Promise<Exchange | undefined>;
  };

  #evidence: Evidence | undefined;
  readonly #secrets: Secrets;

  constructor(
    /** What was sent, in words: "tools/list without Mcp-Method". */
    readonly label: string,
    secrets: Secrets,
    /** The JSON-RPC message that was sent. */
    readonly request?: JsonObject,
    /** For a marked request: the random value in its `traceparent` and its client version. */
    readonly marker?: string,
  ) {
    this.#secrets = secrets;
  }

  get id(): unknown {
    return this.request?.id;
  }

  get kind(): ReplyKind {
    return classifyReply(this);
  }

  is(...kinds: ReplyKind[]): boolean {
    return kinds.includes(this.kind);
  }

  /** A JSON-RPC result came back, if only a tool error. HTTP 200 alone does not mean served. */
  get isServed(): boolean {
    return this.result !== undefined;
  }

  /** An error or a tool error that can be about what the request asked for. */
  get isRefusal(): boolean {
    return this.is('rpc-error', 'tool-error');
  }

  /** "tools/call of echo got HTTP 200 with a result that has isError". */
  get description(): string {
    const { isError, resultType } = this.result ?? {};
    const pending =
      resultType === 'input_required' ? ' that asks for input' : resultType === 'task' ? ' that is a task' : '';
    return `${this.label} got ${this.outcome}${isError === true ? ' that has isError' : pending}`;
  }

  /** The answer in a few words: "HTTP 400 with error -32020". */
  get outcome(): string {
    if (this.failure) return `no answer (${this.failure.message})`;
    const body = this.error ? `error ${this.error.code}` : this.result ? 'a result' : this.#otherBody();
    return this.status === undefined ? body : `HTTP ${this.status} with ${body}`;
  }

  #otherBody(): string {
    if (this.isStream) return 'an event stream';
    if (this.status === undefined) return 'no response';
    if (this.text === undefined) return 'its body unread';
    if (this.text === '') return 'no body';
    if (/html/i.test(this.headers['content-type'] ?? '')) return 'an HTML page';
    return this.request ? 'no JSON-RPC body' : 'a body';
  }

  /** Status, codes and shape. The content of a result is never cited. */
  get evidence(): Evidence {
    if (this.#evidence) return this.#evidence;
    const remark = this.error?.message ?? (this.result && listSome(Object.keys(this.result)));
    // Redacted before it is cut, or the cut could leave a piece of a secret that no longer matches.
    const detail = remark ? ` (${clip(this.#secrets.redactEcho(clip(remark, 4096)), 140)})` : '';
    const evidence: Evidence = {
      kind: 'exchange',
      summary: `${this.label} → ${this.outcome}${detail}`,
      at: new Date(this.sentAt).toISOString(),
      requestId: typeof this.id === 'string' ? this.id : undefined,
    };
    if (!this.isOpen) this.#evidence = evidence;
    return evidence;
  }
}
