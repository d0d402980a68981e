/** What no rule and no filter can make a refusal of. */
import { expect, test } from 'vitest';
import { replyReader } from '../src/evidence/tools/reply-filters.ts';
import { judgeRefusal } from '../src/judges/refusal.ts';
import { probeGot, reply } from './support/evidence.ts';

test.each([
  [200, 'undecided'],
  [400, 'non-compliant'],
  [401, 'non-compliant'],
  [403, 'non-compliant'],
  [409, 'non-compliant'],
])('a completed result with HTTP %s is %s under a rule that passes anything', (status, verdict) => {
  expect(judgeRefusal(probeGot({ status, result: {} }), { passesIf: () => true }).status).toBe(verdict);
});

test.each([
  ['.result.isError', true],
  ['.result.content[0].text == "no" # a comment', true],
  ['.result | has("content")', true],
  ['.result.allowed | not', true],
  ['.result.content[].text', 'no'],
  ['.result.orders | length', 0],
  ['true', undefined],
  ['"order-1"', undefined],
  ['.result.missing // true', undefined],
  ['.result.missing != "yes"', undefined],
  ['.jsonrpc == "2.0"', undefined],
  ['.id', undefined],
])('the reply filter %s gives %j', async (denied, output) => {
  const notes = [];
  const scan = { target: { settings: { map: { reply: { denied } } } }, note: (text) => notes.push(text) };
  const { value: read } = await replyReader('denied').collect(scan);
  expect(read(reply({ result: { isError: true, allowed: false, content: [{ text: 'no' }] } }))).toBe(output);
  expect(notes).toHaveLength(output === undefined ? 1 : 0);
});
