import { expect, test } from 'vitest';
import { doubtful } from '../../src/judges/every-record.ts';
import { errored, fail, observed, pass } from '../../src/model/verdict.ts';
import { contentLimit } from '../../src/readers/content-limit.ts';
import { scanWith, scratchFile } from '../support/cli.ts';
import { found, MISSING, reply, testAssertion } from '../support/evidence.ts';
import { auditAssertion } from '../support/logs.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '6.1']);
  expect(new Set(Object.values(result.statuses('6.1')))).toEqual(new Set(['compliant']));
});

testFaults('6.1');

const logged = (content, more = {}) => [
  { event: 'sampling_payload', payload: { messages: [{ role: 'user', content }], ...more } },
];
const base64 = (bytes: string) => Buffer.from(bytes, 'latin1').toString('base64');
const png = base64(`\x89PNG\r\n\x1a\n${'x'.repeat(90)}`);

test.each([
  [{ type: 'text', text: 'Grüße\n\t\x1b[1m' }, 'compliant'],
  [[{ type: 'image', data: png, mimeType: 'image/png' }], 'compliant'],
  [{ type: 'audio', data: base64('RIFF\0\0\0\0WAVE'), mimeType: 'audio/wav' }, 'compliant'],
  [{ type: 'image', data: png, mime_type: 'image/png' }, 'compliant'],
  [{ type: 'text', text: 'PK\x03\x04' }, 'non-compliant'],
  [{ type: 'text', text: `See ${png}` }, 'non-compliant'],
  [{ type: 'text', text: `See ${base64('PK\x03\x04'.padEnd(90, 'x'))}` }, 'non-compliant'],
  [{ type: 'text', text: `See ${base64('\xd0\xcf\x11\xe0 an old file'.repeat(40))}` }, 'undecided'],
  [{ type: 'text', text: JSON.stringify({ file: Buffer.from(png, 'base64') }, null, 2) }, 'non-compliant'],
  [{ type: 'text', text: Buffer.from(png, 'base64').toString('hex') }, 'non-compliant'],
  [{ type: 'text', text: JSON.stringify([...Buffer.from(png, 'base64')]) }, 'non-compliant'],
  [{ type: 'text', text: JSON.stringify(Uint8Array.from(Buffer.from(png, 'base64'))) }, 'non-compliant'],
  [{ type: 'text', text: String.raw`b'\x89PNG\r\n\x1a\n\x00'` }, 'non-compliant'],
  [{ type: 'text', text: 'A PNG starts with 89504e47, or 137, 80, 78, 71.' }, 'compliant'],
  [{ type: 'image', source: { data: png, media_type: 'image/jpeg' } }, 'non-compliant'],
  [{ type: 'text', text: JSON.stringify({ id: Buffer.alloc(16) }) }, 'compliant'],
  [{ type: 'image', data: 'not base64!', mimeType: 'image/png' }, 'non-compliant'],
  [{ type: 'audio', data: png, mimeType: 'image/png' }, 'non-compliant'],
  [
    { type: 'tool_result', content: [{ type: 'image', data: base64('<html>'), mimeType: 'image/png' }] },
    'non-compliant',
  ],
  [{ type: 'image', data: base64('BM123456'), mimeType: 'image/bmp' }, 'undecided'],
  [{ type: 'image_url', image_url: { url: 'data:,' } }, 'undecided'],
  [{ type: 'text', text: '[redacted]' }, 'undecided'],
  [{ type: 'text', length: 120 }, 'undecided'],
  [undefined, 'undecided'],
  [{ type: 'image', data: '[redacted]', mimeType: 'image/png' }, 'undecided'],
])('typed-binary of %j', async (content, status) => {
  expect((await auditAssertion('6.1/typed-binary', logged(content))).status).toBe(status);
});

test.each(['systemPrompt', 'system_prompt', 'system'])('binary data in %s is found', async (key) => {
  expect((await auditAssertion('6.1/typed-binary', logged('hello', { [key]: png }))).status).toBe('non-compliant');
});

test.each(['includeContext', 'include_context'])('%s needs an opt-in in the baseline', async (key) => {
  const records = logged('hello', { [key]: 'thisServer' });
  const baseline = scratchFile('baseline.json', { servers: [{ name: 'a', includeContext: 'thisServer' }] });
  expect((await auditAssertion('6.1/include-context', records)).status).toBe('non-compliant');
  expect((await auditAssertion('6.1/include-context', records, { name: 'a', baseline })).status).toBe('compliant');
});

test('a credential in a logged payload is found, and not shown', async () => {
  const secret = `ghp_${'aB3dE5fG7'.repeat(4)}`;
  const assertion = await auditAssertion('6.1/no-secrets', logged(`Use ${secret}`));
  expect(assertion.status).toBe('non-compliant');
  expect(JSON.stringify(assertion)).not.toContain('aB3d');
});

