/** What the artifacts on disk hash to, and the approved records that cover each local server and each install. */
import { readdir } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { optional, type Scan, source, sourcePerKey } from '../../define/source.ts';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { inFile, undecided, type Verdict } from '../../model/verdict.ts';
import { tidyPath } from '../../readers/files.ts';
import { isInside, leadsOutOf, listFolder, readIfThere, sha256Of } from '../../readers/folders.ts';
import type { Component, Fetched } from './components.ts';
import { type Install, serversDir } from './installs.ts';
import { serversFound } from './inventory.ts';
import { type HashList, type HashRecord, hashList } from './lists.ts';

/** A file of `sha256sum` lines that stands for its whole folder. Paths are relative to that folder. */
export interface Bundle {
  folder: string;
  listed: string[];
  changed: string[];
  /** In the folder, and not in the list. */
  unlisted: string[];
  /** Listed files that cannot be read, and parts of the folder that cannot be listed. */
  unread: string[];
}

export interface Artifact {
  path: string;
  /** Undefined if it cannot be read. */
  sha256?: string;
  bundle?: Bundle;
}

const SUM_LINE = /^([\da-f]{64}) [ *]?(.+)$/i;
/** A virtual environment links to the machine's interpreter, which is no more a part of the server than Node is. */
export const INTERPRETER = /[/\\]bin[/\\]python[\d.]*$/;
export const ARCHIVE = /\.(?:tgz|tar(?:\.\w+)?|zip|whl|nupkg|mcpb|dxt|jar)$/i;
const UNPACKED = /^(?:dist|build|lib|src|bin|server|package|node_modules|\.?venv)$|\.(?:[cm]?js|py)$/;

async function readBundle(path: string, { interrupt }: Scan): Promise<Bundle | undefined> {
  const text = ARCHIVE.test(path) ? undefined : (await readIfThere(path, 32))?.text;
  const lines = text?.split(/\r?\n/).filter((line) => !/^\s*(?:#|$)/.test(line)) ?? [];
  if (lines.length === 0 || !lines.every((line) => SUM_LINE.test(line))) return undefined;
  const folder = dirname(path);
  const { files, links, gaps } = await listFolder(folder);
  const bundle: Bundle = { folder, listed: [], changed: [], unlisted: [], unread: gaps };
  const listed = new Set([path]);
  for (const line of lines) {
    const [, expected = '', name = ''] = SUM_LINE.exec(line) ?? [];
    const file = join(folder, name);
    listed.add(file);
    bundle.listed.push(name);
    const actual = isInside(folder, file) ? await sha256Of(file, interrupt) : undefined;
    if (actual !== expected.toLowerCase()) (actual === undefined ? bundle.unread : bundle.changed).push(name);
  }
  // A link within the folder leads to a file that is judged itself.
  for (const link of links) if (!INTERPRETER.test(link) && (await leadsOutOf(folder, link))) files.push(link);
  bundle.unlisted = files.filter((file) => !listed.has(file)).map((file) => relative(folder, file));
  return bundle;
}

/** Each file is hashed once in a scan. */
const artifactAt = sourcePerKey((path: string) =>
  source({
    async collect(_, scan): Promise<Artifact> {
      const sha256 = await sha256Of(path, scan.interrupt);
      return { path: tidyPath(path), sha256, bundle: sha256 === undefined ? undefined : await readBundle(path, scan) };
    },
  }),
);

export interface Verified extends HashRecord {
  /** Undefined for an image. */
  artifact?: Artifact;
}

export function isImage(item: Component): item is Fetched & { channel: 'oci' } {
  return item.kind === 'package' && item.channel === 'oci';
}

/** In the order of the list: the records of these images, and those in a folder around one of these files. */
function recordsOf(components: Component[], { ofImage, around }: HashList): HashRecord[] {
  const images = components.flatMap((item) => (isImage(item) ? item.locator : []));
  const used = [...ofImage(...images), ...around(components.flatMap(({ place }) => place ?? []))];
  return used.sort((a, b) => Number(a.evidence.line) - Number(b.evidence.line));
}

/** Whether the file is the hashed artifact itself, or a part of the bundle that it lists. */
export function covers({ path, artifact }: Verified, { place }: Component): boolean {
  if (place === undefined) return false;
  const bundle = artifact?.bundle;
  if (path === place || !bundle) return path === place;
  return isInside(bundle.folder, place) && !bundle.unlisted.includes(relative(bundle.folder, place));
}

export type HashedInstall = Install & {
  artifacts?: Artifact[];
  /** Its artifacts are archives, and code lies unpacked beside them. */
  isUnpacked?: boolean;
};

/** Adds the files of this very copy that a record for its identity could stand for. */
async function hashInstall(install: Install, { ofIdentity }: HashList, scan: Scan): Promise<HashedInstall> {
  const folder = resolve(install.folder);
  const paths = ofIdentity(install.identity).flatMap(({ path }) => path ?? []);
  const named = paths.filter((path) => isInside(folder, path));
  // A second copy has no record of its own, so its artifact is found by name.
  const names = (await readdir(folder).catch(rethrowIfOutOfDescriptors)) ?? [];
  const alike = names.filter((name) => ARCHIVE.test(name) || paths.some((path) => basename(path) === name));
  const artifacts: Artifact[] = [];
  for (const path of named.length > 0 ? named : alike.map((name) => join(folder, name)))
    artifacts.push(await scan.get(artifactAt(path)));
  const isUnpacked = artifacts.every(({ path }) => ARCHIVE.test(path)) && names.some((name) => UNPACKED.test(name));
  return { ...install, artifacts, isUnpacked };
}

export interface Hashes extends HashList {
  verified: Verified[];
  installs: HashedInstall[];
  /** What lies in the folders of installed servers, and is neither an install nor on record. */
  strays: Verdict[];
}

function stray(path: string): Verdict {
  const place = inFile(path, undefined, 'neither an install that can be read nor on record');
  return undecided(`Nothing says which server ${basename(path)} is.`, 'a record of its hash', place);
}

/** The approved hashes, beside what is on disk now. An entry of a client config answers only for its own records. */
export const hashes = source({
  needs: { list: hashList, servers: serversFound, folder: optional(serversDir) },
  async collect({ list, servers: { components, installs }, folder }, scan): Promise<Hashes> {
    const ownsFiles = scan.target.clients?.ownsFiles !== false;
    const own = ownsFiles ? list.records : recordsOf(components, list);
    const loose = ownsFiles ? folder?.strays.filter((path) => list.ofPath(resolve(path)).length === 0) : undefined;
    const found: Hashes = { ...list, verified: [], installs: [], strays: loose?.map(stray) ?? [] };
    for (const record of own)
      found.verified.push({ ...record, artifact: record.path ? await scan.get(artifactAt(record.path)) : undefined });
    for (const install of installs) found.installs.push(await hashInstall(install, list, scan));
    return found;
  },
});
