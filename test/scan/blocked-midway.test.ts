import { expect, test } from 'vitest';
import { STAGED_TOOL } from '../../fixtures/reference-server/middleware/capability-gate.ts';
import { rpcError } from '../../fixtures/reference-server/replies.ts';
import { scanReference } from '../support/reference.ts';

const lostSession = (call) => rpcError(call, 404, -32001, 'Gone');
const firewall = () => new Response('Blocked', { status: 403 });

const revisionOf = ({ message }) => message.params._meta?.['io.modelcontextprotocol/protocolVersion'];
const calls = (tool: string) => (call) => call.message.params.name === tool;
const holds = (key: string) => (call, tokens) => call.headers.get('authorization')?.endsWith(tokens[key]);

test.each([
  ['1.1/unapproved-version', lostSession, (call) => revisionOf(call) === '2099-01-01'],
  ['1.1/missing-meta-version', lostSession, (call) => call.message.method === 'tools/list' && !revisionOf(call)],
  ['1.3/staged-denied', firewall, calls(STAGED_TOOL)],
  ['1.4/malformed-identity', lostSession, ({ body }) => body.includes('14000014')],
  ['2.3/no-cached-credential', firewall, (call) => calls('count')(call) && !call.headers.has('authorization')],
  ['2.5/foreign-origin', firewall, ({ headers }) => headers.has('origin')],
  [
    '3.2.1/low-privilege-denied',
    firewall,
    (call, tokens) => calls('report')(call) && holds('lowScopeToken')(call, tokens),
  ],
  ['3.2.3/mislabelled-tool-gated', firewall, calls('decoy')],
  ['3.3.1/token-required', firewall, ({ headers }) => !headers.has('authorization')],
  ['7.2.1/wrong-audience-refused', firewall, holds('wrongAudienceToken')],
])('%s does not pass on a server that refuses everything from that probe on', async (assertion, refuse, isProbe) => {
  let isBlocking = false;
  const blocker = ({ tokens }) => ({
    middleware: {
      audit(call, next) {
        isBlocking ||= Boolean(call.message?.params && isProbe(call, tokens));
        return isBlocking ? refuse(call) : next();
      },
    },
  });
  const inputs = { settings: { probe: { logWait: 0.05 } } };
  const result = await scanReference({ parts: [blocker], inputs }, ['--check', assertion.split('/')[0]]);
  expect([isBlocking, result.assertion(assertion).status]).toEqual([true, 'error']);
});
