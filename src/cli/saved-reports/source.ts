/** The bytes of a saved report. A small one is also kept whole, for comments and for the lines of its mistakes. */
import type { JsonPath } from '../../model/json.ts';
import { type Document, parseDocument } from '../../readers/document.ts';
import { cannotRead, MAX_FILE_MIB, textFileOf, tidyPath } from '../../readers/files.ts';
import { chunksOf } from '../../readers/pipes.ts';

const ROLE = 'report';
const CHUNK_BYTES = 2 ** 16;

export function* inPieces(bytes: Buffer): Iterable<Buffer> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}

export class ReportSource {
  readonly path: string;
  readonly #start: Buffer[] = [];
  #size = 0;
  #document: Document | undefined;

  constructor(private readonly written: string) {
    this.path = tidyPath(written);
  }

  get #isSmall(): boolean {
    return this.#size <= MAX_FILE_MIB * 2 ** 20;
  }

  /** Reads enough to know whether the report is small, and then yields all of it. */
  async *read(interrupt: AbortSignal): AsyncIterable<Buffer> {
    try {
      for await (const chunk of chunksOf(this.written)) {
        interrupt.throwIfAborted();
        if (!this.#isSmall) {
          yield chunk;
          continue;
        }
        this.#start.push(chunk);
        this.#size += chunk.length;
        if (!this.#isSmall) yield* this.#start;
      }
    } catch (error) {
      throw cannotRead(this.written, ROLE, error);
    }
    if (this.#isSmall) yield* this.#start;
  }

  /** The parser that knows lines and comments is too slow for a fleet's report, so it runs only when it is needed. */
  document(): Pick<Document, 'value' | 'lineOf'> | undefined {
    const file = this.#isSmall ? textFileOf(Buffer.concat(this.#start), this.written, ROLE) : undefined;
    if (!/^\s*(?:\{|\/[/*])/.test(file?.text ?? String(this.#start[0]))) return { value: null, lineOf: () => 1 };
    return file && (this.#document ??= parseDocument(file));
  }

  readonly lineOf = (at: JsonPath): number | undefined => this.document()?.lineOf(at);
}
