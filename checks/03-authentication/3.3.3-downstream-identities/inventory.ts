/** The baseline's inventory of downstream identities, and its exceptions. */
import { defineKeys, type Evidence, indexBy, inFile, oncePer, operator, optional, source } from '../../../src/check.ts';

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

export const inventoriedUse = source({
  needs: { inventory: operator.approved(keys.baseline.downstream) },
  collect: ({ inventory }) => (inventory.value.length > 0 ? inventory : undefined),
});

export const anyBaseline = optional(operator.baselineFile);

const same = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** An exception may leave out the kind and the namespace: `orders` for `ServiceAccount shop/orders`. */
export function isExcepted(baseline: operator.Baseline | undefined, identity: string): boolean {
  const names = [identity, identity.replace(/^\w+ /, ''), identity.replace(/^.*[ /]/, '')];
  return (keys.approvedIn(baseline?.entry).sharedIdentities ?? []).some((exception) =>
    names.some((name) => same(exception.identity ?? '', name)),
  );
}

/** A pass that needs an exception cites it, and so waits for the baseline's approval. */
export function exceptionsFor(shared: readonly unknown[], baseline: operator.Baseline | undefined): Evidence[] {
  if (!baseline || shared.length === 0) return [];
  return [inFile(baseline.file, baseline.lineOf(['sharedIdentities']), "the baseline's sharedIdentities")];
}

const usersAmong = oncePer((entries: readonly operator.BaselineEntry[]) =>
  indexBy(entries, (entry) => (keys.approvedIn(entry).downstream ?? []).map(({ identity }) => identity.toLowerCase())),
);

/** Each identity of this server, and the tools and other servers that use it. */
export const sharing = source({
  needs: { inventory: operator.approved(keys.baseline.downstream), baseline: operator.baselineFile },
  collect({ inventory, baseline }) {
    const identities = new Map(inventory.value.map(({ identity }) => [identity.toLowerCase(), identity]));
    const uses = [...identities].map(([key, identity]) => {
      const tools = inventory.value.filter((use) => same(use.identity, identity)).flatMap((use) => use.tools);
      const servers = usersAmong(baseline.entries)(key).filter((entry) => entry !== baseline.entry);
      const users = [...new Set(tools), ...servers.map(({ name }) => `the server ${name}`)];
      return { identity, users, isExcepted: isExcepted(baseline, identity) };
    });
    return { uses, inventory };
  },
});
