import { expect, test } from 'vitest';
import { rpcError } from '../../fixtures/reference-server/replies.ts';
import { scanReference } from '../support/reference.ts';

const argument = (name, test) => (call) => test(call.message?.params?.arguments?.[name]);
const keyOf = ({ headers }) => headers.get('idempotency-key');
const once = () => {
  const keys = new Set();
  return (call) => keyOf(call) !== null && keys.size === keys.add(keyOf(call)).size;
};

// Each fault would show in the first request that `isProbe` matches. From then on, all but lists are refused.
test.each([
  ['5.1.1/bad-args-not-run', (call) => call.message?.method === 'tools/call' && !call.message.params.arguments.text],
  ['5.1.1/malformed-call', (call) => typeof call.message?.params?.arguments === 'string'],
  ['5.1.2/template-values', (call) => call.message?.params?.uri?.includes('no-such')],
  ['5.1.3/argument-values', argument('name', (value) => typeof value === 'object')],
  ['5.4.1/dot-dot', argument('path', (path) => path?.includes('..'))],
  ['5.6.1/key-required', (call) => call.message?.params?.arguments?.item && !keyOf(call)],
  ['5.6.1/effect-once', once()],
])('a server that runs out of quota does not pass %s', async (fault, isProbe) => {
  let hasTurned = false;
  const edge = (call, next) => {
    hasTurned ||= isProbe(call);
    return hasTurned && !call.message?.method?.endsWith('/list') ? rpcError(call, 200, -32000, 'Try later') : next();
  };
  const options = { faults: [fault], parts: [() => ({ middleware: { edge } })] };
  const { assertion, code } = await scanReference(options, ['--check', fault.split('/')[0]]);
  expect(['error', 'undecided']).toContain(assertion(fault).status);
  expect([hasTurned, code]).toEqual([true, 3]);
});
