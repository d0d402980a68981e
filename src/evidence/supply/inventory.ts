/** The third-party servers that this target stands for: what it launches or connects to, and what is installed. */
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { optional, source } from '../../define/source.ts';
import { rethrowIfOutOfDescriptors } from '../../model/errors.ts';
import { dig, isText } from '../../model/json.ts';
import { oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { halt, INPUT, inFile, notApplicable, observed, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { imageOf, type Origin, originsOf, remoteAt } from '../../readers/commands/packages.ts';
import { indexByFolder, readJsonIfThere } from '../../readers/folders.ts';
import type { Workload } from '../../readers/manifests/model.ts';
import { isLoopback } from '../../readers/urls.ts';
import { variablesIn } from '../../secrets/literals.ts';
import type { Target } from '../../settings/target.ts';
import { serverEntry } from '../clients/configs.ts';
import { type Launch, launch, placeOf } from '../clients/launch.ts';
import { citeDeclared } from '../operator/declarations.ts';
import { gapsIn, manifests, serversAmong, workloads } from '../runtime/manifests.ts';

export type Component = Origin & {
  evidence: Evidence;
  /** The variables that its fetcher starts with. */
  env: Record<string, string>;
  /** For a local one: where it lies on this machine, if that is known. */
  place?: string;
};

export type Fetched = Component & { kind: 'package' };
export type Local = Component & { kind: 'local' };

function launched(started: Launch): Component[] {
  return originsOf(started.words).map((origin) => {
    // A bare program name is looked up in PATH.
    const isPath = origin.kind === 'local' && (origin.fetcher !== undefined || /[/\\]/.test(origin.path));
    const place = isPath ? placeOf(started, origin.path) : undefined;
    return { ...origin, evidence: started.evidence, env: started.env, place };
  });
}

function deployed({ image, command, environment }: Workload): Component[] {
  const literals = environment.filter(({ form }) => form === 'literal');
  const env = Object.fromEntries(literals.map(({ name, value }) => [name, value]));
  const inCommand = command
    ? originsOf(command.value).map((origin): Component => {
        const isPlain = origin.kind === 'local' && origin.path.startsWith('/') && variablesIn(origin.path).length === 0;
        return { ...origin, evidence: command.evidence, env, place: isPlain ? origin.path : undefined };
      })
    : [];
  if (!image) return inCommand;
  // What lies in an image is covered by the image; what its command fetches is not.
  const fetched = inCommand.filter(({ kind }) => kind === 'package' || kind === 'remote');
  return [{ ...imageOf(image.value), evidence: image.evidence, env }, ...fetched];
}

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
    const { all, around } = await shared.once(['installs', serversDir], async () => {
      const folders = (await Promise.all(serversDir.map(foldersIn))).flat();
      return { all: folders, around: indexByFolder(folders, (folder) => folder) };
    });
    if (clients?.ownsFiles !== false) return Promise.all(all.map(readInstall));
    if (!started) return [];
    const paths = originsOf(started.words).flatMap((origin) => (origin.kind === 'local' ? origin.path : []));
    return Promise.all(around(paths.flatMap((path) => placeOf(started, path) ?? [])).map(readInstall));
  },
});

const plain = (name: string): string => name.toLowerCase().replace(/\/$/, '');
const plainNames = oncePer((names: string[]) => new Set(names.map(plain)));

function isOwn({ settings }: Target, ...names: (string | false | undefined)[]): boolean {
  const own = settings.declare?.firstParty;
  return own !== undefined && names.some((name) => name && plainNames(own).has(plain(name)));
}

const NOUNS: Record<string, string> = { oci: 'The image', url: 'The source' };

export function labelOf(component: Fetched | Local): string {
  if (component.kind === 'local') return quote(component.path);
  return `${NOUNS[component.channel] ?? `The ${component.channel} package`} ${quote(component.locator)}`;
}

export function hidden({ why, evidence }: Component & { kind: 'hidden' }): Verdict {
  return undecided(`What runs cannot be read off: ${why}.`, INPUT.attestation, evidence);
}

function firstParty({ citeSetting }: Target): Verdict {
  const declaration = citeSetting(['declare', 'firstParty'], 'declare.firstParty');
  return notApplicable('Declared: this server is first-party.', declaration);
}

const WHICH_WORKLOADS = undecided(
  'Nothing says which workloads of the manifests are MCP servers.',
  INPUT.setting('declare.workloads'),
);

/** Undecided when it is empty, and not applicable when all that was found is the operator's own. */
export const inventory = source({
  needs: {
    entry: optional(serverEntry),
    started: optional(launch),
    found: optional(workloads),
    read: optional(manifests),
    installed: optional(installs),
  },
  collect({ entry, started, found = [], read, installed = [] }, { target }) {
    const { name, endpoint, settings } = target;
    const direct = started ? launched(started) : [];
    if (entry?.url !== undefined) direct.push({ ...remoteAt(entry.url), evidence: entry.evidence, env: {} });
    if (!entry && endpoint?.kind === 'http' && found.length === 0)
      direct.push({ ...remoteAt(endpoint.url.href), evidence: observed('the scanned endpoint'), env: {} });

    const isForeign = (item: Component): boolean =>
      !isOwn(target, name, entry?.key, 'locator' in item && item.locator, 'origin' in item && item.origin);
    const named = settings.declare?.workloads ?? [];
    const candidates = serversAmong(found, named);
    const inManifests = candidates.flatMap(deployed);
    // A database or a proxy beside the server is no MCP server.
    const isUnclear = named.length === 0 && candidates.length > 1 && inManifests.some(isForeign);
    const components = [...direct, ...(isUnclear ? [] : inManifests)].filter(isForeign);
    const foreign = installed.filter(({ identity, locator }) => !isOwn(target, identity, locator));
    // Why the inventory may be incomplete: the `unread` of a verdict on it.
    const gaps = [...(isUnclear ? [WHICH_WORKLOADS] : []), ...(read && !isOwn(target, name) ? gapsIn(read) : [])];
    if (components.length + foreign.length > 0) return { components, installs: foreign, gaps };

    if (isUnclear) halt(WHICH_WORKLOADS);
    if (direct.length + inManifests.length + installed.length > 0) halt(firstParty(target));
    const message = 'No server was found in a client config, a manifest or an install folder.';
    return halt(undecided(message, `${INPUT.clientConfig} or ${INPUT.manifest}`));
  },
});

/** For assertions about the target itself, when the inventory holds only other servers. */
export const targetIsThirdParty = source({
  collect(_, { target }): void {
    if (isOwn(target, target.name, target.clients?.entry?.key)) halt(firstParty(target));
  },
});

export function isRemote(item: Component): boolean {
  return item.kind === 'remote' && !isLoopback(new URL(item.origin));
}

/** The declaration speaks for the scanned server and for local files. It does not outweigh what a client fetches. */
const unlessNoneIsUsed = source({
  needs: { found: optional(inventory) },
  collect({ found }, scan): void {
    const { settings, isConfigOnly } = scan.target;
    if (settings.declare?.thirdPartyServers !== false) return;
    const isFetched = found?.components.some((item) => item.kind === 'package' || isRemote(item));
    if (!found?.installs.length && !(isConfigOnly && isFetched))
      halt(notApplicable('Declared: no third-party server is used.', citeDeclared(scan.target, 'thirdPartyServers')));
    scan.note(
      'declare.thirdPartyServers is false, but a client config or serversDir shows a server from elsewhere, so section 8 applies. If it is your own, list it in declare.firstParty.',
    );
  },
});

/** For `applies` in section 8. */
export const THIRD_PARTY = [unlessNoneIsUsed, inventory];
