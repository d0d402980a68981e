import {
  type Attempt,
  activeTool,
  allOf,
  asDeclared,
  attempt,
  type Comparison,
  catalog,
  core,
  defineCheck,
  defineKeys,
  denialTest,
  digestOf,
  doubtful,
  errored,
  everyRecord,
  type Flaw,
  fail,
  gapsIn,
  halt,
  INPUT,
  isText,
  judgeEach,
  judgeSetting,
  listSome,
  logs,
  mcp,
  notApplicable,
  observed,
  offers,
  operator,
  optional,
  pass,
  quote,
  requireAnswer,
  type Server,
  type Source,
  type Survey,
  server,
  setting,
  source,
  supporting,
  types,
  unclear,
  undecided,
  type Verdict,
  verdictOf,
} from '../../src/check.ts';

/** The gate writes to the audit log or to the host's, depending on where it sits. */
const CHANGE_KEYS = {
  capabilityChange: 'True for the record of a change in tools, prompts or resources.',
  addedNames: 'The names that such a change added, as a list.',
  changeState: 'The state of such a change: pending, approved or denied.',
  changeApprover: 'Who decided on such a change.',
};

const WATCHABLE = ['tools', 'prompts', 'resources'] as const;

const subscription = types.word('subscription', {
  tools: /^(?:notifications\/)?tools?[/.]?(?:list)?(?:changed)?$/,
  prompts: /^(?:notifications\/)?prompts?[/.]?(?:list)?(?:changed)?$/,
  resources: /^(?:notifications\/)?resources?[/.]?(?:list)?(?:changed)?$/,
  all: /^(?:all|\*)$/,
  // Updates of a resource's content say nothing of the list.
  other:
    /^(?:none|false|off|disabled|logging|roots(?:listchanged)?|resourcesubscriptions|(?:notifications\/)?resources?[/.]?updated)$/,
});

const keys = defineKeys({
  tools: { staged: 'A harmless tool that is not approved yet, and that the capability gate should hold.' },
  declare: {
    capabilityGate: ({ choice }) =>
      choice('server', 'gateway', 'host').describe('Where new tools are held until they are approved.'),
  },
  config: {
    watchedLists: setting(
      types.listOf(subscription),
      "The capability gate's subscriptions, such as `toolsListChanged`: a list, or flags.",
    ),
    comparesOnRefresh: setting(
      types.flagOr('flag', { on: /^always$/, off: /^never$/ }),
      'Whether the gate compares each fresh list, also after it reconnects.',
    ),
  },
  log: CHANGE_KEYS,
  hostLog: CHANGE_KEYS,
});

const { capabilityChange, addedNames, changeState, changeApprover } = keys.hostLog;
const CHANGE = logs.defineEvent(
  capabilityChange,
  'capability change, capability changed, capabilities changed, capability drift',
);
const ADDED = logs.defineField(
  addedNames,
  'added, added names, added capabilities, added tools, additions',
  logs.anyValue,
);
const STATE = logs.defineField(changeState, 'approval state, approval status, state, decision, status');
const APPROVER = logs.defineField(changeApprover, 'approver, approved by, decided by, reviewer', logs.isIdentity);
const changeStates = types.word('state', {
  pending: /^(?:pending|(?:pending|awaiting)(?:approval|review))$/,
  approved: /^(?:approved|accepted|granted)$/,
  denied: /^(?:denied|rejected|declined)$/,
  // Each says what the gate does, and not whether anyone has decided.
  unclear: /^(?:blocked|held|staged|quarantined|allowed)$/,
});
const MAX_NAMES = 50_000;
const STAGED_TOOL = INPUT.setting('tools.staged');

/** What the gate's log says about new tools, prompts and resources. The verdict is on whether it is complete. */
interface ChangeLog extends Survey {
  /** The state in the latest record of each added name. */
  latest: Map<string, operator.Stated<string>>;
  /** The time of the log's first record. */
  firstMs?: number;
  /** No line was left unread, and no name was dropped. */
  isWhole: boolean;
}

function namesIn(record: logs.LogRecord): string[] {
  const added = record.get(ADDED);
  // A list, one name, or lists by kind.
  return (typeof added === 'object' ? Object.values(added ?? {}) : [added]).flat().filter(isText);
}

function stateOf(record: logs.LogRecord): string | undefined {
  return types.readAs(changeStates, record.word(STATE));
}

function flawInState(record: logs.LogRecord): Flaw | undefined {
  const state = stateOf(record);
  if (!record.has(STATE) || (state !== undefined && state !== 'unclear')) return undefined;
  // A field named "status" may be about the request, and not about the approval.
  const mayBeValid = state === 'unclear' || record.get(STATE) === record.get(logs.FIELD.status);
  return mayBeValid ? doubtful('a state that is not plainly pending, approved or denied') : 'an unknown state';
}

