import {
  allOf,
  attempt,
  core,
  defineCheck,
  everyRecord,
  expectSettings,
  isInPlace,
  logs,
  supporting,
  taskEras,
  verdictOf,
} from '../../../src/check.ts';
import { correlation } from './correlation.ts';
import { cancellationTrail, progressTrails } from './signal-probes.ts';
import { keys, signalIn } from './signal-records.ts';

const signalRecords = everyRecord(logs.auditLog, {
  noun: 'cancellation or progress record',
  where: (record) => signalIn(record) !== undefined,
  judgesRefused: true,
  has: { 'server identity': logs.FIELD.server },
  passes: 'names the server',
});

const taskRecords = everyRecord(logs.auditLog, {
  noun: 'task record',
  where: logs.isAboutTask,
  has: { 'task id': logs.TASK_ID },
  passes: 'has a task id',
});

export default defineCheck({
  id: '7.2.2',
  title: 'Watch cancellation and progress for anomalies',
  level: 2,
  severity: 'low',
  tags: ['logging'],
  description:
    'Cancellation and progress are cheap to send and rarely looked at. A flood of them, or ones that belong to no request, can hide probing, exhaust a server or carry data past other monitoring.',
  remediation:
    "Log each request with its id and progress token, and each cancellation and progress signal with the server's identity and the request that it belongs to. On HTTP, a closed response stream is a cancellation. Log tasks by their taskId. Learn each server's usual rates, and alert the security team to frequent cancellation, unusual progress and signals without a request. Leave out requests that were sent again after a broken stream.",
  keys,
  assertions: {
    'signals-attributed': core({
      expects: 'Every cancellation and progress record names the server.',
      ...verdictOf(signalRecords),
    }),
    'signals-correlate': core({
      expects: 'Every cancellation and progress record matches a logged request of the same sender.',
      ...verdictOf(correlation),
    }),
    'cancel-logged': supporting({
      expects: 'A cancelled request leaves a record that is tied to it.',
      ...verdictOf(cancellationTrail),
    }),
    'progress-logged': supporting({
      expects: 'A progress token is logged on its request and on the progress that follows.',
      needs: { trails: progressTrails },
      judge: ({ trails }) => allOf(trails.map(({ verdict }) => verdict)),
    }),
    'tasks-apart': supporting({
      expects: 'Task records are keyed by taskId.',
      needs: { survey: attempt(taskRecords), tasks: attempt(taskEras) },
      judge({ survey: { value, halted }, tasks }) {
        if (!value?.judged && tasks.halted?.status === 'not-applicable') return tasks.halted;
        return halted ?? value.verdict;
      },
    }),
    'baselines-and-rules': core(
      expectSettings({
        expects:
          'Each server has baselines; alerts on cancellation, progress and orphan signals reach the security team and leave out resent requests.',
        attestable: true,
        keys: [
          keys.config.signalBaselines,
          keys.config.cancellationAlert,
          keys.config.progressAlert,
          keys.config.orphanAlert,
          keys.config.signalAlertRoute,
          keys.config.resendExclusion,
        ],
        isGood: isInPlace,
      }),
    ),
  },
});
