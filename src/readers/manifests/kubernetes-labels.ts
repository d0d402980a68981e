/** The labels that a running pod may have, and that its template does not show. */
import type { Fact } from '../confinement/model.ts';
import { labelsAddedBy } from './kubernetes-kustomize.ts';
import { type Cluster, matchedLabelsOf, nameOf, type Pod } from './kubernetes-objects.ts';
import type { ManifestNode } from './node.ts';

const OF_JOB = [
  'batch.kubernetes.io/controller-uid',
  'batch.kubernetes.io/job-completion-index',
  'batch.kubernetes.io/job-name',
  'controller-uid',
  'job-name',
];
const ADDED_BY_CONTROLLER = new Map([
  ['CronJob', OF_JOB],
  ['DaemonSet', ['controller-revision-hash']],
  ['Deployment', ['pod-template-hash']],
  ['DeploymentConfig', ['deployment', 'deploymentconfig']],
  ['Job', OF_JOB],
  ['Rollout', ['rollouts-pod-template-hash']],
  ['ScaledJob', OF_JOB],
  ['StatefulSet', ['apps.kubernetes.io/pod-index', 'controller-revision-hash', 'statefulset.kubernetes.io/pod-name']],
]);

/** By key, where the label's value comes from. */
function unsettledLabelsOf({ kind, metadata }: Pod, cluster: Cluster): Map<string, string> {
  const labels = metadata.at('labels');
  const ofController = ADDED_BY_CONTROLLER.get(kind)?.filter((key) => !labels.at(key).isSet) ?? [];
  const added = cluster.kustomizations.flatMap(labelsAddedBy).filter(({ key, text }) => labels.at(key).text !== text);
  return new Map([
    ...ofController.map((key) => [key, `its ${kind} adds`] as const),
    ...added.map(({ key }) => [key, 'a Kustomization adds'] as const),
    ...labels.fields.filter(({ isUnresolved }) => isUnresolved).map(({ key }) => [key, 'a variable sets'] as const),
  ]);
}

/** The objects that may select the pod by such a label, each with that doubt. */
export function unsettledSelectors(
  pod: Pod,
  cluster: Cluster,
  kind: 'Service' | 'NetworkPolicy',
): { object: ManifestNode; doubt: Fact<never> }[] {
  const unsettled = unsettledLabelsOf(pod, cluster);
  const mayHold = ({ key, text }: ManifestNode): boolean =>
    unsettled.has(key) || pod.metadata.at('labels', key).text === text;
  return [...unsettled].flatMap(([key, origin]) =>
    cluster
      .selectingBy(key, kind, pod.namespace)
      .filter((object) => matchedLabelsOf(object).fields.every(mayHold))
      .map((object) => ({
        object,
        doubt: object.unknown(`${nameOf(object)} selects pods by the label ${key}, which ${origin}`),
      })),
  );
}
