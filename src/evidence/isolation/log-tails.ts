import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { halt, INPUT, inFile, source, sourcePerKey, undecided } from '../../check.ts';
import type { Evidence } from '../../report/model.ts';
import { cannotRead, MAX_FILE_MIB, tidyPath } from '../../settings/files.ts';
import { UsageError } from '../../usage-error.ts';

export const PLAIN_LOGS = { kernelAudit: 'kernel audit file', egressLog: 'egress log' } as const;

/** The end of a log in any line format. Its lines are other people's: match them, and never show them. */
export interface Tail {
  lines: string[];
  /** Without an index, the file as a whole. */
  cite(this: void, summary: string, index?: number): Evidence;
}

export async function sizeOfLog(path: string, role: string): Promise<number> {
  const file = await stat(path).catch((error: unknown) => Promise.reject(cannotRead(path, role, error)));
  if (!file.isFile()) throw UsageError.at(path, undefined, `the ${role} must be a regular file.`);
  return file.size;
}

async function tailOf(path: string, role: string): Promise<Tail> {
  const start = Math.max(0, (await sizeOfLog(path, role)) - MAX_FILE_MIB * 2 ** 20);
  const content = await text(createReadStream(path, { start })).catch((error: unknown) =>
    Promise.reject(cannotRead(path, role, error)),
  );
  return {
    lines: content.split('\n').map((line) => line.trim()),
    cite: (summary, index) =>
      inFile(tidyPath(path), start === 0 && index !== undefined ? index + 1 : undefined, summary),
  };
}

export const tailsOf = sourcePerKey((key: keyof typeof PLAIN_LOGS) =>
  source({
    phase: 'after',
    collect(_, { target }): Promise<Tail[]> {
      const paths = target.settings[key] ?? [];
      if (paths.length === 0)
        halt(undecided(`No ${PLAIN_LOGS[key]} was given.`, `${INPUT.setting(key)}, or ${INPUT.attestation}`));
      return Promise.all(paths.map((path) => tailOf(path, PLAIN_LOGS[key])));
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
