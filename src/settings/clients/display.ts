/** Keeps what a client config holds out of names, endpoints and messages. */
import { leavesOf, pairsIn, randomWordsIn, secretsInLeaf } from '../../secrets/find.ts';
import { isReference, kindOfName, variablesIn } from '../../secrets/literals.ts';
import { withoutScheme } from '../../secrets/shapes.ts';
import { HIDDEN, parseHttpUrl } from '../addresses.ts';
import type { Secrets } from '../secrets.ts';
import type { Endpoint } from '../target.ts';
import type { ClientConfig, ClientEntry } from './config.ts';

export function learnSecrets({ entries, straySecrets }: ClientConfig, secrets: Secrets): void {
  const inNames = entries.flatMap(({ name }) => secretsInLeaf({ path: [], text: name }));
  for (const { value } of [...entries.flatMap((entry) => entry.secrets), ...straySecrets, ...inNames]) {
    secrets.addFound(value);
  }
}

/** The words, without whatever stands where a credential would: also a value that we took for a placeholder. */
export function maskWords(words: string[]): string[] {
  return leavesOf(words).map((leaf) => {
    const hidden = pairsIn(leaf)
      .filter(({ name, value }) => kindOfName(name) && !isReference(value))
      .map(({ value }) => withoutScheme(value))
      .filter(Boolean);
    const text = leaf.text.replace(/(:\/\/)[^\s/]+@/g, `$1${HIDDEN}@`);
    return [...hidden, ...randomWordsIn(text)].reduce((rest, value) => rest.replaceAll(value, HIDDEN), text);
  });
}

/** Undefined for a socket, or when a variable stands for the host. */
export function urlOf({ url }: Pick<ClientEntry, 'url'>): URL | undefined {
  const authority = url
    ?.split('/', 3)
    .join('/')
    .replace(/\/\/.*@/, '//');
  return url === undefined || variablesIn(authority ?? '').length > 0 ? undefined : parseHttpUrl(url);
}

/** An endpoint to show. It is never started or contacted, so it need not be complete. */
export function endpointOf(entry: ClientEntry): Endpoint | undefined {
  const [command, ...args] = maskWords(entry.words ?? []);
  if (command !== undefined) return { kind: 'stdio', command, args, mayLaunch: false };
  const url = urlOf(entry);
  if (url) url.username = url.password = '';
  return url && { kind: 'http', url };
}
