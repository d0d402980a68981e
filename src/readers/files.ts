import { createHash } from 'node:crypto';
import { isAbsolute, relative, resolve } from 'node:path';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { causeOf, rethrowIfOutOfDescriptors, UsageError } from '../model/errors.ts';
import type { InputFile } from '../model/report.ts';
import { chunksOf } from './pipes.ts';

export const MAX_FILE_MIB = 8;

/** A baseline holds every definition of a whole fleet. Reading this much takes about 1.5 GB of memory. */
export function maxBaselineMib(path: string): number {
  return /\.jsonc?$/i.test(path) ? 64 : 32;
}

export interface TextFile extends InputFile {
  text: string;
}

/** Relative to the working folder when it lies inside, which keeps reports short and the same on every machine. */
export function tidyPath(path: string): string {
  const near = relative('.', path);
  return near.startsWith('..') || isAbsolute(near) ? resolve(path) : near || '.';
}

/** A file-system error as a message that names the file and its role, such as "settings file". */
export function cannotRead(path: string, role: string, error: unknown): UsageError {
  rethrowIfOutOfDescriptors(error);
  const { code } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT') return new UsageError(`missing ${path} (the ${role}). Check the path.`);
  return UsageError.at(path, undefined, `cannot read the ${role}: ${causeOf(error)}.`);
}

export async function readBytes(path: string, role: string, limitMib = MAX_FILE_MIB): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let room = limitMib * 2 ** 20;
  try {
    for await (const chunk of chunksOf(path)) {
      chunks.push(chunk);
      room -= chunk.length;
      if (room < 0) break;
    }
  } catch (error) {
    throw cannotRead(path, role, error);
  }
  if (room < 0) throw UsageError.at(path, undefined, `the ${role} is over the limit of ${limitMib} MiB.`);
  return Buffer.concat(chunks);
}

export async function readTextFile(path: string, role: string, limitMib = MAX_FILE_MIB): Promise<TextFile> {
  return textFileOf(await readBytes(path, role, limitMib), path, role);
}

/** For a file that starts with these bytes. PowerShell's `>` writes UTF-16. Unless `fatal`, it refuses no byte. */
export function decoderFor(start: Uint8Array, fatal = true): InstanceType<typeof TextDecoder> {
  return new TextDecoder(getBOMEncoding(start) ?? 'utf-8', { fatal });
}

export function textFileOf(bytes: Buffer, path: string, role: string): TextFile {
  try {
    const text = decoderFor(bytes).decode(bytes);
    return { role, path: tidyPath(path), sha256: createHash('sha256').update(bytes).digest('hex'), text };
  } catch {
    throw UsageError.at(
      path,
      undefined,
      `the ${role} is not UTF-8 text, nor UTF-16 with a byte order mark. Save it as UTF-8.`,
    );
  }
}
