/** Why a request got no answer, in words that name who failed. */
import { isOutOfDescriptors, messageOf } from '../model/errors.ts';
import type { Failure } from './exchange.ts';
import { LimitError } from './message.ts';
import { describeProxy, proxyFor } from './proxy.ts';

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EPIPE: 'connection reset',
  UND_ERR_SOCKET: 'connection reset',
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: 'connection reset',
  ENOTFOUND: 'host name not found',
  EAI_AGAIN: 'host name not found',
};

export const NOT_THE_SERVER = 'That says nothing about the server.';

/** The proxy opened no tunnel, so the server saw nothing. */
export class ProxyError extends Error {
  constructor(readonly failure: Pick<Failure, 'message' | 'fix' | 'hiccup'>) {
    super(failure.message);
  }
}

export function failureOf(error: unknown, hasStatus: boolean): Failure {
  if (error instanceof LimitError) return { kind: 'limit', message: error.message };
  if (error instanceof ProxyError) return { kind: 'connect', code: 'PROXY', ...error.failure };
  const { code: given, reason } = error as { code?: unknown; reason?: string };
  const code = typeof given === 'string' ? given : '';
  const message = CAUSES[code] ?? (code.startsWith('ERR_SSL') ? `TLS: ${reason}` : messageOf(error));
  const wasConnected = hasStatus || message === 'connection reset' || code.startsWith('HPE_');
  return { kind: wasConnected ? 'broken' : 'connect', message, code };
}

/** The request never left our side: the proxy failed, or the scanner had no descriptor for it. */
export function isOnOurSide(failure: Failure | undefined): boolean {
  return failure?.code === 'PROXY' || isOutOfDescriptors(failure);
}

export function isUntrustedCertificate(failure: Failure | undefined): boolean {
  return /CERT|SELF_SIGNED|UNABLE_TO/.test(failure?.code ?? '');
}

/** What to do where the cause may lie before the server: in our limits, our trust or our proxy. */
export function adviceOnRoute(failure: Failure, url: URL): string | undefined {
  if (failure.fix) return failure.fix;
  if (isOutOfDescriptors(failure)) return NOT_THE_SERVER;
  if (isUntrustedCertificate(failure))
    return 'Nothing is sent unless the certificate verifies; for a private CA, use --ca.';
  const proxy = failure.kind === 'limit' ? undefined : proxyFor(url);
  return proxy && `The way there is through ${describeProxy(proxy)}: check it too, or list the host in NO_PROXY.`;
}
