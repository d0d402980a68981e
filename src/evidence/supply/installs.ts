/** The folders of installed servers. */
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { optional, source } from '../../define/source.ts';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { dig, isText } from '../../model/json.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, undecided } from '../../model/verdict.ts';
import { originsOf } from '../../readers/commands/packages.ts';
import { indexByFolder, readJsonIfThere } from '../../readers/folders.ts';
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

interface Contents {
  folders: string[];
  /** Files that may be servers of their own, and folders that cannot be listed. */
  strays: string[];
}

const NO_SERVER =
  /^(?:README|LICEN[CS]E|NOTICE|SHA256SUMS)$|\.(?:md|txt|json|ya?ml|toml|csv|lock|log|sha256|sig|asc)$/i;

/** npm keeps the packages of a scope one level down, and its own files in hidden folders. */
async function contentsOf(parents: string[], found: Contents = { folders: [], strays: [] }): Promise<Contents> {
  for (const parent of parents) {
    const entries = await readdir(parent, { withFileTypes: true }).catch(rethrowIfOutOfDescriptors);
    if (!entries) found.strays.push(parent);
    const visible = (entries ?? []).filter(({ name }) => !name.startsWith('.'));
    for (const entry of visible.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(parent, entry.name);
      if (entry.isFile()) found.strays.push(...(NO_SERVER.test(entry.name) ? [] : [path]));
      else if (entry.name.startsWith('@')) await contentsOf([path], found);
      else found.folders.push(path);
    }
  }
  return found;
}

export const serversDir = source({
  collect(_, { target: { settings, shared } }) {
    const parents = settings.serversDir;
    if (!parents) halt(undecided('No folder of installed servers was named.', INPUT.setting('serversDir')));
    return shared.once(['installs', parents], async () => {
      const contents = await contentsOf(parents);
      return { ...contents, around: indexByFolder(contents.folders, (folder) => folder) };
    });
  },
});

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
  needs: { serversDir, started: optional(launch) },
  async collect({ serversDir: { folders, around }, started }, { target: { clients } }): Promise<Install[]> {
    if (clients?.ownsFiles !== false) return Promise.all(folders.map(readInstall));
    if (!started) return [];
    const paths = originsOf(started.words).flatMap((origin) => (origin.kind === 'local' ? origin.path : []));
    return Promise.all(around(paths.flatMap((path) => placeOf(started, path) ?? [])).map(readInstall));
  },
});
