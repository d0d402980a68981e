/** The keys, client ids and accounts that configs write for each server. */
import { unescape } from 'node:querystring';
import { clients, commands, indexBy, oncePer, secrets } from '../../../src/check.ts';

type Entry = clients.ClientEntry;

interface IdentityValue {
  name: string;
  value: string;
  /** It may be no password. */
  isUnsure?: boolean;
}

/** More than a message has room for. */
const MAX_NAMED = 30;

function isAccount({ name, value }: secrets.Pair): boolean {
  const isNamedSo = /(?:client (?:id|email)|service account(?: (?:email|id|name))?|role arn|access key id)$/.test(
    secrets.wordsOf(name).join(' '),
  );
  return isNamedSo && !secrets.isReference(value) && !secrets.isPlaceholder(value);
}

/** One address is one stored secret. With a variable in it, it may differ for each server. */
function isStoredSecret({ name, value }: secrets.Pair): boolean {
  return (
    secrets.kindOfName(name) !== undefined && secrets.isStoreAddress(value) && secrets.variablesIn(value).length === 0
  );
}

/** Without the encoding and the user that one way of sending it adds. */
function bareSecretOf({ name = '', rule, value }: Pick<secrets.Secret, 'name' | 'rule' | 'value'>): string {
  if (rule === 'password in a URL') return unescape(value);
  if (rule === 'Basic credential') return withoutUser(Buffer.from(value, 'base64').toString());
  return /(?:auth|credentials?|login)$/i.test(name) ? withoutUser(value) : value;
}

/** Some services take the key as the user, with a short word or nothing as its password. */
function withoutUser(login: string): string {
  const [, user = '', password = ''] = /^([^:/]+)[:/](.*)$/s.exec(login) ?? [];
  if (password.length >= 6) return password;
  return secrets.looksRandom(user) ? user : login;
}

/** The values that say who a server is downstream. They are compared in memory, so no digest of one is ever shown. */
export function identityValuesIn(block: unknown): IdentityValue[] {
  return secrets.leavesOf(block).flatMap((leaf) => {
    const found = secrets
      .secretsInLeaf(leaf)
      .filter(
        (one) => secrets.isConfirmed(one) || one.rule === secrets.PASSWORD_LIKE_RULE || bareSecretOf(one) !== one.value,
      );
    const named = found.map(({ name, rule, value, certainty }) => ({
      name: name ?? rule,
      value: bareSecretOf({ name, rule, value }),
      isUnsure: certainty !== 'confirmed',
    }));
    return [...named, ...secrets.pairsIn(leaf).filter((pair) => isAccount(pair) || isStoredSecret(pair))];
  });
}

/** `npx -y a@latest` starts what `npx a` does. */
function withoutVersions(words: string[]): string[] {
  return words
    .filter((word) => word !== '-y' && word !== '--yes')
    .map((word) => word.replace(/^(@?[\w./-]+)(?:@|==)(?:latest|[\^~v]?\d[\w.-]*)$/, '$1'));
}

function commandOf({ words, url, raw }: Entry): string {
  return JSON.stringify([words ? withoutVersions(words) : url, raw.cwd]);
}

/** In another file, the same command with other variables may be this server once more, or a second one. */
export function mayBeSameServer(one: Entry, other: Entry): boolean {
  return one.config !== other.config && commandOf(one) === commandOf(other);
}

/** One server listed in two clients or projects is not two servers: it has the same key, launch, or both. */
const marksOf = oncePer((entry: Entry) => {
  const variables = Object.entries(entry.env).map(String).sort();
  const [name, endpoint] = [`name ${entry.key.toLowerCase()}`, JSON.stringify([commandOf(entry), variables])];
  return [name, endpoint, JSON.stringify([name, endpoint]), `${name} ${commandOf(entry)}`];
});

const byMark = oncePer((entries: readonly Entry[]) => indexBy(entries, marksOf));

/** Whether one has our name and another launch. It may be this server in another client, or a different one. */
export function hasNamesake(entries: readonly Entry[], own: Entry): boolean {
  const [sameName = 0, , , sameLaunchToo = 0] = marksOf(own).map((mark) => byMark(entries)(mark).length);
  return sameName > sameLaunchToo;
}

/** How many of the entries are other servers than ours, and the first of them, without going through a whole fleet. */
export function othersAmong(entries: readonly Entry[], own: Entry | undefined): { total: number; first: Entry[] } {
  const ours = own ? marksOf(own) : [];
  const [sameName = 0, sameEndpoint = 0, sameBoth = 0] = ours.map((mark) => byMark(entries)(mark).length);
  const total = entries.length - sameName - sameEndpoint + sameBoth;
  const first: Entry[] = [];
  for (const entry of entries) {
    if (first.length === Math.min(total, MAX_NAMED)) break;
    if (!marksOf(entry).some((mark) => ours.includes(mark))) first.push(entry);
  }
  return { total, first };
}

/** One key file is one account. In a container, the same path may lead to another file. */
function keyFilesOf({ words = [], env }: Entry): IdentityValue[] {
  if (commands.containerRun(words)) return [];
  return Object.entries(env)
    .filter(([name, value]) => secrets.namesCredential(name.replace(/_(?:FILE|PATH)$/, '')) && /^[/~]/.test(value))
    .map(([name, value]) => ({ name, value }));
}

export const valuesOf = oncePer((entry: Entry) => [...identityValuesIn(entry.raw), ...keyFilesOf(entry)]);

export const identitiesAmong = oncePer((entries: readonly Entry[]) => {
  const holders = entries.filter((entry) => valuesOf(entry).length > 0);
  const withEnvFile = entries.find(({ words = [], raw }) => clients.envFilesNamedIn(words, raw).length > 0);
  return { holders, withEnvFile, holdersOf: indexBy(holders, (entry) => valuesOf(entry).map(({ value }) => value)) };
});
