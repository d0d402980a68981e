/** Who can reach a pod and what it can reach, from Services and NetworkPolicies. */
import { type Confinement, type Fact, type Opening, reachOfAddress, restated } from '../confinement/model.ts';
import { CLUSTER_DNS, coversEveryAddress } from '../confinement/networks.ts';
import { bindIn } from './command-line.ts';
import { type Cluster, hasVariable, isStandardPolicy, labelOf, nameOf, type Pod } from './kubernetes-objects.ts';
import { isUnresolved } from './model.ts';
import { type ManifestNode, textsOf } from './node.ts';

const DNS_PORT = '53';

function hasLabels(wanted: ManifestNode, labels: ManifestNode): boolean {
  return wanted.fields.every(({ key, text }) => labels.at(key).text === text);
}

function selects(selector: ManifestNode, labels: ManifestNode): boolean {
  const holds = (expression: ManifestNode): boolean => {
    const label = labels.at(expression.at('key').text ?? '').text;
    const isIn = label !== undefined && textsOf(expression.at('values').items).includes(label);
    const outcomes = { In: isIn, NotIn: !isIn, Exists: label !== undefined, DoesNotExist: label === undefined };
    return outcomes[expression.at('operator').text as keyof typeof outcomes] === true;
  };
  return hasLabels(selector.at('matchLabels'), labels) && selector.at('matchExpressions').items.every(holds);
}

/** The policies that isolate the pod in one direction. Their rules add up. */
function policiesFor(pod: Pod, cluster: Cluster, direction: 'Ingress' | 'Egress'): ManifestNode[] {
  return cluster.candidatesFor(pod, 'NetworkPolicy').filter((policy) => {
    const spec = policy.at('spec');
    const listed = textsOf(spec.at('policyTypes').items);
    const implied = spec.at('egress').items.length > 0 ? ['Ingress', 'Egress'] : ['Ingress'];
    return (
      isStandardPolicy(policy) &&
      (listed.length > 0 ? listed : implied).includes(direction) &&
      selects(spec.at('podSelector'), pod.metadata.at('labels'))
    );
  });
}

/** Why the policies in view may not be the ones that apply. */
function doubtAboutPolicies(pod: Pod, cluster: Cluster): Fact<never> | undefined {
  const { foreignPolicy } = cluster;
  if (foreignPolicy)
    return foreignPolicy.unknown(`${nameOf(foreignPolicy)} is of a kind that the scanner does not read`);

  const isPlaced = cluster.ofKind('Kustomization').some((kustomization) => kustomization.at('namespace').isSet);
  const adrift = [...policiesFor(pod, cluster, 'Ingress'), ...policiesFor(pod, cluster, 'Egress')].find(
    (policy) => !isPlaced && policy.at('metadata', 'namespace').text !== pod.namespace,
  );
  if (adrift)
    return adrift.unknown(`only one of it and ${nameOf(adrift)} names a namespace, so they may not share one`);

  return (
    cluster.unresolvedSelector?.unknown() ??
    (cluster.isPartial ? pod.object.unknown('a NetworkPolicy may be in what could not be read') : undefined)
  );
}

function describeSelector(selector: ManifestNode): string {
  const labels = selector.at('matchLabels').fields.map(labelOf);
  const expressions = selector
    .at('matchExpressions')
    .items.map((item) => textsOf([item.at('key'), item.at('operator'), ...item.at('values').items]).join(' '));
  return [...labels, ...expressions].join(',');
}

/** An address block, the labels of pods, or a whole namespace. */
function describePeer(peer: ManifestNode): string {
  const pods = describeSelector(peer.at('podSelector'));
  const namespaces = describeSelector(peer.at('namespaceSelector')).replace('kubernetes.io/metadata.name=', '');
  const everyPod = peer.at('namespaceSelector').isSet ? 'every pod' : 'its own namespace';
  return peer.at('ipBlock', 'cidr').text ?? (pods || (namespaces ? `namespace ${namespaces}` : everyPod));
}

