import { messageOf } from '../words.ts';
import type { Failure } from './exchange.ts';
import { LimitError } from './message.ts';

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EPIPE: 'connection reset',
  UND_ERR_SOCKET: 'connection reset',
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: 'connection reset',
  ENOTFOUND: 'host name not found',
  EAI_AGAIN: 'host name not found',
};

export function failureOf(error: unknown, hasStatus: boolean): Failure {
  if (error instanceof LimitError) return { kind: 'limit', message: error.message };
  const { code: given, reason } = error as { code?: unknown; reason?: string };
  const code = typeof given === 'string' ? given : '';
  const message = CAUSES[code] ?? (code.startsWith('ERR_SSL') ? `TLS: ${reason}` : messageOf(error));
  const wasConnected = hasStatus || message === 'connection reset' || code.startsWith('HPE_');
  return { kind: wasConnected ? 'broken' : 'connect', message, code };
}
