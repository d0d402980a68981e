/** The approved folders, as a config spells them. */
import { posix } from 'node:path';
import { type Attempt, count, judgeSetting, lacks, type operator, types, type Verdict } from '../../../src/check.ts';

type Reach = 'everything' | 'folder';

/** Between the folders of a search path, but not after a scheme or a drive. */
const SEPARATOR = /;|(?<!^file|(?:^|[\s/;])[a-z]):|\s+(?=\/)/i;

/** A bare word may be a folder, a mode or a placeholder, and a mere climb may end anywhere. */
function reachOf(written: string): Reach | undefined {
  const path = written
    .trim()
    .replaceAll('\\', '/')
    .replace(/^file:\/\//i, '')
    .replace(/^\/?[a-z]:/i, '/');
  if (/^[/*]+$/.test(posix.normalize(path))) return 'everything';
  return /^(?:~|\.{1,2})?\/|^[.~]$/.test(path) && !/^(?:\.\.\/?)+$/.test(posix.normalize(path)) ? 'folder' : undefined;
}

export const folder: types.SettingType<Reach> = {
  kind: 'folder',
  read(value) {
    const reaches = types.readAs(types.text, value)?.split(SEPARATOR).map(reachOf) ?? [undefined];
    if (reaches.includes('everything')) return 'everything';
    return reaches.includes(undefined) ? undefined : 'folder';
  },
};

export function judgeRoots(roots: Attempt<operator.Setting<(Reach | undefined)[]>>): Verdict {
  if (roots.value?.value?.length === 0) return lacks('No approved folder is set.', roots.value);
  return judgeSetting(roots, {
    isGood: (reaches) => !reaches.includes('everything'),
    ifGood: ({ value = [] }) => `The config approves ${count(value.length, 'folder')}.`,
    ifBad: ({ shown }) => `An approved folder is the whole file system: ${shown}.`,
  });
}
