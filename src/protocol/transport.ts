import type { JsonObject } from '../model/json.ts';
import type { TransportName } from '../model/report.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Credentials } from '../settings/credentials.ts';
import type { Exchange, Failure } from './exchange.ts';
import type { HttpClient, HttpRequest, Identity } from './http.ts';
import type { PendingRequest } from './pending-request.ts';
import type { Retries } from './retry.ts';
import type { ProcessWatcher } from './stdio.ts';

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
  /** Called for each run of a stdio server, before its launch. */
  watchProcess?(this: void): ProcessWatcher;
}

/** A JSON-RPC message and how to send it. */
export interface Outgoing extends Omit<HttpRequest, 'verb' | 'url'> {
  message: JsonObject;
  label: string;
  url?: URL;
  /** The revision and id of the session, whatever a probe has made of them in `headers`. */
  sessionHeaders: Record<string, string>;
}

export type PendingCall = PendingRequest<Outgoing>;

/** Brings a new process or event stream to where the last one stood. Resolves to the failure, if that did not work. */
export type Reopen = (successor: Transport) => Promise<Failure | undefined>;

/** Where an HTTP transport sends, and as whom. */
export interface Route {
  http: HttpClient;
  url: URL;
  as: Identity;
}

export interface Transport {
  readonly name: TransportName;
  /** Sends its request, and puts whatever comes back into it. */
  send(pending: PendingCall): void;
  close(): Promise<void>;
  /** Where a new process or event stream can replace an earlier one. The session gives the means to open it. */
  onRestart?(reopen: Reopen): void;
}
