/** The bytes of a saved report. A small one is also kept whole, for comments and for the lines of its mistakes. */

import { type Document, parseDocument } from '../../readers/document.ts';
import { cannotRead, MAX_FILE_MIB, textFileOf } from '../../readers/files.ts';
import { chunksOf } from '../../readers/pipes.ts';

const ROLE = 'report';
const CHUNK_BYTES = 2 ** 16;

export function* inPieces(bytes: Buffer): Iterable<Buffer> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}

export class ReportSource {
  #size = 0;
  readonly #chunks: AsyncIterator<Buffer>;
  readonly #start: Buffer[] = [];
  #document: Document | undefined;

  constructor(
    private readonly path: string,
    private readonly interrupt: AbortSignal,
  ) {
    this.#chunks = chunksOf(path);
  }

  get #isSmall(): boolean {
    return this.#size <= MAX_FILE_MIB * 2 ** 20;
  }

  /** Reads enough to know whether the report is small, and then yields all of it. */
  async *read(): AsyncIterable<Buffer> {
    try {
      for (let chunk; this.#isSmall && (chunk = await this.#next()); ) this.#start.push(chunk);
      yield* this.#start;
      for (let chunk; (chunk = await this.#next()); ) yield chunk;
    } finally {
      await this.#chunks.return?.();
    }
  }

  /** The parser that knows lines and comments is too slow for a fleet's report, so it runs only when it is needed. */
  document(): Pick<Document, 'value' | 'lineOf'> | undefined {
    const file = this.#isSmall ? textFileOf(Buffer.concat(this.#start), this.path, ROLE) : undefined;
    if (!/^\s*(?:\{|\/[/*])/.test(file?.text ?? String(this.#start[0]))) return { value: null, lineOf: () => 1 };
    return file && (this.#document ??= parseDocument(file));
  }

  async #next(): Promise<Buffer | undefined> {
    this.interrupt.throwIfAborted();
    const next = await this.#chunks
      .next()
      .catch((error: unknown) => Promise.reject(cannotRead(this.path, ROLE, error)));
    if (next.done) return undefined;
    this.#size += next.value.length;
    return next.value;
  }
}
