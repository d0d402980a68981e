import type { JsonObject } from '../json.ts';
import type { TransportName } from '../report/model.ts';
import type { Flight } from './flight.ts';
import type { HttpRequest } from './http.ts';

/** A JSON-RPC message and how to send it. stdio ignores what is particular to HTTP. */
export interface Outgoing extends Omit<HttpRequest, 'verb' | 'url'> {
  message: JsonObject;
  label: string;
  url?: URL;
  /** Where requests share a channel and two of them share an id: whether a response is this request's. */
  claims?: (response: JsonObject) => boolean;
}

export interface Transport {
  readonly name: TransportName;
  open(outgoing: Outgoing): Flight;
  close(): Promise<void>;
}
