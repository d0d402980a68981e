import type { Faults } from './effects.ts';

export default {
  '10.1/static-cached': {},
  '10.1/dynamic-not-shared': {},
  '10.1/cache-fields': {},
  '10.1/per-user-private': {},
  '10.1/no-cross-user-hit': {},
  '10.1/invalidation': {},

  '10.2/request-cap': { fails: ['10.2/both-layers'] },
  '10.2/both-layers': {},
  '10.2/response-caps': {},
  '10.2/token-budgets': {},
  '10.2/quotas-set': {},
  '10.2/quota-enforced': {},
} satisfies Faults;
