import { expect, test } from 'vitest';
import { countLeaves, describeDrift, differences } from '../../src/evidence/catalog/drift.ts';
import { HIDDEN } from '../../src/secrets/spans.ts';
import { scanWith } from '../support/cli.ts';
import { stated, testAssertion } from '../support/evidence.ts';
import { changingServer } from '../support/governance.ts';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '1.2']);
  expect(Object.values(result.statuses('1.2'))).toEqual(Array(4).fill('compliant'));
});

testFaults('1.2');

test.each([
  [{ a: 1, b: 2 }, { b: 2, a: 1 }, ''],
  [{}, { tools: {} }, 'tools is new'],
  [{}, { a: false, b: null, c: [] }, 'a is new, b is new, c is new'],
  [{}, { constructor: {} }, 'constructor is new'],
  [{ tools: {} }, { tools: { listChanged: true } }, 'tools.listChanged is new'],
  [{ a: { b: 1 } }, { 'a.b': 1 }, '["a.b"] is new, a.b is gone'],
  [
    { x: { 'io.example/t': { n: 1 } } },
    { x: { 'io.example/t': { n: '1' } } },
    'x["io.example/t"].n changed from 1 to "1"',
  ],
  [{ a: null }, { a: { b: 1 } }, 'a changed from null to {"b":1}'],
  [{ a: ['x'] }, { a: ['x', 'y'] }, 'a changed from ["x"] to ["x","y"]'],
])('%j against %j', (approved, live, described) => {
  expect(describeDrift(differences(approved, live))).toBe(described);
});

test('a withdrawn capability is shown, and fails nothing', async () => {
  const { url } = await changingServer();
  const result = await scanWith('1.2', { url, baseline: { capabilities: { tools: {}, logging: {} } } });
  expect(result.assertionsThatAre('non-compliant')).toEqual([]);
  expect(result.check('1.2').evidence[0].summary).toBe('capabilities.logging is gone');
});

test('a baseline with no entry for the server fails, and no baseline is undecided', async () => {
  const { url } = await changingServer();
  expect((await scanWith('1.2', { url, baseline: { name: 'other' } })).assertionsThatAre('non-compliant')).toEqual([
    '1.2/baseline-exists',
  ]);
  expect(Object.values((await scanWith('1.2', { url })).statuses('1.2'))).toEqual(Array(4).fill('undecided'));
});

test('empty capabilities pass nothing', async () => {
  const { url } = await changingServer({ capabilities: {} });
  const result = await scanWith('1.2', { url, baseline: { capabilities: {} } });
  expect(Object.values(result.statuses('1.2'))).toEqual(Array(4).fill('undecided'));
});

const changed = (before, live) => ({
  drift: { leaves: countLeaves(live), added: [], changed: differences(before, live), cited: [stated(before)] },
});

test('a sign-off of the advertised capabilities is bound to them', async () => {
  const { url, offer } = await changingServer();
  const digest = async () => (await scanWith('1.2', { url })).assertion('1.2/no-added-leaf').digest;
  const first = await digest();
  expect(await digest()).toBe(first);
  offer.capabilities = { tools: {}, logging: {} };
  expect(await digest()).not.toBe(first);
});

testAssertion('1.2/no-changed-leaf', [
  ['equal values', changed({ a: { ttl: 1, b: {} } }, { a: { ttl: 1, b: {} } }), 'compliant', 'Judged 2 of 2 values'],
  ['a hidden value', changed({ key: HIDDEN }, { key: 'a' }), 'undecided', 'looks like a credential'],
  ['a change beside it', changed({ key: HIDDEN, ttl: 1 }, { key: 'a', ttl: 2 }), 'non-compliant', 'from 1 to 2'],
]);
