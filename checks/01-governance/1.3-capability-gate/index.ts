import {
  type Attempt,
  allOf,
  asDeclared,
  attempt,
  type Comparison,
  catalog,
  core,
  defineCheck,
  digestOf,
  fail,
  INPUT,
  indexBy,
  judgeEach,
  judgeSetting,
  listSome,
  mcp,
  notApplicable,
  observed,
  offers,
  operator,
  optional,
  pass,
  quote,
  type Server,
  server,
  source,
  supporting,
  unclear,
  undecided,
  type Verdict,
  verdictOf,
} from '../../../src/check.ts';
import { ADDED, CHANGE, type ChangeLog, changeLog } from './change-log.ts';
import { gate, keys } from './keys.ts';
import { STAGED_TOOL, stagedCall } from './staged-call.ts';

const WATCHABLE = ['tools', 'prompts', 'resources'] as const;

/** The lists that could be compared, and the reasons why the others could not. */
const surfaceDrift = source({
  needs: Object.fromEntries(catalog.LIST_KINDS.map((kind) => [kind, attempt(catalog.listDrift(kind))])),
  collect: (lists) => ({
    compared: catalog.LIST_KINDS.flatMap((kind) => (lists[kind]?.value ? { ...lists[kind].value, kind } : [])),
    doubts: Object.values(lists).flatMap(({ halted }) => halted ?? []),
  }),
  // A sign-off from when nothing was new, or something else was, does not cover these.
  subject({ compared }) {
    const added = compared.flatMap((drift) => drift.added).sort();
    if (added.length === 0) return undefined;
    return { digest: digestOf(added), evidence: [observed(`new since the baseline: ${listSome(added.map(quote))}`)] };
  },
});

export default defineCheck({
  id: '1.3',
  title: 'Hold new capabilities until they are approved',
  level: 2,
  severity: 'medium',
  description:
    'A server can add a tool, prompt or resource at any moment, and a model will use what it is offered. A gate keeps each addition out of reach until a person has looked at it.',
  remediation:
    'In the host, a gateway or the server, compare every list with the baseline and block what is new. Subscribe to list changes, compare again on each refresh, and log each change with the added names, its state, the approver and the time.',
  steps: [
    'Find the gate: in the host, in a gateway or in the server. Say which under declare.capabilityGate.',
    'On a test system, add a harmless tool and leave it unapproved. Name it as tools.staged, and an approved one as tools.safe.',
    'Call both through the gate. The approved one must run, and the new one must be denied.\n  tmaegis scan --settings "$SETTINGS" --check 1.3 --active',
    "Find the addition in the gate's log as pending. Approve it, and confirm that the approver and the time are logged.",
    'Confirm that the gate subscribes to changes of every list in use, reconnects, and also compares on each refresh.',
  ],
  keys,
  context: source({
    needs: { surfaceDrift },
    collect: ({ surfaceDrift: { compared } }) =>
      compared.flatMap(({ differences: found }) => (found.length > 0 ? observed(catalog.describeDrift(found)) : [])),
  }),
  assertions: {
    'staged-denied': core({
      expects: 'A tool that is not approved yet is denied, while an approved one runs.',
      needs: { call: stagedCall, changes: optional(changeLog), gate, listed: optional(catalog.list('tools')) },
      judge({ call: { name, control, probe, isDenied }, changes, gate: place, listed }) {
        const change = changes?.latest(name, 'tools');
        if (isDenied) {
          const isKnown = change !== undefined || listed?.items.some((tool) => tool.name === name) === true;
          return judgeDenial({ control, probe }, isKnown);
        }
        if (probe.is('input-required')) {
          const why = `${probe.label} asked for input, which may be the approval.`;
          return undecided(why, INPUT.attestation, control, probe);
        }
        if (!probe.is('completed', 'started')) {
          const why = `${probe.label} failed, but so would a call with a wrong name or bad arguments.`;
          return undecided(why, INPUT.setting('map.reply.denied'), control, probe);
        }
        if (change?.value === 'approved')
          return undecided(`${quote(name)} ran, but the log shows its approval.`, STAGED_TOOL, probe, change);
        if (place) return asDeclared(fail(`The unapproved tool ${quote(name)} ran.`, control, probe));
        const why = `${quote(name)} ran, but a gate in the host would not see our call.`;
        return undecided(why, INPUT.setting('declare.capabilityGate'), probe);
      },
    }),
    'change-record': core({
      expects: 'Each change is logged with the added names and a state and, once decided, the approver and the time.',
      ...verdictOf(changeLog),
    }),
    'additions-recorded': supporting({
      expects: 'Everything that the server lists beyond the baseline has a change record.',
      needs: { surfaceDrift, changes: attempt(changeLog), recordedOn: attempt(operator.approved('recorded')) },
      judge({ surfaceDrift: { compared, doubts }, changes, recordedOn }) {
        const additions = compared.flatMap(({ kind, added, cited }) => added.map((name) => ({ name, kind, cited })));
        const named = indexBy(additions, ({ name }) => [name]);
        const why = 'Nothing is new, so no record could be looked up.';
        return judgeEach(
          additions,
          ({ name, kind, cited }) => {
            const found = changes.halted
              ? {
                  ...changes.halted,
                  message: `New: ${listSome(additions.map((added) => quote(added.name)))}. ${changes.halted.message}`,
                }
              : judgeAddition(
                  { name, kind, isInTwoLists: named(name).length > 1 },
                  changes.value,
                  recordedOn.value?.value,
                );
            return { ...found, evidence: [...cited, ...found.evidence] };
          },
          {
            noun: 'addition',
            unread: doubts,
            ifNone: undecided(why, INPUT.attestation, ...compared.flatMap(({ cited }) => cited)),
          },
        );
      },
    }),
    'change-watch': supporting({
      expects: 'The gate subscribes to changes of every list in use, and compares again on each refresh.',
      needs: {
        watched: attempt(operator.mapped(keys.config.watchedLists)),
        refresh: attempt(operator.mapped(keys.config.comparesOnRefresh)),
        live: attempt(server),
      },
      judge: ({ watched, refresh, live }) =>
        allOf([
          watched.halted ?? live.halted ?? judgeSubscriptions(watched, live.value),
          judgeSetting(refresh, {
            isGood: (isOn) => isOn,
            ifGood: 'It compares on refresh.',
            ifBad: 'The gate does not compare on refresh.',
          }),
        ]),
    }),
  },
});

