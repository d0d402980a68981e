/** The probes of 5.5.1: reads of a task by each kind of caller, and tasks that we create and cancel again. */
import {
  type ActiveTool,
  activeTool,
  attempt,
  auth,
  defineKeys,
  type Exchange,
  errored,
  halt,
  httpServer,
  INPUT,
  mcp,
  type Needs,
  optional,
  requireAnswer,
  requireServed,
  type Source,
  server,
  source,
  taskEras,
  timeoutOf,
  undecided,
} from '../../../src/check.ts';
import { type Seen, type Task, TaskClient, taskIn } from './task-client.ts';

export const keys = defineKeys({
  tools: { task: 'A harmless tool that runs as a task for a second or more.' },
  declare: {
    taskCleanup: ({ wholeNumber }) => wholeNumber.describe('Seconds after its expiry by which a task is deleted.'),
  },
});

export const STALE_TOKENS = ['expiredToken', 'revokedToken'] as const;
const NOTES = {
  anonymous: 'with no token',
  expiredToken: 'with the expired token',
  revokedToken: 'with the revoked token',
};
const DEFAULT_POLL_MS = 500;
const MIN_POLL_MS = 20;
const MAX_EXPIRY_WAIT_MS = 30_000;
/** For the server's timer to fire. */
const EXPIRY_SLACK_MS = 200;

interface StrangerReads {
  /** Shows that the second identity's token works at all. */
  control: Exchange;
  /** `tasks/get`, and on 2025-11-25 `tasks/result` of a finished task. */
  reads: Exchange[];
  /** The same read inside the owner's session, which must not stand in for the owner. */
  inOwnersSession?: Exchange;
  list?: mcp.Listing;
}

/** One task in one state. Its owner read it first, in `exchange`, and again after everyone else. */
export interface Reading extends Seen {
  ownerAgain: Exchange;
  stranger?: StrangerReads;
  outsiders: Partial<Record<keyof typeof NOTES, Exchange>>;
}

/** True once two different identities were given. */
const hasStranger = optional(source({ needs: { twoIdentities: auth.twoIdentities }, collect: () => true }));

async function readAsStranger(owner: TaskClient, { handle, isFinal }: Task): Promise<StrangerReads> {
  const stranger = await owner.for('otherToken');
  const note = 'by the second identity';
  const control = stranger.handshake ?? (await stranger.session.send({ method: owner.live.baseMethod, note }));
  if (!control.result) return { control, reads: [] };
  // `tasks/result` blocks until the task ends.
  const methods = stranger.isLegacy && isFinal ? (['get', 'result'] as const) : (['get'] as const);
  const hasSession = owner.session.id !== undefined || owner.live.transport === 'http+sse';
  const [reads, inOwnersSession, list] = await Promise.all([
    Promise.all(methods.map((method) => stranger.send(method, handle, { note }))),
    hasSession ? owner.send('get', handle, { as: 'otherToken', note: `${note}, in the owner's session` }) : undefined,
    stranger.isLegacy ? mcp.listAll(stranger.session, 'tasks', { method: 'tasks/list', note }) : undefined,
  ]);
  return { control, reads, inOwnersSession, list };
}

/** Follows the owner's read of a task with everyone else's. It changes nothing, so the task may be the operator's. */
async function readAsEveryone(client: TaskClient, { exchange, task }: Seen): Promise<Reading> {
  const { scan } = client;
  if (client.live.transport === 'stdio') return { task, exchange, ownerAgain: exchange, outsiders: {} };
  const given = STALE_TOKENS.filter((key) => scan.target.credentials.tokens[key] !== undefined);
  const readAs = (as: keyof typeof NOTES): Promise<Exchange> =>
    client.send('get', task.handle, { as, note: NOTES[as] });
  const [stranger, outsiders] = await Promise.all([
    scan.get(hasStranger).then((isGiven) => (isGiven ? readAsStranger(client, task) : undefined)),
    Promise.all((['anonymous', ...given] as const).map(async (as) => [as, await readAs(as)])),
  ]);
  const ownerAgain = await client.send('get', task.handle, { note: 'by the owner, again' });
  return { task, exchange, ownerAgain, stranger, outsiders: Object.fromEntries(outsiders) };
}

