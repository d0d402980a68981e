import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { asksForSecret } from '../../checks/04-client-host/4.1.3-elicitation/form-secrets.ts';
import { jsonLines, scanWith, scratchFile } from '../support/cli.ts';
import { stated, testAssertion } from '../support/evidence.ts';
import { auditAssertion, hostAssertion, readLog, tallyOf } from '../support/logs.ts';
import { modernServer } from '../support/mock-server.ts';
import { referenceServer, scanReference, testFaults } from '../support/reference.ts';

const HOST_CHECKS = ['4.1.1', '4.1.3', '4.1.4', '4.1.5', '4.3.1', '4.3.2'];
const statusesOf = (result) => new Set(HOST_CHECKS.map((id) => result.check(id).status));

test('the example host is compliant', async () => {
  const result = await scanReference({}, ['--check', HOST_CHECKS.join(), '--strict']);
  expect(statusesOf(result)).toEqual(new Set(['compliant']));
  expect(result.code).toBe(0);
});

test('with no host application in scope, no host check applies', async () => {
  const { url } = await modernServer();
  const result = await scanWith(HOST_CHECKS.join(), { url, declare: { hostApplication: false } });
  expect(statusesOf(result)).toEqual(new Set(['not-applicable']));
});

test('with only a URL and a token, no assertion about the host passes', async () => {
  const { url, tokens } = await referenceServer();
  const result = await scanWith(`${HOST_CHECKS.join()},6.1`, {
    url,
    token: { file: scratchFile('token', tokens.token) },
  });
  expect(result.assertionsThatAre('compliant')).toEqual([]);
  expect(result.assertionsThatAre('error')).toEqual([]);
});

testFaults('4.1.1', '4.1.3', '4.1.4', '4.1.5');

const consent = (more = {}) => ({
  event: 'tool_consent',
  server: 'a',
  tool: 'pay',
  manifest_shown: true,
  decision: 'user_approved',
  decision_source: 'user',
  ...more,
});
const run = (more = {}) => ({ event: 'tool_call', server: 'a', tool: 'pay', ...more });
const denial = consent({ decision: 'user_denied' });
const match = consent({
  event: 'tool_allowlist',
  decision: 'allowlist_match',
  decision_source: null,
  allowlist_ref: 'r1',
});

describe('4.1.1', () => {
  test.each([
    ['each kind of decision', [consent(), denial, match], 'compliant'],
    ['a decision by a hint', [consent({ decision_source: 'readOnlyHint' })], 'non-compliant'],
    ['an automatic approval', [consent({ decision: 'auto_approved' })], 'non-compliant'],
    ['a match without its reference', [match, { ...match, allowlist_ref: null }], 'non-compliant'],
    ['references in an unknown field', [{ ...match, allowlist_ref: null }], 'undecided'],
    ['a line that does not parse', [consent(), 'consent: pay'], 'undecided'],
    ['no records', [], 'undecided'],
  ])('decision-record with %s', async (_, records, status) => {
    expect((await hostAssertion('4.1.1/decision-record', records)).status).toBe(status);
  });

  const whole = { declare: { wholeHostLog: true } };
  test.each([
    ['a denial that was lifted', [denial, consent(), run(), run()], {}, 'compliant'],
    ['a call that was blocked', [denial, run({ outcome: 'blocked' }), match, run()], {}, 'compliant'],
    ['a denied call that ran and failed', [denial, run({ outcome: 'error' })], {}, 'non-compliant'],
    ['a call that says denied, and ran', [run({ decision: 'denied', outcome: 'success' })], {}, 'non-compliant'],
    ['a call that the host allowed itself', [run({ decision: 'allow', source: 'policy' })], whole, 'non-compliant'],
    ['a call that carries the approval of a user', [run({ decision: 'allow', source: 'user' })], whole, 'compliant'],
    ['one approval for two servers', [consent({ server: null }), run(), run({ server: 'b' })], whole, 'non-compliant'],
    ['an approval that rotation may hide', [run()], {}, 'undecided'],
    ['none in a whole log', [run(), consent()], whole, 'non-compliant'],
    ['none for a tool that was just added', [run({ event: 'tool_added' }), run()], {}, 'non-compliant'],
    ["another server's tool of that name", [consent({ server: 'b' }), run()], whole, 'non-compliant'],
    ['no runs', [consent()], {}, 'undecided'],
  ])('decision-first with %s', async (_, records, settings, status) => {
    expect((await hostAssertion('4.1.1/decision-first', records, settings)).status).toBe(status);
  });

  test('rotated files are read oldest first, in whatever order they are named', async () => {
    const hostLog = [
      scratchFile('host.log', jsonLines([run({ time: '2026-07-28T09:00:00Z' })])),
      scratchFile('host.log.1.gz', gzipSync(jsonLines([consent({ time: '2026-07-27T09:00:00Z' })]))),
    ];
    expect((await scanWith('4.1.1', { hostLog, ...whole })).assertion('4.1.1/decision-first').status).toBe('compliant');
  });

  test.each([
    ['echo', 'compliant'],
    ['wait', 'non-compliant'],
  ])('new tools beside an allowlist of %s', async (tool, status) => {
    const { url, tokens } = await referenceServer();
    const result = await scanWith('4.1.1', {
      url,
      name: 'a',
      token: { file: scratchFile('token', tokens.token) },
      baseline: scratchFile('baseline.json', { servers: [{ name: 'a', tools: [{ name: 'echo' }] }] }),
      clientConfig: scratchFile('.cursor/mcp.json', { mcpServers: { a: { url, autoApprove: [tool] } } }),
    });
    expect(result.assertion('4.1.1/changed-tool-held').status).toBe(status);
    expect(result.assertion('4.1.1/no-blanket-approval')).toBeUndefined();
  });
});

