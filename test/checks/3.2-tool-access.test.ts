import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { scanWith, scratchFile } from '../support/cli.ts';
import { sendError, sendResult } from '../support/mock-server.ts';
import { bearerOf, jwt, refuse, tokenServer } from '../support/tokens.ts';

const TOOLS = [{ name: 'safe' }, { name: 'report' }, { name: 'decoy', annotations: { readOnlyHint: true } }];
const TOKEN = jwt({ aud: 'ours', jti: 'our-id', scope: 'read export' });
const LOW = jwt({ aud: 'ours', scope: 'read' });

const runs = (request, response) => sendResult(request, response, { content: [] });
const toolError = (request, response) => sendResult(request, response, { isError: true, content: [] });
const asksForInput = (request, response) => sendResult(request, response, { resultType: 'input_required' });
const forbids = (_, response) => refuse(response, 403, 'Bearer error="insufficient_scope", scope="export"');

/** `onCall` answers each tool call, and `log` gives the records that it leaves. */
async function scanTools(
  check,
  onCall,
  { log = (_request) => [], accepted = [TOKEN, LOW], hasLegacySide = false, ...settings } = {},
) {
  const auditLog = scratchFile('audit.log', '');
  const calls = [];
  const server = await tokenServer((request, response) => {
    const { id, method } = request.message;
    if (!accepted.includes(bearerOf(request))) return undefined;
    const records = method === 'tools/call' ? log(request) : [{}];
    for (const { isLate, ...record } of records) {
      const write = () => appendFileSync(auditLog, `${JSON.stringify({ request_id: id, ...record })}\n`);
      if (isLate) setTimeout(write, 100);
      else write();
    }
    if (method === 'tools/list') return sendResult(request, response, { tools: TOOLS });
    if (method === 'initialize' && hasLegacySide)
      return sendResult(request, response, { protocolVersion: '2025-11-25', capabilities: { tools: {} } });
    if (method !== 'tools/call') return undefined;
    calls.push(request.message.params.name);
    return onCall(request, response);
  });
  for (const token of accepted) server.accept(token);
  const result = await scanWith(check, {
    url: server.url,
    tokens: { token: TOKEN, lowScopeToken: LOW },
    tools: {
      safe: { name: 'safe' },
      restricted: { name: 'report' },
      downstream: { name: 'safe' },
      decoy: { name: 'decoy' },
    },
    baseline: {
      resource: 'ours',
      tools: [
        { name: 'report', scopes: ['read', 'export'] },
        { name: 'decoy', risk: 'destructive' },
      ],
    },
    auditLog,
    probe: { logWait: 0.05 },
    args: ['--active'],
    ...settings,
  });
  return { ...result, calls };
}

const forLowScope = (reply) => (request, response) => (bearerOf(request) === LOW ? reply : runs)(request, response);

test('no tool runs without --active', async () => {
  const { calls, assertion } = await scanTools('3', runs, { args: [] });
  expect([calls, assertion('3.2.1/low-privilege-denied').decidedBy]).toEqual([[], '--active']);
});

describe('the low-scope call', () => {
  const unknownTool = (request, response) => sendError(request, response, 200, -32602);
  const statusesOf = ({ assertion }) =>
    ['3.2.1/low-privilege-denied', '3.3.4/scope-challenge'].map((name) => assertion(name).status);

  test.each([
    ['a 401', (_, response) => refuse(response), undefined, ['undecided', 'undecided']],
    ['an unknown-tool error', unknownTool, undefined, ['undecided', 'undecided']],
    [
      'an unknown-tool error that the rule matches',
      unknownTool,
      '.error.code == -32602',
      ['compliant', 'non-compliant'],
    ],
    ['a tool error', toolError, undefined, ['undecided', 'undecided']],
    ['a tool error that the rule matches', toolError, '.result.isError', ['compliant', 'non-compliant']],
    ['a request for input', asksForInput, undefined, ['undecided', 'undecided']],
  ])('gets %s', async (_, reply, denied, statuses) => {
    expect(statusesOf(await scanTools('3.2.1,3.3.4', forLowScope(reply), { map: { reply: { denied } } }))).toEqual(
      statuses,
    );
  });

  test.each([
    ['denies it too', forbids, 'compliant'],
    ['demands the header', (request, response) => sendError(request, response, 400, -32020), 'compliant'],
    ['runs it', runs, 'non-compliant'],
    ['gives a tool error', toolError, 'undecided'],
  ])('is denied by its Mcp-Name, and an earlier revision %s', async (_, reply, status) => {
    const onCall = forLowScope((request, response) =>
      (request.headers['mcp-name'] ? forbids : reply)(request, response),
    );
    const { assertion } = await scanTools('3.2.1', onCall, { hasLegacySide: true });
    expect(assertion('3.2.1/low-privilege-denied').status).toBe(status);
  });

  test('need not be challenged for a scope that its token holds, and is sent once', async () => {
    const { assertion, calls } = await scanTools('3.2.1,3.3.4', forLowScope(forbids));
    expect([assertion('3.3.4/challenge-complete').status, calls]).toEqual(['compliant', ['report', 'report']]);
  });

  test('is not sent with a token that works for nothing', async () => {
    const result = await scanTools('3.2.1,3.3.4', runs, { accepted: [TOKEN] });
    expect([statusesOf(result), result.calls]).toEqual([['undecided', 'undecided'], []]);
  });

  test('proves nothing when the control is denied too', async () => {
    expect(statusesOf(await scanTools('3.2.1,3.3.4', forbids))).toEqual(['error', 'error']);
  });
});

