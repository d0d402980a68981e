import { expect, test } from 'vitest';
import { reordered } from '../../checks/05-server-configuration/5.6.1-idempotency/retries.ts';
import { scanWith, scratchFile, scratchFolder } from '../support/cli.ts';
import { found, MISSING, reply, setTo, testAssertion } from '../support/evidence.ts';
import { LIMITER_403, refuse, scanConfig, scanScripted, toolError } from '../support/scripted-server.ts';

const PAY = { name: 'pay', arguments: { to: 'a', sum: 1 }, otherArguments: { to: 'a', sum: 2 } };
const LIST = { 'tools/list': { tools: [{ name: 'pay', annotations: { readOnlyHint: true, idempotentHint: true } }] } };

/** `answer` gets what is known of a call: its key, whether that was seen, and the number of its first use. */
function scanPayments(answer, tool = {}, keyOf = (_, { headers }) => headers['idempotency-key']) {
  const keys = [];
  const call = (params, request) => {
    const key = keyOf(params, request);
    const isRepeat = keys.includes(key);
    keys.push(key);
    return answer({ key, isRepeat, run: keys.indexOf(key), values: params.arguments });
  };
  return scanScripted('5.6.1', { ...LIST, 'tools/call': call }, { tools: { reversible: { ...PAY, ...tool } } });
}

test.each([
  ['always say ok', () => ({ content: [] }), ['undecided', 'undecided']],
  ['echo the key', ({ key }) => ({ structuredContent: { key } }), ['undecided', 'undecided']],
  ['always say cached', () => ({ cached: true }), ['undecided', 'undecided']],
  ['carry the replay marker, whoever asks', ({ isRepeat }) => ({ cached: isRepeat }), ['compliant', 'non-compliant']],
  ['differ by run, whoever asks', ({ run }) => ({ structuredContent: { run } }), ['compliant', 'non-compliant']],
  ['refuse any used key', ({ isRepeat }) => (isRepeat ? refuse(-32000, 409) : {}), ['non-compliant', 'compliant']],
])('replies that %s', async (_, answer, statuses) => {
  const { of } = await scanPayments(answer);
  expect([of('duplicate-replayed').status, of('per-caller-keys').status]).toEqual(statuses);
});

test('keys are new on each scan, ids on each call, and the duplicate is reordered', async () => {
  const [first, second] = [
    (await scanPayments(() => ({}))).sent('tools/call'),
    (await scanPayments(() => ({}))).sent('tools/call'),
  ];
  expect(first).toHaveLength(8);
  expect(new Set(first.map(({ message }) => message.id)).size).toBe(8);
  expect(first[1].headers['idempotency-key']).toBe(first[0].headers['idempotency-key']);
  expect(Object.keys(first[1].message.params.arguments)).toEqual(['sum', 'to']);
  expect(second[0].headers['idempotency-key']).not.toBe(first[0].headers['idempotency-key']);
});

test('a tool that works only once does not pass for one that needs a key', async () => {
  const { of } = await scanPayments(({ run }) => (run === 0 ? {} : toolError('already paid')));
  expect(of('key-required').status).toBe('undecided');
});

test('arguments that fail with a new key too show no conflict', async () => {
  const { of } = await scanPayments(({ values }) => (values.sum === 2 ? toolError() : {}));
  expect(of('conflict-refused').status).toBe('undecided');
});

test.each([
  ['another header', { keyHeader: 'X-Request-Key' }, (_, { headers }) => headers['x-request-key']],
  ['an argument', { keyArgument: 'key' }, (params) => params.arguments.key],
])('the key can go in %s', async (_, tool, keyOf) => {
  const { of } = await scanPayments(
    ({ key }) => (key ? {} : (_request, response) => response.writeHead(400).end()),
    tool,
    keyOf,
  );
  expect(of('key-required').status).toBe('compliant');
});

test.each([
  ['no baseline', undefined, 'manual'],
  ['a tool with no tier', [{ name: 'pay' }], 'manual'],
  ['a tool that the baseline lacks', [], 'manual'],
  ['a read-only tier', [{ name: 'pay', risk: 'read-only' }], 'not-applicable'],
])('hints exempt nothing, with %s', async (_, tools, status) => {
  const baseline = tools && scratchFile('baseline.json', { servers: [{ name: 'a', tools }] });
  expect((await scanScripted('5.6.1', LIST, { name: 'a', baseline })).check('5.6.1').status).toBe(status);
});

