import { indexBy, type Lookup } from '../model/lookup.ts';
import { describeEndpoint, isNamed, nameKeysOf, type Target } from './target.ts';
import type { Waiver } from './waivers.ts';

export type Nameable = Pick<Target, 'name' | 'endpoint'> & Partial<Pick<Target, 'secrets'>>;

const REDACTED = /\[redacted\]|…/;

/** People copy a name from a report, where a secret in a command line is redacted, so that spelling counts too. */
function redactedNamesOf({ name, endpoint, secrets }: Nameable): string[] {
  const spellings = endpoint ? [name, describeEndpoint(endpoint)] : [name];
  return spellings.flatMap((spelling) => secrets?.redact(spelling) ?? []).filter((shown) => REDACTED.test(shown));
}

function isAbout(server: Nameable, written: string): boolean {
  return isNamed(server, written) || redactedNamesOf(server).includes(written);
}

function keysOf(server: Nameable): string[] {
  return [...nameKeysOf(server), ...redactedNamesOf(server).map((name) => name.toLowerCase())];
}

/** The way to find, in their order, the waivers or attestations that name a server or name none. */
export function indexByServer<Item extends { server?: string }>(items: readonly Item[]): (server: Nameable) => Item[] {
  const find = indexBy(items, ({ server }) => [server?.toLowerCase()]);
  return (server) =>
    items.length === 0
      ? []
      : find(undefined, ...keysOf(server)).filter((item) => item.server === undefined || isAbout(server, item.server));
}

/** The way to tell whether a name is that of one of these servers. */
export function indexOfServers(servers: readonly Nameable[]): (written: string) => boolean {
  let find: Lookup<Nameable> | undefined;
  return (written) =>
    (find ??= indexBy(servers, keysOf))(written.toLowerCase()).some((server) => isAbout(server, written));
}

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
