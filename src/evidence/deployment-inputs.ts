import type { Settings } from '../settings/schema.ts';
import { PLAIN_LOGS, sizeOfLog } from './isolation/log-tails.ts';
import { loadManifests } from './manifests.ts';
import { requireProcess } from './process.ts';

/** Call before any request: a named manifest, log or process that is missing or invalid is a usage error. */
export async function validateDeployment(settings: Settings): Promise<void> {
  if (settings.pid !== undefined) requireProcess(settings.pid);
  await loadManifests(settings);
  for (const path of settings.kernelAudit ?? []) await sizeOfLog(path, PLAIN_LOGS.kernelAudit);
  for (const path of settings.egressLog ?? []) await sizeOfLog(path, PLAIN_LOGS.egressLog);
}
