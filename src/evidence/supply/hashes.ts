/** The approved hashes, and what the artifacts on disk hash to. */

import { dirname, join, relative, resolve } from 'node:path';
import { type Scan, source, sourcePerKey } from '../../define/source.ts';
import { indexBy, type Lookup, oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { tidyPath } from '../../readers/files.ts';
import {
  folderKeyOf,
  folderKeysAround,
  isInside,
  leadsOutOf,
  listFolder,
  readIfThere,
  sha256Of,
} from '../../readers/folders.ts';
import { type ListFile, readList } from '../operator/list-files.ts';
import { SHA256 } from './allowlist.ts';

/** `SHA256 IDENTITY PATH`, or `SHA256 IDENTITY oci:IMAGE`. */
export interface HashRecord {
  sha256: string;
  identity: string;
  /** Absolute. */
  path?: string;
  image?: string;
  evidence: Evidence;
}

interface ApprovedHashes {
  records: HashRecord[];
  malformed: Evidence[];
  ofImage: Lookup<HashRecord>;
  ofIdentity: Lookup<HashRecord>;
  /** Those that may bear on these images and paths: their artifact lies in a folder around one of the paths. */
  near(this: void, images: string[], paths: string[]): readonly HashRecord[];
}

const hashesIn = oncePer(({ path: file, lines }: ListFile): ApprovedHashes => {
  const [records, malformed]: [HashRecord[], Evidence[]] = [[], []];
  for (const { text, cite } of lines) {
    const [, written = '', identity = '', place] =
      /^"?([^\s,;"]+)"?[\s,;]+"?([^\s,;"]+)"?[\s,;]+"?\*?(.+?)"?$/.exec(text) ?? [];
    const sha256 = SHA256.exec(written)?.[1]?.toLowerCase();
    if (sha256 && place) {
      const artifact = place.startsWith('oci:') ? { image: place.slice(4) } : { path: resolve(dirname(file), place) };
      records.push({ sha256, identity, ...artifact, evidence: cite(`approves ${identity}`) });
    } else if (!/^"?(?:sha-?256|hash)"?[\s,;]+"?(?:identity|name)\b/i.test(text)) {
      malformed.push(cite('not a SHA-256, an identity and a path'));
    }
  }
  const find = indexBy(records, ({ image, path }) => [path ? folderKeyOf(dirname(path)) : image]);
  return {
    records,
    malformed,
    ofImage: indexBy(records, ({ image }) => [image]),
    ofIdentity: indexBy(records, ({ identity }) => [identity]),
    near: (images, paths) => find(...images, ...paths.flatMap(folderKeysAround)),
  };
});

export const approvedHashes = source({
  collect: async (_, scan) =>
    hashesIn(await readList(scan.target.settings.approvedHashes, 'list of approved hashes', 'approvedHashes', scan)),
});

/** A file of `sha256sum` lines that stands for its whole folder. Paths are relative to that folder. */
export interface Bundle {
  folder: string;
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
export const ARCHIVE = /\.(?:tgz|tar(?:\.\w+)?|zip|whl|nupkg|mcpb|dxt|jar)$/i;

async function readBundle(path: string, { interrupt }: Scan): Promise<Bundle | undefined> {
  const text = ARCHIVE.test(path) ? undefined : (await readIfThere(path, 32))?.text;
  const lines = text?.split(/\r?\n/).filter((line) => !/^\s*(?:#|$)/.test(line)) ?? [];
  if (lines.length === 0 || !lines.every((line) => SUM_LINE.test(line))) return undefined;
  const folder = dirname(path);
  const { files, links, gaps } = await listFolder(folder);
  const bundle: Bundle = { folder, changed: [], unlisted: [], unread: gaps };
  const listed = new Set([path]);
  for (const line of lines) {
    const [, expected = '', name = ''] = SUM_LINE.exec(line) ?? [];
    const file = join(folder, name);
    listed.add(file);
    const actual = isInside(folder, file) ? await sha256Of(file, interrupt) : undefined;
    if (actual !== expected.toLowerCase()) (actual === undefined ? bundle.unread : bundle.changed).push(name);
  }
  // A link within the folder leads to a file that is judged itself.
  const outward = await Promise.all(links.map(async (link) => ((await leadsOutOf(folder, link)) ? [link] : [])));
  bundle.unlisted = [...files, ...outward.flat()]
    .filter((file) => !listed.has(file))
    .map((file) => relative(folder, file));
  return bundle;
}

/** Each file is hashed once in a scan. */
export const artifactAt = sourcePerKey((path: string) =>
  source({
    async collect(_, scan): Promise<Artifact> {
      const sha256 = await sha256Of(path, scan.interrupt);
      return { path: tidyPath(path), sha256, bundle: sha256 === undefined ? undefined : await readBundle(path, scan) };
    },
  }),
);
