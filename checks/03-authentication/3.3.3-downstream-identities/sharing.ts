/** Where the baseline and the manifests show one identity in two places. */

import {
  defineKeys,
  type Evidence,
  fail,
  INPUT,
  indexBy,
  judgeEach,
  listSome,
  oncePer,
  operator,
  pass,
  runtime,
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

const same = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** An exception may leave out the kind and the namespace: `orders` for `ServiceAccount shop/orders`. */
export function isExcepted(baseline: operator.Baseline | undefined, identity: string): boolean {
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
    const identities = [...new Map(inventory.value.map(({ identity }) => [identity.toLowerCase(), identity])).values()];
    return identities
      .map((identity) => {
        const tools = inventory.value.filter((use) => same(use.identity, identity)).flatMap((use) => use.tools);
        const servers = usersAmong(baseline.entries)(identity.toLowerCase()).filter(
          (entry) => entry !== baseline.entry,
        );
        return { identity, users: [...new Set(tools), ...servers.map(({ name }) => `the server ${name}`)] };
      })
      .filter(({ users }) => users.length > 1);
  },
});

function heldBy({ identity, secretReferences }: runtime.Workload): { value: string; evidence: Evidence }[] {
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
    return undecided(
      "The manifests do not show this server's identity beside another server's.",
      `${INPUT.manifest} for each server`,
    );
  }
  return judgeEach(own, (workload) => {
    const isNeighbour = ({ name }: runtime.Workload): boolean => name !== workload.name;
    const shared = heldBy(workload).filter(
      ({ value }) => holdersOf(value).some(isNeighbour) && !isExcepted(baseline, value),
    );
    if (shared.length === 0)
      return pass(
        'No account or stored secret is shared with another workload, but by exception.',
        workload,
        ...heldBy(workload),
      );
    const message = `${workload.label} shares ${listSome([...new Set(shared.map(({ value }) => value))])} with another workload`;
    // A server and its database hold the same password.
    const breaches = shared.filter(
      (held) =>
        held === workload.identity || holdersOf(held.value).some((other) => isNeighbour(other) && isOtherServer(other)),
    );
    if (breaches.length === 0)
      return undecided(`${message}, which is no server of the baseline.`, INPUT.attestation, ...shared);
    // A pod's default account is bound to nothing unless someone binds it.
    return isUsedDownstream && breaches.some(({ value }) => !/[ /]default$/.test(value))
      ? fail(`${message}, with no exception.`, ...shared)
      : undecided(
          `${message}; whether it is used downstream is not known.`,
          INPUT.setting('declare.callsDownstream'),
          ...shared,
        );
  });
}
