import { expect, test } from 'vitest';
import * as types from '../../src/readers/setting-types.ts';

const TYPES = {
  ...types,
  seconds: types.duration('seconds'),
  revisions: types.listOf(types.revision),
  names: types.listOf(types.text),
};

test.for([
  ['flag', ' Yes', true],
  ['flag', 'DISABLED', false],
  ['flag', '-1', undefined],
  ['flag', 'strict', undefined],
  ['flag', { enabled: true }, undefined],
  ['flag', '${ON:-true}', undefined],
  ['size', '64k', 65_536],
  ['size', '1.5 MiB', 1_572_864],
  ['size', 'unlimited', Infinity],
  ['size', -1, -1],
  ['size', false, 0],
  ['size', true, undefined],
  ['size', '10 bananas', undefined],
  ['amount', '8k tokens', 8000],
  ['amount', '10r/s', 10],
  ['amount', '100 per minute', 100],
  ['amount', '5/banana', undefined],
  ['seconds', 2, 2000],
  ['seconds', 'PT2S', 2000],
  ['seconds', 'never', Infinity],
  ['seconds', 'soon', undefined],
  ['reviewed', 'none', false],
  ['reviewed', [], false],
  ['reviewed', true, undefined],
  ['revisions', ['2026-07-28', 'TODO'], ['2026-07-28', undefined]],
  ['revisions', 'TODO', undefined],
  ['names', 'a, b', ['a', 'b']],
  ['names', { a: true, b: 'off' }, ['a']],
  ['names', { a: { enabled: true } }, undefined],
  ['names', ['a', '{{ .Values.b }}'], ['a', undefined]],
  ['names', [], []],
])('%s reads %j', ([type, value, read]) => {
  expect(types.readAs(TYPES[type], value)).toEqual(read);
});

test('a plain number is in the unit that ends its key', () => {
  const sizes = ['maxBodyMb', 'MAX_BODY_KB', 'maxBytes', 'thumb'].map((key) => types.readAs(types.size, 2, key));
  expect(sizes).toEqual([2 * 2 ** 20, 2048, 2, 2]);
});

test.for([
  ['keyTTLHours', 2, 7_200_000],
  ['keyTTLMs', 2, 2],
  ['ttlMin', 2, undefined],
  ['ttlMin', '2s', 2000],
])('the duration %s: %j', ([key, value, read]) => {
  expect(types.readAs(TYPES.seconds, value, String(key))).toBe(read);
});