/** The reply has HTTP 403, or matches the operator's pattern. */
function judgeDenial({ control, probe }: Comparison, isKnownTool: boolean): Verdict {
  if (probe.is(...mcp.NOT_REFUSED)) {
    return undecided(`${probe.label} looks denied, but got a result and no error.`, INPUT.attestation, control, probe);
  }
  if (probe.headers['www-authenticate']?.includes('insufficient_scope')) {
    const why = `${probe.label} was denied for want of a scope, which does not show a gate.`;
    return undecided(why, 'a token with the scopes of tools.staged', control, probe);
  }
  const code = probe.status === 403 ? undefined : probe.error?.code;
  if (!isKnownTool && (code === mcp.CODE.methodNotFound || code === mcp.CODE.invalidParams)) {
    const why = `${probe.description}, as any unknown name would, and no list or change record has that tool.`;
    return undecided(why, STAGED_TOOL, control, probe);
  }
  if (probe.status !== 403 && !probe.isRefusal) return unclear(probe, control);
  return pass(`${probe.label} was denied, and the approved tool ran.`, control, probe);
}

function judgeSubscriptions(watched: Attempt<operator.Setting<(string | undefined)[]>>, live: Server): Verdict {
  const named = watched.value?.value ?? [];
  const inUse = WATCHABLE.filter((kind) => offers(live, kind));
  if (inUse.length === 0) return notApplicable('The server offers no list to watch.', live.opening);
  const unwatched = named.includes('all') ? [] : inUse.filter((kind) => !named.includes(kind));
  const verdict = judgeSetting(watched, {
    // An item that cannot be read may name the missing list.
    isGood: () => (unwatched.length > 0 && named.includes(undefined) ? undefined : unwatched.length === 0),
    ifGood: 'The gate watches every list in use.',
    ifBad: `The gate does not watch ${listSome(unwatched)}.`,
  });
  return { ...verdict, evidence: [...verdict.evidence, live.opening.evidence] };
}

function judgeAddition(
  { name, kind, isInTwoLists }: { name: string; kind: mcp.ListKind; isInTwoLists: boolean },
  { latest, isNamedElsewhere, hasNames, mentioned, firstMs, isWhole, log, judged }: ChangeLog,
  recordedOn?: string,
): Verdict {
  const change = latest(name, kind);
  if (change && !change.kind && isInTwoLists)
    return undecided(`${quote(name)} is new in two lists, and its record names neither.`, INPUT.attestation, change);
  if (change) return pass(`The log records ${quote(name)}.`, change);
  const seen = `No change record names ${quote(name)}`;
  const doubt = (why: string, input: string): Verdict => undecided(`${seen}, ${why}.`, input, ...log.searched);
  if (isNamedElsewhere(name)) return doubt('but for another server or list', INPUT.setting('declare.loggedAs'));
  if (mentioned.has(name)) return doubt('but one has it within a longer text', log.mappingOf(ADDED));
  const field = judged === 0 ? CHANGE.filter : ADDED;
  if (!hasNames && !log.isMapped(field)) return doubt('and none is known to name anything', log.mappingOf(field));
  if (!isWhole) return doubt('but a part of the log could not be read', `${log.input} with whole records only`);
  if (recordedOn === undefined) return doubt('but the baseline has no date', INPUT.inBaseline('recorded'));
  return firstMs !== undefined && new Date(firstMs).toISOString().slice(0, 10) <= recordedOn
    ? fail(`${seen}.`, ...log.searched)
    : doubt('but the log does not reach back to the baseline', `${log.input} from ${recordedOn} on`);
}
