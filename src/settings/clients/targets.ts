/** Makes a target of each server that a client config names. */
import { UsageError } from '../../model/errors.ts';
import { isObject } from '../../model/json.ts';
import { indexBy, type Lookup, oncePer } from '../../model/lookup.ts';
import { launchesInBundle } from '../../readers/clients/bundle.ts';
import type { Client } from '../../readers/clients/catalog.ts';
import type { ClientConfig, ClientEntry } from '../../readers/clients/config.ts';
import { tidyPath } from '../../readers/files.ts';
import { UniqueNames } from '../../readers/unique-names.ts';
import { parseWrittenUrl } from '../../readers/urls.ts';
import type { Registry } from '../assertion-reference.ts';
import type { Settings } from '../schema.ts';
import type { Clients, Endpoint, SharedInputs, Target } from '../target.ts';
import { requireNamedFiles } from './named-files.ts';

/** Evidence about one server. It stays with the target that it was given for. */
const OWN_EVIDENCE = ['config', 'auditLog', 'manifest', 'pid', 'installDir'] as const;

/** Client configs that were named together. An inventory may name the same ones for each of their entries. */
interface ClientFiles {
  configs: ClientConfig[];
  entries: ClientEntry[];
  /** By name, as the file or a report spells it. */
  named: Lookup<ClientEntry>;
  viewOf(entry: ClientEntry | undefined, ownsFiles: boolean): Clients;
}

async function readFiles(paths: string[], shared: SharedInputs): Promise<ClientFiles> {
  const { readClientConfig } = await import('../../readers/clients/config.ts');
  const configs: ClientConfig[] = [];
  for (const path of paths) {
    const config = await shared.once(['client config', tidyPath(path)], () => readClientConfig(path, shared.secrets));
    if (!configs.includes(config)) configs.push(config);
  }
  const entries = configs.flatMap((config) => config.entries);
  // A file whose client is unknown may be any client's.
  const configsOf = oncePer((client: Client) => configs.filter((config) => (config.client ?? client) === client));
  function viewOf(entry: ClientEntry | undefined, ownsFiles: boolean): Clients {
    const client = entry?.config.client;
    return { configs: ownsFiles || !client ? configs : configsOf(client), entry, allEntries: entries, ownsFiles };
  }
  const named = indexBy(entries, ({ name }) => [name, shared.secrets.redact(name)]);
  return { configs, entries, named, viewOf };
}

/** The target, followed by each server that its client configs name. `taken` holds the fleet's names. */
export async function withClientEntries(
  target: Target,
  registry: Registry,
  taken = new UniqueNames(),
): Promise<Target[]> {
  await requireNamedFiles(target);
  const { clientConfig: named = [], clientEntry: wanted } = target.settings;
  // A target has one launch, so those of a bundle's other platforms become entries beside it.
  const bundle = target.config?.document;
  const paths = bundle && launchesInBundle(bundle.value).length > 1 ? [...named, bundle.path] : named;
  if (paths.length === 0) {
    if (wanted) throw new UsageError('clientEntry picks from a client config. Name the file with clientConfig.');
    return [target];
  }
  const files = await target.shared.once(['client configs', paths], () => readFiles(paths, target.shared));
  const { configs } = files;
  for (const { document } of configs) target.inputs.push(document);
  const entries = wanted?.map((name) => pickEntry(name, files, target)) ?? files.entries;
  const own = ownEntryOf(target, entries);
  const others = entries.filter((entry) => entry !== own);
  const base: Target = { ...target, clients: files.viewOf(own, !wanted?.length) };
  if (own) adopt(base, own);
  else if (!target.endpoint && !target.config) {
    // It stands for the client itself.
    base.name = target.settings.name ?? configs.map(({ document }) => document.path).join(', ');
    // The gate asks less of a server that is known from a client config alone. Here there may be no such server.
    base.isConfigOnly = entries.length > 0 && OWN_EVIDENCE.every((key) => target.settings[key] === undefined);
    if (entries.length === 0) base.notes = [...base.notes, 'No client config names a server.'];
  }

  const isNeeded = own !== undefined || others.length === 0 || hasMoreToJudge(base, configs);
  if (isNeeded) taken.reserve(base.name);
  return [...(isNeeded ? [base] : []), ...configOnlyTargets(others, base, files, taken, registry)];
}

function pickEntry(name: string, files: ClientFiles, { settings, secrets }: Target): ClientEntry {
  // A secret that only this server's settings name may be hidden in it too.
  const entry = files.named(name)[0] ?? files.entries.find((candidate) => secrets.redact(candidate.name) === name);
  if (entry) return entry;
  throw new UsageError(`clientEntry: ${settings.clientConfig?.join(', ')} has no server "${name}". Check the name.`);
}