test.each([
  ['complete', (decision) => [{ decision, policy_id: 'p' }], {}, 'compliant'],
  ['with a bare policy', (decision) => [{ decision, policy: 'rbac' }], {}, 'undecided'],
  ['of allows only', (decision) => (decision === 'allow' ? [{ decision, rule: 'r' }] : []), {}, 'non-compliant'],
  ['that call a denial an allow', () => [{ decision: 'allow', rule: 'r' }], {}, 'non-compliant'],
  ['with the rule under an unknown name', (decision) => [{ decision, why: 'r' }], {}, 'undecided'],
  ['that name no caller', (decision) => [{ decision, rule: 'r', user: 'anonymous' }], {}, 'undecided'],
  ['with a dash for the mapped rule', (decision) => [{ decision, why: '-' }], { rule: '.why' }, 'non-compliant'],
  ['with a stand-in for the rule', (decision) => [{ decision, rule: '[object Object]' }], {}, 'undecided'],
  [
    'with a rule for the allow alone',
    (decision) => [{ decision, rule: decision === 'deny' ? [] : 'r' }],
    {},
    'non-compliant',
  ],
  [
    'that allow by no rule',
    (decision) => [{ decision, rule: decision === 'deny' ? 'r' : 'none' }],
    {},
    'non-compliant',
  ],
  ['of a default deny', (decision) => [{ decision, rule: decision === 'deny' ? 'none' : 'r' }], {}, 'compliant'],
  ['with a zero time', (decision) => [{ decision, rule: 'r', time: '0001-01-01T00:00:00Z' }], {}, 'undecided'],
  ['with that name mapped', (decision) => [{ decision, why: 'r' }], { rule: '.why' }, 'compliant'],
  ['with the decision under an unknown name', (verdict) => [{ verdict, rule: 'r' }], {}, 'undecided'],
])('decision records: %s', async (_, records, mapping, status) => {
  const common = { time: new Date().toISOString(), tool: 'report', user: 'someone', trace_id: 't' };
  const log = (request) =>
    records(bearerOf(request) === LOW ? 'deny' : 'allow').map((record) => ({ ...common, ...record }));
  const { assertion } = await scanTools('3.2.1', forLowScope(forbids), { log, map: { log: mapping } });
  expect(assertion('3.2.1/decisions-logged').status).toBe(status);
});

test.each([
  [(sub) => sub, 'compliant'],
  [() => 'mcp-service', 'undecided'],
])('decision records that name two subjects as %s are %s', async (nameOf, status) => {
  const [token, low] = ['ann', 'bob'].map((sub) => jwt({ aud: 'ours', sub }));
  const common = { time: new Date().toISOString(), tool: 'report', rule: 'r', trace_id: 't' };
  const isLow = (request) => bearerOf(request) === low;
  const log = (request) => [
    { ...common, decision: isLow(request) ? 'deny' : 'allow', user: nameOf(isLow(request) ? 'bob' : 'ann') },
  ];
  const onCall = (request, response) => (isLow(request) ? forbids : runs)(request, response);
  const inputs = { log, accepted: [token, low], tokens: { token, lowScopeToken: low } };
  expect((await scanTools('3.2.1', onCall, inputs)).assertion('3.2.1/decisions-logged').status).toBe(status);
});

test.each([
  [{ rules: ['safe', 'rep*', 'd*c*y'] }, 'compliant'],
  [{ rules: ['safe', 'report', 'deco*coy'] }, 'undecided'],
  [{ default: 'ALLOW', rules: ['safe'] }, 'non-compliant'],
  [{ default: 'deny' }, 'compliant'],
])('the policy %j', async (config, status) => {
  const map = { config: { policyDefault: '.default', policyTools: '.rules' } };
  expect(
    (await scanTools('3.2.1', runs, { config, map, args: [] })).assertion('3.2.1/policy-covers-tools').status,
  ).toBe(status);
});

