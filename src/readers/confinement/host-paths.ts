/** What a path of the host gives away. Paths may come from another machine, so they are compared as text. */
import { posix } from 'node:path';

export const HOST_ROOT = "the host's root";

const EXPOSURES: [RegExp, string][] = [
  [/^(?:\/|[a-z]:\/?)$/i, HOST_ROOT],
  [/^(?:~[\w-]*|\/root|(?:\/var)?\/home(?:\/[^/]+)?|(?:[a-z]:)?\/Users(?:\/[^/]+)?)$/i, 'a whole home directory'],
  [
    /(?:^|\/)(?:docker|dockershim|containerd|crio|podman)\.sock(?:\.raw)?$|docker_engine$|^(?:\/var)?\/run(?:\/(?:docker|containerd|crio|podman))?$|^\/var$/,
    "the container runtime's socket",
  ],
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

/** Set for a path that no server should be given. */
export function exposureOf(path: string): string | undefined {
  return EXPOSURES.find(([pattern]) => pattern.test(normalized(path)))?.[1];
}

export function isSystemPath(path: string): boolean {
  return SYSTEM_PATHS.test(normalized(path));
}
