import { access, constants, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { UsageError } from '../model/errors.ts';
import { canonicalJson } from '../model/json.ts';
import { indexBy } from '../model/lookup.ts';
import { cannotRead } from '../readers/files.ts';
import type { Settings } from './schema.ts';
import type { Target } from './target.ts';

export const LOG_ROLES = { auditLog: 'audit log', hostLog: 'host log' } as const;

/** Refuses, before any request, a named log that cannot be read. It opens nothing: that would use up a pipe. */
export async function validateLogFiles(settings: Pick<Settings, keyof typeof LOG_ROLES>): Promise<void> {
  for (const key of ['auditLog', 'hostLog'] as const) {
    const role = LOG_ROLES[key];
    for (const path of settings[key] ?? []) {
      const found = await access(path, constants.R_OK)
        .then(() => stat(path))
        .catch((error: unknown) => Promise.reject(cannotRead(path, role, error)));
      if (found.isDirectory()) throw UsageError.at(path, undefined, `the ${role} is a folder. Name each file in it.`);
      if (found.isCharacterDevice() || found.isBlockDevice()) {
        throw UsageError.at(path, undefined, `the ${role} is a device. Save the log to a file, and name that.`);
      }
    }
  }
}

export function markSharedHostLogs(targets: readonly Target[]): void {
  const keyOf = ({ settings: { hostLog = [], map } }: Target): string =>
    canonicalJson([hostLog.map((path) => resolve(path)), map?.hostLog ?? {}]);
  const users = targets.filter(({ settings }) => settings.hostLog?.length);
  const usersOf = indexBy(users, (target) => [keyOf(target)]);
  for (const target of users) if (usersOf(keyOf(target)).length > 1) target.sharedHostLog = keyOf(target);
}

export const PLAIN_LOGS = { kernelAudit: 'kernel audit file', egressLog: 'egress log' } as const;

export async function sizeOfLog(path: string, role: string): Promise<number> {
  const file = await stat(path).catch((error: unknown) => Promise.reject(cannotRead(path, role, error)));
  if (!file.isFile()) throw UsageError.at(path, undefined, `the ${role} must be a regular file.`);
  return file.size;
}
