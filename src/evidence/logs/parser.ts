import { dig, type JsonPath } from '../../model/json.ts';
import { type Entry, Unwrapper } from '../../readers/logs/envelopes.ts';
import { LineSplitter } from '../../readers/logs/lines.ts';
import { fieldReaderOf } from './field-reader.ts';
import { ALL_FIELDS, FIELD, isRpcMethod, type LogField } from './fields.ts';
import type { Log } from './log.ts';
import { SUPPLIED } from './mappings.ts';
import type { Sightings } from './own-records.ts';
import { LogRecord } from './record.ts';
import { isStandIn, isVariable } from './stand-ins.ts';
import { Tally } from './tally.ts';

/** Where the records of our marked requests had their id and method. No path for the id: they lacked it. */
export interface Learned {
  id?: JsonPath[];
  method?: JsonPath[];
  server?: Sightings;
}

export type Interpreter = (entries: readonly Entry[], file: string, isFresh: boolean) => LogRecord[];

/** Gives entries their meaning: by the operator's mapping, else by what was learned, else by common names. */
export function interpreterOf(
  { mappings, isMapped }: Log,
  learned: Learned = {},
  asked: Uint8Array = new Uint8Array(0),
): Interpreter {
  const idPaths = isMapped(FIELD.id) ? [] : (learned.id ?? []);
  const methodPaths = isMapped(FIELD.method) ? undefined : learned.method;
  const mapped = ALL_FIELDS.filter(isMapped).map((field) => ({
    field,
    filter: mappings.keys.indexOf(field.key),
    // A field without names is a test, to which no output means no.
    ifAbsent: field.names.length > 0 ? undefined : false,
  }));
  const valuesOf = fieldReaderOf(ALL_FIELDS.filter((field) => !isMapped(field) && !(field.key === 'id' && learned.id)));

  return (entries, file, isFresh) => {
    const outputs = mappings.keys.length > 0 ? mappings.apply(entries, file) : [];
    const records: LogRecord[] = [];
    for (let index = 0; index < entries.length; index += 1) {
      const { data, text, line, envelope } = entries[index] as Entry;
      const values = valuesOf(data);
      if (envelope) {
        values[FIELD.time.slot] ??= envelope.time;
        values[FIELD.writer.slot] ??= envelope.writer;
      }
      for (const path of idPaths)
        values[FIELD.id.slot] = values[FIELD.rpcId.slot] ??= present(FIELD.id, dig(data, ...path));
      if (methodPaths) values[FIELD.method.slot] ??= methodPaths.map((path) => dig(data, ...path)).find(isRpcMethod);
      for (const { field, filter, ifAbsent } of mapped) {
        const output = outputs[index]?.[filter];
        values[field.slot] =
          output === SUPPLIED || isVariable(output) ? undefined : (present(field, output) ?? ifAbsent);
      }
      if (values[FIELD.isAudit.slot] !== false)
        records.push(new LogRecord(data, text, file, line, isFresh, values, asked));
    }
    return records;
  };
}

/** An empty block or list is a value only in a field that takes one, such as the arguments of a call. */
function present({ isEmpty, accepts }: LogField, value: unknown): unknown {
  if (value === null || value === '' || isEmpty(value)) return undefined;
  return typeof value === 'object' && !accepts(value) && Object.values(value).every(isStandIn) ? undefined : value;
}

/** JSON behind a prefix or cut short, `key=value` pairs, or the name of an MCP method. */
const RECORD_LIKE =
  /\{\s*\\?["']|^\s*\{|(?:^|\s)\w+=\S.{0,200}?\s\w+=|(?<![\w/])(?:tools|resources|prompts|tasks|server|sampling|elicitation|subscriptions|notifications)\/[a-z]+(?![\w.])/i;
const TIME_OF_DAY = /\d\d:\d\d:\d\d/;

/** Turns the bytes of one file into records, and counts the lines that give none. */
export class LogParser {
  readonly unparsed = new Tally();
  /** Those of them that look like a record. */
  readonly damaged = new Tally();
  /** Those of the rest that have a time, and so may be a record in words. */
  readonly dated = new Tally();
  readonly overlong = new Tally();
  readonly #lines = new LineSplitter();
  readonly #unwrapper = new Unwrapper();
  line = 0;
  /** Records that the filter for audit records left out. */
  unselected = 0;
  isLastLineCut = false;
  /** A line that may be a record was written during the scan, and could not be read. */
  hasFreshGap = false;

  constructor(
    readonly file: string,
    private readonly interpret: Interpreter,
  ) {}

  push(chunk: Buffer, isFresh: boolean): LogRecord[] {
    const entries: Entry[] = [];
    const gaps = this.damaged.count + this.overlong.count;
    for (const text of this.#lines.push(chunk)) {
      this.line += 1;
      this.#noteUnread(text && this.#unwrapper.unwrap(text, this.line, entries));
    }
    this.hasFreshGap ||= isFresh && this.damaged.count + this.overlong.count > gaps;
    return this.#recordsOf(entries, isFresh);
  }

  /** A last line with no line break is a record if it is whole. If it only starts like one, it is being written. */
  end(isFresh: boolean): LogRecord[] {
    const entries: Entry[] = [];
    const text = this.#lines.flush();
    this.line += 1;
    const unread = text && this.#unwrapper.unwrap(text, this.line, entries);
    if (unread === undefined || /^\s*[^\s{]|\r\{/.test(unread)) this.#noteUnread(unread);
    else this.isLastLineCut = unread.trim() !== '';
    return this.#recordsOf(entries, isFresh);
  }

  #recordsOf(entries: Entry[], isFresh: boolean): LogRecord[] {
    const records = this.interpret(entries, this.file, isFresh);
    this.unselected += entries.length - records.length;
    return records;
  }

  #noteUnread(text: string | undefined): void {
    if (text === undefined) this.overlong.add(this, 'over the line limit');
    else if (text !== '' && text.trim() !== '') {
      this.unparsed.add(this, 'not a JSON record');
      if (RECORD_LIKE.test(text)) this.damaged.add(this, 'a record that cannot be read');
      else if (TIME_OF_DAY.test(text)) this.dated.add(this, 'text with a time, which may be a record');
    }
  }
}
