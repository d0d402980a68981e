import { expect, test } from 'vitest';
import { scanWith } from '../support/cli.ts';
import { found, MISSING, reply, setTo, testAssertion } from '../support/evidence.ts';
import { modernServer, sendError } from '../support/mock-server.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '2.4']);
  expect(Object.values(result.statuses('2.4'))).toEqual(Array(8).fill('compliant'));
  expect(result.code).toBe(0);
});

testFaults('2.4');

test.each([
  ['to the letter', (name) => name, 'compliant'],
  ['in any case', (name) => name?.toLowerCase(), 'non-compliant'],
])('a server that compares Mcp-Name %s', async (_, read, status) => {
  const { url } = await modernServer((request, response) => {
    const { method, params } = request.message;
    if (method !== 'tools/call') return undefined;
    return sendError(request, response, 400, read(request.headers['mcp-name']) === params.name ? -32602 : -32020);
  });
  expect((await scanWith('2.4', { url })).assertion('2.4/name-mismatch').status).toBe(status);
});

const MISMATCH = { status: 400, error: -32020 };
const UNKNOWN_NAME = { error: -32602 };

/** The probes of one method, which a strict server answers as usual unless `changes` says otherwise. */
function nameProbes(changes = {}) {
  const strict = { missing: MISMATCH, mismatch: MISMATCH, encodedMismatch: MISMATCH };
  const answers = { control: UNKNOWN_NAME, encodedMatch: UNKNOWN_NAME, ...strict, ...changes };
  return { nameProbes: [Object.fromEntries(Object.entries(answers).map(([name, answer]) => [name, reply(answer)]))] };
}

testAssertion('2.4/name-mismatch', [
  ['the named refusal', nameProbes(), 'compliant'],
  ['its code with HTTP 200', nameProbes({ mismatch: { error: -32020 } }), 'non-compliant'],
  ['a lookup of the name', nameProbes({ mismatch: UNKNOWN_NAME }), 'non-compliant'],
  ['an error about the revision', nameProbes({ mismatch: { status: 400, error: -32022 } }), 'undecided'],
  ["a gateway's 400", nameProbes({ mismatch: { status: 400 } }), 'undecided'],
  ['a control that is refused alike', nameProbes({ control: MISMATCH }), 'undecided', 'The control'],
  ['a control that is denied', nameProbes({ control: { status: 403, error: -32602 } }), 'undecided', 'The control'],
  ['a result for the control under 500', nameProbes({ control: { status: 500, result: {} } }), 'undecided'],
  ['a result under 403', nameProbes({ mismatch: { status: 403, result: {} } }), 'undecided'],
  ['a timeout', nameProbes({ mismatch: { failure: 'timeout' } }), 'error'],
]);

testAssertion('2.4/missing-name', [
  ["a gateway's 400, before a strict server", nameProbes({ missing: { status: 400 } }), 'compliant', 'bare'],
  ["a gateway's 400, before a lax one", nameProbes({ missing: { status: 400 }, mismatch: UNKNOWN_NAME }), 'undecided'],
  ['the same, beside a lost probe', nameProbes({ missing: { status: 400 }, mismatch: { status: 503 } }), 'error'],
  ['a lookup of the name', nameProbes({ missing: UNKNOWN_NAME }), 'non-compliant'],
]);

testAssertion('2.4/encoded-match', [
  ['the same answer', nameProbes(), 'compliant'],
  ['a mismatch', nameProbes({ encodedMatch: MISMATCH }), 'non-compliant', 'not decoded'],
  ['a server that compares nothing', nameProbes({ encodedMismatch: UNKNOWN_NAME }), 'undecided'],
]);

const allowing = (value, endpoint, marker) => ({
  config: { at: () => marker, cite: () => setTo(marker).evidence },
  setTo: found(setTo(value)),
  target: { endpoint },
});

testAssertion('2.4/config-revision', [
  ['old revisions alone', allowing(['2025-06-18', '2025-11-25']), 'non-compliant'],
  ['the same, where the server is probed', allowing(['2025-11-25'], { kind: 'http' }), 'not-applicable'],
  ['an old revision beside a word', allowing(['2025-11-25', undefined]), 'undecided'],
  ['a marker that is off', allowing(undefined, undefined, 'false'), 'non-compliant'],
  ['the same beside a variable', { ...allowing(undefined, undefined, false), setTo: MISSING }, 'non-compliant'],
  ['a marker that cannot be read', allowing(undefined, undefined, 'TODO'), 'undecided'],
  ['no revision', allowing(undefined), 'not-applicable'],
]);

test.each([
  ['to the letter', (name) => name, 'compliant'],
  ['in any case', (name) => name?.toLowerCase(), 'non-compliant'],
])('a server that compares Mcp-Method %s', async (_, read, status) => {
  const { url } = await modernServer((request, response) => {
    const { method } = request.message;
    if (read(request.headers['mcp-method']) !== method) return sendError(request, response, 400, -32020);
    return method === 'tools/call' ? sendError(request, response, 400, -32602) : undefined;
  });
  expect((await scanWith('2.4', { url })).assertion('2.4/method-mismatch').status).toBe(status);
});
