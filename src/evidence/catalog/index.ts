export * from './apps.ts';
export * from './drift.ts';
export * from './lists.ts';
export * from './made-up-uris.ts';
export * from './prompts.ts';
export * from './reads.ts';
export * from './trials.ts';
