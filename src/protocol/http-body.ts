import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { dig } from '../json.ts';
import type { Flight } from './flight.ts';
import { LIMITS, mebibytes } from './limits.ts';
import { isResponse, isSameId, isServerMessage, isValidId, LimitError, parseBounded } from './message.ts';

const MAX_KEPT_TEXT = 2 ** 20;
const utf8 = new TextDecoder();

export type EventListener = (event: EventSourceMessage) => void;

/** Takes a body as it arrives. Either call may throw a `LimitError`. */
export interface BodyReader {
  write(chunk: Uint8Array): void;
  end(): void;
}

function countBytes({ exchange }: Flight, chunk: Uint8Array, limit: number): void {
  exchange.bytes += chunk.length;
  if (exchange.bytes > limit) throw new LimitError(`the reply is over the limit of ${mebibytes(limit)}`);
}

export function wholeReader(flight: Flight): BodyReader {
  const chunks: Uint8Array[] = [];
  return {
    write(chunk) {
      countBytes(flight, chunk, LIMITS.replyBytes);
      chunks.push(chunk);
    },
    end() {
      const body = Buffer.concat(chunks.splice(0));
      const value = parseBounded(utf8.decode(body));
      const response = (Array.isArray(value) ? value : [value]).find(isResponse);
      if (response) return flight.answer(response);
      flight.exchange.text = utf8.decode(body.subarray(0, MAX_KEPT_TEXT));
      flight.end();
    },
  };
}

/** Reads events into the flight, or into the listener of a stream that many requests share. */
export function eventReader(flight: Flight, listener?: EventListener): BodyReader {
  const decoder = new TextDecoder();
  const parser = createParser({
    maxBufferSize: LIMITS.replyBytes,
    onEvent: listener ?? ((event) => takeEvent(event, flight)),
    onError({ type }) {
      if (type !== 'max-buffer-size-exceeded') return;
      throw new LimitError(`an event is over the limit of ${mebibytes(LIMITS.replyBytes)}`);
    },
  });
  return {
    write(chunk) {
      countBytes(flight, chunk, listener ? LIMITS.channelBytes : LIMITS.replyBytes);
      parser.feed(decoder.decode(chunk, { stream: true }));
    },
    end() {
      const { request, status = 0 } = flight.exchange;
      const isAnswerOwed = request !== undefined && isValidId(request.id) && status < 300;
      flight.end(isAnswerOwed ? { kind: 'broken', message: 'the stream ended before the response' } : undefined);
    },
  };
}

function takeEvent({ id, data }: EventSourceMessage, flight: Flight): void {
  const { exchange } = flight;
  if (!exchange.isOpen) return;
  exchange.lastEventId = id ?? exchange.lastEventId;
  const value = parseBounded(data);
  if (isServerMessage(value)) return flight.receive(value, data.length);
  if (!isResponse(value)) return;
  // A response to another request, replayed or misrouted, does not answer this one.
  const isForAnother = isValidId(exchange.id) && isValidId(value.id) && !isSameId(value.id, exchange.id);
  if (isForAnother) flight.receive({ id: dig(value, 'id'), method: STRAY_RESPONSE }, data.length);
  else flight.answer(value);
}

/** Stands in `messages` for a response whose id is not the request's. */
export const STRAY_RESPONSE = '(response to another request)';
