import { expect, test } from 'vitest';
import { scan } from '../support/cli.ts';
import { probeGot, reply, testAssertion } from '../support/evidence.ts';
import { loggingServer } from '../support/logs.ts';
import { modernServer, sendResult } from '../support/mock-server.ts';
import { paged, refuse, scanScripted } from '../support/scripted-server.ts';

const GREET = { name: 'greet', arguments: [{ name: 'who', required: true }] };
const MESSAGES = { messages: [{ role: 'user', content: { type: 'text', text: 'private message' } }] };

function scanPrompts(prompts, isGood, settings = {}, onBad: unknown = refuse(-32602)) {
  const get = (params) => (isGood({ arguments: {}, ...params }, params) ? MESSAGES : onBad);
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
    decidedBy: 'probe.prompts in the settings',
  });
  expect(guessed.of('unknown-prompt').status).toBe('undecided');
  const prompt = { name: 'greet', arguments: { who: 'Ada' }, invalidArguments: { who: 42 } };
  const named = await scanPrompts([GREET], isGood, { probe: { prompt } });
  expect(named.check('5.1.3').status).toBe('compliant');
  expect(named.sent('prompts/get').map(({ message }) => message.params.arguments?.who)).toContain('42');
});

test('a prompt that checks its arguments only if the member is there fails', async () => {
  const { of } = await scanPrompts([GREET], (params, sent) => isGreeting(params) || !sent.arguments);
  expect(of('missing-argument').status).toBe('non-compliant');
});

const BRIEF = { name: 'brief', arguments: ['topic', 'tone'].map((name) => ({ name, required: true })) };
const isBrief = ({ name, arguments: { topic, tone } = {} }) =>
  name === 'brief' && typeof topic === 'string' && tone === 'dry';

test('a prompt that refuses the placeholder holds back a pass, until its values are given', async () => {
  const isGood = (params) => isGreeting(params) || isBrief(params);
  const { of } = await scanPrompts([BRIEF, GREET], isGood);
  expect(of('missing-argument')).toMatchObject({ status: 'undecided', items: { judged: 1, unread: 1 } });
  expect(of('unknown-prompt').status).toBe('compliant');
  const prompts = [{ name: 'brief', arguments: { topic: 'a', tone: 'dry' } }];
  const named = await scanPrompts([BRIEF, GREET], isGood, { probe: { prompts } });
  expect(named.of('missing-argument').message).toContain('Judged 2 of 2 prompts');
});

test('or until the server suggests some', async () => {
  const { url } = await modernServer(
    (request, response) => {
      const { method, params } = request.message;
      if (method === 'prompts/list') return sendResult(request, response, { prompts: [BRIEF] });
      if (method === 'completion/complete') return sendResult(request, response, { completion: { values: ['dry'] } });
      if (method !== 'prompts/get') return false;
      return isBrief(params) ? sendResult(request, response, MESSAGES) : refuse(-32602)(request, response);
    },
    { prompts: {}, completions: {} },
  );
  expect((await scan(['--url', url, '--check', '5.1.3'])).check('5.1.3').status).toBe('compliant');
});

test('the last argument of the last prompt is tried too', async () => {
  const isGood = (params) =>
    isGreeting(params) || (params.name === 'brief' && typeof params.arguments.topic === 'string');
  const { of } = await scanPrompts([GREET, BRIEF], isGood, {
    probe: { prompt: { name: 'greet', arguments: { who: 'a' } } },
  });
  expect(of('missing-argument').message).toMatch(/^prompts\/get of "brief" without "tone" got [^.]*a result\.$/);
  expect(of('argument-values').status).toBe('non-compliant');
});

test('prompts past the limit are named, and hold back a pass', async () => {
  const many = Array.from({ length: 52 }, (_, index) => ({ ...GREET, name: `p${index}` }));
  const { of } = await scanPrompts([{ name: 'plain' }, ...many], (params) => typeof params.arguments.who === 'string');
  expect(of('missing-argument')).toMatchObject({ status: 'undecided', items: { judged: 50, unread: 2, exempt: 1 } });
  expect(of('missing-argument').message).toContain('"p50", "p51"');
});

test('missing-argument drops out only if no prompt at all requires one', async () => {
  const isPlain = ({ name }) => name === 'plain';
  expect((await scanPrompts([{ name: 'plain' }], isPlain)).of('missing-argument').status).toBe('not-applicable');
  expect((await scanPrompts([{ name: 'plain' }, GREET], isPlain)).of('missing-argument').status).toBe('undecided');
});

test('an empty list is not applicable', async () => {
  expect((await scanPrompts([], () => true)).check('5.1.3').status).toBe('not-applicable');
});

const dropping = (answer) => ({
  withoutArgument: {
    listed: { items: [], pages: [], evidence: reply().evidence },
    probed: [[probeGot(answer)]],
    pastLimit: [],
  },
});

testAssertion('5.1.3/missing-argument', [
  ['-32602', dropping({ error: -32602 }), 'compliant'],
  ['another code', dropping({ error: -32603 }), 'non-compliant', 'not -32602'],
  ['a result', dropping({ result: MESSAGES }), 'non-compliant', /a result\.$/],
  ['-32602 with HTTP 401', dropping({ status: 401, error: -32602 }), 'undecided'],
]);

test.each([
  [{}, 'undecided'],
  [{ subject: 'greet' }, 'compliant'],
])('a prompt that is named like its server, and logged with %j', async (more, status) => {
  const { url, auditLog } = await loggingServer(
    ({ id, method }) => ({ id, method, server: 'greet', ...(method === 'prompts/get' && more) }),
    (request, response) => {
      const results = { 'prompts/list': { prompts: [{ name: 'greet' }] }, 'prompts/get': MESSAGES };
      return results[request.message.method] && sendResult(request, response, results[request.message.method]);
    },
    { prompts: {} },
  );
  const result = await scan(['--url', url, '--audit-log', auditLog, '--check', '5.1.3']);
  expect(result.assertion('5.1.3/prompt-logged').status).toBe(status);
});

test('one refused value does not clear another', async () => {
  const prompt = { name: 'greet', arguments: { who: 'Ada' }, invalidArguments: { who: 'nobody', tone: 'klingon' } };
  const isGood = (params) => params.name === 'greet' && params.arguments.who === 'Ada';
  expect((await scanPrompts([GREET], isGood, { probe: { prompt } })).of('argument-values').status).toBe(
    'non-compliant',
  );
});

test('an empty block of invalid values exempts no prompt', async () => {
  const prompt = { name: 'greet', arguments: { who: 'Ada' }, invalidArguments: {} };
  const result = await scanPrompts([GREET], (params) => params.name === 'greet', { probe: { prompt } });
  expect(result.of('argument-values').status).toBe('non-compliant');
});
