import { isAscii } from 'node:buffer';

export const MAX_LINE_MIB = 4;
export const MAX_LINE_BYTES = MAX_LINE_MIB * 2 ** 20;
export const NEWLINE = 10;

/** Gets a line, or one value of a JSON document, and where it starts. Undefined stands for one over the limit. */
export type TakeText = (text: string | undefined, line: number) => void;

/** Cuts a log into texts. It never holds more than the limit, whatever the file holds. Chunks are below the limit. */
export interface Splitter {
  push(chunk: Buffer, take: TakeText): void;
  /** Hands over what has not ended. */
  end(take: TakeText): void;
}

/** The start of a text that goes on in a later chunk. */
export class HeldBytes {
  #pieces: Buffer[] = [];
  #bytes = 0;

  add(piece: Buffer): void {
    this.#bytes += piece.length;
    if (this.#bytes <= MAX_LINE_BYTES) this.#pieces.push(Buffer.from(piece));
  }

  /** With its last piece. Undefined if that is over the limit. */
  take(last: Buffer = Buffer.alloc(0)): string | undefined {
    const isTooLong = this.#bytes + last.length > MAX_LINE_BYTES;
    const pieces = this.#pieces;
    this.#pieces = [];
    this.#bytes = 0;
    return isTooLong ? undefined : (pieces.length > 0 ? Buffer.concat([...pieces, last]) : last).toString();
  }
}

export class LineSplitter implements Splitter {
  readonly #held = new HeldBytes();
  #line = 1;

  push(chunk: Buffer, take: TakeText): void {
    const first = chunk.indexOf(NEWLINE);
    if (first < 0) return this.#held.add(chunk);
    const last = chunk.lastIndexOf(NEWLINE);
    take(this.#held.take(chunk.subarray(0, first)), this.#line++);
    this.#held.add(chunk.subarray(last + 1));
    // Latin-1 is copied as it is, where UTF-8 has to be decoded.
    const whole = chunk.subarray(first + 1, last + 1);
    const lines = whole.toString(isAscii(whole) ? 'latin1' : 'utf8');
    for (let from = 0; from < lines.length; ) {
      const to = lines.indexOf('\n', from);
      take(lines.slice(from, to), this.#line++);
      from = to + 1;
    }
  }

  end(take: TakeText): void {
    take(this.#held.take(), this.#line);
  }
}
