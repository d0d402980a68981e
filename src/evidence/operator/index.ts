export { isSnapshot } from '../../settings/approval.ts';
export type { Baseline, BaselineEntry } from '../../settings/baseline.ts';
export * from './baseline.ts';
export * from './config.ts';
export * from './declarations.ts';
export * from './list-files.ts';
