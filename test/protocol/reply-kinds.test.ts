import { expect, test } from 'vitest';
import { classifyReply, type ReplyKind } from '../../src/protocol/replies.ts';
import { reply } from '../support/evidence.ts';

const toolError = (text: string) => ({ isError: true, content: [{ type: 'text', text }] });
const errorSaying = (code: number, message: string) =>
  Object.assign(reply({ error: code }), { error: { code, message } });

const CASES: Record<ReplyKind, Record<string, ReturnType<typeof reply>>> = {
  unanswered: {
    'a timeout': reply({ failure: 'timeout' }),
    'a result from a session that had ended': reply({ failure: 'broken', status: 404, result: {} }),
    'HTTP 429, whatever its body': reply({ status: 429, result: {} }),
    'HTTP 403 with Retry-After': reply({ status: 403, headers: { 'retry-after': '1' } }),
    'HTTP 403 with a spent quota': reply({ status: 403, headers: { 'ratelimit-remaining': '0' } }),
    'HTTP 403 that names a rate limit': reply({ status: 403, text: 'Too Many Requests' }),
    'an error of its own that names a rate limit': errorSaying(-32000, 'Rate limit exceeded'),
    'an error with the code 429': errorSaying(429, 'Zu viele Anfragen'),
    'an error that names a wait': Object.assign(reply({ error: 1 }), { error: { code: 1, data: { retry_after: 2 } } }),
    'HTTP 408': reply({ status: 408 }),
    'HTTP 502 with an error': reply({ status: 502, error: -32602 }),
    "Cloudflare's 522": reply({ status: 522 }),
  },
  completed: {
    'a result': reply({ result: {} }),
    'one on stdio': reply({ status: undefined, result: { resultType: 'complete' } }),
    'one with HTTP 403': reply({ status: 403, result: {} }),
    'one whose isError is a string': reply({ result: { isError: 'true' } }),
    'one that speaks of a rate limit': reply({ result: { ...toolError('rate limited'), isError: false } }),
  },
  started: {
    'a task': reply({ result: { resultType: 'task' } }),
    'an unknown type of result': reply({ result: { resultType: 'later' } }),
  },
  'input-required': { 'a question': reply({ result: { resultType: 'input_required' } }) },
  'tool-error': {
    'a result with isError': reply({ result: toolError('no such file') }),
    'one that also asks for input': reply({ result: { isError: true, resultType: 'input_required' } }),
  },
  throttled: {
    'a tool error that names a rate limit': reply({ result: toolError('You are being throttled') }),
    'one that names a wait': reply({ result: { ...toolError('Später'), structuredContent: { retryAfterMs: 50 } } }),
  },
  'unrelated-error': {
    'HTTP 401 with an error': reply({ status: 401, error: -32602 }),
    'HTTP 403': reply({ status: 403 }),
    'a redirect': reply({ status: 302 }),
    'HTTP 500 with a tool error': reply({ status: 500, result: toolError('crashed') }),
  },
  'envelope-error': {
    'a header mismatch': reply({ status: 400, error: -32020 }),
    'a missing capability': reply({ status: 400, error: -32021 }),
    'an unsupported revision on stdio': reply({ status: undefined, error: -32022 }),
  },
  'rpc-error': {
    'an unknown method with HTTP 404': reply({ status: 404, error: -32601 }),
    'an internal error': reply({ error: -32603 }),
    'invalid params that echo the words of a rate limit': errorSaying(-32602, 'No tool "too many requests"'),
  },
  'no-response': {
    'a bare HTTP 400': reply({ status: 400 }),
    'an accepted notification': reply({ status: 202 }),
    'an open stream': reply({ isStream: true }),
  },
};

for (const [kind, cases] of Object.entries(CASES)) {
  test.for(Object.entries(cases))(`${kind}: %s`, ([, exchange]) => expect(classifyReply(exchange)).toBe(kind));
}
