/** The third-party servers that this target stands for: what it launches or connects to, and what is installed. */
import { resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { optional, source } from '../../define/source.ts';
import { oncePer } from '../../model/lookup.ts';
import type { Evidence } from '../../model/report.ts';
import { INPUT, observed, undecided, type Verdict } from '../../model/verdict.ts';
import { quote } from '../../model/words.ts';
import { isShell, unwrap } from '../../readers/commands/command-line.ts';
import {
  broughtByShell,
  imageOf,
  mountedCode,
  type Origin,
  originsOf,
  preloadsOf,
  remoteAt,
} from '../../readers/commands/packages.ts';
import { readIfThere } from '../../readers/folders.ts';
import { namesOf, type Workload } from '../../readers/manifests/model.ts';
import { isLoopback } from '../../readers/urls.ts';
import { variablesIn } from '../../secrets/literals.ts';
import { showCommand } from '../../settings/shown-command.ts';
import type { Target } from '../../settings/target.ts';
import { serverEntry } from '../clients/configs.ts';
import { type EnvFile, type Launch, launch, launchEnvFiles, placeOf } from '../clients/launch.ts';
import { gapsIn, manifests, serversAmong, workloads } from '../runtime/manifests.ts';
import { type Install, installs } from './installs.ts';

export type Component = Origin & {
  evidence: Evidence;
  /** The variables that its fetcher starts with. */
  env: Record<string, string>;
  /** It also starts with those of a file that could not be read. */
  hasUnreadEnv?: boolean;
  /** For a local one: where it lies on this machine, if that is known. */
  place?: string;
  /** For a hidden one: its launch as reports show it, with the versions in it, and where its script lies. */
  command?: string[];
  script?: string;
  /** It stands in a manifest. */
  isDeployed?: boolean;
};

export type Fetched = Component & { kind: 'package' };
export type Local = Component & { kind: 'local' };

const VERSION = /(?<![\d.])\d+(?:\.\d+)+/g;

function scriptOf(started: Launch): string | undefined {
  const [first, ...rest] = unwrap(started.words);
  const written = isShell(first) ? rest.find((word) => !word.startsWith('-')) : first;
  return written && placeOf(started, written);
}

function reviewedCommand(words: string[]): string[] {
  return [showCommand(words[0] ?? '', words.slice(1)), ...(words.join(' ').match(VERSION) ?? [])];
}

function launched(started: Launch, envFiles: EnvFile[] = []): Component[] {
  const { words, evidence, block } = started;
  // The client's env file reaches the fetcher. One that the command names reaches only what that starts.
  const envFile = envFiles.find(({ value }) => value === block?.envFile);
  const env = { ...(parseEnv(envFile?.file?.text ?? '') as Record<string, string>), ...started.env };
  const hasUnreadEnv = envFile && !envFile.file;
  return [...originsOf(words), ...preloadsOf(words, env)].map((origin) => {
    if (origin.kind === 'hidden') {
      const script = origin.isScript ? scriptOf(started) : undefined;
      return { ...origin, evidence, env, command: reviewedCommand(words), script };
    }
    // A bare program name is looked up in PATH.
    const isPath = origin.kind === 'local' && (origin.fetcher !== undefined || /[/\\]/.test(origin.path));
    const place = isPath ? placeOf(started, origin.path) : undefined;
    return { ...origin, evidence, env, hasUnreadEnv, place };
  });
}

/** uv installs what a script's header asks for into an environment of its own. */
async function fetchedForScript({ words }: Launch, item: Component): Promise<Component[]> {
  const script = words.find((word) => word.endsWith('.py'));
  if (item.kind !== 'local' || item.fetcher !== 'uv' || !item.place || !script) return [];
  const file = await readIfThere(item.place.endsWith('.py') ? item.place : resolve(item.place, script));
  if (!/^# \/\/\/ script\s*$/m.test(file?.text ?? '')) return [];
  const why = 'the header of its script makes uv fetch libraries';
  return [{ kind: 'hidden', why, evidence: item.evidence, env: item.env, command: reviewedCommand(words) }];
}

function deployed({ image, command, environment, mountTargets = [], workingDir }: Workload): Component[] {
  const literals = environment.filter(({ form }) => form === 'literal');
  const env = Object.fromEntries(literals.map(({ name, value }) => [name, value]));
  const inCommand = command
    ? originsOf(command.value).map((origin): Component => {
        const isPlain = origin.kind === 'local' && origin.path.startsWith('/') && variablesIn(origin.path).length === 0;
        return { ...origin, evidence: command.evidence, env, place: isPlain ? origin.path : undefined };
      })
    : [];
  if (!image) return inCommand;
  // What lies in an image is covered by the image; what its command fetches, or finds mounted, is not.
  const beside = inCommand.flatMap((item): Component[] => {
    if (item.kind === 'local') return mountedCode(item, mountTargets, workingDir).map((code) => ({ ...item, ...code }));
    return item.kind === 'hidden' ? [] : [item];
  });
  if (command) {
    const written = { evidence: command.evidence, env, command: reviewedCommand(command.value) };
    beside.push(...broughtByShell(command.value, mountTargets).map((origin) => ({ ...origin, ...written })));
  }
  const preloads = preloadsOf(command?.value ?? [], env, mountTargets);
  return [
    ...[imageOf(image.value), ...preloads].map((origin) => ({ ...origin, evidence: image.evidence, env })),
    ...beside,
  ];
}

function auxiliariesOf(workload: Workload): Component[] {
  const mounted = (workload.mountedImages ?? []).map(({ value, evidence }) => ({
    ...imageOf(value),
    evidence,
    env: {},
  }));
  return workload.isInit ? [...deployed(workload), ...mounted] : mounted;
}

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

const WHICH_WORKLOADS = undecided(
  'Nothing says which workloads of the manifests are MCP servers.',
  INPUT.setting('declare.workloads'),
);
const WHOSE_WORKLOADS = undecided(
  'The server is first-party, but nothing says which of its workloads are.',
  `their names or images under ${INPUT.setting('declare.firstParty')}`,
);

export function isForeign(item: Component, target: Target): boolean {
  return !isOwn(target, 'locator' in item && item.locator, 'origin' in item && item.origin);
}

export interface Servers {
  components: Component[];
  installs: Install[];
  /** What else their pods pull: init containers and mounted images. */
  auxiliaries: Component[];
  /** What runs in workloads that may or may not be third-party servers. */
  unplaced: Component[];
  /** Why the inventory may be incomplete: the `unread` of a verdict on it. */
  gaps: Verdict[];
  /** Something was left out as the operator's own. */
  hasOwn: boolean;
  isTargetOwn: boolean;
}

interface Deployed {
  foreign: Component[];
  auxiliaries: Component[];
  hasOwn: boolean;
  /** Why the foreign ones may be no third-party servers. */
  doubt?: Verdict;
}

/** A first-party name exempts the workload of that name, or the only one there is. It exempts no neighbour. */
function inWorkloads(found: Workload[], isNamedOwn: boolean, target: Target): Deployed {
  const named = target.settings.declare?.workloads ?? [];
  const candidates = serversAmong(found, named);
  const isOnlyOne = new Set(candidates.map(({ name }) => name)).size === 1;
  const others = isNamedOwn && isOnlyOne ? [] : candidates.filter((workload) => !isOwn(target, ...namesOf(workload)));
  const all = others.flatMap(deployed);
  const foreign = all.filter((item) => isForeign(item, target)).map((item) => ({ ...item, isDeployed: true }));
  const hasOwn = others.length < candidates.length || foreign.length < all.length;
  // A database or a proxy beside the server is no MCP server.
  const isUnclear = named.length === 0 && candidates.length > 1;
  const doubt = isUnclear ? WHICH_WORKLOADS : isNamedOwn && !hasOwn ? WHOSE_WORKLOADS : undefined;
  const pods = new Set(
    others.filter((workload) => deployed(workload).some((item) => isForeign(item, target))).map(({ name }) => name),
  );
  const auxiliaries = found.filter(({ name }) => pods.has(name)).flatMap(auxiliariesOf);
  return {
    foreign,
    auxiliaries: auxiliaries.filter((item) => isForeign(item, target)),
    hasOwn,
    doubt: foreign.length > 0 ? doubt : undefined,
  };
}

/** All that is not in `declare.firstParty`, which may be nothing. */
export const serversFound = source({
  needs: {
    entry: optional(serverEntry),
    started: optional(launch),
    envFiles: launchEnvFiles,
    found: optional(workloads),
    read: optional(manifests),
    installed: optional(installs),
  },
  async collect({ entry, started, envFiles, found = [], read, installed = [] }, { target }): Promise<Servers> {
    const { name, endpoint, settings } = target;
    const direct = started ? launched(started, envFiles) : [];
    if (started && direct[0]) direct.push(...(await fetchedForScript(started, direct[0])));
    if (entry?.url !== undefined) direct.push({ ...remoteAt(entry.url), evidence: entry.evidence, env: {} });
    if (!entry && endpoint?.kind === 'http' && found.length === 0)
      direct.push({ ...remoteAt(endpoint.url.href), evidence: observed('the scanned endpoint'), env: {} });

    const isNamedOwn = isOwn(target, name, entry?.key);
    // The name of a server does not speak for the bridge that leads to it.
    const bridges = direct.some(({ kind }) => kind === 'remote') ? direct.filter(({ kind }) => kind === 'package') : [];
    const foreign = (isNamedOwn ? bridges : direct).filter((item) => isForeign(item, target));
    const { doubt, ...inManifests } = inWorkloads(found, isNamedOwn, target);
    const foreignInstalls = installed.filter(({ identity, locator }) => !isOwn(target, identity, locator));
    // If the only servers of the manifests are the operator's own, what was not read holds no other.
    const named = settings.declare?.workloads ?? [];
    const isEachOwn = named.length > 0 && named.every((own) => isOwn(target, own));
    const isSettled = isEachOwn || (isNamedOwn && named.length === 1 && inManifests.foreign.length === 0);
    return {
      components: [...foreign, ...(doubt ? [] : inManifests.foreign)],
      installs: foreignInstalls,
      auxiliaries: doubt ? [] : inManifests.auxiliaries,
      unplaced: doubt ? inManifests.foreign : [],
      gaps: [...(doubt ? [doubt] : []), ...(read && !isSettled ? gapsIn(read, found) : [])],
      hasOwn: foreign.length < direct.length || inManifests.hasOwn || foreignInstalls.length < installed.length,
      isTargetOwn: isNamedOwn || (direct.length > 0 && foreign.length === 0),
    };
  },
});

export function isRemote(item: Component): boolean {
  return item.kind === 'remote' && !isLoopback(new URL(item.origin));
}
