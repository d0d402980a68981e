/** The secret rules over the folders in which servers are installed. */

import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { basename, join, relative } from 'node:path';
import {
  count,
  halt,
  INPUT,
  inFile,
  isFile,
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

const MAX_FILE_MIB = 32;
const SAMPLES =
  /(?:^|\/)(?:tests?|testing|__tests__|specs?|(?:__)?fixtures(?:__)?|testdata|examples?|samples?)\/|\.(?:test|spec)\.\w+$|(?:^|\/)test_[^/]+\.py$|_test\.\w+$|\.(?:example|sample|template)$/i;
const DEPENDENCY = /(?:^|\/)(?:node_modules|site-packages|vendor)\//;
const DEPENDENCY_DOCS = /(?:^|\/)(?:node_modules|site-packages|vendor)\/.*\.(?:md|rst|map)$/i;
const SETTINGS =
  /(?:^|\/)(?:\.env[^/]*|\.(?:npm|pypi)rc|credentials)$|\.(?:env|json|jsonc|ya?ml|toml|ini|cfg|conf|properties)$/i;
/** A store of trusted certificates holds no private key. */
const KEY_STORE =
  /(?:^|[/\\])(?![^/\\]*(?:trust|cacerts))[^/\\]*\.(?:p12|pfx|p8|jks|jceks|keystore|keytab|kdbx|key|der|gpg|age|enc)$/i;
const DEPLOYMENT = /(?:^|[/\\])(?:Docker|Container)file(?:\.\w+)?$|\.service$/;
/** In these, a key such as "password" labels a field or a package; it does not hold one. */
const NOT_SETTINGS =
  /(?:^|\/)(?:locales?|i18n|lang|translations)\/|(?:^|\/)(?:package(?:-lock)?|npm-shrinkwrap|pnpm-lock|[^/]*(?:schemas?|openapi|swagger)(?:[-_.]?v?[\d.]*))\.(?:json|ya?ml)$/i;

function notSearched(path: string, why: string): Verdict {
  const place = inFile(path, undefined, why);
  return undecided('Part of the install could not be searched.', 'an unpacked install that can be read in full', place);
}

export const inInstalledFiles = source({
  needs: { installed: optional(supply.installs) },
  async collect({ installed = [] }, scan): Promise<FileSearch> {
    const { installDir = [], serversDir = [] } = scan.target.settings;
    const isOneEntry = scan.target.clients?.ownsFiles === false;
    const folders = [...new Set([...installDir, ...(isOneEntry ? installed.map(({ folder }) => folder) : serversDir)])];
    if (folders.length === 0) halt(undecided('No install folder was named.', INPUT.setting('installDir')));
    const search: Required<FileSearch> = {
      found: [],
      ciphertexts: [],
      searched: [],
      judged: 0,
      exempt: [],
      unread: [],
    };
    for (const folder of folders) {
      const { files: listed, links, gaps, histories } = await listFolder(folder);
      const files = [...listed, ...(await remotesOf(histories))];
      if (installDir.includes(folder) && files.length + links.length + gaps.length === 0)
        scan.gaveNothing(`${folder} holds no file`);
      for (const gap of gaps) search.unread.push(notSearched(folder, gap));
      let [searched, samples, binaries] = [0, 0, 0];
      for (const path of files) {
        scan.interrupt.throwIfAborted();
        const kind = kindOf(relative(folder, path).replaceAll('\\', '/'));
        const text = kind && (await textOf(path, kind));
        if (typeof text === 'object') search.unread.push(text);
        if (!kind) samples += 1;
        else if (text === undefined) binaries += 1;
        if (!kind || typeof text !== 'string') continue;
        searched += 1;
        const found = await secrets.secretsInFile({ path, text }, kind, scan);
        if (found.length === 0 && kind !== 'library') search.found.push(...wholeContentOf(path, text, scan));
        search.found.push(...found.filter((secret) => secrets.isConfirmed(secret) || isWorthALook(secret, path)));
        if (kind !== 'library') search.ciphertexts.push(...ciphertextsIn({ path, text }));
      }
      search.judged += searched;
      search.exempt.push(
        { reason: 'tests, examples and docs of dependencies', count: samples },
        { reason: 'binaries', count: binaries },
        { reason: 'links', count: links.length },
        { reason: 'Git histories', count: histories.length },
      );
      const summary = `${count(searched, 'text file')} searched`;
      if (searched > 0) search.searched.push(inFile(folder, undefined, summary));
      else search.unread.push(notSearched(folder, 'holds no text file'));
    }
    return search;
  },
});

/** `db_password.txt` holds one word, for which the file's name stands. */
function wholeContentOf(path: string, text: string, scan: Scan): secrets.FoundSecret[] {
  const [name, word] = [basename(path, '.txt'), text.trim()];
  if (!/^\.?[\w-]+$/.test(name) || word.length > 4096 || /\s/.test(word) || !secrets.namesCredential(name)) return [];
  return secrets
    .namedSecretsIn({ name, text: word })
    .map((secret) => secrets.placed(secret, inFile(path, 1, ''), scan));
}

/** The address of a clone's remote may hold its password. */
async function remotesOf(histories: string[]): Promise<string[]> {
  const configs = histories.map((history) => join(history, 'config'));
  const exist = await Promise.all(configs.map(isFile));
  return configs.filter((_, index) => exist[index]);
}

/** An install is full of ids and of words under names such as "token". In an env file, such a name means it. */
function isWorthALook({ name = '', rule }: secrets.FoundSecret, path: string): boolean {
  if (rule === secrets.NEAR_RULE || rule === secrets.PASSWORD_LIKE_RULE) return true;
  return /(?:^|[/\\])\.env[^/\\]*$|\.env$/.test(path) && secrets.namesCredential(name);
}

/** Undefined for a file that is exempt. */
function kindOf(path: string): secrets.TextKind | undefined {
  if (SAMPLES.test(path) || DEPENDENCY_DOCS.test(path)) return undefined;
  if (DEPENDENCY.test(path)) return 'library';
  if (DEPLOYMENT.test(path)) return 'settings';
  return SETTINGS.test(path) && !NOT_SETTINGS.test(path) ? 'settings' : 'code';
}

/** The text, or why it cannot be searched. Undefined for a binary file. */
async function textOf(path: string, kind: secrets.TextKind): Promise<string | Verdict | undefined> {
  try {
    const isLarge = (await stat(path)).size > MAX_FILE_MIB * 2 ** 20;
    const bytes = isLarge ? Buffer.concat(await createReadStream(path, { end: 8192 }).toArray()) : await readFile(path);
    const isBinary = bytes.subarray(0, 8192).includes(0);
    // The operator's own archive may hold the very files that are looked for.
    if (isBinary && kind !== 'library' && supply.ARCHIVE.test(path)) return notSearched(path, 'is an archive');
    if (isBinary && kind !== 'library' && KEY_STORE.test(path)) return notSearched(path, 'may hold a key');
    if (isBinary) return kind === 'settings' ? notSearched(path, 'is not UTF-8 text') : undefined;
    return isLarge ? notSearched(path, `over the limit of ${MAX_FILE_MIB} MiB`) : new TextDecoder().decode(bytes);
  } catch (error) {
    rethrowIfOutOfDescriptors(error);
    return notSearched(path, 'cannot be read');
  }
}
