/** What a path of the host gives away. Paths may come from another machine, so they are compared as text. */
import { posix } from 'node:path';

export const HOST_ROOT = "the host's root";

export const RUNTIME_SOCKET = "the container runtime's socket";

const ROOT = /^(?:\/|[a-z]:\/?)$/i;
const HOME = /^(?:~[\w-]*|\/root|(?:\/var)?\/home(?:\/[^/]+)?|(?:[a-z]:|(?:\/mnt)?\/[a-z])?\/Users(?:\/[^/]+)?)$/i;

const SOCKET_NAME =
  /(?:^|\/)(?:docker|dockershim|cri-dockerd|containerd|crio|podman|buildkitd)(?:\.raw)?\.sock(?:\.raw|\.ttrpc)?$|docker_engine$/;
/** Whoever has one of these folders, or one above it, has the socket. In the spelling of `generalized`. */
const SOCKET_FOLDERS = [
  '/run/docker',
  '/run/containerd',
  '/run/crio',
  '/run/podman',
  '/run/buildkit',
  '/run/k0s',
  '/run/k3s/containerd',
  '/run/user/UID/podman',
  '~/.docker/run',
  '~/.docker/desktop',
  '~/.colima/default',
  '~/.orbstack/run',
];

const DISK_OR_MEMORY =
  /^\/dev(?:$|\/(?:(?:[shv]|xv)d[a-z]+\d*$|(?:nvme|mmcblk|md|dm-|loop)\d|(?:mapper|disk|block)(?:\/|$)|(?:root|k?mem|port)$))/;

/** Folders that many services share. One folder inside them may well be the server's own. */
const SHARED_FOLDERS = new Set(
  '/etc /etc/letsencrypt /etc/pki /etc/ssl /host_mnt /media /mnt /mnt/c /opt /srv /tmp /usr /usr/local /var/backups /var/cache /var/lib /var/log /var/spool /var/tmp /var/www /Volumes ~/.config ~/.local ~/.local/share ~/Library'.split(
    ' ',
  ),
);
/** The host's own workings and credentials, with all that lies below. */
const HOST_FOLDERS = [
  ...'/bin /boot /dev /lib /lib64 /proc /sbin /sys /usr/bin /usr/lib /usr/local/bin /usr/sbin'.split(' '),
  ...'/etc/cron.d /etc/crontab /etc/kubernetes /etc/rancher /etc/shadow /etc/ssh /etc/ssl/private'.split(' '),
  ...'/etc/sudoers /etc/sudoers.d /etc/systemd /run/dbus /run/libvirt /run/secrets /run/systemd'.split(' '),
  ...'/var/lib/containerd /var/lib/containers /var/lib/docker /var/lib/etcd /var/lib/kubelet'.split(' '),
  ...'/var/lib/incus /var/lib/lxd /var/lib/rancher /var/log/containers /var/log/pods /var/snap /var/spool/cron'.split(
    ' ',
  ),
  ...'/run/host-services /run/user /tmp/.X11-unix'.split(' '),
  ...'~/.aws ~/.azure ~/.config/gcloud ~/.docker ~/.gnupg ~/.kube ~/.ssh'.split(' '),
];

/** What any program needs in order to run, and which holds nobody's data. Mounted read-only, it is no grant. */
const SYSTEM_PATHS =
  /^(?:\/usr(?:\/local)?$|(?:\/usr(?:\/local)?)?\/(?:s?bin|lib(?:32|64|exec)?|share|include)(?:\/|$)|\/etc\/(?:localtime|timezone|resolv\.conf|hosts|ssl\/certs)$|\/dev\/(?:null|zero|full|u?random|tty)$)/;

function normalized(path: string): string {
  return posix.normalize(path.replaceAll('\\', '/')).replace(/(?<=.)\/$/, '');
}

/** Writes `$HOME`, and the clients' variables for it, as `~`. */
export function withHomeAsTilde(path: string): string {
  return path.replace(/^\$(?:HOME\b|\{(?:HOME|userHome|env:HOME)\})/, '~');
}

export function isWithin(inner: string, outer: string): boolean {
  const [path, folder] = [normalized(inner), normalized(outer)];
  return path === folder || (folder === '/' ? !path.startsWith('..') : path.startsWith(`${folder}/`));
}

/** One spelling for every account's home and runtime folder, and for the links /var/run and those of macOS. */
function generalized(path: string): string {
  return normalized(path)
    .replace(/^\/private(?=\/(?:etc|tmp|var)(?:\/|$))/, '')
    .replace(/^\/var\/run(?=\/|$)/, '/run')
    .replace(/^\/run\/user\/\d+/, '/run/user/UID')
    .replace(/^(?:~[\w-]*|\/root|\/(?:home|Users)\/[^/]+)(?=\/)/, '~');
}

export function isRuntimeSocket(path: string): boolean {
  return SOCKET_NAME.test(path);
}

function holdsRuntimeSocket(written: string): boolean {
  const path = generalized(written);
  return isRuntimeSocket(path) || path === '/var' || SOCKET_FOLDERS.some((folder) => isWithin(folder, path));
}

/** Set for a path that no server should be given. */
export function exposureOf(path: string): string | undefined {
  if (ROOT.test(normalized(path))) return HOST_ROOT;
  if (HOME.test(normalized(path))) return 'a whole home directory';
  return holdsRuntimeSocket(path) ? RUNTIME_SOCKET : undefined;
}

/** Set for a path through which a server can act as the host itself. */
export function controlOf(path: string): string | undefined {
  const exposure = exposureOf(path);
  if (exposure === HOST_ROOT || exposure === RUNTIME_SOCKET) return exposure;
  return DISK_OR_MEMORY.test(normalized(path)) ? "the host's disks or memory" : undefined;
}

/** It is no working directory, unless someone approves it as one. A socket leads to whatever its service can reach. */
export function isBroad(written: string): boolean {
  const path = generalized(written);
  if (SHARED_FOLDERS.has(path) || /\.sock(?:et)?$/.test(path)) return true;
  return [...HOST_FOLDERS, ...SOCKET_FOLDERS].some((folder) => isWithin(path, folder));
}

export function isSystemPath(path: string): boolean {
  return SYSTEM_PATHS.test(normalized(path));
}
