import { expect, test } from 'vitest';
import { scanWith } from './support/cli.ts';
import { judgeOn, probeGot } from './support/evidence.ts';

test('an expectation about an unknown check or assertion fails', async () => {
  const result = await scanWith('2.4', { config: {} });
  expect(result.assertion('2.4/config-revision')).toBeUndefined();
  expect(() => result.assertion('2.4/config-revisoin')).toThrow('there is no assertion 2.4/config-revisoin');
  expect(() => result.check('2.44')).toThrow('there is no check 2.44');
  expect(() => judgeOn('2.5/foreign', {})).toThrow('there is no assertion 2.5/foreign');
});

test('a table refuses evidence that the assertion does not need, and notices evidence that it lacks', () => {
  expect(() => judgeOn('2.5/foreign-origin', { prob: probeGot({}) })).toThrow('does not need "prob"');
  expect(() => judgeOn('2.5/foreign-origin', {})).toThrow('reads "probe"');
});
