import { expect, test } from 'vitest';
import { scanReference, testFaults } from '../support/reference.ts';

test('the hardened server is compliant', async () => {
  const result = await scanReference({}, ['--check', '7.1.2']);
  expect(new Set(Object.values(result.statuses('7.1.2')))).toEqual(new Set(['compliant']));
  expect(result.code).toBe(0);
});

testFaults({
  '7.1.2/null-id': [],
  '7.1.2/null-id-code': [],
  '7.1.2/id-type': [],
  '7.1.2/in-flight-id': [],
  '7.1.2/id-reuse': [],
  '7.1.2/id-logged': [],
  '7.1.2/id-on-every-record': [],
  '7.1.2/config-marker': [],
});
