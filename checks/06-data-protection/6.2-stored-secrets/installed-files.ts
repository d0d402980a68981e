/** The secret rules over the folders in which servers are installed. */

import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { relative } from 'node:path';
import {
  count,
  type Evidence,
  halt,
  INPUT,
  inFile,
  listFolder,
  optional,
  rethrowIfOutOfDescriptors,
  secrets,
  source,
  supply,
  undecided,
} from '../../../src/check.ts';
import { type Ciphertext, ciphertextsIn } from './ciphertexts.ts';

const MAX_FILE_MIB = 32;
const SAMPLES =
  /(?:^|\/)(?:tests?|testing|__tests__|specs?|(?:__)?fixtures(?:__)?|testdata|examples?|samples?)\/|\.(?:test|spec)\.\w+$|(?:^|\/)test_[^/]+\.py$|_test\.\w+$|\.(?:example|sample|template)$/i;
const DEPENDENCY = /(?:^|\/)(?:node_modules|site-packages|vendor)\//;
const DEPENDENCY_DOCS = /(?:^|\/)(?:node_modules|site-packages|vendor)\/.*\.(?:md|rst|map)$/i;
const SETTINGS =
  /(?:^|\/)(?:\.env[^/]*|\.(?:npm|pypi)rc|credentials)$|\.(?:env|json|jsonc|ya?ml|toml|ini|cfg|conf|properties)$/i;
/** In these, a key such as "password" labels a field or a package; it does not hold one. */
const NOT_SETTINGS =
  /(?:^|\/)(?:locales?|i18n|lang|translations)\/|(?:^|\/)(?:package(?:-lock)?|npm-shrinkwrap|pnpm-lock|[^/]*(?:schema|openapi|swagger)[^/]*)\.\w+$/i;

export interface InstalledFiles {
  secrets: secrets.FoundSecret[];
  ciphertexts: Ciphertext[];
  searched: Evidence[];
  /** What could not be searched. */
  skipped: Evidence[];
}

export const installedFiles = source({
  needs: { installed: optional(supply.installs) },
  async collect({ installed = [] }, scan): Promise<InstalledFiles> {
    const { installDir = [], serversDir = [] } = scan.target.settings;
    const isOneEntry = scan.target.clients?.ownsFiles === false;
    const folders = [...new Set([...installDir, ...(isOneEntry ? installed.map(({ folder }) => folder) : serversDir)])];
    if (folders.length === 0) halt(undecided('No install folder was named.', INPUT.setting('installDir')));
    const found: InstalledFiles = { secrets: [], ciphertexts: [], searched: [], skipped: [] };
    for (const folder of folders) {
      const { files, gaps } = await listFolder(folder);
      found.skipped.push(...gaps.map((gap) => inFile(folder, undefined, gap)));
      let searched = 0;
      for (const path of files) {
        scan.interrupt.throwIfAborted();
        const inner = relative(folder, path).replaceAll('\\', '/');
        const isDependency = DEPENDENCY.test(inner);
        const isSettings = SETTINGS.test(inner) && !NOT_SETTINGS.test(inner) && !isDependency;
        const text =
          SAMPLES.test(inner) || DEPENDENCY_DOCS.test(inner)
            ? undefined
            : await textOf(path, isSettings, found.skipped);
        if (text === undefined) continue;
        searched += 1;
        const inText = await secrets.secretsInFile(
          { path, text },
          isSettings ? 'settings' : isDependency ? 'library' : 'code',
          scan,
        );
        found.secrets.push(...inText.filter(({ certainty }) => certainty === 'confirmed'));
        if (!isDependency) found.ciphertexts.push(...ciphertextsIn({ path, text }));
      }
      const summary = `${count(searched, 'text file')} searched; ${files.length - searched} binary, test or example files were not`;
      (searched > 0 ? found.searched : found.skipped).push(
        inFile(folder, undefined, searched > 0 ? summary : 'holds no text file'),
      );
    }
    return found;
  },
});

/** Undefined for a binary file, and for one that is added to `skipped`. */
async function textOf(path: string, isSettings: boolean, skipped: Evidence[]): Promise<string | undefined> {
  try {
    const isLarge = (await stat(path)).size > MAX_FILE_MIB * 2 ** 20;
    const bytes = isLarge ? Buffer.concat(await createReadStream(path, { end: 8192 }).toArray()) : await readFile(path);
    const isBinary = bytes.subarray(0, 8192).includes(0);
    if (!isBinary && !isLarge) return new TextDecoder().decode(bytes);
    if (!isBinary) skipped.push(inFile(path, undefined, `over the limit of ${MAX_FILE_MIB} MiB`));
    else if (isSettings) skipped.push(inFile(path, undefined, 'is not UTF-8 text'));
  } catch (error) {
    rethrowIfOutOfDescriptors(error);
    skipped.push(inFile(path, undefined, 'cannot be read'));
  }
  return undefined;
}