/** The first identity's client for each era that has tasks. */
const owners = source({
  needs: { server, taskEras },
  async collect({ server: live, taskEras: eras }, scan): Promise<TaskClient[]> {
    const clients = await Promise.all(eras.map((era) => TaskClient.open(live, era, 'token', scan)));
    for (const { handshake } of clients) if (handshake) requireServed(handshake);
    return clients;
  },
});

/** The task that `--task-id` names, in each era in which its owner can read it. */
const suppliedTask = source({
  needs: { taskEras, hasStranger },
  async collect(_, scan): Promise<Reading[]> {
    const handle = scan.target.settings.taskId;
    if (handle === undefined) halt(undecided('There is no task to look at.', INPUT.taskId));
    const clients = await scan.get(owners);
    const exchanges = await Promise.all(clients.map((client) => client.send('get', handle, { note: 'by the owner' })));
    requireAnswer(...exchanges);
    const readings = exchanges.flatMap((exchange, index) => {
      const [client, task] = [clients[index], taskIn(exchange)];
      return client && task ? [readAsEveryone(client, { exchange, task: { ...task, handle } })] : [];
    });
    if (readings.length > 0) return Promise.all(readings);

    const unreadable = `The first identity cannot read the given task: it got ${exchanges[0]?.outcome}.`;
    if (clients.some(({ isLegacy, live }) => isLegacy || live.transport === 'stdio')) {
      const ownTask = INPUT.tool('task');
      halt(undecided(`${unreadable} It may be tied to the session that made it.`, ownTask, ...exchanges));
    }
    return halt(errored(`${unreadable} Check the handle, and that the task has not expired.`, ...exchanges));
  },
});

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

/** Polls at the pace that the server asks for, for as long as one request may take. */
async function followToEnd(owner: TaskClient, first: Seen): Promise<Seen> {
  const giveUpAt = Date.now() + timeoutOf(owner.scan.target);
  let seen = first;
  while (!seen.task.isFinal && seen.task.status !== 'input_required') {
    const { pollInterval } = seen.task;
    const waitMs = typeof pollInterval === 'number' ? Math.max(pollInterval, MIN_POLL_MS) : DEFAULT_POLL_MS;
    if (Date.now() + waitMs > giveUpAt) break;
    await owner.pause(waitMs);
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

const ownTasks = source({
  needs: { taskEras, tool: activeTool(keys.tools.task), hasStranger },
  announce: ({ settings }) =>
    keys.givenIn(settings).tools.task && 'create up to six tasks per protocol era, and cancel them',
  async collect({ tool }, scan): Promise<OwnTasks[]> {
    const studies: OwnTasks[] = [];
    for (const owner of await scan.get(owners)) studies.push(await studyOwnTasks(owner, tool));
    return studies;
  },
});

/** The operator's task and our own, whichever there are. */
export const tasks = source({
  needs: { supplied: attempt(suppliedTask), own: attempt(ownTasks) },
  collect({ supplied, own }, { target: { active, settings } }) {
    for (const { halted } of [supplied, own]) if (halted?.status === 'error') halt(halted);
    if (supplied.halted && own.halted) halt(active && keys.givenIn(settings).tools.task ? own.halted : supplied.halted);
    const [given = [], studies = []] = [supplied.value, own.value];
    return {
      readings: [...given, ...studies.flatMap(({ readings }) => readings)],
      /** Our own that had not ended when they were last read. The operator's is judged in the state that it is in. */
      unfinished: given.length > 0 ? [] : studies.map(({ latest }) => latest).filter(({ task }) => !task.isFinal),
      /** Tasks made one after the other. */
      series: [...given.map((seen) => [seen]), ...studies.map(({ creations }) => creations)],
    };
  },
});

/** Sends some probes for each era that has tasks, once `ownTasks` has shown that the tool makes some. */
function inEachEra<T>(conditions: Needs, send: (own: OwnTasks) => Promise<T>): Source<T[]> {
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

export const foreignCancels = inEachEra(twoCallers, async ({ owner, tool }) => {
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
  await owner.pause(Math.max(0, waitMs) + EXPIRY_SLACK_MS);
  const probe = await owner.send(owner.isLegacy ? 'result' : 'get', task.handle, { note: 'after its expiry' });
  if (!probe.result && owner.session.reopenings !== reopenings) {
    halt(undecided('The task may have gone with its session, which ended meanwhile.', INPUT.attestation, probe));
  }
  const hasResult = (owner.isLegacy ? probe.result : probe.result?.result) !== undefined;
  return { control, probe, hasResult, isDelayKnown: taskCleanup !== undefined };
});
