import { createHash } from 'node:crypto';
import { inFile } from '../../engine/verdict.ts';
import { canonicalJson, isTooDeep, type JsonObject, type JsonPath } from '../../json.ts';
import { PRODUCT } from '../../product.ts';
import { ID_PREFIX } from '../../protocol/call.ts';
import type { Evidence } from '../../report/model.ts';
import { FIELD, type LogEvent, type LogField, looseName, remembering } from './fields.ts';
import { type Instant, parseTime } from './time.ts';

const MAX_SEARCH_DEPTH = 20;
const MAX_KEY_LENGTH = 200;

/** A word of a log, such as an event name or a decision, in a form that can be compared. */
export const looseWord: (word: string) => string = remembering(looseName);

const REFUSAL = /refus|reject|den(?:y|ied)|forbid|unauth|invalid(?!at)|blocked|fail|error/i;
const isRefusalWord = remembering((word) => REFUSAL.test(word));
/** A message with numbers in it differs from record to record, so it names no kind of event. */
const FIXED_MESSAGE = /^\D{1,80}$/;
const isNotification = remembering((method) => method.startsWith('notifications/'));

function saysRefused(value: unknown): boolean {
  return typeof value === 'string' && isRefusalWord(value);
}

/** One record of a log. Its values belong to other callers: cite its place, and never print them. */
export class LogRecord {
  #instant: Instant | undefined | null = null;
  #name: string | undefined;
  #isRequest: boolean | undefined;
  #isRefused: boolean | undefined;

  constructor(
    /** As the program wrote it, out of any Docker, journald or OTLP envelope. */
    readonly data: JsonObject,
    /** The same as JSON text. */
    readonly text: string,
    readonly file: string,
    readonly line: number,
    /** It was written during this scan. */
    readonly isFresh: boolean,
    private readonly values: readonly unknown[],
  ) {}

  /** Undefined if the field is absent, null or empty text. */
  get(field: LogField): unknown {
    return this.values[field.slot];
  }

  has(field: LogField): boolean {
    return this.values[field.slot] !== undefined;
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

  is({ filter, names }: LogEvent): boolean {
    const mapped = this.get(filter);
    return mapped === undefined ? names.has(this.name) : mapped !== false;
  }

  /** Its event name, or else its message, as a `word`. Of older records, only a fixed message counts. */
  get name(): string {
    this.#name ??=
      this.word(FIELD.event) || (this.isFresh || FIXED_MESSAGE.test(this.message) ? looseWord(this.message) : '');
    return this.#name;
  }

  /** Its free text, or nothing. */
  get message(): string {
    const message = this.get(FIELD.message);
    return typeof message === 'string' ? message : '';
  }

  get method(): string | undefined {
    const method = this.get(FIELD.method);
    return typeof method === 'string' ? method : undefined;
  }

  /** Undefined if it has no time that can be read. */
  get instant(): Instant | undefined {
    if (this.#instant === null) this.#instant = parseTime(this.get(FIELD.time));
    return this.#instant;
  }

  /** It is about a JSON-RPC request, not a notification or the server's own life. */
  get isRequest(): boolean {
    if (this.#isRequest === undefined) {
      const mapped = this.get(FIELD.isRequest);
      const { method } = this;
      this.#isRequest = mapped === undefined ? method !== undefined && !isNotification(method) : mapped !== false;
    }
    return this.#isRequest;
  }

  /** It says that the request got an HTTP error, a JSON-RPC error or a denial. */
  get isRefused(): boolean {
    this.#isRefused ??= this.#saysRefused();
    return this.#isRefused;
  }

  #saysRefused(): boolean {
    const mapped = this.get(FIELD.isRefused);
    if (mapped !== undefined) return mapped !== false;
    const status = this.get(FIELD.status);
    return (
      this.number(FIELD.status) >= 400 ||
      this.number(FIELD.errorCode) < 0 ||
      saysRefused(status) ||
      saysRefused(this.get(FIELD.outcome)) ||
      saysRefused(this.get(FIELD.decision)) ||
      (this.name === '' ? REFUSAL.test(this.message) : isRefusalWord(this.name))
    );
  }

  /** It is about a request of this scanner, in this scan or an earlier one. */
  get isOurs(): boolean {
    const id = this.get(FIELD.id);
    return (typeof id === 'string' && id.startsWith(ID_PREFIX)) || this.get(FIELD.clientName) === PRODUCT.name;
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
