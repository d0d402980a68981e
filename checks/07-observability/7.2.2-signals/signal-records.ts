/** How cancellation and progress appear in an audit log. */
import { defineKeys, logs } from '../../../src/check.ts';

export const keys = defineKeys({
  config: {
    signalBaselines: "This server's learned rates of cancellation and progress.",
    cancellationAlert: 'The alert on a high rate of cancellation.',
    progressAlert: 'The alert on an unusual rate or volume of progress.',
    orphanAlert: 'The alert on signals that match no request.',
    signalAlertRoute: "The security team's destination for those three alerts.",
    resendExclusion: 'The rule that leaves resent requests out of those alerts.',
  },
  log: {
    cancellation: 'True for the record of a cancellation or a closed stream.',
    cancelledId: 'The id of the request that it cancels.',
    progress: 'True for the record of a progress notification.',
    progressToken: 'The progress token of a request or a notification.',
  },
});

export const PROGRESS_TOKEN = logs.defineField(keys.log.progressToken, 'progress token, params progress token');
export const CANCELLED_ID = logs.defineField(
  keys.log.cancelledId,
  'params request id, cancelled request id, canceled request id',
);

const PROGRESS = logs.defineEvent(
  keys.log.progress,
  'progress, progress notification, notification progress, progress sent, mcp progress, tool progress',
  ({ method }) => method === 'notifications/progress',
);

const saysCancelled = logs.remembering(
  (word) =>
    !word.includes('task') &&
    !word.includes('elicit') &&
    /^(?:mcp|request|client|stream|sse|subscription|listen|response|notifications?)*(?:cancel|abort)|^(?:mcp)?(?:stream|sse|subscription|listen|response)+(?:clos|disconnect)|^clientclosed/.test(
      word,
    ),
);

const CANCELLATION = logs.defineEvent(keys.log.cancellation, '', (record) => {
  if (record.method === 'notifications/cancelled' || saysCancelled(record.name)) return true;
  return record.isRequest && saysCancelled(record.word(logs.FIELD.outcome)) && !record.method?.startsWith('tasks/');
});

export function signalIn(record: logs.LogRecord): 'cancellation' | 'progress' | undefined {
  if (record.is(PROGRESS)) return 'progress';
  return record.is(CANCELLATION) ? 'cancellation' : undefined;
}
