import { resolve } from 'node:path';
import { type Source, source } from '../../define/source.ts';
import { halt, INPUT, undecided } from '../../model/verdict.ts';
import { cannotRead } from '../../readers/files.ts';
import { LogFile } from '../../readers/logs/log-file.ts';
import { LOG_ROLES } from '../../settings/log-files.ts';
import type { LogField } from './fields.ts';
import { type LogGroup, type LogMappings, loadMappings } from './mappings.ts';

/** A log whose files are open, with their ends noted. */
export interface Log {
  /** "audit log" or "host log". */
  role: string;
  /** How the operator supplies it, for `undecided`. */
  input: string;
  group: LogGroup;
  files: LogFile[];
  mappings: LogMappings;
  isMapped(this: void, field: LogField): boolean;
  /** The setting that maps a field, for `undecided`. */
  mappingOf(this: void, field: LogField): string;
}

function logSource(key: keyof typeof LOG_ROLES, group: LogGroup, input: string): Source<Log> {
  const role = LOG_ROLES[key];
  return source({
    phase: 'start',
    async collect(_, scan): Promise<Log> {
      const paths = new Set(scan.target.settings[key]?.map((path) => resolve(path)));
      if (paths.size === 0) halt(undecided(`No ${role} was given.`, input));
      const mappings = await loadMappings(group, scan.target);
      const files: LogFile[] = [];
      scan.onEnd(() => Promise.all(files.map((file) => file.close())));
      for (const path of paths) {
        files.push(await LogFile.open(path).catch((error: unknown) => Promise.reject(cannotRead(path, role, error))));
      }
      return {
        role,
        input,
        group,
        files,
        mappings,
        isMapped: (field) => mappings.keys.includes(field.key),
        mappingOf: (field) => INPUT.setting(`map.${group}.${field.key}`),
      };
    },
  });
}

/** The server's audit log; undecided if none was given. A probe that is sent only to be logged should need it. */
export const auditLog = logSource('auditLog', 'log', INPUT.auditLog);

/** The host application's audit log; undecided if none was given. */
export const hostLog = logSource('hostLog', 'hostLog', INPUT.setting('hostLog'));
