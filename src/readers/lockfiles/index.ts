/** Where the lockfiles of a folder say that dependencies are downloaded. */
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { rethrowIfOutOfDescriptors, UsageError } from '../../model/errors.ts';
import type { Evidence } from '../../model/report.ts';
import { inFile } from '../../model/verdict.ts';
import { type TextFile, tidyPath } from '../files.ts';
import { isFile, readIfThere } from '../folders.ts';
import type { Dependency } from './model.ts';
import { readBunLock, readNpmLock, readPnpmLock, readYarnLock } from './node.ts';
import { readPipenvLock, readRequirements, readTomlLock } from './python.ts';
import { readSbom } from './sbom.ts';

const MAX_LOCKFILE_MIB = 32;

/**
 * What becomes of a URL on the public registry when a mirror is configured. npm has a setting for it. Under the
 * other installers it depends on the tool and its options. A bill of materials only says where a package was published.
 */
export type PublicUrls = 'as-npm-is-set' | 'perhaps-used' | 'used' | 'unused';

interface Format {
  name: RegExp;
  publicUrls: PublicUrls;
  /** Undefined if the file is not in this format after all. */
  read(file: TextFile, besideIt: string[]): Dependency[] | undefined | Promise<Dependency[] | undefined>;
}

const FORMATS: Format[] = [
  { name: /^(?:package-lock|npm-shrinkwrap)\.json$/, publicUrls: 'as-npm-is-set', read: readNpmLock },
  { name: /^yarn\.lock$/, publicUrls: 'perhaps-used', read: readYarnLock },
  { name: /^pnpm-lock\.yaml$/, publicUrls: 'perhaps-used', read: readPnpmLock },
  { name: /^bun\.lock$/, publicUrls: 'perhaps-used', read: readBunLock },
  { name: /^(?:uv|poetry|pdm)\.lock$|^pylock(?:\.[^.]+)?\.toml$/, publicUrls: 'perhaps-used', read: readTomlLock },
  { name: /^Pipfile\.lock$/, publicUrls: 'perhaps-used', read: readPipenvLock },
  { name: /^requirements[\w.-]*\.(?:txt|lock)$|^constraints\.txt$/, publicUrls: 'used', read: readRequirements },
  { name: /^s?bom\.json$|\.(?:spdx|cdx)\.json$/, publicUrls: 'unused', read: readSbom },
  // The lockfile of any other tool. A hidden file, or one such as server.lock, only keeps two processes apart.
  {
    name: /^(?:Cargo|Gemfile|composer|deno|pixi|flake|mix|pubspec)\.lock$|^[^.].*[.-]lock(?:b|file|\.json|\.ya?ml)$/,
    publicUrls: 'used',
    read: () => undefined,
  },
];

export interface Download {
  host: string;
  isRepository?: boolean;
  evidence: Evidence;
}

export interface Lockfile {
  publicUrls: PublicUrls;
  /** The first one from each host. */
  downloads: Download[];
  /** The file, or its first entry whose source is not understood. */
  unread?: Evidence;
  evidence: Evidence;
}

async function dependenciesIn(path: string, format: Format, besideIt: string[]): Promise<Dependency[] | string> {
  const file = await readIfThere(path, MAX_LOCKFILE_MIB);
  if (!file) return `is no text file of at most ${MAX_LOCKFILE_MIB} MiB`;
  try {
    return (await format.read(file, besideIt)) ?? 'is in a format that the scanner does not read';
  } catch (error) {
    if (error instanceof UsageError) return 'is damaged';
    throw error;
  }
}

function summarize(path: string, { publicUrls }: Format, dependencies: Dependency[] | string): Lockfile {
  const lockfile = { publicUrls, evidence: inFile(path, undefined, 'a lockfile') };
  if (typeof dependencies === 'string')
    return { ...lockfile, downloads: [], unread: inFile(path, undefined, dependencies) };
  const downloads = new Map<string, Download>();
  for (const dependency of dependencies) {
    for (const source of dependency.sources.filter((item) => typeof item === 'object')) {
      const key = `${source.host} ${source.isRepository}`;
      if (downloads.has(key)) continue;
      downloads.set(key, { ...source, evidence: inFile(path, dependency.line(), `downloads from ${source.host}`) });
    }
  }
  const unknown = dependencies.find(({ sources }) => sources.includes('unread'));
  const unread = unknown && inFile(path, unknown.line(), 'names a source that the scanner does not understand');
  return { ...lockfile, downloads: [...downloads.values()], unread };
}

export async function readLockfilesIn(folder: string): Promise<Lockfile[]> {
  const formatOf = (name: string): Format | undefined => FORMATS.find((format) => format.name.test(name));
  const names = ((await readdir(folder).catch(rethrowIfOutOfDescriptors)) ?? []).filter(formatOf).sort();
  const lockfiles: Lockfile[] = [];
  for (const name of names) {
    const [path, format] = [tidyPath(join(folder, name)), formatOf(name)];
    if (format && (await isFile(path)))
      lockfiles.push(summarize(path, format, await dependenciesIn(path, format, names)));
  }
  return lockfiles;
}
