/** The secret rules over the folders in which servers are installed. */

import { readlink, realpath } from 'node:fs/promises';
import { join, relative } from 'node:path';
import {
  clients,
  count,
  halt,
  INPUT,
  inFile,
  isFile,
  isInside,
  listFolder,
  optional,
  rethrowIfOutOfDescriptors,
  type Scan,
  source,
  supply,
  undecided,
} from '../../../src/check.ts';
import type { FileSearch } from './ciphertexts.ts';
import { isSample, textKindOf } from './file-kinds.ts';
import { type Outcome, SAMPLES, searchFile, unread } from './unnamed-files.ts';

const REMEDY = 'an unpacked install of text files, or a waiver if that part holds no secret';

function pathWithin(folder: string, path: string): string {
  return relative(folder, path).replaceAll('\\', '/');
}

export const inInstalledFiles = source({
  needs: { installed: optional(supply.installs) },
  async collect({ installed = [] }, scan): Promise<FileSearch> {
    const { installDir = [], serversDir = [] } = scan.target.settings;
    const isOneEntry = scan.target.clients?.ownsFiles === false;
    const folders = [...new Set([...installDir, ...(isOneEntry ? installed.map(({ folder }) => folder) : serversDir)])];
    if (folders.length === 0) halt(undecided('No install folder was named.', INPUT.setting('installDir')));
    const roots = await Promise.all(folders.map((folder) => realpath(folder).catch(() => folder)));
    const outcomes: Outcome[][] = [];
    const searched: FileSearch['searched'] = [];
    for (const folder of folders) {
      const inFolder = await searchFolder(folder, roots, scan);
      if (installDir.includes(folder) && inFolder.length === 0) scan.gaveNothing(`${folder} holds no file`);
      const judged = inFolder.filter((outcome) => 'found' in outcome).length;
      if (judged > 0) searched.push(inFile(folder, undefined, `${count(judged, 'text file')} searched`));
      outcomes.push(inFolder, judged > 0 ? [] : [unread(folder, 'holds no text file')]);
    }
    const all = outcomes.flat();
    const judged = all.filter((outcome) => 'found' in outcome);
    return {
      searched,
      judged: judged.length,
      found: judged.flatMap(({ found }) => found),
      ciphertexts: judged.flatMap(({ ciphertexts }) => ciphertexts),
      exempt: all.flatMap((outcome) => ('exempt' in outcome ? { reason: outcome.exempt, count: 1 } : [])),
      unread: all
        .filter((outcome) => 'unread' in outcome)
        .map((outcome) => undecided('Part of the install could not be searched.', REMEDY, outcome.unread)),
    };
  },
});

/** One outcome for each thing in it. `roots` are the real paths of all the folders that are searched. */
async function searchFolder(folder: string, roots: string[], scan: Scan): Promise<Outcome[]> {
  const { files, links, gaps, histories } = await listFolder(folder);
  const names = new Set(files.map((path) => pathWithin(folder, path)));
  const outcomes: Outcome[] = gaps.map((gap) => unread(folder, gap));
  for (const path of [...files, ...(await remotesOf(histories))]) {
    scan.interrupt.throwIfAborted();
    outcomes.push(await searchFile(path, pathWithin(folder, path), names, scan));
  }
  for (const link of links) outcomes.push(await accountForLink(link, pathWithin(folder, link), roots));
  return [...outcomes, ...histories.map(() => ({ exempt: 'Git histories' }))];
}

/** The address of a clone's remote may hold its password. */
async function remotesOf(histories: string[]): Promise<string[]> {
  const configs = histories.map((history) => join(history, 'config'));
  const exist = await Promise.all(configs.map(isFile));
  return configs.filter((_, index) => exist[index]);
}

/** A link is not followed, so what it leads to must be searched in its own right, or be no part of the install. */
async function accountForLink(link: string, name: string, roots: string[]): Promise<Outcome> {
  if (isSample(name) || isSample(`${name}/`)) return { exempt: SAMPLES };
  if (supply.INTERPRETER.test(link)) return { exempt: 'links to the interpreter' };
  const [written = '', target] = await Promise.all([
    readlink(link).catch(rethrowIfOutOfDescriptors),
    realpath(link).catch(rethrowIfOutOfDescriptors),
  ]);
  if (target === '/dev/null' || clients.isMountedSecret(written))
    return { exempt: 'links to what is mounted at run time' };
  if (target === undefined) return unread(link, 'is a link to something that is not here');
  const isSearchedAsItsLink = (root: string): boolean => {
    const there = pathWithin(root, target);
    const isLeftOut = isSample(there) || isSample(`${there}/`) || there.split('/').includes('.git');
    // Under another name, settings would be read as code, in which a bare word is no secret.
    const isReadAlike = textKindOf(name, '') !== 'settings' || textKindOf(there, '') === 'settings';
    return isInside(root, target) && !isLeftOut && isReadAlike;
  };
  if (roots.some(isSearchedAsItsLink)) return { exempt: 'links to files that are judged themselves' };
  return unread(link, 'is a link, which is not followed');
}
