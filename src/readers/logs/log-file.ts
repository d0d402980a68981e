import type { Hash } from 'node:crypto';
import { readSync } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { tidyPath } from '../files.ts';
import { chunksOf } from '../pipes.ts';
import type { Encoding } from './decoding.ts';

const CHUNK_BYTES = 2 ** 16;
/** How much is read before signals and other scans get their turn. */
const TURN_BYTES = 2 ** 18;
const ANCHOR_BYTES = 256;
const MARK_BYTES = 3;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

/** One file that has stood at the log's path. It stays open, so a rotation cannot take it away. */
export interface Generation {
  handle: FileHandle;
  inode: number;
  size: number;
  /** Where the bytes written during the scan begin. */
  freshFrom: number;
  /** The bytes just before `freshFrom`. If they change, the file was emptied and written again. */
  anchor: Buffer;
  /** What its byte order mark says, if it had one when the scan began. */
  encoding: Encoding;
}

export interface Chunk {
  bytes: Buffer;
  isFresh: boolean;
}

async function readAt(handle: FileHandle, from: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await handle.read(Buffer.allocUnsafe(length), 0, length, from);
  return buffer.subarray(0, bytesRead);
}

/** A chunk is valid until the next is asked for. A read blocks, as that costs less than handing it to a thread. */
export async function* readRange({ fd }: FileHandle, from: number, to: number): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(TURN_BYTES, to - from)));
  for (let at = from; at < to; ) {
    const length = readSync(fd, buffer, 0, Math.min(buffer.length, to - at), at);
    if (length === 0) return;
    at += length;
    for (let cut = 0; cut < length; cut += CHUNK_BYTES) yield buffer.subarray(cut, Math.min(cut + CHUNK_BYTES, length));
    await setImmediate();
  }
}

/** A log as it stands at one path, from the start of the scan to its end. */
export class LogFile {
  readonly name: string;
  /** The oldest first. A pipe has none. */
  readonly generations: Generation[] = [];
  isGzip = false;
  wasRotated = false;

  private constructor(private readonly path: string) {
    this.name = tidyPath(path);
  }

  static async open(path: string): Promise<LogFile> {
    const file = new LogFile(path);
    if (!(await stat(path)).isFile()) return file;
    const generation = await file.#addGeneration();
    const { handle, size } = generation;
    generation.freshFrom = size;
    generation.anchor = await readAt(handle, Math.max(0, size - ANCHOR_BYTES), Math.min(size, ANCHOR_BYTES));
    const start = await readAt(handle, 0, MARK_BYTES);
    generation.encoding = getBOMEncoding(start);
    file.isGzip = GZIP_MAGIC.equals(start.subarray(0, GZIP_MAGIC.length));
    return file;
  }

  get isPipe(): boolean {
    return this.generations.length === 0;
  }

  get canGrow(): boolean {
    return !this.isPipe && !this.isGzip;
  }

  get hasGrown(): boolean {
    return this.generations.some(({ size, freshFrom }) => size > freshFrom);
  }

  /** Looks for new bytes, and for a rotation by renaming or by emptying. */
  async refresh(): Promise<void> {
    if (!this.canGrow) return;
    // Between the two steps of a rotation, nothing stands at the path.
    const current = await stat(this.path).catch(() => undefined);
    if (current?.isFile() && !this.generations.some(({ inode }) => inode === current.ino)) {
      this.wasRotated = true;
      await this.#addGeneration();
    }
    for (const [index, generation] of this.generations.entries()) {
      const { handle, freshFrom, anchor } = generation;
      const { size } = await handle.stat();
      if (size >= generation.size && anchor.equals(await readAt(handle, freshFrom - anchor.length, anchor.length))) {
        generation.size = size;
      } else {
        this.wasRotated = true;
        this.generations[index] = { ...generation, size, freshFrom: 0, anchor: Buffer.alloc(0), encoding: null };
      }
    }
  }

  /** The content of each generation, as far as the last `refresh` saw it. `hash` gets the bytes as they are stored. */
  contents(hash?: Hash): AsyncIterable<Chunk>[] {
    async function* labelled(chunks: AsyncIterable<Buffer>, isFresh: boolean): AsyncGenerator<Chunk> {
      for await (const bytes of chunks) {
        hash?.update(bytes);
        yield { bytes, isFresh };
      }
    }
    if (this.isPipe) return [labelled(chunksOf(this.path), false)];
    const stored = this.generations.map(async function* ({ handle, freshFrom, size }) {
      yield* labelled(readRange(handle, 0, freshFrom), false);
      yield* labelled(readRange(handle, freshFrom, size), true);
    });
    return this.isGzip ? stored.map(gunzipped) : stored;
  }

  async close(): Promise<void> {
    await Promise.all(this.generations.map(({ handle }) => handle.close()));
  }

  async #addGeneration(): Promise<Generation> {
    const handle = await open(this.path);
    const { ino: inode, size } = await handle.stat();
    const generation = { handle, inode, size, freshFrom: 0, anchor: Buffer.alloc(0), encoding: null };
    this.generations.push(generation);
    return generation;
  }
}

async function* gunzipped(chunks: AsyncIterable<Chunk>): AsyncGenerator<Chunk> {
  const { createGunzip } = await import('node:zlib');
  async function* compressed(): AsyncGenerator<Buffer> {
    for await (const { bytes } of chunks) yield Buffer.from(bytes);
  }
  // An error reaches the loop that reads the last stream.
  const unpacked = pipeline(compressed(), createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  for await (const bytes of unpacked) yield { bytes, isFresh: false };
}
