import { isText } from '../model/json.ts';
import type { Exchange } from './exchange.ts';

export const MODERN = '2026-07-28';
/** The revisions that open with `initialize`, newest first. */
export const LEGACY_REVISIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'] as const;
export const [NEWEST_LEGACY] = LEGACY_REVISIONS;

export type Era = 'modern' | 'legacy';

export const META = {
  protocolVersion: 'io.modelcontextprotocol/protocolVersion',
  clientInfo: 'io.modelcontextprotocol/clientInfo',
  clientCapabilities: 'io.modelcontextprotocol/clientCapabilities',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
  subscriptionId: 'io.modelcontextprotocol/subscriptionId',
} as const;

export const CODE = {
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
} as const;

export function isDated(revision: unknown): revision is string {
  return typeof revision === 'string' && /^\d{4}-\d\d-\d\d$/.test(revision);
}

export function isBefore(revision: unknown, later: string): boolean {
  return isDated(revision) && revision < later;
}

/** An error whose code says what was wrong with the request. */
export function hasKnownCode({ error }: Pick<Exchange, 'error'>): boolean {
  return Object.values<number>(CODE).includes(error?.code ?? 0);
}

/** An error that 2026-07-28 introduced: about the headers, the revision or the client's capabilities. */
export function hasModernCode({ error }: Exchange): boolean {
  return [CODE.headerMismatch, CODE.missingCapability, CODE.unsupportedVersion].some((code) => code === error?.code);
}

export function agreedRevision({ result }: Exchange): string | undefined {
  return isText(result?.protocolVersion) ? result.protocolVersion : undefined;
}

export function offersModern({ result }: Exchange): boolean {
  return Array.isArray(result?.supportedVersions) && result.supportedVersions.includes(MODERN);
}
