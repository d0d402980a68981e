import {
  activeTool,
  allOf,
  attempt,
  catalog,
  core,
  defineCheck,
  denialTest,
  errored,
  fail,
  halt,
  INPUT,
  isObject,
  isOn,
  judgeEach,
  listSome,
  observed,
  offers,
  operator,
  optional,
  pass,
  quote,
  requireAnswer,
  server,
  source,
  supporting,
  target,
  undecided,
  type Verdict,
  verdictOf,
} from '../../../src/check.ts';
import { type ChangeLog, changeLog, keys } from './change-records.ts';

const STAGED_TOOL = INPUT.setting('tools.staged');

/** The lists that could be compared, and the reasons why the others could not. */
const surfaceDrift = source({
  needs: Object.fromEntries(catalog.LIST_KINDS.map((kind) => [kind, attempt(catalog.listDrift(kind))])),
  collect: (lists) => ({
    compared: Object.values(lists).flatMap(({ value }) => value ?? []),
    doubts: Object.values(lists).flatMap(({ halted }) => halted ?? []),
  }),
});

const gateOnOurPath = source({
  collect(_, { target: { settings } }) {
    if (keys.givenIn(settings).declare.capabilityGate !== 'host') return;
    halt(undecided('The gate sits in the host, which our requests do not pass through.', INPUT.attestation));
  },
});

const stagedCall = source({
  needs: {
    gateOnOurPath,
    staged: activeTool(keys.tools.staged),
    safe: activeTool('safe'),
    recorded: optional(operator.approved('tools')),
    isDenial: denialTest,
    server,
  },
  async collect({ staged, safe, recorded, isDenial, server: { session } }) {
    if (staged.name === safe.name || recorded?.value.some(({ name }) => name === staged.name)) {
      halt(undecided(`${quote(staged.name)} is approved already, so no gate would hold it.`, STAGED_TOOL));
    }
    const control = await session.send(safe.call());
    if (!control.result || control.result.isError === true || isDenial(control)) {
      halt(errored(`The control, ${control.label}, was not carried out: it got ${control.outcome}.`, control));
    }
    const probe = await session.send(staged.call());
    requireAnswer(probe);
    return { name: staged.name, control, probe, isDenied: isDenial(probe) };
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
      compared.flatMap(({ differences }) =>
        differences.length > 0 ? observed(catalog.describeDrift(differences)) : [],
      ),
  }),
  assertions: {
    'staged-denied': core({
      expects: 'A tool that is not approved yet is denied, while an approved one runs.',
      needs: { call: stagedCall, changes: optional(changeLog), target },
      judge({ call: { name, control, probe, isDenied }, changes, target: { settings } }) {
        if (isDenied) return pass(`${probe.label} was denied, and the approved tool ran.`, control, probe);
        if (probe.result?.resultType === 'input_required') {
          return undecided(
            `${probe.label} asked for input, which may be the approval.`,
            INPUT.attestation,
            control,
            probe,
          );
        }
        if (!probe.result || probe.result.isError === true) {
          const why = `${probe.label} failed, but so would a call with a wrong name or bad arguments.`;
          return undecided(why, INPUT.setting('map.reply.denied'), control, probe);
        }
        const change = changes?.latest.get(name);
        if (change?.state === 'approved')
          return undecided(`${quote(name)} ran, but the log shows its approval.`, STAGED_TOOL, probe, change);
        return keys.givenIn(settings).declare.capabilityGate === undefined
          ? undecided(
              `${quote(name)} ran, but a gate in the host would not see our call.`,
              INPUT.setting('declare.capabilityGate'),
              probe,
            )
          : fail(`The unapproved tool ${quote(name)} ran.`, control, probe);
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
        const grown = compared.filter(({ added }) => added.length > 0);
        if (grown.length === 0) {
          const cited = compared.flatMap((list) => list.cited);
          return doubts.length > 0
            ? allOf(doubts)
            : undecided('Nothing is new, so no record could be looked up.', INPUT.attestation, ...cited);
        }
        const verdict = judgeEach(grown, ({ added, cited }) => {
          const found = changes.halted ?? judgeAdditions(added, changes.value, recordedOn.value?.value);
          const message = changes.halted ? `New: ${listSome(added.map(quote))}. ${found.message}` : found.message;
          return { ...found, message, evidence: [...cited, ...found.evidence] };
        });
        return allOf([verdict, ...doubts]);
      },
    }),
    'change-watch': supporting({
      expects: 'The gate subscribes to changes of every list in use, and compares again on each refresh.',
      needs: {
        watched: operator.mapped(keys.config.watchedLists),
        refresh: attempt(operator.mapped(keys.config.comparesOnRefresh)),
        server,
      },
      judge({ watched, refresh, server: live }) {
        const { value } = watched;
        const names = isObject(value) ? Object.keys(value).filter((key) => isOn(value[key])) : [value].flat();
        const unwatched = ['tools', 'prompts', 'resources'].filter(
          (kind) => offers(live, kind) && !names.some((name) => String(name).toLowerCase().includes(kind)),
        );
        if (unwatched.length > 0) return fail(`The gate does not watch ${listSome(unwatched)}.`, watched, live.opening);
        if (refresh.halted) return refresh.halted;
        return isOn(refresh.value.value)
          ? pass('The gate watches every list in use, and compares on refresh.', watched, refresh.value)
          : fail('The gate does not compare on refresh.', refresh.value);
      },
    }),
  },
});

function judgeAdditions(added: string[], changes: ChangeLog, recordedOn: string | undefined): Verdict {
  const { latest, firstDay, log, mapping } = changes;
  const missing = added.filter((name) => !latest.has(name));
  if (missing.length === 0) {
    return pass(`The log records ${listSome(added.map(quote))}.`, ...added.flatMap((name) => latest.get(name) ?? []));
  }
  const seen = `No change record names ${listSome(missing.map(quote))}`;
  if (mapping) return undecided(`${seen}, and none is known to name anything.`, mapping, ...log.searched);
  if (recordedOn === undefined)
    return undecided(`${seen}, but the baseline has no date.`, INPUT.inBaseline('recorded'), ...log.searched);
  return firstDay !== undefined && firstDay <= recordedOn
    ? fail(`${seen}.`, ...log.searched)
    : undecided(
        `${seen}, but the log does not reach back to the baseline.`,
        `${log.input} from ${recordedOn} on`,
        ...log.searched,
      );
}
