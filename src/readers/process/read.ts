import { readdir } from 'node:fs/promises';
import { listSome } from '../../model/words.ts';
import {
  CAPABILITIES,
  type Confinement,
  type Fact,
  isUnconfinedType,
  unknownConfinement,
} from '../confinement/model.ts';
import { startsContainers } from '../manifests/command-line.ts';
import { type Files, filesOf } from './mounts.ts';
import { egressOf, type Listener, listenersOf, resolversOf } from './network.ts';
import type { Identity } from './open-as.ts';
import { linkAt, notShown, rowsOf, seenAt, textAt, unreadable } from './proc-file.ts';

/** Of a `docker` or `podman` command only the command lines are known, since the server is elsewhere. */
export interface RunningProcess extends Confinement, Pick<Files, 'mountPoints'> {
  pid: number;
  identity: Identity;
  /** It holds a capability that overrides file modes. */
  overridesModes: boolean;
  /** Of the process, its descendants and the launchers above it. They may hold secrets; their evidence never does. */
  commandLines: Fact<string[]>[];
  /** As the process was started. Report names, never values. */
  environment: Fact<Map<string, string>>;
  /** Of the process and its descendants. */
  listeners: Fact<Listener[]>;
  /** The kinds of namespace in which it differs from the scanner, such as `mnt` and `net`. */
  namespaces: Fact<string[]>;
}

type Status = Map<string, string[]>;

/** The facts, or why there are none, as the end of a sentence. */
export async function readProcess(pid: number): Promise<RunningProcess | string> {
  const text = await textAt(`/proc/${pid}/status`);
  if (text === undefined) return 'has ended, or is hidden from this account';
  const status: Status = new Map(rowsOf(text).map(([key = '', ...values]) => [key.replace(':', ''), values]));
  if (/^[ZX]$/.test(status.get('State')?.[0] ?? '')) return 'has ended';
  const label = `Process ${pid}`;
  const tree = await treeOf(pid);
  const commandLines = [...(await Promise.all(tree.map(commandLineOf))), ...(await wrappersAbove(pid))];
  const overridesModes = capabilitiesIn(status, 'CapEff')?.some((name) => name.startsWith('DAC_')) ?? false;
  const known = { pid, commandLines, identity: identityIn(status), overridesModes };
  if (startsContainers(commandLines[0]?.value ?? [])) {
    const unknown = notShown('it only starts a container; name the process inside that');
    const nothing = { environment: unknown, listeners: unknown, namespaces: unknown, mountPoints: [] };
    return { ...unknownConfinement(label, unknown), ...known, ...nothing };
  }

  const { forbidsPrograms, ...files } = await filesOf(pid);
  const hardening = hardeningIn(status);
  const mandatoryAccess = await mandatoryAccessOf(pid);
  const isUnfiltered = hardening.seccomp.value === 'off' && mandatoryAccess.value === false && !forbidsPrograms;
  return {
    ...known,
    ...files,
    ...hardening,
    label,
    mandatoryAccess,
    account: await accountOf(pid, status),
    programs: isUnfiltered
      ? seenAt('any', 'nothing keeps it from starting programs')
      : notShown('/proc does not show which programs its filters allow'),
    ...(await egressOf(pid)),
    resolvers: await resolversOf(pid),
    environment: await environmentOf(pid),
    listeners: await listenersOf(tree),
    namespaces: await namespacesOf(pid),
  };
}

/** The process and its living descendants. Not every kernel lists children, so each process is asked for its parent. */
async function treeOf(pid: number): Promise<number[]> {
  const children = new Map<number, number[]>();
  for (const name of (await readdir('/proc')).filter((entry) => /^\d+$/.test(entry))) {
    const stat = (await textAt(`/proc/${name}/stat`)) ?? '';
    const [state, parent] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (state !== 'Z') children.set(Number(parent), [...(children.get(Number(parent)) ?? []), Number(name)]);
  }
  const tree = new Set([pid]);
  for (const member of tree) for (const child of children.get(member) ?? []) if (child !== process.pid) tree.add(child);
  return [...tree];
}

/** Stops at the first parent that is no launcher: the host application's own arguments are not the server's. */
async function wrappersAbove(pid: number): Promise<Fact<string[]>[]> {
  const parent = Number(/^PPid:\s*(\d+)/m.exec((await textAt(`/proc/${pid}/status`)) ?? '')?.[1] ?? 0);
  const name = parent > 1 ? await textAt(`/proc/${parent}/comm`) : undefined;
  if (!/^(?:sh|dash|bash|npm|npx|pnpm|yarn|bunx|uvx?|pipx|sudo|tini|dumb-init|bwrap|firejail)\s/.test(name ?? ''))
    return [];
  return [await commandLineOf(parent), ...(await wrappersAbove(parent))];
}

async function commandLineOf(pid: number): Promise<Fact<string[]>> {
  const path = `/proc/${pid}/cmdline`;
  const text = await textAt(path);
  return text ? seenAt(text.replace(/\0+$/, '').split('\0'), `the command line of process ${pid}`) : unreadable(path);
}

