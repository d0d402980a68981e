import type { Faults } from './effects.ts';

export default {
  '9.1/non-root': {},
  '9.1/read-only-root': {},
  '9.1/capabilities': {},
  '9.1/no-new-privileges': {},
  '9.1/kernel-profiles': {},
  '9.1/gateway-only': { fails: ['5.2.3/no-gateway-bypass'] },
  '9.1/gateway-controls': {},
  '9.1/egress-confined': { fails: ['6.3/egress-policy', '8.3/public-blocked'] },

  '9.2/outside-denied': { fails: ['4.2.1/outside-denied', '9.2/mechanism'] },
  '9.2/outside-denied-by-tool': {},
  '9.2/mechanism': { fails: ['4.2.1/default-deny', '4.2.1/grants-in-scope'] },
  '9.2/denials-logged': {},
} satisfies Faults;
