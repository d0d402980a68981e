import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKS } from '../checks/index.ts';
import { inspect, scan } from './support/cli.ts';
import { checkOf, SHORT_LOG_WAIT, scanReference } from './support/reference.ts';

const STDIO_SERVER = resolve(import.meta.dirname, '../fixtures/stdio-server.mjs');

/** For each Automated recommendation, one of its planted faults. */
const FAULTS = `
  1.1/missing-header 1.4/server-identity-sent
  2.2/no-tls-1-0 2.4/missing-name 2.5/foreign-origin
  3.1.1/no-secret-in-launch 3.3.1/wrong-audience-refused 3.3.2/resource-matches
  4.1.4/consent-first 4.2.2/config-within-allowlist
  5.1.1/schemas-compile 5.1.2/missing-resource 5.1.3/missing-argument 5.2.1/live-spacing 5.2.3/get-405
  5.3.1/only-jsonrpc 5.4.1/dot-dot
  6.2/config-clean
  7.1.1/core-fields 7.1.2/null-id 7.1.3/iso-format 7.2.1/audience-event 7.2.2/signals-attributed
  9.2/outside-denied`
  .trim()
  .split(/\s+/);

test('the whole example passes --include-manual --active --strict', async () => {
  const { report, code, assertionsThatAre, server } = await scanReference({}, ['--strict']);
  expect([code, report.servers.length, server.results.length, assertionsThatAre('undecided')]).toEqual([0, 1, 55, []]);
  const others = server.results.filter(({ status }) => status !== 'compliant');
  expect(others.map(({ id, status }) => `${id} ${status}`)).toEqual(
    ['3.1.1', '3.3.5', '4.2.2', '5.3.1', '9.3'].map((id) => `${id} not-applicable`),
  );
});

test('the list has a fault for each Automated recommendation', () => {
  expect(FAULTS.map(checkOf)).toEqual(CHECKS.filter(({ manual }) => !manual).map(({ id }) => id));
});

test.each(FAULTS)('the fault %s fails its check with no attestation', async (fault) => {
  const only = ['--check', checkOf(fault)];
  const { report, code } =
    checkOf(fault) === '5.3.1'
      ? await scan([...only, '--', process.execPath, STDIO_SERVER, fault])
      : await scanReference(
          { faults: [fault], inputs: { settings: { ...SHORT_LOG_WAIT, attestations: undefined } } },
          only,
        );
  // A fault of a stdio entry lies in a second server of the client.
  const assertions = report.servers.map((server) => inspect({ ...report, servers: [server] }).assertion(fault));
  expect(assertions.map((assertion) => assertion?.status)).toContain('non-compliant');
  expect(JSON.stringify(report)).not.toContain('attestations.json');
  expect(code).toBe(1);
});
