export const MAX_LINE_MIB = 4;
const MAX_LINE_BYTES = MAX_LINE_MIB * 2 ** 20;
const NEWLINE = 10;

/** Cuts chunks into lines. Unlike `readline`, it never holds more than the limit, whatever the file holds. */
export class LineSplitter {
  #pieces: Buffer[] = [];
  #bytes = 0;

  /** The lines that this chunk completes; undefined stands for one over the limit. Chunks are below the limit. */
  push(chunk: Buffer): (string | undefined)[] {
    const first = chunk.indexOf(NEWLINE);
    this.#hold(first < 0 ? chunk : chunk.subarray(0, first));
    if (first < 0) return [];
    const last = chunk.lastIndexOf(NEWLINE);
    const lines: (string | undefined)[] = chunk.toString('utf8', first, last).split('\n');
    lines[0] = this.flush();
    this.#hold(chunk.subarray(last + 1));
    return lines;
  }

  /** What came after the last line break. */
  flush(): string | undefined {
    const line = this.#bytes > MAX_LINE_BYTES ? undefined : Buffer.concat(this.#pieces).toString();
    this.#pieces = [];
    this.#bytes = 0;
    return line;
  }

  #hold(piece: Buffer): void {
    this.#bytes += piece.length;
    if (this.#bytes <= MAX_LINE_BYTES) this.#pieces.push(Buffer.from(piece));
  }
}
