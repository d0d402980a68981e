/** The operator's plain lists: allowlists and approved hashes. */

import type { Scan } from '../../define/source.ts';
import { oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, undecided } from '../../model/verdict.ts';
import { readTextFile, type TextFile } from '../../readers/files.ts';

export interface ListLine {
  text: string;
  cite(this: void, summary: string): Evidence;
}

export interface ListFile {
  path: string;
  /** Without comments and blank lines. */
  lines: ListLine[];
}

/** Undecided when the setting that names the file is absent. Servers with the same file get the very same list. */
export async function readList(file: string | undefined, role: string, key: string, scan: Scan): Promise<ListFile> {
  if (file === undefined) halt(undecided(`No ${role} was given.`, INPUT.setting(key)));
  const read = await scan.target.shared.once(['list', role, file], () => readTextFile(file, role));
  scan.addInput(read);
  return listIn(read);
}

const listIn = oncePer((read: TextFile): ListFile => {
  const lines = read.text.split(/\r\n?|\n/).map((line, index) => ({
    text: line.replace(/(?:^|\s)#.*/, '').trim(),
    cite: (summary: string) => inFile(read.path, index + 1, summary),
  }));
  return { path: read.path, lines: lines.filter(({ text }) => text !== '') };
});
