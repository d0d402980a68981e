import {
  asDeclared,
  catalog,
  clients,
  core,
  defineCheck,
  defineKeys,
  doubtful,
  expectRecords,
  type Flaw,
  fail,
  failOnly,
  INPUT,
  judgeRecords,
  judgeSet,
  listSome,
  logs,
  notApplicable,
  operator,
  pass,
  quote,
  signedOff,
  supporting,
  target,
  types,
  undecided,
} from '../../src/check.ts';

const keys = defineKeys({
  declare: { wholeHostLog: "`true`: the host log goes back to each tool's first use." },
  hostLog: {
    toolAdded: 'True for the record of a tool that the host sees for the first time.',
    manifestShown: "True if the tool's definition was shown.",
    allowlistEntry: 'The allowlist entry that matched.',
  },
});

const MAX_TOOLS = 50_000;
const FIRST_SEEN = logs.defineEvent(keys.hostLog.toolAdded, 'tool added, tool discovered, tool registered');
const MAY_BE_CHANGE = /^tool(?:definition|schema|manifest)?(?:changed|updated|modified)$/;
const MANIFEST_SHOWN = logs.defineWords(keys.hostLog.manifestShown, 'manifest shown, definition shown');
const ALLOWLIST_ENTRY = logs.defineWords(
  keys.hostLog.allowlistEntry,
  'allowlist ref, allowlist reference, allowlist entry, allowlist id, allowlist rule, approval ref, approval id, reference',
  logs.isIdentity,
);

const UNCLEAR_DISPLAY = doubtful(
  'no known yes or no for whether the definition was shown',
  'map.hostLog.manifestShown',
);
const MAY_BE_BLANKET = doubtful('an allowlist reference that may be a wildcard');
const MAY_BE_NO_ENTRY = doubtful('an allowlist reference that may mean none');

function flawOf(record: logs.LogRecord): Flaw | undefined {
  const wasShown = record.has(MANIFEST_SHOWN) ? types.readAs(types.flag, record.get(MANIFEST_SHOWN)) : true;
  if (wasShown === false) return 'a definition that was not shown';
  const decision = logs.decisionOf(record);
  const isMatch = logs.isAllowlistMatch(record);
  if (!isMatch && logs.isAutomatic(decision)) return 'a decision whose source is not the user';
  if (!wasShown) return UNCLEAR_DISPLAY;
  if (!isMatch) return logs.doubtAbout(decision);
  const entry = record.get(ALLOWLIST_ENTRY);
  if (typeof entry !== 'string') return undefined;
  if (logs.isStandIn(entry) || types.readAs(types.flag, entry) === false) return MAY_BE_NO_ENTRY;
  return entry.includes('*') ? MAY_BE_BLANKET : undefined;
}

/** A run, its result and an app's message may repeat a decision that has a record of its own. */
function mayBeConsent(record: logs.LogRecord): boolean {
  if (!record.has(logs.FIELD.tool) || record.is(logs.HOST.run) || logs.mayBeRun(record)) return false;
  return !/^app(?!rov)/.test(record.name) && logs.mayBeApproval(record, logs.HOST.consent);
}

/** A tool that is `new` may have been there from the start, and so on a list that was approved in advance. */
type Standing = 'new' | 'added' | 'approved' | 'denied' | 'outdated' | 'unclear';

interface Decisions {
  latest: Standing;
  /** Each named user's own, since the last decision or change that holds for everyone. */
  byUser?: Map<unknown, Standing>;
}

/** The latest decision on each tool. Where a host has several users, one's answer does not replace another's. */
class Standings {
  readonly #known = new logs.PerServer<Decisions>({ latest: 'unclear' });
  #personal = 0;

  get #isFull(): boolean {
    return this.#known.size + this.#personal >= MAX_TOOLS;
  }

  /** Past the limit, a decision may have been lost. */
  get(record: logs.LogRecord): Standing | undefined {
    if (this.#isFull) return 'unclear';
    const decisions = this.#decisionsOn(record);
    return decisions?.byUser?.get(logs.keyOf(record.get(logs.FIELD.caller))) ?? decisions?.latest;
  }

  isApprovedByAny(record: logs.LogRecord): boolean {
    const { latest, byUser } = this.#decisionsOn(record) ?? {};
    return latest === 'approved' || [...(byUser?.values() ?? [])].includes('approved');
  }

  set(record: logs.LogRecord, standing: Standing): void {
    if (this.#isFull) return;
    const isPersonal = record.has(logs.FIELD.caller) && logs.decisionOf(record).by === 'user';
    const earlier = this.#decisionsOn(record)?.byUser;
    this.#personal -= earlier?.size ?? 0;
    const byUser = isPersonal ? (earlier ?? new Map<unknown, Standing>()) : undefined;
    this.#personal += byUser?.set(logs.keyOf(record.get(logs.FIELD.caller)), standing).size ?? 0;
    this.#known.set(logs.keyOf(record.get(logs.FIELD.tool)), logs.serverOf(record), { latest: standing, byUser });
  }

  #decisionsOn(record: logs.LogRecord): Decisions | undefined {
    return this.#known.get(logs.keyOf(record.get(logs.FIELD.tool)), logs.serverOf(record));
  }
}