test.each([
  [86_400, 'redis://memory-1.internal', undefined, 'compliant'],
  ['23h', 'redis', undefined, 'non-compliant'],
  ['7d', 'in-memory', 3, 'non-compliant'],
  ['7d', 'in-memory', undefined, 'undecided'],
  ['7d', 'custom', 3, 'undecided'],
  ['7d', 'google-memorystore', 3, 'compliant'],
  ['7d', 'memory_store', 3, 'undecided'],
  ['7d', 'memcache://cache.example.com', 3, 'compliant'],
  [0, 'redis', 1, 'undecided'],
  ['forever', 'postgresql+asyncpg://db.internal/keys', 3, 'compliant'],
  ['7d', 'not-shared', 3, 'undecided'],
  ['7d', 'fakeredis', 3, 'undecided'],
  ['7d', 'redis://localhost:6379', 3, 'undecided'],
  ['7d', 'sqlite', 1, 'compliant'],
  ['7d', 'TODO', 1, 'undecided'],
  ['$KEY_TTL', 'redis', 3, 'undecided'],
])('records that last %s in %s, with %s replicas', async (idempotencyLifetime, idempotencyStore, replicas, status) => {
  const { assertion } = await scanConfig('5.6.1', { idempotencyLifetime, idempotencyStore }, { declare: { replicas } });
  expect(assertion('5.6.1/store-settings').status).toBe(status);
});

test.each([
  ['ttlMs', 3_600_000, 'non-compliant'],
  ['TTL_HOURS', 24, 'compliant'],
])('a plain number under %s is in that unit', async (key, value, status) => {
  const settings = { declare: { replicas: 1 }, map: { config: { idempotencyLifetime: `.${key}` } } };
  expect((await scanConfig('5.6.1', { [key]: value }, settings)).assertion('5.6.1/store-settings').status).toBe(status);
});

test.each([
  [['refund', 'pay'], 'compliant'],
  [['refund'], 'undecided'],
  [{ refund: true }, 'undecided'],
  [true, 'compliant'],
  [false, 'non-compliant'],
  [['pay'], 'non-compliant'],
  [['pay', 'ref*'], 'undecided'],
  ['TODO', 'undecided'],
  [['refund', 'pay', 'TODO'], 'undecided'],
])('keys for %j, on a server with a tool that the baseline lacks', async (keyed, status) => {
  const tools = [{ name: 'refund', risk: 'side-effecting' }];
  const { of } = await scanScripted('5.6.1', LIST, {
    name: 'a',
    baseline: scratchFile('baseline.json', { servers: [{ name: 'a', tools }] }),
    config: scratchFile('server.json', { keyed }),
    map: { config: { idempotentTools: '.keyed' } },
  });
  expect(of('all-tools-covered').status).toBe(status);
});

test("a manifest's replicas outweigh the declared number", async () => {
  const manifest = scratchFile('compose.yaml', 'services:\n  mcp:\n    image: mcp:1\n    deploy: { replicas: 3 }\n');
  const { assertion } = await scanConfig(
    '5.6.1',
    { idempotencyLifetime: '1d', idempotencyStore: 'memory' },
    { manifest, declare: { replicas: 1 } },
  );
  expect(assertion('5.6.1/store-settings').message).toBe('Each of 3 replicas keeps its own records.');
});

const runOf = (identity: string, answer: object = { result: {} }) => ({
  exchange: reply(answer),
  identity,
  hasRunId: true,
});
const foreignKey = (borrowed) => ({ borrowedKey: { own: runOf('own'), borrowed }, retry: { first: runOf('first') } });

