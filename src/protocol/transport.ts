import type { JsonObject } from '../model/json.ts';
import type { TransportName } from '../model/report.ts';
import type { ConnectionContext } from './context.ts';
import { Exchange, type Failure } from './exchange.ts';
import type { HttpRequest } from './http.ts';
import { PendingRequest } from './pending-request.ts';

/** A JSON-RPC message and how to send it. stdio ignores what is particular to HTTP. */
export interface Outgoing extends Omit<HttpRequest, 'verb' | 'url'> {
  message: JsonObject;
  label: string;
  url?: URL;
  /** The revision and id of the session, whatever a probe has made of them in `headers`. */
  sessionHeaders?: Record<string, string>;
  /** Where requests share a channel and two of them share an id: whether a response is this request's. */
  claims?: (response: JsonObject) => boolean;
  /** A question of the server that we want to read. Even a refusal could let its tool go on. */
  leavesUnanswered?: string;
}

/** Brings a new process or event stream to where the last one stood. Resolves to the failure, if that did not work. */
export type Reopen = (successor: Transport) => Promise<Failure | undefined>;

export interface Transport {
  readonly name: TransportName;
  open(outgoing: Outgoing): PendingRequest;
  close(): Promise<void>;
  /** Where a new process or event stream can take the place of an earlier one. The session gives the means to open it. */
  onRestart?(reopen: Reopen): void;
}

export function flightOf(outgoing: Outgoing, wire: ConnectionContext): PendingRequest {
  const { label, message, marker } = outgoing;
  return new PendingRequest(new Exchange(label, wire.secrets, message, marker), wire, outgoing);
}
