import type { Settings } from '../settings/schema.ts';
import { loadManifests } from './manifests.ts';
import { requireProcess } from './process.ts';

/** Call before any request: a named manifest or process that is missing or invalid is a usage error. */
export async function validateDeployment(settings: Settings): Promise<void> {
  if (settings.pid !== undefined) requireProcess(settings.pid);
  await loadManifests(settings);
}
