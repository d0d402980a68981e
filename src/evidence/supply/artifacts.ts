/** Ties each local server and each install to the approved records that cover it. */

import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { source, target } from '../../define/source.ts';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { isInside } from '../../readers/folders.ts';
import { ARCHIVE, type Artifact, approvedHashes, artifactAt, type HashRecord } from './hashes.ts';
import type { Install } from './installs.ts';
import { type Component, inventory } from './inventory.ts';

export interface Verified {
  record: HashRecord;
  /** Undefined for an image. */
  artifact?: Artifact;
}

/** The approved records that bear on this target, recomputed. One server of a client config answers only for its own. */
export const verified = source({
  needs: { approvedHashes, inventory, target },
  async collect(
    { approvedHashes: { records, near }, inventory: { components }, target: { clients } },
    scan,
  ): Promise<Verified[]> {
    const isUsed = ({ path, image }: HashRecord): boolean =>
      components.some((item) =>
        item.kind === 'package' ? item.locator === image : item.place && path && isInside(dirname(path), item.place),
      );
    const images = components.flatMap((item) => (item.kind === 'package' ? item.locator : []));
    const places = components.flatMap(({ place }) => place ?? []);
    const own = clients?.ownsFiles === false ? near(images, places).filter(isUsed) : records;
    const all: Verified[] = [];
    for (const record of own)
      all.push({ record, artifact: record.path ? await scan.get(artifactAt(record.path)) : undefined });
    return all;
  },
});

/** Whether the file is the hashed artifact itself, or lies in the folder that a bundle manifest stands for. */
export function covers({ record, artifact }: Verified, { place }: Component): boolean {
  return (
    place !== undefined &&
    (record.path === place || (artifact?.bundle !== undefined && isInside(artifact.bundle.folder, place)))
  );
}

export interface HashedInstall extends Install {
  /** The files of this very copy that a record for its identity could stand for. */
  artifacts: Artifact[];
}

export const hashedInstalls = source({
  needs: { approvedHashes, inventory },
  async collect({ approvedHashes: { ofIdentity }, inventory: { installs } }, scan): Promise<HashedInstall[]> {
    const all: HashedInstall[] = [];
    for (const install of installs) {
      const folder = resolve(install.folder);
      const paths = ofIdentity(install.identity).flatMap(({ path }) => path ?? []);
      const named = paths.filter((path) => isInside(folder, path));
      // A second copy has no record of its own, so its artifact is found by name.
      const names = await readdir(folder).catch((error: unknown) => rethrowIfOutOfDescriptors(error) ?? []);
      const alike = names.filter((name) => ARCHIVE.test(name) || paths.some((path) => basename(path) === name));
      const artifacts: Artifact[] = [];
      for (const path of named.length > 0 ? named : alike.map((name) => join(folder, name)))
        artifacts.push(await scan.get(artifactAt(path)));
      all.push({ ...install, artifacts: artifacts.filter(({ sha256 }) => sha256 !== undefined) });
    }
    return all;
  },
});
