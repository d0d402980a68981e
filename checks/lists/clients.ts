import type { Check } from '../../src/check.ts';

export const clients: Check[] = [];
