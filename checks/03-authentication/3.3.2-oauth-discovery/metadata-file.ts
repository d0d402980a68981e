/** Who can change the file behind the protected-resource metadata. */

import { realpath, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import {
  cannotRead,
  defineKeys,
  fail,
  halt,
  INPUT,
  inFile,
  judgeEach,
  operator,
  pass,
  source,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

export const keys = defineKeys({
  probe: {
    metadataFile: ({ keys, path, wholeNumber }) =>
      keys({ path, owner: wholeNumber.describe('The user id of the deploy identity.') }).describe(
        'The file from which the protected-resource metadata is served or built.',
      ),
  },
});

const [OTHERS_WRITE, GROUP_WRITE, STICKY] = [0o002, 0o020, 0o1000];

interface Place {
  path: string;
  uid: number;
  gid: number;
  mode: number;
  isFolder: boolean;
}

/** The file and its folder; for a link, also the folder that holds the link. */
export const metadataPlaces = source({
  needs: { file: operator.probeInput(keys.probe.metadataFile) },
  async collect({ file: { path, owner } }): Promise<{ owner: number; places: Place[] }> {
    if (process.platform === 'win32') halt(undecided('Windows permissions are not read.', INPUT.attestation));
    try {
      const real = await realpath(path);
      const places = [...new Set([real, dirname(real), dirname(path)])].map(async (place) => {
        const stats = await stat(place);
        return { path: place, uid: stats.uid, gid: stats.gid, mode: stats.mode, isFolder: stats.isDirectory() };
      });
      return { owner, places: await Promise.all(places) };
    } catch (error) {
      throw cannotRead(path, 'file of probe.metadataFile', error);
    }
  },
});

export function judgeWriteAccess(places: Place[], owner: number): Verdict {
  return judgeEach(places, ({ path, uid, gid, mode, isFolder }) => {
    const evidence = inFile(path, undefined, `user ${uid}, group ${gid}, mode ${(mode & 0o7777).toString(8)}`);
    // In a sticky folder, others can add files but cannot replace this one.
    const writers = isFolder && mode & STICKY ? 0 : mode;
    if (uid !== owner && uid !== 0)
      return fail(`${path} belongs to user ${uid}, not to the deploy identity.`, evidence);
    if (writers & OTHERS_WRITE) return fail(`Anyone can write to ${path}.`, evidence);
    // Group 0 is no exception: container platforms put the running user in it.
    if (writers & GROUP_WRITE) {
      return undecided(`Group ${gid} can write to ${path}; its members are not known.`, INPUT.attestation, evidence);
    }
    return pass('Only the deploy identity and root can write to the file and its folder.', evidence);
  });
}
