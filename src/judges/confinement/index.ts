export * from './approved.ts';
export * from './denials.ts';
export * from './deployment.ts';
export * from './exposure.ts';
export * from './facts.ts';
export * from './reach.ts';
export * from './sentinels.ts';
export * from './workloads.ts';
