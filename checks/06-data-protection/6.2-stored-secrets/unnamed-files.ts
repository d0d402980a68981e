/** The secret rules over a file that nobody named, and that may be of any kind. */

import { createReadStream } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import {
  decoderFor,
  type Evidence,
  inFile,
  rethrowIfOutOfDescriptors,
  type Scan,
  secrets,
  supply,
} from '../../../src/check.ts';
import { ciphertextsIn, type FileSearch } from './ciphertexts.ts';
import { exemptionOfBinary, isDocument, isEnvFile, isSample, textKindOf } from './file-kinds.ts';
import { secretInWholeFile } from './stored-values.ts';

const MAX_FILE_MIB = 32;
/** A NUL this near the start marks a binary file. */
const START_LENGTH = 8192;
export const SAMPLES = 'tests, examples and docs of dependencies';

export type Outcome = { exempt: string } | { unread: Evidence } | Pick<FileSearch, 'found' | 'ciphertexts'>;

export function unread(path: string, why: string): Outcome {
  return { unread: inFile(path, undefined, why) };
}

/** `name` is its path within its folder, and `names` those of all files there. */
export async function searchFile(path: string, name: string, names: Set<string>, scan: Scan): Promise<Outcome> {
  if (isSample(name)) return { exempt: SAMPLES };
  const content = await contentOf(path).catch(rethrowIfOutOfDescriptors);
  if (!content) return unread(path, 'cannot be read');
  const { text, isWhole } = content;
  const isArchive = supply.ARCHIVE.test(path);
  if (isArchive || text.slice(0, START_LENGTH).includes('\0')) {
    const exempt = exemptionOfBinary(name, (other) => names.has(other));
    return exempt ? { exempt } : unread(path, isArchive ? 'is an archive' : 'is not text');
  }
  if (!isWhole) return unread(path, `over the limit of ${MAX_FILE_MIB} MiB`);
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
