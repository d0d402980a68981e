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

/** As a log tool exports them. */
const newestFirst = (...records) =>
  records.map((record, second) => ({ ...record, time: `2026-07-28T09:00:0${second}Z` })).reverse();

describe('4.1.1', () => {
  test.each([
    ['each kind of decision', [consent(), denial, match], 'compliant'],
    ['a decision by a hint', [consent({ decision_source: 'readOnlyHint' })], 'non-compliant'],
    ['an automatic approval', [consent({ decision: 'auto_approved' })], 'non-compliant'],
    ['a match without its reference', [match, { ...match, allowlist_ref: null }], 'non-compliant'],
    ['references in an unknown field', [{ ...match, allowlist_ref: null }], 'undecided'],
    ['a line that does not parse', [consent(), 'consent: pay'], 'undecided'],
    ['no records', [], 'undecided'],
    ['a plain approval by the user', [consent({ decision: 'allow_once' })], 'compliant'],
    ['an approval whose source is the allowlist', [{ ...match, decision: 'allow', source: 'allowlist' }], 'compliant'],
    ['an unknown decision', [consent({ decision: 'thumbs_up' })], 'undecided'],
    ["a person's name as the source", [consent({ decision_source: 'kim' })], 'undecided'],
    ["the logger's own source", [consent({ decision_source: null, source: 'host' })], 'undecided'],
    ['a definition that was not shown', [consent({ manifest_shown: 'no' })], 'non-compliant'],
    ['an unknown word for the display', [consent({ manifest_shown: 'summary' })], 'undecided'],
    ['no reference, in words', [{ ...match, allowlist_ref: 'none' }], 'undecided'],
    ['a stand-in for the reference', [{ ...match, allowlist_ref: 'undefined' }], 'undecided'],
    ['an approval under an unknown event', [consent(), run({ event: 'tool_auto_approved' })], 'undecided'],
    ['a refusal under an unknown event', [denial, run({ event: 'tool_call_rejected' })], 'compliant'],
    ['a result that repeats the decision', [consent(), run({ event: 'tool_result', decision: 'allow' })], 'compliant'],
    ['a wildcard as the reference', [{ ...match, allowlist_ref: 'mcp__*' }], 'undecided'],
  ])('decision-record with %s', async (_, records, status) => {
    expect((await hostAssertion('4.1.1/decision-record', records)).status).toBe(status);
  });

  const whole = { declare: { wholeHostLog: true } };
  test.each([
    ['a denial that was lifted', [denial, consent(), run(), run()], {}, 'compliant'],
    ['a call that was blocked', [denial, run({ outcome: 'blocked' }), consent(), run()], {}, 'compliant'],
    ['a denied call that ran', [denial, run({ status: 200 })], {}, 'non-compliant'],
    ['a denied call whose error may be the denial', [denial, run({ outcome: 'error' })], {}, 'undecided'],
    ['an approved call that failed', [consent(), run({ outcome: 'error' })], {}, 'compliant'],
    ['a result that only reads like a refusal', [consent(), run(), denial, run({ result: false })], {}, 'undecided'],
    ['an unknown word after an approval', [consent(), consent({ decision: 'vetoed' }), run()], {}, 'undecided'],
    ['an approval under an unknown event', [run({ event: 'tool_approved' }), run()], whole, 'undecided'],
    ['a revocation under an unknown event', [consent(), run({ event: 'tool_revoked' }), run()], {}, 'undecided'],
    ['a question that nobody answered', [run({ event: 'consent_requested' }), run()], whole, 'non-compliant'],
    ['a call that says denied, and ran', [run({ decision: 'denied', outcome: 'success' })], {}, 'non-compliant'],
    ['a call that the host allowed itself', [run({ decision: 'allow', source: 'policy' })], whole, 'non-compliant'],
    ['a call that carries the approval of a user', [run({ decision: 'allow', source: 'user' })], whole, 'compliant'],
    ['one approval for two servers', [consent({ server: null }), run(), run({ server: 'b' })], whole, 'non-compliant'],
    ['an approval that rotation may hide', [run()], {}, 'undecided'],
    ['none in a whole log', [run(), consent()], whole, 'non-compliant'],
    ['none for a tool that was just added', [run({ event: 'tool_added' }), run()], {}, 'non-compliant'],
    ["another server's tool of that name", [consent({ server: 'b' }), run()], whole, 'non-compliant'],
    ['a result after a denial', [consent(), run(), denial, run({ event: 'tool_result' })], {}, 'undecided'],
    [
      'the result of a refused call',
      [consent(), run(), denial, run({ event: 'tool_result', outcome: 'denied' })],
      {},
      'compliant',
    ],
    ['a result after an approval', [consent(), run(), run({ event: 'tool_result' })], {}, 'compliant'],
    ['an export with a late approval', newestFirst(run(), consent()), whole, 'undecided'],
    ['an export with a timely approval', newestFirst(consent(), run()), whole, 'undecided'],
    ['times that run forward', newestFirst(consent(), run()).reverse(), whole, 'compliant'],
    ['a denied call that is flagged as blocked', [denial, run({ blocked: true })], {}, 'undecided'],
    ['a tool that changed since', [consent(), run({ event: 'tool_changed' }), run()], {}, 'undecided'],
    ...[
      ['tool_changed', 'undecided'],
      ['tool_added', 'undecided'],
      ['tool_discovered', 'compliant'],
    ].map(([event, status]) => [
      `an allowlist match after ${event}`,
      [
        ...(event === 'tool_changed' ? [consent()] : []),
        run({ event }),
        consent({ decision: 'allowlist_match' }),
        run(),
      ],
      {},
      status,
    ]),
    [
      'an allowlist match after a changed list',
      [{ event: 'tools_list_changed', server: 'a', added: ['pay'] }, consent({ decision: 'allowlist_match' }), run()],
      {},
      'undecided',
    ],
    ['a change that was approved', [consent(), run({ event: 'tool_changed' }), consent(), run()], {}, 'compliant'],
    [
      "one's own denial and another's approval",
      [{ ...denial, user: 'x' }, consent({ user: 'y' }), run({ user: 'x' })],
      {},
      'non-compliant',
    ],
    [
      "one's own approval and another's denial",
      [consent({ user: 'x' }), { ...denial, user: 'y' }, run({ user: 'x' })],
      {},
      'compliant',
    ],
    [
      'a change after both',
      [consent({ user: 'x' }), { ...denial, user: 'y' }, run({ event: 'tool_changed' }), run({ user: 'x' })],
      {},
      'undecided',
    ],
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

  const at = (second, record) => ({ ...record, time: `2026-07-28T09:00:0${second}Z` });
  test.each([
    [
      'a late approval in a file of its own',
      [at(1, consent({ tool: 'read' })), at(3, consent())],
      [at(2, run())],
      'undecided',
    ],
    ['a later denial in a file of its own', [at(1, consent()), at(3, denial)], [at(2, run())], 'undecided'],
    ['the logs of two machines', [at(1, consent()), at(4, run())], [at(2, consent()), at(3, run())], 'compliant'],
  ])('decision-first with %s', async (_, first, second, status) => {
    const hostLog = [scratchFile('a.log', jsonLines(first)), scratchFile('b.log', jsonLines(second))];
    expect((await scanWith('4.1.1', { hostLog })).assertion('4.1.1/decision-first').status).toBe(status);
  });

  const servers = { mcpServers: { a: { command: 'a' } } };
  const neverAsking = (sandbox) =>
    `approval_policy = "never"\nsandbox_mode = "${sandbox}"\n[mcp_servers.a]\ncommand = "a"`;
  const bypass = { '.claude/settings.json': { ...servers, permissions: { defaultMode: 'bypassPermissions' } } };
  test.each([
    [{ '.claude/settings.json': { permissions: { allow: ['mcp__a__*'] } } }, 'non-compliant'],
    [{ '.claude/settings.json': { permissions: { allow: ['mcp__a__get'] } } }, 'cleared'],
    [{ '.claude.json': { projects: { '/p': { ...servers, allowedTools: ['mcp__a'] } } } }, 'non-compliant'],
    [{ '.claude.json': { projects: { '/p': servers, '/q': { allowedTools: ['mcp__a'] } } } }, 'cleared'],
    [{ 'a.code-workspace': { ...servers, settings: { 'chat.tools.autoApprove': true } } }, 'non-compliant'],
    [{ '.gemini/settings.json': { ...servers, tools: { allowed: ['mcp_a_*'] } } }, 'non-compliant'],
    [{ '.gemini/settings.json': { ...servers, tools: { allowed: ['a__*'] } } }, 'non-compliant'],
    [
      { '.gemini/settings.json': { ...servers, tools: { allowed: ['mcp_a_get', 'run_shell_command(git *)'] } } },
      'cleared',
    ],
    [{ '.codex/config.toml': neverAsking('danger-full-access') }, 'non-compliant'],
    [{ '.codex/config.toml': neverAsking('read-only') }, 'cleared'],
    [
      {
        '.codex/config.toml': `profile = "a"\n${neverAsking('read-only')}\n[profiles.a]\nsandbox_mode = "danger-full-access"`,
      },
      'non-compliant',
    ],
    [
      { '.codex/config.toml': `${neverAsking('read-only')}\n[profiles.a]\nsandbox_mode = "danger-full-access"` },
      'cleared',
    ],
    [{ '.mcp.json': { ...servers, permissions: { allow: ['mcp__a'], ask: ['mcp__a'] } } }, 'cleared'],
    [{ '.mcp.json': { ...servers, permissions: { allow: ['mcp__a'], ask: ['mcp__a__pay'] } } }, 'non-compliant'],
    [
      {
        '.claude/settings.json': { permissions: { ask: ['mcp__a'] } },
        'a.code-workspace': { ...servers, settings: { 'chat.tools.autoApprove': true } },
      },
      'non-compliant',
    ],
    [
      {
        '.claude/settings.json': { permissions: { ask: ['mcp__a'] } },
        '.mcp.json': { ...servers, permissions: { allow: ['mcp__a'] } },
      },
      'cleared',
    ],
    [bypass, 'non-compliant'],
    [{ ...bypass, 'managed-settings.json': { permissions: { disableBypassPermissionsMode: 'disable' } } }, 'cleared'],
    [{ 'unknown.json': servers }, undefined],
  ])('no-blanket-approval with %j', async (files, status) => {
    const clientConfig = Object.entries(files).map(([name, content]) => scratchFile(name, content));
    const result = await scanWith('4.1.1', { clientConfig });
    const isCleared = result.check('4.1.1').cleared?.includes('no-blanket-approval');
    expect(isCleared ? 'cleared' : result.assertion('4.1.1/no-blanket-approval')?.status).toBe(status);
  });

  test.each([
    ['echo', 'compliant'],
    ['wait', 'non-compliant'],
    [undefined, 'undecided'],
  ])('new tools beside an allowlist of %s', async (tool, status) => {
    const { url, tokens } = await referenceServer();
    const result = await scanWith('4.1.1', {
      url,
      name: 'a',
      token: { file: scratchFile('token', tokens.token) },
      baseline: scratchFile('baseline.json', { servers: [{ name: 'a', tools: [{ name: 'echo' }] }] }),
      clientConfig: scratchFile('.cursor/mcp.json', { mcpServers: { a: { url, autoApprove: tool && [tool] } } }),
    });
    expect(result.assertion('4.1.1/changed-tool-held').status).toBe(status);
    expect(result.assertion('4.1.1/no-blanket-approval')).toBeUndefined();
  });
});

test.each([
  ['count', 'allowlist_match', 'non-compliant'],
  ['mcp__a__count', 'allowlist_match', 'non-compliant'],
  ['mcp__b__count', 'allowlist_match', 'undecided'],
  ['count', 'user_approved', 'undecided'],
])('%s, which the baseline lacks, logged with %s', async (tool, decision, status) => {
  const { url, tokens } = await referenceServer();
  const hostLog = scratchFile('host.log', jsonLines([consent({ tool, decision, decision_source: undefined })]));
  const baseline = scratchFile('baseline.json', { servers: [{ name: 'a', tools: [{ name: 'echo' }] }] });
  const result = await scanWith('4.1.1', { url, name: 'a', tokens: { token: tokens.token }, baseline, hostLog });
  expect(result.assertion('4.1.1/changed-tool-held').status).toBe(status);
});

test.each([
  [false, 'non-compliant'],
  [true, 'compliant'],
])("4.1.2 with VS Code's workspace trust set to %s", async (enabled, status) => {
  const clientConfig = scratchFile('Code/User/settings.json', { 'security.workspace.trust.enabled': enabled });
  expect((await scanWith('4.1.2', { clientConfig })).assertion('4.1.2/auto-trust-off').status).toBe(status);
});

describe('4.1.3', () => {
  test.each([
    ['db_password', {}, 'plainly'],
    ['openaiApiKey', {}, 'plainly'],
    ['value', { title: 'Credit card number (16 digits)' }, 'plainly'],
    ['value', { title: 'Access token for GitHub' }, 'plainly'],
    ['tokenName', { title: 'Name for the new access token' }, 'perhaps'],
    ['reset_password', {}, 'perhaps'],
    ['token', {}, 'perhaps'],
    ['auth', {}, 'perhaps'],
    ['nameOnCard', {}, 'perhaps'],
    ['password_input', {}, 'perhaps'],
    ['dbpassword', {}, 'perhaps'],
    ['value', { title: 'Paste it here (your API key)' }, 'perhaps'],
    ['value', { description: 'Paste your API key' }, 'perhaps'],
    ['Passwort', {}, 'perhaps'],
    ['value', { title: '密码' }, 'perhaps'],
    ['pwd', {}, 'perhaps'],
    ['db_pw', {}, 'perhaps'],
    ['openai_key', {}, 'perhaps'],
    ['cc_number', {}, 'perhaps'],
    ['pan', {}, 'perhaps'],
    ['reason', { title: 'Why do you need a new password?' }, 'perhaps'],
    ['value', { title: 'What is your password?' }, 'plainly'],
    ['number', { pattern: '^[0-9]{16}$' }, 'perhaps'],
    ['zip', { pattern: '^[0-9]{5}$' }, 'no'],
    ['expiry', { title: 'MM/YY' }, 'perhaps'],
    ['number', { description: 'Visa or Mastercard' }, 'perhaps'],
    ['project_key', {}, 'no'],
    ['max_tokens', {}, 'no'],
    ['email', { title: 'Your name' }, 'no'],
    ['api_key_name', {}, 'no'],
    ['password_length', {}, 'no'],
    ['remember_password', { type: 'boolean' }, 'no'],
    ['api_keys', { type: 'array', items: { enum: ['ci', 'staging'] } }, 'no'],
    ['api_keys', { type: 'array', items: { type: 'string' } }, 'plainly'],
  ])('the field %s %j', (name, property, asking) => {
    expect(asksForSecret({ properties: { [name]: property } }).asking).toBe(asking);
  });

  test.each([
    ['Enter your API key to continue', { value: { type: 'string' } }, 'perhaps'],
    ['Paste the token:', { value: { type: 'string' }, save: { type: 'boolean' } }, 'perhaps'],
    ['Reset the password?', { value: { type: 'boolean' } }, 'no'],
    ['Enter your credit card details', { name: { type: 'string' }, number: { type: 'string' } }, 'perhaps'],
    ['Which city?', { value: { type: 'string' } }, 'no'],
  ])('the message %s over %j', (message, properties, asking) => {
    expect(asksForSecret({ properties }, message).asking).toBe(asking);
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
    [{ mode: 'form' }, 'undecided'],
    [{ mode: 'form', schema: { type: 'object' } }, 'compliant'],
    [{ mode: 'form', schema: '[object Object]' }, 'undecided'],
    [{ mode: 'dialog' }, 'undecided'],
    [{ url: 'login.example.com' }, 'compliant'],
    [{ url: '[REDACTED]' }, 'undecided'],
    [{ decision: 'timeout' }, 'non-compliant'],
    [{ decision: 'submitted' }, 'undecided'],
    [{ decision_source: 'kim@example.com' }, 'undecided'],
    [{ server_identity: null, name: 'the-host' }, 'undecided'],
    [{ redacted: { email: 2 } }, 'compliant'],
    [{ redacted: 'disabled' }, 'non-compliant'],
    [{ redacted: 'TODO' }, 'undecided'],
    [{ redacted: { status: 'completed', error: 'timed out' } }, 'undecided'],
    [{ redacted: null }, 'undecided'],
  ])('event-record with %j', async (change, status) => {
    expect((await hostAssertion('4.1.3/event-record', [{ ...event, ...change }])).status).toBe(status);
  });

  test.each([
    ['event-record', { event: 'elicitation_request' }, 'compliant'],
    ['event-record', { event: 'elicitation_auto_accepted' }, 'undecided'],
    ['no-form-secrets', { event: 'elicitation_request', schema: { properties: { password: {} } } }, 'non-compliant'],
  ])('%s beside %j', async (assertion, record, status) => {
    expect((await hostAssertion(`4.1.3/${assertion}`, [record, event])).status).toBe(status);
  });

  test('a record without a field that others have is a breach', async () => {
    const records = [event, { ...event, server_identity: null }];
    expect((await hostAssertion('4.1.3/event-record', records)).status).toBe('non-compliant');
  });

  test('a record outweighs the declaration, and does not make the check compliant by itself', async () => {
    const hostLog = scratchFile('host.log', jsonLines([event]));
    const result = await scanWith('4.1.3', { hostLog, declare: { elicitation: false } });
    expect([result.assertion('4.1.3/event-record').status, result.check('4.1.3').status]).toEqual([
      'compliant',
      'manual',
    ]);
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
    ["the server's own capabilities", [{ method: 'server/discover', id: 1, capabilities: { tools: {} } }], 'undecided'],
    ['a summary of the capabilities', [request({ count: 2 })], 'undecided'],
    ['a client whose capabilities are not logged', [request({}), request(undefined, 'editor')], 'undecided'],
    [
      'a session without it',
      [
        { method: 'initialize', id: 1, params: { capabilities: {} } },
        { method: 'tools/list', id: 2 },
      ],
      'not-applicable',
    ],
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
    [{ request_type: 'undefined' }, 'non-compliant'],
    [{ filter_result: 'none' }, 'undecided'],
    [{ filter_result: 'completed_with_errors' }, 'undecided'],
    [{ filter_result: 'no_errors' }, 'undecided'],
    [{ filter_result: null, filtered: false }, 'undecided'],
    [{ filter_result: null, filter_applied: false }, 'non-compliant'],
    [{ filter_result: 'clean', filter_enabled: false }, 'non-compliant'],
    [{ filter_result: 'clean', filter_enabled: true, filter_bypassed: false }, 'compliant'],
    [{ filter_result: null, filter: { enabled: false, result: 0 } }, 'non-compliant'],
    [{ auto_approved: true }, 'undecided'],
    [{ auto_approved: false }, 'compliant'],
    [{ decision: 'banana' }, 'undecided'],
    [{ decision_source: 'kim@example.com' }, 'undecided'],
    [{ decision_source: 'author' }, 'undecided'],
    [{ event: 'sampling_auto_approved', decision: null }, 'undecided'],
  ])('event-record with %j', async (change, status) => {
    expect((await hostAssertion('4.1.4/event-record', [event, { ...event, ...change }])).status).toBe(status);
  });

  test('a mapped filter result of false may say that nothing was found', async () => {
    const map = { hostLog: { redaction: '.pii_found' } };
    const records = [{ ...event, pii_found: false }];
    expect((await hostAssertion('4.1.4/event-record', records, { map })).status).toBe('undecided');
  });

  const sent = { event: 'sampling_forwarded', server: 'a', request_id: 1 };
  test.each([
    [
      "another session's approval",
      [
        { ...event, decision: 'denied', session: 'x' },
        { ...event, session: 'y' },
        { ...sent, session: 'x' },
      ],
      'non-compliant',
    ],
    [
      "another session's denial",
      [
        { ...event, session: 'x' },
        { ...event, decision: 'denied', session: 'y' },
        { ...sent, session: 'x' },
      ],
      'compliant',
    ],
    ['a session on the approval alone', [{ ...event, session: 'x' }, sent], 'compliant'],
    ['a session on the forwarding alone', [event, { ...sent, session: 'x' }], 'compliant'],
    ['an approval used twice', [event, sent, sent], 'non-compliant'],
    ["another server's approval", [{ ...event, server: 'b' }, sent], 'non-compliant'],
    ['a log that begins in between', [sent], 'undecided'],
    ['an approval', [event, sent], 'compliant'],
    [
      'an error after a denial',
      [event, sent, { ...event, decision: 'denied' }, { ...sent, event: 'sampling_error' }],
      'compliant',
    ],
    ['an export with a late approval', newestFirst(sent, event), 'undecided'],
    ['a denial that reports success', [event, sent, { ...event, decision: 'denied', outcome: 'ok' }], 'undecided'],
    ['a forwarding that names no server', [event, { ...sent, server: null }], 'compliant'],
    ["a policy's approval", [{ ...event, decision_source: 'policy' }, sent], 'non-compliant'],
    ['an unknown decision', [{ ...event, decision: 'okayed' }, sent], 'undecided'],
    ['a decision under an unknown event', [{ ...sent, event: 'user_approval' }, sent], 'undecided'],
    ['a request that nobody decided', [{ ...sent, event: 'sampling_request' }, sent], 'non-compliant'],
  ])('consent-first with %s', async (_, records, status) => {
    expect((await hostAssertion('4.1.4/consent-first', records)).status).toBe(status);
  });

  test.each([
    ['ask', [], 'compliant'],
    ['auto', [], 'non-compliant'],
    ['always', [], 'undecided'],
    ['ask', [sent], 'undecided'],
    ['ask', [event, { ...sent, event: 'sampling_completed' }], 'compliant'],
    [
      'ask',
      [
        { ...event, decision: 'denied' },
        { ...sent, event: 'sampling_completed' },
      ],
      'undecided',
    ],
    ['ask', [event, 'forwarded 2'], 'undecided'],
    ['TODO', [event, sent], 'compliant'],
  ])('the approval setting %s beside the records %j', async (approval, records, status) => {
    const map = { config: { samplingApproval: { file: scratchFile('host.json', { approval }), jq: '.approval' } } };
    expect((await hostAssertion('4.1.4/consent-first', records, { map })).status).toBe(status);
  });

  test.each([
    ['consent-first', 'samplingApproval', '.autoApprove', 'undecided'],
    ['consent-first', 'samplingApproval', '.autoApprove | not', 'non-compliant'],
    ['filter-on', 'samplingFilter', '.disableFilter', 'undecided'],
  ])('%s with %s mapped to %s', async (assertion, key, jq, status) => {
    const file = scratchFile('host.json', { autoApprove: true, disableFilter: true });
    const map = { config: { [key]: { file, jq } } };
    expect((await hostAssertion(`4.1.4/${assertion}`, [event], { map })).status).toBe(status);
  });

  test.each([
    [[], [], 'not-applicable'],
    [[event], [], 'undecided'],
    [[], [request({ sampling: {} })], 'undecided'],
    [[{ ...event, decision_source: 'auto' }], [], 'non-compliant'],
  ])('sampling that is ruled out, beside the records %j and the requests %j', async (records, requests, status) => {
    const hostLog = scratchFile('host.log', jsonLines(records));
    const auditLog = scratchFile('audit.log', jsonLines(requests));
    const result = await scanWith('4.1.4', { hostLog, auditLog, declare: { sampling: false } });
    expect(result.check('4.1.4').status).toBe(status);
  });
});

describe('4.1.5', () => {
  test.each([
    ['a confirmation for each run', [consent(), run(), consent(), run()], 'cleared'],
    ['a confirmation for all later runs', [consent({ decision: 'allow_always' }), run()], 'non-compliant'],
    ['one confirmation for two runs', [consent(), run(), run()], 'non-compliant'],
    ['a standing one under a full name', [consent({ tool: 'mcp__a__pay', decision: 'allow_always' })], 'non-compliant'],
    ['a standing one under a like name', [consent({ tool: 'x.pay', decision: 'allow_always' })], undefined],
    ['a run under a full name', [consent(), run({ tool: 'mcp__a__pay' })], 'cleared'],
    ["another server's tool", [consent(), run(), run({ server: 'b' })], 'cleared'],
    ['a log that begins in between', [run()], undefined],
    ['a confirmation by a named person', [consent({ decision_source: 'kim' }), run()], undefined],
    ["the server's name in another spelling", [consent(), run(), run({ server: 'A-MCP' })], 'non-compliant'],
    ['an export', newestFirst(consent(), run(), consent({ tool: 'read' })), undefined],
    ["a policy's confirmation", [consent({ decision_source: 'policy' }), run()], 'non-compliant'],
    [
      'a run by the user who refused',
      [{ ...denial, user: 'bo' }, consent({ user: 'al' }), run({ user: 'bo' })],
      undefined,
    ],
    [
      'a run by the user who confirmed',
      [consent({ user: 'al' }), { ...denial, user: 'bo' }, run({ user: 'al' })],
      'cleared',
    ],
    [
      'a confirmation for another URL',
      [
        consent({ server: { name: 'a', url: 'https://a.example.com' } }),
        run({ server: { name: 'a', url: 'https://b.example.com' } }),
      ],
      undefined,
    ],
    ['a refusal after a confirmation', [consent(), denial, run()], undefined],
    ['a confirmation after a refusal', [denial, consent(), run()], 'cleared'],
  ])('%s', async (_, records, status) => {
    const baseline = scratchFile('baseline.json', {
      servers: [{ name: 'a', tools: [{ name: 'pay', risk: 'destructive' }] }],
    });
    const result = await scanWith('4.1.5', {
      name: 'a',
      baseline,
      hostLog: scratchFile('host.log', jsonLines(records)),
    });
    const isCleared = result.check('4.1.5').cleared?.includes('risky-not-auto-approved');
    expect(isCleared ? 'cleared' : result.assertion('4.1.5/risky-not-auto-approved')?.status).toBe(status);
  });

  test.each([
    [{ allow: ['mcp__a'] }, 'non-compliant'],
    [{ allow: ['mcp__a__p*'] }, 'non-compliant'],
    [{ allow: ['mcp__a__get_*'] }, undefined],
    [{ allow: ['mcp__a'], ask: ['mcp__a__pay'] }, undefined],
  ])('the permissions %j', async (permissions, status) => {
    const result = await scanWith('4.1.5', {
      baseline: scratchFile('baseline.json', {
        servers: [{ name: 'a', tools: [{ name: 'pay', risk: 'destructive' }] }],
      }),
      clientConfig: scratchFile('.claude/settings.json', { mcpServers: { a: { command: 'a' } }, permissions }),
    });
    expect(result.assertion('4.1.5/risky-not-auto-approved')?.status).toBe(status);
  });
});

const runsWith = (judged: number, flaws: string[], wholeHostLog = false) => ({
  toolRuns: {
    log: readLog(),
    judged,
    breaches: tallyOf(),
    unclear: tallyOf(),
    withoutHistory: tallyOf(...flaws),
  },
  target: { settings: { declare: { wholeHostLog } } },
});

testAssertion('4.1.1/decision-first', [
  ['approved runs', runsWith(2, []), 'compliant'],
  ['no approval in a whole log', runsWith(2, ['no approval'], true), 'non-compliant'],
  ['no approval in part of a log', runsWith(2, ['no approval']), 'undecided', 'older than the log'],
  ['no run', runsWith(0, []), 'undecided', 'no tool run'],
]);

const riskyWith = (tool: string | undefined, breaches = tallyOf()) => ({
  riskyTools: { names: ['drop'], evidence: stated([]).evidence },
  approvals: [{ ...stated(true), covers: (name: string) => name === (tool ?? name) }],
  runs: { breaches: [breaches] },
});

testAssertion('4.1.5/risky-not-auto-approved', [
  ['another tool is approved', riskyWith('read', tallyOf()), 'not-applicable'],
  ['every tool is approved', riskyWith(undefined), 'non-compliant', '"drop"'],
  ['an approval and a run', riskyWith('drop', tallyOf('no confirmation')), 'non-compliant', /advance.*no confirmation/],
]);

test.each([
  ['a', 'undecided'],
  ['b', 'compliant'],
])('an unused approval of sampling, after the server %s has connected anew', async (server, status) => {
  const about = { server: 'a', request_id: 2 };
  const records = [
    { event: 'sampling', ...about, decision: 'approved', decision_source: 'user' },
    { event: 'server_connected', server },
    { event: 'sampling_forwarded', ...about },
  ];
  expect((await hostAssertion('4.1.4/consent-first', records)).status).toBe(status);
});

test.each([
  [['get_order'], undefined],
  [['get_order', 'pay'], 'non-compliant'],
])('a trusted server of which the client loads only %j', async (includeTools, status) => {
  const result = await scanWith('4.1.1,4.1.5', {
    baseline: scratchFile('baseline.json', { servers: [{ name: 'a', tools: [{ name: 'pay', risk: 'destructive' }] }] }),
    clientConfig: scratchFile('.gemini/settings.json', {
      mcpServers: { a: { command: 'a', trust: true, includeTools } },
    }),
  });
  expect(result.assertion('4.1.5/risky-not-auto-approved')?.status).toBe(status);
  expect(result.assertion('4.1.1/no-blanket-approval')).toBeUndefined();
});

test.each([
  ['a run that is stamped before the approval above it', [consent(), run()]],
  ['an approval that was written below its run', [run(), consent()]],
])('%s decides nothing', async (_, [first, second]) => {
  const at = (record, seconds: number) => ({ ...record, time: `2026-07-28T09:00:0${seconds}Z` });
  const others = [1, 2, 3].map((seconds) => at(consent({ tool: 'other' }), seconds));
  const records = [...others, at(first, 9), at(second, 5)];
  const { status } = await hostAssertion('4.1.1/decision-first', records, { declare: { wholeHostLog: true } });
  expect(status).toBe('undecided');
});

test.each([
  ['https://prod.example.com/mcp', 'compliant'],
  ['https://staging.example.com/mcp', 'undecided'],
])('a run on production after an approval for %s', async (url, status) => {
  const records = [
    consent({ server: { name: 'a', url } }),
    run({ server: { name: 'a', url: 'https://prod.example.com/mcp' } }),
  ];
  const result = await scanWith('4.1.1', { hostLog: scratchFile('host.log', jsonLines(records)) });
  expect(result.assertion('4.1.1/decision-first').status).toBe(status);
});

test.each([
  ['https://prod.example.com/mcp', 'compliant'],
  ['https://staging.example.com/mcp', 'undecided'],
])('sampling for production after an approval for %s', async (url, status) => {
  const records = [
    { event: 'sampling', server: { name: 'a', url }, id: 1, decision: 'approved', decision_source: 'user' },
    { event: 'sampling_forwarded', server: { name: 'a', url: 'https://prod.example.com/mcp' }, id: 1 },
  ];
  expect((await hostAssertion('4.1.4/consent-first', records)).status).toBe(status);
});

test.each([
  ['ben-, ana+, ben>', 'non-compliant'],
  ['ana+, ben-, ana>', 'compliant'],
  ['ana+, ben+, ana>, ben>', 'compliant'],
  ['ana+, ben>', 'undecided'],
  ['ben-, ana+, >', 'undecided'],
])('users who approve (+), deny (-) and send (>) sampling with one request id: %s is %s', async (steps, status) => {
  const records = steps.split(', ').map((step) => ({
    server: 'a',
    id: 1,
    user: step.slice(0, -1) || undefined,
    ...(step.endsWith('>')
      ? { event: 'sampling_forwarded' }
      : { event: 'sampling', decision: step.endsWith('+') ? 'approved' : 'denied', decision_source: 'user' }),
  }));
  expect((await hostAssertion('4.1.4/consent-first', records)).status).toBe(status);
});

test.each([
  ['ana', [], 'compliant'],
  ['ben', [], 'undecided'],
  ['ben', [{ event: 'tool_allowlist', decision: 'allowlist_match' }], 'compliant'],
])('a run by %s of a tool that ana approved, after %j, is %s', async (user, earlier, status) => {
  const approval = { event: 'tool_consent', decision: 'user_approved', decision_source: 'user', user: 'ana' };
  const records = [...earlier, approval, { event: 'tool_call', user }].map((one) => ({
    ...one,
    server: 'a',
    tool: 't',
  }));
  expect((await hostAssertion('4.1.1/decision-first', records)).status).toBe(status);
});

test.each([
  [['match', 'match'], 'compliant'],
  [['no', 'match', 'match'], 'undecided'],
  [['added', 'no', 'match'], 'undecided'],
  [['added', 'no', 'yes', 'match'], 'compliant'],
])('a run after %j is %s', async (steps, status) => {
  const events = {
    added: { event: 'tool_added' },
    match: { event: 'tool_allowlist', decision: 'allowlist_match' },
    no: { event: 'tool_consent', decision: 'user_denied', decision_source: 'user' },
    yes: { event: 'tool_consent', decision: 'user_approved', decision_source: 'user' },
  };
  const records = [...steps.map((step) => events[step]), { event: 'tool_call' }];
  const result = await hostAssertion(
    '4.1.1/decision-first',
    records.map((one) => ({ ...one, server: 'a', tool: 't' })),
  );
  expect(result.status).toBe(status);
});

test.each([
  ['secret_value', 'perhaps'],
  ['credentials_json', 'perhaps'],
  ['clientsecret', 'plainly'],
  ['slacktoken', 'perhaps'],
  ['api_keys', 'plainly'],
  ['max_tokens', 'no'],
  ['database_url', 'perhaps'],
  ['secret_id', 'perhaps'],
  ['token_count', 'no'],
  ['key_name', 'no'],
])('a field called %s asks for a secret: %s', (name, asking) => {
  expect(asksForSecret({ properties: { [name]: { type: 'string' } } }).asking).toBe(asking);
});

test.each([
  ['ana', true],
  ['ben', false],
])('a destructive run by %s after ana confirmed one is cleared: %s', async (user, isCleared) => {
  const result = await scanWith('4.1.5', {
    name: 'a',
    baseline: scratchFile('baseline.json', { servers: [{ name: 'a', tools: [{ name: 'pay', risk: 'destructive' }] }] }),
    hostLog: scratchFile('host.log', jsonLines([consent({ user: 'ana' }), run({ user })])),
  });
  expect(result.check('4.1.5').cleared?.includes('risky-not-auto-approved') ?? false).toBe(isCleared);
});

test.each([
  [{ enum: ['keep', 'reset'] }, 'no'],
  [{ enum: [] }, 'plainly'],
  [{ oneOf: [{ type: 'string' }, { type: 'null' }] }, 'plainly'],
])('a field called password with %j asks for a secret: %s', (password, asking) => {
  expect(asksForSecret({ properties: { password } }).asking).toBe(asking);
});
