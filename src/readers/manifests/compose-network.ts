import { type Opening, reachOfAddress } from '../confinement/model.ts';
import { bindIn } from './command-line.ts';
import type { Project, Service } from './compose-service.ts';
import { resolverAt } from './container.ts';
import { isUnresolved, type Workload } from './model.ts';
import type { ManifestNode } from './node.ts';

type Network = Pick<Workload, 'egress' | 'openings'>;

export function networkOf(service: Service, project: Project, command: Workload['command']): Network {
  const mode = service.one('network_mode');
  const published = service.all('ports').map(publishedBy);
  if (mode.text === 'none') return { egress: mode.fact([], 'it has no network'), openings: [] };
  if (mode.text === 'host') {
    const summary = "it uses the host's network";
    return { egress: mode.fact('open', summary), openings: [bindIn(command) ?? mode.unknown(summary)] };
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
  const peers = neighbours.map((other): Opening => other.place.fact('peer', `it shares a network with ${other.name}`));
  const foreign = joined
    .filter((name) => kindOf(project, name) === undefined)
    .map((name) => place.unknown(`the network ${name} is set up elsewhere`));
  const openings = [...published, ...peers, ...foreign];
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

export function resolversOf(service: Service): Workload['resolvers'] {
  const named = service.all('dns').map(resolverAt);
  return named.length > 0 ? named : [service.place.unknown("it uses the host's resolvers, which are not known")];
}

function networksOf(service: Service): string[] {
  if (service.one('network_mode').isSet) return [];
  const names = service
    .layersOf('networks')
    .flatMap((layer) => [...layer.at('networks').texts, ...layer.at('networks').fields.map(({ key }) => key)]);
  return names.length > 0 ? names : ['default'];
}

/** Undefined for a network that these files do not define in full. */
function kindOf({ documents }: Project, network: string): 'internal' | 'open' | undefined {
  const setting = (key: string): ManifestNode | undefined =>
    documents.map((document) => document.at('networks', network, key)).findLast(({ isSet }) => isSet);
  const [external, internal] = [setting('external'), setting('internal')];
  const defined = documents.flatMap((document) => document.at('networks').fields);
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