/** What a decision makes of a tool; undefined if nothing. A bare "allow" on a run may be the host's own. */
function standingAfter(record: logs.LogRecord, isRun: boolean): Standing | undefined {
  const { answer, by } = logs.decisionOf(record);
  if (answer === 'no') return 'denied';
  if (answer === 'waiting' || (answer === 'absent' && isRun)) return undefined;
  if (by === 'user' && answer === 'yes') return 'approved';
  if (logs.isAllowlistMatch(record) || (by === 'unnamed' && answer === 'yes' && !isRun)) return 'approved';
  return by === 'automatic' ? undefined : 'unclear';
}

function noteDecision(standings: Standings, record: logs.LogRecord, isRun: boolean): void {
  const isConsent = record.is(logs.HOST.consent);
  if (isRun || isConsent) {
    const isNewMatch = logs.isAllowlistMatch(record) && standings.get(record) === 'added';
    const standing = isNewMatch ? 'outdated' : standingAfter(record, !isConsent);
    // An unknown word in a consent record may be a revocation.
    const keepsApproval = standing === 'unclear' && !isConsent && standings.get(record) === 'approved';
    // An allowlist goes by the name, so it matches a changed tool as it did the reviewed one.
    const staysOutdated = logs.isAllowlistMatch(record) && standings.get(record) === 'outdated';
    if (standing && !keepsApproval && !staysOutdated) standings.set(record, standing);
  } else if (record.is(FIRST_SEEN)) {
    if (!standings.get(record)) standings.set(record, record.name === 'tooladded' ? 'added' : 'new');
  } else if (MAY_BE_CHANGE.test(record.name)) {
    if (standings.isApprovedByAny(record)) standings.set(record, 'outdated');
  } else if (!record.is(logs.HOST.run) && logs.mayBeDecision(record, logs.HOST.consent)) {
    if (logs.mayBeRefusal(record) || standings.get(record) !== 'approved') standings.set(record, 'unclear');
  }
}

function passageIn(record: logs.LogRecord): ReturnType<typeof logs.passageOf> | 'perhaps ran' {
  if (record.is(logs.HOST.run)) return logs.passageOf(record);
  const mayHaveRun = record.has(logs.FIELD.tool) && logs.mayBeRun(record) && logs.passageOf(record) === 'ran';
  return mayHaveRun ? 'perhaps ran' : 'stopped';
}

const toolRuns = logs.foldRecords(logs.hostLog, {
  start() {
    const standings = new Standings();
    const [breaches, unclear, withoutHistory] = [new logs.Tally(), new logs.Tally(), new logs.Tally()];
    const chronology = new logs.Chronology();
    let judged = 0;
    return {
      add(record) {
        const passage = passageIn(record);
        const isRun = passage === 'ran' || passage === 'unknown';
        if (isRun) judged += 1;
        if (!record.has(logs.FIELD.tool)) return isRun ? unclear.add(record, 'no tool name') : undefined;
        chronology.add(record.file, record.instant?.ms, record.has(logs.FIELD.decision));
        noteDecision(standings, record, isRun);
        if (passage === 'perhaps ran' && standings.get(record) !== 'approved') {
          judged += 1;
          unclear.add(record, 'no approval, and an event name that may be that of a run');
        }
        const standing = isRun ? standings.get(record) : 'approved';
        if (standing === 'approved') return;
        if (standing === 'unclear') unclear.add(record, 'a decision that is not understood');
        else if (standing === 'outdated') unclear.add(record, 'an approval that is older than the tool or its change');
        else if (passage === 'unknown') unclear.add(record, 'no approval, and an outcome that may be a refusal');
        else if (standing === 'denied') breaches.add(record, 'a denial that was not lifted');
        else (standing ? breaches : withoutHistory).add(record, 'no approval before it');
      },
      finish: (log) => ({ log, judged, breaches, unclear, withoutHistory, disorder: chronology.doubtAbout(log) }),
    };
  },
});

