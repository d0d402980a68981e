import { expect, onTestFinished, test } from 'vitest';
import { DEPLOYMENT_PARTS } from '../../fixtures/deployment/index.ts';
import { type ReferenceOptions, startReferenceServer } from '../../fixtures/reference-server/index.ts';
import type { Fault, ScanInputs } from '../../fixtures/reference-server/types.ts';
import { scan } from './cli.ts';
import { FAULTS } from './faults/index.ts';

/** A reference server that stops when the test ends. */
export async function referenceServer(options: ReferenceOptions = {}) {
  const server = await startReferenceServer(options);
  onTestFinished(() => server.stop());
  return server;
}

/** Scans the example deployment over TLS with its full settings, Manual and active assertions included. */
export async function scanReference(options: ReferenceOptions & { inputs?: ScanInputs } = {}, args: string[] = []) {
  const server = await referenceServer({
    tls: true,
    ...options,
    parts: [...DEPLOYMENT_PARTS, ...(options.parts ?? [])],
  });
  const settings = await server.writeSettings(options.inputs);
  return scan(['--settings', settings, '--include-manual', '--active', ...args]);
}

/** Settings for a scan with a planted fault. The server logs at once, and a record that the fault dropped never comes. */
export const SHORT_LOG_WAIT = { probe: { logWait: 0.5 } };

export const checkOf = (assertion: string) => assertion.split('/')[0];

/** Scans with one fault planted, and expects exactly the failures and errors of its entry. Default: every check. */
export async function expectListedEffects(fault: Fault, checks?: string[]) {
  const { fails = [], errors = [], blocksContact = false } = FAULTS[fault];
  const result = checks
    ? await scanReference({ faults: [fault], inputs: { settings: SHORT_LOG_WAIT } }, ['--check', checks.join()])
    : await scanReference({ faults: [fault] });
  const scanned = (names: Fault[]) => names.filter((name) => checks?.includes(checkOf(name)) ?? true).sort();

  const messageOf = (name: string) => result.assertion(name).message;
  const inError = result
    .assertionsThatAre('error')
    .filter((name) => !(blocksContact && messageOf(name).startsWith('The server served no request.')));
  expect(inError.sort(), inError.map(messageOf).join('\n')).toEqual(scanned(errors));
  expect(result.server.contact === 'failed').toBe(blocksContact);
  expect(result.assertionsThatAre('non-compliant').sort()).toEqual(scanned([fault, ...fails]));
  expect(result.code).toBe(blocksContact || inError.length > 0 ? 3 : 1);
}

/** One test for each fault of these checks, on its own check. The system tests scan each with every check. */
export function testFaults(...checks: string[]) {
  const faults = Object.keys(FAULTS).filter((fault) => checks.includes(checkOf(fault)));
  test.for(faults)('the fault %s fails its assertion', (fault: Fault) =>
    expectListedEffects(fault, [checkOf(fault), FAULTS[fault].showsWith].filter(Boolean)),
  );
}
