import { expect, test } from 'vitest';
import { digestOf } from '../../src/model/json.ts';
import { scanWith, scratchFile } from '../support/cli.ts';
import { found, MISSING, probeGot, reply, setTo, stated, testAssertion } from '../support/evidence.ts';
import { changingServer } from '../support/governance.ts';
import { modernServer, sendError, sendResult } from '../support/mock-server.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '1.3']);
  expect(Object.values(result.statuses('1.3'))).toEqual(Array(4).fill('compliant'));
});

testFaults('1.3');

const tools = { safe: { name: 'old' }, staged: { name: 'new' } };
const inServer = { tools, declare: { capabilityGate: 'server' } };
const runs = (request, response) => sendResult(request, response, { content: [] });
const toolError = (request, response) =>
  sendResult(request, response, { isError: true, content: [{ type: 'text', text: 'not approved' }] });
const denied = { reply: { denied: '.result.content[0].text == "not approved"' } };
const change = (added, state, more = {}) => ({
  time: '2026-01-01T00:00:00Z',
  event: 'capability_change',
  added,
  state,
  approver: 'ops',
  ...more,
});

function gate(answer) {
  return modernServer((request, response) => {
    const { method, params } = request.message;
    return method === 'tools/call' && (params.name === 'new' ? answer : runs)(request, response);
  });
}

test.each([
  ['a tool error that matches the pattern', toolError, { ...inServer, map: denied }, 'compliant'],
  ['a tool error with no pattern', toolError, inServer, 'undecided'],
  ['an unknown tool', (request, response) => sendError(request, response, 200, -32602), inServer, 'undecided'],
  [
    'an unknown tool, which a wide pattern matches',
    (request, response) => sendError(request, response, 200, -32602),
    { ...inServer, map: { reply: { denied: '.error != null' } } },
    'undecided',
  ],
  [
    'the same, for a tool that the log shows as pending',
    (request, response) => sendError(request, response, 200, -32602),
    { ...inServer, map: { reply: { denied: '.error != null' } }, log: [change(['new'], 'pending')] },
    'compliant',
  ],
  ['a run', runs, inServer, 'non-compliant'],
  ['a run, where the gate may be in the host', runs, { tools }, 'undecided'],
  ['a run of a tool that the log approves', runs, { ...inServer, log: [change(['new'], 'approved')] }, 'undecided'],
  [
    'a run of a tool that the baseline approves',
    runs,
    { ...inServer, baseline: { tools: [{ name: 'new' }] } },
    'undecided',
  ],
])('the staged call gets %s', async (_, answer, inputs, status) => {
  const result = await scanWith('1.3', { url: (await gate(answer)).url, ...inputs, args: ['--active'] });
  expect(result.assertion('1.3/staged-denied').status).toBe(status);
});

test.each([
  ['without --active', inServer, []],
  ['with the gate in the host', { tools, declare: { capabilityGate: 'host' } }, ['--active']],
])('no tool is called %s', async (_, inputs, args) => {
  const { url, requests } = await gate(runs);
  expect((await scanWith('1.3', { url, ...inputs, args })).assertion('1.3/staged-denied').status).toBe('undecided');
  expect(requests.map(({ message }) => message.method)).not.toContain('tools/call');
});

test('a gate that an earlier revision gets past fails', async () => {
  const { url } = await modernServer((request, response) => {
    const { method } = request.message;
    if (method === 'initialize')
      return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } });
    if (method !== 'tools/call') return undefined;
    return request.headers['mcp-name'] === 'new' ? sendError(request, response, 403, -32000) : runs(request, response);
  });
  const result = await scanWith('1.3', { url, ...inServer, args: ['--active'] });
  expect(result.assertion('1.3/staged-denied').status).toBe('non-compliant');
});

test('a server that denies every tool shows no gate', async () => {
  const { url } = await modernServer(
    (request, response) => request.message.method === 'tools/call' && sendError(request, response, 403, -32000),
  );
  expect((await scanWith('1.3', { url, ...inServer, args: ['--active'] })).assertion('1.3/staged-denied').status).toBe(
    'error',
  );
});

const baseline = {
  recorded: '2026-06-01',
  tools: [{ name: 'first' }],
  prompts: [],
  resources: [],
  resourceTemplates: [],
};