export function egressOf(pod: Pod, cluster: Cluster): Confinement['egress'] {
  const hostNetwork = pod.spec.at('hostNetwork');
  if (hostNetwork.isUnresolved) return hostNetwork.unknown();
  if (hostNetwork.flag) return hostNetwork.fact('open', "it uses the node's network, where no NetworkPolicy applies");
  const policies = policiesFor(pod, cluster, 'Egress');
  const rules = policies.flatMap((policy) => policy.at('spec', 'egress').items);
  const open = rules.find((rule) => {
    const blocks = textsOf(rule.at('to').items.map((peer) => peer.at('ipBlock', 'cidr')));
    return rule.at('to').items.length === 0 || coversEveryAddress(blocks);
  });
  if (open) return open.fact('open', `an egress rule allows any address${describePorts(open)}`);
  const doubt = doubtAboutPolicies(pod, cluster);
  const [first] = policies;
  if (doubt) return doubt;
  if (!first) return pod.object.byDefault('open', 'no NetworkPolicy in the manifests limits its egress');
  const destinations = rules.flatMap((rule) =>
    rule.at('to').items.map((peer): Fact<string> => {
      const isClusterDns =
        !peer.at('ipBlock').isSet && portsOf(rule).length > 0 && portsOf(rule).every((port) => port === DNS_PORT);
      const name = isClusterDns ? CLUSTER_DNS : describePeer(peer);
      return isUnresolved(name) ? peer.unknown() : peer.fact(name, `it may connect to ${name}`);
    }),
  );
  return first.fact(destinations, `${nameOf(first)} denies egress by default`);
}

function portsOf(rule: ManifestNode): string[] {
  return rule.at('ports').items.map((port) => textsOf([port.at('port'), port.at('endPort')]).join('-') || 'any');
}

function describePorts(rule: ManifestNode): string {
  const ports = [...new Set(portsOf(rule))];
  return ports.length > 0 ? ` on port ${ports.join(', ')}` : '';
}

export function resolversOf({ spec }: Pod): Fact<string>[] {
  const listed = spec
    .at('dnsConfig', 'nameservers')
    .items.map((item) =>
      item.isUnresolved ? item.unknown() : item.fact(item.text ?? '', `it resolves names at ${item.text}`),
    );
  const policy = spec.at('dnsPolicy');
  if (policy.text === 'None' && listed.length > 0) return listed;
  const usesCluster =
    policy.text === 'ClusterFirstWithHostNet' ||
    ((policy.text ?? 'ClusterFirst') === 'ClusterFirst' && !spec.at('hostNetwork').flag);
  return [
    ...listed,
    policy.unknown(`it uses the ${usesCluster ? 'cluster' : 'node'}'s resolver, whose upstreams are not known`),
  ];
}

export function openingsOf(container: ManifestNode, pod: Pod, cluster: Cluster): Opening[] {
  const hostNetwork = pod.spec.at('hostNetwork');
  if (hostNetwork.isSet && hostNetwork.flag !== false) {
    const value = textsOf([...container.at('command').items, ...container.at('args').items]);
    const bind = bindIn({ value, evidence: container.cite('its command') });
    const isListening = hostNetwork.flag && container.at('ports').items.length > 0;
    const summary = "it uses the node's network";
    return [bind ?? (isListening ? hostNetwork.fact('every-address', summary) : hostNetwork.unknown(summary))];
  }
  const published = [...hostPortsOf(container), ...publishingServices(container, pod, cluster)];
  const policies = policiesFor(pod, cluster, 'Ingress');
  const admitted = policies.flatMap((policy) => policy.at('spec', 'ingress').items).flatMap(admittedBy);
  const doubt = doubtAboutPolicies(pod, cluster);
  if (policies.length === 0 && !doubt) {
    return [...published, pod.object.byDefault('cluster', 'no NetworkPolicy in the manifests limits who can reach it')];
  }
  if (!doubt && admitted.some(({ value }) => value === 'every-address')) {
    const inside = admitted.map(
      (opening): Opening => (opening.value === 'every-address' ? { ...opening, value: 'cluster' } : opening),
    );
    return [...published, ...inside];
  }
  // Whether a policy holds against traffic that a node forwards depends on the network plugin.
  const guarded = published.map((opening) =>
    restated<never>(opening, undefined, `${opening.evidence.summary}, perhaps behind a policy`),
  );
  return [...guarded, ...admitted, ...(doubt ? [doubt] : [])];
}