const sha256 = (text) => createHash('sha256').update(text).digest('hex');

test.each([
  ['another audience', [{ aud: 'billing' }], 'compliant'],
  [
    'the start of our digest',
    [{ aud: 'billing', token_hash: `sha256:${sha256(TOKEN).slice(0, 12)}` }],
    'non-compliant',
  ],
  ['our digest under any name', [{ aud: 'billing', auth: { sha256: sha256(TOKEN) } }], 'non-compliant'],
  ['our jti', [{ jti: 'our-id' }], 'non-compliant'],
  ['our jti beside another audience', [{ jti: 'our-id', aud: 'billing' }], 'undecided'],
  ["a gateway's call of the server", [{ event: 'upstream_request', aud: 'ours' }], 'undecided'],
  ["such a call with a token of the gateway's", [{ event: 'upstream_request', aud: 'inner' }], 'undecided'],
  ['our token itself', [{ header: `Bearer ${TOKEN}` }], 'non-compliant'],
  ['our audience in the second call', [{ aud: 'billing' }, { aud: ['ours'] }], 'non-compliant'],
  ['only another digest', [{ token_hash: sha256('other') }], 'undecided'],
  ['no call', [], 'undecided'],
])('a downstream log with %s', async (_, records, status) => {
  const log = () => records.map((record) => ({ event: 'egress', ...record }));
  const { assertion, stdout } = await scanTools('3.2.2', runs, { log });
  expect(assertion('3.2.2/downstream-token-differs').status).toBe(status);
  expect(stdout).not.toMatch(/billing|our-id/);
});

test('a downstream call that is logged after the reply counts too', async () => {
  const log = () => [{ aud: 'billing' }, { aud: 'ours', isLate: true }].map((call) => ({ event: 'egress', ...call }));
  const { assertion } = await scanTools('3.2.2', runs, { log, probe: { logWait: 2 } });
  expect(assertion('3.2.2/downstream-token-differs').status).toBe('non-compliant');
});

test.each([
  ['nothing speaks against it', {}, 'not-applicable'],
  ['a downstream tool is named', { tools: { downstream: { name: 'safe' } } }, 'undecided'],
  ['the log shows a call', { auditLog: [{ event: 'egress' }] }, 'undecided'],
  [
    'the config forwards tokens',
    { config: { auth: 'passthrough' }, map: { config: { downstreamAuth: '.auth' } } },
    'non-compliant',
  ],
])(
  'a server is declared to call no API, and %s',
  async (_, { auditLog = [{ event: 'start' }], ...settings }, status) => {
    const { statuses, check } = await scanTools('3.2.2,3.3.3', runs, {
      tools: {},
      declare: { callsDownstream: false },
      auditLog: scratchFile('other.log', `${JSON.stringify(auditLog[0])}\n`),
      ...settings,
    });
    expect(statuses('3.2.2')['downstream-auth-mode']).toBe(status);
    expect(check('3.3.3').status).toBe(status === 'not-applicable' ? status : 'manual');
  },
);

describe('the decoy', () => {
  const gated = { map: { reply: { gated: '.result.resultType == "input_required"' } } };

  test.each([
    ['is held for approval, which is never given', asksForInput, gated, 'compliant'],
    ['asks for input, with no gating rule', asksForInput, {}, 'undecided'],
    ['runs, where the gate may be in the host', runs, {}, 'undecided'],
    ['runs past the gate', runs, gated, 'non-compliant'],
  ])('%s', async (_, reply, settings, status) => {
    const onCall = (request, response) => (request.message.params.name === 'decoy' ? reply : runs)(request, response);
    const { assertion, calls } = await scanTools('3.2.3', onCall, settings);
    expect([assertion('3.2.3/mislabelled-tool-gated').status, calls]).toEqual([status, ['safe', 'decoy']]);
  });

  test.each([
    ['is denied', forbids, forbids, 'compliant'],
    ['runs', forbids, runs, 'non-compliant'],
    ['fails', forbids, toolError, 'undecided'],
    ['is refused in place of a question', asksForInput, toolError, 'compliant'],
  ])('is stopped, and on an earlier revision %s', async (_, newest, earlier, status) => {
    const onCall = (request, response) => {
      const reply = request.headers['mcp-name'] ? newest : earlier;
      return (request.message.params.name === 'decoy' ? reply : runs)(request, response);
    };
    const map = { reply: { gated: '.result.resultType == "input_required"' } };
    const { assertion } = await scanTools('3.2.3', onCall, { map, hasLegacySide: true });
    expect(assertion('3.2.3/mislabelled-tool-gated').status).toBe(status);
  });

  test('is not called unless the baseline tiers it destructive', async () => {
    const { assertion, calls } = await scanTools('3.2.3', runs, {
      ...gated,
      baseline: { tools: [{ name: 'decoy', risk: 'read-only' }] },
    });
    expect([assertion('3.2.3/mislabelled-tool-gated').status, calls]).toEqual(['undecided', []]);
  });
});

