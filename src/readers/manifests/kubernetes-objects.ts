import { indexBy, type Lookup } from '../../model/lookup.ts';
import { isOfKind } from './kubernetes-kinds.ts';
import { isKustomization } from './kubernetes-kustomize.ts';
import { isUnresolved } from './model.ts';
import type { ManifestNode } from './node.ts';

/** A pod, or the template of one. */
export interface Pod {
  object: ManifestNode;
  kind: string;
  name: string;
  namespace?: string;
  metadata: ManifestNode;
  spec: ManifestNode;
  /** It stands in an object whose controller is not known, and may make anything of it. */
  isFragment?: boolean;
  /** Where it stands, in an object that has several. */
  place?: string;
}

/** Every Kubernetes object in the manifests, indexed so that an export of a whole cluster is quick to judge. */
export class Cluster {
  /** A policy of a network plugin or a mesh, which can both open and close what a NetworkPolicy decides. */
  readonly foreignPolicy: ManifestNode | undefined;
  /** The selector of a NetworkPolicy that holds a variable. */
  readonly unresolvedSelector: ManifestNode | undefined;
  /** An object that shows the cluster to be OpenShift. */
  readonly openShift: ManifestNode | undefined;
  readonly kustomizations: ManifestNode[];
  /** See `keysOf`. */
  readonly #index: Lookup<ManifestNode>;

  constructor(
    objects: ManifestNode[],
    /** Some files could not be read, so an object that is missing here may exist. */
    readonly isPartial: boolean,
  ) {
    this.#index = indexBy(objects, (object) =>
      keysOf(object).flatMap((key) => [key, placed(key, object.at('metadata', 'namespace').text)]),
    );
    this.kustomizations = objects.filter(isKustomization);
    this.openShift = objects.find(
      (object) =>
        object.at('apiVersion').text?.includes('.openshift.io/') ||
        isOfKind(object, '', 'Template', 'DeploymentConfig'),
    );
    this.foreignPolicy = objects.find(
      (object) => object.at('kind').text?.endsWith('NetworkPolicy') && !isStandardPolicy(object),
    );
    this.unresolvedSelector = this.ofKind('NetworkPolicy')
      .map((policy) => policy.at('spec', 'podSelector'))
      .find(hasVariable);
  }

  /** An object that names no namespace lands wherever it is applied, so it may share any. */
  ofKind(kind: string, namespace?: string): ManifestNode[] {
    return [...(namespace === undefined ? this.#index(kind) : this.#index(placed(kind, namespace), placed(kind)))];
  }

  named(kind: string, name: string | undefined, namespace?: string): ManifestNode[] {
    return this.ofKind(`${kind} named ${name}`, namespace);
  }

  /** The PersistentVolumes whose `claimRef` names the claim. */
  volumesReservedFor(claim: string | undefined, namespace?: string): ManifestNode[] {
    return this.#index(`reserved for ${claim}`).filter(
      (volume) =>
        namespace === undefined || (volume.at('spec', 'claimRef', 'namespace').text ?? namespace) === namespace,
    );
  }

  /** The PersistentVolumes that no claim has, and that may be of the class. */
  freeVolumes(storageClass?: string): readonly ManifestNode[] {
    return storageClass === undefined
      ? this.#index('free')
      : this.#index(`free in ${storageClass}`, 'free in any class');
  }

  /** The claims named `PREFIX-0` and so on, and the volumes that are reserved for such names. */
  ofStatefulClaim(prefix: string, namespace?: string): { made: ManifestNode[]; reserved: ManifestNode[] } {
    const numbered = `${prefix}${ANY_NUMBER}`;
    return {
      made: this.named('PersistentVolumeClaim', numbered, namespace),
      reserved: this.volumesReservedFor(numbered, namespace),
    };
  }

  /** Autoscalers and rollouts of any kind that name the pod's controller. */
  scalersOf(pod: Pod): ManifestNode[] {
    return this.ofKind(`scales ${pod.name}`, pod.namespace);
  }

  /** The objects whose selector asks about the label. */
  selectingBy(key: string, kind: 'Service' | 'NetworkPolicy', namespace?: string): ManifestNode[] {
    return this.ofKind(`${kind} by ${key}`, namespace);
  }

  /** The objects that may select the pod. The caller still tests the whole selector. */
  candidatesFor(pod: Pod, kind: 'Service' | 'NetworkPolicy'): ManifestNode[] {
    const labels = ['*', ...pod.metadata.at('labels').fields.map(labelOf)];
    return labels.flatMap((label) => this.ofKind(`${kind} ${label}`, pod.namespace));
  }
}

