export { type Credentials, holdsCredential } from '../../settings/credentials.ts';
export * from './admission.ts';
export * from './claims.ts';
export * from './discovery.ts';
export * from './identities.ts';
export * from './metadata-urls.ts';
export * from './names.ts';
export { hasKeyInPath } from './routes.ts';
export { acceptedJwt } from './signature.ts';
