/** The example deployment, for tests that change one of its inputs behind the back of every check. */

import { CHECKS } from '../../checks/index.ts';
import { DEPLOYMENT_PARTS } from '../../fixtures/deployment/index.ts';
import { type ReferenceOptions, startReferenceServer } from '../../fixtures/reference-server/index.ts';
import { scanServer } from '../../src/engine/scan-server.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import type { Target } from '../../src/settings/target.ts';
import { loadTargets } from '../../src/settings/targets.ts';
import { inspect } from './cli.ts';

/** Scans these checks with no attestation, so that only evidence decides. `change` gets the target first. */
export async function scanExample(ids: string[], change?: (target: Target) => unknown, options: ReferenceOptions = {}) {
  const server = await startReferenceServer({
    tls: true,
    ...options,
    parts: [...DEPLOYMENT_PARTS, ...(options.parts ?? [])],
  });
  try {
    const settingsFile = await server.writeSettings({ settings: { probe: { logWait: 0.5 } } });
    const loading = { env: {}, secrets: new Secrets(), registry: CHECKS, active: true };
    const [target] = (await loadTargets({ flags: {}, settingsFile }, loading)).targets;
    // The baseline's own sign-off stays, or nothing could pass on it.
    target.attestations = target.attestations.filter(
      ({ assertion }) => assertion === target.baselineApproval.assertion,
    );
    await change?.(target);
    const checks = CHECKS.filter(({ id }) => ids.includes(id));
    return inspect({ servers: [await scanServer(target, checks, { interrupt: new AbortController().signal })] });
  } finally {
    await server.stop();
  }
}

export const ALL_IDS = CHECKS.map(({ id }) => id);
