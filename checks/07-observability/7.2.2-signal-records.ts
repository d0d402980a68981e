/** How cancellation and progress appear in an audit log. */
import { FIELD, type LogRecord, logEvent, logField, remembering } from '../../src/evidence/logs/index.ts';

export const PROGRESS_TOKEN = logField('progressToken', 'progress token, params progress token');
export const CANCELLED_ID = logField('cancelledId', 'params request id, cancelled request id, canceled request id');

const CANCELLATION = logEvent('cancellation', '');
const PROGRESS = logEvent(
  'progress',
  'progress, progress notification, notification progress, progress sent, mcp progress, tool progress',
);

const saysCancelled = remembering(
  (word) =>
    !word.includes('task') &&
    !word.includes('elicit') &&
    /^(?:mcp|request|client|stream|sse|subscription|listen|response|notifications?)*(?:cancel|abort)|^(?:mcp)?(?:stream|sse|subscription|listen|response)+(?:clos|disconnect)|^clientclosed/.test(
      word,
    ),
);

function isCancellation(record: LogRecord): boolean {
  if (record.has(CANCELLATION.filter)) return record.is(CANCELLATION);
  if (record.method === 'notifications/cancelled' || saysCancelled(record.name)) return true;
  return record.isRequest && saysCancelled(record.word(FIELD.outcome)) && !record.method?.startsWith('tasks/');
}

function isProgress(record: LogRecord): boolean {
  return record.is(PROGRESS) || (record.method === 'notifications/progress' && !record.has(PROGRESS.filter));
}

export function signalIn(record: LogRecord): 'cancellation' | 'progress' | undefined {
  if (isProgress(record)) return 'progress';
  return isCancellation(record) ? 'cancellation' : undefined;
}
