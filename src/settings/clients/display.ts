/** Keeps what a client config holds out of names, endpoints and messages. */

import type { ClientConfig, ClientEntry } from '../../readers/clients/config.ts';
import { urlOf } from '../../readers/urls.ts';
import { secretsInLeaf } from '../../secrets/find.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import type { Endpoint } from '../target.ts';

export function learnSecrets({ entries, straySecrets }: ClientConfig, secrets: Secrets): void {
  const inNames = entries.flatMap(({ name }) => secretsInLeaf({ path: [], text: name }));
  for (const { value } of [...entries.flatMap((entry) => entry.secrets), ...straySecrets, ...inNames]) {
    secrets.addFound(value);
  }
}

/** An endpoint to show. It is never started or contacted. */
export function endpointOf(entry: ClientEntry): Endpoint | undefined {
  const [command, ...args] = entry.words ?? [];
  if (command !== undefined) return { kind: 'stdio', command, args, mayLaunch: false };
  const url = urlOf(entry);
  if (url) url.username = url.password = '';
  return url && { kind: 'http', url };
}
