import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { JsonObject } from '../model/json.ts';
import { mebibytes } from '../model/words.ts';
import type { Exchange } from './exchange.ts';
import { LIMITS } from './limits.ts';
import { errorOf, isResponse, isSameId, isServerMessage, isValidId, LimitError, messagesIn } from './message.ts';
import type { PendingRequest } from './pending-request.ts';

const MAX_KEPT_TEXT = 2 ** 20;
const utf8 = new TextDecoder();

/** Stands in `messages` for a response whose id is not the request's. */
export const STRAY_RESPONSE = '(response to another request)';

export interface StreamListeners {
  /** Takes every event of a stream that many requests share, in place of the pending request. */
  onEvent?: (event: EventSourceMessage) => void;
  /** The server asks something of us, and may hold back its response until we answer. */
  onRequest?: (request: JsonObject, exchange: Exchange) => void;
  /** The server says how long to wait before we reconnect. */
  onRetry?: (milliseconds: number) => void;
}

export type ReplyBody = Pick<Exchange, 'error' | 'text'>;

export interface BodyListeners {
  /** Sees a whole body first, and may have the request sent again in its place. */
  isPassedOver?: (body: ReplyBody) => boolean;
}

/** Takes a body as it arrives. Either call may throw a `LimitError`. */
export interface BodyReader {
  write(chunk: Uint8Array): void;
  /** Ends the request, unless the body was a stream that still owes the response. */
  end(): void;
}

function countBytes({ exchange }: PendingRequest, chunk: Uint8Array, limit: number): void {
  exchange.bytes += chunk.length;
  if (exchange.bytes > limit) throw new LimitError(`the reply is over the limit of ${mebibytes(limit)}`);
}

/** A response to another request, replayed or misrouted, does not answer this one. */
function isForAnother(response: JsonObject, { id }: Exchange): boolean {
  return isValidId(id) && isValidId(response.id) && !isSameId(response.id, id);
}

export function wholeReader(pending: PendingRequest, { isPassedOver }: BodyListeners): BodyReader {
  const chunks: Uint8Array[] = [];
  return {
    write(chunk) {
      countBytes(pending, chunk, LIMITS.replyBytes);
      chunks.push(chunk);
    },
    end() {
      const body = Buffer.concat(chunks.splice(0));
      const responses = messagesIn(utf8.decode(body)).filter(isResponse);
      const response = responses.find((candidate) => !isForAnother(candidate, pending.exchange)) ?? responses[0];
      const text = response ? undefined : utf8.decode(body.subarray(0, MAX_KEPT_TEXT));
      if (isPassedOver?.({ error: response && errorOf(response), text })) return;
      if (response) return pending.answer(response);
      pending.exchange.text = text;
      pending.end();
    },
  };
}

export function eventReader(pending: PendingRequest, { onEvent, onRequest, onRetry }: StreamListeners): BodyReader {
  const { exchange } = pending;
  const decoder = new TextDecoder();
  const takeEvent = ({ id, data }: EventSourceMessage): void => {
    if (!exchange.isOpen) return;
    exchange.lastEventId = id ?? exchange.lastEventId;
    const messages = messagesIn(data);
    const bytes = data.length / messages.length;
    for (const message of messages) {
      if (isServerMessage(message)) {
        pending.receive(message, bytes);
        if (isValidId(message.id)) onRequest?.(message, exchange);
      } else if (isResponse(message)) {
        if (isForAnother(message, exchange)) pending.receive({ id: message.id, method: STRAY_RESPONSE }, bytes);
        else pending.answer(message);
      }
    }
  };
  const parser = createParser({
    maxBufferSize: LIMITS.replyBytes,
    onEvent: onEvent ?? takeEvent,
    onRetry,
    onError({ type }) {
      if (type !== 'max-buffer-size-exceeded') return;
      throw new LimitError(`an event is over the limit of ${mebibytes(LIMITS.replyBytes)}`);
    },
  });
  let lastCharacter = '\n';
  return {
    write(chunk) {
      countBytes(pending, chunk, onEvent ? LIMITS.channelBytes : LIMITS.replyBytes);
      const text = lastCharacter + decoder.decode(chunk, { stream: true });
      lastCharacter = text.slice(-1);
      // The parser drops an event that has an id and no data, but a stream may have to be resumed from it.
      parser.feed((onEvent ? text : text.replace(/(?<=[\r\n])id:/g, 'data:\nid:')).slice(1));
    },
    end() {
      const { id, status = 0 } = exchange;
      if (!isValidId(id) || status >= 300) pending.end();
    },
  };
}
