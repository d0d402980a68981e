import {
  attempt,
  clients,
  core,
  defineCheck,
  expectSettings,
  failOnly,
  halt,
  judgeSetting,
  logs,
  notApplicable,
  operator,
  source,
  supporting,
  types,
  unreadLines,
  verdictOf,
} from '../../../src/check.ts';
import { consentOrder } from './consent-order.ts';
import { keys } from './keys.ts';
import { isSampling, promptSecrets, samplingEvents } from './records.ts';

/** Not applicable once the server's log shows clients without sampling only, and the host's log has none either. */
const samplingInUse = source({
  needs: { advertising: attempt(clients.advertising('sampling')), mentions: attempt(promptSecrets) },
  collect({ advertising: { value: inAuditLog }, mentions: { value: inHostLog } }) {
    if (!inAuditLog?.absent || inHostLog?.judged) return;
    if ([inAuditLog, inHostLog].some((read) => read && unreadLines(read.log).length > 0)) return;
    halt(notApplicable("No client in the server's audit log advertises sampling.", inAuditLog.absent));
  },
});

const noSampling = operator.ruledOut(keys.declare.sampling, 'the host neither advertises nor receives sampling', [
  logs.firstInHostLog('a sampling record', isSampling),
  clients.advertised('sampling'),
]);

export default defineCheck({
  id: '4.1.4',
  title: 'Ask before sampling, and filter what reaches the model',
  level: 2,
  severity: 'medium',
  tags: ['host'],
  description:
    "Sampling lets a server send its own prompt to the user's model and read the answer. Unchecked, it spends the user's budget and can draw secrets and personal data out of the conversation.",
  remediation: `Forward a sampling request only after the user approves it, and filter secrets and personal data out first. Limit the rate. Log who asked for what under which id, who decided and how, and what the filter did. Leave the prompt out.

If the host has no use for sampling, stop advertising it, and set declare.sampling to false in the settings.`,
  keys,
  unlessDeclared: [operator.noHost, noSampling],
  assertions: {
    'event-record': core({
      expects:
        "Each sampling record has the server, request id, request type, a user's decision and a completed filter run.",
      ...verdictOf(samplingEvents, { samplingInUse }),
    }),
    'consent-first': core({
      expects: 'A sampling request reaches the model only after the user has approved it.',
      // A host need not log the forwarding, or have a setting for the question.
      attestable: true,
      needs: {
        samplingInUse,
        order: attempt(consentOrder),
        approval: attempt(operator.mapped(keys.config.samplingApproval)),
      },
      judge({ order, approval }) {
        const logged = order.halted ?? order.value.verdict;
        const configured = judgeSetting(approval, { isGood: (asks) => asks, mayHaveSafeDefault: true });
        if (logged.status !== 'non-compliant' && configured.status === 'non-compliant') return configured;
        // The setting speaks only where the log does not.
        const isSilent = order.halted ? logged.status === 'undecided' : order.value.isSilent;
        return isSilent && configured.evidence.length > 0 ? configured : logged;
      },
    }),
    'filter-on': supporting(
      expectSettings({
        expects: 'The filter for secrets and personal data is on.',
        needs: { samplingInUse },
        keys: [keys.config.samplingFilter],
        isGood: (isOn) => isOn,
      }),
    ),
    'no-raw-prompts': failOnly({
      expects: 'No sampling record holds a credential.',
      ...verdictOf(promptSecrets),
    }),
    'rate-limit': supporting(
      expectSettings({
        expects: 'The host limits the rate of sampling.',
        needs: { samplingInUse },
        keys: [keys.config.samplingRateLimit],
        isGood: types.isLimit,
      }),
    ),
  },
});
