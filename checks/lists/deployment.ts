import type { Check } from '../../src/check.ts';

export const deployment: Check[] = [];
