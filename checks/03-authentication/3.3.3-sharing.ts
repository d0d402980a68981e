/** Where the baseline, the configs and the manifests show one identity in two places. */
import { fail, INPUT, judgeEach, listSome, pass, source, undecided, type Verdict } from '../../src/check.ts';
import { approved, baselineFile } from '../../src/evidence/baseline.ts';
import { isCalled, type Workload } from '../../src/evidence/manifests.ts';
import type { Evidence } from '../../src/report/model.ts';
import { leavesOf, pairsIn, secretsInLeaf } from '../../src/secrets/find.ts';
import { isPlaceholder, isReference, wordsOf } from '../../src/secrets/literals.ts';
import type { Baseline } from '../../src/settings/baseline.ts';
import type { ClientEntry } from '../../src/settings/clients/config.ts';

const same = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** An exception may leave out the kind and the namespace: `orders` for `ServiceAccount shop/orders`. */
export function isExcepted(baseline: Baseline | undefined, identity: string): boolean {
  const names = [identity, identity.replace(/^\w+ /, ''), identity.replace(/^.*[ /]/, '')];
  return (baseline?.entry?.sharedIdentities ?? []).some((exception) =>
    names.some((name) => same(exception.identity ?? '', name)),
  );
}

/** Each identity of this server that more than one tool or server uses, and who uses it. */
export const sharing = source({
  needs: { inventory: approved('downstream'), baseline: baselineFile },
  collect({ inventory, baseline }) {
    const identities = [...new Map(inventory.value.map(({ identity }) => [identity.toLowerCase(), identity])).values()];
    return identities
      .map((identity) => {
        const tools = inventory.value.filter((use) => same(use.identity, identity)).flatMap((use) => use.tools);
        const servers = baseline
          .others()
          .filter(({ downstream }) => downstream?.some((use) => same(use.identity, identity)));
        return { identity, users: [...new Set(tools), ...servers.map(({ name }) => `the server ${name}`)] };
      })
      .filter(({ users }) => users.length > 1);
  },
});

/** The values that say who a server is downstream. They are compared in memory, so no digest of one is ever shown. */
export function identityValuesIn(block: unknown): { name: string; value: string }[] {
  return leavesOf(block).flatMap((leaf) => [
    ...secretsInLeaf(leaf)
      .filter(({ certainty }) => certainty === 'confirmed')
      .map(({ name, rule, value }) => ({ name: name ?? rule, value })),
    ...pairsIn(leaf).filter(
      ({ name, value }) =>
        /(?:client id|service account)$/.test(wordsOf(name).join(' ')) && !isReference(value) && !isPlaceholder(value),
    ),
  ]);
}

/** One server listed in two clients or projects is not two servers. */
export function isSameServer(a: ClientEntry | undefined, b: ClientEntry): boolean {
  return a !== undefined && (same(a.key, b.key) || String(a.words ?? a.url) === String(b.words ?? b.url));
}

export function judgeWorkloads(
  own: Workload[],
  all: Workload[],
  baseline: Baseline | undefined,
  isUsedDownstream: boolean,
): Verdict {
  const running = all.filter(({ kind }) => kind !== 'dockerfile');
  const heldBy = ({ identity, secretReferences }: Workload): { value: string; evidence: Evidence }[] => [
    ...(identity ? [identity] : []),
    ...secretReferences,
  ];
  if (new Set(running.map(({ name }) => name)).size < 2 || own.flatMap(heldBy).length === 0) {
    return undecided(
      "The manifests do not show this server's identity beside another server's.",
      `${INPUT.manifest} for each server`,
    );
  }
  return judgeEach(own, (workload) => {
    const neighbours = running.filter(({ name }) => name !== workload.name);
    const others = neighbours.flatMap(heldBy);
    const shared = heldBy(workload).filter(
      ({ value }) => others.some((other) => other.value === value) && !isExcepted(baseline, value),
    );
    if (shared.length === 0)
      return pass(
        'No account or stored secret is shared with another workload, but by exception.',
        workload,
        ...heldBy(workload),
      );
    const message = `${workload.label} shares ${listSome([...new Set(shared.map(({ value }) => value))])} with another workload`;
    // A server and its database hold the same password.
    const ofServers = neighbours.filter((other) => baseline?.others().some(({ name }) => isCalled(other, name)));
    const breaches = shared.filter(
      (held) => held === workload.identity || ofServers.flatMap(heldBy).some(({ value }) => value === held.value),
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
