import { expect, test } from 'vitest';
import { scanWith } from '../support/cli.ts';
import { auditAssertion, loggingServer } from '../support/logs.ts';
import { sendResult } from '../support/mock-server.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '7.2.2']);
  expect(new Set(Object.values(result.statuses('7.2.2')))).toEqual(new Set(['compliant']));
});

testFaults('7.2.2');

const start = { event: 'server_start' };
const call = (id, more = {}) => ({ method: 'tools/call', rpc_id: id, ...more });
const cancel = (requestId, more = {}) => ({ method: 'notifications/cancelled', params: { requestId }, ...more });
const progress = (progressToken) => ({ method: 'notifications/progress', params: { progressToken } });
const tokenOf = (progressToken) => ({ params: { _meta: { progressToken } } });
const many = Array.from({ length: 45_000 }, (_, index) => call(`r${index}`));

test.each([
  ['signals of logged requests', [call(0, tokenOf('a')), progress('a'), cancel(0)], 'compliant'],
  ['a request logged after its progress', [progress('a'), call(1, tokenOf('a'))], 'compliant'],
  ['an unknown token', [start, call(1, tokenOf('a')), progress('b')], 'non-compliant'],
  ['"1" in place of 1', [start, call(1), cancel('1')], 'non-compliant'],
  ["another sender's id", [start, call(1, { session: 'a' }), cancel(1, { session: 'b' })], 'non-compliant'],
  ["another client's id", [start, call(1, { client_id: 'a' }), cancel(1, { client_id: 'b' })], 'non-compliant'],
  [
    'a user in one record, and only the client in the other',
    [start, call(1, { user: 'x', client_id: 'a' }), cancel(1, { client_id: 'a' })],
    'compliant',
  ],
  ['an id beyond the last one', [call(1), cancel(9)], 'non-compliant'],
  [
    'an orphan long after the log began',
    [call('a', { time: 1785231000 }), cancel('b', { time: 1785239000 })],
    'non-compliant',
  ],
  ['a request that may predate the log', [call(5), cancel(4)], 'undecided'],
  ['a request that has left the window', [start, call('a'), ...many, cancel('a')], 'undecided'],
  ['a request that may still be running', [start, progress('a'), call(1, tokenOf('a')), progress('b')], 'undecided'],
  ['a reference in an unknown field', [start, call(1), { event: 'cancelled', target: 1 }], 'undecided'],
  [
    'requests under an id of another kind',
    [start, { method: 'tools/call', id: 'assertion-1' }, cancel(1)],
    'undecided',
  ],
  [
    'progress that repeats the method of its request',
    [start, call(1, tokenOf('a')), call(1, { event: 'progress', progress_token: 'b' })],
    'non-compliant',
  ],
  ["a tool's own event", [start, call(1), cancel(1), { event: 'cancel_order' }], 'undecided'],
  ['such an event within a request', [start, call(1), cancel(1), { event: 'cancel_order', rpc_id: 1 }], 'compliant'],
  ['such an event alone', [start, call(1), { event: 'cancel_order', rpc_id: 1 }], 'undecided'],
  ['a booking that was cancelled', [start, call(1), cancel(1), { event: 'cancellation', booking: 7 }], 'undecided'],
  ['a notification that names no request', [start, call(1), cancel(1), cancel()], 'non-compliant'],
  ['a request before a restart', [start, call(3), start, call(1), cancel(3)], 'undecided'],
  ["another process's request", [start, { ...call(3), pid: 1 }, { ...cancel(3), pid: 2 }], 'undecided'],
  [
    'a request of its session at another replica',
    [start, { ...call(3), pod: 'a', session: 's' }, { ...cancel(3), pod: 'b', session: 's' }],
    'compliant',
  ],
  [
    "another process's start",
    [
      { ...call(3), pid: 1 },
      { ...start, pid: 2 },
      { ...cancel(3), pid: 1 },
    ],
    'compliant',
  ],
  ['a cancelled task', [start, call(1), { event: 'task_cancelled', task_id: 'a' }], 'undecided'],
])('signals-correlate with %s', async (_, records, status) => {
  expect((await auditAssertion('7.2.2/signals-correlate', records)).status).toBe(status);
});

test("a mapping tells signals from a tool's own events", async () => {
  const map = { log: { cancellation: '.method == "notifications/cancelled"' } };
  const records = [start, call(1), cancel(1), { event: 'cancel_order' }];
  expect((await auditAssertion('7.2.2/signals-correlate', records, { map })).status).toBe('compliant');
});

test.each([
  [{ event: 'task_created' }, 'undecided'],
  [{ method: 'tasks/get' }, 'non-compliant'],
  [{ method: 'tasks/get', task_id: 'unknown' }, 'non-compliant'],
])('%j without a task id', async (record, status) => {
  const records = [{ method: 'tasks/get', task_id: 'a' }, record];
  expect((await auditAssertion('7.2.2/tasks-apart', records)).status).toBe(status);
});

test.each([
  [{}, 'compliant'],
  [{ progressAlert: { enabled: true, muted: true } }, 'non-compliant'],
  [{ progressAlert: { enabled: true, receiver: 'soc' } }, 'compliant'],
  [{ progressAlert: { enabled: true, receiver: 'blackhole' } }, 'undecided'],
  [{ progressAlert: { enabled: true, notify: false } }, 'undecided'],
  [{ progressAlert: { enabled: true, actions: [] } }, 'undecided'],
  [{ signalAlertRoute: 'none' }, 'non-compliant'],
  [{ signalAlertRoute: 'dev-chat' }, 'undecided'],
  [{ signalBaselines: { retries: 3 } }, 'undecided'],
  [{ signalBaselines: { enabled: true, cancellationRate: null, progressRate: null } }, 'undecided'],
  [{ orphanAlert: 'TODO' }, 'undecided'],
])('the rules with %j', async (changes, status) => {
  const config = {
    signalBaselines: { cancelRate: '4/min', progressRate: 20 },
    cancellationAlert: { enabled: true, above: 3 },
    progressAlert: 'on',
    orphanAlert: true,
    signalAlertRoute: '#soc-alerts',
    resendExclusion: true,
    ...changes,
  };
  const map = { config: Object.fromEntries(Object.keys(config).map((key) => [key, `.${key}`])) };
  expect((await scanWith('7.2.2', { config, map })).assertion('7.2.2/baselines-and-rules').status).toBe(status);
});

test('sending no progress is allowed, and no orphan is sent', async () => {
  const answer = (request, response) =>
    request.message.method === 'tools/call' && sendResult(request, response, { content: [] });
  const server = await loggingServer((message) => message, answer);
  const result = await scanWith('7.2.2', {
    ...server.settings,
    tools: { streaming: { name: 'quiet' } },
    args: ['--active'],
  });
  expect(result.statuses('7.2.2')).toMatchObject({
    'progress-logged': 'undecided',
    'cancel-logged': 'undecided',
    'tasks-apart': 'not-applicable',
  });
  expect(server.requests.filter(({ message }) => message.method === 'notifications/cancelled')).toEqual([]);
});
