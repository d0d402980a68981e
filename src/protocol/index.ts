/** What checks use of the protocol. The connector is loaded only to contact a server, so it is here as a type. */
export * from './call.ts';
export * from './challenge.ts';
export type { Connector, Loan } from './connector.ts';
export type { EventStreamLink } from './event-stream-link.ts';
export type { Received } from './exchange.ts';
export * from './failure.ts';
export type { Identity } from './http.ts';
export { STRAY_RESPONSE } from './http-body.ts';
export * from './message.ts';
export * from './pagination.ts';
export type { PendingRequest } from './pending-request.ts';
export * from './proxy.ts';
export * from './replies.ts';
export * from './revisions.ts';
export type { Session } from './session.ts';
export type { ProcessWatcher } from './stdio.ts';
export { secureContextFor } from './tls-trust.ts';
