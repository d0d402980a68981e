import { expect, onTestFinished, test } from 'vitest';
import { DEPLOYMENT_PARTS } from '../../fixtures/deployment/index.ts';
import { type ReferenceOptions, startReferenceServer } from '../../fixtures/reference-server/index.ts';
import type { Fault, ScanInputs } from '../../fixtures/reference-server/types.ts';
import { scan } from './cli.ts';

/** A reference server that stops when the test ends. */
export async function referenceServer(options: ReferenceOptions = {}) {
  const server = await startReferenceServer(options);
  onTestFinished(() => server.stop());
  return server;
}

/** Scans the example deployment over TLS with its full settings, Manual and active rows included. */
export async function scanReference(options: ReferenceOptions & { inputs?: ScanInputs } = {}, args: string[] = []) {
  const server = await referenceServer({
    tls: true,
    ...options,
    parts: [...DEPLOYMENT_PARTS, ...(options.parts ?? [])],
  });
  const settings = await server.writeSettings(options.inputs);
  return scan(['--settings', settings, '--include-manual', '--active', ...args]);
}

/**
 * One test per fault: in a scan of every check, it fails its own row, the rows listed with it, and nothing else.
 * `ONLY_CHECKS=2,7.1.2` narrows the scans for a quicker run.
 */
export function testFaults(table: Record<Fault, Fault[]>) {
  const only = process.env.ONLY_CHECKS;
  test.each(Object.entries(table))('the fault %s fails its own row', async (fault: Fault, alsoFails) => {
    const result = await scanReference({ faults: [fault] }, only ? ['--check', only] : []);
    const scanned = alsoFails.filter((row) => !only || result.check(row.split('/')[0]));
    expect(result.rowsThatAre('non-compliant').sort()).toEqual([fault, ...scanned].sort());
    expect(result.code).not.toBe(0);
  });
}
