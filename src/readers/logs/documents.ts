/**
 * Cuts a JSON array, or indented objects, into values, which `JSON.parse` then reads one by one. A streaming parser
 * would stop for good at the first damaged record, and so hide every breach below it.
 */
import { BATCH_KEYS } from './envelopes.ts';
import { HeldBytes, NEWLINE, type Splitter, type TakeText } from './lines.ts';

const [SPACE, QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from(' "\\,[]{}');
const BATCH_START = `\\{\\s*"(?:${BATCH_KEYS.join('|')})"\\s*:\\s*`;
const BEFORE_BATCH = new RegExp(`^${BATCH_START}$`);
/** Firehose writes a subscription's messages with nothing between them. */
const SUBSCRIPTION_START = '\\{"messageType":"(?:DATA|CONTROL)_MESSAGE"';
const DOCUMENT_START = new RegExp(
  `^\\s*(?:\\[\\s*(?:[{"]|\\]?\\s*$)|[[{][ \\t]*\\r?\\n|${BATCH_START}\\[|${SUBSCRIPTION_START})`,
);
const MAX_START_BYTES = 200;

/** Whether a log that starts so has records that do not each fill a line. */
export function isDocument(start: Buffer): boolean {
  return DOCUMENT_START.test(start.toString('utf8', 0, MAX_START_BYTES));
}

interface Value {
  line: number;
  /** -1 if it does not stand first on its line. */
  indent: number;
  isObject: boolean;
  depth: number;
  /** Until it has had a second member, or a nested one. */
  mayBeBatch: boolean;
}

export class DocumentSplitter implements Splitter {
  readonly #held = new HeldBytes();
  #value: Value | undefined;
  /** An export such as `{"events": [`, while its list is being read. */
  #batch: { value: Value; start: string } | undefined;
  #isInList = false;
  #isInText = false;
  #isEscaped = false;
  #line = 1;
  #indent = 0;
  #chunk: Buffer = Buffer.alloc(0);
  /** Where the part of the value that is not yet held begins. */
  #from = 0;

  push(chunk: Buffer, take: TakeText): void {
    this.#chunk = chunk;
    this.#from = 0;
    for (let at = 0; at < chunk.length; at += 1) {
      const byte = chunk[at] as number;
      if (byte === NEWLINE) this.#endLine(at, take);
      else if (this.#isInText) {
        this.#isInText = this.#isEscaped || byte !== QUOTE;
        this.#isEscaped = !this.#isEscaped && byte === BACKSLASH;
      } else if (byte > (SPACE as number)) {
        this.#read(byte, at, take);
        this.#indent = -1;
      } else if (this.#indent >= 0) this.#indent += 1;
    }
    if (this.#value) this.#held.add(chunk.subarray(this.#from));
  }

  end(take: TakeText): void {
    if (this.#value) take(this.#held.take(), this.#value.line);
  }

  #endLine(at: number, take: TakeText): void {
    if (this.#value?.isObject === false) this.#endValue(at, take);
    this.#isInText = this.#isEscaped = false;
    this.#line += 1;
    this.#indent = 0;
  }

  #read(byte: number, at: number, take: TakeText): void {
    const open = this.#value;
    // An object that starts no further right than the open one shows that this was cut short.
    const isNext = byte === OPEN_OBJECT && this.#indent >= 0 && this.#indent <= Math.max(0, open?.indent ?? 0);
    const endsItem = open?.isObject === false && this.#isInList && (byte === COMMA || byte === CLOSE_LIST);
    if (open && (isNext || endsItem)) this.#endValue(at, take);
    if (!this.#value) this.#readBetweenValues(byte, at);
    else if (this.#value.isObject) this.#readInObject(this.#value, byte, at, take);
    this.#isInText = byte === QUOTE;
  }

  #readBetweenValues(byte: number, at: number): void {
    if (byte === OPEN_LIST || byte === CLOSE_LIST) this.#isInList = byte === OPEN_LIST;
    else if (byte !== COMMA) {
      const isObject = byte === OPEN_OBJECT;
      const mayBeBatch = !this.#isInList && !this.#batch;
      this.#value = { line: this.#line, indent: this.#indent, isObject, depth: 1, mayBeBatch };
      this.#from = at;
    }
    if (byte !== CLOSE_LIST || !this.#batch) return;
    // What is left of the export is read as one with an empty list.
    this.#value = this.#batch.value;
    this.#held.add(Buffer.from(`${this.#batch.start}[`));
    this.#from = at;
    this.#batch = undefined;
  }

  #readInObject(value: Value, byte: number, at: number, take: TakeText): void {
    if (value.mayBeBatch && (byte === OPEN_LIST || byte === OPEN_OBJECT || byte === COMMA)) {
      value.mayBeBatch = false;
      if (byte === OPEN_LIST && this.#entersBatch(value, at)) return;
    }
    if (byte === OPEN_OBJECT) value.depth += 1;
    else if (byte === CLOSE_OBJECT && --value.depth === 0) this.#endValue(at + 1, take);
  }

  #entersBatch(value: Value, at: number): boolean {
    const start = this.#held.take(this.#chunk.subarray(this.#from, at)) ?? '';
    this.#from = at;
    if (BEFORE_BATCH.test(start)) {
      this.#batch = { value, start };
      this.#value = undefined;
      this.#isInList = true;
    } else this.#held.add(Buffer.from(start));
    return this.#value === undefined;
  }

  #endValue(to: number, take: TakeText): void {
    take(this.#held.take(this.#chunk.subarray(this.#from, to)), this.#value?.line ?? this.#line);
    this.#value = undefined;
  }
}
