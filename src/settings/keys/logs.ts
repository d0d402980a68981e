import type { Area } from './area.ts';

export const logs = {} satisfies Area;
