/** Opens files as another account, in a child process that gives up its rights first. Nothing is read. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';

const DEADLINE_MS = 10_000;
const run = promisify(execFile);

/** Who the kernel takes a process for when it opens a file. */
export interface Identity {
  uid: number;
  gid: number;
  groups: number[];
}

// It enters the root while it still may. access() would ask about the real uid, so each file is really opened.
const OPENER = `
const { openSync, closeSync, constants } = require('node:fs');
const { identity, root, paths } = JSON.parse(process.argv[1]);
process.chdir(root);
if (identity) {
  process.setgroups(identity.groups);
  process.setgid(identity.gid);
  process.setuid(identity.uid);
}
const outcomes = paths.map((path) => {
  try {
    closeSync(openSync('.' + path, constants.O_RDONLY | constants.O_NONBLOCK));
    return 'opened';
  } catch (error) {
    return error.code;
  }
});
process.stdout.write(JSON.stringify(outcomes));
`;

function ownIdentity(): Identity | undefined {
  const [uid, gid] = [process.geteuid?.(), process.getegid?.()];
  return uid === undefined || gid === undefined ? undefined : { uid, gid, groups: process.getgroups?.() ?? [] };
}

function groupsOf({ gid, groups }: Identity): string {
  return [...new Set([gid, ...groups])].sort((a, b) => a - b).join();
}

/** Undefined for a name that this machine does not know. A bare uid needs no entry. */
export async function identityOf(account: string): Promise<Identity | undefined> {
  const ask = async (flag: string): Promise<number[]> =>
    (await run('id', [flag, '--', account], { timeout: DEADLINE_MS })).stdout.trim().split(' ').map(Number);
  const [[uid = Number(account)] = [], [gid = uid] = [], groups = []] = await Promise.all(
    ['-u', '-g', '-G'].map(ask),
  ).catch((error: unknown) => rethrowIfOutOfDescriptors(error) ?? []);
  if (!Number.isInteger(uid) || uid < 0) return undefined;
  const own = ownIdentity();
  return own?.uid === uid ? own : { uid, gid, groups };
}

/** For each path below `root`: `opened` or the error code. Undefined if we cannot act as that identity. */
export async function openAs(identity: Identity, root: string, paths: string[]): Promise<string[] | undefined> {
  const own = ownIdentity();
  const isOurs = own?.uid === identity.uid && groupsOf(own) === groupsOf(identity);
  if (!isOurs && own?.uid !== 0) return undefined;
  const order = JSON.stringify({ identity: isOurs ? undefined : identity, root, paths });
  return run(process.execPath, ['-e', OPENER, order], { env: {}, timeout: DEADLINE_MS }).then(
    ({ stdout }) => JSON.parse(stdout) as string[],
    rethrowIfOutOfDescriptors,
  );
}
