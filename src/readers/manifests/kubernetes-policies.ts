/** Which NetworkPolicies apply to a pod, and why that may not be all. */
import type { Evidence } from '../../model/report.ts';
import type { Fact } from '../confinement/model.ts';
import { unreadKeysOf } from './kubernetes-keys.ts';
import { unsettledSelectors } from './kubernetes-labels.ts';
import { type Cluster, isStandardPolicy, labelOf, nameOf, type Pod, selects } from './kubernetes-objects.ts';
import { type ManifestNode, textsOf } from './node.ts';

/** The annotations of Multus, and of GKE's multiple networks. */
const OTHER_NETWORK = /\/(?:networks|default-network|interfaces)$/;

/** Marks of an object that is applied only for a while, or never. */
const SHORT_LIVED = ['helm.sh/hook', 'argocd.argoproj.io/hook', 'config.kubernetes.io/local-config'];

type Direction = 'Ingress' | 'Egress';

/** The policies that isolate the pod in one direction. Their rules add up. */
export function policiesFor(pod: Pod, cluster: Cluster, direction: Direction): ManifestNode[] {
  return cluster.candidatesFor(pod, 'NetworkPolicy').filter((policy) => {
    const spec = policy.at('spec');
    const listed = spec.at('policyTypes').texts;
    const implied = spec.at('egress').items.length > 0 ? ['Ingress', 'Egress'] : ['Ingress'];
    return (
      isStandardPolicy(policy) &&
      (listed.length > 0 ? listed : implied).includes(direction) &&
      selects(spec.at('podSelector'), pod.metadata.at('labels'))
    );
  });
}

function policiesOf(pod: Pod, cluster: Cluster): ManifestNode[] {
  return [...new Set([...policiesFor(pod, cluster, 'Ingress'), ...policiesFor(pod, cluster, 'Egress')])];
}

/** Which pods a plugin's policy selects is not known, so beside one, the pod's labels count too. */
export function networkRulesOf(pod: Pod, cluster: Cluster): unknown[] {
  const rules = (['Ingress', 'Egress'] as const).flatMap((direction) =>
    policiesFor(pod, cluster, direction).flatMap((policy) =>
      policy.at('spec', direction.toLowerCase()).items.map(({ value }) => ({ [direction]: value })),
    ),
  );
  return cluster.foreignPolicy ? [...rules, pod.namespace, pod.metadata.at('labels').value] : rules;
}

export function unreadInPolicies(pod: Pod, cluster: Cluster): Evidence[] {
  return policiesOf(pod, cluster).flatMap((policy) => unreadKeysOf('NetworkPolicy', policy));
}

/** Why the rules of the policies in view may not hold for the pod. */
export function doubtAboutRules(pod: Pod, cluster: Cluster): Fact<never> | undefined {
  const { foreignPolicy } = cluster;
  if (foreignPolicy)
    return foreignPolicy.unknown(`${nameOf(foreignPolicy)} is of a kind that the scanner does not read`);

  const isPlaced = cluster.kustomizations.some((kustomization) => kustomization.at('namespace').isSet);
  const unplaced = policiesOf(pod, cluster).find(
    (policy) => !isPlaced && policy.at('metadata', 'namespace').text !== pod.namespace,
  );
  return unplaced?.unknown(`only one of it and ${nameOf(unplaced)} names a namespace, so they may not share one`);
}

/** Why a policy, one of those that isolate a pod, may not be in the cluster. */
function doubtAboutLife(policy: ManifestNode, isolating: ManifestNode[], cluster: Cluster): Fact<never> | undefined {
  const metadata = policy.at('metadata');
  const mark = metadata.at('annotations').fields.find(({ key, flag }) => SHORT_LIVED.includes(key) && flag !== false);
  if (mark) return mark.unknown(`${nameOf(policy)} has ${mark.key}, so it may not stay in the cluster`);
  const namesake = cluster
    .named('NetworkPolicy', metadata.at('name').text, metadata.at('namespace').text)
    .find((other) => !isolating.includes(other));
  return namesake?.unknown(`${nameOf(policy)} is defined twice, and one replaces the other`);
}

/** Why more may be open than those rules say. Rules add up, so what they allow stays allowed. */
export function doubtAboutOthers(pod: Pod, cluster: Cluster, direction: Direction): Fact<never> | undefined {
  const attachment = pod.metadata.at('annotations').fields.find(({ key, text }) => text && OTHER_NETWORK.test(key));
  if (attachment) return attachment.unknown(`${attachment.key} joins it to a network that no NetworkPolicy covers`);

  const policies = policiesFor(pod, cluster, direction);
  const doubts = policies.flatMap((policy) => doubtAboutLife(policy, policies, cluster) ?? []);
  // Any one of them is enough to deny by default.
  if (doubts[0] && doubts.length === policies.length) return doubts[0];

  const [unsettled] = unsettledSelectors(pod, cluster, 'NetworkPolicy');
  if (unsettled) return unsettled.doubt;

  if (cluster.unresolvedSelector) return cluster.unresolvedSelector.unknown();
  return cluster.isPartial ? pod.object.unknown('a NetworkPolicy may be in what could not be read') : undefined;
}

/** Those that ask a label to have one of some values. The others hold for whatever lacks it, or has any value. */
export function namingTermsOf(selector: ManifestNode): string[] {
  const listed = selector.at('matchExpressions').items.filter((item) => item.at('operator').text === 'In');
  return [...selector.at('matchLabels').fields.map(labelOf), ...listed.map(describeExpression)];
}

function describeExpression(expression: ManifestNode): string {
  const [key, operator, values] = [expression.at('key'), expression.at('operator'), expression.at('values').texts];
  return operator.text === 'In' && values.length === 1
    ? `${key.text}=${values[0]}`
    : [...textsOf([key, operator]), ...values].join(' ');
}

export function describeSelector(selector: ManifestNode): string {
  const labels = selector.at('matchLabels').fields.map(labelOf);
  return [...labels, ...selector.at('matchExpressions').items.map(describeExpression)].join(',');
}
