import { randomUUID } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { access, chmod, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { isOutOfDescriptors } from '../descriptors.ts';
import { UsageError } from '../usage-error.ts';

type Content = string | Iterable<string>;

/** The shell may have pointed one of these at a log, whose earlier lines must stay. */
const OPEN_DESCRIPTOR = /^\/(?:dev\/stderr|(?:dev|proc\/self)\/fd\/\d+)$/;

function cannotWrite(path: string, error: unknown): unknown {
  const { code, errno } = error as NodeJS.ErrnoException;
  if (errno === undefined || isOutOfDescriptors(error)) return error;
  const cause = code === 'ENOENT' ? 'its folder does not exist' : getSystemErrorMap().get(errno)?.[1];
  return new UsageError(`cannot write ${path}: ${cause ?? code}. Choose another path.`);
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
function isReplaceable(path: string, found: Stats): boolean {
  return found.isFile() && !OPEN_DESCRIPTOR.test(path);
}

/** Lends a free name in the folder of the real file, where a rename is atomic and keeps a link to the file alive. */
async function beside(path: string, use: (draft: string, real: string) => Promise<void>): Promise<void> {
  const real = await realpath(path).catch(() => path);
  const draft = join(dirname(real), `.tmaegis-${randomUUID()}.tmp`);
  try {
    await use(draft, real);
  } finally {
    await rm(draft, { force: true });
  }
}

/** A usage error now, if `writeAtomically` would fail later. It leaves nothing behind. */
export async function ensureWritable(path: string): Promise<void> {
  try {
    const found = await existing(path);
    if (!found || isReplaceable(path, found)) await beside(path, (draft) => writeFile(draft, '', { flag: 'wx' }));
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

/** A reader sees the old file or the whole new one, never a part. An existing file keeps its permissions. */
export async function writeAtomically(path: string, content: Content): Promise<void> {
  try {
    const found = await existing(path);
    if (found && !isReplaceable(path, found)) return await writeFile(path, content, { flag: 'a' });
    await beside(path, async (draft, real) => {
      await writeFile(draft, content, { flag: 'wx', mode: found?.mode, flush: true });
      if (found) await chmod(draft, found.mode);
      await rename(draft, real);
    });
  } catch (error) {
    throw cannotWrite(path, error);
  }
}