async function environmentOf(pid: number): Promise<Fact<Map<string, string>>> {
  const path = `/proc/${pid}/environ`;
  const text = await textAt(path);
  if (text === undefined) return unreadable(path);
  const pairs = [...text.matchAll(/([^\0=]+)=([^\0]*)/g)].map(([, name = '', value = '']) => [name, value] as const);
  return seenAt(new Map(pairs), `the environment of process ${pid}`);
}

function capabilitiesIn(status: Status, set: string): string[] | undefined {
  const mask = status.get(set)?.[0];
  const bits = mask === undefined ? undefined : BigInt(`0x${mask}`).toString(2).split('').reverse();
  return bits?.flatMap((bit, index) => (bit === '1' ? [CAPABILITIES[index] ?? `${index}`] : []));
}

function identityIn(status: Status): Identity {
  const ids = (key: string): number[] => status.get(key)?.map(Number) ?? [];
  // The last of the four ids is the one for file access.
  return { uid: Number(ids('Uid')[3]), gid: Number(ids('Gid')[3]), groups: ids('Groups') };
}

function hardeningIn(status: Status): Pick<Confinement, 'capabilities' | 'noNewPrivileges' | 'seccomp'> {
  // The effective set is empty for most accounts but root; the bounding set is what the process could gain.
  const bounding = capabilitiesIn(status, 'CapBnd');
  const held = bounding && [...new Set([...bounding, ...(capabilitiesIn(status, 'CapPrm') ?? [])])];
  const [noNewPrivs] = status.get('NoNewPrivs') ?? [];
  const [seccomp = '0'] = status.get('Seccomp') ?? [];
  return {
    capabilities: seenAt(held, held ? `it can hold ${listSome(held, 3) || 'no capability'}` : 'CapBnd is not shown'),
    noNewPrivileges: noNewPrivs
      ? seenAt(noNewPrivs === '1', `NoNewPrivs is ${noNewPrivs}`)
      : notShown('NoNewPrivs is not shown'),
    seccomp: seccomp === '0' ? seenAt('off', 'it has no seccomp filter') : seenAt('custom', 'it has a seccomp filter'),
  };
}

async function accountOf(pid: number, status: Status): Promise<Confinement['account']> {
  const uids = status.get('Uid')?.map(Number) ?? [];
  // Real, effective, saved: a process that keeps 0 in any of them can take it back.
  const uid = uids.includes(0) ? 0 : uids[1];
  const [map = '', ourMap, accounts = ''] = await Promise.all(
    [`/proc/${pid}/uid_map`, '/proc/self/uid_map', '/etc/passwd'].map(textAt),
  );
  const entries = accounts.split('\n').map((line) => line.split(':'));
  const name = entries.find((fields) => fields[2] === `${uid}`)?.[0];
  const isRootInside =
    map !== ourMap && rowsOf(map).some(([inside, outside]) => inside === '0' && outside === `${uid}`);
  const named = name ? ` (${name})` : '';
  const summary = `it runs as uid ${uid}${isRootInside && uid !== 0 ? ', which is root in its user namespace' : named}`;
  return seenAt({ uid, name, isRoot: uid === 0 || isRootInside }, summary);
}

async function mandatoryAccessOf(pid: number): Promise<Fact<boolean>> {
  const labels = await Promise.all([`/proc/${pid}/attr/apparmor/current`, `/proc/${pid}/attr/current`].map(textAt));
  const label = labels.find(Boolean)?.replace(/[\0\n]+$/, '');
  if (label !== undefined) return judgeLabel(label, (await textAt('/sys/fs/selinux/enforce'))?.trim());
  const isSupported = (await textAt('/proc/self/attr/current')) !== undefined;
  return isSupported
    ? unreadable(`/proc/${pid}/attr/current`)
    : seenAt(false, 'neither AppArmor nor SELinux is active');
}

/** `enforce` is SELinux's global switch, where it can be read. */
export function judgeLabel(label: string, enforce: string | undefined): Fact<boolean> {
  const mode = /\((\w+)\)$/.exec(label)?.[1];
  const type = mode === undefined ? label.split(':')[2] : undefined;
  const summary = `its security label is ${label}`;
  if (type === undefined) {
    const isKnown = mode !== undefined || ['unconfined', 'kernel', '_'].includes(label);
    return seenAt(isKnown ? mode === 'enforce' || mode === 'kill' : undefined, summary);
  }
  if (isUnconfinedType(type)) return seenAt(false, summary);
  if (enforce === undefined) return notShown(`${summary}, but whether SELinux enforces is not shown`);
  return seenAt(enforce === '1', `${summary}, and SELinux is ${enforce === '1' ? 'enforcing' : 'permissive'}`);
}

async function namespacesOf(pid: number): Promise<Fact<string[]>> {
  const own: string[] = [];
  for (const kind of ['mnt', 'net', 'pid', 'user']) {
    const [theirs, ours] = await Promise.all([pid, 'self'].map((owner) => linkAt(`/proc/${owner}/ns/${kind}`)));
    if (theirs === undefined && ours !== undefined) return unreadable(`/proc/${pid}/ns`);
    if (theirs !== ours) own.push(kind);
  }
  if (own.length === 0) return seenAt(own, "it shares the scanner's namespaces");
  return seenAt(own, `it has its own namespaces: ${own.join(', ')}`);
}