function placed(key: string, namespace?: string): string {
  return `${key} in ${namespace === undefined ? 'any namespace' : `the namespace ${namespace}`}`;
}

const ANY_NUMBER = '-#';

function withAnyNumber(name: string): string[] {
  return [name, name.replace(/-\d+$/, ANY_NUMBER)];
}

/** The labels that a Service or a NetworkPolicy asks of a pod. */
export function matchedLabelsOf(object: ManifestNode): ManifestNode {
  return object.at('spec', ...(object.at('kind').text === 'Service' ? ['selector'] : ['podSelector', 'matchLabels']));
}

/** Its kind; that with its name, and with the labels that it selects pods by; what it scales; whom it is free for. */
function keysOf(object: ManifestNode): string[] {
  const kind = object.at('kind').text ?? '';
  const labels = matchedLabelsOf(object);
  const expressions = object.at('spec', 'podSelector', 'matchExpressions').items;
  const asked = [...labels.fields.map(({ key }) => key), ...expressions.map((item) => item.at('key').text)];
  const [first] = hasVariable(labels) ? [] : labels.fields;
  const scaled = ['scaleTargetRef', 'workloadRef'].flatMap((key) => object.at('spec', key, 'name').text ?? []);
  return [
    kind,
    `${kind} ${first ? labelOf(first) : '*'}`,
    ...asked.map((key) => `${kind} by ${key}`),
    ...withAnyNumber(object.at('metadata', 'name').text ?? '').map((name) => `${kind} named ${name}`),
    ...scaled.map((name) => `scales ${name}`),
    ...(kind === 'PersistentVolume' ? claimKeysOf(object) : []),
  ];
}

function claimKeysOf(volume: ManifestNode): string[] {
  const [claim, storageClass] = [volume.at('spec', 'claimRef', 'name').text, storageClassOf(volume) ?? ''];
  const reserved = claim ? withAnyNumber(claim).map((name) => `reserved for ${name}`) : [];
  if (claim && !isUnresolved(claim)) return reserved;
  return [...reserved, 'free', claim || isUnresolved(storageClass) ? 'free in any class' : `free in ${storageClass}`];
}

/** Of a claim or a volume. The older annotation still outranks the key. */
export function storageClassOf(object: ManifestNode): string | undefined {
  const annotated = object.at('metadata', 'annotations', 'volume.beta.kubernetes.io/storage-class');
  return annotated.text ?? object.at('spec', 'storageClassName').text;
}

export function hasLabels(wanted: ManifestNode, labels: ManifestNode): boolean {
  return wanted.fields.every(({ key, text }) => labels.at(key).text === text);
}

export function selects(selector: ManifestNode, labels: ManifestNode): boolean {
  const holds = (expression: ManifestNode): boolean => {
    const label = labels.at(expression.at('key').text ?? '').text;
    const isIn = label !== undefined && expression.at('values').texts.includes(label);
    const outcomes = { In: isIn, NotIn: !isIn, Exists: label !== undefined, DoesNotExist: label === undefined };
    return outcomes[expression.at('operator').text as keyof typeof outcomes] === true;
  };
  return hasLabels(selector.at('matchLabels'), labels) && selector.at('matchExpressions').items.every(holds);
}

export function labelOf({ key, text }: ManifestNode): string {
  return `${key}=${text}`;
}

export function hasVariable({ value }: ManifestNode): boolean {
  return isUnresolved(JSON.stringify(value ?? ''));
}

export function isStandardPolicy(policy: ManifestNode): boolean {
  return policy.at('apiVersion').text?.startsWith('networking.k8s.io/') === true;
}

export function nameOf(object: ManifestNode): string {
  return `${object.at('kind').text} ${object.at('metadata', 'name').text ?? '(unnamed)'}`;
}
