import { type Encoding, LogText } from '../../readers/logs/decoding.ts';
import type { TakeText } from '../../readers/logs/lines.ts';
import { type Leftover, Unwrapper } from '../../readers/logs/unwrapper.ts';
import { MCP_METHOD } from './fields.ts';
import type { Interpreter } from './interpreter.ts';
import type { LogRecord } from './record.ts';
import { Tally } from './tally.ts';

/** JSON in a sentence or cut short, or `key=value` pairs among other words. */
const RECORD_LIKE = /\{\s*\\?["']|^\{|(?:^|\s)\w+=\S.{0,200}?\s\w+=/;
const TIME_OF_DAY = /\d\d:\d\d:\d\d/;
const STARTS_AS_JSON = /^[^{]{0,400}\{[^\r]*$/;

export const ACCESS_LINES = 'HTTP access lines';
const RUNTIME_LINES = "the runtime's own lines";
/** Text that is known to be no audit record, and does not make a log unstructured. */
const OTHER_LINES: [reason: string, pattern: RegExp][] = [
  // As Apache, nginx, Envoy, morgan and uvicorn write them.
  [ACCESS_LINES, /^[^"]{0,300}"[A-Z]{3,7} \S{1,2000} HTTP\/[\d.]{1,3}" \d{3}\b/],
  // The short formats of morgan, and Gin's.
  [ACCESS_LINES, /^(?:\S{1,45} - )?[A-Z]{3,7} \/\S{0,2000} (?:HTTP\/[\d.]{1,3} )?\d{3} [-\d. ]{1,30}ms(?: - [-\d]+)?$/],
  [ACCESS_LINES, /^\[GIN\] [\d/]{10} - [\d:]{8} \| \d{3} \|/],
  [RUNTIME_LINES, /^(?:(?:START|END|REPORT) RequestId|INIT_START Runtime Version): /],
  [RUNTIME_LINES, /^-- (?:Logs begin|Journal begins|Boot|Reboot|No entries)\b/],
  [RUNTIME_LINES, /^(?:Attaching to [\w, .-]+|[\w.-]+ exited with code \d+|Defaulted container ".*)$/],
];

/** Turns the bytes of one file into records, and counts the lines that give none. */
export class LogParser {
  readonly unparsed = new Tally();
  /** Those of them that look like a record. */
  readonly damaged = new Tally();
  /** Those of the rest that have a time, and so may be a record in words. */
  readonly dated = new Tally();
  readonly overlong = new Tally();
  readonly #text: LogText;
  readonly #unwrapper = new Unwrapper();
  #lastLine = 0;
  /** By reason, how many lines are known to be no audit record. They are not among `unparsed`. */
  readonly otherLines = new Map<string, number>();
  /** Records that the filter for audit records left out. */
  unselected = 0;
  isLastLineCut = false;
  /** A line that may be a record was written during the scan, and could not be read. */
  hasFreshGap = false;

  constructor(
    readonly file: string,
    private readonly interpret: Interpreter,
    resumed?: { encoding: Encoding },
  ) {
    this.#text = new LogText(resumed);
  }

  push(chunk: Buffer, isFresh: boolean): LogRecord[] {
    const gaps = this.damaged.count + this.overlong.count;
    this.#text.push(chunk, this.#take);
    const records = this.#collect(isFresh);
    this.hasFreshGap ||= isFresh && this.damaged.count + this.overlong.count > gaps;
    return records;
  }

  /** A last line with no line break is a record if it is whole. If it only starts like one, it is being written. */
  end(isFresh: boolean): LogRecord[] {
    const unwrapper = this.#unwrapper;
    this.#text.end((text, line) => {
      this.#take(text, line);
      const written = text?.trim() ?? '';
      const rest = unwrapper.leftovers.at(-1)?.text ?? '';
      // Records that have run together are more than the one that is being written.
      const isOpen = (rest[0] === '{' || !rest.endsWith('}')) && !/\}\s?\{"/.test(rest);
      const isCutJson = isOpen && STARTS_AS_JSON.test(rest) && written.endsWith(rest) && !text?.endsWith('\n');
      // Nothing shows whether `key=value` pairs are all there.
      const mayGoOn = isFresh && unwrapper.entries.length > 0 && !written.endsWith('}');
      this.isLastLineCut = isCutJson || mayGoOn;
      if (isCutJson) unwrapper.leftovers.pop();
      else if (mayGoOn) unwrapper.entries.pop();
    });
    for (const start of unwrapper.unfinished) {
      if (start.line === this.#lastLine) this.isLastLineCut = true;
      else unwrapper.leftovers.push(start);
    }
    return this.#collect(isFresh);
  }

  readonly #take: TakeText = (text, line) => {
    if (text === '') return;
    this.#lastLine = line;
    if (text === undefined) this.overlong.add({ file: this.file, line }, 'over the line limit');
    else this.#unwrapper.unwrap(text, line);
  };

  #collect(isFresh: boolean): LogRecord[] {
    const { entries, leftovers } = this.#unwrapper;
    this.#unwrapper.entries = [];
    for (const leftover of leftovers.splice(0)) this.#count(leftover);
    const records = this.interpret(entries, this.file, isFresh);
    this.unselected += entries.length - records.length;
    return records;
  }

  #count({ text, line, isDamaged, isSystemds }: Leftover): void {
    const place = { file: this.file, line };
    const mayBeRecord = isDamaged || RECORD_LIKE.test(text) || MCP_METHOD.test(text);
    const reason = isSystemds ? RUNTIME_LINES : OTHER_LINES.find(([, pattern]) => pattern.test(text))?.[0];
    if (reason && !mayBeRecord) {
      this.otherLines.set(reason, (this.otherLines.get(reason) ?? 0) + 1);
      return;
    }
    this.unparsed.add(place, 'neither JSON nor logfmt');
    if (mayBeRecord) this.damaged.add(place, 'a record that cannot be read');
    else if (TIME_OF_DAY.test(text)) this.dated.add(place, 'text with a time, which may be a record');
  }
}
