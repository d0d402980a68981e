import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { isAbsolute, relative, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { rethrowIfOutOfDescriptors } from '../descriptors.ts';
import type { InputFile } from '../report/model.ts';
import { UsageError } from '../usage-error.ts';
import { messageOf } from '../words.ts';

export const MAX_FILE_MIB = 8;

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
  const { code, errno = 0 } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT') return new UsageError(`missing ${path} (the ${role}). Check the path.`);
  const cause = getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
  return UsageError.at(path, undefined, `cannot read the ${role}: ${cause}.`);
}

export async function readBytes(path: string, role: string, limitMib = MAX_FILE_MIB): Promise<Buffer> {
  const limit = limitMib * 2 ** 20;
  const chunks: Buffer[] = await createReadStream(path, { end: limit })
    .toArray()
    .catch((error: unknown) => Promise.reject(cannotRead(path, role, error)));
  const bytes = Buffer.concat(chunks);
  if (bytes.length > limit) throw UsageError.at(path, undefined, `the ${role} is over the limit of ${limitMib} MiB.`);
  return bytes;
}

export async function readTextFile(path: string, role: string, limitMib = MAX_FILE_MIB): Promise<TextFile> {
  const bytes = await readBytes(path, role, limitMib);
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    return { role, path: tidyPath(path), sha256: createHash('sha256').update(bytes).digest('hex'), text };
  } catch {
    throw UsageError.at(path, undefined, `the ${role} is not UTF-8 text. Save it as UTF-8.`);
  }
}
