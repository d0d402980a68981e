/** Where the configs of two servers hold the same key, client id or service account. */

import {
  allOf,
  type Config,
  clients,
  count,
  fail,
  INPUT,
  indexBy,
  oncePer,
  operator,
  pass,
  quote,
  secrets,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { isExcepted } from './sharing.ts';

/** More than a message has room for. */
const MAX_NAMED = 30;

/** The values that say who a server is downstream. They are compared in memory, so no digest of one is ever shown. */
function identityValuesIn(block: unknown): { name: string; value: string }[] {
  return secrets.leavesOf(block).flatMap((leaf) => [
    ...secrets
      .secretsInLeaf(leaf)
      .filter(({ certainty }) => certainty === 'confirmed')
      .map(({ name, rule, value }) => ({ name: name ?? rule, value })),
    ...secrets
      .pairsIn(leaf)
      .filter(
        ({ name, value }) =>
          /(?:client id|service account)$/.test(secrets.wordsOf(name).join(' ')) &&
          !secrets.isReference(value) &&
          !secrets.isPlaceholder(value),
      ),
  ]);
}

/** One server listed in two clients or projects is not two servers: it has the same key, or the same endpoint. */
const marksOf = oncePer(({ key, words, url }: clients.ClientEntry) => {
  const [name, endpoint] = [key.toLowerCase(), String(words ?? url)];
  return { name, endpoint, both: JSON.stringify([name, endpoint]) };
});

/** How many of the entries are other servers than a given one, and the first of them. */
const othersAmong = oncePer((entries: readonly clients.ClientEntry[]) => {
  const by = (mark: 'name' | 'endpoint' | 'both') => {
    const find = indexBy(entries, (entry) => [marksOf(entry)[mark]]);
    return (own: clients.ClientEntry | undefined): number => (own ? find(marksOf(own)[mark]).length : 0);
  };
  const [sameName, sameEndpoint, sameBoth] = [by('name'), by('endpoint'), by('both')];
  return (own: clients.ClientEntry | undefined): { total: number; first: clients.ClientEntry[] } => {
    const total = entries.length - sameName(own) - sameEndpoint(own) + sameBoth(own);
    const ours = own && marksOf(own);
    const first: clients.ClientEntry[] = [];
    for (const entry of entries) {
      if (first.length === Math.min(total, MAX_NAMED)) break;
      const { name, endpoint } = marksOf(entry);
      if (name !== ours?.name && endpoint !== ours?.endpoint) first.push(entry);
    }
    return { total, first };
  };
});

const valuesOf = oncePer(({ raw }: clients.ClientEntry) => identityValuesIn(raw));

const identitiesAmong = oncePer((entries: readonly clients.ClientEntry[]) => {
  const holders = entries.filter((entry) => valuesOf(entry).length > 0);
  return { holders, holdersOf: indexBy(holders, (entry) => valuesOf(entry).map(({ value }) => value)) };
});

export function judgeReuse(
  { entry, allEntries }: clients.Clients,
  config: Config | undefined,
  baseline: operator.Baseline | undefined,
): Verdict {
  const own = [...(entry ? valuesOf(entry) : []), ...identityValuesIn(config?.document.value)];
  const { holders, holdersOf } = identitiesAmong(allEntries);
  const compared = othersAmong(holders)(entry);
  const place = entry?.evidence ?? config?.cite([], "the server's config");
  if (!place || own.length === 0 || compared.total === 0) {
    return undecided('The files do not show an identity of this server beside one of another.', INPUT.attestation);
  }
  const reuses = own
    .filter(({ name }) => !isExcepted(baseline, name))
    .flatMap(({ name, value }) =>
      othersAmong(holdersOf(value))(entry).first.map((peer) =>
        fail(`The server ${quote(peer.name)} has the same value as this one's ${name}.`, place, peer),
      ),
    );
  const distinct = `Its values differ from those of ${count(compared.total, 'other server')}, but by exception.`;
  return allOf([...reuses, pass(distinct, place, ...compared.first)]);
}