function admittedBy(rule: ManifestNode): Opening[] {
  const peers = rule.at('from').items;
  if (peers.length === 0 || coversEveryAddress(textsOf(peers.map((peer) => peer.at('ipBlock', 'cidr'))))) {
    return [rule.fact('every-address', 'an ingress rule admits any source')];
  }
  return peers.map((peer) => {
    const name = describePeer(peer);
    const isInAnyNamespace =
      peer.at('namespaceSelector').isSet && describeSelector(peer.at('namespaceSelector')) === '';
    const isNarrow =
      (peer.at('podSelector', 'matchLabels').fields.length > 0 && !isInAnyNamespace) || /\/(?:32|128)$/.test(name);
    return isUnresolved(name) ? peer.unknown() : peer.fact(isNarrow ? 'peer' : 'cluster', `it admits ${name}`);
  });
}

function hostPortsOf(container: ManifestNode): Opening[] {
  return container.at('ports').items.flatMap((port) => {
    const [hostPort, address] = [port.at('hostPort'), port.at('hostIP')];
    if (!hostPort.isSet || hostPort.text === '0') return [];
    if (address.isUnresolved) return [address.unknown()];
    return [
      hostPort.fact(
        reachOfAddress(address.text ?? ''),
        `hostPort ${hostPort.text} is on ${address.text ?? 'every address'}`,
      ),
    ];
  });
}

function publishingServices(container: ManifestNode, pod: Pod, cluster: Cluster): Opening[] {
  const declares = (target: string | undefined) => (candidate: ManifestNode) =>
    candidate
      .at('ports')
      .items.some((port) => textsOf([port.at('containerPort'), port.at('name')]).includes(target ?? ''));
  // A port that another container of the pod declares is that container's, as with a gateway in a sidecar.
  const mayBeOurs = (port: ManifestNode): boolean => {
    const declaresTarget = declares(port.at('targetPort').text ?? port.at('port').text);
    return declaresTarget(container) || !pod.spec.at('containers').items.some(declaresTarget);
  };
  return cluster.candidatesFor(pod, 'Service').flatMap((service): Opening[] => {
    const spec = service.at('spec');
    const [selector, type] = [spec.at('selector'), spec.at('type')];
    const isPublishing = type.text === 'NodePort' || type.text === 'LoadBalancer';
    const hasExternalIps = spec.at('externalIPs').items.length > 0;
    if (!isPublishing && !hasExternalIps && !type.isUnresolved) return [];
    if (hasVariable(selector)) return [selector.unknown()];
    const isSelected = selector.fields.length > 0 && hasLabels(selector, pod.metadata.at('labels'));
    if (!isSelected || !spec.at('ports').items.some(mayBeOurs)) return [];
    if (type.isUnresolved) return [type.unknown()];
    if (!isPublishing)
      return [spec.at('externalIPs').fact('every-address', `${nameOf(service)} has external addresses`)];
    const isLimited =
      spec.at('loadBalancerSourceRanges').items.some(({ text = '' }) => !coversEveryAddress([text])) ||
      service
        .at('metadata', 'annotations')
        .fields.some(({ key, text }) => /internal/i.test(`${key} ${text}`) && text !== 'false');
    return [
      type.fact(
        isLimited ? 'one-address' : 'every-address',
        `${nameOf(service)} is a ${isLimited ? 'private ' : ''}${type.text}`,
      ),
    ];
  });
}
