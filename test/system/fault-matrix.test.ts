import { test } from 'vitest';
import { FAULTS } from '../support/faults/index.ts';
import { expectListedEffects } from '../support/reference.ts';

test.for(Object.keys(FAULTS))('in a scan of every check, the fault %s has only its listed effects', (fault) =>
  expectListedEffects(fault),
);
