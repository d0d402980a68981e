import { dig, type JsonPath } from '../../model/json.ts';
import { type Entry, Unwrapper } from '../../readers/logs/envelopes.ts';
import { LineSplitter } from '../../readers/logs/lines.ts';
import { FieldReader } from './field-reader.ts';
import { ALL_FIELDS, FIELD, isRpcMethod, type LogField, slotOf } from './fields.ts';
import type { LogMappings } from './mappings.ts';
import { LogRecord } from './record.ts';
import { Tally } from './tally.ts';

/** Where the records of our marked requests had their id and method. No path for the id: they lacked it. */
export interface Learned {
  id?: JsonPath[];
  method?: JsonPath[];
}

/** Gives entries their meaning: by the operator's mapping, else by what was learned, else by common names. */
export class Interpreter {
  readonly #reader: FieldReader;
  /** For each mapped key, the fields that it sets. */
  readonly #mapped: LogField[][];
  readonly #learned: Learned;

  constructor(
    private readonly mappings: LogMappings,
    learned: Learned = {},
  ) {
    const isMapped = ({ key }: LogField): boolean => mappings.keys.includes(key);
    this.#learned = {
      id: isMapped(FIELD.id) ? undefined : learned.id,
      method: isMapped(FIELD.method) ? undefined : learned.method,
    };
    this.#mapped = mappings.keys.map((key) => ALL_FIELDS.filter((field) => field.key === key));
    this.#reader = new FieldReader(
      ALL_FIELDS.filter((field) => !isMapped(field) && !(field.key === 'id' && learned.id)),
    );
  }

  interpret(entries: readonly Entry[], file: string, isFresh: boolean): LogRecord[] {
    const outputs = this.#mapped.length > 0 ? this.mappings.apply(entries, file) : undefined;
    const records: LogRecord[] = [];
    for (let index = 0; index < entries.length; index += 1) {
      const { data, text, line, envelope } = entries[index] as Entry;
      const values = this.#reader.read(data);
      if (envelope) {
        values[slotOf(FIELD.time)] ??= envelope.time;
        values[slotOf(FIELD.writer)] ??= envelope.writer;
      }
      this.#addLearned(data, values);
      if (outputs) this.#addMapped(outputs[index] ?? [], values);
      if (values[FIELD.isAudit.slot] !== false) records.push(new LogRecord(data, text, file, line, isFresh, values));
    }
    return records;
  }

  #addLearned(data: unknown, values: unknown[]): void {
    const { id, method } = this.#learned;
    for (const path of id ?? []) {
      values[slotOf(FIELD.id)] = values[slotOf(FIELD.rpcId)] ??= present(dig(data, ...path));
    }
    if (method) values[slotOf(FIELD.method)] ??= method.map((path) => dig(data, ...path)).find(isRpcMethod);
  }

  #addMapped(outputs: unknown[], values: unknown[]): void {
    for (const [index, fields] of this.#mapped.entries()) {
      // A field without names is a test, to which no output means no.
      for (const field of fields)
        values[slotOf(field)] = present(outputs[index]) ?? (field.names.length > 0 ? undefined : false);
    }
  }
}

function present(value: unknown): unknown {
  return value === null || value === '' ? undefined : value;
}

/** Turns the bytes of one file into records, and counts the lines that give none. */
export class LogParser {
  readonly unparsed = new Tally();
  /** Those of them that hold the start of a record. */
  readonly damaged = new Tally();
  readonly overlong = new Tally();
  readonly #lines = new LineSplitter();
  readonly #unwrapper = new Unwrapper();
  #line = 0;

  constructor(
    private readonly file: string,
    private readonly interpreter: Interpreter,
  ) {}

  push(chunk: Buffer, isFresh: boolean): LogRecord[] {
    const entries: Entry[] = [];
    for (const text of this.#lines.push(chunk)) {
      this.#line += 1;
      this.#noteUnread(text && this.#unwrapper.unwrap(text, this.#line, entries));
    }
    return this.interpreter.interpret(entries, this.file, isFresh);
  }

  /** A last line with no line break is a record if it is whole. One that starts like a record is still being written. */
  end(isFresh: boolean): LogRecord[] {
    const entries: Entry[] = [];
    const text = this.#lines.flush();
    this.#line += 1;
    const unread = text && this.#unwrapper.unwrap(text, this.#line, entries);
    if (unread === undefined || /^\s*[^\s{]|\r\{/.test(unread)) this.#noteUnread(unread);
    return this.interpreter.interpret(entries, this.file, isFresh);
  }

  #noteUnread(text: string | undefined): void {
    if (text === undefined) this.overlong.addLine(this.file, this.#line, 'over the line limit');
    else if (text !== '' && text.trim() !== '') {
      this.unparsed.addLine(this.file, this.#line, 'not a JSON record');
      if (/\{\s*["']/.test(text)) this.damaged.addLine(this.file, this.#line, 'a record that cannot be read');
    }
  }
}
