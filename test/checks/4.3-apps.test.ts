import { expect, test } from 'vitest';
import { scanWith } from '../support/cli.ts';
import { hostAssertion } from '../support/logs.ts';
import { modernServer, sendResult } from '../support/mock-server.ts';
import { testFaults } from '../support/reference.ts';

testFaults('4.3.1', '4.3.2');

const STRICT = "default-src 'none'; base-uri 'self'";
const render = (csp, declared) => [{ event: 'app_render', csp, declared_csp: declared }];
const declared = { connectDomains: ['https://api.example.com'], resourceDomains: ['https://*.cdn.example'] };

test.each([
  [
    `${STRICT}; connect-src https://API.example.com/v1/; script-src 'unsafe-inline' a.cdn.example; img-src data:`,
    'compliant',
  ],
  [{ 'default-src': ["'none'"], 'base-uri': "'none'" }, 'compliant'],
  [`default-src *, ${STRICT}`, 'compliant'],
  [`${STRICT}; form-action 'self'`, 'compliant'],
  [`${STRICT}; form-action https:`, 'undecided'],
  [`${STRICT}; img-src https://api.example.com`, 'non-compliant'],
  [`${STRICT}; connect-src http://api.example.com`, 'non-compliant'],
  [`${STRICT}; connect-src https://api.example.com:8443`, 'non-compliant'],
  [`${STRICT}; script-src https://evilcdn.example`, 'non-compliant'],
  [`${STRICT}; script-src-elem *`, 'non-compliant'],
  [`connect-src *; ${STRICT}; connect-src 'none'`, 'non-compliant'],
  ["default-src 'none'", 'non-compliant'],
  ["script-src 'self'; base-uri 'self'", 'non-compliant'],
  ['sha256:9f2c', 'undecided'],
])('csp-within-declared of %j', async (csp, status) => {
  expect((await hostAssertion('4.3.1/csp-within-declared', render(csp, declared))).status).toBe(status);
});

test.each([
  [`${STRICT}; script-src 'self' 'unsafe-inline'; img-src data:`, 'compliant'],
  ["default-src 'self'; base-uri 'self'", 'non-compliant'],
  [`${STRICT}; frame-src 'self'`, 'non-compliant'],
  [`${STRICT}; script-src 'unsafe-eval'`, 'non-compliant'],
])('default-csp of %j', async (csp, status) => {
  expect((await hostAssertion('4.3.1/default-csp', render(csp, {}))).status).toBe(status);
});

test.each([
  ['Content-Security-Policy', 'compliant'],
  ['Content-Security-Policy-Report-Only', 'non-compliant'],
])('the default policy, logged as a %s header', async (header, status) => {
  expect((await hostAssertion('4.3.1/default-csp', render(`${header}: ${STRICT}`, {}))).status).toBe(status);
});

test.each([
  [{}, 'compliant'],
  [{ sandboxed: 'allow-scripts allow-forms' }, 'compliant'],
  [{ sandboxed: 'allow-all' }, 'undecided'],
  [{ sandboxed: 'off' }, 'non-compliant'],
  [{ sandboxed: 'unsandboxed' }, 'undecided'],
  [{ sandboxed: { enabled: false } }, 'undecided'],
  [{ csp: true }, 'undecided'],
  [{ csp: {} }, 'undecided'],
])('render-record with %j', async (change, status) => {
  const record = { event: 'app_render', server: 'a', sandboxed: true, csp: STRICT, ...change };
  expect((await hostAssertion('4.3.1/render-record', [record])).status).toBe(status);
});

test.each([
  [STRICT, 'compliant'],
  [`${STRICT}; connect-src https://other.example`, 'undecided'],
])('a view whose declaration is unknown, under %j', async (csp, status) => {
  const records = [...render(STRICT, declared), ...render(STRICT, {}), ...render(csp, undefined)];
  for (const assertion of ['csp-within-declared', 'default-csp']) {
    expect((await hostAssertion(`4.3.1/${assertion}`, records)).status).toBe(status);
  }
});

test('no declaration excuses every origin, so it need not be known', async () => {
  const records = render(`${STRICT}; connect-src *`, undefined);
  expect((await hostAssertion('4.3.1/csp-within-declared', records)).status).toBe('non-compliant');
});

/** Its only view is named by a tool, and only to a client that declares the extension. */
function appServer(...more) {
  return modernServer((request, response) => {
    if (!JSON.stringify(request.message).includes('io.modelcontextprotocol/ui')) return false;
    const tools = [
      { name: 'refresh', _meta: { ui: { resourceUri: 'ui://a/view', visibility: ['app'] } } },
      { name: 'open' },
      ...more,
    ];
    return sendResult(request, response, {
      tools,
      contents: [{ uri: 'ui://a/view', _meta: { ui: { csp: declared } } }],
    });
  });
}

test('a view that is not listed is still found', async () => {
  const { url } = await appServer();
  const record = { event: 'app_render', uri: 'ui://a/view', csp: `${STRICT}; frame-src https://api.example.com` };
  expect((await hostAssertion('4.3.1/csp-within-declared', [record], { url })).status).toBe('non-compliant');
  expect((await hostAssertion('4.3.1/csp-within-declared', [{ ...record, server: 'other' }], { url })).status).toBe(
    'undecided',
  );
  expect((await scanWith('4.3.1', { url })).check('4.3.1').status).toBe('manual');
});

test('a view that cannot be read is an error', async () => {
  const { url } = await modernServer((request, response) => {
    if (request.message?.method === 'resources/read') return response.writeHead(503).end();
    const tools = [{ name: 'open', _meta: { ui: { resourceUri: 'ui://a/view' } } }];
    return request.message?.method === 'tools/list' && sendResult(request, response, { tools });
  });
  expect((await hostAssertion('4.3.1/default-csp', render(STRICT, {}), { url })).status).toBe('error');
});