function changesIn(log: Source<logs.Log>): Source<ChangeLog> {
  const all = everyRecord(log, {
    noun: 'capability change record',
    where: (record) => record.is(CHANGE),
    has: { 'added names': ADDED, state: STATE },
    flaw: flawInState,
    passes: 'has the added names and a valid state',
    judgesRefused: true,
  });
  const decided = everyRecord(log, {
    noun: 'decided change',
    where: (record) => record.is(CHANGE) && ['approved', 'denied'].includes(stateOf(record) ?? ''),
    has: { approver: APPROVER, time: logs.FIELD.time },
    passes: 'has an approver and a time',
    judgesRefused: true,
  });
  const names = logs.foldRecords(log, {
    start() {
      const latest: ChangeLog['latest'] = new Map();
      let firstMs: number | undefined;
      return {
        add(record) {
          firstMs ??= record.instant?.ms;
          if (!record.is(CHANGE) || latest.size >= MAX_NAMES) return;
          const change = { value: stateOf(record) ?? '', evidence: record.cite('the change record') };
          for (const name of namesIn(record)) latest.set(name, change);
        },
        finish: (read) => ({
          latest,
          firstMs,
          isWhole: latest.size < MAX_NAMES && gapsIn(read).length === 0,
        }),
      };
    },
  });
  return source({
    needs: { all, decided, names },
    collect({ all: changes, decided: decisions, names: found }) {
      const verdict = decisions.judged > 0 ? allOf([changes.verdict, decisions.verdict]) : changes.verdict;
      return { ...changes, ...found, verdict };
    },
  });
}

/** Where the gate sits, if that is declared. */
const gate = source({ collect: (_, { target }) => keys.givenIn(target.settings).declare.capabilityGate });

/** From the host's log if the gate is declared to sit in the host, else from the audit log. */
const changeLog = source({
  needs: { gate, inHost: attempt(changesIn(logs.hostLog)), inServer: attempt(changesIn(logs.auditLog)) },
  collect({ gate: place, inHost, inServer }, scan): ChangeLog {
    if (place !== 'host') return inServer.value ?? halt(inServer.halted);
    const seen = inServer.value;
    if (seen?.judged && (seen.verdict.status === 'non-compliant' || !inHost.value?.judged)) {
      scan.note('declare.capabilityGate is "host", but 1.3 goes by the change records in the audit log.');
      return seen;
    }
    return inHost.value ?? halt(inHost.halted);
  },
});

/** The lists that could be compared, and the reasons why the others could not. */
const surfaceDrift = source({
  needs: Object.fromEntries(catalog.LIST_KINDS.map((kind) => [kind, attempt(catalog.listDrift(kind))])),
  collect: (lists) => ({
    compared: Object.values(lists).flatMap(({ value }) => value ?? []),
    doubts: Object.values(lists).flatMap(({ halted }) => halted ?? []),
  }),
  // A sign-off from when nothing was new, or something else was, does not cover these.
  subject({ compared }) {
    const added = compared.flatMap((drift) => drift.added).sort();
    if (added.length === 0) return undefined;
    return { digest: digestOf(added), evidence: [observed(`new since the baseline: ${listSome(added.map(quote))}`)] };
  },
});

const gateOnOurPath = source({
  needs: { gate },
  collect({ gate: place }) {
    if (place !== 'host') return;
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
    if (!control.is(...mcp.NOT_REFUSED) || isDenial(control)) {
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
      compared.flatMap(({ differences: found }) => (found.length > 0 ? observed(catalog.describeDrift(found)) : [])),
  }),
  assertions: {
    'staged-denied': core({
      expects: 'A tool that is not approved yet is denied, while an approved one runs.',
      needs: { call: stagedCall, changes: optional(changeLog), gate },
      judge({ call: { name, control, probe, isDenied }, changes, gate: place }) {
        if (isDenied) return judgeDenial({ control, probe });
        if (probe.is('input-required')) {
          const why = `${probe.label} asked for input, which may be the approval.`;
          return undecided(why, INPUT.attestation, control, probe);
        }
        if (!probe.is('completed', 'started')) {
          const why = `${probe.label} failed, but so would a call with a wrong name or bad arguments.`;
          return undecided(why, INPUT.setting('map.reply.denied'), control, probe);
        }
        const change = changes?.latest.get(name);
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
        const additions = compared.flatMap(({ added, cited }) => added.map((name) => ({ name, cited })));
        const why = 'Nothing is new, so no record could be looked up.';
        return judgeEach(
          additions,
          ({ name, cited }) => {
            const found = changes.halted
              ? {
                  ...changes.halted,
                  message: `New: ${listSome(additions.map((added) => quote(added.name)))}. ${changes.halted.message}`,
                }
              : judgeAddition(name, changes.value, recordedOn.value?.value);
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
function judgeDenial({ control, probe }: Comparison): Verdict {
  if (probe.is(...mcp.NOT_REFUSED)) {
    return undecided(`${probe.label} looks denied, but got a result and no error.`, INPUT.attestation, control, probe);
  }
  if (probe.headers['www-authenticate']?.includes('insufficient_scope')) {
    const why = `${probe.label} was denied for want of a scope, which does not show a gate.`;
    return undecided(why, 'a token with the scopes of tools.staged', control, probe);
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
  name: string,
  { latest, firstMs, isWhole, log, judged }: ChangeLog,
  recordedOn?: string,
): Verdict {
  const change = latest.get(name);
  if (change) return pass(`The log records ${quote(name)}.`, change);
  const seen = `No change record names ${quote(name)}`;
  const doubt = (why: string, input: string): Verdict => undecided(`${seen}, ${why}.`, input, ...log.searched);
  const field = judged === 0 ? CHANGE.filter : ADDED;
  if (latest.size === 0 && !log.isMapped(field))
    return doubt('and none is known to name anything', log.mappingOf(field));
  if (!isWhole) return doubt('but a part of the log could not be read', `${log.input} with whole records only`);
  if (recordedOn === undefined) return doubt('but the baseline has no date', INPUT.inBaseline('recorded'));
  return firstMs !== undefined && new Date(firstMs).toISOString().slice(0, 10) <= recordedOn
    ? fail(`${seen}.`, ...log.searched)
    : doubt('but the log does not reach back to the baseline', `${log.input} from ${recordedOn} on`);
}
