/** Who can read a task. Nothing here changes one, so it also serves for the operator's own. */

import {
  auth,
  type Exchange,
  errored,
  halt,
  INPUT,
  mcp,
  optional,
  requireAnswer,
  requireServed,
  type Scan,
  server,
  source,
  taskEras,
  undecided,
} from '../../../src/check.ts';
import { type Task, TaskClient, taskIn } from './task-client.ts';

export const STALE_TOKENS = ['expiredToken', 'revokedToken'] as const;
const NOTES = {
  anonymous: 'with no token',
  expiredToken: 'with the expired token',
  revokedToken: 'with the revoked token',
};

export interface StrangerReads {
  /** Shows that the second identity's token works at all. */
  control: Exchange;
  /** `tasks/get`, and on 2025-11-25 `tasks/result` of a finished task. */
  reads: Exchange[];
  /** The same read inside the owner's session, which must not stand in for the owner. */
  inOwnersSession?: Exchange;
  list?: mcp.Listing;
}

/** One task in one state, read by its owner before and after everyone else. */
export interface Reading {
  task: Task;
  owner: Exchange;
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

/** `owner` is the owner's read, which gave the task. */
export async function readAsEveryone(client: TaskClient, owner: Exchange, task: Task, scan: Scan): Promise<Reading> {
  if (client.live.transport === 'stdio') return { task, owner, ownerAgain: owner, outsiders: {} };
  const given = STALE_TOKENS.filter((key) => scan.target.credentials.tokens[key] !== undefined);
  const [stranger, outsiders] = await Promise.all([
    scan.get(hasStranger).then((isGiven) => (isGiven ? readAsStranger(client, task) : undefined)),
    Promise.all(
      (['anonymous', ...given] as const).map(async (as) => [
        as,
        await client.send('get', task.handle, { as, note: NOTES[as] }),
      ]),
    ),
  ]);
  const ownerAgain = await client.send('get', task.handle, { note: 'by the owner, again' });
  return { task, owner, ownerAgain, stranger, outsiders: Object.fromEntries(outsiders) };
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
    const reads = await Promise.all(
      clients.map(async (client) => ({ client, read: await client.send('get', handle, { note: 'by the owner' }) })),
    );
    const exchanges = reads.map(({ read }) => read);
    requireAnswer(...exchanges);
    const readings = reads.flatMap(({ client, read }) => {
      const task = taskIn(read);
      return task ? [readAsEveryone(client, read, { ...task, handle }, scan)] : [];
    });
    if (readings.length > 0) return Promise.all(readings);

    const unreadable = `The first identity cannot read the given task: it got ${exchanges[0]?.outcome}.`;
    if (clients.some(({ isLegacy, live }) => isLegacy || live.transport === 'stdio')) {
      const ownTask = `${INPUT.active} and ${INPUT.setting('tools.task')}`;
      halt(undecided(`${unreadable} It may be tied to the session that made it.`, ownTask, ...exchanges));
    }
    return halt(errored(`${unreadable} Check the handle, and that the task has not expired.`, ...exchanges));
  },
});
