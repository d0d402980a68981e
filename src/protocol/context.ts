import type { Secrets } from '../secrets/secrets.ts';
import type { Credentials } from '../settings/credentials.ts';
import type { Exchange } from './exchange.ts';
import type { Retries } from './retry.ts';

/** What every connection to one server shares. */
export interface ConnectionContext {
  timeoutMs: number;
  signal: AbortSignal;
  retries: Retries;
  credentials: Credentials;
  secrets: Secrets;
  /** The origins that the operator named. No other gets a credential or an extra header. */
  trustedOrigins: readonly string[];
  allowPlaintextToken: boolean;
  /** The tools that the operator allowed. Any other must have a made-up name. */
  callableTools: readonly string[];
  /** Called for each exchange when it ends. */
  record(exchange: Exchange): void;
}
