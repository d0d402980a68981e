import type { Faults } from './effects.ts';

export default {
  '3.1.2/anonymous-refused': {
    fails: [
      '2.3/listen-needs-auth',
      '2.3/no-cached-credential',
      '2.3/stream-needs-auth',
      '3.1.2/invalid-token-refused',
      '3.1.2/expired-refused',
      '3.3.1/token-required',
      '3.2.2/foreign-token-refused',
      '3.3.1/wrong-audience-refused',
      '7.2.1/wrong-audience-refused',
    ],
  },
  '3.1.2/invalid-token-refused': { fails: ['3.3.1/token-required'] },
  '3.1.2/expired-refused': { fails: ['5.5.1/stale-credential'] },
  '3.1.2/short-lifetime': {},
  '3.1.2/approved-issuer': {},
  '3.1.2/no-static-keys': {},
  '3.1.2/pkce-offered': {},
  '3.1.2/flow-duties': {},

  '3.2.1/low-privilege-denied': { fails: ['3.3.4/scope-challenge'] },
  '3.2.1/decisions-logged': {},
  '3.2.1/default-deny': {},
  '3.2.1/policy-covers-tools': { fails: ['3.2.1/default-deny'] },

  '3.2.2/inbound-audience': {},
  '3.2.2/downstream-auth-mode': {},
  '3.2.2/downstream-token-differs': {},
  '3.2.2/foreign-token-refused': { fails: ['3.3.1/wrong-audience-refused', '7.2.1/wrong-audience-refused'] },

  '3.2.3/tools-classified': { fails: ['4.1.5/classification'] },
  '3.2.3/policy-ignores-hints': {},
  '3.2.3/mislabelled-tool-gated': {},

  '3.3.1/token-required': { fails: ['3.1.2/invalid-token-refused'] },
  '3.3.1/audience-claim': { fails: ['3.2.2/inbound-audience'] },
  '3.3.1/wrong-audience-refused': {},
  '3.3.1/resource-parameter': {},

  '3.3.2/prm-found': {},
  '3.3.2/discovery-tls': {},
  '3.3.2/resource-matches': {},
  '3.3.2/issuers-listed': {},
  '3.3.2/issuers-approved': {},
  '3.3.2/issuer-matches': {},
  '3.3.2/prm-consistent': {},
  '3.3.2/metadata-write-access': {},

  '3.3.3/inventory-complete': {},
  '3.3.3/identities-distinct': {},
  '3.3.3/exceptions-valid': {},
  '3.3.3/no-reused-secret': {},
  '3.3.3/least-privilege': {},

  '3.3.4/granted-within-approved': {},
  '3.3.4/no-wildcard-grant': { fails: ['3.3.4/granted-within-approved'] },
  '3.3.4/advertised-minimal': {},
  '3.3.4/scope-challenge': {},
  '3.3.4/challenge-complete': {},
  '3.3.4/client-step-up': {},

  '3.3.5/redirect-exact': {},
  '3.3.5/fresh-consent': {},
  '3.3.5/consent-page': {},
  '3.3.5/state-checked': {},
  '3.3.5/flow-internals': {},
} satisfies Faults;
