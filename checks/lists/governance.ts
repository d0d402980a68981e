import type { Check } from '../../src/check.ts';

export const governance: Check[] = [];
