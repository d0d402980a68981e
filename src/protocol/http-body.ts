import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { dig } from '../json.ts';
import type { Flight } from './flight.ts';
import { LIMITS, mebibytes } from './limits.ts';
import { isResponse, isSameId, isServerMessage, isValidId, LimitError, parseBounded } from './message.ts';

const MAX_KEPT_TEXT = 2 ** 20;

export type EventListener = (event: EventSourceMessage) => void;

async function* decode(body: AsyncIterable<Uint8Array>, flight: Flight, limit: number): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of body) {
    flight.exchange.bytes += chunk.length;
    if (flight.exchange.bytes > limit) throw new LimitError(`the reply is over the limit of ${mebibytes(limit)}`);
    yield decoder.decode(chunk, { stream: true });
  }
}

export async function readWhole(body: AsyncIterable<Uint8Array>, flight: Flight): Promise<void> {
  let text = '';
  for await (const piece of decode(body, flight, LIMITS.replyBytes)) text += piece;
  const value = parseBounded(text);
  const response = (Array.isArray(value) ? value : [value]).find(isResponse);
  if (response) return flight.answer(response);
  flight.exchange.text = Buffer.from(text.slice(0, MAX_KEPT_TEXT)).toString();
  flight.end();
}

/** Reads events into the flight, or into the listener of a stream that many requests share. */
export async function readEvents(
  body: AsyncIterable<Uint8Array>,
  flight: Flight,
  listener?: EventListener,
): Promise<void> {
  const parser = createParser({
    maxBufferSize: LIMITS.replyBytes,
    onEvent: listener ?? ((event) => takeEvent(event, flight)),
    onError({ type }) {
      if (type !== 'max-buffer-size-exceeded') return;
      throw new LimitError(`an event is over the limit of ${mebibytes(LIMITS.replyBytes)}`);
    },
  });
  for await (const piece of decode(body, flight, listener ? LIMITS.channelBytes : LIMITS.replyBytes))
    parser.feed(piece);
  const { request, status = 0 } = flight.exchange;
  const isAnswerOwed = request !== undefined && isValidId(request.id) && status < 300;
  flight.end(isAnswerOwed ? { kind: 'broken', message: 'the stream ended before the response' } : undefined);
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
