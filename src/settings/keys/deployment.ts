import type { Area } from './area.ts';

export const deployment = {} satisfies Area;
