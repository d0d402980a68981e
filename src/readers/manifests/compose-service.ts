/** A Compose service within its project: its merged settings, and the networks that it shares with the others. */

import { type Fact, type Opening, reachOfAddress } from '../confinement/model.ts';
import { isGatewayImage, isGatewayName } from './gateways.ts';
import { isUnresolved, type Workload } from './model.ts';
import { ManifestNode } from './node.ts';

/** Merged from the blocks that define, extend and override it. */
export class Service {
  constructor(
    readonly name: string,
    /** Later ones win. */
    readonly layers: [ManifestNode, ...ManifestNode[]],
    /** Why some of its settings may be out of view. */
    public doubt?: Fact<never>,
  ) {}

  get place(): ManifestNode {
    return this.layers[0];
  }

  get hooks(): ManifestNode[] {
    return [...this.all('post_start'), ...this.all('pre_stop')];
  }

  /** The layers that count for a key: `!override` drops those below it, and `!reset` drops its own too. */
  layersOf(key: string): ManifestNode[] {
    const index = this.layers.findLastIndex((layer) => layer.at(key).tag !== undefined);
    return this.layers.slice(this.layers[index]?.at(key).tag === 'reset' ? index + 1 : Math.max(index, 0));
  }

  one(key: string, ...rest: string[]): ManifestNode {
    const written = this.layersOf(key).map((layer) => layer.at(key, ...rest));
    const found = written.findLast(({ isSet }) => isSet);
    // An unset key gets a place without content, so that what `!reset` dropped does not show through.
    return found ?? new ManifestNode({ ...this.place.tree, value: undefined }, [...this.place.path, key, ...rest]);
  }

  /** Lists add up over the layers. */
  all(key: string): ManifestNode[] {
    return this.layersOf(key).flatMap((layer) => layer.at(key).items);
  }
}

/** The files that `docker compose` would read together. */
export interface Project {
  documents: ManifestNode[];
  services: Service[];
}

/** A setting of a network, a secret or a config, from the last file that has it. */
export function topLevel({ documents }: Project, ...path: string[]): ManifestNode | undefined {
  return documents.map((document) => document.at(...path)).findLast(({ isSet }) => isSet);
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
  const neighbours = project.services.filter(
    (other) => other !== service && networksOf(other).some((name) => joined.includes(name)),
  );
  const peers = neighbours.map(
    (other): Opening =>
      other.place.fact(isGateway(other) ? 'gateway' : 'peer', `it shares a network with ${other.name}`),
  );
  const foreign = joined.flatMap((name) =>
    kindOf(project, name) ? foreignDriverOf(project, name) : place.unknown(`the network ${name} is set up elsewhere`),
  );
  const sidecars = project.services
    .filter((other) => other.one('network_mode').text === `service:${service.name}`)
    .filter((other) => !isGatewayImage(other.one('image').text ?? ''))
    .map((other): Opening => other.place.fact('peer', `${other.name} shares its loopback`));
  const openings = [...published, ...peers, ...sidecars, ...foreign];
  const open = joined.find((name) => kindOf(project, name) === 'open');
  if (open !== undefined) {
    const summary = `it can reach any address, since the network "${open}" is not internal`;
    return { openings, egress: place.byDefault('open', summary) };
  }
  // A neighbour that is also on an outer network is a way out.
  const waysOut = neighbours
    .filter((other) => networksOf(other).some((name) => kindOf(project, name) !== 'internal'))
    .map((other) => other.place.fact(other.name, `it may connect to ${other.name}`));
  return { openings, egress: foreign[0] ?? place.fact(waysOut, 'all its networks are internal') };
}

/** It takes traffic from outside: on the port of HTTPS, or on any if it is known as a gateway. */
function isGateway(service: Service): boolean {
  const ports = service
    .all('ports')
    .map((port) => port.text ?? `${port.at('published').text}:${port.at('target').text}`);
  const isKnown = isGatewayName(service.name) || isGatewayImage(service.one('image').text ?? '');
  return ports.some((port) => isKnown || /(?:^|:)443:\d+(?:\/tcp)?$/.test(port));
}

function networksOf(service: Service): string[] {
  if (service.one('network_mode').isSet) return [];
  const names = service
    .layersOf('networks')
    .flatMap((layer) => [...layer.at('networks').texts, ...layer.at('networks').fields.map(({ key }) => key)]);
  return names.length > 0 ? names : ['default'];
}

/** Any driver but a bridge or an overlay may put it on the host's own network, as macvlan does. */
function foreignDriverOf(project: Project, network: string): Fact<never>[] {
  const driver = topLevel(project, 'networks', network, 'driver');
  return driver && !/^(?:bridge|overlay)$/.test(driver.text ?? '')
    ? [driver.unknown(`the network ${network} has the driver ${driver.text}`)]
    : [];
}

/** Undefined for a network that these files do not define in full. */
function kindOf(project: Project, network: string): 'internal' | 'open' | undefined {
  const [external, internal] = ['external', 'internal'].map((key) => topLevel(project, 'networks', network, key));
  const defined = project.documents.flatMap((document) => document.at('networks').fields);
  const isDefined = network === 'default' || defined.some(({ key }) => key === network);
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
