/** Compose loads the files that `include` and `extends` name, whether or not anyone else does. */

import { resolve } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import type { TextFile } from '../files.ts';
import { readIfThere } from '../folders.ts';
import { TOP_KEYS } from './compose-keys.ts';
import { filesNamedIn } from './compose-project.ts';
import { documentsOf } from './documents.ts';
import type { ManifestNode } from './node.ts';

const MAX_FILES = 200;

function composeDocumentsOf(file: TextFile): ManifestNode[] {
  try {
    const documents = documentsOf(file, []);
    return documents.every(({ fields }) => fields.some(({ key }) => TOP_KEYS.includes(key))) ? documents : [];
  } catch (error) {
    if (error instanceof UsageError) return [];
    throw error;
  }
}

/** One that is missing or invalid is left out, which makes the place that names it unread. */
export async function readReferenced(given: ManifestNode[]): Promise<{ files: TextFile[]; documents: ManifestNode[] }> {
  const [files, documents]: [TextFile[], ManifestNode[]] = [[], []];
  const known = new Set(given.map(({ tree }) => resolve(tree.path)));
  const paths = new Set(given.flatMap(filesNamedIn));
  for (const path of paths) {
    const file = known.has(path) || files.length >= MAX_FILES ? undefined : await readIfThere(path);
    const found = file ? composeDocumentsOf(file) : [];
    if (!file || found.length === 0) continue;
    files.push({ ...file, role: 'manifest' });
    documents.push(...found);
    for (const next of found.flatMap(filesNamedIn)) paths.add(next);
  }
  return { files, documents };
}
