export * from './denials.ts';
export * from './deployment.ts';
export * from './egress.ts';
export * from './exposure.ts';
export * from './facts.ts';
export * from './files.ts';
export * from './hardening.ts';
export * from './sentinels.ts';
