import { createHash } from 'node:crypto';
import { canonicalJson, isTooDeep, type JsonObject, type JsonPath } from '../../model/json.ts';
import { PRODUCT } from '../../model/product.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { ID_PREFIX } from '../../protocol/call.ts';
import { type Instant, mayBeSetTime, parseTime } from '../../readers/logs/time.ts';
import {
  defineField,
  FIELD,
  type KeySign,
  type LogField,
  looseName,
  looseNames,
  type MappingKey,
  NO_SLOT,
} from './fields.ts';
import { remembering } from './remembering.ts';

const MAX_SEARCH_DEPTH = 20;
const MAX_KEY_LENGTH = 200;

/** A word of a log, such as an event name or a decision, in a form that can be compared. */
const looseWord: (word: string) => string = remembering(looseName);

const isNotification = remembering((method) => method.startsWith('notifications/'));

/** How a request ended. Of several signs, the highest counts. A request that merely failed may have run first. */
const [SERVED, FAILED, TURNED_AWAY] = [0, 1, 2];
/** The codes of a request that never reached its handler. Any other, such as -32000, may be the handler's own. */
const BEFORE_DISPATCH = new Set([-32700, -32600, -32601, -32602, -32020, -32021, -32022]);
/** The request may have run by then, as with any status above it. */
const CLIENT_HUNG_UP = 499;
/** The status in such a record may be that of a call that the tool made. */
const AFTER_A_RUN = /^(?:tool(?:call)?(?:error|result|fail)|upstream|downstream)/;
const REFUSAL = /refus|reject|den(?:y|ied|ial)|forbid|unauth|invalid(?!at)|blocked/i;
const TROUBLE = new RegExp(`${REFUSAL.source}|fail|error`, 'i');
const A_CHECK = /auth|login|credential|validation/i;
const NEGATED = /^(?:no|not|un)[\s_-]?(?:error|fail|block|refus|reject|den)/i;

/** For a field that says how the request ended. */
const endingInOutcome = remembering((text) => {
  if (!TROUBLE.test(text) || NEGATED.test(text)) return SERVED;
  return REFUSAL.test(text) || A_CHECK.test(text) ? TURNED_AWAY : FAILED;
});

const SUBJECT =
  '(?:mcp|jsonrpc|rpc|http|request|call|tool|access|permission|policy|origin|token|scope|audience|issuer|header|id|params?|arguments?|input|schema|protocol|version|method|client|path|ratelimit|was|by|\\d)';
const CHECK = '(?:auth[nz]?|authentication|authori[sz]ation|login|credentials?|validation)';
const VERDICT =
  '(?:refus(?:ed|al)|reject(?:ed|ion)?|den(?:y|ied|ial)|forbidden|unauthori[sz]ed|unauthenticated|invalid|blocked)';
/** The whole name speaks of the request. `order_rejected` and `list_blocked_users` are a tool's own business. */
const REQUEST_REFUSED = new RegExp(
  `^(?:${SUBJECT}|${CHECK})*(?:${VERDICT}|${CHECK}(?:fail(?:ed|ure)?|error))(?:${SUBJECT}|${CHECK})*$`,
);

/** For an event name or a message, which may be about anything. */
function endingInText(text: string): number {
  if (!TROUBLE.test(text)) return SERVED;
  return text.length <= MAX_KEY_LENGTH && REQUEST_REFUSED.test(looseName(text)) ? TURNED_AWAY : FAILED;
}

const endingInName = remembering(endingInText);
/** A message with numbers in it differs from record to record, so it names no kind of event. */
const FIXED_MESSAGE = /^\D{1,80}$/;

const ACCESS_EVENT = /^(?:http|access(?:log)?$|request(?:completed|finished)$)/;

function endingIn(value: unknown): number {
  return typeof value === 'string' ? endingInOutcome(value) : SERVED;
}

