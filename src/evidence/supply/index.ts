export * from '../../readers/commands/packages.ts';
export { type Tool, toolOf } from '../../settings/clients/named-files.ts';
export * from './artifacts.ts';
export * from './enforcement.ts';
export * from './installs.ts';
export * from './inventory.ts';
export * from './lists.ts';
export * from './scope.ts';
export * from './subjects.ts';
