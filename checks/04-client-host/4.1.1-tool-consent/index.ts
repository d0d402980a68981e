import {
  catalog,
  clients,
  core,
  count,
  defineCheck,
  everyRecord,
  fail,
  failOnly,
  INPUT,
  listSome,
  logs,
  notApplicable,
  operator,
  pass,
  quote,
  signedOff,
  supporting,
  undecided,
  verdictOf,
} from '../../../src/check.ts';
import { decisionOrder, keys } from './decision-order.ts';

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

const decisions = everyRecord(logs.hostLog, {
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
    'decision-record': core({
      expects:
        "Each consent or allowlist record names the tool, says that its definition was shown, and holds a user's decision or an allowlist reference.",
      ...verdictOf(decisions),
    }),
    'decision-first': core({
      expects: 'Each tool run follows an approval or an allowlist match for that server and tool.',
      ...verdictOf(decisionOrder),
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
        if (!entry.config.client) {
          return undecided(
            'The client is not a known one, so its allowlist may stand elsewhere.',
            INPUT.attestation,
            entry,
          );
        }
        return pass(`The allowlist has none of the ${count(names.length, 'new or changed tool')}.`, entry, ...cited);
      },
    }),
    'full-definition-shown': supporting(
      signedOff("The consent screen shows the tool's whole definition, not a summary."),
    ),
  },
});
