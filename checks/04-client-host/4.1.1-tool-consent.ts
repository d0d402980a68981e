import {
  catalog,
  clients,
  core,
  count,
  defineCheck,
  defineKeys,
  expectRecords,
  fail,
  failOnly,
  INPUT,
  judgeRecords,
  listSome,
  logs,
  notApplicable,
  operator,
  pass,
  quote,
  signedOff,
  supporting,
  target,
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
const MANIFEST_SHOWN = logs.defineField(keys.hostLog.manifestShown, 'manifest shown, definition shown');
const ALLOWLIST_ENTRY = logs.defineField(
  keys.hostLog.allowlistEntry,
  'allowlist ref, allowlist reference, allowlist entry, allowlist id, allowlist rule, approval ref, approval id, reference',
  logs.isIdentity,
);

function flawOf(record: logs.LogRecord): string | undefined {
  if (!record.has(logs.FIELD.tool)) return 'no tool';
  if (record.word(MANIFEST_SHOWN) !== 'true') return 'no sign that the definition was shown';
  if (logs.isAllowlistMatch(record)) return undefined;
  const decision = record.word(logs.FIELD.decision);
  if (decision !== 'userapproved' && decision !== 'userdenied') return 'no valid decision';
  return logs.isByUser(record) ? undefined : 'a decision whose source is not the user';
}

type Standing = 'new' | 'approved' | 'denied';

/** The latest decision on each tool. Two servers can share a tool name. */
class Standings {
  isFull = false;
  readonly #byTool = new Map<unknown, Map<unknown, Standing>>();
  #size = 0;

  set(record: logs.LogRecord, standing: Standing): void {
    const tool = logs.keyOf(record.get(logs.FIELD.tool));
    const byServer = this.#byTool.get(tool) ?? new Map<unknown, Standing>();
    const server = logs.serverOf(record);
    if (!byServer.has(server)) {
      this.isFull = this.#size >= MAX_TOOLS;
      if (this.isFull) return;
      this.#size += 1;
    }
    this.#byTool.set(tool, byServer.set(server, standing));
  }

  /** Where either record names no server, the tool's name must do, but for one server only. */
  get(record: logs.LogRecord): Standing | undefined {
    const byServer = this.#byTool.get(logs.keyOf(record.get(logs.FIELD.tool)));
    const server = logs.serverOf(record);
    const anyServer = server === undefined && byServer?.size === 1 ? [...byServer.values()][0] : undefined;
    const unclaimed = byServer?.get(undefined);
    if (byServer && unclaimed && !byServer.has(server)) {
      byServer.delete(undefined);
      byServer.set(server, unclaimed);
    }
    return byServer?.get(server) ?? anyServer;
  }
}

/** A run may carry its own decision. A bare "allow" there may be the host's, so it must name the user. */
function isApproval(record: logs.LogRecord, isRun: boolean): boolean {
  const decision = record.word(logs.FIELD.decision);
  if (!logs.saysYes(decision)) return logs.isAllowlistMatch(record);
  return isRun && !decision.startsWith('user') ? logs.isByUser(record) : logs.isNotAutomatic(record);
}

/** Counts both for a log that is declared whole and for one that is not: servers that share it may differ in that. */
const toolRuns = logs.foldRecords(logs.hostLog, {
  start() {
    const standings = new Standings();
    const ifWhole = { breaches: new logs.Tally(), unexplained: new logs.Tally() };
    const ifPartial = { breaches: new logs.Tally(), unexplained: new logs.Tally() };
    let judged = 0;
    return {
      add(record) {
        const isRun = logs.isToolRun(record);
        if (isRun) judged += 1;
        if (!record.has(logs.FIELD.tool)) {
          if (isRun) for (const { unexplained } of [ifWhole, ifPartial]) unexplained.add(record, 'no tool name');
          return;
        }
        if (isRun || record.is(logs.HOST.consent)) {
          if (isApproval(record, isRun)) standings.set(record, 'approved');
          else if (logs.saysNo(record.word(logs.FIELD.decision))) standings.set(record, 'denied');
        } else if (record.is(FIRST_SEEN) && !standings.get(record)) standings.set(record, 'new');
        if (!isRun) return;

        const standing = standings.get(record);
        if (standing === 'approved') return;
        const flaw = standing === 'denied' ? 'a denial that was not lifted' : 'no approval before it';
        (standing || !standings.isFull ? ifWhole.breaches : ifWhole.unexplained).add(record, flaw);
        (standing ? ifPartial.breaches : ifPartial.unexplained).add(record, flaw);
      },
      finish: (log) => ({ log, judged, ifWhole, ifPartial }),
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
  applies: [operator.hostInScope, logs.toolsInScope],
  assertions: {
    'decision-record': core(
      expectRecords(logs.hostLog, {
        expects:
          "Each consent or allowlist record names the tool, says that its definition was shown, and holds a user's decision or an allowlist reference.",
        noun: 'consent or allowlist record',
        where: (record) => record.is(logs.HOST.consent),
        has: {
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
      judge({ toolRuns: { log, judged, ifWhole, ifPartial }, target: { settings } }) {
        const { breaches, unexplained } = keys.givenIn(settings).declare.wholeHostLog ? ifWhole : ifPartial;
        const decidedBy = `older files of the host log, or ${INPUT.setting('declare.wholeHostLog')}`;
        return judgeRecords(log, {
          noun: 'tool run',
          judged,
          breaches: [breaches],
          unclear: { records: unexplained, decidedBy, remark: ' The approval may be older than the log.' },
          ifClean: `Each tool run follows an approval (${judged} judged).`,
          whenNone: log.mappingOf(logs.HOST.run.filter),
        });
      },
    }),
    'no-blanket-approval': failOnly({
      expects: 'No client setting approves tools that nobody has seen.',
      needs: { approvals: clients.autoApprovals },
      judge({ approvals }) {
        const blanket = approvals.filter(({ tool }) => tool === undefined);
        return blanket.length > 0
          ? fail('The client approves every tool in advance, also those not yet seen.', ...blanket)
          : notApplicable('No setting approves every tool.');
      },
    }),
    'changed-tool-held': supporting({
      expects: 'A tool that is new or differs from the baseline is not approved in advance.',
      needs: { entry: clients.serverEntry, approvals: clients.autoApprovals, drift: catalog.listDrift('tools') },
      judge({ entry, approvals, drift: { added, changed, cited } }) {
        const names = [...added, ...changed];
        if (names.length === 0)
          return undecided('No tool is new or changed, so none is seen held.', INPUT.attestation, ...cited);
        const applying = approvals.filter(({ tool }) => tool === undefined || names.includes(tool));
        const loose = names.filter((name) => applying.some(({ tool = name }) => tool === name));
        if (loose.length > 0) {
          return fail(`New or changed, yet approved in advance: ${listSome(loose.map(quote))}.`, ...applying, ...cited);
        }
        return entry.config.client
          ? pass(`The allowlist has none of the ${count(names.length, 'new or changed tool')}.`, entry, ...cited)
          : undecided('The client is not a known one, so its allowlist may stand elsewhere.', INPUT.attestation, entry);
      },
    }),
    'full-definition-shown': supporting(
      signedOff("The consent screen shows the tool's whole definition, not a summary."),
    ),
  },
});
