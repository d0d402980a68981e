/** The third-party servers that this target stands for: what it launches or connects to, and what is installed. */
import { optional, source } from '../../define/source.ts';
import { oncePer } from '../../model/lookup.ts';
import { INPUT, observed, undecided, type Verdict } from '../../model/verdict.ts';
import { remoteAt } from '../../readers/commands/origins.ts';
import { namesOf, type Workload } from '../../readers/manifests/model.ts';
import { isLoopback } from '../../readers/urls.ts';
import type { Target } from '../../settings/target.ts';
import { serverEntry } from '../clients/configs.ts';
import { launch, launchEnvFiles } from '../clients/launch.ts';
import { gapsIn, manifests, serversAmong, workloads, workloadsAndImages } from '../runtime/manifests.ts';
import { type Component, deployed, launched } from './components.ts';
import { type Install, installs } from './installs.ts';

const plain = (name: string): string => name.toLowerCase().replace(/\/$/, '');
const plainNames = oncePer((names: string[]) => new Set(names.map(plain)));

function isOwn({ settings }: Target, ...names: (string | false | undefined)[]): boolean {
  const own = settings.declare?.firstParty;
  return own !== undefined && names.some((name) => name && plainNames(own).has(plain(name)));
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
  /** What else brings them code: builds, hooks, init containers and mounted images. */
  auxiliaries: Component[];
  /** What a given Dockerfile fetches, where a server names an image that may be built from it. */
  inPossibleBuilds: Component[];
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
  const all = others.flatMap((workload) => deployed(workload).components);
  const foreign = all.filter((item) => isForeign(item, target)).map((item) => ({ ...item, isDeployed: true }));
  const hasOwn = others.length < candidates.length || foreign.length < all.length;
  // A database or a proxy beside the server is no MCP server.
  const isUnclear = named.length === 0 && candidates.length > 1;
  const doubt = isUnclear ? WHICH_WORKLOADS : isNamedOwn && !hasOwn ? WHOSE_WORKLOADS : undefined;
  const pods = new Set(
    others
      .filter((workload) => deployed(workload).components.some((item) => isForeign(item, target)))
      .map(({ name }) => name),
  );
  const auxiliaries = found
    .filter(({ name }) => pods.has(name))
    .flatMap((workload) => [
      ...(workload.isInit ? deployed(workload).components : []),
      ...deployed(workload).auxiliaries,
    ]);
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
    withImages: optional(workloadsAndImages),
    read: optional(manifests),
    installed: optional(installs),
  },
  async collect(
    { entry, started, envFiles, found = [], withImages = [], read, installed = [] },
    { target },
  ): Promise<Servers> {
    const { name, endpoint, settings } = target;
    const direct = started ? await launched(started, envFiles) : [];
    if (entry?.url !== undefined) direct.push({ ...remoteAt(entry.url), evidence: entry.evidence });
    if (!entry && endpoint?.kind === 'http' && found.length === 0)
      direct.push({ ...remoteAt(endpoint.url.href), evidence: observed('the scanned endpoint') });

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
    const hasImage = !doubt && inManifests.foreign.some((item) => item.kind === 'package' && item.channel === 'oci');
    const possibleBuilds = hasImage ? withImages.filter((workload) => !found.includes(workload)).map(deployed) : [];
    return {
      components: [...foreign, ...(doubt ? [] : inManifests.foreign)],
      installs: foreignInstalls,
      auxiliaries: doubt ? [] : inManifests.auxiliaries,
      inPossibleBuilds: possibleBuilds
        .flatMap(({ components, auxiliaries }) => [...components, ...auxiliaries])
        .filter((item) => item.isBuiltIn && isForeign(item, target)),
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
