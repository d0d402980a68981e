import type { Spot } from './spot.ts';

/** A pod, or the template of one. */
export interface Pod {
  object: Spot;
  kind: string;
  name: string;
  namespace?: string;
  metadata: Spot;
  spec: Spot;
}

/** Every Kubernetes object in the manifests. */
export class Cluster {
  readonly #byKind = new Map<string, Spot[]>();

  constructor(
    objects: Spot[],
    /** Some files could not be read, so an object that is missing here may exist. */
    readonly isPartial: boolean,
  ) {
    for (const object of objects) {
      const kind = object.at('kind').text ?? '';
      const siblings = this.#byKind.get(kind) ?? [];
      siblings.push(object);
      this.#byKind.set(kind, siblings);
    }
  }

  /** An object that names no namespace lands wherever it is applied, so it may share any. */
  ofKind(kind: string, namespace?: string): Spot[] {
    return (this.#byKind.get(kind) ?? []).filter(
      (object) => namespace === undefined || (object.at('metadata', 'namespace').text ?? namespace) === namespace,
    );
  }

  /** A policy of a network plugin or a mesh, which can both open and close what a NetworkPolicy decides. */
  get foreignPolicy(): Spot | undefined {
    const policies = [...this.#byKind].flatMap(([kind, objects]) => (kind.endsWith('NetworkPolicy') ? objects : []));
    return policies.find((policy) => !isStandardPolicy(policy));
  }
}

export function isStandardPolicy(policy: Spot): boolean {
  return policy.at('apiVersion').text?.startsWith('networking.k8s.io/') === true;
}

export function nameOf(object: Spot): string {
  return `${object.at('kind').text} ${object.at('metadata', 'name').text ?? '(unnamed)'}`;
}
