import type { Check } from '../../src/check.ts';

export const authentication: Check[] = [];
