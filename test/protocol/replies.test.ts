import fc from 'fast-check';
import { expect, test } from 'vitest';
import { eventReader, wholeReader } from '../../src/protocol/http-body.ts';
import { PendingRequest } from '../../src/protocol/pending-request.ts';
import { Retries } from '../../src/protocol/retry.ts';

const SEEDED = { seed: 20_260_728, numRuns: 200 };
const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
const result = fc
  .dictionary(fc.string(), fc.jsonValue({ stringUnit: 'grapheme' }))
  .map((value) => JSON.parse(JSON.stringify(value)));
const response = (id, members) => JSON.stringify({ jsonrpc: '2.0', id, ...members });

/** Reads the text as the reply to the request "ours", cut into chunks of the given sizes. */
function receive(createReader, text, sizes = [1000]) {
  const bytes = Buffer.from(text);
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length) {
    chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
  }
  const context = { signal: new AbortController().signal, retries: new Retries(Infinity), record() {} };
  const pending = new PendingRequest({ label: 'ping', message: { id: 'ours' } }, context);
  const exchange = Object.assign(pending.exchange, { status: 200 });
  const reader = createReader(pending, {});
  for (const chunk of chunks) reader.write(chunk);
  reader.end();
  return exchange;
}

test('a JSON reply reads the same however it is cut', () => {
  fc.assert(
    fc.property(result, cuts, fc.constantFrom('', '\uFEFF', '\n '), (sent, sizes, lead) => {
      expect(receive(wholeReader, lead + response('ours', { result: sent }), sizes).result).toEqual(sent);
    }),
    SEEDED,
  );
});

test('so does an event stream, with LF or CRLF and whatever comes first', () => {
  const noise = fc.array(
    fc.constantFrom(
      ': heartbeat',
      'id: 1\ndata:',
      'data: not JSON',
      `data: ${JSON.stringify({ jsonrpc: '2.0', method: 'notifications/progress' })}`,
      `data: ${response('theirs', { result: { stray: true } })}`,
    ),
  );
  fc.assert(
    fc.property(result, noise, cuts, fc.constantFrom('\n', '\r\n'), (sent, events, sizes, lineEnd) => {
      const stream = [...events, `event: message\ndata: ${response('ours', { result: sent })}`, ': end'].join('\n\n');
      expect(receive(eventReader, stream.replaceAll('\n', lineEnd), sizes).result).toEqual(sent);
    }),
    SEEDED,
  );
});

test('text that is no JSON-RPC response is neither a result nor a refusal', () => {
  const garbage = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.json(),
    fc.constantFrom('{"result":{}}', response('ours', { result: 'ok' }), response('ours', { error: 'invalid_token' })),
    fc.nat(30).map((length) => response('ours', { result: {} }).slice(0, length)),
  );
  fc.assert(
    fc.property(garbage, (text) => {
      const [whole, streamed] = [receive(wholeReader, text), receive(eventReader, `data: ${text}\n\n`)];
      for (const { result: served, error } of [whole, streamed])
        expect([served, error]).toEqual([undefined, undefined]);
      // A stream that still owes the response may be resumed.
      expect([whole.isOpen, streamed.isOpen]).toEqual([false, true]);
    }),
    SEEDED,
  );
});
