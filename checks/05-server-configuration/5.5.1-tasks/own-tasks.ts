/** The active probes of 5.5.1: tasks that we create with the operator's tool, and cancel again. */

import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ActiveTool,
  activeTool,
  auth,
  defineKeys,
  type Exchange,
  halt,
  httpServer,
  INPUT,
  requireServed,
  type Scan,
  source,
  taskEras,
  timeoutOf,
  undecided,
} from '../../../src/check.ts';
import { type Task, type TaskClient, taskIn } from './task-client.ts';
import { hasStranger, owners, type Reading, readAsEveryone } from './task-reads.ts';

export const keys = defineKeys({
  tools: { task: 'A harmless tool that runs as a task for a second or more.' },
  declare: {
    taskCleanup: ({ wholeNumber }) => wholeNumber.describe('Seconds after its expiry by which a task is deleted.'),
  },
});

const DEFAULT_POLL_MS = 500;
const MIN_POLL_MS = 20;
const MAX_EXPIRY_WAIT_MS = 30_000;
/** For the server's timer to fire. */
const EXPIRY_SLACK_MS = 200;

const tool = activeTool(keys.tools.task);

interface Seen {
  exchange: Exchange;
  task: Task;
}

async function createTask(owner: TaskClient, taskTool: ActiveTool): Promise<Seen> {
  const exchange = await owner.create(taskTool);
  requireServed(exchange);
  const task = taskIn(exchange);
  if (task) return { exchange, task };
  const why = `${taskTool.name} answered at once and made no task.`;
  return halt(undecided(why, `another ${INPUT.setting('tools.task')}`, exchange));
}

async function readOwn(owner: TaskClient, { handle }: Task): Promise<Seen> {
  const exchange = await owner.send('get', handle, { note: 'by the owner' });
  requireServed(exchange);
  const task = taskIn(exchange);
  return task ? { exchange, task } : halt(undecided('The owner was shown no task.', INPUT.taskId, exchange));
}

async function pause(milliseconds: number, { signal }: Scan): Promise<void> {
  // An interrupted scan goes on to requests that fail at once, and those name the cause.
  await sleep(milliseconds, undefined, { signal }).catch(() => {});
}

/** Polls at the pace that the server asks for, for as long as one request may take. */
async function followToEnd(owner: TaskClient, first: Seen, scan: Scan): Promise<Seen> {
  const giveUpAt = Date.now() + timeoutOf(scan.target);
  let seen = first;
  while (!seen.task.isFinal && seen.task.status !== 'input_required') {
    const { pollInterval } = seen.task;
    const waitMs = typeof pollInterval === 'number' ? Math.max(pollInterval, MIN_POLL_MS) : DEFAULT_POLL_MS;
    if (Date.now() + waitMs > giveUpAt) break;
    await pause(waitMs, scan);
    seen = await readOwn(owner, seen.task);
  }
  return seen;
}

export interface OwnTasks {
  owner: TaskClient;
  /** Three tasks, so that a counter shows. */
  creations: Seen[];
  /** The first of them, while it ran and once it had finished. */
  readings: Reading[];
  latest: Seen;
  /** By our clock, and so no earlier than by the server's. */
  createdBy: number;
  /** Of the owner's session, at that time. */
  reopenings: number;
}

async function studyOwnTasks(owner: TaskClient, taskTool: ActiveTool, scan: Scan): Promise<OwnTasks> {
  const created = await createTask(owner, taskTool);
  const createdBy = Date.now();
  const { reopenings } = owner.session;
  const first = await readOwn(owner, created.task);
  const readings = [await readAsEveryone(owner, first.exchange, first.task, scan)];
  const others = await Promise.all([createTask(owner, taskTool), createTask(owner, taskTool)]);
  const latest = await followToEnd(owner, first, scan);
  if (latest.task.status !== first.task.status) {
    readings.push(await readAsEveryone(owner, latest.exchange, latest.task, scan));
  }
  return { owner, creations: [created, ...others], readings, latest, createdBy, reopenings };
}