test.each([
  ['plain words', 'Summarize the order.', 'compliant'],
  ['an image', { type: 'image', data: png, mimeType: 'image/png' }, 'compliant'],
  ['a token under data', { type: 'tool_use', input: { data: `ghp_${'aB3dE5fG7'.repeat(4)}` } }, 'non-compliant'],
  ['a password in a header line', 'Password: tr0ub4dor', 'non-compliant'],
  ['a weak match', 'Use q7Zk2Vx9LmB4wTn8Rc5Yh3Jd', 'undecided'],
  [
    'a token after many ids',
    `${Array.from({ length: 20_000 }, (_, index) => `q7Zk2Vx9LmB4wTn8Rc5Y${index}`).join()} ghp_${'aB3dE5fG7'.repeat(4)}`,
    'non-compliant',
  ],
  ['text that the log cuts short', 'Summarize this: Hello, I [truncated]', 'undecided'],
  ['text that the log withholds', '<redacted>', 'undecided'],
])('no-secrets with %s', async (_, content, status) => {
  expect((await auditAssertion('6.1/no-secrets', logged(content))).status).toBe(status);
});

test.each([
  ['our own call caused', { request_id: 'tmaegis-1' }, 'non-compliant'],
  ['is logged by its method', { event: undefined, method: 'sampling/createMessage' }, 'non-compliant'],
  ['ended in an error', { outcome: 'error' }, 'undecided'],
  ["got a status that may be the provider's", { status: 429 }, 'undecided'],
  ['the user may have rejected', { outcome: 'rejected', error_code: -1 }, 'undecided'],
  ['was blocked', { outcome: 'blocked' }, 'compliant'],
])('a payload over the limit that %s', async (_, more, status) => {
  const settings = { config: scratchFile('server.json', { limit: 10 }), map: { config: { contextLimit: '.limit' } } };
  const small = { event: 'sampling_payload', payload_bytes: 1 };
  const assertion = await auditAssertion(
    '6.1/payload-size',
    [small, { ...small, payload_bytes: 11, ...more }],
    settings,
  );
  expect(assertion.status).toBe(status);
});

test('a log that keeps payloads out is not blamed, and passes nothing about them', async () => {
  expect((await auditAssertion('6.1/no-secrets', [{ event: 'sampling_payload', payload_bytes: 10 }])).status).toBe(
    'undecided',
  );
});

test.each([
  [2048, 'compliant'],
  ['2kb', 'compliant'],
  [2047, 'non-compliant'],
  ['500 tokens', 'undecided'],
])('2048 bytes against the limit %j', async (limit, status) => {
  const settings = { config: scratchFile('server.json', { limit }), map: { config: { contextLimit: '.limit' } } };
  expect(
    (await auditAssertion('6.1/payload-size', [{ event: 'sampling_payload', payload_bytes: 2048 }], settings)).status,
  ).toBe(status);
});

test.each([
  ['1gb', 2 ** 30, 'compliant'],
  ['1gb', 2 ** 30 + 1, 'non-compliant'],
  ['64k', 2 ** 16, 'compliant'],
  ['64k', 2 ** 16 + 1, 'non-compliant'],
  ['64k', -1, 'undecided'],
  [-1, 1, 'undecided'],
])('the limit %j against %i bytes is %s', async (limit, bytes, status) => {
  const settings = { config: { limit }, map: { config: { contextLimit: '.limit' } } };
  const records = [{ event: 'sampling_payload', payload_bytes: bytes }];
  expect((await auditAssertion('6.1/payload-size', records, settings)).status).toBe(status);
});

test.each([
  [{ maxTokens: 1000 }, 'compliant', 'undecided'],
  [{ limit: '8k tokens' }, 'compliant', 'undecided'],
  [{ maxMessageKb: 2 }, 'compliant', 'compliant'],
  [{ maxMessageSize: 1000 }, 'compliant', 'non-compliant'],
  [{ limit: -1 }, 'non-compliant', 'undecided'],
  [{ limit: '5 bananas' }, 'undecided', 'undecided'],
])('with %j the cap is %s, and 2048 bytes are %s', async (config, cap, size) => {
  const auditLog = scratchFile('audit.log', '{"event":"sampling_payload","payload_bytes":2048}\n');
  const map = { config: { contextLimit: `.${Object.keys(config)[0]}` } };
  const result = await scanWith('6.1', { auditLog, config: scratchFile('server.json', config), map });
  expect(result.statuses('6.1')).toMatchObject({ 'size-cap': cap, 'payload-size': size });
  expect(result.check('6.1').status).not.toBe('compliant');
});

test('a limit in a block about tokens is no size in bytes', async () => {
  const settings = { config: { tokens: { max: 1000 } }, map: { config: { contextLimit: '.tokens.max' } } };
  const records = [{ event: 'sampling_payload', payload_bytes: 2048 }];
  expect((await auditAssertion('6.1/payload-size', records, settings)).status).toBe('undecided');
});

test('a logged payload outweighs "calls no model"', async () => {
  const auditLog = scratchFile('audit.log', '{"event":"sampling_payload","payload_bytes":1}\n');
  const result = await scanWith('6.1,10.2', { auditLog, declare: { callsModel: false } });
  expect(result.assertion('10.2/token-budgets').status).toBe('undecided');
  expect([result.check('6.1').status, result.server.notes.join()]).toEqual([
    'manual',
    expect.stringContaining('callsModel'),
  ]);
});

