/**
 * Pipes, whose other end may never open, write or read. `node:fs` waits for it in a thread that neither a signal nor
 * `process.exit` can stop, so they are opened without blocking and handed to the event loop.
 */
import { constants, createReadStream, openSync, type Stats, statSync } from 'node:fs';
import { Socket } from 'node:net';
import { addAbortSignal, PassThrough, pipeline, type Readable, type Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty, ReadStream as TerminalInput } from 'node:tty';
import { Interrupted } from '../model/errors.ts';

const GRACE_AFTER_INTERRUPT_MS = 1000;
const WAIT_FOR_READER_MS = 20;

/** The bytes of a file, a pipe or a terminal. A signal ends the wait for the last two with an error. */
export async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  const found = statSync(path);
  if (found.isFile()) return yield* createReadStream(path);
  // An error reaches the loop that reads the last stream.
  yield* addAbortSignal(
    processInterrupt.signal,
    pipeline(openForReading(path, found), new PassThrough(), () => {}),
  );
}

function openForReading(path: string, found: Stats): Readable {
  // Elsewhere, the event loop is not told when a named pipe ends.
  if (found.isFIFO() && process.platform === 'linux') {
    return new Socket({ fd: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  }
  if (!found.isCharacterDevice()) return createReadStream(path);
  const fd = openSync(path, constants.O_RDONLY);
  return isatty(fd) ? new TerminalInput(fd) : createReadStream(path, { fd });
}

/** Waits for a reader, as the shell's `>` does. */
export async function writeToPipe(path: string, chunks: Iterable<string>): Promise<void> {
  const pipe = new Socket({ fd: await openForWriting(path), readable: false }).on('error', () => {});
  try {
    const failure = await print(chunks, pipe);
    if (failure) throw failure;
  } finally {
    pipe.destroy();
  }
}

async function openForWriting(path: string): Promise<number> {
  for (;;) {
    try {
      return openSync(path, constants.O_WRONLY | constants.O_NONBLOCK);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENXIO') throw error;
    }
    await sleep(WAIT_FOR_READER_MS, undefined, { signal: processInterrupt.signal });
  }
}

/** Writes at the reader's pace, and returns what stopped it early, if anything did. */
export async function print(chunks: Iterable<string>, stream: Writable): Promise<Error | undefined> {
  for (const chunk of chunks) {
    const failure = await written(chunk, stream);
    if (failure) return failure;
  }
  return undefined;
}

/** After a signal, a reader that still reads gets the rest, and one that does not is given up. */
function written(chunk: string, stream: Writable): Promise<Error | null | undefined> {
  const { signal } = processInterrupt;
  return new Promise((resolve) => {
    let timer: NodeJS.Timeout | undefined;
    const giveUpSoon = (): void => {
      timer = setTimeout(() => resolve(new Interrupted()), GRACE_AFTER_INTERRUPT_MS);
    };
    if (signal.aborted) giveUpSoon();
    else signal.addEventListener('abort', giveUpSoon);
    stream.write(chunk, (error) => {
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUpSoon);
      resolve(error);
    });
  });
}

/** Aborted by the first signal to this process. Any path may be a pipe, so every reader and writer heeds it. */
export const processInterrupt = new AbortController();
