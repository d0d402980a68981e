import { randomUUID } from 'node:crypto';
import { constants, readlinkSync, realpathSync, rmSync, type Stats, writeFileSync } from 'node:fs';
import { access, chmod, rename, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { causeOf, isOutOfDescriptors, UsageError } from '../../model/errors.ts';
import { writeToPipe } from '../../readers/pipes.ts';
import { createTemporaryFile, removeTemporary } from './temporary.ts';

type Content = string | Iterable<string>;

/** The shell may have pointed one of these at a log, whose earlier lines must stay. */
const OPEN_DESCRIPTOR = /^\/(?:dev\/stderr|(?:dev|proc\/self)\/fd\/\d+)$/;

export function cannotWrite(path: string, error: unknown): unknown {
  const { code, errno } = error as NodeJS.ErrnoException;
  if (errno === undefined || isOutOfDescriptors(error)) return error;
  const cause = code === 'ENOENT' ? 'its folder does not exist' : causeOf(error);
  return new UsageError(`cannot write ${path}: ${cause}. Choose another path.`);
}

async function existing(path: string): Promise<Stats | undefined> {
  const found = await stat(path).catch((error: NodeJS.ErrnoException) =>
    error.code === 'ENOENT' ? undefined : Promise.reject(error),
  );
  if (found?.isDirectory() || /[/\\]$/.test(path))
    throw new UsageError(`cannot write ${path}: it is a folder. Name a file.`);
  if (found) await access(path, constants.W_OK);
  return found;
}

/** A pipe or a device such as /dev/null must be written to, not replaced. */
export async function isStream(path: string): Promise<boolean> {
  const found = await stat(path).catch(() => undefined);
  return found !== undefined && (!found.isFile() || OPEN_DESCRIPTOR.test(path));
}

/** Where the file is, or will be, once every link is followed. A rename to it keeps those links alive. */
export function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  }
  const folder = realpathSync.native(dirname(path));
  let target: string;
  try {
    target = readlinkSync(path);
  } catch {
    return join(folder, basename(path));
  }
  return realPathOf(isAbsolute(target) ? target : folder + sep + target);
}

/** Lends an empty file in the folder of the real one, where a rename is atomic. */
async function withDraft(path: string, use: (draft: string) => Promise<void>): Promise<void> {
  const draft = join(dirname(realPathOf(path)), `.tmaegis-${randomUUID()}.tmp`);
  createTemporaryFile(draft);
  try {
    await use(draft);
  } finally {
    removeTemporary(draft);
  }
}

/** Fills a draft and moves it over the file, whose permissions it takes. */
export async function replaceWithDraft(path: string, draft: string, content: Content): Promise<void> {
  const found = await existing(path);
  if (found) await chmod(draft, found.mode);
  await writeFile(draft, content, { flag: 'r+', flush: true });
  await rename(draft, realPathOf(path));
}

/** A usage error now, if `writeAtomically` would fail later. It leaves nothing behind. */
export async function ensureWritable(path: string): Promise<void> {
  try {
    await existing(path);
    if (!(await isStream(path))) await withDraft(path, async () => {});
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** A reader sees the old file or the whole new one, never a part. An existing file keeps its permissions. */
export async function writeAtomically(path: string, content: Content): Promise<void> {
  try {
    if ((await existing(path))?.isFIFO()) await writeToPipe(path, typeof content === 'string' ? [content] : content);
    else if (await isStream(path)) await writeFile(path, content, { flag: 'a' });
    else await withDraft(path, (draft) => replaceWithDraft(path, draft, content));
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

export function neverOverwritten(path: string): UsageError {
  return new UsageError(`${path} exists, and is never overwritten. Choose another file with -o.`);
}

/** Writes a small file that must not exist yet: all of it, or nothing. */
export async function writeNewFile(path: string, text: string): Promise<void> {
  await ensureWritable(path);
  try {
    writeFileSync(path, text, { flag: 'wx' });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (syscall !== 'open') rmSync(path, { force: true });
    throw code === 'EEXIST' ? neverOverwritten(path) : cannotWrite(path, error);
  }
}
