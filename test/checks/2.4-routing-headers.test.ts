import { expect, test } from 'vitest';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '2.4']);
  expect(Object.values(result.statuses('2.4'))).toEqual(Array(8).fill('compliant'));
  expect(result.code).toBe(0);
});

testFaults('2.4');