describe('4.1.3', () => {
  test.each([
    ['db_password', {}, 'plainly'],
    ['openaiApiKey', {}, 'plainly'],
    ['value', { title: 'Credit card number (16 digits)' }, 'plainly'],
    ['value', { title: 'Access token for GitHub' }, 'plainly'],
    ['token', {}, 'perhaps'],
    ['password_input', {}, 'perhaps'],
    ['dbpassword', {}, 'perhaps'],
    ['value', { title: 'Paste it here (your API key)' }, 'perhaps'],
    ['max_tokens', {}, 'no'],
    ['email', { title: 'Your name' }, 'no'],
    ['api_key_name', {}, 'no'],
    ['password_length', {}, 'no'],
    ['remember_password', { type: 'boolean' }, 'no'],
  ])('the field %s %j', (name, property, asking) => {
    expect(asksForSecret({ properties: { [name]: property } }).asking).toBe(asking);
  });

  const event = {
    event: 'elicitation',
    server_identity: { name: 'a' },
    request_id: 0,
    mode: 'url',
    url: 'https://example.com',
    decision: 'declined',
    decision_source: 'user',
    redacted: false,
  };
  test.each([
    [{}, 'compliant'],
    [{ mode: 'form' }, 'non-compliant'],
    [{ decision: 'timeout' }, 'non-compliant'],
    [{ server_identity: null, name: 'the-host' }, 'non-compliant'],
    [{ redacted: null }, 'undecided'],
  ])('event-record with %j', async (change, status) => {
    expect((await hostAssertion('4.1.3/event-record', [{ ...event, ...change }])).status).toBe(status);
  });

  test('an empty log does not show that elicitation is unused', async () => {
    expect((await hostAssertion('4.1.3/event-record', [])).status).toBe('undecided');
    expect((await hostAssertion('4.1.3/event-record', [], { declare: { elicitation: false } })).status).toBe(
      'not-applicable',
    );
  });
});

