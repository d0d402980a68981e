import { posix } from 'node:path';
import { isSystemPath, isWithin } from '../confinement/host-paths.ts';
import type { Confinement, Fact } from '../confinement/model.ts';
import { linkAt, notShown, rowsOf, seenAt, textAt, unreadable } from './proc-file.ts';

const KERNEL_FILE_SYSTEMS =
  /^(?:proc|sysfs|devtmpfs|devpts|cgroup2?|mqueue|securityfs|debugfs|tracefs|bpf|pstore|configfs|fusectl|hugetlbfs|binfmt_misc|selinuxfs|efivarfs|autofs|nsfs|ramfs)$/;
const KERNEL_PATHS = /^\/(?:dev|sys|proc)(?:\/|$)/;
const IMAGE_FILE_SYSTEMS = /^(?:overlay|fuse\.fuse-overlayfs|tmpfs|squashfs|erofs)$/;
/** What a container runtime or systemd sets up for a workload: its volumes, secrets, state and private /tmp. */
const RUNTIME_PATHS = [
  /\/docker\/(?:volumes\/[^/]+\/_data|containers\/[\da-f]{64}\/)/,
  /\/containers\/(?:storage\/)?(?:volumes|overlay-containers)\/./,
  /\/io\.containerd\.[\w.]+\/.|\/kubelet\/pods\/./,
  /\/systemd-private-|^\/run\/(?:systemd\/(?:inaccessible|propagate)|credentials)\//,
];

interface Mount {
  device: string;
  /** The folder of the device that is mounted. */
  root: string;
  at: string;
  options: string[];
  type: string;
  deviceOptions: string;
}

export interface Files extends Pick<Confinement, 'readOnlyRoot' | 'fileView' | 'mounts'> {
  /** Its root is mounted `noexec`. */
  forbidsPrograms: boolean;
  /** Where it finds folders of this machine. */
  mountPoints: { hostPath: string; at: string }[];
}

function parseMounts(text: string): Mount[] {
  const unescaped = (path: string): string =>
    path.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)));
  const mounts = rowsOf(text).map((row) => {
    const [, , device = '', root = '', at = '', options = ''] = row;
    const [type = '', , deviceOptions = ''] = row.slice(row.indexOf('-', 6) + 1);
    return { device, root: unescaped(root), at: unescaped(at), options: options.split(','), type, deviceOptions };
  });
  // A later mount covers an earlier one at the same place.
  return [...new Map(mounts.map((mount) => [mount.at, mount])).values()];
}

/** Compares the process's mounts with ours, to tell which of this machine's files it sees. */
export async function filesOf(pid: number): Promise<Files> {
  const path = `/proc/${pid}/mountinfo`;
  const [text, ourText] = await Promise.all([textAt(path), textAt('/proc/self/mountinfo')]);
  if (text === undefined || ourText === undefined) {
    const unknown = unreadable(path);
    return { readOnlyRoot: unknown, fileView: unknown, mounts: [unknown], forbidsPrograms: false, mountPoints: [] };
  }
  const [theirs, ours] = [parseMounts(text), parseMounts(ourText)];
  const root = theirs.find(({ at }) => at === '/');
  const ourRoot = ours.find(({ at }) => at === '/');
  const readOnlyRoot = root
    ? seenAt(isReadOnly(root), `/ is mounted ${isReadOnly(root) ? 'read-only' : 'writable'}`)
    : notShown('its root is a folder, whose mount is not shown');
  const sharesOurRoot = root !== undefined && ourRoot !== undefined && isSame(root, ourRoot);
  const grants = theirs
    .filter((mount) => !KERNEL_FILE_SYSTEMS.test(mount.type) && (mount !== root || !sharesOurRoot))
    // With our root in view, a mount adds something only if it is writable or was put there for this process.
    .filter(
      (mount) => !sharesOurRoot || !isReadOnly(mount) || !ours.some((our) => our.at === mount.at && isSame(our, mount)),
    )
    .flatMap((mount) => grantOf(mount, ours, sharesOurRoot));
  const mountPoints = theirs.flatMap((mount) => {
    const hostPath = hostPathOf(mount, ours);
    return hostPath === undefined ? [] : [{ hostPath, at: mount.at }];
  });
  const common = { readOnlyRoot, mountPoints, forbidsPrograms: root?.options.includes('noexec') ?? false };
  const unknown = (fileView: Fact<never>): Files => ({ ...common, fileView, mounts: [fileView] });
  const isOverlayOfRoot = /\blowerdir=(?:[^,]*:)?\/(?:[,:]|$)/.test(root?.deviceOptions ?? '');
  if (root && hostPathOf(root, ours) === undefined && !IMAGE_FILE_SYSTEMS.test(root.type)) {
    return unknown(notShown("its root is a disk that the scanner cannot see, which may be the host's"));
  }
  if (!sharesOurRoot && !isOverlayOfRoot) {
    return { ...common, fileView: seenAt('own', 'it has a root of its own'), mounts: grants };
  }
  if (ourRoot?.type === 'overlay' && (await linkAt(`/proc/${pid}/root`)) === '/') {
    return unknown(notShown("it shares the scanner's container, so the host's files cannot be told apart"));
  }
  const covers = theirs.filter(
    ({ at, type, device }) => type === 'tmpfs' && !ours.some((our) => our.at === at && our.device === device),
  );
  const hidesHomes = ['/home', '/root'].every((home) => covers.some(({ at }) => at === home));
  return hidesHomes && readOnlyRoot.value
    ? { ...common, fileView: seenAt('masked', "it can read the host's files, except for the homes"), mounts: grants }
    : { ...common, fileView: seenAt('host', "it has the host's root in view"), mounts: [] };
}

function isReadOnly({ options, deviceOptions }: Mount): boolean {
  return options.includes('ro') || deviceOptions.split(',').includes('ro');
}

function isSame(one: Mount, other: Mount): boolean {
  return one.device === other.device && one.root === other.root;
}

function hostPathOf(mount: Mount, ours: Mount[]): string | undefined {
  const [origin] = ours
    .filter(({ device, root }) => device === mount.device && isWithin(mount.root, root))
    .sort((a, b) => a.root.length - b.root.length);
  return origin && posix.join(origin.at, posix.relative(origin.root, mount.root));
}

function grantOf(mount: Mount, ours: Mount[], sharesOurRoot: boolean): Fact<string>[] {
  const path = hostPathOf(mount, ours);
  if (path === undefined) {
    // A part of a tmpfs may be the host's /run, unless it only masks a file of the kernel.
    const isPrivate =
      mount.at === '/' || (mount.type === 'tmpfs' && (mount.root === '/' || KERNEL_PATHS.test(mount.at)));
    return isPrivate ? [] : [notShown(`what is mounted at ${mount.at} is not in the scanner's view`)];
  }
  const isSystems = (sharesOurRoot && KERNEL_PATHS.test(path)) || (isReadOnly(mount) && isSystemPath(path));
  // Its root folder is its own, unless that is a place like /home.
  const isOwnRoot = mount.at === '/' && path.split('/').length > 2;
  if (isSystems || isOwnRoot || RUNTIME_PATHS.some((pattern) => pattern.test(path))) return [];
  return [seenAt(path, `it mounts the host's ${path}`)];
}