/** A kind of record. The operator's filter decides, if there is one; else its event name, or another sign. */
interface LogEvent {
  readonly filter: LogField;
  readonly names: ReadonlySet<string>;
  readonly hasSign?: (record: LogRecord) => boolean;
}

export function defineEvent(key: MappingKey, names: string, hasSign?: LogEvent['hasSign']): LogEvent {
  return { filter: defineField(key, ''), names: new Set(looseNames(names)), hasSign };
}

export function isOurId(id: unknown): boolean {
  return typeof id === 'string' && id.startsWith(ID_PREFIX);
}

/** One record of a log. Its values belong to other callers: cite its place, and never print them. */
export class LogRecord {
  #instant: Instant | undefined | null = null;
  #ending: number | undefined;
  /** Its event name, or else its message, as a `word`. In a record older than the scan, only a fixed message counts. */
  readonly name: string;
  readonly method: string | undefined;
  /** It is about a JSON-RPC request, not a notification or the server's own life. */
  readonly isRequest: boolean;
  #isOurs: boolean | undefined;

  constructor(
    /** As the program wrote it, out of any envelope. */
    readonly data: JsonObject,
    /** The same as JSON text. */
    readonly text: string,
    readonly file: string,
    readonly line: number,
    /** It was written during this scan. */
    readonly isFresh: boolean,
    private readonly values: readonly unknown[],
    /** The bits of its `KeySign`s. */
    private readonly signs: number,
    /** By slot, for all records of one reading: whether a field has been asked for. */
    private readonly asked: Uint8Array,
  ) {
    const method = this.get(FIELD.method);
    const isRequest = this.get(FIELD.isRequest);
    this.name = this.word(FIELD.event) || (isFresh || FIXED_MESSAGE.test(this.message) ? looseWord(this.message) : '');
    this.method = typeof method === 'string' ? method : undefined;
    this.isRequest =
      isRequest === undefined ? typeof method === 'string' && !isNotification(method) : isRequest !== false;
  }

  /** Undefined if the field is absent, null, empty text or a stand-in. */
  get({ slot }: LogField): unknown {
    if (slot === NO_SLOT) return undefined;
    this.asked[slot] = 1;
    return this.values[slot];
  }

  /** As `get`, for a look on which no verdict rests. */
  peek(field: LogField): unknown {
    return this.values[field.slot];
  }

  has(field: LogField): boolean {
    return this.get(field) !== undefined;
  }

  /** False only if it has no such key. */
  mayHave({ bit }: KeySign): boolean {
    return (this.signs & bit) !== 0;
  }

  /** A field's value in lower case, without punctuation: `user_approved` is `userapproved`. Empty if it is absent. */
  word(field: LogField): string {
    const value = this.get(field);
    if (typeof value === 'string') return looseWord(value);
    return typeof value === 'boolean' || typeof value === 'number' ? String(value) : '';
  }

  /** A number, also one written as text. NaN if it is absent or anything else. */
  number(field: LogField): number {
    const value = this.get(field);
    return typeof value === 'number' ? value : typeof value === 'string' ? Number(value) : Number.NaN;
  }

  is({ filter, names, hasSign }: LogEvent): boolean {
    const mapped = this.get(filter);
    if (mapped !== undefined) return mapped !== false;
    return (names.size > 0 && names.has(this.name)) || hasSign?.(this) === true;
  }

  /** It has an event name, a method, or a message that stays the same from record to record. */
  get hasKind(): boolean {
    return this.has(FIELD.event) || this.method !== undefined || FIXED_MESSAGE.test(this.message);
  }

  /** It has no event name, no method and no message at all. */
  get isOfNoKind(): boolean {
    return !this.hasKind && this.message === '';
  }

  /** Its free text, or nothing. */
  get message(): string {
    const message = this.get(FIELD.message);
    return typeof message === 'string' ? message : '';
  }

