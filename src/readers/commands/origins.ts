/** Where the code that a command runs comes from. */
import { variablesIn } from '../../secrets/literals.ts';
import { originBeforeVariablePort, parseWrittenUrl, showPath } from '../urls.ts';
import { type Arguments, type Option, unreadOptions } from './options.ts';
import type { Environment } from './wrappers.ts';

/** How code is fetched. */
export interface Fetching {
  /** The program that fetches it, which decides whose settings count. */
  fetcher?: string;
  /** That program's options, among them the registries and indexes that it names. */
  options?: Option[];
  /** The variables that it starts with. */
  env?: Environment;
  /** It also starts with those of a file that was not read. */
  hasUnreadEnv?: boolean;
  /** No config of the host holds for it. */
  isInContainer?: boolean;
}

export interface Package extends Fetching {
  kind: 'package';
  /** `npm`, `pypi`, `oci`, `nuget`, `go`, `jsr`, or `url` for an archive, a script or a repository. */
  channel: string;
  fetcher: string;
  locator: string;
  /** As written: exact, a range or a tag. */
  version?: string;
  /** Hex SHA-256. */
  digest?: string;
  options: Option[];
  /** It is installed, and nothing shows that it is the server. */
  mayBeLibrary?: boolean;
  /** It is downloaded and run as it comes. */
  isScript?: boolean;
  /** The same line checks a hash, which may be of this. */
  isHashChecked?: boolean;
}

export interface Hidden extends Fetching {
  kind: 'hidden';
  why: string;
  /** What it runs is already there, at `path` if that is known. An image covers it. */
  isOnDisk?: boolean;
  path?: string;
  /** It stands where a server's URL does. */
  mayBeRemote?: boolean;
  /** The scheme and the host of that URL, if only its port is open. */
  portless?: string;
  /** It installs packages of the operating system. */
  isOfSystem?: boolean;
  /** It is one of these, and an unknown option leaves open which. Show none: one may be that option's password. */
  candidates?: Origin[];
}

export type Origin =
  | Package
  | ({ kind: 'local'; path: string } & Fetching)
  /** `route` is the URL's path, without what looks like a key. One gateway serves many servers. */
  | { kind: 'remote'; origin: string; route: string }
  | Hidden;

export function hidden(why: string, more: Omit<Hidden, 'kind' | 'why'> = {}): Hidden {
  return { kind: 'hidden', why, ...more };
}

export function isExactVersion({ channel, version = '' }: Pick<Package, 'channel' | 'version'>): boolean {
  if (channel === 'url') return /^[\da-f]{40}$/.test(version);
  // To npm, "1.2" is a range; to pip, it is one release.
  const release = channel === 'pypi' ? /^v?\d+(?:[.!+-]?[a-z\d]+)*$/i : /^v?\d+\.\d+\.\d+(?:[.+-][\w.+-]+)?$/;
  return release.test(version) && !/\.x\b/i.test(version);
}

export function remoteAt(url: string): Origin {
  const parsed = parseWrittenUrl(url);
  if (!parsed)
    return hidden('its URL shows no HTTP origin', { mayBeRemote: true, portless: originBeforeVariablePort(url) });
  return { kind: 'remote', origin: parsed.origin, route: showPath(parsed).replace(/\/$/, '') };
}

export function hasVariable(text: string): boolean {
  return /\$[\w{(]|`/.test(text) || variablesIn(text).length > 0;
}

export function unreadIn(program: string, read: Arguments): Origin[] {
  return unreadOptions(program, read).map((why) => hidden(why));
}

/** What a command runs, beside its unknown options. Where one of them may take a word, both readings are kept. */
export function inEachReading(
  program: string,
  read: Arguments,
  originsFor: (operands: string[]) => Origin[],
): Origin[] {
  const origins = originsFor(read.operands);
  const others = read.otherOperands ? originsFor(read.otherOperands) : origins;
  const [first, other] = [origins[0], others[0]];
  if (JSON.stringify(first) === JSON.stringify(other)) return [...origins, ...unreadIn(program, read)];
  const candidates = first && other && [first, other];
  const fetcher = candidates?.map((origin) => (origin.kind === 'remote' ? undefined : origin.fetcher)).find(Boolean);
  return [hidden(unreadOptions(program, read).join('; '), { candidates, fetcher, options: read.options })];
}

const MAX_PACKAGES = 100;

/** What an install brings. With no package named, or with a folder or a list, files say what that is. */
export function installed(program: string, read: Arguments, by: Fetching, named: Origin[], hasList = false): Origin[] {
  const packages = named
    .slice(0, MAX_PACKAGES)
    .flatMap((origin): Origin[] =>
      origin.kind === 'package' ? [{ ...origin, mayBeLibrary: true }] : origin.kind === 'local' ? [] : [origin],
    );
  const isByFiles = hasList || named.length === 0 || named.some(({ kind }) => kind === 'local');
  const more = named.length > MAX_PACKAGES ? [hidden(`${program} installs too many packages`)] : [];
  const listed = isByFiles ? [hidden(`${program} installs what the files of a project name`, by)] : [];
  return [...packages, ...listed, ...more, ...unreadIn(program, read)];
}
