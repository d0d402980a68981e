/** Bounded reads of the folders in which servers are installed. */
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { rethrowIfOutOfDescriptors } from '../model/errors.ts';
import { parseJson } from '../model/json.ts';
import { indexBy } from '../model/lookup.ts';
import { readTextFile, type TextFile } from './files.ts';

const MAX_FILES = 100_000;

interface Listing {
  files: string[];
  /** Links are not followed: they may lead out of the folder, to a mounted secret or round in a circle. */
  links: string[];
  /** The `.git` folders, which are not entered. */
  histories: string[];
  /** What could not be listed, and why. */
  gaps: string[];
}

export async function listFolder(root: string): Promise<Listing> {
  const listing: Listing = { files: [], links: [], histories: [], gaps: [] };
  const waiting = [root];
  for (let folder = waiting.pop(); folder !== undefined; folder = waiting.pop()) {
    const entries = await readdir(folder, { withFileTypes: true }).catch(rethrowIfOutOfDescriptors);
    if (!entries) listing.gaps.push(`${folder} cannot be read`);
    for (const entry of entries ?? []) {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) (entry.name === '.git' ? listing.histories : waiting).push(path);
      else if (entry.isFile()) listing.files.push(path);
      else if (entry.isSymbolicLink()) listing.links.push(path);
    }
    if (listing.files.length > MAX_FILES)
      return { files: [], links: [], histories: [], gaps: [`${root} holds over ${MAX_FILES} files`] };
  }
  listing.files.sort();
  listing.links.sort();
  return listing;
}

export function isInside(folder: string, path: string): boolean {
  const steps = relative(folder, path);
  return steps.split(sep)[0] !== '..' && !isAbsolute(steps);
}

/** The path itself, and every folder that it is inside. */
export function foldersAround(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...foldersAround(dirname(path))];
}

/** Finds the items whose folder holds one of the paths, without a look at the others. */
export function indexByFolder<Item>(items: Item[], folderOf: (item: Item) => string): (paths: string[]) => Item[] {
  // Some systems ignore letter case, so the index does, and `isInside` decides.
  const keyOf = (path: string): string => resolve(path).toLowerCase();
  const find = indexBy(items, (item) => [keyOf(folderOf(item))]);
  return (paths) =>
    find(...paths.map(keyOf).flatMap(foldersAround)).filter((item) => paths.some((at) => isInside(folderOf(item), at)));
}

export async function leadsOutOf(folder: string, link: string): Promise<boolean> {
  const target = await realpath(link).catch(() => undefined);
  return target !== undefined && !isInside(await realpath(folder), target);
}

/** Only a regular file is opened: a path in someone's config may name a pipe or a device. */
export async function isFile(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isFile() === true;
}

export async function readIfThere(path: string, limitMib?: number): Promise<TextFile | undefined> {
  return (await isFile(path)) ? readTextFile(path, 'file', limitMib).catch(rethrowIfOutOfDescriptors) : undefined;
}

export async function readJsonIfThere(path: string): Promise<unknown> {
  return parseJson((await readIfThere(path))?.text ?? '');
}

/** Undefined if the file cannot be read. */
export async function sha256Of(path: string, signal: AbortSignal): Promise<string | undefined> {
  if (!(await isFile(path))) return undefined;
  const hash = createHash('sha256');
  try {
    for await (const chunk of createReadStream(path, { signal })) hash.update(chunk as Buffer);
    return hash.digest('hex');
  } catch (error) {
    return rethrowIfOutOfDescriptors(error);
  }
}