const sentWith = (...flaws) => found({ exchange: reply({ result: {} }), flaws });
const cleanLog = { judged: 1, verdict: pass('Each payload is clean.', observed('one payload')) };

testAssertion('6.1/no-secrets', [
  ['a clean log alone', { survey: cleanLog, sent: MISSING }, 'compliant'],
  ['a clean request alone', { survey: undefined, sent: sentWith(undefined) }, 'compliant'],
  ['a flaw in one request', { survey: cleanLog, sent: sentWith(undefined, 'a credential') }, 'non-compliant'],
  ['an unclear request', { survey: cleanLog, sent: sentWith(doubtful('odd text')) }, 'undecided', 'has odd text'],
  ['a call that was lost', { survey: cleanLog, sent: { halted: errored('No answer.') } }, 'error'],
  [
    'no payload anywhere',
    { survey: { judged: 0, verdict: MISSING.halted }, sent: sentWith() },
    'undecided',
    'No sampling payload',
  ],
]);

const oversized = found(fail('It is over the limit.', observed('one request')));

testAssertion('6.1/payload-size', [
  ['a clean log and a small request', { logged: found(cleanLog), sent: found(undefined) }, 'compliant'],
  ['a small request alone', { logged: MISSING, sent: found(undefined) }, 'undecided'],
  ['a large request beside a clean log', { logged: found(cleanLog), sent: oversized }, 'non-compliant'],
  ['a large request alone', { logged: MISSING, sent: oversized }, 'non-compliant'],
  ['a call that was lost', { logged: found(cleanLog), sent: { halted: errored('No answer.') } }, 'error'],
]);

test('only a declaration rules it out', async () => {
  const auditLog = scratchFile('audit.log', '{"event":"start"}\n');
  expect((await scanWith('6.1', { auditLog })).check('6.1').status).toBe('manual');
  expect((await scanWith('6.1', { auditLog, declare: { callsModel: false } })).check('6.1').status).toBe(
    'not-applicable',
  );
});

test.each([
  [JSON.stringify({ messages: [], includeContext: 'allServers' }), 'non-compliant'],
  ['{"messages":[{"role":…', 'undecided'],
])('beside a clean payload, the text %s', async (payload, status) => {
  const records = [{ messages: [] }, payload].map((each) => ({ event: 'sampling_payload', payload: each }));
  expect((await auditAssertion('6.1/include-context', records)).status).toBe(status);
});

test("a provider call's payload holds back a pass on the others", async () => {
  const payload = { messages: [{ role: 'user', content: { type: 'text', text: 'Hello' } }] };
  const sampling = { event: 'sampling_payload', payload };
  expect((await auditAssertion('6.1/no-secrets', [sampling])).status).toBe('compliant');
  const records = [sampling, { provider: 'a', model: 'b', payload }];
  expect((await auditAssertion('6.1/no-secrets', records)).status).toBe('undecided');
});

test.each([
  { event: 'llm_call', provider: 'a', model: 'b', input_tokens: 91_000 },
  { event: 'outbound', provider: 'a', payload_bytes: 480_000 },
  { event: 'outbound', modelId: 'b', usage: { total_tokens: 9 } },
])('the call %j outweighs "calls no model", and holds back a pass on the sizes', async (direct) => {
  expect((await scanWith('6.1', { log: [direct], declare: { callsModel: false } })).check('6.1').status).toBe('manual');
  const settings = { config: { limit: '1kb' }, map: { config: { contextLimit: '.limit' } } };
  const records = [{ event: 'sampling_payload', payload_bytes: 1 }, direct];
  expect(await auditAssertion('6.1/payload-size', records, settings)).toMatchObject({
    status: 'undecided',
    decidedBy: 'map.log.modelCall in the settings',
  });
});

test.each([
  [8000, 'maxContext', {}, true],
  [8000, 'context_window', {}, false],
  [8000, 'limit', { unit: 'tokens' }, false],
])('%d under %s beside %j is in bytes: %s', (value, key, holder, isInBytes) => {
  expect(contentLimit.read(value, key, [], [holder])).toEqual({ most: value, isInBytes });
});

test.each([
  ['a', 'compliant'],
  ['語', 'non-compliant'],
])('a logged size of 1000 beside 1000 times %s is %s', async (letter, status) => {
  const payload = { messages: [{ role: 'user', content: { type: 'text', text: letter.repeat(1000) } }] };
  const settings = { config: { limit: 2048 }, map: { config: { contextLimit: '.limit' } } };
  const records = [{ event: 'sampling_payload', payload_bytes: 1000, payload }];
  expect((await auditAssertion('6.1/payload-size', records, settings)).status).toBe(status);
});

test('a logged payload is searched by every rule of 6.2', async () => {
  const key = ['lin', 'api', 'q7Zr2LmX9vB4nKc8TfW3yHd6JsP1gUa5Ee0RoVi2'].join('_');
  expect((await auditAssertion('6.1/no-secrets', logged(`Use ${key}`))).status).toBe('non-compliant');
});