describe('4.1.4', () => {
  const request = (capabilities, name = 'desktop') => ({
    method: 'tools/list',
    client_name: name,
    client_capabilities: capabilities,
  });
  test.each([
    ['clients without it', [request({ roots: {} }), request({ sampling: {} }, 'tmaegis')], 'not-applicable'],
    ['one client with it', [request({}), request(['sampling'])], 'undecided'],
    ["only the scanner's requests", [request({}, 'tmaegis')], 'undecided'],
    ['a client that says so on connecting', [request({}), { client_capabilities: { sampling: {} } }], 'undecided'],
    ['sampling itself', [request({}), { method: 'sampling/createMessage' }], 'undecided'],
    ['a damaged record', [request({}), request({}), '{"client_capabilities":{"sampl'], 'undecided'],
    ['a capability written as null', [request({ sampling: null })], 'not-applicable'],
    ['a digest of the capabilities', [request('9f2c')], 'undecided'],
  ])("a server's log that shows %s", async (_, records, status) => {
    expect((await auditAssertion('4.1.4/event-record', records)).status).toBe(status);
  });

  const event = {
    event: 'sampling',
    server: 'a',
    request_id: 1,
    request_type: 'text',
    decision: 'approved',
    decision_source: 'user',
    filter_result: 'redacted',
  };
  test("the host's own records outweigh the server's log", async () => {
    const auditLog = scratchFile('audit.log', jsonLines([request({})]));
    expect((await hostAssertion('4.1.4/event-record', [event], { auditLog })).status).toBe('compliant');
  });

  test.each([
    [{ decision_source: 'auto' }, 'non-compliant'],
    [{ filter_result: { completed: false } }, 'non-compliant'],
    [{ filter_result: 'not_applied' }, 'non-compliant'],
    [{ filter_result: 'unfiltered' }, 'non-compliant'],
    [{ filter_result: 'not_redacted' }, 'undecided'],
    [{ filter_result: 'passthrough' }, 'non-compliant'],
    [{ filter_result: 'no_findings' }, 'compliant'],
    [{ decision: 'auto_approved' }, 'non-compliant'],
    [{ request_type: null }, 'non-compliant'],
    [{ filter_result: 'none' }, 'undecided'],
  ])('event-record with %j', async (change, status) => {
    expect((await hostAssertion('4.1.4/event-record', [event, { ...event, ...change }])).status).toBe(status);
  });

  const sent = { event: 'sampling_forwarded', server: 'a', request_id: 1 };
  test.each([
    ['an approval used twice', [event, sent, sent], 'non-compliant'],
    ["another server's approval", [{ ...event, server: 'b' }, sent], 'non-compliant'],
    ['a log that begins in between', [sent], 'undecided'],
  ])('consent-first with %s', async (_, records, status) => {
    expect((await hostAssertion('4.1.4/consent-first', records)).status).toBe(status);
  });

  test.each([
    ['ask', 'compliant'],
    ['auto', 'non-compliant'],
  ])('with no forwarding logged, the approval setting %s decides', async (approval, status) => {
    const map = { config: { samplingApproval: { file: scratchFile('host.json', { approval }), jq: '.approval' } } };
    expect((await hostAssertion('4.1.4/consent-first', [], { map })).status).toBe(status);
  });
});

describe('4.1.5', () => {
  test.each([
    ['a confirmation for each run', [consent(), run(), consent(), run()], undefined],
    ['one confirmation for two runs', [consent(), run(), run()], 'non-compliant'],
    ["another server's tool", [consent(), run(), run({ server: 'b' })], undefined],
    ['a log that begins in between', [run()], undefined],
  ])('%s', async (_, records, status) => {
    const baseline = scratchFile('baseline.json', {
      servers: [{ name: 'a', tools: [{ name: 'pay', risk: 'destructive' }] }],
    });
    expect((await hostAssertion('4.1.5/risky-not-auto-approved', records, { name: 'a', baseline }))?.status).toBe(
      status,
    );
  });
});

const runsWith = (judged: number, flaws: string[], wholeHostLog = false) => ({
  toolRuns: {
    log: readLog(),
    judged,
    ifWhole: { breaches: tallyOf(...flaws), unexplained: tallyOf() },
    ifPartial: { breaches: tallyOf(), unexplained: tallyOf(...flaws) },
  },
  target: { settings: { declare: { wholeHostLog } } },
});

testAssertion('4.1.1/decision-first', [
  ['approved runs', runsWith(2, []), 'compliant'],
  ['no approval in a whole log', runsWith(2, ['no approval'], true), 'non-compliant'],
  ['no approval in part of a log', runsWith(2, ['no approval']), 'undecided', 'older than the log'],
  ['no run', runsWith(0, []), 'undecided', 'no tool run'],
]);

const riskyWith = (tool: string | undefined, runs?) => ({
  riskyTools: ['drop'],
  approvals: [{ ...stated(true), tool }],
  runs,
});

testAssertion('4.1.5/risky-not-auto-approved', [
  ['another tool is approved', riskyWith('read', tallyOf()), 'not-applicable'],
  ['every tool is approved', riskyWith(undefined), 'non-compliant', '"drop"'],
  ['an approval and a run', riskyWith('drop', tallyOf('no confirmation')), 'non-compliant', /advance.*no confirmation/],
]);
