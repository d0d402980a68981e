import { UsageError } from '../usage-error.ts';
import type { ClientConfig, ClientEntry } from './clients/config.ts';
import { endpointOf, learnSecrets, urlOf } from './clients/display.ts';
import { uniqueName } from './clients/entries.ts';
import type { Settings } from './schema.ts';
import type { Target } from './target.ts';

/** What the client configs say of one target. */
export interface Clients {
  configs: ClientConfig[];
  /** The entry that describes the target. */
  entry?: ClientEntry;
  /** Whether the target also answers for what the files hold outside their entries. */
  ownsFiles: boolean;
}

export interface ClientTarget extends Target {
  clients?: Clients;
}

/** Evidence about one server. It stays with the target that it was given for. */
const OWN_EVIDENCE = ['config', 'auditLog', 'manifest', 'pid', 'installDir'] as const;

/** The target, followed by each server that its client configs name. `taken` holds the fleet's names, in lower case. */
export async function withClientEntries(target: Target, taken = new Set<string>()): Promise<Target[]> {
  const { clientConfig: paths = [], clientEntry: wanted } = target.settings;
  if (paths.length === 0) {
    if (wanted) throw new UsageError('clientEntry picks from a client config. Name the file with clientConfig.');
    return [target];
  }
  const configs = await readConfigs(paths, target);
  const entries = pickEntries(configs, target);
  const own = ownEntryOf(target, entries);
  const others = entries.filter((entry) => entry !== own);
  const base: ClientTarget = { ...target, clients: { configs, entry: own, ownsFiles: !wanted?.length } };
  if (own) adopt(base, own);
  else if (isNameless(target)) base.name = configs.map(({ document }) => document.path).join(', ');

  const isNeeded = own !== undefined || others.length === 0 || hasMoreToJudge(base, configs);
  if (isNeeded) taken.add(base.name.toLowerCase());
  return [...(isNeeded ? [base] : []), ...others.map((entry) => onPaper(entry, base, configs, taken))];
}

async function readConfigs(paths: string[], target: Target): Promise<ClientConfig[]> {
  const { readClientConfig } = await import('./clients/config.ts');
  const configs: ClientConfig[] = [];
  for (const path of paths) {
    const config = await readClientConfig(path);
    if (configs.some(({ document }) => document.path === config.document.path)) continue;
    learnSecrets(config, target.secrets);
    target.inputs.push(config.document);
    configs.push(config);
  }
  return configs;
}

function pickEntries(configs: ClientConfig[], { settings, secrets }: Target): ClientEntry[] {
  const entries = configs.flatMap((config) => config.entries);
  return (
    settings.clientEntry?.map((name) => {
      const entry = entries.find((candidate) => [candidate.name, secrets.redact(candidate.name)].includes(name));
      if (entry) return entry;
      throw new UsageError(
        `clientEntry: ${settings.clientConfig?.join(', ')} has no server "${name}". Check the name.`,
      );
    }) ?? entries
  );
}

function isNameless({ settings, endpoint, config }: Target): boolean {
  return settings.name === undefined && !endpoint && !config;
}

/** The entry that describes the target itself: the one picked, or with its endpoint, or its name, or the only one. */
function ownEntryOf({ endpoint, settings }: Target, entries: ClientEntry[]): ClientEntry | undefined {
  if (settings.clientEntry?.length === 1) return entries[0];
  const place = (url: URL | undefined): string | undefined => url && url.origin + url.pathname.replace(/\/$/, '');
  const hasEndpoint = (entry: ClientEntry): boolean =>
    endpoint?.kind === 'stdio'
      ? entry.words?.join('\0') === [endpoint.command, ...endpoint.args].join('\0')
      : endpoint !== undefined && place(urlOf(entry)) === place(endpoint.url);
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

/** With no endpoint of its own, the target takes the entry's, on paper. */
function adopt(target: Target, entry: ClientEntry): void {
  target.clientEntry = { file: entry.config.document.path, name: entry.name };
  target.notes = [...target.notes, ...notesOn(entry)];
  if (target.endpoint) return;
  target.name = target.settings.name ?? entry.name;
  target.endpoint = endpointOf(entry);
  target.onPaper = true;
  target.active = false;
  target.credentials = { tokens: {}, secretHeaders: {}, plainHeaders: {} };
  target.baseline = target.baselineOf?.(target);
}

function notesOn({ problem, isDisabled, url, evidence }: ClientEntry): string[] {
  const entry = `The entry at ${evidence.file}:${evidence.line}`;
  return [
    ...(problem ? [`${entry} names no server: ${problem}.`] : []),
    ...(url !== undefined && !urlOf({ url }) ? [`${entry} has a URL whose HTTP origin the file does not show.`] : []),
    ...(isDisabled
      ? [`${entry} is disabled. It is judged all the same: it is still on disk, one switch from use.`]
      : []),
  ];
}

/** Another server of the same client: it shares the operator's policy, and none of the first one's evidence. */
function onPaper(entry: ClientEntry, base: Target, all: ClientConfig[], taken: Set<string>): ClientTarget {
  const { client, document } = entry.config;
  const configs = all.filter((config) => config.client === client || !config.client || !client);
  const { baseline, waivers, attestations, hostLog, declare, map } = base.settings;
  const { allowlist, approvedHashes, mirrors, packageConfig } = base.settings;
  const settings: Settings = {
    name: uniqueName(base.secrets.redact(entry.name), document.path, taken),
    clientConfig: configs.map((config) => config.document.path),
    declare: { hostApplication: declare?.hostApplication, thirdPartyServers: declare?.thirdPartyServers },
    map: { hostLog: map?.hostLog },
    baseline,
    waivers,
    attestations,
    hostLog,
    allowlist,
    approvedHashes,
    mirrors,
    packageConfig,
  };
  const target: ClientTarget = {
    ...base,
    endpoint: undefined,
    config: undefined,
    settings,
    inputs: base.inputs.filter((input) => input !== base.config?.document && isFor(input.path, configs, all)),
    notes: [],
    clients: { configs, entry, ownsFiles: false },
  };
  adopt(target, entry);
  // Reports anchor a server to its first input.
  target.inputs = [document, ...target.inputs.filter((input) => input !== document)];
  return target;
}

function isFor(path: string, configs: ClientConfig[], all: ClientConfig[]): boolean {
  const isIn = (list: ClientConfig[]): boolean => list.some(({ document }) => document.path === path);
  return isIn(configs) || !isIn(all);
}
