/** Turns the bytes of a log into lines or values, or says why they are no text. */
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { DocumentSplitter, isDocument } from './documents.ts';
import { LineSplitter, type Splitter, type TakeText } from './lines.ts';

export type Encoding = ReturnType<typeof getBOMEncoding>;

/** Its message follows "the audit log". */
export class NotText extends Error {}

const UNPACK = 'Unpack it first';
const SIGNATURES = [
  ['\x1f\x8b', `is compressed with gzip, which is unpacked only once, and not from a pipe. ${UNPACK}`],
  ['\x28\xb5\x2f\xfd', `is compressed with zstd. ${UNPACK}`],
  ['\xfd7zXZ', `is compressed with xz. ${UNPACK}`],
  ['BZh', `is compressed with bzip2. ${UNPACK}`],
  ['\x04\x22\x4d\x18', `is compressed with LZ4. ${UNPACK}`],
  ['PK\x03\x04', `is a zip archive. ${UNPACK}`],
  ['LPKSHHRH', "is one of journald's own files. Export it with journalctl -o json"],
] as const;
const BINARY = 'is binary, or UTF-16 without a byte order mark. Save it as UTF-8 text';
const START_BYTES = 512;
/** A file that was emptied under its writer starts with zeros. Tabs, bells and colours are text. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is looked for.
const CONTROL_IN_FIRST_LINE = /^\0*[^\0\n][^\n]*?[\0-\x06\x0e-\x1a]/; // oxlint-disable-line no-control-regex

function refuseUnlessText(bytes: Buffer): void {
  const start = bytes.toString('latin1', 0, START_BYTES);
  const known = SIGNATURES.find(([signature]) => start.startsWith(signature));
  if (known || CONTROL_IN_FIRST_LINE.test(start)) throw new NotText(known?.[1] ?? BINARY);
}

export class LogText implements Splitter {
  #decoder: InstanceType<typeof TextDecoder> | null | undefined;
  #splitter: Splitter | undefined;

  /** `resumed` is for a reading that starts past the beginning of the file, and so sees no byte order mark. */
  constructor(private readonly resumed?: { encoding: Encoding }) {}

  push(chunk: Buffer, take: TakeText): void {
    if (this.#decoder === undefined) {
      const encoding = this.resumed?.encoding ?? getBOMEncoding(chunk);
      this.#decoder = encoding && new TextDecoder(encoding);
    }
    const bytes = this.#decoder ? Buffer.from(this.#decoder.decode(chunk, { stream: true })) : chunk;
    if (bytes.length === 0) return;
    if (!this.#splitter && !this.resumed) refuseUnlessText(bytes);
    this.#splitter ??= isDocument(bytes) ? new DocumentSplitter() : new LineSplitter();
    this.#splitter.push(bytes, take);
  }

  end(take: TakeText): void {
    this.#splitter?.end(take);
  }
}