  /** Undefined if it has no time that can be read. */
  get instant(): Instant | undefined {
    if (this.#instant === null) this.#instant = parseTime(this.get(FIELD.time));
    return this.#instant;
  }

  /** It says when, in any format. */
  get isTimed(): boolean {
    return this.instant !== undefined || mayBeSetTime(this.get(FIELD.time));
  }

  /** It is about an HTTP request, and has none of what an audit record would add, but perhaps the method. */
  get isAccessLine(): boolean {
    // Fastify logs the method when a request comes in, and only the status when it ends.
    const isAboutHttp = this.has(FIELD.httpMethod) || (this.name === 'requestcompleted' && this.has(FIELD.status));
    if (!isAboutHttp || this.has(FIELD.rpcId) || this.peek(FIELD.isRequest) === true) return false;
    return !this.has(FIELD.tool) && (!this.has(FIELD.event) || ACCESS_EVENT.test(this.name));
  }

  /** It says that the request got an HTTP error, a JSON-RPC error or a denial. */
  get isRefused(): boolean {
    this.#ending ??= this.#readEnding();
    return this.#ending !== SERVED;
  }

  /** It was refused before anything ran, not by a failure on the way. */
  get wasTurnedAway(): boolean {
    return this.isRefused && this.#ending === TURNED_AWAY;
  }

  #followsARun(): boolean {
    return AFTER_A_RUN.test(this.name) || AFTER_A_RUN.test(this.word(FIELD.outcome));
  }

  #readEnding(): number {
    const mapped = this.get(FIELD.isRefused);
    if (mapped !== undefined) return mapped === false ? SERVED : TURNED_AWAY;
    const status = this.number(FIELD.status);
    const code = this.number(FIELD.errorCode);
    const isClientError = status >= 400 && status < CLIENT_HUNG_UP && !this.#followsARun();
    if (isClientError || BEFORE_DISPATCH.has(code)) return TURNED_AWAY;
    return Math.max(
      status >= 400 || code < 0 ? FAILED : SERVED,
      endingIn(this.get(FIELD.status)),
      endingIn(this.get(FIELD.outcome)),
      endingIn(this.get(FIELD.decision)),
      this.name === '' ? endingInText(this.message) : endingInName(this.name),
    );
  }

  /** It is about a request of this scanner, in this scan or an earlier one. */
  get isOurs(): boolean {
    this.#isOurs ??= isOurId(this.get(FIELD.id)) || this.get(FIELD.clientName) === PRODUCT.name;
    return this.#isOurs;
  }

  /** Whether some field has exactly this value. It needs no mapping, so use it for values that we sent. */
  holds(value: string | number): boolean {
    return this.pathsOf(value).length > 0;
  }

  pathsOf(wanted: string | number): JsonPath[] {
    const search = (value: unknown, path: JsonPath): JsonPath[] => {
      if (value === wanted) return [path];
      if (typeof value !== 'object' || value === null || path.length >= MAX_SEARCH_DEPTH) return [];
      return Object.entries(value).flatMap(([key, child]) => search(child, [...path, key]));
    };
    return search(this.data, []);
  }

  /** For keeping. The text of a record as it was read is a slice, which holds on to a whole chunk of the file. */
  copy(): LogRecord {
    return new LogRecord(
      this.data,
      structuredClone(this.text),
      this.file,
      this.line,
      this.isFresh,
      this.values,
      this.signs,
      this.asked,
    );
  }

  /** Its place, with words of our own. */
  cite(summary: string): Evidence {
    return inFile(this.file, this.line, summary);
  }
}

/** A log value as the key of a map. It stays short, so that a bounded map has a bounded size. */
export function keyOf(value: unknown): unknown {
  if (typeof value === 'string' ? value.length <= MAX_KEY_LENGTH : typeof value !== 'object') return value;
  return createHash('sha256')
    .update(isTooDeep(value) ? '' : canonicalJson(value))
    .digest('base64');
}
