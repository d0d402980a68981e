import { expect, test } from 'vitest';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '2.4']);
  expect(Object.values(result.statuses('2.4'))).toEqual(Array(8).fill('compliant'));
  expect(result.code).toBe(0);
});

testFaults({
  '2.4/missing-version-header': ['1.1/missing-header'],
  '2.4/version-mismatch': ['1.1/version-mismatch'],
  '2.4/missing-method': [],
  '2.4/method-mismatch': [],
  '2.4/missing-name': [],
  '2.4/name-mismatch': [],
  '2.4/encoded-mismatch': [],
  '2.4/encoded-match': [],
  '2.4/config-revision': [],
});
