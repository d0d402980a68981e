export { isUnapproved } from '../../settings/approval.ts';
export type { Baseline, BaselineEntry } from '../../settings/baseline.ts';
export { SHARED_SETTINGS } from '../../settings/keys/config.ts';
export * from './baseline.ts';
export * from './config.ts';
export * from './declarations.ts';
export * from './list-files.ts';