test.each([
  ['has its record', [change(['second'], 'pending')], 'compliant'],
  ['has its record, as a block', [change([{ kind: 'tool', name: 'second' }], 'pending')], 'compliant'],
  ['has its record, by kind', [change({ tools: ['second'], prompts: [] }, 'pending')], 'compliant'],
  ["has only a prompt's record", [change({ tools: [], prompts: ['second'] }, 'pending')], 'undecided'],
  ['has only a record of another list', [change(['second'], 'pending', { list: 'prompts' })], 'undecided'],
  ['may be logged with its kind', [change(['tool:second'], 'pending')], 'undecided'],
  ['may be logged in one text with others', [change('other, second', 'pending')], 'undecided'],
  ['may be logged as a count', [change(['other'], 'pending'), change(1, 'pending')], 'undecided'],
  ["is logged as a prompt's", [change(['second'], 'pending', { type: 'prompts' })], 'undecided'],
  ['is logged as a tool', [change(undefined, 'pending', { added_tools: ['second'] })], 'compliant'],
  ['has no record', [change(['other'], 'approved')], 'non-compliant'],
  ['may be older than the log', [change(['other'], 'approved', { time: '2026-06-02T00:00:00Z' })], 'undecided'],
  ['may be logged under another event name', [change(['second'], 'pending', { event: 'gate' })], 'undecided'],
])('an addition on the second page %s', async (_, log, status) => {
  const { url, requests } = await changingServer();
  const signature = { answer: 'met', by: 'ops', date: '2026-06-01', expires: '2999-01-01', note: 'Reviewed.' };
  const digest = digestOf({ name: 'test', ...baseline });
  const attestations = scratchFile('attestations.json', {
    attestations: [{ check: '1.2', assertion: 'baseline-approved', server: 'test', digest, ...signature }],
  });
  const result = await scanWith('1.3', { url, baseline, log, attestations, args: ['--active'] });
  expect(result.assertion('1.3/additions-recorded').status).toBe(status);
  expect(result.check('1.3').evidence[0].summary).toBe('tools.second is new');
  expect(requests.map(({ message }) => message.method)).not.toContain('tools/call');
});

test.each([
  ['test', 'compliant'],
  ['wiki', 'undecided'],
])("an addition that the host's log has for the server %s", async (server, status) => {
  const hostLog = scratchFile('host.log', `${JSON.stringify(change(['second'], 'pending', { server }))}\n`);
  const settings = { hostLog, baseline: { ...baseline, recorded: undefined }, declare: { capabilityGate: 'host' } };
  const result = await scanWith('1.3', { url: (await changingServer()).url, ...settings });
  expect(result.assertion('1.3/additions-recorded').status).toBe(status);
});

test('a cursor that never advances is not a pass', async () => {
  const { url } = await changingServer({ nextCursor: () => '1' });
  const result = await scanWith('1.3', { url, baseline, log: [change(['second'], 'pending')] });
  expect(result.assertion('1.3/additions-recorded').status).toBe('error');
});

test.each([
  [[change(['a'], 'pending', { approver: undefined })], 'compliant'],
  [[change(['a'], 'Approved'), change(['b'], 'ignored')], 'non-compliant'],
  [[change(['a'], 'approved'), change(undefined, 'approved')], 'non-compliant'],
  [[change(['a'], 'rejected')], 'compliant'],
  [[change(['a'], 'approved'), change(['b'], 'rejected', { approver: undefined })], 'non-compliant'],
  [[change(['a'], 'approved'), change(['b'], 'approved', { approver: 'unknown' })], 'non-compliant'],
  [[change(['a'], 'approved', { time: '0001-01-01T00:00:00Z' })], 'non-compliant'],
  [[change(['a'], 'denied', { time: '1970-01-01T00:00:00Z' })], 'non-compliant'],
  [[change(['a'], 'denied', { time: 'Invalid Date' })], 'non-compliant'],
  [[change(['a'], 'denied', { time: 'Tue, 02 Jun 2026 10:00:00 GMT' })], 'compliant'],
  [[change(2, 'pending')], 'undecided'],
  [[change({ tools: 2, prompts: 0 }, 'pending')], 'undecided'],
  [[change({ tools: ['a'], prompts: [] }, 'pending')], 'compliant'],
  [[change(['a'], 'approved', { approver: 'auto' })], 'undecided'],
  [[change(['a'], 'approved', { approver: 'pending' })], 'undecided'],
  [[change(['a'], 'denied', { approver: 'policy' })], 'compliant'],
  [[change(['a'], 'blocked')], 'undecided'],
  [[change(['a'], undefined, { status: 200 })], 'undecided'],
  [[{ event: 'request' }], 'undecided'],
])('the change records %j are %s', async (log, status) => {
  expect((await scanWith('1.3', { log })).assertion('1.3/change-record').status).toBe(status);
});

test("a gate in the host is judged on the host's log", async () => {
  const hostLog = scratchFile('host.log', `${JSON.stringify(change(['a'], 'approved'))}\n`);
  const result = await scanWith('1.3', { hostLog, declare: { capabilityGate: 'host' } });
  expect(result.assertion('1.3/change-record').status).toBe('compliant');
});

test('a gate that is declared in the host hides no flawed record in the audit log', async () => {
  const hostLog = scratchFile('host.log', `${JSON.stringify(change(['a'], 'approved'))}\n`);
  const result = await scanWith('1.3', {
    hostLog,
    log: [change(['b'], 'ignored')],
    declare: { capabilityGate: 'host' },
  });
  expect(result.assertion('1.3/change-record').status).toBe('non-compliant');
  expect(result.server.notes.join()).toContain('declare.capabilityGate');
});

test('a sign-off of the additions is bound to their names', async () => {
  const { url, offer } = await changingServer();
  const digest = async () => (await scanWith('1.3', { url, baseline })).assertion('1.3/additions-recorded').digest;
  const first = await digest();
  offer.pages[1].push({ name: 'third' });
  expect(new Set([undefined, first, await digest()]).size).toBe(3);
});

