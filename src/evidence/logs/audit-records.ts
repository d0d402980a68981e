/** What several checks of section 7 look for in the audit log. */
import { defineField, FIELD } from './fields.ts';
import type { LogRecord } from './record.ts';

export const TASK_ID = defineField('taskId', 'task id, params task id');

const START_EVENTS = new Set('start started startup serverstart serverstarted listening serverlistening'.split(' '));

export function isServerStart({ name }: LogRecord): boolean {
  return START_EVENTS.has(name);
}

export function isAboutTask(record: LogRecord): boolean {
  const { method } = record;
  if (method?.startsWith('tasks/')) return method !== 'tasks/list';
  return record.name.startsWith('task') && record.name !== 'taskslist' && record.has(FIELD.event);
}
