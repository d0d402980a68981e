import type { Evidence } from '../../report/model.ts';
import type { Spot } from './spot.ts';

/** A Compose service, merged from the blocks that define, extend and override it. */
export class Service {
  constructor(
    readonly name: string,
    /** Later ones win. */
    readonly layers: [Spot, ...Spot[]],
    /** Why some of its settings may be out of view. */
    public doubt?: Evidence,
  ) {}

  get place(): Spot {
    return this.layers[0];
  }

  one(...path: string[]): Spot {
    return this.layers.map((layer) => layer.at(...path)).findLast(({ isSet }) => isSet) ?? this.place.at(...path);
  }

  /** Lists add up over the layers. */
  all(key: string): Spot[] {
    return this.layers.flatMap((layer) => layer.at(key).items);
  }
}

/** The files that `docker compose` would read together. */
export interface Project {
  documents: Spot[];
  services: Service[];
}
