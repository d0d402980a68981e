import type { Target } from './target.ts';
import type { Waiver } from './waivers.ts';

/** Points out, under this target, those of its waivers that name none of the servers. */
export function noteStrayWaivers(target: Target, isServer: (written: string) => boolean): void {
  const strays = target.waivers.filter(({ server }) => server && !isServer(server));
  const notes = strays.map(
    (waiver) => `${describeWaiver(waiver)} is unused: no server here is named "${waiver.server}".`,
  );
  target.notes = [...target.notes, ...notes];
}

export function describeWaiver({ check, assertion, file, line }: Waiver): string {
  return `The waiver for ${check}${assertion ? ` ${assertion}` : ''} (${file}:${line})`;
}
