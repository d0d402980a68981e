import type { Faults } from './effects.ts';

export default {
  '4.1.1/decision-record': {},
  '4.1.1/decision-first': {},
  '4.1.1/no-blanket-approval': { fails: ['4.1.5/risky-not-auto-approved'] },
  '4.1.1/changed-tool-held': {},
  '4.1.1/full-definition-shown': {},

  '4.1.2/auto-trust-off': {},
  '4.1.2/no-self-approval': {},
  '4.1.2/approval-before-launch': {},
  '4.1.2/decline-blocks': {},

  '4.1.3/event-record': {},
  '4.1.3/no-form-secrets': {},
  '4.1.3/live-form-secrets': {},
  '4.1.3/rate-limit': {},
  '4.1.3/url-same-user': {},
  '4.1.3/prompt-controls': {},

  '4.1.4/event-record': {},
  '4.1.4/consent-first': {},
  '4.1.4/filter-on': {},
  '4.1.4/no-raw-prompts': {},
  '4.1.4/rate-limit': {},

  '4.1.5/classification': { fails: ['3.2.3/tools-classified'] },
  '4.1.5/risky-held': {},
  '4.1.5/read-logged': {},
  '4.1.5/risky-not-auto-approved': {},
  '4.1.5/deny-and-display': {},

  '4.2.1/outside-denied': { fails: ['9.2/outside-denied', '9.2/mechanism'] },
  '4.2.1/default-deny': { fails: ['4.2.1/grants-in-scope'] },
  '4.2.1/grants-in-scope': { fails: ['4.2.1/default-deny'] },
  '4.2.1/scope-minimal': {},

  '4.2.3/scheme-refused': {},
  '4.2.3/destination-refused': {},
  '4.2.3/policy-set': {},
  '4.2.3/all-sources-covered': {},

  '4.3.1/render-record': {},
  '4.3.1/csp-within-declared': {},
  '4.3.1/default-csp': {},
  '4.3.1/proxy-origin': {},
  '4.3.1/fetch-blocked': {},

  '4.3.2/grants-by-user': {},
  '4.3.2/messages-attributed': {},
  '4.3.2/risky-channels': {},
  '4.3.2/visibility': {},
  '4.3.2/log-complete': {},
} satisfies Faults;
