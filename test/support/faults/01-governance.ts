import type { Faults } from './effects.ts';

export default {
  '1.1/allowlist-floor': {},
  '1.1/allowlist-explicit': {},
  '1.1/served-versions': { fails: ['1.1/missing-header'] },
  '1.1/unapproved-version': {},
  '1.1/missing-header': { fails: ['2.4/missing-version-header'] },
  '1.1/missing-meta-version': {},
  '1.1/version-mismatch': { fails: ['2.4/version-mismatch'] },
  '1.1/version-logged': {},

  '1.2/baseline-exists': {},
  '1.2/baseline-approved': {},
  '1.2/no-added-leaf': {},
  '1.2/no-changed-leaf': {},

  '1.3/staged-denied': {},
  '1.3/change-record': {},
  '1.3/additions-recorded': {},
  '1.3/change-watch': {},

  '1.4/server-identity-sent': {},
  '1.4/server-identity-approved': { fails: ['1.4/logged-identities-approved'] },
  '1.4/client-identity-logged': {},
  '1.4/server-identity-logged': {},
  '1.4/logged-identities-approved': {},
  '1.4/malformed-identity': {},
} satisfies Faults;
