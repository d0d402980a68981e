/** Parses a saved report as its bytes arrive. */
import { JSONParser } from '@streamparser/json';
import { UsageError } from '../../model/errors.ts';
import type { JsonPath } from '../../model/json.ts';
import { type Document, parseDocument } from '../../readers/document.ts';
import { cannotRead, decoderFor, MAX_FILE_MIB, textFileOf, tidyPath } from '../../readers/files.ts';
import { chunksOf } from '../../readers/pipes.ts';

const ROLE = 'report';
const CHUNK_BYTES = 2 ** 16;
/** For one server, and for what stands before or after the servers. A scan writes about 0.25 MiB and 15,000 tokens. */
const MAX_PART_MIB = 32;
const MAX_PART_TOKENS = 1_000_000;

export type Chunks = Iterable<Buffer> | AsyncIterable<Buffer>;

export function* inPieces(bytes: Buffer): Iterable<Buffer> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}

/** The bytes of a report. A small one is also kept whole, for comments and for the lines of its mistakes. */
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
    let decoder: ReturnType<typeof decoderFor> | undefined;
    try {
      for await (const bytes of chunksOf(this.written)) {
        interrupt.throwIfAborted();
        // The parser takes only UTF-8.
        const chunk = Buffer.from((decoder ??= decoderFor(bytes)).decode(bytes, { stream: true }));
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

export class BadJson extends Error {}

/**
 * Hands over one server at a time. `take` says whether it accepted the server: one that it did not goes on counting
 * against the limits. The outline is the report as far as it was read, with an empty list of servers.
 */
export async function parseReport(
  chunks: Chunks,
  path: string,
  take: (server: unknown) => boolean,
): Promise<{ outline: unknown; overLimit?: UsageError }> {
  const parser = new JSONParser({ paths: ['$', '$.*', '$.servers.*'], stringBufferSize: 4096 });
  let outline: unknown;
  let part = { bytes: 0, tokens: 0 };
  let serverLists = 0;
  let offset = 0;
  let hasAllBytes = false;
  parser.onToken = (token) => {
    offset = token.offset;
    part.tokens += 1;
  };
  parser.onValue = ({ value, key, parent, stack }) => {
    outline = stack.length === 0 ? value : (stack[1]?.value ?? parent);
    if (stack.length === 1 && key === 'servers') serverLists += 1;
    if (serverLists > 1) throw new UsageError(`${path}: "servers" is listed twice.`);
    if (stack.length !== 2 || !Array.isArray(parent)) return;
    parent.pop();
    if (take(value)) part = { bytes: 0, tokens: 0 };
  };
  parser.onError = (error) => {
    if (error instanceof UsageError || error instanceof BadJson) throw error;
    // The parser's own message quotes the file.
    throw new BadJson(hasAllBytes ? 'it was cut short' : `the mistake is near byte ${offset}`);
  };
  // The limits are looked at between chunks, so a chunk must be small beside them.
  for await (const chunk of chunks) {
    part.bytes += chunk.length;
    parser.write(chunk);
    if (part.bytes > MAX_PART_MIB * 2 ** 20 || part.tokens > MAX_PART_TOKENS) {
      const limit = `${MAX_PART_MIB} MiB or ${MAX_PART_TOKENS.toLocaleString('en')} JSON tokens`;
      const problem = `a server, or the rest of the report, is over the limit of ${limit}.`;
      return { outline, overLimit: new UsageError(`${path}: ${problem}`) };
    }
  }
  hasAllBytes = true;
  if (!parser.isEnded) parser.end();
  return { outline };
}
