import type { Faults } from './effects.ts';

export default {
  '7.1.1/core-fields': {},
  '7.1.1/discovery-logged': {},
  '7.1.1/reads-logged': {},
  '7.1.1/tool-call-logged': {},
  '7.1.1/auth-logged': {},
  '7.1.1/other-events': { showsWith: '5.5.1' },
  '7.1.1/arguments-withheld': {},
  '7.1.1/central-store': {},

  '7.1.2/null-id': {},
  '7.1.2/null-id-code': {},
  '7.1.2/id-type': {},
  '7.1.2/in-flight-id': {},
  '7.1.2/id-reuse': {},
  '7.1.2/id-logged': {},
  '7.1.2/id-on-every-record': {},
  '7.1.2/config-marker': {},

  '7.1.3/present': { fails: ['7.1.1/core-fields'] },
  '7.1.3/iso-format': {},
  '7.1.3/ordered': {},
  '7.1.3/current': {},

  '7.2.1/wrong-audience-refused': { fails: ['3.2.2/foreign-token-refused', '3.3.1/wrong-audience-refused'] },
  '7.2.1/audience-event': {},
  '7.2.1/events-coded': {},
  '7.2.1/issuer-event': {},
  '7.2.1/alert-rule': {},

  '7.2.2/signals-attributed': { fails: ['7.1.1/core-fields'] },
  '7.2.2/signals-correlate': {},
  '7.2.2/cancel-logged': {},
  '7.2.2/progress-logged': {},
  '7.2.2/tasks-apart': { showsWith: '5.5.1' },
  '7.2.2/baselines-and-rules': {},
} satisfies Faults;
