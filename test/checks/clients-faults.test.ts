import { expect, test } from 'vitest';
import { inspect } from '../support/cli.ts';
import { scanReference, testFaults } from '../support/reference.ts';

const CHECKS = ['3.1.1', '3.3.3', '4.1.2', '4.2.2', '4.2.3', '6.2', '8.1', '8.2', '8.3'];
const scanOurs = (faults) => scanReference({ faults }, ['--check', CHECKS.join(), '--strict']);

test('the example deployment is compliant, with no assertion left open', async () => {
  const result = await scanOurs([]);
  expect(result.report.servers).toHaveLength(1);
  expect(result.assertionsThatAre('undecided')).toEqual([]);
  const open = CHECKS.filter((id) => result.check(id).status !== 'compliant');
  expect(open.map((id) => [id, result.check(id).status])).toEqual([
    ['3.1.1', 'not-applicable'],
    ['4.2.2', 'not-applicable'],
  ]);
  expect(result.code).toBe(0);
});

testFaults('3.3.3', '4.1.2', '4.2.3', '6.2', '8.1', '8.2', '8.3');

test.each(
  Object.entries({
    '3.1.1/no-secret-in-launch': ['3.1.1/credential-source'],
    '3.1.1/no-browser-flow': [],
    '4.2.2/allowlist-valid': [],
    '4.2.2/config-within-allowlist': [],
    '8.2/launch-pinned': ['8.1/inventory-listed'],
    '8.3/pip-sources': ['8.1/inventory-listed', '8.2/launch-pinned'],
    '8.3/other-sources': ['8.1/inventory-listed', '8.2/launch-pinned'],
    '8.3/remotes-routed': ['8.1/inventory-listed'],
  }),
)('the fault %s fails its assertion on a second server of the client', async (fault, alsoFails) => {
  const { report, code } = await scanOurs([fault]);
  const second = inspect({ ...report, servers: report.servers.slice(1) });
  expect(second.server.name).toBe('notes');
  expect(second.assertionsThatAre('non-compliant').sort()).toEqual([fault, ...alsoFails].sort());
  expect(second.assertion(fault).attestation).toBeUndefined();
  expect(code).toBe(1);
});
