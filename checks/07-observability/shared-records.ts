/** What several checks of section 7 look for in the audit log. */
import { FIELD, type LogRecord, logField, recordsOfEach } from '../../src/evidence/logs/index.ts';
import { server } from '../../src/evidence/server.ts';

/** Either request will do: which methods a server must log is the business of 7.1.1. */
export const openingTrails = recordsOfEach(server, ({ opening, base }) =>
  [opening, base].map((exchange) => ({ exchange, isOptional: true })),
);

export const TASK_ID = logField('taskId', 'task id, params task id');

export function isServerStart({ name }: LogRecord): boolean {
  return START_EVENTS.has(name);
}

const START_EVENTS = new Set([
  'start',
  'started',
  'startup',
  'serverstart',
  'serverstarted',
  'listening',
  'serverlistening',
]);

/** A record about one task. */
export function isAboutTask(record: LogRecord): boolean {
  const { method } = record;
  if (method?.startsWith('tasks/')) return method !== 'tasks/list';
  return record.name.startsWith('task') && record.name !== 'taskslist' && record.has(FIELD.event);
}
