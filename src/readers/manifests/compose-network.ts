import { type Fact, type Opening, reachOfAddress } from '../confinement/model.ts';
import { bindIn } from './command-line.ts';
import type { Project, Service } from './compose-service.ts';
import { isUnresolved, type Workload } from './model.ts';
import { type ManifestNode, textsOf } from './node.ts';

type Network = Pick<Workload, 'egress' | 'openings' | 'resolvers'>;

export function networkOf(service: Service, project: Project, command: Workload['command']): Network {
  const named = service
    .all('dns')
    .map((item) =>
      item.isUnresolved ? item.unknown() : item.fact(item.text ?? '', `it resolves names at ${item.text}`),
    );
  const resolvers =
    named.length > 0 ? named : [service.place.unknown("it uses the host's resolvers, which are not known")];
  const mode = service.one('network_mode');
  if (mode.text === 'none') return { resolvers, egress: mode.fact([], 'it has no network'), openings: [] };
  if (mode.text === 'host') {
    const summary = "it uses the host's network";
    return { resolvers, egress: mode.fact('open', summary), openings: [bindIn(command) ?? mode.unknown(summary)] };
  }
  if (mode.isSet && mode.text !== 'bridge' && mode.text !== 'default') {
    return { resolvers, egress: mode.unknown(), openings: [mode.unknown()] };
  }

  const joined = networksOf(service);
  const neighbours = project.services.filter(
    (other) => other !== service && !mode.isSet && networksOf(other).some((name) => joined.includes(name)),
  );
  const foreign = joined
    .filter((name) => kindOf(project, name) === undefined)
    .map((name) => service.one('networks').unknown(`the network ${name} is set up elsewhere`));
  const openings = [
    ...service.all('ports').map(publishedBy),
    ...neighbours.map(({ name, place }): Opening => place.fact('peer', `it shares a network with ${name}`)),
    ...foreign,
  ];
  return { resolvers, openings, egress: egressOf(service, project, neighbours, foreign[0]) };
}

function networksOf(service: Service): string[] {
  if (service.one('network_mode').isSet) return [];
  const names = service
    .layersOf('networks')
    .flatMap((layer) => [...textsOf(layer.at('networks').items), ...layer.at('networks').fields.map(({ key }) => key)]);
  return names.length > 0 ? names : ['default'];
}

/** Undefined for a network that these files do not define in full. */
function kindOf({ documents }: Project, network: string): 'internal' | 'open' | undefined {
  const setting = (key: string): ManifestNode | undefined =>
    documents.map((document) => document.at('networks', network, key)).findLast(({ isSet }) => isSet);
  const [external, internal] = [setting('external'), setting('internal')];
  const isDefined =
    network === 'default' ||
    documents.some((document) => document.at('networks').fields.some(({ key }) => key === network));
  if (!isDefined || (external && external.flag !== false) || internal?.isUnresolved) return undefined;
  return internal?.flag ? 'internal' : 'open';
}

function egressOf(service: Service, project: Project, neighbours: Service[], foreign?: Fact<never>): Network['egress'] {
  const joined = networksOf(service);
  const open = joined.find((name) => kindOf(project, name) === 'open');
  const place = service.one('networks');
  if (joined.length === 0)
    return service.one('network_mode').fact('open', "it can reach any address from Docker's default bridge");
  if (open !== undefined)
    return place.byDefault('open', `it can reach any address, since the network "${open}" is not internal`);
  if (foreign) return foreign;
  // A neighbour that is also on an outer network is a way out.
  const waysOut = neighbours
    .filter((other) => networksOf(other).some((name) => kindOf(project, name) !== 'internal'))
    .map(({ name, place: block }) => block.fact(name, `it may connect to ${name}`));
  return place.fact(waysOut, 'all its networks are internal');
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
