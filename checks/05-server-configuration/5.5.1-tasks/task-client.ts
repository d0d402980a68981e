/** One way to speak to both kinds of task: the Tasks extension's, and those of revision 2025-11-25. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ActiveTool,
  type Exchange,
  isObject,
  isText,
  mcp,
  type Scan,
  type Server,
  TASKS_EXTENSION,
} from '../../../src/check.ts';

const FINAL_STATUSES = ['completed', 'failed', 'cancelled'];
const CLEAN_UP = { outlivesScan: true, timeoutMs: 2000, note: 'of our own task' };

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

  async pause(milliseconds: number): Promise<void> {
    // An interrupted scan goes on to requests that fail at once, and those name the cause.
    await sleep(milliseconds, undefined, { signal: this.scan.signal }).catch(() => {});
  }

  #send(call: mcp.Call): Promise<Exchange> {
    return this.session.send({ ...call, capabilities: { extensions: { [TASKS_EXTENSION]: {} } } });
  }
}
