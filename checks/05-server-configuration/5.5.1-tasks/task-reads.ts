/** Reads both kinds of task, the Tasks extension's and those of revision 2025-11-25, as each kind of caller. */
import {
  type ActiveTool,
  auth,
  type Exchange,
  errored,
  halt,
  INPUT,
  isObject,
  isText,
  mcp,
  optional,
  requireAnswer,
  requireServed,
  type Scan,
  type Server,
  server,
  source,
  TASKS_EXTENSION,
  taskEras,
  undecided,
} from '../../../src/check.ts';

const FINAL_STATUSES = ['completed', 'failed', 'cancelled'];
const CLEAN_UP = { outlivesScan: true, timeoutMs: 2000, note: 'of our own task' };
export const STALE_TOKENS = ['expiredToken', 'revokedToken'] as const;
const NOTES = {
  anonymous: 'with no token',
  expiredToken: 'with the expired token',
  revokedToken: 'with the revoked token',
};

export interface Task {
  handle: string;
  status: string;
  isFinal: boolean;
  ttl: unknown;
  pollInterval: unknown;
}

/** A task, and the reply that showed it. */
export interface Seen {
  exchange: Exchange;
  task: Task;
}

/** The task in a creation result or a `tasks/get` result. The extension's is flat; 2025-11-25 nests a new one. */
export function taskIn({ result }: Exchange): Task | undefined {
  const task = isObject(result?.task) ? result.task : result;
  if (!isText(task?.taskId)) return undefined;
  const status = String(task.status);
  return {
    handle: task.taskId,
    status: [...FINAL_STATUSES, 'working', 'input_required'].includes(status) ? status : 'in an unknown state',
    isFinal: FINAL_STATUSES.includes(status),
    ttl: 'ttlMs' in task ? task.ttlMs : task.ttl,
    pollInterval: task.pollIntervalMs ?? task.pollInterval,
  };
}

/** One identity's view of the tasks of one era. */
export class TaskClient {
  private constructor(
    readonly live: Server,
    readonly session: mcp.Session,
    readonly scan: Scan,
    /** The `initialize` of a session of its own. The client is usable unless this lacks a result. */
    readonly handshake?: Exchange,
  ) {}

  static async open(live: Server, era: mcp.Era, as: mcp.Identity, scan: Scan): Promise<TaskClient> {
    if (as === 'token' && era === live.era) return new TaskClient(live, live.session, scan);
    const session = await live.connector.open(live.transport, { as });
    const revision = mcp.agreedRevision(live.initialize) ?? '';
    return new TaskClient(live, session, scan, era === 'legacy' ? await session.initialize(revision) : undefined);
  }

  /** The same era, for another identity. */
  for(identity: mcp.Identity): Promise<TaskClient> {
    return TaskClient.open(this.live, this.session.era, identity, this.scan);
  }

  get isLegacy(): boolean {
    return this.session.era === 'legacy';
  }

  send(method: 'get' | 'cancel' | 'result', handle: string, changes: Partial<mcp.Call> = {}): Promise<Exchange> {
    return this.#send({ method: `tasks/${method}`, params: { taskId: handle }, ...changes });
  }

  /** Runs the tool. Whatever task comes of it is cancelled when the scan ends. */
  async create(tool: ActiveTool, note?: string): Promise<Exchange> {
    // No lifetime is asked for: a server that echoed ours would hide that its own has no limit.
    const creation = await this.#send(tool.call({ note, params: this.isLegacy ? { task: {} } : {} }));
    const task = taskIn(creation);
    if (task) {
      this.scan.secrets.shorten(task.handle);
      this.scan.onEnd(() => this.send('cancel', task.handle, CLEAN_UP));
    }
    return creation;
  }

  #send(call: mcp.Call): Promise<Exchange> {
    return this.session.send({ ...call, capabilities: { extensions: { [TASKS_EXTENSION]: {} } } });
  }
}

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
export const hasStranger = optional(source({ needs: { twoIdentities: auth.twoIdentities }, collect: () => true }));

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
export async function readAsEveryone(client: TaskClient, { exchange, task }: Seen): Promise<Reading> {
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
export const owners = source({
  needs: { server, taskEras },
  async collect({ server: live, taskEras: eras }, scan): Promise<TaskClient[]> {
    const clients = await Promise.all(eras.map((era) => TaskClient.open(live, era, 'token', scan)));
    for (const { handshake } of clients) if (handshake) requireServed(handshake);
    return clients;
  },
});

/** The task that `--task-id` names, in each era in which its owner can read it. */
export const suppliedTask = source({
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