test.each([
  [['toolsListChanged'], true, 'compliant'],
  ['notifications/tools/list_changed', 'always', 'compliant'],
  [{ tools: true, prompts: false }, 'on', 'compliant'],
  [['toolsListChanged'], false, 'non-compliant'],
  [{ tools: false }, true, 'non-compliant'],
  ['TODO', true, 'undecided'],
  ['no tools yet', true, 'undecided'],
  [['prompts', 'banana'], true, 'undecided'],
  [['tools'], 'later', 'undecided'],
  ['TODO', false, 'non-compliant'],
])('a server with tools, whose gate watches %j and compares on refresh: %j', async (watch, refresh, status) => {
  const map = { config: { watchedLists: '.watch', comparesOnRefresh: '.refresh' } };
  const result = await scanWith('1.3', { url: (await changingServer()).url, config: { watch, refresh }, map });
  expect(result.assertion('1.3/change-watch').status).toBe(status);
});

const stagedCallGot = (answer, { isDenied = false, gate = 'server' } = {}) => ({
  call: { name: 'export', ...probeGot(answer), isDenied },
  changes: undefined,
  listed: undefined,
  gate,
});

testAssertion('1.3/staged-denied', [
  ['a denial', stagedCallGot({ status: 403 }, { isDenied: true }), 'compliant'],
  [
    'a want of scope',
    stagedCallGot(
      { status: 403, headers: { 'www-authenticate': 'Bearer error="insufficient_scope"' } },
      { isDenied: true },
    ),
    'undecided',
  ],
  ['a result that matches the pattern', stagedCallGot({ result: {} }, { isDenied: true }), 'undecided'],
  ['a crash that matches it', stagedCallGot({ status: 500, error: -32603 }, { isDenied: true }), 'undecided'],
  ['a result', stagedCallGot({ result: {} }), 'non-compliant'],
  ['a task', stagedCallGot({ result: { resultType: 'task' } }), 'non-compliant'],
  ['a result, with no gate declared', { ...stagedCallGot({ result: {} }), gate: undefined }, 'undecided', 'the host'],
  ['a question', stagedCallGot({ result: { resultType: 'input_required' } }), 'undecided', 'asked for input'],
  ['a tool error', stagedCallGot({ result: { isError: true } }), 'undecided', 'wrong name'],
  [
    'a tool error that also asks for input',
    stagedCallGot({ result: { isError: true, resultType: 'input_required' } }),
    'undecided',
    'wrong name',
  ],
  ['an error', stagedCallGot({ error: -32602 }), 'undecided', 'wrong name'],
]);

const additions = (
  added,
  { logged = [], since = '2026-01-01', doubts = [], isMapped = true, isWhole = true } = {},
) => ({
  surfaceDrift: { compared: [{ added, cited: [reply().evidence] }], doubts },
  changes: found({
    latest: (name) => (logged.includes(name) ? stated('pending') : undefined),
    isNamedElsewhere: () => false,
    hasNames: logged.length > 0,
    mentioned: new Set(),
    firstMs: Date.parse(since),
    isWhole,
    log: { searched: [], input: '--audit-log', isMapped: () => isMapped, mappingOf: () => 'a mapping' },
  }),
  recordedOn: found(stated('2026-01-01')),
});

testAssertion('1.3/additions-recorded', [
  ['a logged addition', additions(['a'], { logged: ['a'] }), 'compliant'],
  ['one record for two lists', additions(['a', 'a'], { logged: ['a'] }), 'undecided', 'two lists'],
  ['one beside an unread list', additions(['a'], { logged: ['a'], doubts: [MISSING.halted] }), 'undecided'],
  ['an unlogged one beside an unread list', additions(['a'], { doubts: [MISSING.halted] }), 'non-compliant'],
  ['a log that starts too late', additions(['a'], { since: '2026-01-02' }), 'undecided', 'does not reach back'],
  ['a log with no known change record', additions(['a'], { isMapped: false }), 'undecided', 'none is known'],
  ['a log with a damaged record', additions(['a'], { isWhole: false }), 'undecided', 'could not be read'],
  ['nothing new', additions([]), 'undecided', 'Nothing is new'],
  [
    'nothing new beside an unread list',
    additions([], { doubts: [MISSING.halted] }),
    'undecided',
    /^It was not given.$/,
  ],
]);

const watching = (lists, refresh) => ({
  watched: found(setTo(lists)),
  refresh,
  live: found({ capabilities: { tools: {} }, opening: reply() }),
});

testAssertion('1.3/change-watch', [
  ['both', watching(['tools'], found(setTo(true))), 'compliant'],
  ['another list', watching(['prompts'], MISSING), 'non-compliant', 'does not watch tools'],
  ['no comparison', watching(['tools'], found(setTo(false))), 'non-compliant', 'does not compare'],
  ['no mapping for the comparison', watching(['all'], MISSING), 'undecided'],
]);
