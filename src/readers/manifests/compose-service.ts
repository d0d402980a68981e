/** A Compose service within its project: its merged settings, and the networks that it shares with the others. */

import { dirname, resolve } from 'node:path';
import { indexBy, oncePer } from '../../model/lookup.ts';
import { withHomeAsTilde } from '../confinement/host-paths.ts';
import { type Fact, type Opening, reachOfAddress } from '../confinement/model.ts';
import { asLoneService, type Merged, unsetAt } from './compose-merge.ts';
import { isGatewayImage, isGatewayName } from './gateways.ts';
import { isUnresolved, type Workload } from './model.ts';
import type { ManifestNode } from './node.ts';

/** Merged from the blocks that define, extend and override it. */
export class Service {
  readonly settings: Merged;

  constructor(
    readonly name: string,
    /** Or a lone block, of any origin. */
    settings: Merged | [ManifestNode],
    /** Why some of its settings may be out of view. */
    readonly doubt?: Fact<never>,
  ) {
    this.settings = Array.isArray(settings) ? asLoneService(settings[0]) : settings;
  }

  get place(): ManifestNode {
    return this.settings.node;
  }

  get hooks(): ManifestNode[] {
    return ['pre_start', 'post_start', 'pre_stop'].flatMap((key) => this.all(key));
  }

  one(...path: string[]): ManifestNode {
    return this.settings.at(...path)?.node ?? unsetAt(this.place, ...path);
  }

  all(...path: string[]): ManifestNode[] {
    return this.settings.at(...path)?.items ?? [];
  }

  /** Of a block or a list of names, such as `environment`. */
  named(...path: string[]): [name: string, place: ManifestNode][] {
    return [...(this.settings.at(...path)?.fields ?? [])].map(([name, { node }]) => [name, node]);
  }
}

/** The files that `docker compose` would read together. */
export interface Project {
  documents: ManifestNode[];
  services: Service[];
  /** All of the files, merged. */
  settings?: Merged;
  /** Where the relative paths of a file start, if not in its own folder. */
  folders?: Map<string, string>;
}

/** A setting of a network, a volume, a secret or a config. */
export function topLevel({ settings }: Project, ...path: string[]): ManifestNode | undefined {
  const node = settings?.at(...path)?.node;
  return node?.isSet ? node : undefined;
}

/** Absolute, or from `~`; undefined if it holds a variable. */
export function hostPath(written: string, { tree }: ManifestNode, { folders }: Project): string | undefined {
  const path = withHomeAsTilde(written);
  if (isUnresolved(path)) return undefined;
  return /^(?:[~/\\]|[a-z]:[\\/])/i.test(path) ? path : resolve(folders?.get(tree.path) ?? dirname(tree.path), path);
}

export function networkOf(
  service: Service,
  project: Project,
  bind?: Opening,
): Pick<Workload, 'egress' | 'hasNetwork' | 'openings'> {
  const mode = service.one('network_mode');
  const published = service.all('ports').map(publishedBy);
  if (mode.text === 'none') return { hasNetwork: false, egress: mode.fact([], 'it has no network'), openings: [] };
  if (mode.text === 'host') {
    const summary = "it uses the host's network";
    return { egress: mode.fact('open', summary), openings: [bind ?? mode.unknown(summary)] };
  }
  if (mode.text === 'bridge' || mode.text === 'default') {
    const egress = mode.fact('open' as const, "it can reach any address from Docker's default bridge");
    return { egress, openings: published };
  }
  if (mode.isSet) return { egress: mode.unknown(), openings: [mode.unknown()] };

  const [joined, place] = [networksOf(service), service.one('networks')];
  const neighbours = neighboursIn(project)
    .onNetworks(...joined)
    .filter((other) => other.service !== service);
  const foreign = joined.flatMap((name) =>
    kindOf(project, name) ? foreignDriverOf(project, name) : place.unknown(`the network ${name} is set up elsewhere`),
  );
  const sidecars = neighboursIn(project)
    .withMode(`service:${service.name}`)
    .filter((other) => !isGatewayImage(other.one('image').text ?? ''))
    .map((other): Opening => other.place.fact('peer', `${other.name} shares its loopback`));
  const openings = [...published, ...neighbours.map(({ wayIn }) => wayIn), ...sidecars, ...foreign];
  const open = joined.find((name) => kindOf(project, name) === 'open');
  if (open !== undefined) {
    const summary = `it can reach any address, since the network "${open}" is not internal`;
    return { openings, egress: place.byDefault('open', summary) };
  }
  const waysOut = neighbours.flatMap(({ wayOut }) => wayOut ?? []);
  return { openings, egress: foreign[0] ?? place.fact(waysOut, 'all its networks are internal') };
}