export const ownTasks = source({
  needs: { taskEras, tool, hasStranger },
  announce: ({ settings }) =>
    keys.givenIn(settings).tools.task && 'create up to six tasks per protocol era, and cancel them',
  async collect({ tool: taskTool }, scan): Promise<OwnTasks[]> {
    const studies: OwnTasks[] = [];
    for (const owner of await scan.get(owners)) studies.push(await studyOwnTasks(owner, taskTool, scan));
    return studies;
  },
});

export interface Creation {
  control: Exchange;
  anonymous: Exchange;
  lowScope?: Exchange;
}

export const unauthorizedCreations = source({
  needs: { httpServer, ownTasks, tool },
  collect: ({ ownTasks: studies, tool: taskTool }, scan): Promise<Creation[]> =>
    Promise.all(
      studies.map(async ({ owner, latest, creations: [created = latest] }) => {
        const createAs = async (identity: 'anonymous' | 'lowScopeToken', note: string): Promise<Exchange> => {
          const client = await owner.for(identity);
          return client.handshake && !client.handshake.result ? client.handshake : client.create(taskTool, note);
        };
        const hasLowScope = scan.target.credentials.tokens.lowScopeToken !== undefined;
        return {
          control: created.exchange,
          anonymous: await createAs('anonymous', 'with no token'),
          lowScope: hasLowScope ? await createAs('lowScopeToken', 'with the low-scope token') : undefined,
        };
      }),
    ),
});

export interface Cancellation {
  strangerControl: Exchange;
  attempt: Exchange;
  after: Seen;
  /** The same request from the owner. */
  control: Exchange;
}

export const foreignCancellations = source({
  needs: { httpServer, twoIdentities: auth.twoIdentities, ownTasks, tool },
  collect: ({ httpServer: live, ownTasks: studies, tool: taskTool }, scan): Promise<Cancellation[]> =>
    Promise.all(
      studies.map(async ({ owner }) => {
        const note = 'by the second identity';
        const stranger = await owner.for('otherToken');
        const strangerControl = stranger.handshake ?? (await stranger.session.send({ method: live.baseMethod, note }));
        requireServed(strangerControl);
        const { task } = await createTask(owner, taskTool);
        const attempt = await stranger.send('cancel', task.handle, { note });
        const soonAfter = await readOwn(owner, task);
        // An acknowledged cancellation may take effect later.
        const after = attempt.result ? await followToEnd(owner, soonAfter, scan) : soonAfter;
        const control = await owner.send('cancel', task.handle, { note: 'by the owner' });
        return { strangerControl, attempt, after, control };
      }),
    ),
});

export interface Expiry {
  control: Exchange;
  /** What would carry the result: `tasks/get`, or on 2025-11-25 `tasks/result`. */
  probe: Exchange;
  hasResult: boolean;
}

export const expiries = source({
  needs: { ownTasks },
  collect: ({ ownTasks: studies }, scan): Promise<Expiry[]> =>
    Promise.all(
      studies.map(async ({ owner, createdBy, reopenings, latest: { task, exchange: control } }) => {
        const delayMs = (keys.givenIn(scan.target.settings).declare.taskCleanup ?? 0) * 1000;
        const waitMs = typeof task.ttl === 'number' ? createdBy + task.ttl + delayMs - Date.now() : Infinity;
        if (waitMs > MAX_EXPIRY_WAIT_MS)
          halt(undecided('The task lives too long to wait for.', INPUT.attestation, control));
        if (task.status !== 'completed') {
          halt(undecided('The task did not complete, so it has no result to lose.', INPUT.attestation, control));
        }
        await pause(Math.max(0, waitMs) + EXPIRY_SLACK_MS, scan);
        const probe = await owner.send(owner.isLegacy ? 'result' : 'get', task.handle, { note: 'after its expiry' });
        if (!probe.result && owner.session.reopenings !== reopenings) {
          halt(undecided('The task may have gone with its session, which ended meanwhile.', INPUT.attestation, probe));
        }
        return { control, probe, hasResult: (owner.isLegacy ? probe.result : probe.result?.result) !== undefined };
      }),
    ),
});
