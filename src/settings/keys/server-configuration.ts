import type { Area } from './area.ts';

export const serverConfiguration = {} satisfies Area;
