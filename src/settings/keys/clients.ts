import type { Area } from './area.ts';

export const clients = {} satisfies Area;