/** What each service is to the others. Worked out once, since every pair of them may share a network. */
const neighboursIn = oncePer((project: Project) => {
  const neighbours = project.services.map((service) => {
    const { name, place } = service;
    const wayIn: Opening = place.fact(isGateway(service) ? 'gateway' : 'peer', `it shares a network with ${name}`);
    const isOnOuterNetwork = networksOf(service).some((network) => kindOf(project, network) !== 'internal');
    return { service, wayIn, wayOut: isOnOuterNetwork ? place.fact(name, `it may connect to ${name}`) : undefined };
  });
  return {
    onNetworks: indexBy(neighbours, ({ service }) => networksOf(service)),
    withMode: indexBy(project.services, (service) => [service.one('network_mode').text]),
  };
});

/** It takes traffic from outside: on the port of HTTPS, or on any if it is known as a gateway. */
function isGateway(service: Service): boolean {
  const ports = service
    .all('ports')
    .map((port) => port.text ?? `${port.at('published').text}:${port.at('target').text}`);
  const isKnown = isGatewayName(service.name) || isGatewayImage(service.one('image').text ?? '');
  return ports.some((port) => isKnown || /(?:^|:)443:\d+(?:\/tcp)?$/.test(port));
}

const networksOf = oncePer((service: Service): string[] => {
  if (service.one('network_mode').isSet) return [];
  const names = service.named('networks').map(([name]) => name);
  return names.length > 0 ? names : ['default'];
});

/** Any driver but a bridge or an overlay may put it on the host's own network, as macvlan does. */
function foreignDriverOf(project: Project, network: string): Fact<never>[] {
  const driver = topLevel(project, 'networks', network, 'driver');
  const options = project.settings?.at('networks', network, 'driver_opts')?.fields.values() ?? [];
  const opening = [...options].find(({ node }) => node.text === 'nat-unprotected');
  if (opening) return [opening.node.unknown(`the network ${network} lets in ports that are not published`)];
  return driver && !/^(?:bridge|overlay)$/.test(driver.text ?? '')
    ? [driver.unknown(`the network ${network} has the driver ${driver.text}`)]
    : [];
}

/** Undefined for a network that these files do not define in full. */
function kindOf(project: Project, network: string): 'internal' | 'open' | undefined {
  const [external, internal, name] = ['external', 'internal', 'name'].map((key) =>
    topLevel(project, 'networks', network, key),
  );
  // Compose takes a network that exists as it is.
  if (['host', 'bridge'].includes(name?.text ?? '')) return undefined;
  const isDefined = network === 'default' || project.settings?.at('networks', network) !== undefined;
  if (!isDefined || (external && external.flag !== false) || internal?.isUnresolved) return undefined;
  return internal?.flag ? 'internal' : 'open';
}

function publishedBy(port: ManifestNode): Opening {
  const short = port.text?.replace(/\$\{[^}]*\}|\$\w+/g, '$$v');
  // ADDRESS:PUBLISHED:TARGET, of which the first two may be left out.
  const parts = short?.split(':') ?? [];
  const address = short === undefined ? (port.at('host_ip').text ?? '') : parts.slice(0, -2).join(':');
  // A variable in front may itself start with an address.
  if (isUnresolved(address) || isUnresolved(parts[0] ?? '')) return port.unknown();
  const shown = port.text ?? port.at('published').text ?? port.at('target').text;
  return port.fact(reachOfAddress(address), `the port ${shown} is published on ${address || 'every address'}`);
}