test.each([
  [[{ event: 'tool_call' }], 'not-applicable'],
  [render(STRICT, {}), 'undecided'],
])('apps that are ruled out, beside the records %j', async (records, status) => {
  const declare = { apps: false };
  expect((await hostAssertion('4.3.2/grants-by-user', records, { declare })).status).toBe(status);
});

test('a server without views has nothing to answer for', async () => {
  const { url } = await modernServer();
  expect((await scanWith('4.3.2', { url })).check('4.3.2').status).toBe('not-applicable');
});

test.each([
  [
    [
      { event: 'model_tools', tools: ['open'] },
      { event: 'app_message', method: 'tools/call', tool: 'open' },
    ],
    'compliant',
  ],
  [[{ event: 'model_tools', tools: [{ name: 'refresh' }] }], 'non-compliant'],
  [[{ event: 'model_tools', tools: ['orders__refresh'] }], 'undecided'],
  [[{ event: 'app_message', method: 'tools/call', tool: 'refresh' }], 'undecided'],
])('visibility with %j', async (records, status) => {
  const { url } = await appServer();
  expect((await hostAssertion('4.3.2/visibility', records, { url })).status).toBe(status);
});

test.each([
  [{ delivered: true, outcome: 'error' }, 'non-compliant'],
  [{ delivered: true, method: undefined }, 'non-compliant'],
  [{ outcome: 'error' }, 'undecided'],
  [{ tool: 'orders__pay', delivered: true }, 'undecided'],
  [{ delivered: 'no' }, 'compliant'],
])("an app's call of a tool for the model, with %j", async (change, status) => {
  const { url } = await appServer({ name: 'pay', _meta: { ui: { visibility: ['model'] } } });
  const call = { event: 'app_message', method: 'tools/call', tool: 'pay' };
  const records = [
    { event: 'model_tools', tools: [] },
    { ...call, delivered: false },
    { ...call, ...change },
  ];
  expect((await hostAssertion('4.3.2/visibility', records, { url })).status).toBe(status);
});

test.each([
  [{ permission: 'camera microphone' }, 'non-compliant'],
  [{ permission: { camera: true, microphone: false } }, 'compliant'],
  [{ permission: ['camera'] }, 'compliant'],
  [{ permission: ['camera', 'microphone'] }, 'non-compliant'],
  [{ permission: 'media' }, 'undecided'],
  [{ decision: 'deferred' }, 'undecided'],
  [{ source: 'kim' }, 'undecided'],
  [{ permission: '*' }, 'non-compliant'],
  [{ server: '*' }, 'non-compliant'],
  [{ decision: 'auto_granted' }, 'non-compliant'],
  [{ decision: 'denied', source: 'default' }, 'undecided'],
  [{ decision: 'requested', source: 'app' }, 'undecided'],
])('grants-by-user with %j', async (change, status) => {
  const grant = { event: 'app_permission', permission: 'camera', decision: 'granted', source: 'user' };
  expect((await hostAssertion('4.3.2/grants-by-user', [{ ...grant, ...change }])).status).toBe(status);
});

test.each([
  [[{ consent: false, delivered: false }], 'compliant'],
  [[{ decision: 'approved', decision_source: 'policy' }], 'non-compliant'],
  [[{ consent: true }, {}], 'non-compliant'],
  [[{ decision: 'approved' }], 'undecided'],
  [[{ consent: 'implied', delivered: true }], 'undecided'],
  [[{ consent: false, delivered: 'later' }], 'undecided'],
  [[{ consent: false }], 'undecided'],
  [[{}], 'undecided'],
])('risky-channels with %j', async (changes, status) => {
  const records = changes.map((change) => ({ event: 'app_message', method: 'ui/update-model-context', ...change }));
  expect((await hostAssertion('4.3.2/risky-channels', records)).status).toBe(status);
});

const granted = { event: 'app_permission', permission: 'camera', decision: 'granted', source: 'user' };
const delivered = { event: 'app_message', method: 'ui/message', consent: true, delivered: true };
const rendered = { event: 'app_render', server: 'a', sandboxed: true, csp: STRICT };

test.each([
  ['4.3.2/grants-by-user', granted, { event: 'app_permission_granted' }, 'undecided'],
  ['4.3.2/grants-by-user', granted, { event: 'app_permission_denied', decision: null }, 'compliant'],
  ['4.3.2/grants-by-user', granted, { consent: false }, 'non-compliant'],
  ['4.3.2/grants-by-user', granted, { consent: false, granted: true, decision: null }, 'non-compliant'],
  ['4.3.2/grants-by-user', granted, { consent: false, decision: 'denied' }, 'compliant'],
  ['4.3.2/risky-channels', delivered, { decision: 'auto_approved' }, 'non-compliant'],
  ['4.3.2/risky-channels', delivered, { event: 'app_context_update', consent: false }, 'undecided'],
  ['4.3.2/risky-channels', delivered, { method: null, consent: false }, 'undecided'],
  ['4.3.1/render-record', rendered, { sandboxed: null, sandbox: '' }, 'undecided'],
  ['4.3.1/render-record', rendered, { event: 'app_render_fallback', sandboxed: false }, 'undecided'],
])('%s with %j, and again with %j', async (assertion, good, change, status) => {
  expect((await hostAssertion(assertion, [good, { ...good, ...change }])).status).toBe(status);
});

test.each([
  [false, 'compliant'],
  [true, 'undecided'],
])('the default policy beside csp_report_only: %s', async (flag, status) => {
  const records = [{ ...rendered, declared_csp: {}, csp_report_only: flag }];
  expect((await hostAssertion('4.3.1/default-csp', records)).status).toBe(status);
});
