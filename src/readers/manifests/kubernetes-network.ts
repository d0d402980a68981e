/** Who can reach a pod and what it can reach, from Services and NetworkPolicies. */

import { type Confinement, type Fact, type Opening, reachOfAddress, restated } from '../confinement/model.ts';
import { CLUSTER_DNS, coversEveryAddress } from '../confinement/networks.ts';
import { bindIn } from './command-line.ts';
import { resolverAt } from './container.ts';
import { isGatewayLabel, isTunnelImage } from './gateways.ts';
import { unsettledSelectors } from './kubernetes-labels.ts';
import { type Cluster, hasLabels, hasVariable, nameOf, type Pod } from './kubernetes-objects.ts';
import {
  describeSelector,
  doubtAboutOthers,
  doubtAboutRules,
  namingTermsOf,
  policiesFor,
} from './kubernetes-policies.ts';
import { isUnresolved } from './model.ts';
import { type ManifestNode, textsOf } from './node.ts';

const DNS_PORT = '53';

/** An address block, the labels of pods, or a whole namespace. Labels alone select pods of `ownNamespace`. */
function describePeer(peer: ManifestNode, ownNamespace = ''): string {
  const pods = describeSelector(peer.at('podSelector'));
  const namespaces = describeSelector(peer.at('namespaceSelector')).replace('kubernetes.io/metadata.name=', '');
  const everyPod = peer.at('namespaceSelector').isSet ? 'every pod' : 'its own namespace';
  const within = pods && !peer.at('namespaceSelector').isSet ? ownNamespace : namespaces;
  const parts = [pods, within && `namespace ${within}`].filter(Boolean);
  return peer.at('ipBlock', 'cidr').text ?? (parts.join(' in ') || everyPod);
}

/** Whoever can start a pod anywhere can give it the labels. */
function isInAnyNamespace(peer: ManifestNode): boolean {
  return peer.at('namespaceSelector').isSet && namingTermsOf(peer.at('namespaceSelector')).length === 0;
}

/** A rule that names no peer allows them all. */
function allowsAnyAddress(peers: ManifestNode[]): boolean {
  return peers.length === 0 || coversEveryAddress(textsOf(peers.map((peer) => peer.at('ipBlock', 'cidr'))));
}

const DNS_PODS = /\b(?:kube-system|(?:core)?dns)\b/;

export function egressOf(pod: Pod, cluster: Cluster): Confinement['egress'] {
  const hostNetwork = pod.spec.at('hostNetwork');
  if (hostNetwork.isUnresolved) return hostNetwork.unknown();
  if (hostNetwork.flag) return hostNetwork.fact('open', "it uses the node's network, where no NetworkPolicy applies");
  const policies = policiesFor(pod, cluster, 'Egress');
  const rules = policies.flatMap((policy) => policy.at('spec', 'egress').items);
  const open = rules.find((rule) => allowsAnyAddress(rule.at('to').items));
  if (open) {
    const ports = [...new Set(portsOf(open))].join(', ');
    return open.fact('open', `an egress rule allows any address${ports && ` on port ${ports}`}`);
  }
  const [doubt, more] = [doubtAboutRules(pod, cluster), doubtAboutOthers(pod, cluster, 'Egress')];
  const [first] = policies;
  if (doubt) return doubt;
  if (!first) return more ?? pod.object.byDefault('open', 'no NetworkPolicy in the manifests limits its egress');
  const destinations = rules.flatMap((rule) => rule.at('to').items.flatMap((peer) => destinationsOf(peer, rule, pod)));
  return first.fact(more ? [...destinations, more] : destinations, `${nameOf(first)} denies egress by default`);
}

function destinationsOf(peer: ManifestNode, rule: ManifestNode, pod: Pod): Fact<string>[] {
  const name = describePeer(peer, isUnresolved(pod.namespace ?? '') ? undefined : pod.namespace);
  if (isUnresolved(name)) return [peer.unknown()];
  const [pods, namespaces] = [peer.at('podSelector'), peer.at('namespaceSelector')];
  // Approving a label does not approve whoever takes it.
  const anywhere =
    isInAnyNamespace(peer) && describeSelector(pods)
      ? [peer.unknown(`it may connect to ${describeSelector(pods)} in any namespace`)]
      : [];
  const isDnsOnly = portsOf(rule).length > 0 && portsOf(rule).every((port) => port === DNS_PORT);
  if (!isDnsOnly || peer.at('ipBlock').isSet) return [peer.fact(name, `it may connect to ${name}`), ...anywhere];
  const isClusterDns = [pods, namespaces]
    .flatMap(namingTermsOf)
    .some((term) => DNS_PODS.test(term) && !term.includes(' In '));
  if (!isClusterDns) return [peer.unknown(`it may ask any resolver that runs in ${name}`)];
  return [peer.fact(CLUSTER_DNS, `it may connect to ${CLUSTER_DNS}`), ...anywhere];
}

function portsOf(rule: ManifestNode): string[] {
  return rule.at('ports').items.map((port) => textsOf([port.at('port'), port.at('endPort')]).join('-') || 'any');
}

export function resolversOf({ spec }: Pod): Fact<string>[] {
  const listed = spec.at('dnsConfig', 'nameservers').items.map(resolverAt);
  const policy = spec.at('dnsPolicy');
  if (policy.text === 'None' && listed.length > 0) return listed;
  const usesCluster =
    policy.text === 'ClusterFirstWithHostNet' ||
    ((policy.text ?? 'ClusterFirst') === 'ClusterFirst' && !spec.at('hostNetwork').flag);
  const owner = usesCluster ? 'cluster' : 'node';
  return [...listed, policy.unknown(`it uses the ${owner}'s resolver, whose upstreams are not known`)];
}