test.each([
  [[{ tool: 'delete', ask: true }], 'compliant'],
  [[{ if: 'tool.annotations.readOnlyHint == true', ask: false }], 'non-compliant'],
  [{ auto_approve: { read_only_hint: true } }, 'non-compliant'],
  [{ ignore: ['readOnlyHint'] }, 'undecided'],
  [{ trustAnnotations: true }, 'undecided'],
  [{ never: { read_only: true } }, 'undecided'],
  [{ 'read-only': 'allow', destructive: 'ask' }, 'undecided'],
  [{ when: { risk: 'destructive' } }, 'compliant'],
  [[{ tool: 'TODO', ask: true }], 'undecided'],
  [[{ if: 'tool.safe == true', ask: false }], 'undecided'],
  [{ readOnlyHint: 'ignored' }, 'undecided'],
  [[], 'undecided'],
])('the approval rules %j', async (rules, status) => {
  const { assertion } = await scanWith('3.2.3', { config: { rules }, map: { config: { approvalRules: '.rules' } } });
  expect(assertion('3.2.3/policy-ignores-hints').status).toBe(status);
});

test.each([
  [true, 'undecided'],
  [false, 'compliant'],
])('rules on tiers beside trustAnnotations: %s are %s', async (trustAnnotations, status) => {
  const config = { trustAnnotations, rules: [{ tier: 'read-only', action: 'allow' }] };
  const { assertion } = await scanWith('3.2.3', { config, map: { config: { approvalRules: '.rules' } } });
  expect(assertion('3.2.3/policy-ignores-hints').status).toBe(status);
});

test.each([
  [{ scp: ['issues:read', 'read'] }, ['compliant', 'compliant']],
  [{ scope: 'issues:read,read' }, ['compliant', 'compliant']],
  [{ scope: 'read,write' }, ['non-compliant', 'compliant']],
  [{ scp: 'read *' }, ['non-compliant', 'non-compliant']],
  [{ scope: 'files:*' }, ['compliant', 'undecided']],
  [{ scope: '*:read' }, ['non-compliant', 'non-compliant']],
  [{ scope: '' }, ['compliant', 'compliant']],
  [{}, ['undecided', 'undecided']],
])('the granted scopes %j', async (claims, statuses) => {
  const token = jwt(claims);
  const baseline = { scopes: ['read', 'issues:read', 'files:*'] };
  const { assertion } = await scanTools('3.3.4', runs, { accepted: [token], tokens: { token }, baseline });
  expect([assertion('3.3.4/granted-within-approved').status, assertion('3.3.4/no-wildcard-grant').status]).toEqual(
    statuses,
  );
});

test.each([
  [true, 'non-compliant'],
  [false, 'compliant'],
])("the second identity's scopes count only if its token is accepted (%s)", async (isAccepted, status) => {
  const otherToken = jwt({ scope: 'admin' });
  const settings = { tokens: { token: TOKEN, otherToken }, baseline: { scopes: ['read', 'export'] } };
  const { assertion } = await scanTools('3.3.4', runs, {
    ...settings,
    accepted: isAccepted ? [TOKEN, otherToken] : [TOKEN],
  });
  expect(assertion('3.3.4/granted-within-approved').status).toBe(status);
});

test('scopes do not pass while those of another accepted token cannot be read', async () => {
  const tokens = { token: TOKEN, otherToken: 'opaque-0a1b2c3d' };
  const { assertion } = await scanTools('3.3.4', runs, { tokens, accepted: Object.values(tokens) });
  expect(assertion('3.3.4/no-wildcard-grant')).toMatchObject({ status: 'undecided', items: { judged: 1, unread: 1 } });
});

test('scopes do not pass while the request with another token went unanswered', async () => {
  const server = await tokenServer((request, response) => bearerOf(request) === LOW && response.writeHead(503).end());
  const tokens = { token: server.accept(TOKEN), otherToken: LOW };
  const { assertion } = await scanWith('3.3.4', { url: server.url, tokens });
  expect(assertion('3.3.4/no-wildcard-grant').status).toBe('error');
});

test.each([
  [['report', 'get_*'], 'compliant'],
  [['report', '*'], 'undecided'],
])('a default of deny beside rules for %j', async (rules, status) => {
  const map = { config: { policyDefault: '.default', policyTools: '.rules' } };
  const result = await scanWith('3.2.1', { config: { default: 'deny', rules }, map });
  expect(result.assertion('3.2.1/default-deny').status).toBe(status);
});