/** The entry that describes the target itself: the one picked, or with its endpoint, or its name, or the only one. */
function ownEntryOf({ endpoint, settings }: Target, entries: ClientEntry[]): ClientEntry | undefined {
  if (settings.clientEntry?.length === 1) return entries[0];
  const place = (url: URL | undefined): string | undefined => url && url.origin + url.pathname.replace(/\/$/, '');
  const hasEndpoint = (entry: ClientEntry): boolean =>
    endpoint?.kind === 'stdio'
      ? entry.words?.join('\0') === [endpoint.command, ...endpoint.args].join('\0')
      : endpoint !== undefined && place(parseWrittenUrl(entry.url)) === place(endpoint.url);
  const isLone = !endpoint && entries.length === 1 && OWN_EVIDENCE.some((key) => settings[key] !== undefined);
  return (
    entries.find(hasEndpoint) ??
    entries.find(({ name }) => !endpoint && name.toLowerCase() === settings.name?.toLowerCase()) ??
    (isLone ? entries[0] : undefined)
  );
}

function hasMoreToJudge({ endpoint, settings }: Target, configs: ClientConfig[]): boolean {
  return (
    endpoint !== undefined ||
    [...OWN_EVIDENCE, 'hostLog' as const, 'serversDir' as const].some((key) => settings[key] !== undefined) ||
    configs.some(({ straySecrets }) => straySecrets.length > 0)
  );
}

/** With no endpoint of its own, the target takes the entry's, and is judged from files alone. */
function adopt(target: Target, entry: ClientEntry): void {
  target.notes = [...target.notes, ...notesOn(entry)];
  if (target.endpoint) return;
  target.name = target.settings.name ?? entry.name;
  target.endpoint = endpointOf(entry);
  target.isConfigOnly = true;
  target.active = false;
  target.credentials = { tokens: {}, secretHeaders: {}, plainHeaders: {} };
  target.baseline = target.baselineOf?.(target);
}

/** An endpoint to show. It is never started or contacted. */
function endpointOf({ words = [], url: written }: ClientEntry): Endpoint | undefined {
  const [command, ...args] = words;
  if (command !== undefined) return { kind: 'stdio', command, args, mayLaunch: false };
  const url = parseWrittenUrl(written);
  if (url) url.username = url.password = '';
  return url && { kind: 'http', url };
}

function notesOn({ problem, isDisabled, url, evidence }: ClientEntry): string[] {
  const notes: string[] = [];
  if (problem) notes.push(`names no server: ${problem}.`);
  if (url !== undefined && !parseWrittenUrl(url)) notes.push('has a URL whose HTTP origin the file does not show.');
  if (isDisabled) notes.push('is disabled. It is judged all the same: it is still on disk, one switch from use.');
  return notes.map((note) => `The entry at ${evidence.file}:${evidence.line} ${note}`);
}

const POLICY = [
  'baseline',
  'waivers',
  'attestations',
  'hostLog',
  'serversDir',
  'envAllowlist',
  'allowlist',
  'approvedHashes',
  'mirrors',
  'gateways',
  'packageConfig',
];
const SHARED_HOST_FACTS = ['hostApplication', 'thirdPartyServers', 'firstParty'];
const hostFactsOf = oncePer((registry: Registry) => [
  ...SHARED_HOST_FACTS,
  ...registry.flatMap(({ keys }) => (keys?.definitions.isAboutHost ? Object.keys(keys.definitions.declare ?? {}) : [])),
]);

function only<Block extends object>(block: Block | undefined, keep: (key: string, value: unknown) => boolean): Block {
  return Object.fromEntries(Object.entries(block ?? {}).filter(([key, value]) => keep(key, value))) as Block;
}

/** What holds for every server of the host. Credentials, tools and evidence about one server are left behind. */
function sharedSettings(settings: Settings, configs: ClientConfig[], registry: Registry): Settings {
  const clientConfig = configs.map(({ document }) => document.path);
  const readsClientConfig = (_: string, mapping: unknown): boolean =>
    isObject(mapping) && clientConfig.includes(tidyPath(String(mapping.file)));
  return {
    ...only(settings, (key) => POLICY.includes(key)),
    clientConfig,
    declare: only(settings.declare, (key) => hostFactsOf(registry).includes(key)),
    map: { hostLog: settings.map?.hostLog, config: only(settings.map?.config, readsClientConfig) },
  };
}

function configOnlyTargets(
  entries: ClientEntry[],
  base: Target,
  files: ClientFiles,
  taken: UniqueNames,
  registry: Registry,
): Target[] {
  const leftBehind = new Set<unknown>([base.config?.document, ...files.configs.map(({ document }) => document)]);
  const otherInputs = base.inputs.filter((input) => !leftBehind.has(input));
  return entries.map((entry) => {
    const clients = files.viewOf(entry, false);
    const name = taken.take(base.secrets.redact(entry.name), entry.config.client?.name);
    const settings = { ...sharedSettings(base.settings, clients.configs, registry), name };
    // Reports anchor a server to its first input.
    const documents = new Set([entry.config, ...clients.configs].map(({ document }) => document));
    const inputs = [...documents, ...otherInputs];
    const target: Target = { ...base, endpoint: undefined, config: undefined, settings, inputs, notes: [], clients };
    adopt(target, entry);
    return target;
  });
}
