import type { Area, Group } from './area.ts';
import { authentication } from './authentication.ts';
import { clients } from './clients.ts';
import { deployment } from './deployment.ts';
import { governance } from './governance.ts';
import { logs } from './logs.ts';
import { serverConfiguration } from './server-configuration.ts';
import { shared } from './shared.ts';

const AREAS = [shared, governance, authentication, serverConfiguration, logs, clients, deployment] as const;

type Merged<Areas extends readonly Area[], G extends Group> = Areas extends readonly [
  infer First,
  ...infer Rest extends Area[],
]
  ? (First extends Record<G, infer Shape> ? Shape : unknown) & Merged<Rest, G>
  : Record<never, never>;

/** The keys of one group, from every area. */
export function keysOf<G extends Group>(group: G): Merged<typeof AREAS, G> {
  const entries = AREAS.flatMap((area: Area) => Object.entries(area[group] ?? {}));
  const shape = Object.fromEntries(entries);
  if (Object.keys(shape).length < entries.length) throw new Error(`two areas define the same ${group} key`);
  return shape as Merged<typeof AREAS, G>;
}
