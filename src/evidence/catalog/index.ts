export * from './apps.ts';
export * from './drift.ts';
export * from './lists.ts';
