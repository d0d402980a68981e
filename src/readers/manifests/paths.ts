/** The files that the operator's paths stand for. */
import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, relative, sep } from 'node:path';
import { rethrowIfOutOfDescriptors, UsageError } from '../../model/errors.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { readTextFile, type TextFile, tidyPath } from '../files.ts';
import { isFile, leadsOutOf, listFolder } from '../folders.ts';
import { isOwnReport } from './own-reports.ts';
import { dropInsOf } from './systemd-files.ts';

const ROLE = 'manifest';
const MAX_FILES_IN_FOLDER = 2000;
const MAX_FOLDER_MIB = 64;

/** What lies beside manifests and starts nothing. Any other file may, so it is read or else named as unread. */
const STARTS_NOTHING = [
  /^(?:README|LICEN[CS]E|NOTICE|CHANGELOG|(?:CODE)?OWNERS)$|\.(?:md|rst|adoc|txt|pdf|png|jpe?g|gif|svg)$/i,
  /^\.(?:\w*ignore|git(?:keep|attributes)|editorconfig|DS_Store)$|\.dockerignore$/,
  // Settings and certificates count where a manifest refers to them.
  /(?:^|\.)env(?:\.(?:example|sample|local))?$|\.(?:ini|properties|sql|crt|pem)$/i,
];

export interface ManifestFiles {
  files: TextFile[];
  /** Those that nobody named, which need not be manifests. */
  inFolders: Set<TextFile>;
  /** The paths of the files in those folders that start nothing. */
  filesBeside: string[];
  gaps: Evidence[];
}

export async function filesAt(paths: readonly string[]): Promise<ManifestFiles> {
  const found: ManifestFiles = { files: [], inFolders: new Set(), filesBeside: [], gaps: [] };
  const taken = new Set<string>();
  const named = new Set(paths.map(tidyPath));
  for (const path of named) {
    const isFolder = (await stat(path).catch(rethrowIfOutOfDescriptors))?.isDirectory();
    const inside = isFolder ? await filesIn(path, found) : [path, ...(await dropInsOf(path))];
    // A file that is also named keeps its place in the operator's order.
    for (const file of inside.map(tidyPath).filter((other) => other === path || !named.has(other))) {
      if (taken.has(file)) continue;
      taken.add(file);
      if (isFolder) await addFromFolder(file, found);
      else found.files.push(await readTextFile(file, ROLE));
    }
  }
  return found;
}

async function addFromFolder(path: string, { files, inFolders, gaps }: ManifestFiles): Promise<void> {
  try {
    const file = await readTextFile(path, ROLE);
    if (isOwnReport(file)) return;
    files.push(file);
    inFolders.add(file);
  } catch (error) {
    if (!(error instanceof UsageError) || /\.(?:ya?ml|json)$/i.test(path)) throw error;
    gaps.push(inFile(path, undefined, 'nothing could be read as text'));
  }
}

async function filesIn(folder: string, { filesBeside, gaps }: ManifestFiles): Promise<string[]> {
  const listing = await listFolder(folder);
  if (listing.gaps.length > 0) throw new UsageError(`${listing.gaps[0]}. Name the manifests, or their own folder.`);
  const all = [...listing.files];
  for (const link of listing.links) {
    if (await isFile(link)) all.push(link);
    else if (!existsSync(link) || (await leadsOutOf(folder, link)))
      gaps.push(inFile(tidyPath(link), undefined, 'a link was not followed'));
  }
  const startsNothing = (path: string): boolean => STARTS_NOTHING.some((name) => name.test(basename(path)));
  for (const path of all.filter(startsNothing)) filesBeside.push(tidyPath(path));
  const files = all.filter((path) => !startsNothing(path));
  if (files.length === 0) throw UsageError.at(folder, undefined, 'this folder holds no manifest.');
  const sizes = await Promise.all(files.map(async (path) => (await stat(path)).size));
  if (files.length > MAX_FILES_IN_FOLDER || sizes.reduce((sum, size) => sum + size) > MAX_FOLDER_MIB * 2 ** 20) {
    const limit = `${MAX_FILES_IN_FOLDER} files or ${MAX_FOLDER_MIB} MiB`;
    throw UsageError.at(folder, undefined, `this folder holds over ${limit}. Name the manifests, or their own folder.`);
  }
  // compose.yaml comes before compose.prod.yaml, and a unit before its drop-ins.
  const keyOf = (path: string): string =>
    relative(folder, path)
      .replace(/\.\w+$/, '')
      .replaceAll(sep, '\0');
  return files.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}
