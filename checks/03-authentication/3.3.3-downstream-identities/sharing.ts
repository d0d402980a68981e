/** Where the baseline, the manifests and the configs show one identity in two places. */

import {
  type Config,
  clients,
  count,
  defineKeys,
  fail,
  INPUT,
  indexBy,
  judgeEach,
  judgeSet,
  listSome,
  oncePer,
  operator,
  pass,
  quote,
  runtime,
  secrets,
  source,
  undecided,
  type Verdict,
} from '../../../src/check.ts';

export const keys = defineKeys({
  baseline: {
    downstream: ({ keys, listOf, text }) =>
      listOf(
        keys({
          tools: listOf(text).describe('The tools that use this identity.'),
          system: text.describe('The system that they reach.'),
          identity: text.describe('The service identity.'),
          permissions: listOf(text).describe('What it may do there.'),
        }),
      ).describe('The downstream identity of each tool.'),
    noDownstream: 'The tools that reach no other system.',
    sharedIdentities: ({ date, listOf, optionalKeys, text }) =>
      listOf(
        optionalKeys({
          identity: text.describe('The identity, or the variable or account that holds it.'),
          reason: text.describe('Why it is shared.'),
          owner: text.describe('Who answers for that.'),
          controls: listOf(text).describe('What makes up for it.'),
          expires: date.describe('The last day on which the exception holds.'),
          reviewed: date.describe('When it was last reviewed.'),
        }),
      ).describe('The approved exceptions to one identity for each server and tool.'),
  },
});

/** More than a message has room for. */
const MAX_NAMED = 30;

const same = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** An exception may leave out the kind and the namespace: `orders` for `ServiceAccount shop/orders`. */
function isExcepted(baseline: operator.Baseline | undefined, identity: string): boolean {
  const names = [identity, identity.replace(/^\w+ /, ''), identity.replace(/^.*[ /]/, '')];
  return (keys.approvedIn(baseline?.entry).sharedIdentities ?? []).some((exception) =>
    names.some((name) => same(exception.identity ?? '', name)),
  );
}

const usersAmong = oncePer((entries: readonly operator.BaselineEntry[]) =>
  indexBy(entries, (entry) => (keys.approvedIn(entry).downstream ?? []).map(({ identity }) => identity.toLowerCase())),
);

/** Each identity of this server that more than one tool or server uses, and who uses it. */
export const sharing = source({
  needs: { inventory: operator.approved(keys.baseline.downstream), baseline: operator.baselineFile },
  collect({ inventory, baseline }) {
    const identities = new Map(inventory.value.map(({ identity }) => [identity.toLowerCase(), identity]));
    const shared = [...identities].flatMap(([key, identity]) => {
      const tools = inventory.value.filter((use) => same(use.identity, identity)).flatMap((use) => use.tools);
      const servers = usersAmong(baseline.entries)(key).filter((entry) => entry !== baseline.entry);
      const users = [...new Set(tools), ...servers.map(({ name }) => `the server ${name}`)];
      return users.length > 1 ? { identity, users, isExcepted: isExcepted(baseline, identity) } : [];
    });
    return { shared, inventory };
  },
});

function heldBy({ identity, secretReferences }: runtime.Workload): operator.Stated<string>[] {
  return [...(identity ? [identity] : []), ...secretReferences];
}

const runningAmong = oncePer((all: runtime.Workload[]) => {
  const running = all.filter(({ kind }) => kind !== 'dockerfile');
  const holdersOf = indexBy(running, (workload) => heldBy(workload).map(({ value }) => value));
  return { names: new Set(running.map(({ name }) => name)), holdersOf };
});

const byName = oncePer((entries: readonly operator.BaselineEntry[]) => indexBy(entries, ({ name }) => [name]));

