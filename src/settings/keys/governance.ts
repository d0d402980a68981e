import type { Area } from './area.ts';

export const governance = {} satisfies Area;
