import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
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

async function foldersIn(parent: string): Promise<string[]> {
  const entries = await readdir(parent, { withFileTypes: true }).catch(
    (error: unknown) => rethrowIfOutOfDescriptors(error) ?? [],
  );
  const names = entries.filter((entry) => entry.isDirectory() || entry.isSymbolicLink()).map(({ name }) => name);
  const folders = names
    .filter((name) => !name.startsWith('.'))
    .sort()
    .map((name) => join(parent, name));
  const scoped = await Promise.all(
    folders.map(async (folder) => (basename(folder).startsWith('@') ? foldersIn(folder) : [folder])),
  );
  return scoped.flat();
}

async function readInstall(folder: string): Promise<Install> {
  const [server, npm] = await Promise.all(
    ['server.json', 'package.json'].map((name) => readJsonIfThere(join(folder, name))),
  );
  const first = (...values: unknown[]): string | undefined => values.find(isText);
  const published = dig(server, 'packages', 0);
  const isNpm = isText(dig(npm, 'name'));
  return {
    folder,
    identity: first(dig(server, 'name'), dig(npm, 'mcpName')),
    channel: isNpm ? 'npm' : first(dig(published, 'registryType')),
    locator: first(dig(npm, 'name'), dig(published, 'identifier')),
    version: first(dig(npm, 'version'), dig(published, 'version'), dig(server, 'version')),
    evidence: inFile(folder, undefined, 'an installed server'),
  };
}

/** The copies in the folders of installed servers: all, or for one entry of a client config, the one that it starts. */
export const installs = source({
  needs: { started: optional(launch) },
  async collect({ started }, { target: { settings, clients, shared } }): Promise<Install[]> {
    if (!settings.serversDir) halt(undecided('No folder of installed servers was named.', INPUT.setting('serversDir')));
    const { serversDir } = settings;
    const { all, find } = await shared.once(['installs', serversDir], async () => {
      const folders = (await Promise.all(serversDir.map(foldersIn))).flat();
      return { all: folders, find: indexBy(folders, (folder) => [folderKeyOf(folder)]) };
    });
    if (clients?.ownsFiles !== false) return Promise.all(all.map(readInstall));
    const places = started
      ? originsOf(started.words).flatMap((origin) => (origin.kind === 'local' && placeOf(started, origin.path)) || [])
      : [];
    const own = find(...places.flatMap(folderKeysAround)).filter((folder) =>
      places.some((place) => isInside(folder, place)),
    );
    return Promise.all(own.map(readInstall));
  },
});