export function openingsOf(container: ManifestNode, pod: Pod, cluster: Cluster): Opening[] {
  const hostNetwork = pod.spec.at('hostNetwork');
  if (hostNetwork.isSet && hostNetwork.flag !== false) {
    const value = [...container.at('command').texts, ...container.at('args').texts];
    const bind = bindIn({ value, evidence: container.cite('its command') });
    const isListening = hostNetwork.flag && container.at('ports').items.length > 0;
    const summary = "it uses the node's network";
    return [bind ?? (isListening ? hostNetwork.fact('every-address', summary) : hostNetwork.unknown(summary))];
  }
  const published = [...hostPortsOf(container), ...publishingServices(container, pod, cluster), ...tunnelsIn(pod)];
  const policies = policiesFor(pod, cluster, 'Ingress');
  const admitted = policies.flatMap((policy) => policy.at('spec', 'ingress').items).flatMap(admittedBy);
  const doubt = doubtAboutRules(pod, cluster) ?? doubtAboutOthers(pod, cluster, 'Ingress');
  if (policies.length === 0 && !doubt) {
    return [...published, pod.object.byDefault('cluster', 'no NetworkPolicy in the manifests limits who can reach it')];
  }
  if (!doubt && admitted.some(({ value }) => value === 'every-address')) {
    const inside = admitted.map((way): Opening => (way.value === 'every-address' ? { ...way, value: 'cluster' } : way));
    return [...published, ...inside];
  }
  // Whether a policy holds against traffic that a node forwards depends on the network plugin.
  const guarded = published.map((opening) =>
    restated<never>(opening, undefined, `${opening.evidence.summary}, perhaps behind a policy`),
  );
  return [...guarded, ...admitted, ...(doubt ? [doubt] : [])];
}

function tunnelsIn({ spec }: Pod): Opening[] {
  const images = ['containers', 'initContainers'].flatMap((key) => spec.at(key).items).map((item) => item.at('image'));
  return images
    .filter(({ text = '' }) => isTunnelImage(text))
    .map((image) => image.unknown('a tunnel runs in its pod'));
}

function admittedBy(rule: ManifestNode): Opening[] {
  const peers = rule.at('from').items;
  if (allowsAnyAddress(peers)) return [rule.fact('every-address', 'an ingress rule admits any source')];
  return peers.map((peer) => {
    const name = describePeer(peer);
    const labels = peer.at('podSelector', 'matchLabels').fields;
    const isNarrow = (labels.length > 0 && !isInAnyNamespace(peer)) || /\/(?:32|128)$/.test(name);
    const role = labels.some(({ key, text = '' }) => isGatewayLabel(key, text)) ? 'gateway' : 'peer';
    return isUnresolved(name) ? peer.unknown() : peer.fact(isNarrow ? role : 'cluster', `it admits ${name}`);
  });
}

function hostPortsOf(container: ManifestNode): Opening[] {
  return container.at('ports').items.flatMap((port): Opening[] => {
    const [hostPort, address] = [port.at('hostPort'), port.at('hostIP')];
    if (!hostPort.isSet || hostPort.text === '0') return [];
    if (address.isUnresolved) return [address.unknown()];
    const reach = reachOfAddress(address.text ?? '');
    return [hostPort.fact(reach, `hostPort ${hostPort.text} is on ${address.text ?? 'every address'}`)];
  });
}

function publishingServices(container: ManifestNode, pod: Pod, cluster: Cluster): Opening[] {
  // A port that another container of the pod declares is that container's, as with a gateway in a sidecar.
  const mayBeOurs = (port: ManifestNode): boolean => {
    const target = port.at('targetPort').text ?? port.at('port').text ?? '';
    const declaresIt = (candidate: ManifestNode): boolean =>
      candidate.at('ports').items.some((own) => textsOf([own.at('containerPort'), own.at('name')]).includes(target));
    return declaresIt(container) || !pod.spec.at('containers').items.some(declaresIt);
  };
  const doubts = new Map(unsettledSelectors(pod, cluster, 'Service').map(({ object, doubt }) => [object, doubt]));
  return [...new Set([...cluster.candidatesFor(pod, 'Service'), ...doubts.keys()])].flatMap((service): Opening[] => {
    const spec = service.at('spec');
    const [selector, type, externalIps] = [spec.at('selector'), spec.at('type'), spec.at('externalIPs')];
    const isPublishing = type.text === 'NodePort' || type.text === 'LoadBalancer';
    if (!isPublishing && externalIps.items.length === 0 && !type.isUnresolved) return [];
    if (hasVariable(selector)) return [selector.unknown()];
    const isSelected = selector.fields.length > 0 && hasLabels(selector, pod.metadata.at('labels'));
    const doubt = doubts.get(service);
    if (doubt && !isSelected) return [doubt];
    if (!isSelected || !spec.at('ports').items.some(mayBeOurs)) return [];
    if (type.isUnresolved) return [type.unknown()];
    if (!isPublishing) return [externalIps.fact('every-address', `${nameOf(service)} has external addresses`)];
    const annotations = service.at('metadata', 'annotations').fields;
    const isPrivate =
      spec.at('loadBalancerSourceRanges').items.some(({ text = '' }) => !coversEveryAddress([text])) ||
      annotations.some(({ key, text }) => /internal/i.test(`${key} ${text}`) && text !== 'false');
    if (isPrivate) return [type.fact('one-address', `${nameOf(service)} is a private ${type.text}`)];
    return [type.fact('every-address', `${nameOf(service)} is a ${type.text}`)];
  });
}
