import {
  attempt,
  core,
  defineCheck,
  expectSettings,
  failOnly,
  isFiniteLimit,
  isOn,
  judgeSetting,
  operator,
  supporting,
  verdictOf,
} from '../../../src/check.ts';
import { consentOrder, keys, promptSecrets, samplingEvents, samplingInUse } from './sampling-records.ts';

function demandsApproval(value: unknown): boolean {
  return isOn(value) || (typeof value === 'string' && /^(?:ask|prompt|confirm|manual|required?)$/i.test(value));
}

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
  applies: [
    operator.hostInScope,
    operator.unlessRuledOut(keys.declare.sampling, 'the host neither advertises nor receives sampling'),
  ],
  assertions: {
    'event-record': core({
      expects:
        "Each sampling record has the server, request id, request type, a user's decision and a completed filter run.",
      ...verdictOf(samplingEvents, { samplingInUse }),
    }),
    'consent-first': supporting({
      expects: 'A sampling request reaches the model only after the user has approved it.',
      needs: {
        samplingInUse,
        order: attempt(consentOrder),
        approval: attempt(operator.mapped(keys.config.samplingApproval)),
      },
      judge({ order, approval }) {
        const logged = order.halted ?? order.value;
        if (!approval.value || logged.status === 'non-compliant') return logged;
        const configured = judgeSetting(keys.config.samplingApproval, approval, { isGood: demandsApproval });
        return logged.status === 'compliant' && configured.status === 'compliant' ? logged : configured;
      },
    }),
    'filter-on': supporting(
      expectSettings({
        expects: 'The filter for secrets and personal data is on.',
        needs: { samplingInUse },
        keys: [keys.config.samplingFilter],
        isGood: isOn,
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
        isGood: isFiniteLimit,
      }),
    ),
  },
});
