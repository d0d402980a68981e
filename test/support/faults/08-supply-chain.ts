import type { Faults } from './effects.ts';

export default {
  '8.1/allowlist-present': {},
  '8.1/entries-complete': {},
  '8.1/inventory-listed': {},
  '8.1/vetted': {},
  '8.1/enforced': {},

  '8.2/hashes-match': {},
  '8.2/installs-approved': {},
  '8.2/covers-dependencies': {},
  '8.2/mismatch-blocks': {},
  '8.2/re-vetting': {},

  '8.3/npm-sources': {},
  '8.3/lockfile-sources': {},
  '8.3/public-blocked': {},
  '8.3/mirror-curated': {},
} satisfies Faults;
