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
  mcp,
  requireServed,
  type Scan,
  type Source,
  source,
  taskEras,
  timeoutOf,
  undecided,
} from '../../../src/check.ts';
import {
  hasStranger,
  owners,
  type Reading,
  readAsEveryone,
  type Seen,
  type Task,
  type TaskClient,
  taskIn,
} from './task-reads.ts';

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

async function createTask(owner: TaskClient, tool: ActiveTool): Promise<Seen> {
  const exchange = await owner.create(tool);
  requireServed(exchange);
  const task = taskIn(exchange);
  if (task) return { exchange, task };
  const why = `${tool.name} answered at once and made no task.`;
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
async function followToEnd(owner: TaskClient, first: Seen): Promise<Seen> {
  const giveUpAt = Date.now() + timeoutOf(owner.scan.target);
  let seen = first;
  while (!seen.task.isFinal && seen.task.status !== 'input_required') {
    const { pollInterval } = seen.task;
    const waitMs = typeof pollInterval === 'number' ? Math.max(pollInterval, MIN_POLL_MS) : DEFAULT_POLL_MS;
    if (Date.now() + waitMs > giveUpAt) break;
    await pause(waitMs, owner.scan);
    seen = await readOwn(owner, seen.task);
  }
  return seen;
}

interface OwnTasks {
  owner: TaskClient;
  tool: ActiveTool;
  /** Three tasks, so that a counter shows. */
  creations: [Seen, Seen, Seen];
  /** The first of them, while it ran and once it had finished. */
  readings: Reading[];
  latest: Seen;
  /** By our clock, and so no earlier than by the server's. */
  createdBy: number;
  /** Of the owner's session, at that time. */
  reopenings: number;
}

async function studyOwnTasks(owner: TaskClient, tool: ActiveTool): Promise<OwnTasks> {
  const created = await createTask(owner, tool);
  const createdBy = Date.now();
  const { reopenings } = owner.session;
  const first = await readOwn(owner, created.task);
  const readings = [await readAsEveryone(owner, first)];
  const others = await Promise.all([createTask(owner, tool), createTask(owner, tool)]);
  const latest = await followToEnd(owner, first);
  if (latest.task.status !== first.task.status) readings.push(await readAsEveryone(owner, latest));
  return { owner, tool, creations: [created, ...others], readings, latest, createdBy, reopenings };
}

export const ownTasks = source({
  needs: { taskEras, tool: activeTool(keys.tools.task), hasStranger },
  announce: ({ settings }) =>
    keys.givenIn(settings).tools.task && 'create up to six tasks per protocol era, and cancel them',
  async collect({ tool }, scan): Promise<OwnTasks[]> {
    const studies: OwnTasks[] = [];
    for (const owner of await scan.get(owners)) studies.push(await studyOwnTasks(owner, tool));
    return studies;
  },
});

/** Sends some probes for each era that has tasks, once `ownTasks` has shown that the tool makes some. */
function inEachEra<T>(conditions: Record<string, Source<unknown>>, send: (own: OwnTasks) => Promise<T>): Source<T[]> {
  return source({ needs: { ...conditions, ownTasks }, collect: (given) => Promise.all(given.ownTasks.map(send)) });
}

export const unauthorizedCreations = inEachEra({ httpServer }, async ({ owner, tool, creations: [created] }) => {
  const createAs = async (identity: mcp.Identity, note: string): Promise<Exchange> => {
    const client = await owner.for(identity);
    return client.handshake && !client.handshake.result ? client.handshake : client.create(tool, note);
  };
  const hasLowScope = owner.scan.target.credentials.tokens.lowScopeToken !== undefined;
  return {
    control: created.exchange,
    anonymous: await createAs('anonymous', 'with no token'),
    lowScope: hasLowScope ? await createAs('lowScopeToken', 'with the low-scope token') : undefined,
  };
});

const twoCallers = { httpServer, twoIdentities: auth.twoIdentities };

export const foreignCancellations = inEachEra(twoCallers, async ({ owner, tool }) => {
  const note = 'by the second identity';
  const stranger = await owner.for('otherToken');
  const strangerControl = stranger.handshake ?? (await stranger.session.send({ method: owner.live.baseMethod, note }));
  requireServed(strangerControl);
  const { task } = await createTask(owner, tool);
  const probe = await stranger.send('cancel', task.handle, { note });
  const soonAfter = await readOwn(owner, task);
  // An acknowledged cancellation may take effect later.
  const after = probe.result ? await followToEnd(owner, soonAfter) : soonAfter;
  const byOwner = await owner.send('cancel', task.handle, { note: 'by the owner' });
  return { strangerControl, probe, after, byOwner };
});

/** The probe is what would carry the result: `tasks/get`, or on 2025-11-25 `tasks/result`. */
export const expiries = inEachEra({}, async ({ owner, createdBy, reopenings, latest: { task, exchange: control } }) => {
  const { taskCleanup } = keys.givenIn(owner.scan.target.settings).declare;
  const goneAt = typeof task.ttl === 'number' ? createdBy + task.ttl + (taskCleanup ?? 0) * 1000 : Infinity;
  const waitMs = goneAt - Date.now();
  if (waitMs > MAX_EXPIRY_WAIT_MS) halt(undecided('The task lives too long to wait for.', INPUT.attestation, control));
  if (task.status !== 'completed') {
    halt(undecided('The task did not complete, so it has no result to lose.', INPUT.attestation, control));
  }
  await pause(Math.max(0, waitMs) + EXPIRY_SLACK_MS, owner.scan);
  const probe = await owner.send(owner.isLegacy ? 'result' : 'get', task.handle, { note: 'after its expiry' });
  if (!probe.result && owner.session.reopenings !== reopenings) {
    halt(undecided('The task may have gone with its session, which ended meanwhile.', INPUT.attestation, probe));
  }
  const hasResult = (owner.isLegacy ? probe.result : probe.result?.result) !== undefined;
  return { control, probe, hasResult, isDelayKnown: taskCleanup !== undefined };
});
