import {
  activeTool,
  attempt,
  core,
  defineCheck,
  dig,
  doubtful,
  type Exchange,
  everyRecord,
  expectRecords,
  expectSettings,
  fail,
  halt,
  INPUT,
  judgeParts,
  logs,
  mcp,
  modernEra,
  optional,
  probes,
  recordsOf,
  recordsOfEach,
  requireAnswer,
  requireServed,
  server,
  source,
  supporting,
  taskEras,
  undecided,
  verdictOf,
} from '../../../src/check.ts';
import { correlation } from './correlation.ts';
import { keys, mappingForHint, signalIn } from './signal-records.ts';

/** For a call to reach its tool. */
const SETTLE_MS = 100;
const CANCELLED = { marked: true, note: 'that we cancelled' };

/** We cancel only a real request: an orphan signal would fail the next scan. */
const cancelledListen = source({
  needs: { auditLog: logs.auditLog, server, modernEra },
  async collect({ server: { session } }): Promise<Exchange | undefined> {
    const pending = await probes.listen(session, CANCELLED);
    const wasHeld = probes.isAcknowledged(pending.exchange) && pending.exchange.isOpen;
    await session.cancel(pending);
    requireAnswer(pending.exchange);
    return wasHeld ? pending.exchange : undefined;
  },
});

const cancelled = source({
  needs: { auditLog: logs.auditLog, server, listened: optional(cancelledListen), tool: optional(activeTool('slow')) },
  async collect({ server: { session, opening }, listened, tool }): Promise<Exchange> {
    if (listened) return listened;
    if (!tool) halt(undecided('Nothing could be held open without running a tool.', INPUT.tool('slow'), opening));
    const pending = session.hold(tool.call(CANCELLED));
    const wasHeld = await pending.staysOpenFor(SETTLE_MS);
    await session.cancel(pending);
    if (wasHeld) return pending.exchange;
    requireServed(pending.exchange);
    const slower = `a slower ${INPUT.setting('tools.slow')}`;
    return halt(undecided(`${tool.name} ended too soon to be cancelled.`, slower, pending.exchange));
  },
});

const loggedCancellation = recordsOf(cancelled, (exchange) => ({
  exchange,
  what: 'a cancellation record',
  // For our own request, any word of an early end will do.
  test: (record) => signalIn(record) === 'cancellation' || /cancel|abort|clos|disconnect/.test(record.name),
}));

const progressing = source({
  needs: { auditLog: logs.auditLog, server, tool: activeTool('streaming') },
  async collect({ server: { session }, tool }) {
    const token = `progress-${mcp.randomHex(8)}`;
    const exchange = await session.send(
      tool.call({ marked: true, meta: { progressToken: token }, note: 'with a progress token' }),
    );
    requireServed(exchange);
    const tokens = exchange.messages
      .filter(({ method }) => method === 'notifications/progress')
      .map(({ message }) => dig(message, 'params', 'progressToken'));
    const streaming = `a tool that does as ${INPUT.setting('tools.streaming')}`;
    if (tokens.length === 0) halt(undecided(`${tool.name} sent no progress.`, streaming, exchange));
    if (tokens.some((sent) => sent !== token)) halt(fail(`${tool.name} sent progress with another token.`, exchange));
    return { exchange, token };
  },
});

const loggedProgress = recordsOfEach(progressing, ({ exchange, token }): logs.Sought[] =>
  [false, true].map((isSignal) => ({
    exchange,
    needles: [token],
    what: `a ${isSignal ? 'progress' : 'request'} record with the token`,
    test: (record) =>
      record.holds(token) && (signalIn(record) === 'progress' || record.name.includes('progress')) === isSignal,
  })),
);

const MAY_BE_OWN_TASK = doubtful("no task id, under a name that may be that of a tool's own event", 'map.log.taskId');

/** A to-do list has a `task_created` too, so a name counts only where the server is known to offer Tasks. */
const taskRecords = everyRecord(logs.auditLog, {
  needs: { tasks: attempt(taskEras) },
  noun: 'task record',
  where: (record, { tasks }) =>
    logs.isAboutTask(record) && (hasTaskMethod(record) || tasks.halted?.status !== 'not-applicable'),
  has: {
    'task id': {
      field: logs.TASK_ID,
      isMet: (record) => record.has(logs.TASK_ID) || (hasTaskMethod(record) ? false : undefined),
    },
  },
  flaw(record, { tasks }) {
    if (record.has(logs.TASK_ID) || hasTaskMethod(record)) return undefined;
    return tasks.halted ? MAY_BE_OWN_TASK : 'no task id';
  },
  passes: 'has a task id',
});

function hasTaskMethod({ method }: logs.LogRecord): boolean {
  return method?.startsWith('tasks/') === true;
}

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
    'signals-attributed': core(
      expectRecords(logs.auditLog, {
        expects: 'Every cancellation and progress record names the server.',
        noun: 'cancellation or progress record',
        where: (record) =>
          signalIn(record) !== undefined || (!record.has(logs.FIELD.server) && !!mappingForHint(record)),
        judgesRefused: true,
        has: {
          'server identity': {
            field: logs.FIELD.server,
            isMet: (record) => signalIn(record) && record.has(logs.FIELD.server),
          },
        },
        flaw: (record) =>
          signalIn(record) ? undefined : doubtful('no server identity, and may be a signal', mappingForHint(record)),
        passes: 'names the server',
      }),
    ),
    'signals-correlate': core({
      expects: 'Every cancellation and progress record matches a logged request of the same sender.',
      ...verdictOf(correlation),
    }),
    'cancel-logged': supporting({
      expects: 'A cancelled request leaves a record that is tied to it.',
      ...verdictOf(loggedCancellation),
    }),
    'progress-logged': supporting({
      expects: 'A progress token is logged on its request and on the progress that follows.',
      needs: { logged: loggedProgress },
      judge: ({ logged }) => judgeParts(logged, ({ verdict }) => verdict),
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
        keys: Object.values(keys.config),
        isGood: (isActive) => isActive,
      }),
    ),
  },
});
