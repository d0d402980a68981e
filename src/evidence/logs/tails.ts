import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { source, sourcePerKey } from '../../define/source.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, undecided } from '../../model/verdict.ts';
import { cannotRead, MAX_FILE_MIB, tidyPath } from '../../readers/files.ts';
import { PLAIN_LOGS, sizeOfLog } from '../../settings/log-files.ts';

/** The end of a log in any line format. Its lines are other people's: match them, and never show them. */
export interface Tail {
  lines: string[];
  /** Earlier lines were not read, so what it lacks may still be in the file. */
  isCut: boolean;
  /** Without an index, the file as a whole. */
  cite(this: void, summary: string, index?: number): Evidence;
}

async function tailOf(path: string, role: string): Promise<Tail> {
  const start = Math.max(0, (await sizeOfLog(path, role)) - MAX_FILE_MIB * 2 ** 20);
  const read = (range: { start: number; end?: number }): Promise<Buffer> =>
    buffer(createReadStream(path, range)).catch((error: unknown) => Promise.reject(cannotRead(path, role, error)));
  const encoding = getBOMEncoding(await read({ start: 0, end: 2 }));
  const content = new TextDecoder(encoding ?? 'utf-8').decode(await read({ start }));
  const isCut = start > 0;
  const lines = content.split('\n').map((line) => line.trim());
  return {
    // The cut may fall inside a line.
    lines: isCut ? lines.slice(1) : lines,
    isCut,
    cite: (summary, index) => inFile(tidyPath(path), !isCut && index !== undefined ? index + 1 : undefined, summary),
  };
}

export const tailsOf = sourcePerKey((key: keyof typeof PLAIN_LOGS) =>
  source({
    phase: 'after',
    async collect(_, scan): Promise<Tail[]> {
      const paths = scan.target.settings[key] ?? [];
      if (paths.length === 0)
        halt(undecided(`No ${PLAIN_LOGS[key]} was given.`, `${INPUT.setting(key)}, or ${INPUT.attestation}`));
      const tails = await Promise.all(paths.map((path) => tailOf(path, PLAIN_LOGS[key])));
      if (!tails.some(({ lines, isCut }) => isCut || lines.some(Boolean)))
        scan.gaveNothing(`the ${PLAIN_LOGS[key]} is empty`);
      return tails;
    },
  }),
);

/** The last line of each file that passes the test. */
export function findLines(tails: Tail[], summary: string, test: (line: string) => boolean): Evidence[] {
  return tails.flatMap(({ lines, cite }) => {
    const index = lines.findLastIndex(test);
    return index < 0 ? [] : [cite(summary, index)];
  });
}
