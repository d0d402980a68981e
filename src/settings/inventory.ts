import { createHash } from 'node:crypto';
import { UsageError } from '../model/errors.ts';
import { indexBy } from '../model/lookup.ts';
import { type Document, readDocument } from '../readers/document.ts';
import { UniqueNames } from '../readers/unique-names.ts';
import { withClientEntries } from './clients/targets.ts';
import { type Layer, mergeLayers } from './layers.ts';
import { markSharedHostLogs } from './log-files.ts';
import { inventorySchemaFor, type Settings } from './schema.ts';
import { credentialVariablesIn } from './server-environment.ts';
import { indexOfServers, noteStrayWaivers } from './server-names.ts';
import { defaultName, type Endpoint, type Target } from './target.ts';
import { namedEndpoint, type TargetLoader } from './target-loader.ts';
import type { Fleet, Inputs } from './targets.ts';
import { validate } from './validate.ts';

interface Entry {
  name: string;
  endpoint?: Endpoint;
  settings: Settings;
  layers: Layer[];
  line: number;
}

function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** By name alone, so that adding a server moves no other. */
function shardOf(name: string, total: number): number {
  return (Number.parseInt(sha256(name).slice(0, 8), 16) % total) + 1;
}

async function atLine<T>(document: Document, line: number, read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw error instanceof UsageError ? UsageError.at(document.path, line, error.message) : error;
  }
}

function toEntry(layers: Layer[], line: number, taken: UniqueNames): Entry {
  const settings = mergeLayers(layers);
  const endpoint = namedEndpoint(settings, false);
  const name = settings.name ?? (endpoint && defaultName(endpoint));
  if (name === undefined) throw new UsageError('this server needs a name.');
  if (!taken.reserve(name)) throw new UsageError('an earlier server has the same name. Give each its own.');
  const variables = [...credentialVariablesIn(settings), ...Object.keys(settings.env ?? {})];
  if (variables.some((variable) => /^TMAEGIS_(?:OTHER_)?TOKEN$/.test(variable))) {
    throw new UsageError(
      "TMAEGIS_TOKEN and TMAEGIS_OTHER_TOKEN never go to an inventory's servers. Name another variable.",
    );
  }
  return { name, endpoint, settings, layers, line };
}

/** The environment's token and config are for one server, so they are no layer here. */
export async function loadInventory(
  { inventoryFile, flags, shard }: Inputs & { inventoryFile: string },
  fileLayers: Layer[],
  loader: TargetLoader,
): Promise<Fleet> {
  const document = await readDocument(inventoryFile, 'inventory');
  const { defaults = {}, servers } = validate(document, inventorySchemaFor(loader.options.registry));
  const common = [...fileLayers, { settings: defaults, document, root: ['defaults'] }];
  const taken = new UniqueNames();
  const entries: Entry[] = [];
  for (const [index, settings] of servers.entries()) {
    const root = ['servers', index];
    const line = document.lineOf(root);
    const layers = [...common, { settings, document, root }, { settings: flags }];
    entries.push(await atLine(document, line, () => toEntry(layers, line, taken)));
  }

  for (const { settings } of entries) loader.reserveCredentials(settings);
  const isEntry = indexOfServers(entries);
  const usersOfWaivers = indexBy(entries, ({ settings }) => [settings.waivers]);
  // Only this shard's entries are loaded: a machine need not hold the credentials of the others.
  const targets: Target[] = [];
  for (const entry of entries.filter(({ name }) => !shard || shardOf(name, shard.total) === shard.index)) {
    const loaded = await atLine(document, entry.line, async () =>
      withClientEntries(await loader.load(entry.layers), loader.options.registry, taken),
    );
    const isFirstUser = usersOfWaivers(entry.settings.waivers)[0] === entry;
    const isLoaded = indexOfServers(loaded);
    if (isFirstUser && loaded[0]) noteStrayWaivers(loaded[0], (written) => isEntry(written) || isLoaded(written));
    for (const target of loaded) targets.push(target);
  }
  markSharedHostLogs(targets);
  // The order in which shards are merged.
  targets.sort((a, b) => (a.name < b.name ? -1 : 1));
  const fleet = sha256(JSON.stringify(entries.map(({ name }) => name).sort()));
  return { targets, shard: shard && { ...shard, fleet } };
}