testAssertion('5.6.1/per-caller-keys', [
  ['a new run', foreignKey(runOf('new')), 'compliant', 'a new run'],
  ['a bare 409', foreignKey(runOf('none', { status: 409 })), 'compliant'],
  ['the stored result', foreignKey(runOf('first')), 'non-compliant', "first call's own result"],
  ['the stored result with 409', foreignKey(runOf('first', { status: 409, result: {} })), 'non-compliant'],
  ['a refusal that holds it', foreignKey(runOf('first', { result: toolError() })), 'non-compliant'],
  ['401', foreignKey(runOf('none', { status: 401 })), 'undecided'],
  ["a rate limiter's 403", foreignKey(runOf('none', LIMITER_403)), 'error'],
]);

testAssertion(
  '5.6.1/key-required',
  [400, 409, 422, 428].flatMap((status) => {
    const keyless = (answer) => ({ retry: { keyless: runOf('none', { status, ...answer }), fresh: runOf('fresh') } });
    return [
      [`a bare ${status}`, keyless({}), 'compliant'],
      [`a result with ${status}`, keyless({ result: {} }), 'non-compliant'],
    ];
  }),
);

const keptFor = (value) => ({ lifetime: found(setTo(value)), store: found(setTo('shared')), replicas: MISSING });

testAssertion('5.6.1/store-settings', [
  ['a day', keptFor(86_400_000), 'compliant', '24 hours'],
  ['an hour', keptFor(3_600_000), 'non-compliant', '1 hour.'],
  ['zero', keptFor(0), 'undecided', 'good or bad'],
]);

test.each([
  ['uvicorn a --workers 1', 'compliant'],
  ['uvicorn a --workers 4', 'undecided'],
  ['gunicorn a -w 4', 'undecided'],
  ['uwsgi --processes 4', 'undecided'],
  ['pm2-runtime a -i 4', 'undecided'],
])('a store in the memory of one replica that runs %s is %s', async (line, status) => {
  const manifest = scratchFile('compose.yaml', `services:\n  a: { image: a, command: ${line} }`);
  const map = { config: { idempotencyStore: '.store', idempotencyLifetime: '.ttl' } };
  const settings = { manifest, map, config: { store: 'memory', ttl: '48h' }, declare: { replicas: 1 } };
  expect((await scanWith('5.6.1', settings)).assertion('5.6.1/store-settings').status).toBe(status);
});

test('a duplicate has its keys in another order at every depth, and its lists as they were', () => {
  expect(JSON.stringify(reordered({ a: 1, b: [{ c: 2, d: 3 }, 4] }))).toBe('{"b":[{"d":3,"c":2},4],"a":1}');
});

test.each([
  ['build: .', 'undecided'],
  ['image: a', 'undecided'],
  ['build: ., command: [serve]', 'compliant'],
])("the workers in a Dockerfile's CMD, for a service with %s, are %s", async (service, status) => {
  const folder = scratchFolder();
  const files = { 'compose.yaml': `services:\n  a: { ${service} }`, Dockerfile: 'FROM a\nCMD uvicorn a --workers 4' };
  const manifest = Object.entries(files).map(([name, text]) => scratchFile(name, text, folder));
  const map = { config: { idempotencyStore: '.store', idempotencyLifetime: '.ttl' } };
  const settings = { manifest, map, config: { store: 'memory', ttl: '48h' }, declare: { replicas: 1 } };
  expect((await scanWith('5.6.1', settings)).assertion('5.6.1/store-settings').status).toBe(status);
});

test.each([
  [0, 'compliant'],
  [1, 'non-compliant'],
  [5, 'undecided'],
])('refusals that move the count by %d are %s', async (step, status) => {
  const sums = new Map();
  let effects = 0;
  const call = ({ name, arguments: values }, { headers }) => {
    if (name === 'count') return { structuredContent: { effects } };
    const key = headers['idempotency-key'];
    if (!key || (sums.has(key) && sums.get(key) !== values.sum)) {
      effects += step;
      return toolError('violates a constraint');
    }
    if (!sums.has(key)) effects += 1;
    sums.set(key, values.sum);
    return {};
  };
  const map = { reply: { effectCount: '.result.structuredContent.effects' } };
  const tools = { reversible: PAY, effectCounter: { name: 'count' } };
  const { of } = await scanScripted('5.6.1', { ...LIST, 'tools/call': call }, { tools, map });
  expect([of('key-required').status, of('conflict-refused').status]).toEqual([status, status]);
});