export function judgeWorkloads(
  own: runtime.Workload[],
  all: runtime.Workload[],
  baseline: operator.Baseline | undefined,
  isUsedDownstream: boolean,
): Verdict {
  const { names, holdersOf } = runningAmong(all);
  const isOtherServer = (workload: runtime.Workload): boolean =>
    baseline !== undefined &&
    byName(baseline.entries)(...runtime.namesOf(workload)).some((entry) => entry !== baseline.entry);
  if (names.size < 2 || own.flatMap(heldBy).length === 0) {
    const message = "The manifests do not show this server's identity beside another server's.";
    return undecided(message, `${INPUT.manifest} for each server`);
  }
  return judgeEach(own, (workload) => {
    const held = heldBy(workload);
    const isNeighbour = ({ name }: runtime.Workload): boolean => name !== workload.name;
    const shared = held.filter(({ value }) => holdersOf(value).some(isNeighbour) && !isExcepted(baseline, value));
    if (shared.length === 0)
      return pass('No account or stored secret is shared with another workload, but by exception.', workload, ...held);
    const seen = `${workload.label} shares ${listSome([...new Set(shared.map(({ value }) => value))])} with another workload`;
    // A server and its database hold the same password.
    const isPeer = (other: runtime.Workload): boolean => isNeighbour(other) && isOtherServer(other);
    const breaches = shared.filter((one) => one === workload.identity || holdersOf(one.value).some(isPeer));
    if (breaches.length === 0)
      return undecided(`${seen}, which is no server of the baseline.`, INPUT.attestation, ...shared);
    // A pod's default account is bound to nothing unless someone binds it.
    if (isUsedDownstream && breaches.some(({ value }) => !/[ /]default$/.test(value)))
      return fail(`${seen}, with no exception.`, ...shared);
    const input = INPUT.setting('declare.callsDownstream');
    return undecided(`${seen}; whether it is used downstream is not known.`, input, ...shared);
  });
}

/** The values that say who a server is downstream. They are compared in memory, so no digest of one is ever shown. */
function identityValuesIn(block: unknown): { name: string; value: string }[] {
  return secrets.leavesOf(block).flatMap((leaf) => [
    ...secrets
      .secretsInLeaf(leaf)
      .filter(secrets.isConfirmed)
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
  const [name, endpoint] = [`name ${key.toLowerCase()}`, `endpoint ${String(words ?? url)}`];
  return [name, endpoint, JSON.stringify([name, endpoint])];
});

const byMark = oncePer((entries: readonly clients.ClientEntry[]) => indexBy(entries, marksOf));

/** How many of the entries are other servers than ours, and the first of them. A fleet is too large to go through. */
function othersAmong(entries: readonly clients.ClientEntry[], own: clients.ClientEntry | undefined) {
  const ours = own ? marksOf(own) : [];
  const [sameName = 0, sameEndpoint = 0, sameBoth = 0] = ours.map((mark) => byMark(entries)(mark).length);
  const total = entries.length - sameName - sameEndpoint + sameBoth;
  const first: clients.ClientEntry[] = [];
  for (const entry of entries) {
    if (first.length === Math.min(total, MAX_NAMED)) break;
    if (!marksOf(entry).some((mark) => ours.includes(mark))) first.push(entry);
  }
  return { total, first };
}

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
  const compared = othersAmong(holders, entry);
  const place = entry?.evidence ?? config?.cite([], "the server's config");
  if (!place || own.length === 0 || compared.total === 0)
    return undecided('The files do not show an identity of this server beside one of another.', INPUT.attestation);
  const reuses = own
    .filter(({ name }) => !isExcepted(baseline, name))
    .flatMap(({ name, value }) =>
      othersAmong(holdersOf(value), entry).first.map((peer) =>
        fail(`The server ${quote(peer.name)} has the same value as this one's ${name}.`, place, peer),
      ),
    );
  const distinct = `Its values differ from those of ${count(compared.total, 'other server')}, but by exception.`;
  const ifClean = pass(distinct, place, ...compared.first);
  return judgeSet({ verdicts: reuses, counted: { judged: compared.total, ifClean } });
}
