/** Which NetworkPolicies apply to a pod, and why that may not be all. */
import type { Evidence } from '../../model/report.ts';
import type { Fact } from '../confinement/model.ts';
import { unreadKeysOf } from './kubernetes-keys.ts';
import { labelsAddedBy } from './kubernetes-kustomize.ts';
import { type Cluster, isStandardPolicy, labelOf, nameOf, type Pod, selects } from './kubernetes-objects.ts';
import { type ManifestNode, textsOf } from './node.ts';

/** The annotations of Multus, and of GKE's multiple networks. */
const OTHER_NETWORK = /\/(?:networks|default-network|interfaces)$/;

/** The policies that isolate the pod in one direction. Their rules add up. */
export function policiesFor(pod: Pod, cluster: Cluster, direction: 'Ingress' | 'Egress'): ManifestNode[] {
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
  return policiesOf(pod, cluster).flatMap((policy) => unreadKeysOf('NetworkPolicy', policy.at('spec')));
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

/** Why more may be open than those rules say. Rules add up, so what they allow stays allowed. */
export function doubtAboutOthers(pod: Pod, cluster: Cluster): Fact<never> | undefined {
  const attachment = pod.metadata.at('annotations').fields.find(({ key, text }) => text && OTHER_NETWORK.test(key));
  if (attachment) return attachment.unknown(`${attachment.key} joins it to a network that no NetworkPolicy covers`);

  const hook = policiesOf(pod, cluster).find((policy) => policy.at('metadata', 'annotations', 'helm.sh/hook').isSet);
  if (hook) return hook.unknown(`${nameOf(hook)} is a Helm hook, which may not last as long as the release`);

  const added = cluster.kustomizations
    .flatMap(labelsAddedBy)
    .filter(({ key, text }) => pod.metadata.at('labels', key).text !== text);
  const isSelectedBy = ({ key }: ManifestNode): boolean =>
    cluster
      .ofKind('NetworkPolicy', pod.namespace)
      .some((policy) => describeSelector(policy.at('spec', 'podSelector')).includes(key));
  const label = added.find(isSelectedBy);
  if (label) return label.unknown(`a Kustomization adds the label ${label.key}, by which a NetworkPolicy selects pods`);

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
