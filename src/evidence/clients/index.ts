export * from '../../readers/clients/catalog.ts';
export type { ClientConfig, ClientEntry } from '../../readers/clients/config.ts';
export * from './approvals.ts';
export * from './capabilities.ts';
export * from './configs.ts';
export * from './launch.ts';
