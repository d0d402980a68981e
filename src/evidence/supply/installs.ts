import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { dig, halt, INPUT, inFile, isText, source, undecided } from '../../check.ts';
import type { Evidence } from '../../report/model.ts';
import { readJsonIfThere } from '../folders.ts';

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
  const entries = await readdir(parent, { withFileTypes: true }).catch(() => []);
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

/** Every copy in the folders of installed servers; undecided if no folder was named. */
export const installs = source({
  async collect(_, { target }): Promise<Install[]> {
    const { serversDir } = target.settings;
    if (!serversDir) halt(undecided('No folder of installed servers was named.', INPUT.setting('serversDir')));
    const folders = await Promise.all(serversDir.map(foldersIn));
    return Promise.all(folders.flat().map(readInstall));
  },
});
