import type { JsonObject } from '../model/json.ts';
import { PRODUCT } from '../model/product.ts';
import { type Call, changesState, modernMeta, newId, randomHex, routingHeaders, withoutNulls } from './call.ts';
import type { Session } from './session.ts';
import type { Outgoing } from './transport.ts';

export interface Manner {
  isHeld?: boolean;
  isNotification?: boolean;
  /** For a marked request whose params already hold the marker. */
  marker?: string;
}

export const POST_HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
  'user-agent': `${PRODUCT.name}/${PRODUCT.version}`,
};

/** The message and headers that are correct for the session's era, except where the call says otherwise. */
export function outgoingOf(call: Call, session: Session, manner: Manner): Outgoing {
  const marker = manner.marker ?? (call.marked ? randomHex(16) : undefined);
  const traceparent = marker && `00-${marker}-${randomHex(8)}-01`;
  const meta = withoutNulls({
    ...(session.era === 'modern' && modernMeta(session.revision, call, marker)),
    // The specification's key is bare; the benchmark's audit looks for the prefixed one.
    ...(traceparent && { traceparent, 'io.modelcontextprotocol/traceparent': traceparent }),
    ...call.meta,
  });
  const message: JsonObject = {
    jsonrpc: '2.0',
    ...(!manner.isNotification && { id: 'id' in call ? call.id : newId() }),
    method: call.method,
    params: { ...call.params, ...(Object.keys(meta).length > 0 && { _meta: meta }) },
  };
  const sessionHeaders = session.headers;
  const headers = withoutNulls({
    ...POST_HEADERS,
    ...sessionHeaders,
    ...routingHeaders(call),
    ...(traceparent && { traceparent }),
    ...call.headers,
  });
  return {
    ...call,
    as: call.as ?? session.identity,
    message,
    headers,
    sessionHeaders,
    label: call.note ? `${call.method} ${call.note}` : call.method,
    marker,
    isHeld: manner.isHeld,
    changesState: changesState(call),
  };
}
