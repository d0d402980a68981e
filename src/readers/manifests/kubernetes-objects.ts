import { indexBy, type Lookup } from '../../model/lookup.ts';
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
}

/** Every Kubernetes object in the manifests, indexed so that an export of a whole cluster is quick to judge. */
export class Cluster {
  /** A policy of a network plugin or a mesh, which can both open and close what a NetworkPolicy decides. */
  readonly foreignPolicy: ManifestNode | undefined;
  /** The selector of a NetworkPolicy that holds a variable. */
  readonly unresolvedSelector: ManifestNode | undefined;
  /** By kind, and for objects that select pods, also by kind and the first label that they ask for. */
  readonly #index: Lookup<ManifestNode>;

  constructor(
    objects: ManifestNode[],
    /** Some files could not be read, so an object that is missing here may exist. */
    readonly isPartial: boolean,
  ) {
    this.#index = indexBy(objects, (object) => {
      const kind = object.at('kind').text;
      const labels = object.at('spec', ...(kind === 'Service' ? ['selector'] : ['podSelector', 'matchLabels']));
      const [first] = hasVariable(labels) ? [] : labels.fields;
      const scaled = ['scaleTargetRef', 'workloadRef'].flatMap((key) => object.at('spec', key, 'name').text ?? []);
      return [kind, `${kind} ${first ? labelOf(first) : '*'}`, ...scaled.map((name) => `scales ${name}`)];
    });
    this.foreignPolicy = objects.find(
      (object) => object.at('kind').text?.endsWith('NetworkPolicy') && !isStandardPolicy(object),
    );
    this.unresolvedSelector = this.ofKind('NetworkPolicy')
      .map((policy) => policy.at('spec', 'podSelector'))
      .find(hasVariable);
  }

  /** An object that names no namespace lands wherever it is applied, so it may share any. */
  ofKind(kind: string, namespace?: string): ManifestNode[] {
    return this.#index(kind).filter(
      (object) => namespace === undefined || (object.at('metadata', 'namespace').text ?? namespace) === namespace,
    );
  }

  /** Autoscalers and rollouts of any kind that name the pod's controller. */
  scalersOf(pod: Pod): ManifestNode[] {
    return this.ofKind(`scales ${pod.name}`, pod.namespace);
  }

  /** The objects that may select the pod. The caller still tests the whole selector. */
  candidatesFor(pod: Pod, kind: 'Service' | 'NetworkPolicy'): ManifestNode[] {
    const labels = ['*', ...pod.metadata.at('labels').fields.map(labelOf)];
    return labels.flatMap((label) => this.ofKind(`${kind} ${label}`, pod.namespace));
  }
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
