import {
  activeTool,
  allOf,
  attempt,
  catalog,
  core,
  defineCheck,
  defineKeys,
  denialTest,
  errored,
  everyRecord,
  fail,
  halt,
  INPUT,
  isObject,
  isOn,
  isText,
  listSome,
  logs,
  mcp,
  observed,
  offers,
  oldJudgeSet,
  oldJudgeSetting,
  operator,
  optional,
  pass,
  quote,
  requireAnswer,
  type Source,
  type Survey,
  server,
  source,
  supporting,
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

const keys = defineKeys({
  tools: { staged: 'A harmless tool that is not approved yet, and that the capability gate should hold.' },
  declare: {
    capabilityGate: ({ choice }) =>
      choice('server', 'gateway', 'host').describe('Where new tools are held until they are approved.'),
  },
  config: {
    watchedLists: "The capability gate's subscriptions, such as `toolsListChanged`: a list, or flags.",
    comparesOnRefresh: 'Whether the gate compares each fresh list, also after it reconnects.',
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
const STATES = ['pending', 'approved', 'denied'];
const MAX_NAMES = 50_000;
const STAGED_TOOL = INPUT.setting('tools.staged');

/** What the gate's log says about new tools, prompts and resources. The verdict is on whether it is complete. */
interface ChangeLog extends Survey {
  /** The state in the latest record of each added name. */
  latest: Map<string, operator.Stated<string>>;
  /** The time of the log's first record. */
  firstMs?: number;
}

function namesIn(record: logs.LogRecord): string[] {
  const added = record.get(ADDED);
  // A list, one name, or lists by kind.
  return (typeof added === 'object' ? Object.values(added ?? {}) : [added]).flat().filter(isText);
}

function changesIn(log: Source<logs.Log>): Source<ChangeLog> {
  const all = everyRecord(log, {
    noun: 'capability change record',
    where: (record) => record.is(CHANGE),
    has: { 'added names': ADDED, state: STATE },
    flaw: (record) => (record.has(STATE) && !STATES.includes(record.word(STATE)) ? 'an unknown state' : undefined),
    passes: 'has the added names and a valid state',
    judgesRefused: true,
  });
  const decided = everyRecord(log, {
    noun: 'decided change',
    where: (record) => record.is(CHANGE) && ['approved', 'denied'].includes(record.word(STATE)),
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
          const change = { value: record.word(STATE), evidence: record.cite('the change record') };
          for (const name of namesIn(record)) latest.set(name, change);
        },
        finish: () => ({ latest, firstMs }),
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

/** From the host's log if the gate sits in the host, else from the audit log. */
const changeLog = source({
  needs: { gate, inHost: attempt(changesIn(logs.hostLog)), inServer: attempt(changesIn(logs.auditLog)) },
  collect({ gate: place, inHost, inServer }): ChangeLog {
    const { value, halted } = place === 'host' ? inHost : inServer;
    return value ?? halt(halted);
  },
});

/** The lists that could be compared, and the reasons why the others could not. */
const surfaceDrift = source({
  needs: Object.fromEntries(catalog.LIST_KINDS.map((kind) => [kind, attempt(catalog.listDrift(kind))])),
  collect: (lists) => ({
    compared: Object.values(lists).flatMap(({ value }) => value ?? []),
    doubts: Object.values(lists).flatMap(({ halted }) => halted ?? []),
  }),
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
        if (isDenied) return pass(`${probe.label} was denied, and the approved tool ran.`, control, probe);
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
        if (place) return fail(`The unapproved tool ${quote(name)} ran.`, control, probe);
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
        const grown = compared.filter(({ added }) => added.length > 0);
        const why = 'Nothing is new, so no record could be looked up.';
        const ifNone = undecided(why, INPUT.attestation, ...compared.flatMap(({ cited }) => cited));
        const verdicts = grown.map(({ added, cited }) => {
          const found = changes.halted ?? judgeAdditions(added, changes.value, recordedOn.value?.value);
          const message = changes.halted ? `New: ${listSome(added.map(quote))}. ${found.message}` : found.message;
          return { ...found, message, evidence: [...cited, ...found.evidence] };
        });
        // The lists that could not be compared come last in the message.
        return oldJudgeSet({ verdicts: [...verdicts, ...doubts], ifNone });
      },
    }),
    'change-watch': supporting({
      expects: 'The gate subscribes to changes of every list in use, and compares again on each refresh.',
      needs: {
        watched: operator.oldMapped(keys.config.watchedLists),
        refresh: attempt(operator.oldMapped(keys.config.comparesOnRefresh)),
        server,
      },
      judge({ watched, refresh, server: live }) {
        const { value } = watched;
        const names = isObject(value) ? Object.keys(value).filter((key) => isOn(value[key])) : [value].flat();
        const unwatched = ['tools', 'prompts', 'resources'].filter(
          (kind) => offers(live, kind) && !names.some((name) => String(name).toLowerCase().includes(kind)),
        );
        if (unwatched.length > 0) return fail(`The gate does not watch ${listSome(unwatched)}.`, watched, live.opening);
        const ifGood = 'The gate watches every list in use, and compares on refresh.';
        const rule = { isGood: isOn, ifGood, ifBad: 'The gate does not compare on refresh.' };
        return allOf([pass(ifGood, watched), oldJudgeSetting(keys.config.comparesOnRefresh, refresh, rule)]);
      },
    }),
  },
});

function judgeAdditions(added: string[], { latest, firstMs, log, judged }: ChangeLog, recordedOn?: string): Verdict {
  const missing = added.filter((name) => !latest.has(name));
  if (missing.length === 0) {
    return pass(`The log records ${listSome(added.map(quote))}.`, ...added.flatMap((name) => latest.get(name) ?? []));
  }
  const seen = `No change record names ${listSome(missing.map(quote))}`;
  const doubt = (why: string, input: string): Verdict => undecided(`${seen}, ${why}.`, input, ...log.searched);
  const field = judged === 0 ? CHANGE.filter : ADDED;
  if (latest.size === 0 && !log.isMapped(field))
    return doubt('and none is known to name anything', log.mappingOf(field));
  if (recordedOn === undefined) return doubt('but the baseline has no date', INPUT.inBaseline('recorded'));
  return firstMs !== undefined && new Date(firstMs).toISOString().slice(0, 10) <= recordedOn
    ? fail(`${seen}.`, ...log.searched)
    : doubt('but the log does not reach back to the baseline', `${log.input} from ${recordedOn} on`);
}
