import type { Check } from '../../src/check.ts';

export const serverConfiguration: Check[] = [];
