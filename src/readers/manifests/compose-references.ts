/** Compose loads the files that `include` and `extends` name, whether or not anyone else does. */

import { resolve } from 'node:path';
import { UsageError } from '../../model/errors.ts';
import type { Evidence } from '../../model/report.ts';
import { MAX_FILE_MIB, type TextFile } from '../files.ts';
import { readIfThere } from '../folders.ts';
import { TOP_KEYS } from './compose-keys.ts';
import { filesNamedIn } from './compose-project.ts';
import { documentsOf } from './documents.ts';
import type { ManifestNode } from './node.ts';

const MAX_FILES = 200;

function composeDocumentsOf(file: TextFile): ManifestNode[] {
  try {
    const gaps: Evidence[] = [];
    const documents = documentsOf(file, { gaps, notes: [] });
    if (gaps.length > 0) return [];
    return documents.every(({ fields }) => fields.some(({ key }) => TOP_KEYS.includes(key))) ? documents : [];
  } catch (error) {
    if (error instanceof UsageError) return [];
    throw error;
  }
}

/** One that is missing, invalid or past the limits is left out, which makes the place that names it unread. */
export async function readReferenced(given: ManifestNode[]): Promise<{ files: TextFile[]; documents: ManifestNode[] }> {
  const [files, documents]: [TextFile[], ManifestNode[]] = [[], []];
  const known = new Set(given.map(({ tree }) => resolve(tree.path)));
  const paths = new Set(given.flatMap(filesNamedIn));
  // Together they may be as large as one manifest.
  let [count, room] = [0, MAX_FILE_MIB * 2 ** 20];
  for (const path of paths) {
    const file = known.has(path) ? undefined : await readIfThere(path);
    if (!file) continue;
    room -= file.text.length;
    if (++count > MAX_FILES || room < 0) break;
    const found = composeDocumentsOf(file);
    if (found.length === 0) continue;
    files.push({ ...file, role: 'manifest' });
    documents.push(...found);
    for (const next of found.flatMap(filesNamedIn)) paths.add(next);
  }
  return { files, documents };
}
