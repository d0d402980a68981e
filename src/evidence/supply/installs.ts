import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { optional, source } from '../../define/source.ts';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { dig, isText } from '../../model/json.ts';
import { indexBy } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, undecided } from '../../model/verdict.ts';
import { originsOf } from '../../readers/commands/packages.ts';
import { folderKeyOf, folderKeysAround, isInside, readJsonIfThere } from '../../readers/folders.ts';
import { launch, placeOf } from '../clients/launch.ts';

/** One folder of `serversDir`. */
export interface Install {
  folder: string;
  /** The `name` of its server.json, or the `mcpName` of its package.json. */
  identity?: string;
  channel?: string;
  locator?: string;
  version?: string;
  evidence: Evidence;
}

/** npm keeps the packages of a scope one level down. */
async function foldersIn(parent: string): Promise<string[]> {
  const entries = (await readdir(parent, { withFileTypes: true }).catch(rethrowIfOutOfDescriptors)) ?? [];
  const names = entries.filter((entry) => entry.isDirectory() || entry.isSymbolicLink()).map(({ name }) => name);
  const folders: string[] = [];
  for (const name of names.sort()) {
    if (name.startsWith('@')) folders.push(...(await foldersIn(join(parent, name))));
    else if (!name.startsWith('.')) folders.push(join(parent, name));
  }
  return folders;
}

async function readInstall(folder: string): Promise<Install> {
  const [server, npm] = await Promise.all(
    ['server.json', 'package.json'].map((name) => readJsonIfThere(join(folder, name))),
  );
  const first = (...values: unknown[]): string | undefined => values.find(isText);
  const published = dig(server, 'packages', 0);
  return {
    folder,
    identity: first(dig(server, 'name'), dig(npm, 'mcpName')),
    channel: isText(dig(npm, 'name')) ? 'npm' : first(dig(published, 'registryType')),
    locator: first(dig(npm, 'name'), dig(published, 'identifier')),
    version: first(dig(npm, 'version'), dig(published, 'version'), dig(server, 'version')),
    evidence: inFile(folder, undefined, 'an installed server'),
  };
}

/** The copies in the folders of installed servers: all, or for one entry of a client config, the one that it starts. */
export const installs = source({
  needs: { started: optional(launch) },
  async collect({ started }, { target: { settings, clients, shared } }): Promise<Install[]> {
    const { serversDir } = settings;
    if (!serversDir) halt(undecided('No folder of installed servers was named.', INPUT.setting('serversDir')));
    const { all, find } = await shared.once(['installs', serversDir], async () => {
      const folders = (await Promise.all(serversDir.map(foldersIn))).flat();
      return { all: folders, find: indexBy(folders, (folder) => [folderKeyOf(folder)]) };
    });
    if (clients?.ownsFiles !== false) return Promise.all(all.map(readInstall));
    if (!started) return [];
    const paths = originsOf(started.words).flatMap((origin) => (origin.kind === 'local' ? origin.path : []));
    const places = paths.flatMap((path) => placeOf(started, path) ?? []);
    const isStarted = (folder: string): boolean => places.some((place) => isInside(folder, place));
    const near = find(...places.flatMap(folderKeysAround));
    return Promise.all(near.filter(isStarted).map(readInstall));
  },
});