export default defineCheck({
  id: '4.1.1',
  title: 'Run a tool only after consent or an allowlist match',
  level: 1,
  severity: 'medium',
  tags: ['host'],
  description:
    "A tool's description is read by the model and can steer it. If the host runs tools that nobody has looked at, a server can add or change one and have it called unseen.",
  remediation:
    'Before a tool first runs, show its whole definition and wait for the user, or match it against a list of named tools that was approved beforehand. Remove wildcards and trust-all switches. Hold new and changed tools for review. Log each decision (tool_consent or tool_allowlist, with tool, manifest_shown, decision and decision_source) and each run.',
  steps: [
    'Connect a server with a harmless tool that the host has not seen, and have the model call it. Nothing may run before you answer.',
    'Confirm that the prompt shows the name, title, description, input schema, any output schema and the annotations, not a summary.',
    "Change the tool's description and have the server announce it. The host must ask again, also if the tool was on its allowlist.",
    `Name the host's audit log as hostLog in the settings, and let the scanner read it and the client config:
  tmaegis scan --settings "$SETTINGS" --check 4.1.1 \\
    --client-config "$CLIENT_CONFIG"`,
  ],
  keys,
  applies: [logs.toolsInScope],
  unlessDeclared: [operator.noHost],
  assertions: {
    'decision-record': core(
      expectRecords(logs.hostLog, {
        expects:
          "Each consent or allowlist record names the tool, says that its definition was shown, and holds a user's decision or an allowlist reference.",
        noun: 'consent or allowlist record',
        where: (record) => record.is(logs.HOST.consent),
        lookalikes: { event: logs.HOST.consent, isOne: mayBeConsent },
        has: {
          tool: logs.FIELD.tool,
          'sign that the definition was shown': MANIFEST_SHOWN,
          decision: logs.FIELD.decision,
          'decision source': {
            field: logs.HOST.source,
            isMet: (record) => (logs.isAllowlistMatch(record) ? undefined : logs.decisionOf(record).by !== 'unnamed'),
          },
          'allowlist reference': {
            field: ALLOWLIST_ENTRY,
            isMet: (record) => (logs.isAllowlistMatch(record) ? record.has(ALLOWLIST_ENTRY) : undefined),
          },
        },
        flaw: flawOf,
        passes: "names its tool, and holds a user's decision or an allowlist match",
      }),
    ),
    'decision-first': core({
      expects: 'Each tool run follows an approval or an allowlist match for that server and tool.',
      needs: { toolRuns, target },
      judge({ toolRuns: { log, judged, breaches, unclear, withoutHistory, disorder }, target: { settings } }) {
        if (disorder) return disorder;
        const isDeclaredBreach = withoutHistory.count > 0 && keys.givenIn(settings).declare.wholeHostLog === true;
        const olderFiles = `older files of the host log, or ${INPUT.setting('declare.wholeHostLog')}`;
        const verdict = judgeRecords(log, {
          noun: 'tool run',
          judged,
          breaches: isDeclaredBreach ? [breaches, withoutHistory] : [breaches],
          unclear:
            unclear.count > 0 || isDeclaredBreach
              ? { records: unclear, decidedBy: INPUT.setting('map.hostLog') }
              : { records: withoutHistory, decidedBy: olderFiles, remark: ' The approval may be older than the log.' },
          ifClean: 'Each tool run follows an approval.',
          whenNone: log.mappingOf(logs.HOST.run.filter),
        });
        return isDeclaredBreach && breaches.count === 0 ? asDeclared(verdict) : verdict;
      },
    }),
    'no-blanket-approval': failOnly({
      expects: 'No client setting approves tools that nobody has seen.',
      needs: { view: clients.givenConfigs, approvals: clients.autoApprovals },
      judge({ view, approvals }) {
        const blanket = approvals.filter(({ isBlanket }) => isBlanket);
        if (blanket.length > 0)
          return fail('The client approves tools in advance that nobody has seen yet.', ...blanket);
        return view.configs.some(({ client }) => client) || clients.showsAllowlist(view)
          ? notApplicable('No setting approves every tool.')
          : undecided('The client is not one whose settings are known.', INPUT.attestation);
      },
    }),
    'changed-tool-held': supporting({
      expects: 'A tool that is new or differs from the baseline is not approved in advance.',
      needs: {
        view: clients.givenConfigs,
        entry: clients.serverEntry,
        approvals: clients.autoApprovals,
        drift: catalog.listDrift('tools'),
      },
      judge({ view, entry, approvals, drift: { added, changed, cited } }) {
        const names = [...added, ...changed];
        const applying = approvals.filter(({ covers }) => names.some(covers));
        const loose = listSome(names.filter((name) => applying.some(({ covers }) => covers(name))).map(quote));
        const unseen = undecided("The given files do not show the client's allowlist.", INPUT.attestation, entry);
        return judgeSet({
          noun: 'new or changed tool',
          judged: names.length,
          verdicts: loose ? [fail(`New or changed, yet approved in advance: ${loose}.`, ...applying, ...cited)] : [],
          ifClean: pass('The allowlist has no new or changed tool.', entry, ...cited),
          unread: names.length === 0 || (entry.config.client && clients.showsAllowlist(view)) ? [] : [unseen],
          ifNone: undecided('No tool is new or changed, so none is seen held.', INPUT.attestation, ...cited),
        });
      },
    }),
    'full-definition-shown': supporting(
      signedOff("The consent screen shows the tool's whole definition, not a summary."),
    ),
  },
});
