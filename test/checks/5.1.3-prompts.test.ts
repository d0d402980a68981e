import { expect, test } from 'vitest';
import { probeGot, testAssertion } from '../support/evidence.ts';
import { paged, refuse, scanScripted } from '../support/scripted-server.ts';

const GREET = { name: 'greet', arguments: [{ name: 'who', required: true }] };
const MESSAGES = { messages: [{ role: 'user', content: { type: 'text', text: 'private message' } }] };

function scanPrompts(prompts, isGood, settings = {}, onBad: unknown = refuse(-32602)) {
  const get = (params) => (isGood(params) ? MESSAGES : onBad);
  return scanScripted('5.1.3', { 'prompts/list': paged('prompts', [], prompts), 'prompts/get': get }, settings);
}
const isGreeting = (params) => params.name === 'greet' && typeof params.arguments.who === 'string';

test.each([
  ['no arguments', { name: 'a' }, 'compliant'],
  ['no required flag', { name: 'a', arguments: [{ name: 'b' }] }, 'compliant'],
  ['no name', { name: '' }, 'non-compliant'],
  ['arguments that are no list', { name: 'a', arguments: { b: {} } }, 'non-compliant'],
  ['an unnamed argument', { name: 'a', arguments: ['b'] }, 'non-compliant'],
  ['required: 1', { name: 'a', arguments: [{ name: 'b', required: 1 }] }, 'non-compliant'],
])('a prompt on the second page with %s', async (_, prompt, status) => {
  expect((await scanPrompts([prompt], () => true)).of('arguments-declared').status).toBe(status);
});

test.each([
  ['-32602', refuse(-32602), ['compliant', 'compliant', 'compliant']],
  ['-32603', refuse(-32603), ['non-compliant', 'non-compliant', 'compliant']],
  ['a header mismatch', refuse(-32020, 400), ['undecided', 'undecided', 'undecided']],
  ['a request for input', { resultType: 'input_required' }, ['undecided', 'undecided', 'undecided']],
])('bad requests answered with %s', async (_, answer, statuses) => {
  const { of, stdout } = await scanPrompts([GREET], isGreeting, {}, answer);
  expect(['missing-argument', 'unknown-prompt', 'argument-values'].map((assertion) => of(assertion).status)).toEqual(
    statuses,
  );
  expect(stdout).not.toContain('private message');
});

test("where placeholders fail, nothing passes until the operator's values are given", async () => {
  const isGood = (params) => params.name === 'greet' && params.arguments.who === 'Ada';
  const guessed = await scanPrompts([GREET], isGood);
  expect(guessed.of('missing-argument')).toMatchObject({
    status: 'undecided',
    decidedBy: 'probe.prompt in the settings',
  });
  expect(guessed.of('unknown-prompt').status).toBe('undecided');
  const prompt = { name: 'greet', arguments: { who: 'Ada' }, invalidArguments: { who: 42 } };
  const named = await scanPrompts([GREET], isGood, { probe: { prompt } });
  expect(named.check('5.1.3').status).toBe('compliant');
  expect(named.sent('prompts/get').map(({ message }) => message.params.arguments.who)).toContain('42');
});

test('a prompt that refuses the placeholder gives way to the next', async () => {
  const { check } = await scanPrompts([{ ...GREET, name: 'picky' }, GREET], isGreeting);
  expect(check('5.1.3').status).toBe('compliant');
});

test('missing-argument drops out only if no prompt at all requires one', async () => {
  const isPlain = ({ name }) => name === 'plain';
  expect((await scanPrompts([{ name: 'plain' }], isPlain)).of('missing-argument').status).toBe('not-applicable');
  expect((await scanPrompts([{ name: 'plain' }, GREET], isPlain)).of('missing-argument').status).toBe('undecided');
});

test('an empty list is not applicable', async () => {
  expect((await scanPrompts([], () => true)).check('5.1.3').status).toBe('not-applicable');
});

testAssertion('5.1.3/missing-argument', [
  ['-32602', { probe: probeGot({ error: -32602 }) }, 'compliant'],
  ['another code', { probe: probeGot({ error: -32603 }) }, 'non-compliant', 'not -32602'],
  ['a result', { probe: probeGot({ result: MESSAGES }) }, 'non-compliant', /a result\.$/],
  ['-32602 with HTTP 401', { probe: probeGot({ status: 401, error: -32602 }) }, 'undecided'],
]);
