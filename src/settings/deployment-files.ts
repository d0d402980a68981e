import { UsageError } from '../model/errors.ts';
import { listSome, quote } from '../model/words.ts';
import { isCalled, type Manifests } from '../readers/manifests/model.ts';
import { PLAIN_LOGS, sizeOfLog } from './log-files.ts';
import type { Settings } from './schema.ts';

/** Call before any request: a named manifest, log or process that is missing or invalid is a usage error. */
export async function validateDeployment(settings: Settings): Promise<void> {
  if (settings.pid !== undefined) requireProcess(settings.pid);
  await loadManifests(settings);
  for (const path of settings.kernelAudit ?? []) await sizeOfLog(path, PLAIN_LOGS.kernelAudit);
  for (const path of settings.egressLog ?? []) await sizeOfLog(path, PLAIN_LOGS.egressLog);
}

// Validation and the scan share one reading, since a pipe can be read only once.
const readings = new WeakMap<readonly string[], Promise<Manifests>>();

/** A usage error for a manifest that is missing or invalid, or a declared workload that none of them has. */
export async function loadManifests({ manifest: paths, declare }: Settings): Promise<Manifests | undefined> {
  if (!paths?.length) return undefined;
  const reading =
    readings.get(paths) ?? import('../readers/manifests/read.ts').then(({ readManifests }) => readManifests(paths));
  readings.set(paths, reading);
  const read = await reading;
  const stray = declare?.workloads?.find((name) => !read.workloads.some((workload) => isCalled(workload, name)));
  if (stray !== undefined && read.gaps.length === 0) {
    const known = listSome([...new Set(read.workloads.map(({ name }) => name))], 10) || 'none';
    throw new UsageError(`declare.workloads names ${quote(stray)}, which is in no manifest. They have: ${known}.`);
  }
  return read;
}

function requireProcess(pid: number): void {
  try {
    // Signal 0 only asks whether the process exists.
    process.kill(pid, 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EPERM') return;
    throw new UsageError(
      `no process has the id ${pid}. Give --pid the id of the running server, as this machine sees it.`,
    );
  }
}
