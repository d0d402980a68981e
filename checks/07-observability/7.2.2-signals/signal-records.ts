/** How cancellation and progress appear in an audit log. */
import { logs } from '../../../src/check.ts';

export const PROGRESS_TOKEN = logs.defineField('progressToken', 'progress token, params progress token');
export const CANCELLED_ID = logs.defineField(
  'cancelledId',
  'params request id, cancelled request id, canceled request id',
);

const CANCELLATION = logs.defineEvent('cancellation', '');
const PROGRESS = logs.defineEvent(
  'progress',
  'progress, progress notification, notification progress, progress sent, mcp progress, tool progress',
);

const saysCancelled = logs.remembering(
  (word) =>
    !word.includes('task') &&
    !word.includes('elicit') &&
    /^(?:mcp|request|client|stream|sse|subscription|listen|response|notifications?)*(?:cancel|abort)|^(?:mcp)?(?:stream|sse|subscription|listen|response)+(?:clos|disconnect)|^clientclosed/.test(
      word,
    ),
);

function isCancellation(record: logs.LogRecord): boolean {
  if (record.has(CANCELLATION.filter)) return record.is(CANCELLATION);
  if (record.method === 'notifications/cancelled' || saysCancelled(record.name)) return true;
  return record.isRequest && saysCancelled(record.word(logs.FIELD.outcome)) && !record.method?.startsWith('tasks/');
}

function isProgress(record: logs.LogRecord): boolean {
  return record.is(PROGRESS) || (record.method === 'notifications/progress' && !record.has(PROGRESS.filter));
}

export function signalIn(record: logs.LogRecord): 'cancellation' | 'progress' | undefined {
  if (isProgress(record)) return 'progress';
  return isCancellation(record) ? 'cancellation' : undefined;
}
