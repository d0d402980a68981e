/** One way to speak to both kinds of task: the Tasks extension, and the tasks of revision 2025-11-25. */
import { dig, halt, isObject, isText, type JsonObject, notApplicable, type Scan, source } from '../../src/check.ts';
import { requireKnownLegacySide, type Server, server } from '../../src/evidence/server.ts';
import type { ActiveTool } from '../../src/evidence/tools.ts';
import type { Call } from '../../src/protocol/call.ts';
import type { Exchange } from '../../src/protocol/exchange.ts';
import type { Identity } from '../../src/protocol/http.ts';
import type { Era } from '../../src/protocol/revisions.ts';
import { agreedRevision } from '../../src/protocol/revisions.ts';
import type { Session } from '../../src/protocol/session.ts';

const EXTENSION = 'io.modelcontextprotocol/tasks';
const FINAL_STATUSES = ['completed', 'failed', 'cancelled'];
const CLEAN_UP = { outlivesScan: true, timeoutMs: 2000, note: 'of our own task' };

/** The eras in which the server offers tasks. A dual-era server may offer them in both. */
export const taskEras = source({
  needs: { server },
  collect({ server: live }): Era[] {
    const { era, capabilities, initialize, opening } = live;
    requireKnownLegacySide(live);
    const eras: Era[] = [];
    if (era === 'modern' && isObject(dig(capabilities, 'extensions', EXTENSION))) eras.push('modern');
    if (isObject(dig(initialize.result, 'capabilities', 'tasks'))) eras.push('legacy');
    return eras.length > 0 ? eras : halt(notApplicable('The server offers no tasks.', opening));
  },
});

export interface Task {
  handle: string;
  status: string;
  isFinal: boolean;
  ttl: unknown;
  pollInterval: unknown;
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
    readonly session: Session,
    private readonly scan: Scan,
    /** The `initialize` of a session of its own. The client is usable unless this lacks a result. */
    readonly handshake?: Exchange,
  ) {}

  static async open(live: Server, era: Era, as: Identity, scan: Scan): Promise<TaskClient> {
    if (as === 'token' && era === live.era) return new TaskClient(live, live.session, scan);
    const session = await live.connector.open(live.transport, { as });
    const revision = agreedRevision(live.initialize) ?? '';
    return new TaskClient(live, session, scan, era === 'legacy' ? await session.initialize(revision) : undefined);
  }

  /** The same era, for another identity. */
  for(identity: Identity): Promise<TaskClient> {
    return TaskClient.open(this.live, this.session.era, identity, this.scan);
  }

  get isLegacy(): boolean {
    return this.session.era === 'legacy';
  }

  send(method: 'get' | 'cancel' | 'result', handle: string, changes: Partial<Call> = {}): Promise<Exchange> {
    return this.#send({ method: `tasks/${method}`, params: { taskId: handle }, ...changes });
  }

  /** Runs the tool. Whatever task comes of it is cancelled when the scan ends. */
  async create(tool: ActiveTool, note?: string): Promise<Exchange> {
    const call = tool.call({ note });
    // No lifetime is asked for: a server that echoed ours would hide that its own has no limit.
    const params: JsonObject = { ...call.params, ...(this.isLegacy && { task: {} }) };
    const creation = await this.#send({ ...call, params });
    const task = taskIn(creation);
    if (task) {
      this.scan.secrets.shorten(task.handle);
      this.scan.onEnd(() => this.send('cancel', task.handle, CLEAN_UP));
    }
    return creation;
  }

  #send(call: Call): Promise<Exchange> {
    return this.session.send({ ...call, capabilities: { extensions: { [EXTENSION]: {} } } });
  }
}
