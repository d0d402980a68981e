import type { Check } from '../../src/check.ts';

export const logs: Check[] = [];
