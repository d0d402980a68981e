import {
  allOf,
  asDeclared,
  attempt,
  clients,
  core,
  defineCheck,
  doubtful,
  expectRecords,
  type Flaw,
  fail,
  failOnly,
  INPUT,
  judgeRecords,
  logs,
  notApplicable,
  operator,
  optional,
  signedOff,
  supporting,
  target,
  types,
  undecided,
} from '../../../src/check.ts';
import { allowlistOfClient, matchedInLog } from './changed-tools.ts';
import { keys } from './keys.ts';
import { toolRuns } from './runs.ts';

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
      needs: { inConfig: attempt(allowlistOfClient), inLog: optional(matchedInLog) },
      judge: ({ inConfig, inLog = [] }) => allOf([inConfig.value ?? inConfig.halted, ...inLog]),
    }),
    'full-definition-shown': supporting(
      signedOff("The consent screen shows the tool's whole definition, not a summary."),
    ),
  },
});
