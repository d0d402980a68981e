/** The secret rules over the folders in which servers are installed. */

import { createReadStream } from 'node:fs';
import { readFile, readlink, realpath, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import {
  clients,
  count,
  decoderFor,
  halt,
  INPUT,
  inFile,
  isFile,
  isInside,
  listFolder,
  optional,
  rethrowIfOutOfDescriptors,
  type Scan,
  secrets,
  source,
  supply,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { ciphertextsIn, type FileSearch } from './ciphertexts.ts';
import { exemptionOfBinary, isDocument, isEnvFile, isSample, textKindOf } from './file-kinds.ts';
import { secretInWholeFile } from './stored-values.ts';

const MAX_FILE_MIB = 32;
/** A NUL this near the start marks a binary file. */
const START_LENGTH = 8192;
const SAMPLES = 'tests, examples and docs of dependencies';

type Outcome = { exempt: string } | { unread: Verdict } | Pick<FileSearch, 'found' | 'ciphertexts'>;

function notSearched(path: string, why: string): { unread: Verdict } {
  const place = inFile(path, undefined, why);
  const remedy = 'an unpacked install of text files, or a waiver if that part holds no secret';
  return { unread: undecided('Part of the install could not be searched.', remedy, place) };
}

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
      outcomes.push(inFolder, judged > 0 ? [] : [notSearched(folder, 'holds no text file')]);
    }
    const all = outcomes.flat();
    const judged = all.filter((outcome) => 'found' in outcome);
    return {
      searched,
      judged: judged.length,
      found: judged.flatMap(({ found }) => found),
      ciphertexts: judged.flatMap(({ ciphertexts }) => ciphertexts),
      exempt: all.flatMap((outcome) => ('exempt' in outcome ? { reason: outcome.exempt, count: 1 } : [])),
      unread: all.flatMap((outcome) => ('unread' in outcome ? outcome.unread : [])),
    };
  },
});

/** One outcome for each thing in it. `roots` are the real paths of all the folders that are searched. */
async function searchFolder(folder: string, roots: string[], scan: Scan): Promise<Outcome[]> {
  const { files, links, gaps, histories } = await listFolder(folder);
  const names = new Set(files.map((path) => pathWithin(folder, path)));
  const outcomes: Outcome[] = gaps.map((gap) => notSearched(folder, gap));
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
  if (target === undefined) return notSearched(link, 'is a link to something that is not here');
  const isSearchedAsItsLink = (root: string): boolean => {
    const there = pathWithin(root, target);
    const isLeftOut = isSample(there) || isSample(`${there}/`) || there.split('/').includes('.git');
    // Under another name, settings would be read as code, in which a bare word is no secret.
    const isReadAlike = textKindOf(name, '') !== 'settings' || textKindOf(there, '') === 'settings';
    return isInside(root, target) && !isLeftOut && isReadAlike;
  };
  if (roots.some(isSearchedAsItsLink)) return { exempt: 'links to files that are judged themselves' };
  return notSearched(link, 'is a link, which is not followed');
}

/** `name` is its path within the folder, and `names` those of all files there. */
async function searchFile(path: string, name: string, names: Set<string>, scan: Scan): Promise<Outcome> {
  if (isSample(name)) return { exempt: SAMPLES };
  const content = await contentOf(path).catch(rethrowIfOutOfDescriptors);
  if (!content) return notSearched(path, 'cannot be read');
  const { text, isWhole } = content;
  const isArchive = supply.ARCHIVE.test(path);
  if (isArchive || text.slice(0, START_LENGTH).includes('\0')) {
    const exempt = exemptionOfBinary(name, (other) => names.has(other));
    return exempt ? { exempt } : notSearched(path, isArchive ? 'is an archive' : 'is not text');
  }
  if (!isWhole) return notSearched(path, `over the limit of ${MAX_FILE_MIB} MiB`);
  const file = { path, text };
  const kind = textKindOf(name, text);
  if (kind === 'library') return { found: await secrets.secretsInFile(file, kind, scan), ciphertexts: [] };
  const documents = isDocument(name) ? await secrets.documentsIn(file) : [];
  const inFileItself = await secrets.secretsInDocuments(file, documents, documents.length > 0 ? 'script' : kind, scan);
  const found = inFileItself.length > 0 ? inFileItself : secretInWholeFile(file, { isSecret: false }, scan);
  return { found: found.filter((secret) => isWorthALook(secret, name)), ciphertexts: ciphertextsIn(file) };
}

/** Of a large file, only enough to tell text from binary. */
async function contentOf(path: string): Promise<{ text: string; isWhole: boolean }> {
  const isWhole = (await stat(path)).size <= MAX_FILE_MIB * 2 ** 20;
  const bytes = isWhole
    ? await readFile(path)
    : Buffer.concat(await createReadStream(path, { end: START_LENGTH }).toArray());
  // A stray byte, as in a Latin-1 comment, must not hide the rest of the file.
  return { text: decoderFor(bytes, false).decode(bytes), isWhole };
}

/** An install is full of ids and hashes, and of words under names such as "key". */
function isWorthALook(secret: secrets.FoundSecret, path: string): boolean {
  if (secrets.isConfirmed(secret)) return true;
  if (secret.rule === secrets.RANDOM_RULE) return false;
  return secret.rule !== secrets.NAMED_RULE || secrets.namesCredential(secret.name ?? '') || isEnvFile(path);
}
