import type { Faults } from './effects.ts';

/** The legacy sessions that these faults bring back serve any request. */
const IN_ANY_SESSION = [
  '1.1/missing-header',
  '1.1/served-versions',
  '1.1/unapproved-version',
  '1.3/staged-denied',
  '3.2.1/low-privilege-denied',
  '3.2.3/mislabelled-tool-gated',
  '3.3.4/scope-challenge',
];

export default {
  '5.1.1/schemas-compile': {},
  '5.1.1/bad-args-not-run': {},
  '5.1.1/bad-args-form': {},
  '5.1.1/malformed-call': {},
  '5.1.1/output-conforms': {},
  '5.1.1/no-external-ref': {},
  '5.1.1/validator-limits': {},
  '5.1.1/fields-sanitized': {},

  '5.1.2/template-pattern': {},
  '5.1.2/template-mime': {},
  '5.1.2/resource-mime': {},
  '5.1.2/missing-resource': {},
  '5.1.2/template-values': {},
  '5.1.2/namespace': {},
  '5.1.2/nosniff': {},

  '5.1.3/arguments-declared': {},
  '5.1.3/missing-argument': {},
  '5.1.3/unknown-prompt': {},
  '5.1.3/argument-values': {},
  '5.1.3/prompt-logged': {},
  '5.1.3/prompt-internals': {},

  '5.2.1/interval-set': {},
  '5.2.1/logged-spacing': {},
  '5.2.1/live-spacing': { fails: ['5.2.1/logged-spacing'] },
  '5.2.1/throttle-seen': {},
  '5.2.1/emissions-logged': {},

  '5.2.2/handle-alone': {},
  '5.2.2/handle-other-identity': {},
  '5.2.2/handle-random': {},
  '5.2.2/handle-expires': {},
  '5.2.2/session-alone': {
    fails: [...IN_ANY_SESSION, '2.3/stream-needs-auth', '3.1.2/anonymous-refused', '3.3.1/token-required'],
  },
  '5.2.2/session-other-identity': { fails: IN_ANY_SESSION },

  '5.2.3/get-405': {},
  '5.2.3/delete-405': {},
  '5.2.3/no-session-minted': {},
  '5.2.3/session-id-ignored': {},
  '5.2.3/last-event-id-ignored': {},
  '5.2.3/stream-isolation': {},
  '5.2.3/request-state-bound': {},
  '5.2.3/no-gateway-bypass': { fails: ['9.1/gateway-only'] },
} satisfies Faults;
