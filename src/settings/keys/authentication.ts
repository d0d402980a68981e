import type { Area } from './area.ts';

export const authentication = {} satisfies Area;
