import type { DefineCommand } from './context.ts';

export const define: DefineCommand = () => {};
