import type { Evidence } from '../../model/report.ts';
import type { ManifestNode } from './node.ts';

/** A Compose service, merged from the blocks that define, extend and override it. */
export class Service {
  constructor(
    readonly name: string,
    /** Later ones win. */
    readonly layers: [ManifestNode, ...ManifestNode[]],
    /** Why some of its settings may be out of view. */
    public doubt?: Evidence,
  ) {}

  get place(): ManifestNode {
    return this.layers[0];
  }

  /** The layers that count for a key: `!override` drops those below it, and `!reset` drops its own too. */
  layersOf(key: string): ManifestNode[] {
    const index = this.layers.findLastIndex((layer) => layer.at(key).tag !== undefined);
    return this.layers.slice(this.layers[index]?.at(key).tag === 'reset' ? index + 1 : Math.max(index, 0));
  }

  one(key: string, ...rest: string[]): ManifestNode {
    const written = this.layersOf(key).map((layer) => layer.at(key, ...rest));
    return written.findLast(({ isSet }) => isSet) ?? this.place.unset(key, ...rest);
  }

  /** Lists add up over the layers. */
  all(key: string): ManifestNode[] {
    return this.layersOf(key).flatMap((layer) => layer.at(key).items);
  }
}

/** The files that `docker compose` would read together. */
export interface Project {
  documents: ManifestNode[];
  services: Service[];
}
