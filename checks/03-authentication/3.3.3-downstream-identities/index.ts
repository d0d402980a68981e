import {
  asDeclared,
  auth,
  baselineSignedOff,
  catalog,
  clients,
  core,
  count,
  defineCheck,
  fail,
  INPUT,
  indexBy,
  inFile,
  judgeEach,
  judgeSet,
  lacks,
  listSome,
  notApplicable,
  oncePer,
  operator,
  optional,
  pass,
  quote,
  runtime,
  supporting,
  target,
  today,
  undecided,
  type Verdict,
} from '../../../src/check.ts';
import { anyBaseline, exceptionsFor, inventoriedUse, isExcepted, keys, sharing } from './inventory.ts';
import { heldBy, runningAmong } from './workload-identities.ts';
import {
  hasNamesake,
  identitiesAmong,
  identityValuesIn,
  mayBeSameServer,
  othersAmong,
  valuesOf,
} from './written-identities.ts';

type Workload = runtime.Workload;

const DAY_MS = 86_400_000;

/** What a template leaves for someone to fill in. */
const UNFILLED = /^(?:todo|tbd|fixme|unknown|none|n\/a|-|\?+|<.*>|\$\{.*\})$/i;

export default defineCheck({
  id: '3.3.3',
  title: 'Give each server and tool its own downstream identity',
  level: 2,
  severity: 'low',
  tags: ['auth'],
  description:
    'When tools share a service identity, each can do what any of them may, and the logs downstream cannot tell them apart. An inventory records every identity, and sharing one takes an exception that is reviewed each year.',
  remediation:
    'Create one least-privilege identity for each server and tool that reaches a backend, and record it in the baseline.\n\n  downstream:\n    - tools: [list_orders]\n      system: orders-db\n      identity: orders-reader\n      permissions: [select]\n  noDownstream: [echo]',
  steps: [
    'List the tools, and note for each which system it reaches and as whom.',
    '  tmaegis baseline --url "$MCP_URL"',
    'Record the answers under downstream and noDownstream in the baseline, and each shared identity under sharedIdentities.',
    "In each downstream system, compare the identity's permissions with what its tool does, and remove the rest.",
  ],
  keys,
  unlessDeclared: [
    operator.ruledOut('callsDownstream', 'the server calls no other system', [inventoriedUse, ...auth.downstreamUses]),
  ],
  assertions: {
    'inventory-complete': core({
      expects: 'Every listed tool has a downstream identity on record, or is marked as having none.',
      needs: { baseline: operator.baselineFile, tools: catalog.listSoFar('tools') },
      judge({ baseline: { entry, file, lineOf }, tools }) {
        const { downstream, noDownstream } = keys.approvedIn(entry);
        if (!downstream && !noDownstream)
          return undecided('There is no identity inventory.', INPUT.inBaseline('downstream'));
        const known = [...(downstream ?? []).flatMap((use) => use.tools), ...(noDownstream ?? [])];
        const names = tools.items.map((tool) => catalog.nameOfItem('tools', tool));
        const missing = names.filter((name) => !known.includes(name));
        const inventory = inFile(file, lineOf(['downstream']), 'the identity inventory');
        const unfilled = names
          .filter((name) => downstream?.some((use) => use.tools.includes(name) && UNFILLED.test(use.identity)))
          .map((name) =>
            undecided(`The identity of ${quote(name)} is not filled in.`, INPUT.inBaseline('downstream'), inventory),
          );
        return judgeSet({
          noun: 'tool',
          judged: names.length - unfilled.length,
          verdicts:
            missing.length > 0 ? [lacks(`The inventory lacks ${listSome(missing.map(quote))}.`, inventory, tools)] : [],
          ifClean: pass('The inventory covers every listed tool.', inventory, tools),
          ifNone: notApplicable('The server has no tools.', tools),
          unread: [catalog.incompleteList(tools) ?? [], unfilled].flat(),
        });
      },
    }),
    'identities-distinct': core({
      expects: 'No identity serves two tools or servers without an exception.',
      needs: { sharing },
      judge: ({ sharing: { uses, inventory } }) =>
        judgeEach(
          uses,
          ({ identity, users, isExcepted: hasException }) => {
            if (UNFILLED.test(identity))
              return undecided(`${quote(identity)} names no identity.`, INPUT.inBaseline('downstream'), inventory);
            return users.length > 1 && !hasException
              ? fail(`${quote(identity)} is shared by ${listSome(users)}.`, inventory)
              : pass('No identity is shared without an exception.', inventory);
          },
          {
            noun: ['identity', 'identities'],
            unread: [],
            ifNone: notApplicable('The inventory has no downstream identity.', inventory),
          },
        ),
    }),
    'exceptions-valid': core({
      expects: 'Each exception has a reason, an owner, an expiry and controls, and was reviewed within a year.',
      needs: { sharing, baseline: operator.baselineFile },
      judge({ sharing: { uses, inventory }, baseline: { entry, file, lineOf } }) {
        const now = today();
        const yearAgo = `${Number(now.slice(0, 4)) - 1}${now.slice(4)}`;
        // It may be tomorrow already where the baseline was written.
        const tomorrow = new Date(Date.parse(now) + DAY_MS).toISOString().slice(0, 10);
        const verdicts = (keys.approvedIn(entry).sharedIdentities ?? []).map((exception, index) => {
          const { reason, owner, controls, expires, reviewed } = exception;
          const fields = Object.entries({ reason, owner, controls: controls?.[0], expires, reviewed });
          const flaws = fields
            .filter(([, value]) => !value || UNFILLED.test(value))
            .map(([field]) => `has no ${field}`);
          if (expires && expires < now) flaws.push(`expired on ${expires}`);
          if (reviewed && reviewed < yearAgo) flaws.push(`was last reviewed on ${reviewed}`);
          if (reviewed && reviewed > tomorrow) flaws.push(`gives a review on ${reviewed}, which is still to come`);
          const place = inFile(file, lineOf(['sharedIdentities', index]), 'an exception');
          return flaws.length > 0
            ? fail(`The exception for ${quote(exception.identity)} ${flaws.join(', ')}.`, place)
            : pass('Each exception is complete and current.', place);
        });
        const missing = undecided('No exception is on record.', INPUT.inBaseline('sharedIdentities'), inventory);
        const ifNone = uses.some(({ users }) => users.length > 1)
          ? missing
          : notApplicable('No identity is shared.', inventory);
        return judgeSet({ noun: 'exception', judged: verdicts.length, verdicts, ifNone, unread: [] });
      },
    }),
    'no-reused-secret': core({
      expects: 'No key, client id or service account is written for two servers without an exception.',
      needs: { view: clients.givenConfigs, config: optional(operator.serverConfig), baseline: anyBaseline },
      judge({ view: { entry, allEntries }, config, baseline }) {
        const own = [...(entry ? valuesOf(entry) : []), ...identityValuesIn(config?.document.value)];
        const { holders, holdersOf, withEnvFile } = identitiesAmong(allEntries);
        const compared = othersAmong(holders, entry);
        const place = entry?.evidence ?? config?.cite([], "the server's config");
        const why = 'The files do not show an identity of this server beside one of another.';
        if (!place || own.length === 0 || compared.total === 0) return undecided(why, INPUT.attestation);
        const reuses = own
          .filter(({ name }) => !isExcepted(baseline, name))
          .flatMap(({ name, value, isUnsure }) =>
            othersAmong(holdersOf(value), entry).first.map((peer) => {
              const seen = `The server ${quote(peer.name)} has the same value as this one's ${name}`;
              if (isUnsure) return undecided(`${seen}, which may be a password.`, INPUT.attestation, place, peer);
              return entry && mayBeSameServer(entry, peer)
                ? undecided(`${seen}, but may be this server under another name.`, INPUT.attestation, place, peer)
                : fail(`${seen}.`, place, peer);
            }),
          );
        const distinct = `Its values differ from those of ${count(compared.total, 'other server')}, or have an exception.`;
        const excepted = own.filter(({ value }) => othersAmong(holdersOf(value), entry).total > 0);
        const ifClean = pass(distinct, place, ...compared.first, ...exceptionsFor(excepted, baseline));
        const unread = (withEnvFile ? [withEnvFile] : []).map((loader) =>
          undecided(
            `The server ${quote(loader.name)} loads an env file, whose values are not compared.`,
            INPUT.attestation,
            loader,
          ),
        );
        if (entry && own.some(({ value }) => hasNamesake(holdersOf(value), entry))) {
          const namesake = 'An entry of the same name has one of its values, but starts something else.';
          unread.push(undecided(namesake, INPUT.attestation, place));
        }
        return judgeSet({ noun: 'other server', judged: compared.total, verdicts: reuses, ifClean, unread });
      },
    }),
    'no-shared-workload-identity': supporting({
      expects: 'No two servers run under one service account or receive one stored secret without an exception.',
      needs: { own: runtime.workloads, all: runtime.manifests, baseline: anyBaseline, target },
      judge({ own, all, baseline, target: { settings } }) {
        const { names, holdersOf } = runningAmong(all.workloads);
        if (names.size < 2 || own.flatMap(heldBy).length === 0) {
          const message = "The manifests do not show this server's identity beside another server's.";
          return undecided(message, `${INPUT.manifest} for each server`);
        }
        const { downstream = [] } = keys.approvedIn(baseline?.entry);
        const isUsedDownstream = settings.declare?.callsDownstream === true || downstream.length > 0;
        const isOtherServer = (workload: Workload): boolean =>
          baseline !== undefined &&
          byName(baseline.entries)(...runtime.namesOf(workload)).some((entry) => entry !== baseline.entry);
        const judgeWorkload = (workload: Workload): Verdict => {
          const held = heldBy(workload);
          if (held.length === 0) return notApplicable('it names no account and no stored secret', workload);
          const isNeighbour = ({ name }: Workload): boolean => name !== workload.name;
          const shared = held.filter((one) => holdersOf(one).some(isNeighbour) && !isExcepted(baseline, one.value));
          const unshared = 'No account or stored secret is shared with another workload without an exception.';
          if (shared.length === 0) {
            const excepted = held.filter((one) => holdersOf(one).some(isNeighbour));
            return pass(unshared, workload, ...held, ...exceptionsFor(excepted, baseline));
          }
          const seen = `${workload.label} shares ${listSome([...new Set(shared.map(({ value }) => value))])} with another workload`;
          // A server and its database hold the same password.
          const isPeer = (other: Workload): boolean => isNeighbour(other) && isOtherServer(other);
          const credentials = shared.filter(({ mayHoldNoSecret }) => !mayHoldNoSecret);
          if (credentials.length === 0)
            return undecided(`${seen}, and that may hold a credential.`, INPUT.attestation, ...shared);
          const breaches = credentials.filter((one) => one === workload.identity || holdersOf(one).some(isPeer));
          if (breaches.length === 0)
            return undecided(`${seen}, which is no server of the baseline.`, INPUT.attestation, ...shared);
          // A pod's default account is bound to nothing unless someone binds it.
          if (isUsedDownstream && breaches.some(({ value }) => !/[ /]default$/.test(value))) {
            const breach = fail(`${seen}, with no exception.`, ...shared);
            return downstream.length > 0 ? breach : asDeclared(breach);
          }
          const input = INPUT.setting('declare.callsDownstream');
          return undecided(`${seen}; whether it is used downstream is not known.`, input, ...shared);
        };
        return judgeEach(own, judgeWorkload, { noun: 'workload', unread: runtime.gapsIn(all) });
      },
    }),
    'least-privilege': supporting(baselineSignedOff('Each identity has only the permissions that its tool needs.')),
  },
});

const byName = oncePer((entries: readonly operator.BaselineEntry[]) => indexBy(entries, ({ name }) => [name]));
