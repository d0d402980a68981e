/** Keeps what a client config holds out of names, endpoints and messages. */
import { secretsInLeaf } from '../../secrets/find.ts';
import { variablesIn } from '../../secrets/literals.ts';
import { parseHttpUrl } from '../addresses.ts';
import type { Secrets } from '../secrets.ts';
import type { Endpoint } from '../target.ts';
import type { ClientConfig, ClientEntry } from './config.ts';

export function learnSecrets({ entries, straySecrets }: ClientConfig, secrets: Secrets): void {
  const inNames = entries.flatMap(({ name }) => secretsInLeaf({ path: [], text: name }));
  for (const { value } of [...entries.flatMap((entry) => entry.secrets), ...straySecrets, ...inNames]) {
    secrets.addFound(value);
  }
}

/** Undefined for a socket, or when a variable stands for the host. */
export function urlOf({ url }: Pick<ClientEntry, 'url'>): URL | undefined {
  const authority = url
    ?.split('/', 3)
    .join('/')
    .replace(/\/\/.*@/, '//');
  return url === undefined || variablesIn(authority ?? '').length > 0 ? undefined : parseHttpUrl(url);
}

/** An endpoint to show. It is never started or contacted. */
export function endpointOf(entry: ClientEntry): Endpoint | undefined {
  const [command, ...args] = entry.words ?? [];
  if (command !== undefined) return { kind: 'stdio', command, args, mayLaunch: false };
  const url = urlOf(entry);
  if (url) url.username = url.password = '';
  return url && { kind: 'http', url };
}
